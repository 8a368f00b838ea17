"""How one column is read, as plain data that can be saved."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bnnbench.tables.cells import as_labels, as_numbers, first_of
from bnnbench.tables.dates import as_dates, day_comes_first
from bnnbench.tables.roles import CATEGORY, CONSTANT, DATE, EMPTY, NUMBER

LARGEST = 1e150  # its square must be finite
MISSING, RARE = "(missing)", "(rare)"
_FAR = 0.5  # "far outside" is past the training range by this share of its width


@dataclass
class Column:
    name: str
    role: str
    low: float = 0.0  # numbers, and dates as days since 1970: the training range
    high: float = 0.0
    has_blanks: bool = False
    levels: list[str] = field(default_factory=list)  # those of a category that are not pooled
    has_rare: bool = False
    cycles: list[str] = field(default_factory=list)  # dates: those that the training rows cover
    day_first: bool | None = None

    @classmethod
    def learn(cls, cells: pd.Series, name: str, role: str, most_levels: int) -> "Column":
        column = cls(name, role)
        if role == CATEGORY:
            labels = as_labels(cells)
            counts = labels.value_counts().sort_index()
            column.levels = sorted(counts.nlargest(most_levels).index)
            column.has_rare, column.has_blanks = len(counts) > most_levels, bool(labels.isna().any())
            varies, is_empty = len(counts) + column.has_blanks > 1, counts.empty
        elif role in (NUMBER, DATE):
            column.day_first = day_comes_first(cells) if role == DATE else None
            values = column.read(cells)
            present = values[~np.isnan(values)]
            column.has_blanks, is_empty = len(present) < len(values), not len(present)
            if not is_empty:
                column.low, column.high = float(present.min()), float(present.max())
                column.cycles = _cycles_covered(present) if role == DATE else []
            # Values that differ only by rounding would be stretched into noise.
            varies = column.has_blanks or column.high - column.low > 1e-14 * abs(column.high)
        else:
            return column
        return column if varies and not is_empty else cls(name, EMPTY if is_empty else CONSTANT)

    @property
    def is_used(self) -> bool:
        return self.role in (NUMBER, CATEGORY, DATE)

    @property
    def categories(self) -> list[str]:
        return [*self.levels, *[RARE] * self.has_rare, *[MISSING] * self.has_blanks]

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
            days = (as_dates(cells, self.day_first) - pd.Timestamp(0)) / pd.Timedelta(days=1)
            return days.to_numpy(dtype=float, na_value=np.nan)
        values, is_other = as_numbers(cells)
        if is_other.any():
            raise ValueError(f"Column {self.name!r} holds numbers, but has {first_of(cells, is_other)}.")
        if (is_huge := np.abs(values) > LARGEST).any():
            raise ValueError(f"Column {self.name!r} has an infinite or too large value: {first_of(cells, is_huge)}.")
        return values

    def codes(self, cells: pd.Series) -> np.ndarray:
        """Each cell's position among a category's `categories`, or -1 if training had nothing like it."""
        labels = as_labels(cells, self.levels)
        codes, is_blank = pd.Index(self.levels).get_indexer(labels), labels.isna().to_numpy()
        if self.has_rare:
            codes[codes < 0] = len(self.levels)
        codes[is_blank] = len(self.categories) - 1 if self.has_blanks else -1
        return codes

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
