"""Standardised numbers and indicators: the features of the published benchmarks, and of a user's own program."""

from dataclasses import dataclass

import numpy as np

from bnnbench.features.coder import Coded, Coder
from bnnbench.tables.columns import MISSING, Column
from bnnbench.tables.roles import CATEGORY

NO_BOUND = 1e15  # still keeps a wild value from overflowing the network
INDICATOR_SCALE = 0.5  # the sd of an even split
_RARELY_DIFFERS = 0.01  # a nearly constant column differs from its usual value in fewer rows than this


@dataclass(frozen=True)
class Plain(Coder):
    """Each feature is (raw - centre) / scale, clipped at `bound` either way. An unknown cell stands at the mean."""

    centre: np.ndarray
    scale: np.ndarray
    bound: np.ndarray

    @classmethod
    def learn(cls, column: Column, cells: np.ndarray, weight: np.ndarray) -> "Plain":
        summaries = [
            _summarise(values, weight, is_measured=place == 0 and column.role != CATEGORY)
            for place, values in enumerate(_raw(column, cells))
        ]
        return cls(*np.array(summaries).T.copy())

    def on_scale(self, scale: float) -> "Plain":
        return Plain(self.centre, np.append(scale, self.scale[1:]), np.append(NO_BOUND, self.bound[1:]))

    def code(self, column: Column, cells: np.ndarray) -> Coded:
        parts = zip(_raw(column, cells), self.centre, self.scale, self.bound, strict=True)
        clipped = (np.clip((raw - centre) / scale, -bound, bound) for raw, centre, scale, bound in parts)
        return Coded([np.where(np.isnan(values), 0, values) for values in clipped])

    def stand_ins(self, column: Column, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.full(len(shares), -1.0 if column.categories else self.centre[0])

    def names(self, column: Column) -> list[str]:
        if column.role == CATEGORY:
            return [f"{column.name}={level}" for level in column.categories[len(column.categories) == 2 :]]
        return [column.name, *column.waves(np.empty(0)), *[f"{column.name}={MISSING}"] * column.has_blanks]


def _raw(column: Column, cells: np.ndarray) -> list[np.ndarray]:
    """A number or date comes first; the rest are indicators or waves, of size 1. NaN is unknown."""
    if column.role == CATEGORY:
        count = len(column.categories)
        return [np.where(cells < 0, np.nan, cells == code) for code in range(count == 2, count)]
    return [cells, *column.waves(cells).values(), *[np.isnan(cells).astype(float)] * column.has_blanks]


def _summarise(values: np.ndarray, weight: np.ndarray, is_measured: bool) -> tuple[float, float, float]:
    """One feature's centre, scale and bound."""
    if (is_blank := np.isnan(values)).any():
        values, weight = values[~is_blank], weight[~is_blank]
    shifted = values - values[0]  # exact, so a large offset costs no digits
    mean = shifted @ weight / weight.sum()
    sd = float(np.sqrt((shifted - mean) ** 2 @ weight / weight.sum()))
    centre = float(values[0] + mean)
    if not is_measured or sd == 0:
        return centre, INDICATOR_SCALE, NO_BOUND
    # Dividing a border pixel by its tiny sd would blow it up, in training and even more on new rows.
    usual = np.median(shifted[:: max(1, len(shifted) // 101)])
    if (shifted != usual) @ weight < _RARELY_DIFFERS * weight.sum():
        return centre, float(np.ptp(shifted)) / 3, 6.0
    return centre, sd, NO_BOUND
