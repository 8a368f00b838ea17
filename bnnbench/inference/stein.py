"""Stein variational gradient descent (Liu and Wang 2016) on any batched gradient."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from bnnbench.runtime.errors import check_count

Array = Any  # a NumPy array or a PyTorch tensor
_SQUARE_DECAY, _LEAST_SIZE = 0.9, 1e-6  # the authors'


def _namespace(values: Array) -> Any:
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def _median(values: Array) -> Array:
    # Sorting is several times quicker than NumPy's median here.
    return np.sort(values, axis=None)[values.size // 2] if isinstance(values, np.ndarray) else values.median()


def rbf_kernel(particles: Array) -> tuple[Array, Array]:
    """exp(-squared distance / h), with h the median squared distance over log(particles + 1)."""
    xp, count = _namespace(particles), len(particles)
    centred = particles - particles.mean(axis=0)  # or close particles far from 0 would lose all digits
    products = centred @ centred.T
    squares = xp.diagonal(products)
    distances = xp.clip(squares[:, None] + squares - 2 * products, 0, math.inf)
    bandwidth = float(_median(distances)) / math.log(count + 1) or 1.0
    kernel = xp.exp(distances * (-1 / bandwidth))
    return kernel, (2 / bandwidth) * (kernel.sum(axis=1)[:, None] * centred - kernel @ centred)


class RMSProp:
    """The authors' adaptive step, which their paper calls AdaGrad."""

    def __init__(self, rate: float | Array) -> None:
        self.rate = rate
        self._square: Array = None

    def __call__(self, direction: Array) -> Array:
        square = direction * direction
        self._square = square if self._square is None else _SQUARE_DECAY * self._square + (1 - _SQUARE_DECAY) * square
        return self.rate * direction / (_LEAST_SIZE + _namespace(direction).sqrt(self._square))


def svgd(
    grad_log_p: Callable[[Array], Array],
    particles: Array,
    steps: int = 1000,
    *,
    rate: float = 0.01,
    kernel: Callable[[Array], tuple[Array, Array]] = rbf_kernel,
    optimiser: Callable[[Array], Array] | None = None,
    callback: Callable[[int, Array], object] | None = None,
) -> Array:
    """Move (particle, dimension) `particles` towards a density, and return them.

    `grad_log_p` maps particles to their gradients, and may use minibatches. `kernel` maps them to
    the kernel matrix and to the sum over j of grad_j k(j, i). `optimiser` maps the Stein direction
    to a step; the default is RMSProp at `rate`. `callback(step, particles)` follows each step, and
    ends the run by returning True. Particles are a NumPy array or a PyTorch tensor.
    """
    check_count("steps", steps, least=0)
    particles = particles if hasattr(particles, "device") else np.asarray(particles, dtype=float)
    if particles.ndim != 2:
        raise ValueError(f"particles must be shaped (particle, dimension), not {tuple(particles.shape)}.")
    optimiser = optimiser or RMSProp(rate)
    for step in range(1, steps + 1):
        gradient = grad_log_p(particles)
        if gradient.shape != particles.shape:
            raise ValueError(f"grad_log_p gave shape {tuple(gradient.shape)} for {tuple(particles.shape)} particles.")
        similarity, repulsion = kernel(particles)
        particles = particles + optimiser((similarity @ gradient + repulsion) / len(particles))
        if callback is not None and callback(step, particles) is True:
            break
    return particles
