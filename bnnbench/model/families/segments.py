"""Cutting a target's values into segments, and the prior on how far the transformation rises along each."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import special

from bnnbench.model.data import RIGHT, Target
from bnnbench.model.families.curve import Curve
from bnnbench.model.families.scale import TargetScale, lattice_step, tally
from bnnbench.tables.wild import tame_range

_ATOM_SHARE, _ATOM_ROWS = 0.03, 5  # a point mass has at least both
_ATOM_OVER_USUAL = 4  # and off a lattice, this many times the repeats that rounding gives the other values
_FEWEST_ROWS = 8  # in a segment
_SEGMENTS = 4, 24  # of the usual size, at least and at most
_TAIL_GROWTH = 1.5  # a segment near an end holds at most this many times the rows beyond it
_GAP = 1.5  # an empty stretch is a segment if it is this many times as wide as the nearest values on both sides
_EMPTY_ROWS = 0.5  # what an empty segment counts as
_NEAR_BOUND = 0.5  # a natural bound applies if the values come within this share of their range of it
_PERCENT, _NEAR_PERCENT = 100.0, 90.0

# The prior on the log rises: each has this sd alone, neighbours differ by this much, and an empty segment is freer.
_OWN_SD, _NEIGHBOUR_SD, _EMPTY_SD = 1.0, 0.3, 2.0
_SMOOTH_SHARE = 0.15  # a lattice value with more of the rows than this need not be like its neighbours
_BLEND_SD = 0.7  # the same along the way from the identity (-1) to normal scores (1)

# Under a target_transform, segments are cut finer so that straight pieces follow it, and reach past the data.
_FINE_PIECES, _COARSEST_PIECE, _REACH = 64, 0.15, 3.0


@dataclass(frozen=True)
class Shape:
    """The log rise along each segment is `log_rise + parameters @ basis`, for standard normal parameters."""

    curve: Curve
    log_rise: np.ndarray
    basis: np.ndarray
    origin: np.ndarray  # the transformation at the first edge is -(rises @ origin) + offset
    offset: float


def learn_shape(target: Target, weight: np.ndarray, scale: TargetScale) -> Shape:
    """`target` has no wild values."""
    values, counts = tally(target.values[target.sides != RIGHT], weight[target.sides != RIGHT])
    if len(values) < 2:
        raise ValueError("The target needs at least two different values that are not censored.")
    step = lattice_step(values, counts)
    lower, upper = _bounds(target, values, counts, step, scale)
    edges = _cut(values, counts, _atoms(values, counts, step, lower, upper), step)
    return shape_along(_with_room_for_tails(Curve(edges, step, lower, upper)), target, weight, scale)


def _with_room_for_tails(cut: Curve) -> Curve:
    """A point mass has no width to carry on, so one at an end that censored rows pass gets a segment beyond it."""
    usual = np.ptp(cut.edges) / len(cut.widths)
    first, last = (min(usual, cut.room(end) / 2) if cut.widths[end] == 0 else 0 for end in (0, -1))
    edges = [*[cut.edges[0] - first] * bool(first), *cut.edges, *[cut.edges[-1] + last] * bool(last)]
    return replace(cut, edges=np.array(edges))


def shape_along(cut: Curve, target: Target, weight: np.ndarray, scale: TargetScale) -> Shape:
    (values, counts), edges, step, lower, upper = _masses(target, weight), cut.edges, cut.step, cut.lower, cut.upper
    # Rises at the two extremes: normal scores, which make the target's own distribution normal, and the identity.
    unbounded = Curve(edges, step)
    first, last = _inside(unbounded, values)
    segment = unbounded.segment((first + last) / 2)
    mass = np.bincount(segment, counts, len(edges) - 1)
    is_empty, mass = mass == 0, np.maximum(mass, _EMPTY_ROWS)
    total = max(weight.sum(), mass.sum()) + 1
    scores = special.ndtri((0.5 + np.append(0, mass.cumsum())) / total)
    normal = np.log(np.diff(scores))
    lengths = np.diff(
        scale.encode(np.clip(edges, values[0] - step / 4, values[-1] + step / 4) if scale.transform else edges)
    )
    has_length = np.isfinite(lengths) & (lengths > 0)
    is_open = np.zeros(len(mass), bool)
    is_open[[0, -1]] = lower == edges[0], upper == edges[-1]
    share = np.where(is_open | is_empty, 1e-9, mass)
    share /= share.sum()
    toward_normal = np.where(has_length, normal - np.log(np.where(has_length, lengths, 1)), 0)
    toward_normal = (
        np.where(has_length, toward_normal - np.average(toward_normal, weights=share * has_length + 1e-12), 0) / 2
    )
    log_rise = normal - toward_normal
    basis = _prior_basis(
        toward_normal, ~unbounded.is_atom | (step > 0) & (mass < _SMOOTH_SHARE * total), is_empty, is_open, share
    )

    curve, parent, log_share = _finished(unbounded, lower, upper, scale)
    log_rise, basis = log_rise[parent] + log_share, basis[:, parent]
    first, last = _inside(curve, values)
    passed = np.clip(((first + last) / 2)[:, None] - np.arange(len(parent)), 0, 1)
    own_scores = special.ndtri((0.5 + counts.cumsum() - counts / 2) / total)
    return Shape(curve, log_rise, basis, counts @ passed / counts.sum(), float(counts @ own_scores / counts.sum()))


def tamed(target: Target, weight: np.ndarray, scale: TargetScale) -> tuple[float, float]:
    """The range of the values that are not wild."""
    values, counts = tally(target.values, weight)
    z = scale.encode(values) if scale.transform else values
    low, high = np.searchsorted(z, tame_range(z, counts))
    return float(values[low]), float(values[high])


def _inside(curve: Curve, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if curve.step:
        first, last = curve.span(values)
    else:  # this needs no bounds, so it serves before they are set
        first, last = (np.searchsorted(curve.edges, values, side).astype(float) for side in ("left", "right"))
        position = np.interp(values, curve.edges, np.arange(len(curve.edges)))
        first, last = np.where(last - first > 1, first, position), np.where(last - first > 1, last - 1, position)
    return np.clip(first, 0, len(curve.widths)), np.clip(last, 0, len(curve.widths))


def _masses(target: Target, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The observed values and the rows that each stands for, by Kaplan and Meier's sharing out of censored rows."""
    is_open = target.sides == RIGHT
    values, counts = tally(target.values[~is_open], weight[~is_open])
    if not is_open.any():
        return values, counts
    leaving = np.bincount(np.searchsorted(values, target.values[is_open], "right"), weight[is_open], len(values) + 1)
    at_risk = (counts + leaving[1:])[::-1].cumsum()[::-1]
    return values, -np.diff(np.append(1, np.cumprod(1 - counts / at_risk))) * weight.sum()


def _bounds(
    target: Target, values: np.ndarray, counts: np.ndarray, step: float, scale: TargetScale
) -> tuple[float | None, float | None]:
    """Of the values, or of a lattice's cells: a heap at an end, or else a natural bound that they come near."""
    least, greatest, total = target.values.min(), target.values.max(), counts.sum()
    near = _NEAR_BOUND * (greatest - least)
    is_percent = least >= 0 and greatest <= _PERCENT and counts[values > _NEAR_PERCENT].sum() >= 0.05 * total
    naturals = ([0.0], [0.0, *[1.0] * bool(least >= 0 and step < 1), *[_PERCENT] * bool(is_percent and greatest > 95)])
    bounds: list[float | None] = []
    for end, sign, natural, known in zip((0, -1), (-1, 1), naturals, scale.support):
        furthest, is_passed = (greatest if end else least), (target.sides == sign).any()
        # On a lattice, an end is a bound if the counts' trend would have put several rows past it.
        beyond = counts[end] ** 2 / counts[-2 if end else 1] if step else np.inf
        is_heap = _is_heap(counts, step)[end] and beyond >= _ATOM_ROWS and not is_passed
        fitting = [bound for bound in natural if 0 <= sign * (bound - furthest) <= near and not (end and is_passed)]
        fitting = [bound for bound in fitting if not (is_passed and bound == furthest)]
        bound = float(values[end]) if is_heap else known if np.isfinite(known) else next(iter(fitting), None)
        if bound is not None and step:
            # The last cell short of the bound, or on it if the values reach that far.
            cells = max(0, np.ceil(sign * (bound - values[end]) / step - 1e-3) - 1)
            bound = float(values[end] + sign * step * (cells + 0.5))
        bounds.append(bound)
    return bounds[0], bounds[1]


def _is_heap(counts: np.ndarray, step: float) -> np.ndarray:
    is_large = counts >= max(_ATOM_ROWS, _ATOM_SHARE * counts.sum())
    if step or is_large.all():
        return is_large
    return is_large & (counts >= _ATOM_OVER_USUAL * np.median(counts[~is_large]))


def _atoms(values: np.ndarray, counts: np.ndarray, step: float, lower: float | None, upper: float | None) -> np.ndarray:
    is_atom = _is_heap(counts, step)
    # A value on a bound has to be a point mass: a tail never gets there.
    is_atom[0] |= lower == values[0] - step / 2
    is_atom[-1] |= upper == values[-1] + step / 2
    return is_atom


def _cut(values: np.ndarray, counts: np.ndarray, is_atom: np.ndarray, step: float) -> np.ndarray:
    """The edges: round each point mass and each wide gap, and otherwise at quantiles, closer in the tails."""
    total, places, gaps = counts.sum(), np.arange(len(values) - 1), np.diff(values) - step
    below = np.where(is_atom[:-1], 0, values[:-1] - values[np.maximum(places - _FEWEST_ROWS, 0)]) + step
    above = np.where(is_atom[1:], 0, values[np.minimum(places + 1 + _FEWEST_ROWS, len(values) - 1)] - values[1:]) + step
    passed = counts.cumsum()
    is_inner = (np.minimum(passed[:-1], total - passed[:-1]) >= _FEWEST_ROWS) | (is_atom[:-1] & is_atom[1:])
    is_gap = is_inner & (gaps > np.maximum(_GAP * (below + above), step / 2))
    if not step:  # a lone value between two gaps would have no width, and be taken for a point mass
        is_gap &= np.append(True, ~is_gap[:-1]) | is_atom[:-1]
        is_gap[[0, -1]] &= is_atom[[0, -1]]
    usual = max(_FEWEST_ROWS, total / np.clip(np.sqrt(total) / 3, *_SEGMENTS))
    starts = np.flatnonzero(np.concatenate([[True], is_atom[:-1] | is_atom[1:] | is_gap, [True]]))
    half, edges = step / 2, [values[0] - step / 2]
    for start, stop in pairwise(starts):
        if start and (is_atom[start] or is_gap[start - 1]) and values[start] - half > edges[-1] + half:
            if is_gap[start - 1] or is_atom[start - 1]:
                edges.append(values[start] - half)
            else:
                edges[-1] = values[start] - half
        while stop - start > 1:
            before = passed[start] - counts[start]
            wanted = max(_FEWEST_ROWS, min(usual, _TAIL_GROWTH * before, (total - before) / (1 + 1 / _TAIL_GROWTH)))
            last = int(np.searchsorted(passed, before + wanted))
            if last >= stop - 1 or passed[stop - 1] - passed[last] < max(_FEWEST_ROWS, wanted / 3):
                break
            edges.append(
                values[last] + (half + step * np.floor(gaps[last] / step / 2 + 0.25) if step else gaps[last] / 2)
            )
            start = np.intp(last + 1)
        edges.append(values[stop - 1] + half)
    return np.array(edges)


def _prior_basis(
    toward_normal: np.ndarray, is_smooth: np.ndarray, is_empty: np.ndarray, is_open: np.ndarray, share: np.ndarray
) -> np.ndarray:
    """A square root of the log rises' covariance, with their mean held at 0 since the outputs set the overall scale.

    It is turned so that the data inform its rows separately, which a sampler's diagonal metric needs.
    """
    is_smooth = is_smooth & ~is_empty & ~is_open
    differences = np.diff(np.eye(len(share)), axis=0)[is_smooth[:-1] & is_smooth[1:]] / _NEIGHBOUR_SD
    precision = np.diag(np.where(is_empty, _EMPTY_SD, _OWN_SD) ** -2.0) + differences.T @ differences
    root = np.vstack([np.linalg.cholesky(np.linalg.inv(precision)).T, _BLEND_SD * toward_normal])
    root = (root - (root @ share)[:, None]) * ~is_open
    turn = np.linalg.svd(root * np.sqrt(share + 1e-4), full_matrices=False)[0]
    basis = (turn.T @ root)[: max(1, int((~is_open).sum()) - 1)]
    return basis * np.where(basis @ np.sqrt(np.arange(1, len(share) + 1)) < 0, -1, 1)[:, None]


def _finished(
    curve: Curve, lower: float | None, upper: float | None, scale: TargetScale
) -> tuple[Curve, np.ndarray, np.ndarray]:
    """The curve with its bounds, and for each of its segments the one that it came from and the log of its share.

    The end segments go straight on for half of the way to a bound, so that a trend can continue past the data.
    """
    edges, step = curve.edges.copy(), curve.step

    def on_lattice(values: np.ndarray) -> np.ndarray:
        return edges[0] + step * np.round((values - edges[0]) / step) if step else values

    for end, sign, bound in ((0, -1, lower), (-1, 1, upper)):
        if bound is not None and bound != edges[end]:
            edges[end] += (
                sign * step * np.floor(abs(bound - edges[end]) / 2 / step) if step else (bound - edges[end]) / 2
            )
    if scale.transform is None:
        lengths = np.divide(np.diff(edges), curve.widths, out=np.ones(len(curve.widths)), where=curve.widths > 0)
        return Curve(edges, step, lower, upper), np.arange(len(lengths)), np.log(lengths)
    z = scale.encode(curve.edges)
    low, high = z[np.isfinite(z)][[0, -1]]
    piece, reach = (
        min((high - low) / _FINE_PIECES, _COARSEST_PIECE / scale.scale),
        min(high - low, _REACH / scale.scale),
    )
    grid = np.concatenate(
        [np.arange(low - reach, low, 2 * piece), np.arange(low, high, piece), np.arange(high, high + reach, 2 * piece)]
    )
    fine = np.unique(on_lattice(scale.decode(grid)))
    fine = fine[
        (fine > (-np.inf if lower is None else lower + step / 2))
        & (fine < (np.inf if upper is None else upper - step / 2))
    ]
    apart = np.abs(scale.encode(fine)[:, None] - z).min(axis=1) > piece / 1000
    edges = np.sort(np.concatenate([curve.edges, fine[apart]]))
    parent = np.clip(np.searchsorted(curve.edges, edges[1:], "left") - 1, 0, len(curve.widths) - 1)
    parent[np.diff(edges) == 0] = np.flatnonzero(curve.widths == 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        log_share = np.log(np.diff(scale.encode(edges)) / np.diff(z)[parent])
    return Curve(edges, step, lower, upper), parent, np.where(np.isfinite(log_share), log_share, 0)
