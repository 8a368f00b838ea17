"""What the cells of one column mean: blanks, numbers and labels."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api import types

# Blank in any column. "None" and "NA" are not here: either can be a real category.
_BLANKS = ("", "?", "#n/a", "nan", "null", "<na>", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
# Blank where a number or a date should be.
_NO_VALUE = (*_BLANKS, "na", "n/a", "n.a.", "none", ".", "-", "--", "\u2013", "\u2014", "missing")

_CURRENCY = "$\u20ac\u00a3\u00a5"
_PLAIN_DIGITS = {0x2212: "-"} | {0xFEE0 + ord(mark): mark for mark in "0123456789.+-"}  # from full-width ones
_SPACES = " \u00a0\u202f'\u2019"
_NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|inf|Inf|INF|[iI]nfinity)"
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"


def as_text(column: pd.Series) -> pd.Series:
    """Cells as trimmed text, with blanks missing."""
    text = column.astype("str").str.strip()
    return text.mask(text.str.lower().isin(_BLANKS))


def as_labels(column: pd.Series, known: Collection[str] | None = None) -> pd.Series:
    """Cells as category names, spelt alike however the column was typed: 1, 1.0 and "1"; True and "TRUE".

    "NA" is a blank, unless it is among the `known` names or, with none given, among codes such as "EU".
    """
    codes, distinct = pd.factorize(column)
    text = as_text(pd.Series(distinct)).str.normalize("NFC").str.replace(r"^(-?\d+)\.0*$", r"\1", regex=True)
    text = text.mask(text.str.lower().isin(("true", "false")), text.str.capitalize())
    if known is None:
        others = text[text != "NA"].dropna()
        known = ["NA"] if len(others) and others.str.fullmatch("[A-Z]{2}|APAC|EMEA|LATAM").all() else []
    text = text.mask(text.isin(("NA", "N/A", "n/a")) & ~text.isin(known))
    return pd.Series(text.array.take(codes, allow_fill=True), index=column.index, name=column.name)


def no_value(text: pd.Series) -> pd.Series:
    return text.isna() | text.str.lower().isin(_NO_VALUE)


def as_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The cells as floats (NaN where there is none), and which cells hold something else."""
    if types.is_complex_dtype(column):
        raise ValueError(f"Complex data not supported, in column {column.name!r}.")
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan), np.zeros(len(column), bool)
    text = column.astype("str")
    with suppress(ValueError):  # much the quickest, when every cell is a plain number
        return _floats(text), np.zeros(len(text), bool)
    is_plain = text.str.fullmatch(_NUMBER).to_numpy(dtype=bool)
    values, is_other = np.full(len(text), np.nan), np.zeros(len(text), bool)
    values[is_plain] = _floats(text[is_plain])
    if not is_plain.all():
        rest = text[~is_plain].str.strip()
        values[~is_plain] = _decorated_numbers(rest)
        is_other[~is_plain] = np.isnan(values[~is_plain]) & ~no_value(rest)
    return values, is_other


def _floats(text: pd.Series) -> np.ndarray:
    return text.astype("float64[pyarrow]").to_numpy(dtype=float, na_value=np.nan)


def _decorated_numbers(text: pd.Series) -> np.ndarray:
    """Numbers as spreadsheets show them: $1,200.50, (3), 12%, 1 000."""
    text = text.str.translate(_PLAIN_DIGITS).str.replace(f"[{_CURRENCY}]", "", regex=True).str.strip()
    text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    is_percent = text.str.endswith("%").to_numpy(dtype=bool)
    text = text.str.removesuffix("%").str.strip()
    grouped = text.str.replace(f"[{_SPACES}]", ",", regex=True)
    text = text.mask(grouped.str.fullmatch(_GROUPED), grouped.str.replace(",", ""))
    return _floats(text.where(text.str.fullmatch(_NUMBER))) / np.where(is_percent, 100, 1)


def first_of(column: pd.Series, where: np.ndarray) -> str:
    """The first such cell, for a message. The index counts the rows from 0."""
    position = int(np.argmax(where))
    return f"{str(column.iloc[position])!r} in row {column.index[position] + 1}"
