"""Priors on the weights. Each mirrors its branch of nn_functions.stan, without constants."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bnnbench.model.arrays import Array

Sizes = Sequence[int]  # the inputs, each hidden width, the outputs
_NOISE_RATE = 0.1


def log_sd_prior(xp: Any, log_sd: Array, rate: float) -> tuple[Array, Array]:
    """The log density of log(sd), and its slope, when the precision 1 / sd^2 is Gamma(1, rate)."""
    pull = rate * xp.exp(-2 * log_sd)
    return -2 * log_sd - pull, 2 * pull - 2


class Prior:
    """The `standard` prior, Normal(0, 1) on every weight and bias, and the base of the others."""

    stan_code = 1

    def count_scales(self, sizes: Sizes) -> int:
        return 0

    def precision(self, log_scales: np.ndarray) -> np.ndarray | float:
        """The prior precision of each stored weight, given (chain, scale) log scales."""
        return 1.0

    def scale_precision(self, n_weights: int) -> float:
        """The precision that the stored weights lend to each log scale."""
        return 0.0

    def row_scales(self, xp: Any, log_scales: Array, sizes: Sizes, layer: int) -> Array | None:
        """What multiplies each row of a layer's stored weights, as (chain, row, 1); None if nothing."""
        return None

    def add_scale_gradient(self, by_row: Array, sizes: Sizes, layer: int, gradient: Array) -> None:
        """Carry a (chain, row) gradient for the logs of `row_scales` back to the log scales."""

    def log_density(self, xp: Any, weights: Array, log_scales: Array, sizes: Sizes) -> tuple[Array, Array, Array]:
        """The log prior, and its gradients for the weights and for the log scales."""
        squares = _sum_squares(xp, weights) + _sum_squares(xp, log_scales)
        return -0.5 * squares, -weights, -log_scales

    def log_sigma_density(self, xp: Any, log_sigma: Array) -> tuple[Array, Array]:
        """Half-Normal(0, 1) on sigma, as a density of its log; and the slope."""
        variance = xp.exp(2 * log_sigma)
        return log_sigma - 0.5 * variance, 1 - variance

    def sample(self, normals: np.ndarray, sizes: Sizes, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draws of the stored weights, made from standard normals, and of the log scales."""
        return normals, random.standard_normal((len(normals), self.count_scales(sizes)))

    def sample_log_sigma(self, count: int, random: np.random.Generator) -> np.ndarray:
        return np.log(np.abs(random.standard_normal(count)))


class GammaPrior(Prior):
    """Normal(0, 1 / precision) weights, with Gamma priors on that precision and on the noise's."""

    stan_code = 2

    def count_scales(self, sizes: Sizes) -> int:
        return 1

    def precision(self, log_scales: np.ndarray) -> np.ndarray:
        return np.exp(-2 * log_scales)

    def scale_precision(self, n_weights: int) -> float:
        return 2.0 * n_weights

    def log_density(self, xp: Any, weights: Array, log_scales: Array, sizes: Sizes) -> tuple[Array, Array, Array]:
        count, log_sd = weights.shape[1], log_scales[:, 0]
        precision = xp.exp(-2 * log_sd)
        squares = _sum_squares(xp, weights) * precision
        density, slope = log_sd_prior(xp, log_sd, _weight_rate(sizes))
        density = density - 0.5 * squares - count * log_sd
        return density, weights * -precision[:, None], (slope + squares - count)[:, None]

    def log_sigma_density(self, xp: Any, log_sigma: Array) -> tuple[Array, Array]:
        return log_sd_prior(xp, log_sigma, _NOISE_RATE)

    def sample(self, normals: np.ndarray, sizes: Sizes, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        sd = random.exponential(1 / _weight_rate(sizes), (len(normals), 1)) ** -0.5
        return normals * sd, np.log(sd)

    def sample_log_sigma(self, count: int, random: np.random.Generator) -> np.ndarray:
        return -0.5 * np.log(random.exponential(1 / _NOISE_RATE, count))


def _weight_rate(sizes: Sizes) -> float:
    return 0.1 if len(sizes) > 2 else 0.01  # a network, or logistic regression


class HierarchicalPrior(Prior):
    """Stored weights are Normal(0, 1). The network multiplies them by 1 / sqrt(fan-in), and by a
    LogNormal(0, 1) scale per layer and another per input. The scales are stored in that order."""

    stan_code = 3

    def count_scales(self, sizes: Sizes) -> int:
        return len(sizes) - 1 + sizes[0]

    def row_scales(self, xp: Any, log_scales: Array, sizes: Sizes, layer: int) -> Array:
        n_layers, fan_in = len(sizes) - 1, sizes[layer]
        logs = xp.tile(log_scales[:, layer, None], (1, fan_in + 1))
        logs[:, :-1] -= 0.5 * math.log(fan_in)
        if layer == 0:
            logs[:, :-1] += log_scales[:, n_layers:]
        if layer == n_layers - 1:
            logs[:, -1] = math.log(3)  # a base rate stays free while the weights shrink
        return xp.exp(logs)[:, :, None]

    def add_scale_gradient(self, by_row: Array, sizes: Sizes, layer: int, gradient: Array) -> None:
        n_layers = len(sizes) - 1
        gradient[:, layer] += (by_row[:, :-1] if layer == n_layers - 1 else by_row).sum(axis=1)
        if layer == 0:
            gradient[:, n_layers:] += by_row[:, :-1]


def _sum_squares(xp: Any, values: Array) -> Array:
    return (values * values).sum(axis=1, dtype=xp.float64)


PRIORS = {"standard": Prior(), "gamma": GammaPrior(), "hierarchical": HierarchicalPrior()}
