"""Categories as partially pooled effects: a column's levels share one scale, which the fit learns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bnnbench.features.coder import Coded, Coder, is_trusting, trust_in_blanks
from bnnbench.features.plain import INDICATOR_SCALE
from bnnbench.tables.columns import Column

_MOST_LOOKED_UP = 40  # a category with more levels than this has an effect for each, and does not feed the network
_LEVEL_SIZE = 1.4  # two levels' features differ as a yes/no column's values do
_LEVEL_SPREAD = 0.2  # the typical effect of one of many levels, in target sds
_LINEAR_SIZE = 0.4
_FEWEST_DEGREES = 4  # of freedom, for a new level's heavy tails


@dataclass(frozen=True)
class Category(Coder):
    counts: np.ndarray  # of the training rows in each of the column's categories
    trust: float  # in blanks

    @classmethod
    def learn(cls, column: Column, cells: np.ndarray, weight: np.ndarray) -> "Category":
        counts = np.bincount(cells.astype(int), weight, len(column.categories))
        # Beside a single level, a blank is simply the other answer.
        return cls(counts, trust_in_blanks(counts[-1]) if column.has_blanks and len(counts) > 2 else 1.0)

    @cached_property
    def shares(self) -> np.ndarray:
        return self.counts / self.counts.sum()

    @cached_property
    def lookup(self) -> np.ndarray | None:
        """Centred indicators, and then a row of zeros for a new level."""
        if not 2 < len(self.counts) <= _MOST_LOOKED_UP:
            return None
        return np.vstack([_LEVEL_SIZE * (np.eye(len(self.counts)) - self.shares), np.zeros(len(self.counts))])

    @property
    def levels(self) -> tuple[int, float] | None:
        return (len(self.counts), _LEVEL_SPREAD) if len(self.counts) > _MOST_LOOKED_UP else None

    def code(self, column: Column, cells: np.ndarray) -> Coded:
        codes = cells.astype(int)
        if self.lookup is not None:
            return Coded(position=np.where(codes < 0, len(self.counts), codes))
        if self.levels is None:
            values = np.where(codes < 0, 0, codes - self.shares[1]) / INDICATOR_SCALE
            return Coded([values], [_LINEAR_SIZE * values])
        # How common a level is often says something, and is all that a network can use of so many.
        sizes = np.log(self.shares / np.exp(self.shares @ np.log(self.shares)))
        return Coded([np.append(sizes, sizes.min())[codes] / 2], level=codes)

    def names(self, column: Column) -> list[str]:
        if self.lookup is not None:
            return []
        return [f"{column.name}={column.categories[1]}" if self.levels is None else f"{column.name} (frequency)"]

    def is_unknown(self, column: Column, cells: np.ndarray) -> np.ndarray:
        return (cells < 0) | ((cells == len(self.counts) - 1) & (self.trust < 1))

    def stand_ins(self, column: Column, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
        weights = np.ones(len(self.counts)) if self.levels else self.counts
        return np.searchsorted(weights.cumsum(), shares * weights.sum()).astype(float)

    def lookup_stand_ins(self, features: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A random contrast of the known levels, whose effect is spread as a new level's would be (Student's t)."""
        assert self.lookup is not None
        known, degrees = self.lookup[:-1], max(len(self.counts) - 1, _FEWEST_DEGREES)
        variance = (1 + 1 / len(known)) / (len(known) - 1) * degrees / special.chdtri(degrees, shares)
        middle = known.mean(axis=0)
        features = middle + np.sqrt(variance)[:, None] * random.normal(size=(len(shares), len(known))) @ (
            known - middle
        )
        features[is_trusting(self.trust % 1, len(shares), random)] = known[-1]
        return features


@dataclass(frozen=True)
class Contrasts(Category):
    """An indicator for each level but the commonest, so that each of those can have a prior of the user's."""

    lookup = levels = None

    @property
    def reference(self) -> int:
        return int(self.counts.argmax())

    def code(self, column: Column, cells: np.ndarray) -> Coded:
        others = np.delete(np.arange(len(self.counts)), self.reference)
        return Coded([np.where(cells < 0, 0, (cells == code) - self.shares[code]) for code in others])

    def names(self, column: Column) -> list[str]:
        return [f"{column.name}={level}" for code, level in enumerate(column.categories) if code != self.reference]
