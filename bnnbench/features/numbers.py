"""Numbers and dates, coded so that skew, heaps and wild cells do no harm."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bnnbench.features.coder import Coded, Coder, is_trusting, trust_in_blanks
from bnnbench.features.codes import code_spread
from bnnbench.features.plain import Plain
from bnnbench.model.families.scale import tally
from bnnbench.tables.columns import Column
from bnnbench.tables.roles import NUMBER
from bnnbench.tables.wild import tame_range

_N_QUANTILES = 16  # kept, to draw plausible values from
_SOFT_LIMIT = 3.0  # in sds: the network's input levels off here
_FENCE = 4.0  # in robust sds: the linear term's input turns logarithmic here
_LEAST_SPREAD = 0.3  # the robust sd, in sds, of a column that is mostly one value
_KNOT_SIZE = 0.22  # the knots' features, as a share of a column's own size, before the data speak
_LINEAR_SIZE = 0.4  # the same for the linear term's features, against the network's


@dataclass(frozen=True)
class Straight(Plain):
    """For logistic regression, whose coefficients are in the user's units. Wild cells are clipped."""

    quantiles: np.ndarray
    trust: float  # in blanks

    @classmethod
    def learn(cls, column: Column, cells: np.ndarray, weight: np.ndarray) -> "Straight":
        is_known = ~np.isnan(cells)
        distinct, counts = tally(cells[is_known], weight[is_known])
        low, high = tame_range(distinct, counts)
        plain = Plain.learn(column, np.clip(cells, low, high), weight)
        if (low, high) != (distinct[0], distinct[-1]):
            plain.bound[0] = max(high - plain.centre[0], plain.centre[0] - low) / plain.scale[0]
        levels = (np.arange(_N_QUANTILES + 1) + 0.25) / (_N_QUANTILES + 0.5)
        quantiles = np.clip(distinct[np.searchsorted(counts.cumsum(), levels * counts.sum())], low, high)
        return cls(plain.centre, plain.scale, plain.bound, quantiles, trust_in_blanks(weight[~is_known].sum()))

    def is_unknown(self, column: Column, cells: np.ndarray) -> np.ndarray:
        return np.isnan(cells) & (self.trust < 1)

    def stand_ins(self, column: Column, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
        cells = np.interp(shares * (_N_QUANTILES + 0.5) - 0.25, np.arange(_N_QUANTILES + 1), self.quantiles)
        return np.where(is_trusting(self.trust, len(shares), random), np.nan, cells)


@dataclass(frozen=True)
class Number(Coder):
    """For a network and its linear term.

    The network gets a blend of the softly clipped z-score and the normal score of the rank. The linear term
    gets that, and the number itself inside a fence. Both get knots, which let them cut as a tree does.
    """

    straight: Straight
    knots: np.ndarray  # on the standardised scale, like all that follows
    scores: np.ndarray  # each knot's normal score
    fence: tuple[float, float, float]  # its ends, and the robust sd
    standard: np.ndarray  # the (centre, scale) of the blend and of the fenced number
    basis: np.ndarray | None = None  # (knot, feature), and then a row of zeros for a blank
    codes: np.ndarray | None = None  # in the user's units: whole numbers with an effect of their own
    code_spread: float = 0.0

    @classmethod
    def learn(
        cls, column: Column, cells: np.ndarray, weight: np.ndarray, n_knots: int, response: np.ndarray
    ) -> "Number":
        straight, is_known = Straight.learn(column, cells, weight), ~np.isnan(cells)
        values, counts = tally(cells[is_known], weight[is_known])
        z = (np.clip(values, *tame_range(values, counts)) - straight.centre[0]) / straight.scale[0]
        ranks = (counts.cumsum() - counts / 2) / counts.sum()
        chosen = _choose_knots(z, counts, n_knots or _N_QUANTILES)
        quarter, middle, three_quarters = np.interp([0.25, 0.5, 0.75], ranks, z)
        robust_sd = max((three_quarters - quarter) / 1.35, _LEAST_SPREAD)
        fence = (middle - _FENCE * robust_sd, middle + _FENCE * robust_sd, robust_sd)
        coder = cls(straight, z[chosen], special.ndtri(ranks[chosen]), fence, np.array([[0.0, 1.0]] * 2))
        raw = coder._blend_and_fenced(z)
        centre = raw @ counts / counts.sum()
        scale = np.sqrt((raw - centre[:, None]) ** 2 @ counts / counts.sum())
        coder = replace(coder, standard=np.column_stack([centre, np.where(scale > 0, scale, 1)]))
        if n_knots and len(chosen) > 2:
            coder = replace(coder, basis=_knot_basis(coder, z, counts))
        if (
            column.role == NUMBER
            and len(values) > len(chosen)
            and (spread := code_spread(column.name, cells, response))
        ):
            coder = replace(coder, codes=values, code_spread=spread)
        return coder

    def code(self, column: Column, cells: np.ndarray) -> Coded:
        is_blank, (z, *others) = np.isnan(cells), self.straight.code(column, cells).x
        blend, fenced = np.where(is_blank, 0, self._standardised(z))
        linear = [*[fenced] * (len(self.knots) > 2), blend, *others]
        coded = Coded([blend, *others], [_LINEAR_SIZE * values for values in linear])
        if self.basis is not None:
            coded.position = np.where(is_blank, len(self.knots), self._position(z))
        if self.codes is not None:
            nearest = np.minimum(np.searchsorted(self.codes, cells), len(self.codes) - 1)
            coded.level = np.where(is_blank, len(self.codes), np.where(self.codes[nearest] == cells, nearest, -1))
        return coded

    def names(self, column: Column) -> list[str]:
        return self.straight.names(column)

    @property
    def lookup(self) -> np.ndarray | None:
        return self.basis

    @property
    def levels(self) -> tuple[int, float] | None:
        return None if self.codes is None else (len(self.codes) + 1, self.code_spread)

    def is_unknown(self, column: Column, cells: np.ndarray) -> np.ndarray:
        return self.straight.is_unknown(column, cells)

    def stand_ins(self, column: Column, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return self.straight.stand_ins(column, shares, random)

    def describe(self) -> list[str]:
        return [] if self.codes is None else [f"also {len(self.codes):,} values, each with its own effect"]

    def _position(self, z: np.ndarray) -> np.ndarray:
        return np.interp(z, self.knots, np.arange(len(self.knots)))

    def _standardised(self, z: np.ndarray) -> np.ndarray:
        """Past the training range the blend goes on as the fenced number does, or half of a trend would stop there."""
        seen = np.clip(z, self.knots[0], self.knots[-1])
        centre, scale = self.standard[:, :1], self.standard[:, 1:]
        return (self._blend_and_fenced(seen) - centre) / scale + (self._fenced(z) - self._fenced(seen)) / scale[1]

    def _blend_and_fenced(self, z: np.ndarray) -> np.ndarray:
        blend = z / np.sqrt(1 + (z / _SOFT_LIMIT) ** 2) + np.interp(z, self.knots, self.scores)
        return np.stack([blend, self._fenced(z)])

    def _fenced(self, z: np.ndarray) -> np.ndarray:
        low, high, spread = self.fence
        inside = np.clip(z, low, high)
        return inside + spread * np.arcsinh((z - inside) / spread)


def _choose_knots(z: np.ndarray, counts: np.ndarray, n_pieces: int) -> np.ndarray:
    """Positions among the distinct values, at quantiles. A heap counts as one piece, and gets a knot on each side."""
    if len(z) > n_pieces + 1:
        capped = counts
        for _ in range(4):
            capped = np.minimum(capped, capped.sum() / n_pieces)
        even = np.searchsorted(capped.cumsum(), np.arange(1, n_pieces) * capped.sum() / n_pieces)
        heaps = np.flatnonzero(counts > 2 * counts.sum() / n_pieces)
        wanted = np.clip(np.concatenate([[0, len(z) - 1], even, heaps - 1, heaps, heaps + 1]), 0, len(z) - 1)
    else:
        wanted = np.arange(len(z))
    return wanted[np.unique(z[wanted], return_index=True)[1]]


def _knot_basis(coder: Number, z: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A random walk over the knots, less what the intercept and the blend already give.

    It is turned so that its features are uncorrelated, which a sampler's diagonal metric needs.
    """
    count, position = len(coder.knots), coder._position(z)
    below = position.astype(int)
    above = counts * (position - below)
    mass = (np.bincount(below, counts - above, count + 1) + np.bincount(below + 1, above, count + 1))[:count]
    root = np.sqrt(mass / mass.sum())[:, None]
    ramps, known = (
        np.tri(count, count - 1, -1),
        np.column_stack([np.ones(count), coder._blend_and_fenced(coder.knots)[0]]),
    )
    rest = ramps - known @ np.linalg.lstsq(root * known, root * ramps, rcond=None)[0]
    _, sizes, turn = np.linalg.svd(root * rest, full_matrices=False)
    turn = turn[: count - 2] * np.sign(turn[: count - 2] @ np.sqrt(np.arange(1, count)))[:, None]
    return np.vstack([rest @ turn.T * (_KNOT_SIZE / np.linalg.norm(sizes)), np.zeros(count - 2)])
