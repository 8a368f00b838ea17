"""The predictive distribution under a learned transformation. Its means and variances are in closed form.

The exception is a lattice's tail towards a bound, past all the data, where they may be out by a fraction of a step.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bnnbench.model.data import LEFT, RIGHT, Target
from bnnbench.model.families import rounding
from bnnbench.model.families.curve import Curve
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.maths import NUMPY
from bnnbench.model.predictive import NumberMixture, invert

_THIN_TAIL, _DEEP_TAIL = -9.0, 18.0  # in log odds of a tail: where a first term does, and where the series gives out
_SPREAD_LEVELS = (np.arange(32) + 0.5) / 32


@dataclass(frozen=True)
class FlexibleMixture(NumberMixture):
    curve: Curve
    scale: TargetScale
    heights: np.ndarray  # (draw, segment): the transformation at the start of each
    rises: np.ndarray  # (draw, segment)
    centre: np.ndarray  # (draw, row), on the transformed scale
    sigma: np.ndarray  # (draw, row): the logistic's scale

    def functions(self) -> np.ndarray:
        return self._means

    def log_likelihood(self, target: Target) -> np.ndarray:
        """A probability at a point mass or a censored value. Elsewhere a density: on a lattice, a cell's average."""
        y, sides = target.values, target.sides
        first, last = self.curve.span(y)
        start = np.where(sides == LEFT, -np.inf, self._log_odds(first))
        end = np.where(sides == RIGHT, np.inf, self._log_odds(last))
        is_point = (first == last) & (sides == 0) & np.isfinite(first)
        with np.errstate(divide="ignore", invalid="ignore"):
            steepness = self.rises[:, self.curve.segment(first)] / (self.sigma * self.curve.slope(y, first))
            between = np.log(np.where(is_point, steepness, np.where(start < end, -np.expm1(start - end), 0)))
        per_cell = np.log(self.curve.step or 1) * (sides == 0)
        return between - NUMPY.softplus(start) - NUMPY.softplus(-end) - per_cell

    def cdf(self, y: np.ndarray) -> np.ndarray:
        if step := self.curve.step:  # the value at or below y, not the nearest
            y = y - step * (0.5 - 1e-3)
        return special.expit(self._log_odds(self.curve.span(y)[1])).mean(axis=0)

    def below(self, y: np.ndarray) -> np.ndarray:
        return special.expit(self._log_odds(self.curve.span(y)[0])).mean(axis=0)

    def sample(self, random: np.random.Generator) -> np.ndarray:
        return self.value_at(random.logistic(size=self.centre.shape))

    def value_at(self, noise: np.ndarray) -> np.ndarray:
        """Each draw's value for a standard logistic `noise`."""
        return self.curve.value(self._position(self.centre + self.sigma * noise))

    def middle_share(self, y: np.ndarray) -> np.ndarray:
        """Each draw's probability of less than y, and half of that of y itself."""
        return np.mean([special.expit(self._log_odds(end)) for end in self.curve.span(y)], axis=0)

    def quantile(self, level: float) -> np.ndarray:
        """Found along the curve, where the mixture is continuous even across point masses."""

        def cdf_and_density(at: np.ndarray, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
            segment = self.curve.segment(at)
            steepness = self.rises[:, segment] / (sigma := self.sigma[:, rows])
            z = (self.heights[:, segment] - self.centre[:, rows]) / sigma + (at - segment) * steepness
            cdf = 1 / (1 + np.exp(np.minimum(-z, 700)))
            return cdf.mean(axis=0), (cdf * (1 - cdf) * steepness).mean(axis=0)

        own = self._position(self.centre + self.sigma * special.logit(level))
        return self.curve.value(invert(level, cdf_and_density, own))

    def watched(self) -> tuple[np.ndarray, np.ndarray]:
        scale = self.scale
        if scale.transform is None:
            return scale.encode(self._means), np.sqrt(self.noise_variance()) / scale.scale
        # On the transformed scale there is no closed form, and a grid of quantiles does for a diagnostic.
        noise = special.logit(_SPREAD_LEVELS)[:, None, None]
        values = scale.encode(np.stack([self.value_at(z) for z in noise]))
        return values.mean(axis=0), values.std(axis=0) * np.pi / np.sqrt(3) / noise.std()

    def noise_variance(self) -> np.ndarray:
        return self._variances

    def _log_odds(self, position: np.ndarray) -> np.ndarray:
        """Of lying below each row's position."""
        segment = self.curve.segment(position)
        return (self.heights[:, segment] + (position - segment) * self.rises[:, segment] - self.centre) / self.sigma

    def _position(self, height: np.ndarray) -> np.ndarray:
        """Of each draw's own (draw, row) heights."""
        segment = np.array([np.searchsorted(own[1:], values) for own, values in zip(self.heights, height)])
        start, rise = (np.take_along_axis(values, segment, axis=1) for values in (self.heights, self.rises))
        return segment + (height - start) / rise

    # The value is piecewise linear in the height. So its moments are those of the straight piece that holds the
    # centre, and a correction for each edge at which the curve leaves that line, which falls off with the distance.

    @cached_property
    def _pieces(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each (draw, edge) height; the values just below and above each edge; and the (draw, edge + 1) slopes.

        A tail towards a bound counts as flat here, and `_tail_moments` mends that.
        """
        curve, (starts, ends) = self.curve, self.curve.ends
        slopes, tails = (ends - starts) / self.rises, []
        for side in (0, -1):
            tails.append(curve.widths[side] / self.rises[:, side] * (curve.room(side) == np.inf))
        outer = [(ends if side else starts)[side] if curve.room(side) == 0 else curve.edges[side] for side in (0, -1)]
        heights = np.column_stack([self.heights, self.heights[:, -1] + self.rises[:, -1]])
        return (
            heights,
            np.append(outer[0], ends),
            np.append(starts, outer[1]),
            np.column_stack([tails[0], slopes, tails[1]]),
        )

    @cached_property
    def _means(self) -> np.ndarray:
        heights, below, above, slopes = self._pieces
        per_sigma, bends = 1 / self.sigma, np.zeros_like(self.sigma)
        mean = below[0] + slopes[:, :1] * (self.centre - heights[:, :1])
        for height, jump, kink in zip(heights.T, above - below, np.diff(slopes).T):
            z = (self.centre - height[:, None]) * per_sigma
            if jump:
                mean += jump * special.expit(z)
            if kink.any():
                bends += kink[:, None] * NUMPY.softplus(z)
        mean += bends * self.sigma + self._tail_moments(1) + self._rounding()
        return np.clip(mean, *self.curve.extremes)

    @cached_property
    def _variances(self) -> np.ndarray:
        """Worked out about each mean, and outwards from each centre, so that no large terms cancel."""
        heights, below, above, slopes = self._pieces
        piece = np.array([np.searchsorted(own, values) for own, values in zip(heights, self.centre)])
        edge, slope = np.maximum(piece - 1, 0), np.take_along_axis(slopes, piece, axis=1)
        start = np.where(piece, above[edge], below[0]) - self._means
        middle = start + slope * (self.centre - np.take_along_axis(heights, edge, axis=1))
        total = middle**2 + (np.pi * slope * self.sigma) ** 2 / 3
        for place, height in enumerate(heights.T):
            z = (height[:, None] - self.centre) / self.sigma
            low, high = below[place] - self._means, above[place] - self._means
            before, after = slopes[:, place, None] * self.sigma, slopes[:, place + 1, None] * self.sigma
            sign, small = np.where(place >= piece, 1, -1), np.exp(-np.abs(z))
            first = np.log1p(small)  # the logistic's first and second partial moments past the edge
            second = rounding.second_partial_moment(first)
            total += sign * ((high**2 - low**2) * small / (1 + small) + (after**2 - before**2) * second)
            total += 2 * (high * after - low * before) * first
        total += self._tail_moments(2)
        return np.maximum(total + self._rounding_square(), 0)

    def _tail_moments(self, power: int) -> np.ndarray | float:
        """What the tails towards a bound add to the first moment, or to the second about the mean."""
        total: np.ndarray | float = 0.0
        for side, sign in ((0, -1), (-1, 1)):
            if 0 < (room := self.curve.room(side)) < np.inf:
                z = sign * (self.centre - self._pieces[0][:, side, None]) / self.sigma
                rate = self.sigma * self.curve.widths[side] / (self.rises[:, side, None] * room)
                mass, once = special.expit(z), _decayed(z, rate)
                moved = sign * room * (mass - once)
                if power == 2:
                    spread = room**2 * (mass - 2 * once + _decayed(z, 2 * rate))
                    moved = 2 * (self.curve.edges[side] - self._means) * moved + spread
                total = total + moved
        return total

    @cached_property
    def _cell_heights(self) -> np.ndarray:
        """On a lattice, how far h rises over a cell of each (draw, edge + 1) piece; 0 where nothing is rounded."""
        curve = self.curve
        per_cell = self.rises * curve.step / curve.widths
        first, last = (per_cell[:, side] * (curve.room(side) > 0) for side in (0, -1))
        return np.column_stack([first, per_cell * ~curve.is_atom, last])

    @cached_property
    def _centre_cell(self) -> tuple[np.ndarray, np.ndarray]:
        """How far through its cell each centre lies, and that cell's width in sigmas."""
        curve, position = self.curve, self._position(self.centre)
        piece = np.clip(position + 1, 0, len(curve.edges)).astype(np.intp)
        share = (curve.unrounded(position) - curve.edges[0]) / curve.step % 1
        return share, np.take_along_axis(self._cell_heights, piece, axis=1) / self.sigma

    @property
    def _is_rounded(self) -> bool:
        return bool(self.curve.step and self._cell_heights.any())

    def _changes_of_cell(self) -> Iterator[tuple[float, np.ndarray, np.ndarray, np.ndarray]]:
        """For each edge at which cells change: its value, its height in sigmas, and their widths before and after."""
        cells = self._cell_heights.T[:, :, None]
        for edge, height, before, after in zip(self.curve.edges, self._pieces[0].T, cells, cells[1:]):
            if (before != after).any():
                yield edge, (height[:, None] - self.centre) / self.sigma, before / self.sigma, after / self.sigma

    def _rounding(self) -> np.ndarray | float:
        """What rounding to a lattice adds to a mean: on the centre's own line, and then past each edge."""
        if not self._is_rounded:
            return 0.0
        shift = rounding.shift_on_line(*self._centre_cell)
        for _, z, before, after in self._changes_of_cell():
            shift += rounding.shift_past(z, before, after)
        return self.curve.step * shift

    def _rounding_square(self) -> np.ndarray | float:
        """The same for the second moment about the mean."""
        if not self._is_rounded:
            return 0.0
        step, shift = self.curve.step, rounding.shift_on_line(*self._centre_cell)
        gap = (self.curve.unrounded(self._position(self.centre)) - self._means) / step
        added = rounding.added_variance(*self._centre_cell) + shift * (shift + 2 * gap)
        for edge, z, before, after in self._changes_of_cell():
            gap = (edge - self._means) / step
            added += rounding.square_past(z, before, after) + 2 * gap * rounding.shift_past(z, before, after)
        return step**2 * added


def _decayed(z: np.ndarray, rate: np.ndarray) -> np.ndarray:
    """E[exp(-rate (z + L)); z + L > 0] for a standard logistic L: an incomplete beta function."""
    mass = special.expit(np.minimum(z, _DEEP_TAIL))
    result, is_thick = mass / (1 + rate), z > _THIN_TAIL
    z, rate, mass = z[is_thick], np.minimum(rate[is_thick], 1e3), mass[is_thick]
    deeper = np.exp(-np.minimum(rate, 1) * np.maximum(z - _DEEP_TAIL, 0))
    result[is_thick] *= (1 - mass) * special.hyp2f1(2, 1, rate + 2, mass) * deeper
    return result
