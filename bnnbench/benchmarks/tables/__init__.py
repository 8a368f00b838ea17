"""Our defaults against boosted trees, a forest and a linear model, on real mixed tables.

`small` trains on at most 1,500 rows of each table, and `full` on 70% of those with more than 5,000.
Both use the report tables, unless `development` is named too. Every fit has one core.
"""

import inspect
import time
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import sem
from threadpoolctl import threadpool_limits

from bnnbench import MCLMC, BNNClassifier, BNNRegressor
from bnnbench.benchmarks.bench import Bench
from bnnbench.benchmarks.tables import rivals
from bnnbench.benchmarks.tables.rivals import LEVELS, RIVALS
from bnnbench.comparison.runner import Job, Record
from bnnbench.datasets.real import Table, development_tables, report_tables
from bnnbench.runtime.errors import check_choice

OURS: dict[str, str | MCLMC] = {"default": "auto", "fast": MCLMC.fast()}
_SMALL_ROWS, _FULL_FROM = 1500, 5000
_OPTIONAL = ("CatBoost", "NGBoost")
_LEAST_PROBABILITY = 1e-6


def measure(name: str, train: Table, test: Table, seed: int, identity: str = "") -> Record:
    """The CPU time is of the fit and the test rows' predictions: means and 95% intervals, for ours."""
    with threadpool_limits(1):
        began = time.process_time()
        if name in RIVALS:
            predicted = RIVALS[name](train, test.X)
            return {"cpu_seconds": time.process_time() - began, **_scores(predicted, train, test)}
        options: dict[str, Any] = {"method": OURS[name], "random_state": seed, "n_jobs": 1}
        if train.task == "classes":
            classifier = BNNClassifier(**options).fit(train.X, train.y)
            fitted, predicted = time.process_time(), classifier.predict_proba(test.X)
            record = {"cpu_seconds": time.process_time() - began, "fit_seconds": fitted - began}
            return record | _scores(predicted, train, test) | _effort(classifier)
        model = BNNRegressor(**options).fit(train.X, train.y)
        fitted, (mean, _) = time.process_time(), model.predict(test.X, return_interval=0.95)
        record = {"cpu_seconds": time.process_time() - began, "fit_seconds": fitted - began}
    predicted, own = np.column_stack([mean, model.predict_quantiles(test.X, list(LEVELS))]), model.predict(train.X)
    totals = {"training total": own.sum() / train.y.sum(), "training total z": (own - train.y).mean() / sem(train.y)}
    return record | _scores(predicted, train, test) | _effort(model) | totals


def _effort(model: BNNClassifier | BNNRegressor) -> Record:
    return {"method": model.posterior_.method, "steps": model.posterior_.steps}


def _scores(predicted: np.ndarray, train: Table, test: Table) -> Record:
    """The loss is the log loss or the CRPS."""
    y = test.y[:, None]
    if train.task == "classes":
        given = (predicted * (y == np.unique(train.y))).sum(axis=1)
        return {"loss": -np.log(np.maximum(given, _LEAST_PROBABILITY)).mean()}
    errors, (lower, upper) = y - predicted[:, 1:-2], predicted[:, -2:].T
    return {
        "loss": 2 * (errors * (LEVELS[:-2] - (errors < 0))).mean(),
        "coverage": np.mean((lower <= test.y) & (test.y <= upper)),
        "total": predicted[:, 0].sum() / y.sum(),
        "impossible": np.mean(lower < 0) if min(train.y.min(), test.y.min()) >= 0 else 0.0,
    }


def _against_peers(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each of our models. Losses are percent above another's, and CPU is a multiple of CatBoost's."""
    means = results.pivot_table(["loss", "cpu_seconds"], ["task", "table"], "model")
    loss, cpu, rows = means["loss"], means["cpu_seconds"], {}
    best_peer = loss[loss.columns.intersection(list(RIVALS))].min(axis=1)
    for name in loss.columns.intersection(list(OURS)):
        above = 100 * (loss[name] / loss["CatBoost"] - 1)
        rows[name] = {
            "tables": len(above),
            "beats CatBoost": (above < 0).sum(),
            "beats every peer": (loss[name] < best_peer).sum(),
            **{f"median, {task}": own.median() for task, own in above.groupby("task")},
            "median": above.median(),
            "worst": above.max(),
            "worst against the best peer": 100 * (loss[name] / best_peer - 1).max(),
            "CPU": np.exp(np.log(cpu[name] / cpu["CatBoost"]).mean()),
        }
    return pd.DataFrame(rows).rename_axis("figure")


def _identity(name: str) -> str:
    """Part of a job's key, so that a change to a peer's set-up or version runs it again."""
    return inspect.getsource(rivals) + (version(name.lower()) if name in _OPTIONAL else "")


def _installed(names: Sequence[str]) -> list[str]:
    """Importing a peer, and loading our kernels, are left out of the times."""
    missing = [name for name in names if name in _OPTIONAL and not find_spec(name.lower())]
    for name in set(names) & set(_OPTIONAL) - set(missing):
        import_module(name.lower())
    return [name for name in names if name not in missing]


def run(
    bench: Bench, methods: Sequence[str] = (*OURS, *RIVALS), seeds: int = 1, only: Sequence[str] = ("small", "full")
) -> None:
    for part in only:
        check_choice("part", part, ("small", "full", "development"))
    for name in methods:
        check_choice("model", name, [*OURS, *RIVALS])
    names, tables = _installed(methods), development_tables() if "development" in only else report_tables()
    if missing := set(methods) - set(names):
        bench.say(f"Left out, since it is not installed: {', '.join(sorted(missing))}.")
    for task in {table.task for table in tables} if "fast" in names or "default" in names else ():
        with warnings.catch_warnings(action="ignore"):
            measure("fast", *next(table for table in tables if table.task == task).split(100), 0)
    for size in [size for size in ("small", "full") if size in only] or ["small"]:
        jobs = [
            Job(
                {"task": table.task, "table": table.name, "model": name, "split": seed},
                measure,
                (name, *table.split(_SMALL_ROWS if size == "small" else None, seed), seed, _identity(name)),
            )
            for table, name, seed in product(tables, names, range(seeds))
            if (size == "small" or (len(table.y) > _FULL_FROM and name != "fast"))
            and (name != "NGBoost" or (table.task, size) == ("numbers", "small"))
        ]
        results, title = bench.run(jobs), f"{'development ' * ('development' in only)}{size}"
        shown = results.drop(columns=["task", "split", "error", "environment"]).groupby(["table", "model"], sort=False)
        bench.show(title, shown.mean(numeric_only=True), "`total` is the predictions' sum over the targets'")
        if "CatBoost" in names and set(names) & set(OURS):
            bench.show(f"{title} summary", _against_peers(results), "losses in percent above CatBoost's")
