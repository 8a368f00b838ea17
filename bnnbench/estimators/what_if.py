"""What changing a column does to predictions, and why a row got its own. Both describe the model, not causes."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from bnnbench.estimators.fit import Fit
from bnnbench.model.fitted import FittedModel
from bnnbench.model.predictive import Mixture, equal_tails
from bnnbench.model.shapley import shapley_values
from bnnbench.runtime.errors import ExtrapolationWarning, suggest, warn
from bnnbench.runtime.threads import one_blas_thread
from bnnbench.tables.frames import as_frame

BASELINE = "baseline"
_BLOCK_STEPS = 8192  # rows x columns, at once


def find_used(fit: Fit, key: str | int) -> int:
    """A column's place among those that the fit uses."""
    columns = fit.encoding.schema.columns
    names = [column.name for column in columns]
    is_position = str(key) not in names and isinstance(key, int | np.integer) and 0 <= key < len(names)
    if (name := names[int(key)] if is_position else str(key)) not in names:
        raise ValueError(f"There is no column {key!r}. {suggest(key, names)}")
    if not (column := columns[names.index(name)]).is_used:
        raise ValueError(f"The model does not use column {name!r}: it was {column.describe()}.")
    return fit.encoding.schema.used.index(column)


def summed_functions(fit: Fit, cells: np.ndarray) -> np.ndarray:
    """Each draw's functions, summed over the rows."""

    def total(mixture: Mixture, rows: slice) -> np.ndarray:
        return mixture.functions().sum(axis=1)

    return np.sum(fit.by_block(cells, total), axis=0)


def effect(fit: Fit, X: Any, key: str | int, before: Any, after: Any, prob: float) -> pd.Series | pd.DataFrame:
    place, frame = find_used(fit, key), as_frame(X)
    column = fit.encoding.schema.used[place]
    values = [fit.encoding.read_column(place, pd.Series([value]))[0] for value in (before, after)]
    for given, value in zip((before, after), values):
        if column.categories and value < 0:
            raise ValueError(
                f"Column {column.name!r} had no level {given!r} in training. {suggest(given, column.levels)}"
            )
        if not column.categories and fit.encoding.coders[place].is_odd(column, np.array([value]))[0]:
            warn(f"{given!r} lies far outside the training data in {column.name!r}.", ExtrapolationWarning)
    change = 0
    for _, cells in fit.chunks(frame):
        for sign, value in zip((-1, 1), values):
            cells[:, place] = value
            change = change + sign * summed_functions(fit, cells) / len(frame)
    draws = np.reshape(change, (len(fit.posterior.flat), -1))
    summary = [draws.mean(axis=0), *equal_tails(draws, prob).T, (draws > 0).mean(axis=0)]
    outputs = (
        pd.Index(fit.target_names, name="target") if fit.labels is None else pd.Index(fit.labels.classes, name="class")
    )
    table = pd.DataFrame(np.transpose(summary), outputs, ["estimate", "lower", "upper", "probability_positive"])
    # Of two classes, the second says it all.
    return table.iloc[-1] if len(table) == 1 + (fit.labels is not None) else table


def contributions(fit: Fit, X: Any, of: Any = None) -> pd.DataFrame:
    fitted, encoding = fit.fitted, fit.encoding
    if not isinstance(fitted, FittedModel):
        raise ValueError("Contributions look inside our own models. For a program of your own, use effect().")
    names = [column.name for column in encoding.schema.columns]
    if BASELINE in names:
        raise ValueError(f"A column is named {BASELINE!r}, as the contributions' starting point is. Rename it.")
    chosen, usual = (
        _chosen_output(fit, of),
        encoding.features(encoding.usual_cells(len(fit.posterior.flat)), mark_unknown=True),
    )
    size = max(8, _BLOCK_STEPS // len(encoding.coders))
    parts: list[np.ndarray] = []

    def explained(cells: np.ndarray) -> np.ndarray:
        values = shapley_values(fitted, encoding.features(cells, mark_unknown=True), usual, encoding.owners)
        if fit.labels is None:
            return values if chosen is None else values[..., chosen, None]
        which = values.sum(axis=1).argmax(axis=1) if chosen is None else np.full(len(values), chosen)
        return np.take_along_axis(values, which[:, None, None], axis=2)

    with one_blas_thread(), ThreadPoolExecutor(fit.n_jobs) as threads:
        for _, cells in fit.chunks(X):
            parts += threads.map(explained, np.split(cells, range(size, len(cells), size)))
    used, index = (
        [*(column.name for column in encoding.schema.used), BASELINE],
        X.index if isinstance(X, pd.DataFrame) else None,
    )
    labels = [*(X.columns if isinstance(X, pd.DataFrame) and list(map(str, X.columns)) == names else names), BASELINE]
    tables = [
        pd.DataFrame(own, index, used).reindex(columns=[*names, BASELINE], fill_value=0.0).set_axis(labels, axis=1)
        for own in np.moveaxis(np.concatenate(parts), 2, 0)
    ]
    return tables[0] if len(tables) == 1 else pd.concat(dict(zip(fit.target_names, tables)), axis=1)


def _chosen_output(fit: Fit, of: Any) -> int | None:
    if fit.labels is None:
        if of is not None and str(of) not in fit.target_names:
            raise ValueError(f"There is no target {of!r}. {suggest(of, fit.target_names)}")
        return None if of is None else fit.target_names.index(str(of))
    if of is None:
        return 1 if len(fit.labels.classes) == 2 else None
    if (found := int(fit.labels.find(pd.Series([of]))[0])) < 0:
        raise ValueError(f"There is no class {of!r}. {suggest(of, fit.labels.classes)}")
    return found
