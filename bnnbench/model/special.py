"""Special functions in `Maths`'s own operations, arranged so that float32 keeps their digits."""

import numpy as np

from bnnbench.model.maths import Maths

_SHIFT = 4  # from here up, three terms of Stirling's series leave an error under 4e-8


def log_gamma_ratio(xp: Maths, x: np.ndarray, step: np.ndarray | float) -> np.ndarray:
    """log Gamma(x + step) - log Gamma(x), even where those two are huge."""

    def correction(value: np.ndarray) -> np.ndarray:
        square = 1 / (value * value)
        return (1 / 12 - square * (1 / 360 - square * (1 / 1260))) / value

    low = x + _SHIFT
    high = low + step
    stirling = (low - 0.5) * xp.log1p(step / low) + step * (xp.log(high) - 1) + correction(high) - correction(low)
    ratios = [1 + step / (x + shift) for shift in range(_SHIFT)]
    return stirling - xp.log(ratios[0] * ratios[1]) - xp.log(ratios[2] * ratios[3])


# log(P(Z > x)) + x^2 / 2 - log(t) as a polynomial in 2 t - 1, where t = 4 / (4 + x). Its error is under 3e-7.
_LOG_TAIL = (
    *(-1.66695442, 0.804857979, 0.188679973, 0.00818594883, -0.0230872145),
    *(-0.0091180179, 0.00224478332, 0.00250184766, -7.29817429e-05, -0.000385056764),
)


def log_normal_tail(xp: Maths, z: np.ndarray) -> np.ndarray:
    """log P(Z > z), for a standard normal Z."""
    size = xp.if_positive(z, z, -z)
    t = 4 / (4 + size)
    centred = 2 * t - 1
    series = centred * _LOG_TAIL[-1]
    for coefficient in reversed(_LOG_TAIL[1:-1]):
        series = (series + coefficient) * centred
    outer = series + _LOG_TAIL[0] + xp.log(t) - 0.5 * size * size
    return xp.if_positive(z, outer, xp.log1p(-xp.exp(outer)))
