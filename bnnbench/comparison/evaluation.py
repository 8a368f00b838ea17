"""One model on one split: its scores by row, its time, its memory and its verdict."""

import copy
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pandas as pd
import psutil
from sklearn.base import clone

from bnnbench.comparison.runner import Record
from bnnbench.datasets.splits import Split
from bnnbench.diagnostics.scores import summarise
from bnnbench.diagnostics.verdict import APPROXIMATE
from bnnbench.estimators import predictions
from bnnbench.estimators.base import BayesianEstimator
from bnnbench.estimators.baselines import Baseline
from bnnbench.estimators.rows import Rows
from bnnbench.model.data import evenly_spaced

_SPREAD_ROWS = 500  # on which methods are held against NUTS


def evaluate(model: BayesianEstimator | Baseline, rows: Rows, split: Split) -> Record:
    """Fit a copy of `model` on the split's training rows."""
    train, test = map(rows.take, split)
    with _peak_memory() as peak:
        began = time.perf_counter()
        fitted = clone(model).fit_rows(train) if isinstance(model, BayesianEstimator) else copy.copy(model).fit(train)
        seconds = time.perf_counter() - began
    record: Record = {"fit_seconds": seconds, "compile_seconds": 0.0, "peak_mb": max(peak) / 2**20, "verdict": ""}
    if isinstance(fitted, BayesianEstimator):
        fit, posterior = fitted.fit_, fitted.posterior_
        by_row = predictions.row_scores(fit, test)
        functions = fitted.sample_predictive(test.frame.iloc[evenly_spaced(len(test), _SPREAD_ROWS)], kind="mean")
        record |= {
            "fit_seconds": posterior.seconds,
            "compile_seconds": posterior.compile_seconds,
            "verdict": fit.convergence().verdict if posterior.kind == "exact" else APPROXIMATE,
            "method": fit.method.name,
            "description": f"{fit.fitted.describe()}. {fit.method}.",
            "notes": posterior.remarks,
            "point_masses": fit.fitted.point_masses,
            "sigma": getattr(fitted, "sigma_", None),
            "function_mean": functions.mean(axis=0).ravel(),
            "function_sd": functions.std(axis=0).ravel(),
        }
    else:
        by_row = fitted.row_scores(test)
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
