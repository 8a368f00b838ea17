"""Activations, written in place because the engine's time goes on passes over these arrays."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bnnbench.model.arrays import Array


@dataclass(frozen=True)
class Activation:
    stan_code: int
    apply: Callable[[Any, Array], None]  # overwrites z with f(z)
    slope: Callable[[Any, Array], Array]  # f'(z) from f(z), which it may overwrite


def _tanh(xp: Any, z: Array) -> None:
    xp.tanh(z, out=z)


def _tanh_slope(xp: Any, h: Array) -> Array:
    h *= h
    return xp.subtract(1, h, out=h)


def _logistic(xp: Any, z: Array) -> None:
    # By way of tanh, which is vectorised and cannot overflow.
    z *= 0.5
    xp.tanh(z, out=z)
    z *= 0.5
    z += 0.5


def _logistic_slope(xp: Any, h: Array) -> Array:
    return xp.subtract(h, h * h, out=h)


def _relu(xp: Any, z: Array) -> None:
    xp.clip(z, 0, math.inf, out=z)  # three times as fast as maximum(z, 0) in NumPy


def _relu_slope(xp: Any, h: Array) -> Array:
    return h > 0


ACTIVATIONS = {
    "logistic": Activation(1, _logistic, _logistic_slope),
    "tanh": Activation(2, _tanh, _tanh_slope),
    "relu": Activation(3, _relu, _relu_slope),
}
