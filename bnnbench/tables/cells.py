"""What the cells of one column mean: blanks, numbers and labels.

Whole columns of text go through Arrow, and the finer rules run in Python on each distinct value. pandas's own
string methods cost more than the work on a small table, and differ between its versions.
"""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Blank in any column. "None" and "NA" are not here: either can be a real category.
_BLANKS = {"", "?", "#n/a", "nan", "null", "<na>", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
# Blank where a number or a date should be.
_NO_VALUE = _BLANKS | {"na", "n/a", "n.a.", "none", "nat", ".", "-", "--", "\u2013", "\u2014", "missing"}
_NOT_APPLICABLE = ("NA", "N/A", "n/a")
_REGION = re.compile("[A-Z]{2}|APAC|EMEA|LATAM")

_FULL_WIDTH = {0xFEE0 + ord(mark): mark for mark in "0123456789.+-"}
_UNDECORATED = _FULL_WIDTH | {0x2212: "-"} | dict.fromkeys(map(ord, "$\u20ac\u00a3\u00a5"), "")
_SPACES = re.compile("[ \u00a0\u202f'\u2019]")
_DIGITS = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_NUMBER = re.compile(rf"[+-]?(?:{_DIGITS}|inf|infinity)", re.I | re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_DURATION = re.compile(r"-?\d{1,5} days \+?\d\d:\d\d:\d\d(?:\.\d+)?")  # as pandas writes one
_WHOLE = re.compile(r"(-?\d+)(?:\.0*)?")


def arrow_text(column: pd.Series) -> pa.Array:
    """Each cell as text, or null."""
    cells = column.array if isinstance(column.dtype, pd.StringDtype) else column.astype("string[pyarrow]").array
    text = pa.array(cells)
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Which cells hold the pattern somewhere."""
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _factorize(text: pa.Array) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among the distinct ones, and those, trimmed. Null stands last, as ""."""
    encoded = text.dictionary_encode()
    distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
    return encoded.indices.fill_null(len(distinct)).to_numpy(), [*map(str.strip, distinct), ""]


def _distinct_text(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    if column.dtype == object or isinstance(column.dtype, pd.StringDtype):
        return _factorize(arrow_text(column))
    codes, distinct = column.array.factorize()
    return np.where(codes < 0, len(distinct), codes), [*map(str.strip, pd.Series(distinct).astype(str)), ""]


def _spread(codes: np.ndarray, distinct: list[str | None], like: pd.Series) -> pd.Series:
    return pd.Series(pd.Series(distinct).array.take(codes), index=like.index, name=like.name)


def as_text(column: pd.Series) -> pd.Series:
    """Cells as trimmed text, with blanks missing."""
    codes, distinct = _distinct_text(column)
    return _spread(codes, [None if text.lower() in _BLANKS else text for text in distinct], column)


def as_labels(column: pd.Series, known: Collection[str] | None = None) -> pd.Series:
    """Cells as category names, spelt alike however the column was typed: 1, 1.0 and "1"; True and "TRUE".

    "NA" is a blank, unless it is among the `known` names or, with none given, among codes such as "EU".
    """
    return _spread(*distinct_labels(column, known), column)


def distinct_labels(column: pd.Series, known: Collection[str] | None = None) -> tuple[np.ndarray, list[str | None]]:
    """`as_labels` as each cell's place in a short list, in which blanks are None and a label may recur."""
    codes, distinct = _distinct_text(column)
    labels = list(map(_label, distinct))
    if known is None:
        others = [label for label in labels if label and label != "NA"]
        known = ["NA"] if others and all(map(_REGION.fullmatch, others)) else []
    blanks = {label for label in _NOT_APPLICABLE if label not in known}
    return codes, [None if label in blanks else label for label in labels]


def _label(text: str) -> str | None:
    if (lower := text.lower()) in _BLANKS:
        return None
    if lower in ("true", "false"):
        return lower.capitalize()
    if "." in text and (whole := _WHOLE.fullmatch(text)):
        return whole[1]
    return unicodedata.normalize("NFC", text)


def has_value(text: str) -> bool:
    """Whether a cell is anything but a blank, where a number or a date should be."""
    return text.strip().lower() not in _NO_VALUE


def valued_text(column: pd.Series) -> pa.Array:
    """Each cell as trimmed text, or null unless it `has_value`."""
    text = pc.utf8_trim_whitespace(arrow_text(column))
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(_NO_VALUE, text.type)), None, text)


def holds_durations(column: pd.Series) -> bool:
    return column.dtype.kind == "m" or (column.dtype == object and pd.api.types.infer_dtype(column) == "timedelta")


def as_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The cells as floats (NaN where there is none), and which cells hold something else."""
    kind, is_other = column.dtype.kind, np.zeros(len(column), bool)
    if kind == "c":
        raise ValueError(f"Complex data not supported, in column {column.name!r}.")
    if holds_durations(column):
        return pd.to_timedelta(column.to_numpy()).to_numpy() / np.timedelta64(1, "s"), is_other
    if kind in "biuf":
        is_numpy = isinstance(column.dtype, np.dtype)
        return column.to_numpy(float) if is_numpy else column.to_numpy(float, na_value=np.nan), is_other
    return text_as_numbers(arrow_text(column))


def text_as_numbers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    is_other = np.zeros(len(text), bool)
    with suppress(pa.ArrowInvalid):  # much the quickest, when every cell is a plain number
        _floats(text[:8])  # failing on all of a long column is slow
        return _floats(text), is_other
    values, is_plain = np.empty(len(text)), matches(text, f"^-?{_DIGITS}$")
    values[is_plain] = _floats(text.filter(is_plain))
    codes, rest = _factorize(text.filter(~is_plain))
    numbers = np.array(list(map(number_in, rest)))
    values[~is_plain] = numbers[codes]
    is_other[~is_plain] = (np.isnan(numbers) & list(map(has_value, rest)))[codes]
    return values, is_other


def numbers_less(column: pd.Series, origin: int) -> np.ndarray:
    """Each number less `origin`, taken exactly even from a whole number too long for a float."""
    codes, distinct = _distinct_text(column)
    return np.array([(int(text) if text.isdecimal() else number_in(text)) - origin for text in distinct], float)[codes]


def _floats(text: pa.Array) -> np.ndarray:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def number_in(text: str) -> float:
    """A number as spreadsheets show it: $1,200.50, (3), 12%, 1 000. Or a duration's seconds. NaN for anything else."""
    if _DURATION.fullmatch(text):
        return pd.Timedelta(text) / pd.Timedelta(seconds=1)
    text = text.translate(_UNDECORATED).strip()
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    divisor, text = 100 if text.endswith("%") else 1, text.removesuffix("%").strip()
    if _GROUPED.fullmatch(grouped := _SPACES.sub(",", text)):
        text = grouped.replace(",", "")
    return float(text) / divisor if _NUMBER.fullmatch(text) else np.nan


def first_of(column: pd.Series, where: np.ndarray) -> str:
    """The first such cell, for a message. The index counts the rows from 0."""
    position = int(np.argmax(where))
    return f"{str(column.iloc[position])!r} in row {column.index[position] + 1}"
