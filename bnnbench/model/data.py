"""Rows as a model takes them: encoded features, and the target in the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

RowChoice = slice | np.ndarray
RIGHT, LEFT = 1, -1  # the true value is at least, or at most, the one recorded
_RESPONSE_CLASSES = 10


@dataclass(frozen=True)
class Lookups:
    """Features that come from a table for each column, so that the engine can index instead of multiplying.

    A row's features lie `share` of the way from row `knot` of its column's basis to the next.
    """

    bases: tuple[np.ndarray, ...]  # (knot, feature) for each column
    knot: np.ndarray  # (row, column)
    share: np.ndarray  # (row, column); NaN where the cell is unknown

    def rows(self, kept: RowChoice) -> "Lookups":
        return Lookups(self.bases, self.knot[kept], self.share[kept])

    @cached_property
    def matrix(self) -> np.ndarray:
        parts = []
        for basis, knot, share in zip(self.bases, self.knot.T, self.share.T):
            low, high = basis[knot], basis[np.minimum(knot + 1, len(basis) - 1)]
            parts.append(low + share[:, None] * (high - low))
        return np.hstack(parts)


@dataclass(frozen=True)
class Inputs:
    """What one term reads: the features of any lookups, and then plain ones."""

    values: np.ndarray  # (row, feature); NaN where unknown
    lookups: Lookups | None = None

    @property
    def groups(self) -> tuple[int, ...]:
        """The sizes of the runs of features that share a scale: each lookup's, and then each plain feature."""
        looked_up = () if self.lookups is None else (basis.shape[1] for basis in self.lookups.bases)
        return (*looked_up, *[1] * self.values.shape[1])

    @cached_property
    def has_unknown(self) -> bool:
        return bool(np.isnan(self.values).any() or (self.lookups is not None and np.isnan(self.lookups.share).any()))

    @cached_property
    def matrix(self) -> np.ndarray:
        """All the features, as (row, feature). This is the definition, and what Stan is given."""
        return self.values if self.lookups is None else np.hstack([self.lookups.matrix, self.values])


@dataclass(frozen=True)
class Features:
    x: Inputs  # for the network, or for logistic regression
    x_linear: Inputs | None = None  # for the linear term beside a network
    level: np.ndarray | None = None  # (row, factor): a position among all the factors' levels, or -1 for a new one
    exposure: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.x.values)

    @property
    def has_unknown(self) -> bool:
        return self.x.has_unknown or (self.level is not None and bool((self.level < 0).any()))

    def rows(self, kept: RowChoice) -> "Features":
        lookups = self.x.lookups and self.x.lookups.rows(kept)  # both terms read the same ones
        return Features(
            Inputs(self.x.values[kept], lookups),
            self.x_linear and Inputs(self.x_linear.values[kept], lookups),
            None if self.level is None else self.level[kept],
            None if self.exposure is None else self.exposure[kept],
        )


@dataclass(frozen=True)
class Target:
    values: np.ndarray  # (row,), or (row, target) with NaN for a blank; a class is its position, from 0
    censored: np.ndarray | None = None  # (row,): RIGHT, LEFT or 0

    def rows(self, kept: RowChoice) -> "Target":
        return replace(self, values=self.values[kept], censored=None if self.censored is None else self.censored[kept])

    @property
    def response(self) -> np.ndarray:
        """A stand-in for any kind of target, as (row, column) of sd about 1: indicators, or ranks' normal scores."""
        if self.values.dtype.kind == "i":
            classes, counts = np.unique(self.values, return_counts=True)
            indicators = self.values[:, None] == classes[np.argsort(-counts)[:_RESPONSE_CLASSES]]
            return indicators / (np.sqrt(indicators.var(axis=0).mean()) or 1)
        ranks = pd.DataFrame(self.values).rank().to_numpy()
        return np.nan_to_num(special.ndtri(ranks / (np.isfinite(ranks).sum(axis=0) + 1)))

    @property
    def sides(self) -> np.ndarray:
        return np.zeros(len(self.values), np.int8) if self.censored is None else self.censored


@dataclass(frozen=True)
class Data:
    features: Features
    target: Target
    weight: np.ndarray  # each row's repeat count

    def __len__(self) -> int:
        return len(self.weight)

    def rows(self, kept: RowChoice) -> "Data":
        return Data(self.features.rows(kept), self.target.rows(kept), self.weight[kept])


def evenly_spaced(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
