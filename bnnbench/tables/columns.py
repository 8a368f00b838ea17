"""How one column is read, as plain data that can be saved."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from bnnbench.runtime.errors import check_choice
from bnnbench.tables.cells import arrow_text, as_numbers, first_of, matches, numbers_less
from bnnbench.tables.dates import as_dates, day_comes_first, zone_of
from bnnbench.tables.levels import BLANK, NEW, LevelFinder, count_levels
from bnnbench.tables.roles import CATEGORY, CONSTANT, DATE, EMPTY, NUMBER, ROLES

LARGEST = 1e150  # its square must be finite
MISSING, RARE = "(missing)", "(rare)"
_FAR = 0.5  # "far outside" is past the training range by this share of its width
_NARROW = 1e-9  # a float resolves a range of this share of its size into only a few million steps
_SECONDS_IN_DAY = 86_400


@dataclass
class Column:
    """Each default is what a model means that was saved before the field existed."""

    name: str
    role: str
    low: float = 0.0  # numbers, and dates as days since 1970: the training range
    high: float = 0.0
    has_blanks: bool = False
    levels: list[str] = field(default_factory=list)  # those of a category that are not pooled
    has_rare: bool = False
    cycles: list[str] = field(default_factory=list)  # dates: those that the training rows cover
    day_first: bool | None = None
    zone: str | None = None  # dates: the clock that they are put on
    any_spelling: bool = False  # categories: whether NICE is the level Nice
    origin: int = 0  # what values count from (dates: in seconds), where floats could not else tell them apart
    decimal_marks: dict[str, str] = field(default_factory=dict)  # the training file's, under its delimiter

    def __post_init__(self) -> None:
        check_choice("role", self.role, ROLES)

    @classmethod
    def learn(cls, cells: pd.Series, name: str, role: str, most_levels: int) -> "Column":
        column = cls(name, role)
        if role == CATEGORY:
            counts = count_levels(cells)
            column.levels, column.any_spelling = sorted(list(counts)[:most_levels]), True
            column.has_rare, column.has_blanks = len(counts) > most_levels, sum(counts.values()) < len(cells)
            varies, is_empty = len(counts) + column.has_blanks > 1, not counts
        elif role in (NUMBER, DATE):
            if role == DATE:
                column.day_first, column.zone = day_comes_first(cells), zone_of(cells)
            is_empty = not column._learn_range(cells)
            # Values that differ only by rounding would be stretched into noise.
            varies = column.has_blanks or column.high - column.low > 1e-14 * abs(column.high)
        else:
            return column
        return column if varies and not is_empty else cls(name, EMPTY if is_empty else CONSTANT)

    def _learn_range(self, cells: pd.Series) -> bool:
        """False if there are no values."""
        values = self.read(cells)
        present = values[~np.isnan(values)]
        self.has_blanks = len(present) < len(values)
        if not len(present):
            return False
        self.low, self.high = float(present.min()), float(present.max())
        if self.role == DATE:
            self.cycles = _cycles_covered(present)
        if not self.origin and self.high - self.low < _NARROW * abs(self.high):  # such as times in nanoseconds
            if self.role == DATE:
                self.origin = round(self.low * _SECONDS_IN_DAY)
            elif cells.dtype.kind != "f" and 2**53 < self.high < 2**63:
                self.origin = int(self.low)
            return self._learn_range(cells) if self.origin else True
        return True

    @property
    def is_used(self) -> bool:
        return self.role in (NUMBER, CATEGORY, DATE)

    @property
    def categories(self) -> list[str]:
        """Empty for a number or a date, even one with blanks."""
        return [*self.levels, *[RARE] * self.has_rare, *[MISSING] * self.has_blanks] if self.role == CATEGORY else []

    def describe(self) -> str:
        if not self.is_used:
            return f"left out: {self.role}"
        details = {
            f"{len(self.levels)} levels": self.role == CATEGORY,
            "rarer ones pooled": self.has_rare,
            "trend" + "".join(f", time of {cycle}" for cycle in self.cycles): self.role == DATE,
            "blanks marked": self.has_blanks,
        }
        shown = "; ".join(detail for detail, applies in details.items() if applies)
        return f"{self.role} ({shown})" if shown else self.role

    def read(self, cells: pd.Series) -> np.ndarray:
        """A number or date column's values, NaN where blank."""
        if self.role == DATE:
            dates = as_dates(cells, self.day_first, self.zone).to_numpy()
            return (dates - np.datetime64(self.origin, "s")) / np.timedelta64(1, "D")
        values, is_other = as_numbers(cells)
        if is_other.any():  # a column of ones and zeros may come back as TRUE and FALSE
            is_true, is_false = (matches(arrow_text(cells), rf"(?i)^\s*{word}\s*$") for word in ("true", "false"))
            values, is_other = np.where(is_true | is_false, is_true, values), is_other & ~is_true & ~is_false
        if is_other.any():
            raise ValueError(f"Column {self.name!r} holds numbers, but has {first_of(cells, is_other)}.")
        if (is_huge := np.abs(values) > LARGEST).any():
            raise ValueError(f"Column {self.name!r} has an infinite or too large value: {first_of(cells, is_huge)}.")
        return numbers_less(cells, self.origin) if self.origin else values

    def cells_for(self, values: np.ndarray) -> pd.Series:
        """Cells that `read` turns into these values."""
        if self.role == DATE:
            unit, in_day = ("ns", 1e9 * _SECONDS_IN_DAY) if self.origin else ("us", 1e6 * _SECONDS_IN_DAY)
            return pd.Series(np.datetime64(self.origin, "s") + (values * in_day).round().astype(f"m8[{unit}]"))
        return pd.Series(values.round().astype(np.int64) + self.origin if self.origin else values)

    def codes(self, cells: pd.Series) -> np.ndarray:
        """Each cell's position among a category's `categories`, or -1 if training had nothing like it."""
        codes = self._finder.find(cells)
        if self.has_rare:
            codes[codes == NEW] = len(self.levels)
        codes[codes == BLANK] = len(self.levels) + self.has_rare if self.has_blanks else NEW
        return codes

    @cached_property
    def _finder(self) -> LevelFinder:
        return LevelFinder(self.levels, self.any_spelling)

    def is_odd(self, values: np.ndarray) -> np.ndarray:
        """Which of the values from `read` are unlike the training data."""
        margin = _FAR * (self.high - self.low)
        return (values < self.low - margin) | (values > self.high + margin) | (np.isnan(values) & (not self.has_blanks))

    def waves(self, days: np.ndarray) -> dict[str, np.ndarray]:
        """A date's place in each of its cycles, by name."""
        return {
            f"{self.name} ({wave.__name__} of {cycle})": wave(2 * np.pi * days / _DAYS_IN[cycle])
            for cycle in self.cycles
            for wave in (np.sin, np.cos)
        }


_DAYS_IN = {"year": 365.2425, "week": 7.0, "day": 1.0}


def _cycles_covered(days: np.ndarray) -> list[str]:
    """Cycles that the dates go round at least once, and are fine enough to resolve."""
    distinct = np.unique(days)
    finest = np.diff(distinct).min(initial=np.inf)
    return [cycle for cycle, length in _DAYS_IN.items() if np.ptp(distinct) >= 0.9 * length and finest < length / 2]
