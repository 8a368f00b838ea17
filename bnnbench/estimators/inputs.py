"""Which inputs matter and how, with credible intervals: each draw's function is probed on its own."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from bnnbench.diagnostics.scores import LEVEL
from bnnbench.diagnostics.watched import evenly_spaced
from bnnbench.model.fitted import FittedNetwork
from bnnbench.model.predictive import equal_tails
from bnnbench.runtime.workers import count_jobs
from bnnbench.tables.cells import as_labels
from bnnbench.tables.columns import Column
from bnnbench.tables.encoding import features
from bnnbench.tables.roles import CATEGORY, DATE

_BUDGET = 6e10  # multiply-adds for all the probes of one table: a few seconds
_GRID, _MOST_LEVELS, _MOST_CLASSES = 20, 10, 6


def importance(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """How far predictions move (root mean square) when a column is shuffled, largest first."""
    columns = model._encoding.schema.used
    model, x = _within_budget(model, frame, len(columns))
    before, measured = _functions(model, x), {}
    for column, own in zip(columns, model._encoding.spans):
        shuffled = x.copy()
        shuffled[:, own] = np.roll(x[:, own], 1, axis=0)  # the rows are in random order already
        by_draw = np.sqrt(((_functions(model, shuffled) - before) ** 2).sum(axis=2).mean(axis=1))
        measured[column.name] = [by_draw.mean(), *equal_tails(by_draw, LEVEL)]
    table = pd.DataFrame.from_dict(measured, orient="index", columns=["importance", "lower", "upper"])
    return table.rename_axis("column").sort_values("importance", ascending=False)


def dependence(model: Any, frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The average prediction with a column set to each of a range of values."""
    encoding, records = model._encoding, []
    probed, x = _within_budget(model, frame, _GRID * len(names))
    by_name = {
        column.name: (column, cells, own)
        for column, cells, own in zip(encoding.schema.used, encoding.schema.select(frame), encoding.spans)
    }
    outputs = [""]
    if is_classifier(model):  # of two classes, the second says it all
        outputs = list(model.classes_[1:] if len(model.classes_) == 2 else model.classes_[:_MOST_CLASSES])
    for name in names:
        column, cells, own = by_name[name]
        grid = _grid(column, cells)
        probes = np.tile(x, (len(grid), 1))
        probes[:, own] = np.repeat(encoding.standardise(features(column, grid)[0], own), len(x), axis=0)
        by_draw = _functions(probed, probes)
        by_draw = by_draw.reshape(len(by_draw), len(grid), len(x), -1).mean(axis=2)
        by_draw = by_draw[:, :, 1:] if by_draw.shape[2] == 2 else by_draw
        for place, output in enumerate(outputs):
            curve = by_draw[:, :, place]
            records += [(name, output, *row) for row in zip(grid, curve.mean(axis=0), *equal_tails(curve, LEVEL).T)]
    return pd.DataFrame(records, columns=["column", "output", "value", "mean", "lower", "upper"])


def _grid(column: Column, cells: pd.Series) -> pd.Series:
    if column.role == CATEGORY:
        counts = as_labels(cells, column.levels).value_counts().reindex(column.levels, fill_value=0)
        return pd.Series(counts.nlargest(_MOST_LEVELS).index.sort_values())
    values = column.read(cells)
    known = values[~np.isnan(values)]
    low, high = np.quantile(known, [0.01, 0.99]) if len(known) else (0, 0)
    grid = np.linspace(low, high, _GRID) if low < high else np.linspace(column.low, column.high, _GRID)
    if column.role != DATE:
        return column.cells_for(grid)
    # Whole weeks apart, or the time of week would show as a false wave.
    if "week" in column.cycles and grid[1] - grid[0] >= 3.5:
        grid = np.unique(np.floor(grid[0]) + 7 * np.round((grid - grid[0]) / 7))
    return column.cells_for(grid)


def _within_budget(model: Any, frame: pd.DataFrame, n_probes: int) -> tuple[Any, np.ndarray]:
    """The model with some of its draws, and some rows' features."""
    n_weights = model._fitted.network.n_weights if isinstance(model._fitted, FittedNetwork) else 50_000
    side = int(np.clip(np.sqrt(_BUDGET / (n_probes * n_weights)), 30, 200))
    draws = model.posterior_.flat
    return model._with_draws(draws[None, evenly_spaced(len(draws), side)]), model._encoding.encode(frame.head(side))[0]


def _functions(model: Any, x: np.ndarray) -> np.ndarray:
    """As (draw, row, output)."""
    blocks = model._fitted.map_mixtures(x, lambda mixture, rows: model._functions(mixture), count_jobs(model.n_jobs))
    return np.atleast_3d(np.concatenate(blocks, axis=1))
