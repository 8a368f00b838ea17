"""Reading a column of dates."""

import re
import warnings

import pandas as pd
from pandas.api import types

from bnnbench.tables.cells import as_text, first_of, no_value

_DAY_AND_MONTH = re.compile(r"^(\d{1,2})([-/.])(\d{1,2})[-/.](?:\d{4}|\d{2})\b")
_DATE_LIKE = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{4}-\d\d$|\d{1,2}[-/.]\d{1,2}[-/.]\d{2}|.*\b[A-Za-z]{3,9}\b.*\d"


def looks_like_dates(column: pd.Series) -> bool:
    if types.is_datetime64_any_dtype(column):
        return True
    text = as_text(column.dropna().head(1000))
    text = text[~no_value(text)].head(100)
    if text.empty or text.str.match(_DATE_LIKE).mean() < 0.8 or text.str.count(r"\d").median() < 3:
        return False
    dates = _parse_dates(text, "mixed", False)
    return bool((dates.dt.year > 1000).mean() >= 0.8)  # "May 100" parses, but is no date


def day_comes_first(column: pd.Series, known: bool | None = None) -> bool | None:
    """Whether dates such as 01/02/2024 put the day first. None if the column has no such dates."""
    if types.is_datetime64_any_dtype(column):
        return known
    parts = pd.Series(as_text(column).dropna().unique()).str.extract(_DAY_AND_MONTH).dropna()
    if parts.empty:
        return known
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first.max() > 12) != (second.max() > 12):
        return bool(first.max() > 12)
    if first.max() <= 12 and known is not None:
        return known
    if first.max() <= 12 and ((parts[1] == ".").all() or (first == second).all()):
        return True  # nobody puts the month first with dots
    raise ValueError(
        f"Column {column.name!r} has dates such as {as_text(column).dropna().iloc[0]!r}, and nothing tells "
        "whether the day or the month comes first. Write them as YYYY-MM-DD."
    )


def as_dates(column: pd.Series, day_first: bool | None) -> pd.Series:
    """Dates on the clock that they were written in, whatever its time zone."""
    if types.is_datetime64_any_dtype(column):
        return column.dt.tz_localize(None)
    text = as_text(column).str.replace(r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|[+-]\d\d:?\d\d)$", r"\1", regex=True)
    text = text.mask(no_value(text))
    year_first = text.str.match(r"\d{4}[-/.]")
    dates = _parse_dates(text.where(year_first), "ISO8601", False)
    for rows, first in ((year_first, False), (~year_first, bool(day_comes_first(column, day_first)))):
        if (rest := rows & dates.isna() & text.notna()).any():
            dates = dates.mask(rest, _parse_dates(text.where(rest), "mixed", first))
    if (unread := (dates.isna() & text.notna()).to_numpy()).any():
        raise ValueError(f"Column {column.name!r} holds dates, but has {first_of(column, unread)}.")
    return dates


def _parse_dates(text: pd.Series, style: str, day_first: bool) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):  # pandas warns of text that only looks like a time zone
        dates = pd.to_datetime(text, format=style, dayfirst=day_first, errors="coerce", utc=True)
    return dates.dt.tz_localize(None).dt.as_unit("us")
