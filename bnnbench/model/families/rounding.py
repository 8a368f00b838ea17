"""What rounding to a lattice does to logistic noise. Lengths are in steps, and a step is `width` logistic scales."""

import numpy as np
from scipy import special

from bnnbench.model.maths import NUMPY

# -Li2(-exp(-|z|)) as a series in u = log1p(exp(-|z|)), from the Bernoulli numbers. The next term is under 1e-10.
_DILOGARITHM = (0, 1, 1 / 4, 1 / 36, 0, -1 / 3600, 0, 1 / 211680, 0, -1 / 10886400)
_WIDE = 1.5  # for narrower cells, Sheppard's and Euler and Maclaurin's corrections are good to 1e-4 steps
_FAR = 20.0  # in logistic scales: an edge further off than this has no mass to move
_NEAR_CELLS = 10  # of wider cells, so many each way hold all the mass


def shift_on_line(share: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Of the mean, for a centre `share` of the way through its cell."""

    def edges_passed(z: np.ndarray) -> np.ndarray:
        return _trapezium_error(z, width) + special.expit(-z) / 2 + NUMPY.softplus(-z) / width

    shift, is_felt = np.zeros_like(share), width > _WIDE
    share, width = share[is_felt], width[is_felt]
    shift[is_felt] = 0.5 - share + edges_passed((1 - share) * width) - edges_passed(share * width)
    return shift


def shift_past(z: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The change in that shift if the cells' width changes at an edge, `z` logistic scales from the centre."""
    small = np.exp(-(z := np.abs(z)))
    density = small / (1 + small) ** 2
    first, third = density / 12, density * (1 - 6 * density) / 720  # Euler and Maclaurin's terms

    def past(width: np.ndarray) -> np.ndarray:
        shift = width * (first - third * width * width)
        if (is_wide := width > _WIDE).any():
            shift[is_wide] = _trapezium_error(z[is_wide], width[is_wide])
        return shift

    return past(after) - past(before)


def added_variance(share: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Sheppard's twelfth, unless the noise is well under a step. There is none where `width` is 0."""
    added, is_sharp = (width > 0) / 12, width > _WIDE
    share, width, cells = share[is_sharp], width[is_sharp], np.arange(_NEAR_CELLS)[:, None]
    up, down = special.expit((share - 1 - cells) * width), special.expit(-(share + cells) * width)
    rounded = ((2 * cells + 1) * (up + down)).sum(axis=0) - (up - down).sum(axis=0) ** 2
    added[is_sharp] = rounded - (np.pi / width) ** 2 / 3
    return added


def square_past(z: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The same for the mean square of the distance from that edge."""
    tail = 1 / (1 + np.exp(size := np.minimum(np.abs(z), _FAR)))
    second, cells = tail * (1 - tail) * (1 - 2 * tail) / 120, np.arange(1, _NEAR_CELLS + 1)[:, None]

    def past(width: np.ndarray) -> np.ndarray:
        added = (width > 0) * tail / 12 + second * np.minimum(width, _WIDE) ** 2
        if (is_wide := (width > _WIDE) & (size < _FAR)).any():
            near, own = size[is_wide], width[is_wide]
            rounded = tail[is_wide] / 4 + (2 * cells * special.expit(-near - cells * own)).sum(axis=0)
            added[is_wide] = rounded - second_partial_moment(NUMPY.softplus(-near)) / own**2
        return added

    return np.where(z >= 0, 1, -1) * (past(after) - past(before))


def second_partial_moment(first: np.ndarray) -> np.ndarray:
    """E[(L - z)^2; L > z] for a standard logistic L and z >= 0, from E[L - z; L > z]."""
    return 2 * np.polynomial.polynomial.polyval(first, _DILOGARITHM)


def _trapezium_error(z: np.ndarray, width: np.ndarray) -> np.ndarray:
    """That rule's, on the logistic's tail from z on: exact for one cell, and then as for an exponential tail."""
    further = special.expit(-z - width)
    first = (special.expit(-z) + further) / 2 - (NUMPY.softplus(-z) - NUMPY.softplus(-z - width)) / width
    return first + further * (1 - further) * (0.5 / np.tanh(width / 2) - 1 / width)
