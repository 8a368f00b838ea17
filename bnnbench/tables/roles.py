"""Deciding what each column is: a number, a category, a date, or something to leave out."""

import re

import numpy as np
import pandas as pd
from pandas.api import types

from bnnbench.tables.cells import as_labels, as_numbers, first_of
from bnnbench.tables.dates import looks_like_dates

NUMBER, CATEGORY, DATE = "number", "category", "date"
IDENTIFIER, FREE_TEXT, CONSTANT, EMPTY, DROPPED = "identifier", "free text", "constant", "empty", "dropped"

_ID_NAME = re.compile(
    r"(^|[\W_])(id|uuid|key)$|^id[\W_]|^(row[\W_]?(names?|number|no)?|index|idx|no\.?|nr|#|unnamed: \d+)$",
    re.I,
)
_CAMEL_ID_NAME = re.compile(r"[a-z](Id|ID)$")
# Counting from one is natural for these, and a trend along them is real.
_AXIS_NAME = re.compile(r"time|day|week|month|year|hour|period|step|age|dose|size|length|^[txn]\d?$", re.I)
_FEW_ROWS = 10  # with fewer, all values differing means nothing


def role_of(column: pd.Series, name: str, *, categorical: bool, keep: bool) -> str:
    """`categorical` and `keep` are the user's word on this column."""
    if categorical or types.is_bool_dtype(column):
        return CATEGORY
    if types.is_datetime64_any_dtype(column):
        return DATE
    if types.is_numeric_dtype(column):
        return NUMBER if keep or not _is_identifier(as_numbers(column)[0], name) else IDENTIFIER
    if isinstance(column.dtype, pd.CategoricalDtype):
        return CATEGORY if keep else _text_role(column)
    # The start of a column is enough to rule out numbers, and much quicker on long text.
    _, is_other = as_numbers(start := column.dropna().head(1000))
    if len(start) and is_other.mean() > 0.8:
        return DATE if looks_like_dates(column) else CATEGORY if keep else _text_role(column)

    values, is_other = as_numbers(column)
    present = values[~np.isnan(values)]
    if not is_other.any():
        return NUMBER if keep or not _is_identifier(present, name) else IDENTIFIER
    if has_strays(column, present, is_other) and not _has_id_name(name):
        raise ValueError(
            f"Column {name!r} holds numbers, but has {first_of(column, is_other)}. "
            "Correct or blank such cells, or name the column as categorical."
        )
    return CATEGORY if keep else _text_role(column)


def has_strays(column: pd.Series, numbers: np.ndarray, is_other: np.ndarray) -> bool:
    """Numbers with a few marks among them, as opposed to codes (1, 2, "3+") or tickets (1601, "PC 175")."""
    n_numbers, are_whole = len(np.unique(numbers)), bool((numbers == numbers.round()).all())
    if are_whole:
        return n_numbers > _FEW_ROWS and (column[is_other].nunique() <= 5 or is_other.mean() < 0.05)
    return n_numbers > 3 and len(numbers) >= is_other.sum() / 4


def _has_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name) or _CAMEL_ID_NAME.search(name))


def _is_identifier(values: np.ndarray, name: str) -> bool:
    values = values[~np.isnan(values)]
    if len(values) < _FEW_ROWS or not np.isfinite(values).all() or (values != values.round()).any():
        return False
    n_distinct = len(np.unique(values))
    if _has_id_name(name):
        return n_distinct > len(values) / 2
    # A row counter, even in a shuffled part of its table. No measurement fills 1 to n this densely.
    is_counter = n_distinct == len(values) and values.min() >= 0 and values.max() <= 1.6 * len(values)
    return is_counter and not _AXIS_NAME.search(name)


def _text_role(column: pd.Series) -> str:
    counts = as_labels(column).value_counts()
    is_wordy = len(counts) and counts.index.str.count(r"\s+").to_numpy().mean() >= 3
    if is_wordy and (counts == 1).sum() >= max(3, len(counts) / 3):
        return FREE_TEXT
    return IDENTIFIER if len(counts) > max(_FEW_ROWS / 2, counts.sum() / 2) else CATEGORY
