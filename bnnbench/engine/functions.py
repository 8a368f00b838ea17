"""Elementary functions on `Lanes`, as short series that are good to about six digits."""

import math
from collections.abc import Sequence

from bnnbench.engine.lanes import Bits, Lanes, where

# Below this, exp stays at e^-50: products of smaller values would be subnormal, which some CPUs take slowly.
_LEAST_POWER, _GREATEST_POWER = -50.0, 85.0
_ROUNDER = 1.5 * 2**23 + 127  # adding it leaves the nearest whole number, with float32's bias, in the low bits
_ROOT_HALF = 0x3F3504F3  # the bits of sqrt(1/2)
_TANH_IS_ONE = 7.0  # within 2e-6, from here on
# tanh(x) = x P(x^2) / Q(x^2), fitted to a largest relative error of 1.1e-6 up to that point.
_TANH_ABOVE = (1.0, 0.123301293, 0.00229969477, 4.02316394e-06)
_TANH_BELOW = (1.0, 0.456629387, 0.0211840423, 0.000144658167)


def series(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """The constant comes first."""
    total = Lanes(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _split_exp(x: Lanes) -> tuple[Lanes, Lanes]:
    """A power of two and a small fraction, such that exp(x) = power * (1 + fraction)."""
    x = x.clamp(_LEAST_POWER, _GREATEST_POWER)
    rounded = x * (1 / math.log(2)) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * math.log(2)
    return (rounded.bits() << 23).floats(), rest * series(rest, [1 / math.factorial(k) for k in range(1, 7)])


def exp(x: Lanes) -> Lanes:
    power, fraction = _split_exp(x)
    return power * fraction + power


def expm1(x: Lanes) -> Lanes:
    power, fraction = _split_exp(x)
    return power * fraction + (power - 1)


def _twice_artanh(x: Lanes, terms: int) -> Lanes:
    """log((1 + x) / (1 - x)), for a small x."""
    return x * series(x * x, [2 / (2 * k + 1) for k in range(terms)])


def log(x: Lanes) -> Lanes:
    """For x above 0. At 0 it is about -88."""
    exponent: Bits = (x.bits() - _ROOT_HALF) >> 23
    near_one = (x.bits() - (exponent << 23)).floats()
    # Bits do not carry a NaN or an infinity through, but x - x does.
    return exponent.value() * math.log(2) + _twice_artanh((near_one - 1) / (near_one + 1), 4) + (x - x)


def log1p(x: Lanes) -> Lanes:
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded


def softplus(x: Lanes) -> Lanes:
    small = exp(-abs(x))
    return x.clamp(0) + _twice_artanh(small / (2 + small), 7)


def sigmoid(x: Lanes) -> Lanes:
    """Starts as `softplus` does, so that the two together cost one exp."""
    small = exp(-abs(x))
    return where(x < 0, small, 1) / (1 + small)


def tanh(x: Lanes) -> Lanes:
    x = x.clamp(-_TANH_IS_ONE, _TANH_IS_ONE)
    square = x * x
    return x * series(square, _TANH_ABOVE) / series(square, _TANH_BELOW)


def sine(x: Lanes) -> Lanes:
    """For x between -pi/2 and pi/2."""
    return x * series(x * x, [(-1) ** k / math.factorial(2 * k + 1) for k in range(6)])


def cosine(x: Lanes) -> Lanes:
    """For x between -pi/2 and pi/2."""
    return series(x * x, [(-1) ** k / math.factorial(2 * k) for k in range(7)])
