"""From a user's table to standardised features, learned from the training rows alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bnnbench.runtime.errors import check_choice, suggest
from bnnbench.tables.columns import Column
from bnnbench.tables.names import match_name
from bnnbench.tables.roles import CATEGORY, DROPPED, IDENTIFIER, NUMBER, role_of

MOST_FEATURES, MOST_CELLS = 20_000, 1_000_000_000
SCALINGS = ("columns", "shared")
_RARELY_DIFFERS = 0.01  # a nearly constant column differs from its usual value in fewer rows than this

ColumnKeys = Sequence[str | int]  # names, or positions from 0


def as_frame(X: Any) -> pd.DataFrame:
    """Any two-dimensional input as a DataFrame. An array's columns are numbered from 0."""
    if sparse.issparse(X):
        raise ValueError("Sparse input is not supported: pass X.toarray().")
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        values = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if values.ndim != 2:
            raise ValueError(
                f"X must have rows and columns, but has shape {values.shape}. Reshape your data: "
                "X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row."
            )
        X = pd.DataFrame(values, copy=False).infer_objects()
    if X.shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    if (repeated := X.columns.astype(str).duplicated()).any():
        raise ValueError(f"Two columns are named {X.columns[repeated][0]!r}. Rename one.")
    return X.reset_index(drop=True)


def has_names(frame: pd.DataFrame) -> bool:
    return list(frame.columns) != list(range(frame.shape[1]))


def find_columns(frame: pd.DataFrame, keys: ColumnKeys | str | None) -> set[str]:
    names, found = list(map(str, frame.columns)), set()
    for key in [keys] if isinstance(keys, str) else () if keys is None else keys:
        if str(key) in names:
            found.add(str(key))
        elif isinstance(key, int | np.integer) and 0 <= key < len(names):
            found.add(names[key])
        else:
            raise ValueError(f"There is no column {key!r}. {suggest(key, names)}")
    return found


@dataclass(frozen=True)
class Overrules:
    """The user's word on some columns."""

    drop: ColumnKeys | None = None
    categorical: ColumnKeys | None = None
    keep: ColumnKeys | None = None


def decide_roles(frame: pd.DataFrame, overrules: Overrules) -> dict[str, str]:
    dropped, as_categories, kept = (find_columns(frame, keys) for keys in vars(overrules).values())
    roles, named = dict.fromkeys(dropped, DROPPED), has_names(frame)
    for key, cells in frame.items():
        # An array of numbers was built to be used, and so was a table's only column.
        is_meant = pd.api.types.is_numeric_dtype(cells) and (not named or frame.shape[1] - len(dropped) == 1)
        if (name := str(key)) not in dropped:
            roles[name] = role_of(cells, name, categorical=name in as_categories, keep=name in kept or is_meant)
    return roles


@dataclass
class Encoding:
    columns: list[Column]
    by_name: bool  # whether the training table had column names to match
    centre: np.ndarray
    scale: np.ndarray
    bound: np.ndarray  # on each standardised feature's size

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        row_weight: np.ndarray,
        overrules: Overrules,
        scaling: str = "columns",
    ) -> "Encoding":
        check_choice("scaling", scaling, SCALINGS)
        _check_size(*frame.shape)
        roles = decide_roles(frame, overrules)
        columns = [Column.learn(cells, str(key), roles[str(key)]) for key, cells in frame.items()]
        used = [(column, cells) for column, (_, cells) in zip(columns, frame.items()) if column.is_used]
        if not used:
            reasons = ", ".join(f"{column.name!r} ({column.role})" for column in columns[:8])
            hint = " To use an identifier, name it in keep." if IDENTIFIER in roles.values() else ""
            raise ValueError(f"No column can be learned from: {reasons}.{hint}")
        _check_size(len(frame), sum(len(column.feature_names) for column, _ in used))

        summaries, is_number = [], []
        for column, cells in used:
            for place, values in enumerate(column.features(cells)[0].T):
                is_measured = place == 0 and column.role != CATEGORY
                summaries.append(_summarise(values, row_weight, is_measured))
                is_number.append(is_measured and column.role == NUMBER)
        centre, scale, bound, width = np.array(summaries).T.copy()
        if scaling == "shared" and any(is_number):
            scale[is_number], bound[is_number] = width[is_number].max(), _NO_BOUND
        return cls(columns, has_names(frame), centre, scale, bound)

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.is_used]

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.used for name in column.feature_names]

    @property
    def spans(self) -> list[slice]:
        """Where each used column's features stand."""
        ends = np.cumsum([0, *(len(column.feature_names) for column in self.used)])
        return list(map(slice, ends, ends[1:]))

    def select(self, frame: pd.DataFrame) -> list[pd.Series]:
        """The cells of each used column: by name where both tables have names, else by position."""
        if self.by_name and has_names(frame):
            keys, found = {str(key): key for key in frame.columns}, []
            for column in self.used:
                name = column.name if column.name in keys else match_name(column.name, self._unmatched(keys))
                if name is None:
                    nearest = get_close_matches(column.name, self._unmatched(keys), n=1)
                    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
                    raise ValueError(f"The model needs column {column.name!r}, which is missing.{hint}")
                found.append(frame[keys[name]])
            return found
        if frame.shape[1] != len(self.columns):
            raise ValueError(
                f"X has {frame.shape[1]} features, but bnnbench is expecting {len(self.columns)} features as input."
            )
        return [cells for column, (_, cells) in zip(self.columns, frame.items()) if column.is_used]

    def _unmatched(self, names: Iterable[str]) -> list[str]:
        return sorted(set(names) - {column.name for column in self.columns})

    def encode(self, frame: pd.DataFrame) -> tuple[np.ndarray, dict[str, int]]:
        """The standardised features, and for each column how many rows are unlike its training data, if any.

        Unknown values, such as a new category, stand at the training mean.
        """
        _check_size(len(frame), len(self.centre))
        x, odd_rows = np.empty((len(frame), len(self.centre)), order="F"), {}
        for column, cells, own in zip(self.used, self.select(frame), self.spans):
            values, is_odd = column.features(cells)
            x[:, own] = self.standardise(values, own)
            if is_odd.any():
                odd_rows[column.name] = int(is_odd.sum())
        return x, odd_rows

    def standardise(self, values: np.ndarray, own: slice) -> np.ndarray:
        values = np.clip((values - self.centre[own]) / self.scale[own], -self.bound[own], self.bound[own])
        return np.where(np.isnan(values), 0, values)


_NO_BOUND = 1e15  # still keeps a wild value from overflowing the network


def _summarise(values: np.ndarray, row_weight: np.ndarray, is_measured: bool) -> tuple[float, float, float, float]:
    """One feature's centre, scale, bound and range."""
    if (is_blank := np.isnan(values)).any():
        values, row_weight = values[~is_blank], row_weight[~is_blank]
    shifted = values - values[0]  # exact, so a large offset costs no digits
    mean = shifted @ row_weight / row_weight.sum()
    sd = float(np.sqrt((shifted - mean) ** 2 @ row_weight / row_weight.sum()))
    centre, width = float(values[0] + mean), float(np.ptp(shifted))
    if not is_measured or sd == 0:
        return centre, 0.5, _NO_BOUND, width
    # Dividing a border pixel by its tiny sd would blow it up, in training and even more on new rows.
    usual = np.median(shifted[:: max(1, len(shifted) // 101)])
    if (shifted != usual) @ row_weight < _RARELY_DIFFERS * row_weight.sum():
        return centre, width / 3, 6.0, width
    return centre, sd, _NO_BOUND, width


def _check_size(n_rows: int, n_features: int) -> None:
    if n_features > MOST_FEATURES or n_rows * n_features > MOST_CELLS:
        raise ValueError(
            f"{n_rows:,} rows of {n_features:,} features are past the limits of {MOST_FEATURES:,} features and "
            f"{MOST_CELLS:,} cells. Leave out some columns or rows."
        )
