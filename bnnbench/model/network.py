"""A model's architecture, and the flat parameter layout that both engines share.

A parameter vector is the weights, then the prior's log scales, then the log noise parameters.
The weights are one (inputs + 1) x outputs matrix per layer, row by row, with the biases last.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from bnnbench.model.activations import ACTIVATIONS
from bnnbench.model.arrays import Array
from bnnbench.model.likelihoods import Likelihood
from bnnbench.model.priors import PRIORS, Prior


@dataclass(frozen=True)
class Network:
    """With no hidden layers, this is logistic regression."""

    n_inputs: int
    hidden: tuple[int, ...]
    likelihood: Likelihood
    activation: str = "tanh"
    prior_name: str = "standard"
    ordered_biases: bool = True

    @property
    def prior(self) -> Prior:
        return PRIORS[self.prior_name]

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return (self.n_inputs, *self.hidden, self.likelihood.n_outputs)

    @cached_property
    def n_weights(self) -> int:
        return sum((n_in + 1) * n_out for n_in, n_out in pairwise(self.sizes))

    @cached_property
    def n_parameters(self) -> int:
        return self.noise.stop

    @cached_property
    def weights(self) -> slice:
        return slice(0, self.n_weights)

    @cached_property
    def scales(self) -> slice:
        return slice(self.n_weights, self.n_weights + self.prior.count_scales(self.sizes))

    @cached_property
    def noise(self) -> slice:
        return slice(self.scales.stop, self.scales.stop + len(self.likelihood.noise_names))

    def layers(self, theta: Array) -> list[Array]:
        """Views of (chain, parameter) values as one (chain, inputs + 1, outputs) array per layer."""
        views, start = [], 0
        for n_in, n_out in pairwise(self.sizes):
            stop = start + (n_in + 1) * n_out
            views.append(theta[:, start:stop].reshape(len(theta), n_in + 1, n_out))
            start = stop
        return views

    def scaled_layers(self, xp: Any, theta: Array) -> tuple[list[Array], list[Array | None]]:
        """The layers as the network applies them, and the prior's row scales that went into each."""
        stored, log_scales = self.layers(theta), theta[:, self.scales]
        scales = [self.prior.row_scales(xp, log_scales, self.sizes, index) for index in range(len(stored))]
        return [layer if scale is None else layer * scale for layer, scale in zip(stored, scales)], scales

    def forward(self, xp: Any, layers: list[Array], inputs: Array, units: list[Array]) -> Array:
        """The (chain, output, row) outputs for (input + 1, row) inputs.

        `units` holds a (chain, width + 1, row) array per hidden layer, to be filled. Those and the
        inputs end in a row of ones, which makes each layer a single matrix product.
        """
        for layer, filled in zip(layers, units):
            ACTIVATIONS[self.activation].apply(xp, xp.matmul(layer.mT, inputs, out=filled[:, :-1]))
            inputs = filled
        return layers[-1].mT @ inputs

    def sample_prior(self, count: int, random: np.random.Generator) -> np.ndarray:
        theta = random.standard_normal((count, self.n_parameters))
        theta[:, self.weights], theta[:, self.scales] = self.prior.sample(theta[:, self.weights], self.sizes, random)
        if self.likelihood.noise_names:
            theta[:, self.noise] += self.likelihood.noise_start
            theta[:, self.noise.start] = self.prior.sample_log_sigma(count, random)
        return theta

    def sort_units(self, theta: np.ndarray, by: np.ndarray | None = None) -> np.ndarray:
        """The same functions, with each hidden layer's units in order of their biases (or of `by`'s)."""
        keys, theta = self.layers(theta if by is None else by), theta.copy()
        for (into, out_of), key in zip(pairwise(self.layers(theta)), keys):
            order = np.argsort(key[:, -1], axis=1, kind="stable")
            into[:] = np.take_along_axis(into, order[:, None, :], axis=2)
            out_of[:, :-1] = np.take_along_axis(out_of[:, :-1], order[:, :, None], axis=1)
        return theta


@dataclass(frozen=True)
class Problem:
    """A network and its training rows, encoded and standardised. Classes count from 0."""

    network: Network
    x: np.ndarray
    y: np.ndarray
    row_weight: np.ndarray

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def gradient_cost(self) -> int:
        return self.n_rows * row_cost(self.network)

    def rows(self, kept: np.ndarray) -> "Problem":
        return Problem(self.network, self.x[kept], self.y[kept], self.row_weight[kept])


def row_cost(network: Network) -> int:
    """The work of one row's gradient, in multiply-adds of the forward pass; a unit counts as 20."""
    return network.n_weights + 20 * sum(network.sizes[1:]) + 100
