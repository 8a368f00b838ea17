"""What turns one column into features. Its fields are plain data, and are saved with a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from bnnbench.tables.columns import Column

# With this many blanks, training can say what a blank means. With fewer, some draws treat one as unknown.
_ENOUGH_BLANKS = 60


@dataclass
class Coded:
    """One column's part of `Features`. Each list holds (row,) features."""

    x: list[np.ndarray] = field(default_factory=list)
    x_linear: list[np.ndarray] = field(default_factory=list)
    position: np.ndarray | None = None  # among the rows of the coder's basis, with a fraction between them
    level: np.ndarray | None = None  # among the coder's levels, or -1 for a new one
    exposure: np.ndarray | None = None


class Coder(ABC):
    """Cells come as floats: numbers with NaN for a blank, or a category's codes with -1 for a new level."""

    @abstractmethod
    def code(self, column: Column, cells: np.ndarray) -> Coded:
        """A blank is coded as training saw it, and anything else unknown as the training mean."""

    @abstractmethod
    def names(self, column: Column) -> list[str]:
        """Of the features in `Coded.x`."""

    @property
    def lookup(self) -> np.ndarray | None:
        """The (knot, feature) basis that `Coded.position` points into."""
        return None

    @property
    def levels(self) -> tuple[int, float] | None:
        """How many values `Coded.level` takes, and the typical sd of their effects."""
        return None

    def is_odd(self, column: Column, cells: np.ndarray) -> np.ndarray:
        """Which cells are unlike the training data."""
        return cells < 0 if column.categories else column.is_odd(cells)

    def is_unknown(self, column: Column, cells: np.ndarray) -> np.ndarray:
        """Cells that training cannot speak for. In each posterior draw they take that draw's `stand_ins`."""
        return np.zeros(len(cells), bool)

    def stand_ins(self, column: Column, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A plausible cell for each of some evenly spread shares."""
        return np.zeros(len(shares))

    def lookup_stand_ins(self, features: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The stand-ins' (draw, feature) lookup features, if they should differ from those of any real cell."""
        return features

    def describe(self) -> list[str]:
        return []


def trust_in_blanks(n_blanks: float) -> float:
    """The share of the draws that take a blank to mean what it meant in training."""
    return min(1.0, n_blanks / _ENOUGH_BLANKS) ** 2


def is_trusting(trust: float, count: int, random: np.random.Generator) -> np.ndarray:
    return random.permutation(count) + 0.5 < trust * count
