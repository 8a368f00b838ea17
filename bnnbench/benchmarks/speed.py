"""Us against the Bayesian peers: the time to the same held-out quality, on the same rows and cores.

Each side climbs a ladder of budgets, every fit in a new process. "Fit alone" leaves out imports and
compilation on both sides. docs/speed.md says how to install the peers.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bnnbench import NUTS
from bnnbench.benchmarks import ladders
from bnnbench.benchmarks.bench import Bench
from bnnbench.benchmarks.covertype import REFERENCE
from bnnbench.benchmarks.race import race_job
from bnnbench.comparison.runner import Job
from bnnbench.datasets import public, synthetic
from bnnbench.datasets.splits import Split, random_split, uci_splits
from bnnbench.diagnostics.chains import measure_chains
from bnnbench.runtime.errors import check_choice
from bnnbench.runtime.workers import count_jobs
from bnnbench.stan.build import build

Ladder = tuple[str, list[dict[str, Any]]]  # a script, and its settings at each budget
_SLACK = 0.005  # nats a row: within this of a side's best, more budget shows only noise


def ours(estimator: str, method: str, budgets: list[dict[str, Any]], **options: Any) -> Ladder:
    return "ours", [{"estimator": estimator, "method": [method, own], "options": options} for own in budgets]


def heat(table: str, seed: int, sides: dict[str, Ladder], X: np.ndarray, y: np.ndarray, split: Split) -> list[Job]:
    return [
        race_job(
            {"table": table, "contestant": name, "rung": rung, "seed": seed}, script, own | {"seed": seed}, X, y, split
        )
        for name, (script, budgets) in sides.items()
        for rung, own in enumerate(budgets)
    ]


def mclmc(seed: int) -> list[Job]:
    """All three sides have two layers of 16, with normal noise that varies. bde's top rung is its README's."""
    budgets = [{"chains": 4, "steps": steps, "warm_start": 150} for steps in (100, 400, 1600, 6400, 25_600)]
    same = {"hidden": [16, 16], "sigma_floor": 1e-4, "cores": int(np.gcd(count_jobs(None), 4))}
    sides: dict[str, Ladder] = {
        ladders.US: ours("BNNRegressor", "MCLMC", budgets, hidden=[16, 16], noise="varying", scaling="columns"),
        "bde": ("with_bde", [{"warmup_steps": 5000 // own, "n_samples": 2000 // own} for own in (25, 5, 1)]),
        "BlackJAX": ("with_blackjax_mclmc", [same | own for own in budgets[1:]]),
    }
    jobs = []
    for table in ("boston", "concrete", "energy", "yacht", "power"):
        X, y = public.uci(table)
        jobs += heat(table, seed, sides, X, y, uci_splits(table, len(y))[seed])
    return jobs


def nuts(seed: int) -> list[Job]:
    """Both sides have four chains, the standard prior and no ordering, and cap a tree at 128 steps."""
    (flowers, species), boston, concrete = public.iris(), public.uci("boston"), public.uci("concrete")
    tasks = {
        "boston": (*boston, uci_splits("boston", len(boston[1]))[seed], [50], "tanh"),
        "concrete": (*concrete, uci_splits("concrete", len(concrete[1]))[seed], [50], "tanh"),
        "toy": (*synthetic.toy(seed), random_split(1000, 800, seed), [10, 10], "logistic"),
        "iris": (flowers, pd.factorize(species)[0], random_split(150, 100, seed), [50, 50], "logistic"),
    }
    # The fast preset, whose start is shortened too on the lowest rungs.
    lengths = [(4, 3, 400), (12, 6, 1600), (40, 9, None), (128, 9, None)]
    fast = [asdict(NUTS.fast()) | dict(zip(("draws", "warmup", "burn_in"), own)) for own in lengths]
    jobs, theirs = [], [{"chains": 4, "max_depth": 7, "warmup": own, "draws": own} for own in (8, 32, 128, 512)]
    for table, (X, y, split, hidden, activation) in tasks.items():
        estimator, noise = ("BNNClassifier", {}) if table == "iris" else ("BNNRegressor", {"noise": "constant"})
        network: dict[str, Any] = {"hidden": hidden, "activation": activation}
        sides: dict[str, Ladder] = {
            ladders.US: ours(estimator, "NUTS", fast, prior="standard", ordered_biases=False, **network, **noise),
            "NumPyro": ("with_numpyro", [own | network for own in theirs]),
        }
        jobs += heat(table, seed, sides, X, y, split)
    return jobs


def german(seed: int) -> list[Job]:
    """Here the quality is the least effective sample size."""
    (X, y), lengths = public.german_credit(), [{"chains": 2, "draws": draws} for draws in (125, 500, 2000)]
    script, budgets = ours("BayesianLogisticRegression", "NUTS", lengths, prior="standard")
    model = {"hidden": [], "activation": "logistic", "max_depth": 10}
    sides: dict[str, Ladder] = {
        ladders.US: (script, [own | {"keep_draws": True} for own in budgets]),
        "NumPyro": ("with_numpyro", [own | model | {"warmup": min(own["draws"], 500)} for own in lengths]),
    }
    return heat("german", seed, sides, X, y, (np.arange(len(y)),) * 2)


def lbfgs(seed: int) -> list[Job]:
    (X, y), (X_test, y_test) = public.mnist("train"), public.mnist("t10k")
    X, y = np.vstack([X[5000 * seed :][:5000], X_test[-1000:]]), np.append(y[5000 * seed :][:5000], y_test[-1000:])
    options = {"hidden": [30, 30], "activation": "logistic", "prior": "standard", "scaling": "shared"}
    budgets = [{"iterations": iterations} for iterations in (25, 50, 100, 200, 400)]
    sides = {ladders.US: ours("BNNClassifier", "LBFGS", budgets, **options), "scikit-learn": ("with_sklearn", budgets)}
    return heat("mnist", seed, sides, X, y, (np.arange(5000), np.arange(5000, 6000)))


def svgd(seed: int) -> list[Job]:
    (X, cover), budgets = public.covertype(), [asdict(REFERENCE) | {"steps": steps} for steps in (400, 1500, 6000)]
    sides: dict[str, Ladder] = {
        ladders.US: ours("BayesianLogisticRegression", "SVGD", budgets, prior="gamma"),
        "BlackJAX": ("with_jax_svgd", [own | {"library": "blackjax"} for own in budgets]),
        "NumPyro": ("with_jax_svgd", [own | {"library": "numpyro"} for own in budgets]),
    }
    return heat("covertype", seed, sides, X, (cover == 2).astype(int), random_split(len(X), round(0.8 * len(X)), seed))


RACES: dict[str, Callable[[int], list[Job]]] = {race.__name__: race for race in (mclmc, nuts, german, lbfgs, svgd)}


def run(bench: Bench, seeds: int = 3, only: Sequence[str] = tuple(RACES)) -> None:
    for race in only:
        check_choice("race", race, RACES)
    for program in ("nn_gaussian", "nn_categorical", "logistic"):
        build(program)  # once per machine, and timed by the `everyday` benchmark
    for race in only:
        results, quality = bench.run([job for seed in range(seeds) for job in RACES[race](seed)]), "log_likelihood"
        if race == "german":
            quality = "log_least_ESS"
            results[quality] = [np.log(measure_chains(np.array(own))["bulk ESS"].min()) for own in results["draws"]]
        columns = results.columns.intersection([quality, "mse", "accuracy", *ladders.CLOCKS])
        means = results.groupby(["table", "contestant", "rung"], sort=False)[columns].mean()
        bench.show(f"{race} ladders", means, f"means of {seeds} split(s)")
        means = means.reset_index()
        by_table = means.groupby("table", sort=False)
        bench.figure(race, *(partial(ladders.draw, means=own, quality=quality) for _, own in by_table))
        if ladders.US in set(means["contestant"]) and means["contestant"].nunique() > 1:
            bench.show(race, ladders.ratios(means, quality, _SLACK), "a ratio is their time over ours")
        bench.failures += [f"{side} is far from the best point predictions" for side in ladders.not_working(means)]


if __name__ == "__main__":
    run(Bench("speed"))
