"""Which inputs matter and how, with credible intervals: each draw's function is probed on its own."""

import numpy as np
import pandas as pd

from bnnbench.diagnostics.scores import LEVEL
from bnnbench.estimators.fit import Fit
from bnnbench.model.data import evenly_spaced
from bnnbench.model.fitted import FittedModel
from bnnbench.model.predictive import Mixture, equal_tails
from bnnbench.tables.columns import Column
from bnnbench.tables.roles import CATEGORY, DATE

_BUDGET = 6e10  # multiply-adds for all the probes of one table: a few seconds
_FEWEST, _MOST = 30, 200  # rows, and draws, in a probe
_PROGRAM_WEIGHTS = 50_000  # what a row of a user's own program costs, as so many weights
_GRID, _MOST_LEVELS, _MOST_CLASSES = 20, 10, 6


def importance(fit: Fit, cells: np.ndarray, output: slice) -> pd.DataFrame:
    """How far predictions move (root mean square) when a column is shuffled, largest first."""
    columns = fit.encoding.schema.used
    fit, cells = _within_budget(fit, cells, len(columns))
    probes, measured = _Probes(fit, cells, output), {}
    before = probes.with_column(0, cells[:, 0])
    for place, column in enumerate(columns):
        after = probes.with_column(place, np.roll(cells[:, place], 1))  # the rows are in random order already
        by_draw = np.sqrt(((after - before) ** 2).sum(axis=2).mean(axis=1))
        measured[column.name] = [by_draw.mean(), *equal_tails(by_draw, LEVEL)]
    table = pd.DataFrame.from_dict(measured, orient="index", columns=["importance", "lower", "upper"])
    return table.rename_axis("column").sort_values("importance", ascending=False)


def dependence(fit: Fit, cells: np.ndarray, names: list[str], output: slice) -> pd.DataFrame:
    """The average prediction with a column set to each of a range of values."""
    columns, records, labels = fit.encoding.schema.used, [], [""]
    if fit.labels is not None:  # of two classes, the second says it all
        output = slice(1, None) if len(fit.labels.classes) == 2 else slice(_MOST_CLASSES)
        labels = list(fit.labels.classes[output])
    probes = _Probes(*_within_budget(fit, cells, _GRID * len(names)), output)
    for name in names:
        place = [column.name for column in columns].index(name)
        grid = _grid(column := columns[place], cells[:, place])
        shown = np.array(column.categories)[grid].tolist() if column.role == CATEGORY else column.cells_for(grid)
        by_draw = probes.averaged_over(place, grid)
        for label, curve in zip(labels, np.moveaxis(by_draw, 2, 0)):
            records += [(name, label, *row) for row in zip(shown, curve.mean(axis=0), *equal_tails(curve, LEVEL).T)]
    return pd.DataFrame(records, columns=["column", "output", "value", "mean", "lower", "upper"])


class _Probes:
    def __init__(self, fit: Fit, cells: np.ndarray, output: slice) -> None:
        self._fit, self._cells, self._output = fit, cells, output
        self._coded = fit.encoding.code(cells, mark_unknown=True)

    def with_column(self, place: int, values: np.ndarray) -> np.ndarray:
        """The functions as (draw, row, output). Only this column is coded again, which a wide table needs."""
        fit, coded = self._fit, list(self._coded)
        coded[place] = fit.encoding.code_column(place, values, mark_unknown=True)
        blocks = fit.fitted.map_mixtures(fit.encoding.assemble(coded), _functions, fit.n_jobs)
        return np.atleast_3d(np.concatenate(blocks, axis=1))[..., self._output]

    def averaged_over(self, place: int, grid: np.ndarray) -> np.ndarray:
        """As (draw, value, output)."""
        cells = np.tile(self._cells, (len(grid), 1))
        cells[:, place] = np.repeat(grid, len(self._cells))
        by_draw = np.atleast_3d(np.concatenate(self._fit.by_block(cells, _functions), axis=1))[..., self._output]
        return by_draw.reshape(len(by_draw), len(grid), len(self._cells), -1).mean(axis=2)


def _functions(mixture: Mixture, rows: slice) -> np.ndarray:
    return mixture.functions()


def _grid(column: Column, cells: np.ndarray) -> np.ndarray:
    if column.role == CATEGORY:
        counts = np.bincount(cells[cells >= 0].astype(int), minlength=len(column.categories))[: len(column.levels)]
        return np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
    known = cells[~np.isnan(cells)]
    low, high = np.quantile(known, [0.01, 0.99]) if len(known) else (0, 0)
    grid = np.linspace(low, high, _GRID) if low < high else np.linspace(column.low, column.high, _GRID)
    if len(known) and (known == known.round()).all():  # a code or a count has no values in between
        distinct = np.unique(known)
        grid = (
            np.unique(distinct[np.minimum(np.searchsorted(distinct, grid), len(distinct) - 1)])
            if column.role != DATE
            else grid
        )
    # Whole weeks apart, or the time of week would show as a false wave.
    if "week" in column.cycles and grid[1] - grid[0] >= 3.5:
        grid = np.unique(np.floor(grid[0]) + 7 * np.round((grid - grid[0]) / 7))
    return grid


def _within_budget(fit: Fit, cells: np.ndarray, n_probes: int) -> tuple[Fit, np.ndarray]:
    """The fit with some of its draws, and some rows."""
    n_weights = fit.fitted.model.n_weights if isinstance(fit.fitted, FittedModel) else _PROGRAM_WEIGHTS
    side, draws = int(np.clip(np.sqrt(_BUDGET / (n_probes * n_weights)), _FEWEST, _MOST)), fit.posterior.flat
    return fit.with_draws(draws[None, evenly_spaced(len(draws), side)]), cells[:side]
