"""Deciding what each column is: a number, a category, a date, or something to leave out."""

import re
from itertools import islice

import numpy as np
import pandas as pd

from bnnbench.tables.cells import arrow_text, as_numbers, first_of, holds_durations, matches, text_as_numbers
from bnnbench.tables.dates import holds_datetimes, looks_like_dates
from bnnbench.tables.levels import count_labels

NUMBER, CATEGORY, DATE = "number", "category", "date"
IDENTIFIER, FREE_TEXT, CONSTANT, EMPTY, DROPPED = "identifier", "free text", "constant", "empty", "dropped"
ROLES = (NUMBER, CATEGORY, DATE, IDENTIFIER, FREE_TEXT, CONSTANT, EMPTY, DROPPED)

_ID_NAME = re.compile(
    r"(^|[\W_])(id|uuid|key)$|^id[\W_]|^(row[\W_]?(names?|number|no)?|index|idx|no\.?|nr|#|unnamed: \d+)$",
    re.I,
)
_CAMEL_ID_NAME = re.compile(r"[a-z](Id|ID)$")
# Counting in whole steps is natural for these, and a trend along them is real.
_MEASURE_NAME = re.compile(
    r"time|day|week|month|year|hour|minute|second|period|step|epoch|age|dose|size|length|width|height|depth|distance"
    r"|temp|degree|angle|speed|weight|mass|load|pressure|humid|volt|percent|price|cost|amount|quantity|score|level"
    r"|^[txn]\d?$|[(\[].+[)\]]$",
    re.I,
)
_FEW_ROWS = 10  # with fewer, all values differing means nothing
_PADDED_CODE = r"^\s*0\d{3,}\s*$"  # shorter ones are as often months, hours or days of the year


def role_of(column: pd.Series, name: str, *, categorical: bool, keep: bool) -> str:
    """`categorical` and `keep` are the user's word on this column."""
    if categorical or column.dtype.kind == "b":
        return CATEGORY
    if holds_datetimes(column):
        return DATE
    if column.dtype.kind in "iufc" or holds_durations(column):
        return NUMBER if keep or not _is_identifier(column, as_numbers(column)[0], name) else IDENTIFIER
    if isinstance(column.dtype, pd.CategoricalDtype):
        return CATEGORY if keep else _text_role(column)
    # The start of a column is enough to rule out numbers, and much quicker on long text.
    text = arrow_text(column)
    start = text.drop_null()[:1000]
    if len(start) and text_as_numbers(start)[1].mean() > 0.8:
        is_date = matches(start, r"\d.*\d").any() and looks_like_dates(column)
        return DATE if is_date else CATEGORY if keep else _text_role(column)

    values, is_other = text_as_numbers(text)
    present = values[~np.isnan(values)]
    if not keep and matches(text, _PADDED_CODE).any() and _are_whole(present) and not _MEASURE_NAME.search(name):
        return _text_role(column)
    if not is_other.any():
        return NUMBER if keep or not _is_identifier(column, present, name) else IDENTIFIER
    if has_strays(column, present, is_other) and not _has_id_name(name):
        raise ValueError(
            f"Column {name!r} holds numbers, but has {first_of(column, is_other)}. "
            "Correct or blank such cells, or name the column as categorical."
        )
    return CATEGORY if keep else _text_role(column)


def has_strays(column: pd.Series, numbers: np.ndarray, is_other: np.ndarray) -> bool:
    """Numbers with a few marks among them, as opposed to codes (1, 2, "3+") or tickets (1601, "PC 175")."""
    n_numbers = len(np.unique(numbers))
    if _are_whole(numbers):
        return n_numbers > _FEW_ROWS and (column[is_other].nunique() <= 5 or is_other.mean() < 0.05)
    return n_numbers > 3 and len(numbers) >= is_other.sum() / 4


def _has_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name) or _CAMEL_ID_NAME.search(name))


def _are_whole(numbers: np.ndarray) -> bool:
    return bool((numbers == numbers.round()).all())


def _is_identifier(column: pd.Series, values: np.ndarray, name: str) -> bool:
    values = values[~np.isnan(values)]
    if len(values) < _FEW_ROWS or not np.isfinite(values).all() or not _are_whole(values):
        return False
    if _has_id_name(name):
        return column.nunique() > len(values) / 2  # as floats, long ones would run together
    # A row counter starts at 0 or 1, and leaves few gaps, even in a shuffled part of its table.
    is_dense = 0 <= values.min() <= min(5, len(values) / 10) and values.max() <= 1.6 * len(values)
    return is_dense and len(np.unique(values)) == len(values) and not _MEASURE_NAME.search(name)


def _text_role(column: pd.Series) -> str:
    counts = count_labels(column)
    n_single = sum(count == 1 for count in counts.values())
    if n_single >= max(3, len(counts) / 3) and np.mean([len(label.split()) for label in islice(counts, 1000)]) >= 4:
        return FREE_TEXT
    return IDENTIFIER if len(counts) > max(_FEW_ROWS / 2, sum(counts.values()) / 2) else CATEGORY
