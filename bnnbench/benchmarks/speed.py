"""Us against the peers: the wall time of a whole fit from a new process, on the same rows and cores.

Our settings are the fast presets, the same for every table. docs/speed.md says how to install the peers.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from bnnbench import MCLMC
from bnnbench.benchmarks.bench import Bench
from bnnbench.benchmarks.covertype import REFERENCE
from bnnbench.benchmarks.race import race_job
from bnnbench.comparison.runner import Job
from bnnbench.datasets import public, synthetic
from bnnbench.datasets.splits import Split, random_split, uci_splits
from bnnbench.diagnostics.chains import measure_chains
from bnnbench.runtime.errors import check_choice
from bnnbench.runtime.workers import count_jobs
from bnnbench.stan.build import PROGRAMS, build

Contestants = dict[str, tuple[str, dict[str, Any]]]  # name: its script and settings


def ours(estimator: str, method: str, settings: Any = "fast", **options: Any) -> tuple[str, dict[str, Any]]:
    return "ours", {"estimator": estimator, "method": [method, settings], "options": options}


def heat(table: str, seed: int, contestants: Contestants, X: np.ndarray, y: np.ndarray, split: Split) -> list[Job]:
    return [
        race_job(
            {"table": table, "contestant": name, "seed": seed},
            script,
            {**settings, "seed": seed},
            X,
            y,
            split,
        )
        for name, (script, settings) in contestants.items()
    ]


def mclmc(seed: int) -> list[Job]:
    jobs, preset = [], MCLMC.fast()
    for table in ("boston", "concrete", "energy", "yacht", "power"):
        X, y = public.uci(table)
        same = {
            **asdict(preset),
            "hidden": [16, 16],
            "sigma_floor": 1e-4,
        }
        contestants: Contestants = {
            "bnnbench": ours("BNNRegressor", "MCLMC", hidden=[16, 16]),
            "bde": ("with_bde", {}),
            "BlackJAX": (
                "with_blackjax_mclmc",
                {**same, "cores": int(np.gcd(count_jobs(None), preset.chains))},
            ),
        }
        jobs += heat(table, seed, contestants, X, y, uci_splits(table, len(y))[seed])
    return jobs


def nuts(seed: int) -> list[Job]:
    jobs = []
    for table in ("boston", "concrete", "toy", "iris"):
        if table == "iris":
            X, species = public.iris()
            y, split, network = (
                pd.factorize(species)[0],
                random_split(150, 100, seed),
                {"hidden": [50, 50], "activation": "logistic"},
            )
        elif table == "toy":
            (X, y), split, network = (
                synthetic.toy(seed),
                random_split(1000, 800, seed),
                {"hidden": [10, 10], "activation": "logistic"},
            )
        else:
            X, y = public.uci(table)
            split, network = uci_splits(table, len(y))[seed], {"hidden": [50], "activation": "tanh"}
        estimator, noise = ("BNNClassifier", {}) if table == "iris" else ("BNNRegressor", {"noise": "constant"})
        contestants: Contestants = {
            # NumPyro's model has no ordering, and so neither has ours.
            "bnnbench": ours(estimator, "NUTS", prior="standard", ordered_biases=False, **network, **noise),
            "NumPyro": ("with_numpyro", {**network, "chains": 2, "warmup": 500, "draws": 500}),
        }
        jobs += heat(table, seed, contestants, X, y, split)
    return jobs


def german(seed: int) -> list[Job]:
    (X, y), lengths = public.german_credit(), {"chains": 2, "warmup": 500, "draws": 500}
    script, settings = ours("BayesianLogisticRegression", "NUTS", lengths, prior="standard")
    contestants: Contestants = {
        "bnnbench": (script, {**settings, "keep_draws": True}),
        "NumPyro": ("with_numpyro", {**lengths, "hidden": [], "activation": "logistic"}),
    }
    return heat("german", seed, contestants, X, y, (np.arange(len(y)),) * 2)


def lbfgs(seed: int) -> list[Job]:
    (X, y), (X_test, y_test) = public.mnist("train"), public.mnist("t10k")
    X, y = np.vstack([X[:5000], X_test[-1000:]]), np.concatenate([y[:5000], y_test[-1000:]])
    options = {"hidden": [30, 30], "activation": "logistic", "prior": "standard", "scaling": "shared"}
    contestants: Contestants = {
        "bnnbench": ours("BNNClassifier", "LBFGS", **options),
        "scikit-learn": ("with_sklearn", {}),
    }
    return heat("mnist", seed, contestants, X, y, (np.arange(5000), np.arange(5000, 6000)))


def svgd(seed: int) -> list[Job]:
    (X, cover), same = public.covertype(), asdict(REFERENCE)
    contestants: Contestants = {
        "bnnbench": ours("BayesianLogisticRegression", "SVGD", same, prior="gamma"),
        "BlackJAX": ("with_jax_svgd", {**same, "library": "blackjax"}),
        "NumPyro": ("with_jax_svgd", {**same, "library": "numpyro"}),
    }
    return heat(
        "covertype",
        seed,
        contestants,
        X,
        (cover == 2).astype(int),
        random_split(len(X), round(0.8 * len(X)), seed),
    )


# Each race's jobs for one seed, and its usual number of seeds.
RACES: dict[str, tuple[Callable[[int], list[Job]], int]] = {
    "mclmc": (mclmc, 5),
    "nuts": (nuts, 1),
    "german": (german, 3),
    "lbfgs": (lbfgs, 3),
    "svgd": (svgd, 1),
}


def run(bench: Bench, seeds: int | None = None, only: Sequence[str] = tuple(RACES)) -> None:
    for race in only:
        check_choice("race", race, RACES)
    for program in PROGRAMS:
        build(program)  # once per machine, and timed by the `everyday` benchmark
    for race in only:
        jobs_for, usual_seeds = RACES[race]
        results = bench.run([job for seed in range(seeds or usual_seeds) for job in jobs_for(seed)])
        if race == "german":
            results["min ESS"] = [measure_chains(np.array(draws))["bulk ESS"].min() for draws in results["draws"]]
        columns = results.columns.intersection(
            ["log_likelihood", "mse", "accuracy", "min ESS", "seconds", "compile_seconds"]
        )
        table = results.groupby(["table", "contestant"], sort=False)[columns].mean()
        work = table.get("min ESS", pd.Series(1.0, table.index))
        if "bnnbench" in table.index.unique("contestant"):
            our_cost = (table["seconds"] / work).xs("bnnbench", level="contestant")
            table["ratio"] = (table["seconds"] / work).div(our_cost, level="table")
            table["ratio without compiling"] = ((table["seconds"] - table["compile_seconds"]) / work).div(
                our_cost, level="table"
            )
        bench.show(race, table, f"mean of {seeds or usual_seeds} seed(s); a ratio is their time over ours")
        if "ratio" in table and len(table.index.unique("table")) > 1:
            logs = np.log(table[["ratio", "ratio without compiling"]]).drop("bnnbench", level="contestant")
            bench.show(f"{race} geometric means", np.exp(logs.groupby("contestant").mean()))


if __name__ == "__main__":
    run(Bench("speed"))
