"""What a user passes to `fit`, read and checked."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from bnnbench.model.data import LEFT, RIGHT
from bnnbench.model.families.several import MOST_TARGETS
from bnnbench.tables.cells import as_labels, first_of
from bnnbench.tables.frames import as_column, as_frame, check_aligned
from bnnbench.tables.targets import has_label, read_numbers, read_weights

_SIDES = {"true": RIGHT, "1": RIGHT, "right": RIGHT, "left": LEFT, "false": 0, "0": 0, "none": 0, "no": 0, "yes": RIGHT}
_EVENT_NAMES = ("event", "status", "censored", "observed", "cens", "death", "dead")
_SURVIVAL_CALL = (
    "For censored times, pass the times as y and say which are censored: "
    "BNNRegressor().fit(X, time, censored=event == 0), or on the command line --target time --event event."
)


@dataclass(frozen=True)
class Rows:
    """The rows that count: those with a target and some weight. The index is their position in X."""

    frame: pd.DataFrame
    y: pd.DataFrame  # a column for each target
    weight: np.ndarray
    censored: np.ndarray | None
    n_without_target: int

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def positions(self) -> np.ndarray:
        return self.y.index.to_numpy()

    @property
    def first_y(self) -> pd.Series:
        return self.y.iloc[:, 0]

    @property
    def y_as_given(self) -> pd.Series | pd.DataFrame:
        return self.y if self.y.shape[1] > 1 else self.first_y

    @property
    def sides(self) -> np.ndarray | None:
        """`censored`, as users spell it."""
        return None if self.censored is None else np.array(["none", "right", "left"])[self.censored]

    def take(self, chosen: np.ndarray) -> "Rows":
        censored = None if self.censored is None else self.censored[chosen]
        return replace(
            self, frame=self.frame.iloc[chosen], y=self.y.iloc[chosen], weight=self.weight[chosen], censored=censored
        )


def read_rows(
    X: Any, y: Any, sample_weight: Any = None, censored: Any = None, *, are_labels: bool, least: int = 2
) -> Rows:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    for what, values in {"y": y, "sample_weight": sample_weight, "censored": censored}.items():
        check_aligned(X, values, what)
    frame = as_frame(X)
    targets, weight = _columns_of(y, len(frame), are_labels), read_weights(sample_weight, len(frame))
    if are_labels:
        has_target = has_label(targets.iloc[:, 0])
    else:
        targets = pd.DataFrame({name: read_numbers(own) for name, own in targets.items()}, copy=False)
        has_target = targets.notna().any(axis=1).to_numpy()
        if least > 1:  # a few rows to score may hold only zeros and ones by chance
            _check_not_survival(targets)
    counts = has_target & (weight > 0)
    if counts.sum() < least:
        raise ValueError(f"This needs at least {least} rows with a target, but found {counts.sum()} sample(s).")
    sides = None if censored is None else _read_sides(censored, has_target)[counts]
    if sides is not None and targets.shape[1] > 1:
        raise ValueError("Censoring is for one target at a time. Fit each censored target on its own.")
    # Copies, so that later changes to the user's arrays do not reach the model.
    kept = frame[counts].copy(), targets[counts].copy(), weight[counts]
    return Rows(*kept, sides if sides is not None and sides.any() else None, int((~has_target).sum()))


def _columns_of(y: Any, n_rows: int, are_labels: bool) -> pd.DataFrame:
    is_pair = isinstance(y, tuple) and len(y) == 2 and all(np.ndim(part) == 1 and len(part) == n_rows for part in y)
    if (is_pair and n_rows != 2) or (isinstance(y, np.ndarray) and y.dtype.names is not None):
        raise ValueError(
            f"y must be a column or a table, not a pair of columns or a structured array. {_SURVIVAL_CALL}"
        )
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    shape = y.shape if hasattr(y, "shape") else np.array(y, dtype=object).shape
    if len(shape) == 2 and shape[1] > 1 and not are_labels:
        if shape[1] > MOST_TARGETS:
            raise ValueError(f"y has {shape[1]:,} columns, past the limit of {MOST_TARGETS} targets.")
        for name in y.columns[y.columns.duplicated()] if isinstance(y, pd.DataFrame) else ():
            raise ValueError(f"Two targets are named {name!r}. Rename one.")
        table = as_frame(y)
        names = [str(name) if isinstance(y, pd.DataFrame) else f"y{name}" for name in table.columns]
        return pd.DataFrame({name: as_column(own, n_rows) for name, (_, own) in zip(names, table.items())})
    column = as_column(y, n_rows)
    if len(shape) == 2:
        message = "A column-vector y was passed when a 1d array was expected. It was flattened."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
    name = y.columns[0] if isinstance(y, pd.DataFrame) else column.name
    return column.to_frame("y" if name is None else str(name))


def _check_not_survival(targets: pd.DataFrame) -> None:
    if targets.shape[1] != 2:
        return
    is_flag = [
        own.dropna().isin((0, 1)).all() or (own.nunique() == 2 and str(name).lower() in _EVENT_NAMES)
        for name, own in targets.items()
    ]
    if sum(is_flag) == 1 and targets.iloc[:, is_flag.index(False)].min() >= 0:
        flag = targets.columns[is_flag.index(True)]
        raise ValueError(
            f"y looks like a time and an event flag, since {flag!r} is a yes or no. {_SURVIVAL_CALL} "
            f"If these are two targets, give {flag!r} to a classifier."
        )


def _read_sides(censored: Any, has_target: np.ndarray) -> np.ndarray:
    cells = as_column(censored, len(has_target), "censored")
    words = as_labels(cells).str.lower()
    # Beside "right" and "left", a blank is a value that was observed. Among yes and no, it is not known.
    sides = (words.fillna("none") if words.isin(("right", "left")).any() else words).map(_SIDES)
    if (is_odd := sides.isna().to_numpy() & has_target).any():
        raise ValueError(
            f"censored takes True or 'right' (the value is at least y), 'left' (at most y) or False, "
            f"but has {first_of(cells, is_odd)}."
        )
    return sides.fillna(0).to_numpy(np.int8)
