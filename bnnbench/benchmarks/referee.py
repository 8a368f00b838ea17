"""Stan as the referee: whether NUTS converges on real tables, and how near the default fit is to it.

Each development table of at most 30 columns gives 300 training rows. `networks` fits them by default and,
separately, by NUTS. `logistic` fits the class tables by default logistic regression.
"""

import time
from collections.abc import Sequence

import pandas as pd

from bnnbench import BayesianLogisticRegression, BNNClassifier, BNNRegressor
from bnnbench.benchmarks.bench import Bench
from bnnbench.comparison.runner import Job, Record
from bnnbench.datasets.real import Table, development_tables
from bnnbench.diagnostics.verdict import CONVERGED, PREDICTIONS_AGREE
from bnnbench.diagnostics.watched import distance
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.runtime.errors import check_choice

ROWS, MOST_COLUMNS = 300, 30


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


def run(bench: Bench, seeds: int = 1, only: Sequence[str] = ("networks", "logistic")) -> None:
    for part in only:
        check_choice("part", part, ("networks", "logistic"))
    tables = [table for table in development_tables() if table.X.shape[1] <= MOST_COLUMNS]
    for part in only:
        fit, wanted = (network, [CONVERGED, PREDICTIONS_AGREE]) if part == "networks" else (logistic, [CONVERGED])
        jobs = [
            Job({"table": table.name, "seed": seed}, fit, (table.split(ROWS, seed)[0], seed))
            for table in tables
            for seed in range(seeds)
            if part == "networks" or table.task == "classes"
        ]
        results = bench.run(jobs).drop(columns=["error", "environment"]).set_index(["table", "seed"])
        bench.show(part, results, "the default fit's `gap` and `spread` are in NUTS's sds, as medians over rows")
        passed = results[results["verdict"].isin(wanted)]
        figures = {"fits": len(jobs), wanted[-1]: len(passed), "median seconds": results["seconds"].median()}
        for name in results.columns.intersection(["gap", "spread"]):
            figures |= {f"{how} {name}": passed[name].agg(how) for how in ("min", "median", "max")}
        bench.show(f"{part} summary", pd.Series(figures, name="value").rename_axis("figure").to_frame())


if __name__ == "__main__":
    run(Bench("referee"))
