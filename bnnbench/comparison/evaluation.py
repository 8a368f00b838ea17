"""One model on one split: its scores by row, its time, its memory and its verdict."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pandas as pd
import psutil
from sklearn.base import clone

from bnnbench.comparison.baselines import Baseline
from bnnbench.comparison.runner import Record
from bnnbench.datasets.splits import Split
from bnnbench.diagnostics.scores import summarise
from bnnbench.diagnostics.verdict import APPROXIMATE
from bnnbench.diagnostics.watched import evenly_spaced
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.tables.frames import as_frame
from bnnbench.tables.schema import Overrules

_SPREAD_ROWS = 500  # on which methods are held against NUTS


def evaluate(model: Any, X: Any, y: Any, split: Split, overrules: Overrules | None = None) -> Record:
    """Fit a copy of `model` on the split's training rows. `overrules` is for a baseline's features."""
    X, y, (train, test) = as_frame(X), pd.Series(y), split
    is_ours = isinstance(model, BayesianEstimator)
    fitted: Any = clone(model) if is_ours else Baseline(model, overrules or Overrules())
    X_train, y_train, X_test, y_test = X.iloc[train], y.iloc[train], X.iloc[test], y.iloc[test]
    with _peak_memory() as peak:
        began = time.perf_counter()
        fitted.fit(X_train, y_train)
        seconds = time.perf_counter() - began
    record: Record = {
        "fit_seconds": seconds,
        "compile_seconds": 0.0,
        "peak_mb": max(peak) / 2**20,
        "verdict": "",
    }
    if is_ours:
        by_row = fitted._row_scores(fitted._read_rows(X_test, y_test, least=1))
        functions = fitted.sample_predictive(X_test.iloc[evenly_spaced(len(test), _SPREAD_ROWS)], kind="mean")
        facts = fitted.posterior_.facts
        record |= {
            "fit_seconds": facts["seconds"],
            "compile_seconds": facts.get("compile seconds", 0.0),
            "verdict": fitted.convergence().verdict if fitted.posterior_.kind == "exact" else APPROXIMATE,
            "method": fitted.method_.name,
            "description": f"{fitted._fitted.describe()}. {fitted.method_}.",
            "notes": fitted.posterior_.remarks,
            "sigma": getattr(fitted, "sigma_", None),
            "function_mean": functions.mean(axis=0).ravel(),
            "function_sd": functions.std(axis=0).ravel(),
        }
    else:
        by_row = fitted.row_scores(X_test, y_test)
    return {
        **record,
        **summarise(by_row),
        "by_row": {name: values.to_numpy() for name, values in by_row.items()},
    }


def row_scores(records: list[Record]) -> pd.DataFrame:
    """The records' scores by row, end to end. JSON has turned NaN into None."""
    return pd.concat([pd.DataFrame(record["by_row"], dtype=float) for record in records], ignore_index=True)


@contextmanager
def _peak_memory() -> Iterator[list[int]]:
    """Samples of the resident memory of this process and its workers."""
    process, finished = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def sample() -> None:
        while not finished.wait(0.1):
            with suppress(psutil.Error):  # a chain can end between being listed and being measured
                family = [process, *process.children(recursive=True)]
                # A compiler's memory is no part of the fit.
                if not any(member.name() == "make" for member in family):
                    samples.append(sum(member.memory_info().rss for member in family))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        finished.set()
        sampler.join()
