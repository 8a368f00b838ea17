"""Stan as the referee: whether NUTS converges on real tables, and how near the default fit is to it.

Each development table of at most 30 columns gives 300 training rows. `networks` fits them by default and,
separately, by NUTS. `logistic` fits the class tables by default logistic regression. `example` is the README's.
"""

import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

from bnnbench import BayesianLogisticRegression, BNNClassifier, BNNRegressor
from bnnbench.benchmarks.bench import Bench
from bnnbench.comparison.runner import Job, Record
from bnnbench.datasets.real import Table, development_tables
from bnnbench.diagnostics.verdict import CONVERGED, PREDICTIONS_AGREE
from bnnbench.diagnostics.watched import distance
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.report.style import BLUE, ORANGE
from bnnbench.runtime.errors import check_choice

ROWS, MOST_COLUMNS = 300, 30
PARTS = ("example", "networks", "logistic")


def _timed(model: BayesianEstimator, train: Table) -> Record:
    began = time.perf_counter()
    posterior = model.fit(train.X, train.y).posterior_
    seconds, report = time.perf_counter() - began - posterior.compile_seconds, model.convergence()
    return {
        "verdict": report.verdict,
        "seconds": seconds,
        "draws": posterior.draws.shape[1],
        "divergences": report.divergences,
        "max R-hat": report.table.loc["predictions", "max R-hat"],
    }


def network(train: Table, seed: int) -> Record:
    estimator = BNNRegressor if train.task == "numbers" else BNNClassifier
    record = _timed(exact := estimator(method="nuts", random_state=seed), train)
    fast = estimator(random_state=seed + 1).fit(train.X, train.y)
    return record | dict(zip(("gap", "spread"), distance(fast.fit_.watched, exact.fit_.watched)))


def logistic(train: Table, seed: int) -> Record:
    return _timed(BayesianLogisticRegression(random_state=seed), train)


def example(how: str) -> Record:
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    table = Table("diabetes", "numbers", X[:400], y[:400])
    record = _timed(model := BNNRegressor(method="nuts" if how == "nuts" else "auto", random_state=0), table)
    if how == "default, then nuts":
        began, report = time.perf_counter(), model.extend(method="nuts").convergence()
        assert report.against_stan
        record = asdict(report.against_stan) | {"verdict": report.verdict, "seconds": time.perf_counter() - began}
    means, ends = model.predict(X[400:], return_interval=0.9)
    return record | model.scores(X[400:], y[400:]) | {"means": means, "ends": ends.T, "observed": y[400:].to_numpy()}


def plot_example(fast: pd.Series, exact: pd.Series, ax: Any) -> None:
    order, places = np.argsort(fast["means"]), np.arange(len(fast["means"])) + 1
    for own, shift, colour, name in (fast, -0.17, BLUE, "default fit"), (exact, 0.17, ORANGE, "Stan's NUTS"):
        ax.vlines(places + shift, *np.array(own["ends"])[:, order], color=colour, lw=2.2, label=f"{name}: 90% interval")
    ax.plot(places, np.array(fast["observed"])[order], "o", color="black", markersize=3.5, label="what happened")
    ax.set(xlabel="Held-out patients, in order of their prediction", ylabel="Diabetes progression after a year")
    ax.legend(loc="upper left")


def run(bench: Bench, seeds: int = 1, only: Sequence[str] = PARTS) -> None:
    for part in only:
        check_choice("part", part, PARTS)
    if "example" in only:
        fits = bench.grid(example, how=["default", "default, then nuts", "nuts"]).set_index("how")
        bench.show("example", fits[["verdict", "seconds", "gap", "spread", "crps", "coverage"]])
        bench.figure("example", partial(plot_example, fits.iloc[0], fits.iloc[1]))
    parts = [part for part in only if part != "example"]
    tables = [table for table in development_tables() if table.X.shape[1] <= MOST_COLUMNS] if parts else []
    for part in parts:
        fit, wanted = (network, [CONVERGED, PREDICTIONS_AGREE]) if part == "networks" else (logistic, [CONVERGED])
        jobs = [
            Job({"table": table.name, "seed": seed}, fit, (table.split(ROWS, seed)[0], seed))
            for table in tables
            for seed in range(seeds)
            if part == "networks" or table.task == "classes"
        ]
        results = bench.run(jobs).drop(columns=["error", "environment"]).set_index(["table", "seed"])
        bench.show(part, results, "any `gap` and `spread` are the default fit's, in NUTS's sds, as medians over rows")
        passed = results[results["verdict"].isin(wanted)]
        figures = {"fits": len(jobs), wanted[-1]: len(passed), "median seconds": results["seconds"].median()}
        for name in results.columns.intersection(["gap", "spread"]):
            figures |= {f"{how} {name}": passed[name].agg(how) for how in ("min", "median", "max")}
        bench.show(f"{part} summary", pd.Series(figures, name="value").rename_axis("figure").to_frame())


if __name__ == "__main__":
    run(Bench("referee"))
