"""Whatever users pass as X and y, as a DataFrame and a Series."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_POSITION = "(position)"  # the name of an array's column axis, to tell it from a DataFrame's columns named 0 and 1


def as_frame(X: Any) -> pd.DataFrame:
    """Any two-dimensional input as a DataFrame. An array's columns are numbered from 0."""
    if sparse.issparse(X):
        raise ValueError("Sparse input is not supported: pass X.toarray().")
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if _names_its_columns(X):
        X = pd.DataFrame(X)
    if not isinstance(X, pd.DataFrame):
        values = _as_array(X)
        if values.ndim != 2:
            raise ValueError(
                f"X must have rows and columns, but has shape {values.shape}. Reshape your data: "
                "X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row."
            )
        X = _unmasked(values).rename_axis(columns=_POSITION)
    if X.shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    for name, count in Counter(map(str, X.columns.tolist())).most_common(1):
        if count > 1:
            raise ValueError(f"Two columns are named {name!r}. Rename one.")
    return X.reset_index(drop=True)


def _names_its_columns(X: Any) -> bool:
    """A dict of columns, a structured array, or a list of dicts or Series."""
    if isinstance(X, list | tuple):
        return len(X) > 0 and isinstance(X[0], Mapping | pd.Series)
    return isinstance(X, Mapping) or (isinstance(X, np.ndarray) and X.dtype.names is not None)


def _as_array(values: Any) -> np.ndarray:
    if np.ma.isMaskedArray(values):
        return values
    if not isinstance(values, list | tuple):
        return np.asarray(values)
    return (np.ma.array if any(map(np.ma.isMaskedArray, values)) else np.array)(values, dtype=object)


def _unmasked(values: np.ndarray) -> pd.DataFrame:
    """A masked cell is a blank, whatever lies under the mask."""
    frame = pd.DataFrame(np.ma.getdata(values), copy=False)
    return (frame.mask(np.ma.getmaskarray(values)) if np.ma.is_masked(values) else frame).infer_objects()


def has_names(frame: pd.DataFrame) -> bool:
    """Whether the columns are called anything but 0, 1, 2 and so on."""
    return frame.columns.tolist() != list(range(frame.shape[1]))


def is_array(frame: pd.DataFrame) -> bool:
    return frame.columns.name == _POSITION and not has_names(frame)


def as_column(y: Any, n_rows: int, what: str = "y") -> pd.Series:
    if not isinstance(y, pd.Series):
        values = _as_array(y)
        if values.ndim != 1 and values.shape[1:] != (1,):
            raise ValueError(f"{what} must be one column, but has shape {values.shape}.")
        y = _unmasked(values.reshape(-1, 1))[0].rename(what)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows but {what} has {len(y):,}: the lengths must match.")
    return y.reset_index(drop=True)


def check_aligned(X: Any, other: Any, what: str) -> None:
    """Rows are paired by position, which cannot be meant if `other` has X's row labels in another order."""
    if not isinstance(X, pd.DataFrame) or not isinstance(other, pd.Series | pd.DataFrame):
        return
    ours, theirs = X.index, other.index
    if len(ours) != len(theirs) or ours.nlevels != theirs.nlevels or ours.equals(theirs):
        return
    if ours.isin(theirs).all() and theirs.isin(ours).all() and ours.tolist() != theirs.tolist():
        raise ValueError(
            f"The index of {what} has X's labels in another order. Pass {what}.loc[X.index] to pair the rows by "
            f"label, or {what}.to_numpy() to pair them by position."
        )
