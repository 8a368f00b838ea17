"""Reading a column of dates, on one clock and with the day and month in one order."""

import datetime
import re
import warnings
from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bnnbench.tables.cells import first_of, matches, valued_text

NO_ZONE = "none"

_DAY_AND_MONTH = r"(?:^|\s)(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?:\d{4}|\d\d)(?:\D|$)"
_DATE_LIKE = "|".join(
    [
        r"^\d{4}[-/.]\d\d?[-/.]\d",
        r"^\d{4}-\d\d$",
        r"^\d{4}-?[Qq][1-4]$",
        r"^\d\d?[A-Za-z]{3}\d\d",
        r"\d\d?[-/.]\d\d?[-/.]\d\d",
        r"\b[A-Za-z]{3,9}\b.*\d",
    ]
)
# What Stata, SAS and pandas write, and how pandas can read it.
_RESPELT = {
    r"^(\d{4})[Mm](\d\d?)$": r"\1-\2-01",
    r"^(\d\d?[A-Za-z]{3}\d+):(.*)$": r"\1 \2",
    r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": r"\1",
}
_TIME = r"^(?P<clock>.*:\d\d(?:\.\d+)?"
_ZONED = rf"{_TIME}(?: ?[AaPp][Mm])?) ?(?P<offset>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)$"
_ZONED_AS_WRITTEN = rf"{_TIME}) ?(?P<offset>Z|UTC|[+-]\d\d:?\d\d)$"  # models from 0.1 move other forms to UTC


def holds_datetimes(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def looks_like_dates(column: pd.Series) -> bool:
    if holds_datetimes(column):
        return True
    text = _date_text(column.dropna().head(1000)).drop_null()[:100]
    if not len(text) or matches(text, r"(\d.*){3}").mean() < 0.5 or matches(text, _DATE_LIKE).mean() < 0.8:
        return False
    if matches(text, r"^\d+(?:\.\d+){3}$").any():  # an address or a version, of which pandas would make a date
        return False
    clock = _split_offsets(text, _ZONED)[0]
    return bool((_parse(clock, "mixed", False).dt.year > 1000).mean() >= 0.8)  # "May 100" parses, but is no date


def day_comes_first(column: pd.Series, known: bool | None = None) -> bool | None:
    """Whether dates such as 01/02/2024 put the day first. None if that makes no difference to this column.

    An order that is `known` from training holds whatever the other rows say, and a row that breaks it is refused.
    """
    if holds_datetimes(column):
        return known
    text = valued_text(column)
    if not (is_open := matches(text, _DAY_AND_MONTH)).any():
        return known
    parts, cells = pc.extract_regex(text.filter(is_open), _DAY_AND_MONTH), column[is_open]
    first, second = (parts.field(name).cast(pa.int8()).to_numpy() for name in ("first", "second"))
    if known is not None:
        if (clashes := (second if known else first) > 12).any():
            raise ValueError(
                f"Column {column.name!r} had the {'day' if known else 'month'} first in training, but has "
                f"{first_of(cells, clashes)}. Write its dates in that order, or as YYYY-MM-DD."
            )
        return known
    if (first == second).all():
        return None
    if (first.max() > 12) != (second.max() > 12):
        return bool(first.max() > 12)
    if first.max() <= 12 and parts.field("mark").unique().to_pylist() == ["."]:
        return True  # nobody puts the month first with dots
    raise ValueError(
        f"Column {column.name!r} has dates such as {first_of(cells, first != second)}, and nothing tells "
        "whether the day or the month comes first. Write them as YYYY-MM-DD."
    )


def days_and_months(column: pd.Series) -> pd.Series:
    """Just enough of the cells for `day_comes_first` to say what it would of them all."""
    if holds_datetimes(column) or not (is_open := matches(text := valued_text(column), _DAY_AND_MONTH)).any():
        return column[:0]
    parts = pc.extract_regex(text.filter(is_open), _DAY_AND_MONTH)
    return column[is_open][~pa.Table.from_struct_array(parts).to_pandas().duplicated().to_numpy()]


def zone_of(column: pd.Series) -> str:
    """The column's time zone: its name, or failing that its commonest offset from UTC, or NO_ZONE."""
    if holds_datetimes(column):
        zone = (dates := _as_numpy_backed(column)).dt.tz
        if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo's, or pytz's
            return str(name)
        offsets = _clock_and_offsets(dates)[1]
    else:
        offsets = _split_offsets(valued_text(column), _ZONED)[1]
    if np.isnat(offsets).all():
        return NO_ZONE
    ((minutes, _),) = Counter((offsets[~np.isnat(offsets)] // np.timedelta64(1, "m")).tolist()).most_common(1)
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def as_dates(column: pd.Series, day_first: bool | None, zone: str | None = None) -> pd.Series:
    """Times on the clock of `zone`, which those with no zone of their own are taken to be on.

    With None for `zone`, each stays on the clock that it was written in.
    """
    if holds_datetimes(column):
        clock, offsets = _clock_and_offsets(_as_numpy_backed(column))
    else:
        text, offsets = _split_offsets(_date_text(column), _ZONED_AS_WRITTEN if zone is None else _ZONED)
        clock = _parse_all(text, bool(day_comes_first(column, day_first))).set_axis(column.index)
        if (unread := clock.isna().to_numpy() & text.is_valid().to_numpy(zero_copy_only=False)).any():
            raise ValueError(f"Column {column.name!r} holds dates, but has {first_of(column, unread)}.")
    if zone is None or not (is_zoned := ~np.isnat(offsets)).any():
        return clock
    if zone == NO_ZONE:
        raise ValueError(
            f"Column {column.name!r} had no time zone in training, but has {first_of(column, is_zoned)}. "
            "Give its times with no zone, on the training table's clock."
        )
    there = (clock - offsets).dt.tz_localize("UTC").dt.tz_convert(_time_zone(zone)).dt.tz_localize(None)
    return there.where(is_zoned, clock)


def _time_zone(zone: str) -> datetime.tzinfo:
    return datetime.timezone(_offset(zone)) if zone[0] in "+-" else ZoneInfo(zone)


def _offset(text: str) -> datetime.timedelta:
    found = re.search(r"([+-])(\d\d?):?(\d\d)?$", text)
    if found is None:  # Z, UTC or GMT
        return datetime.timedelta(0)
    return datetime.timedelta(hours=int(found[2]), minutes=int(found[3] or 0)) * (-1 if found[1] == "-" else 1)


def _as_numpy_backed(column: pd.Series) -> pd.Series:
    """A period stands at its start."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    if isinstance(column.dtype, pd.ArrowDtype):
        return pa.array(column.array).to_pandas(date_as_object=False).set_axis(column.index)
    return column


def _clock_and_offsets(dates: pd.Series) -> tuple[pd.Series, np.ndarray]:
    if dates.dt.tz is None:
        return dates, np.full(len(dates), "NaT", "m8[s]")
    clock = dates.dt.tz_localize(None)
    return clock, (clock - dates.dt.tz_convert(None)).to_numpy("m8[s]")


def _date_text(column: pd.Series) -> pa.Array:
    text = valued_text(column)
    if matches(text, "|".join(_RESPELT)).any():
        for written, readable in _RESPELT.items():
            text = pc.replace_substring_regex(text, written, readable)
    return text


def _split_offsets(text: pa.Array, zoned: str) -> tuple[pa.Array, np.ndarray]:
    """The text without its offsets from UTC, and those: NaT where there is none."""
    offsets = np.full(len(text), "NaT", "m8[s]")
    if not (is_zoned := matches(text, zoned)).any():
        return text, offsets
    parts = pc.extract_regex(text.filter(is_zoned), zoned)
    written = parts.field("offset").dictionary_encode()
    offsets[is_zoned] = np.array(list(map(_offset, written.dictionary.to_pylist())), "m8[s]")[written.indices]
    return pc.replace_with_mask(text, pa.array(is_zoned), parts.field("clock").cast(text.type)), offsets


def _parse_all(text: pa.Array, day_first: bool) -> pd.Series:
    """Each cell is read on its own, so that no row's format is put on another."""
    # pandas would also take "now", or a bare time of day, and give an answer that changes from day to day.
    is_date = matches(text, rf"{_DATE_LIKE}|^\d{{4}}$|^\d{{8}}")
    year_first = matches(text, r"^\d{4}")
    dates = _parse(pc.if_else(is_date & year_first, text, None), "ISO8601", False)
    for rows, first in ((year_first, False), (~year_first, day_first)):
        if (rest := is_date & rows & dates.isna().to_numpy()).any():
            more = _parse(pc.if_else(rest, text, None), "mixed", first)
            dates = pd.concat([dates[~rest], more[rest]]).sort_index()
    return dates


def _parse(text: pa.Array, style: str, day_first: bool) -> pd.Series:
    cells = pd.Series(text.to_numpy(zero_copy_only=False), dtype=object)
    with warnings.catch_warnings(action="ignore"):  # pandas warns of text that only looks like a time zone
        return pd.to_datetime(cells, format=style, dayfirst=day_first, errors="coerce", utc=True).dt.tz_localize(None)
