"""Whatever users pass as X and y, as a DataFrame and a Series."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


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


def as_column(y: Any, n_rows: int, what: str = "y") -> pd.Series:
    if not isinstance(y, pd.Series):
        values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        if values.ndim != 1 and values.shape[1:] != (1,):
            raise ValueError(f"{what} must be one column, but has shape {values.shape}.")
        y = pd.Series(values.ravel(), name=what).infer_objects()
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows but {what} has {len(y):,}: the lengths must match.")
    return y.reset_index(drop=True)
