"""The batched engine: the log posterior and its gradient for many parameter vectors at once."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from bnnbench.model.activations import ACTIVATIONS
from bnnbench.model.arrays import Array, Arrays
from bnnbench.model.network import Problem

# Hidden values per block of rows. On a CPU, they and their gradients then stay in the cache.
_CPU_BLOCK, _GPU_BLOCK = 2**17, 2**27

Block = tuple[Array, Array, Array | None]  # inputs, targets, and row weights unless all are 1


class Engine:
    """Evaluates (chain, parameter) arrays on all rows, or on a fresh minibatch at every call."""

    def __init__(self, problem: Problem, arrays: Arrays, n_chains: int, batch_size: int | None = None) -> None:
        self.problem, self.arrays, self.n_chains = problem, arrays, n_chains
        self.network = network = problem.network
        self.batch_size = batch_size if batch_size and batch_size < problem.n_rows else None
        self._x = arrays.put(problem.x)
        self._y = arrays.put(network.likelihood.targets(problem.y))
        self._weight = None if (problem.row_weight == 1).all() else arrays.put(problem.row_weight)
        self._buffers: dict[int, tuple[list[Array], list[Array]]] = {}

        rows = self.batch_size or problem.n_rows
        budget = _CPU_BLOCK if arrays.xp is np else _GPU_BLOCK
        n_blocks = -(-rows // max(256, budget // (n_chains * sum(network.sizes[1:]) + network.n_inputs)))
        edges = [rows * block // n_blocks for block in range(n_blocks + 1)]
        self._spans = [slice(*span) for span in pairwise(edges)]
        self._all_rows = None if self.batch_size else [self._block(span) for span in self._spans]

    def gradient(self, theta: Array) -> tuple[Array, Array]:
        """The log posterior (in float64, without constants) and its gradient."""
        xp, network = self.arrays.xp, self.network
        density, gradient = self._backpropagate(theta, power=1)
        prior, by_weight, by_scale = network.prior.log_density(
            xp, theta[:, network.weights], theta[:, network.scales], network.sizes
        )
        gradient[:, network.weights] += by_weight
        gradient[:, network.scales] += by_scale
        for place, start in enumerate(network.likelihood.noise_start):
            column = network.noise.start + place
            if place == 0:
                term, slope = network.prior.log_sigma_density(xp, theta[:, column])
            else:  # the bend and the degrees of freedom are log-normal
                slope = start - theta[:, column]
                term = -0.5 * slope * slope
            prior = prior + term
            gradient[:, column] += slope
        return density + prior, gradient

    def curvature(self, theta: Array) -> tuple[np.ndarray, np.ndarray]:
        """Each parameter's precision from the data (the empirical Fisher diagonal) and from the prior."""
        network = self.network
        from_data = self.arrays.get(self._backpropagate(theta, power=2)[1]).astype(float)
        from_prior = np.ones_like(from_data)
        from_prior[:, network.weights] = network.prior.precision(self.arrays.get(theta)[:, network.scales])
        from_prior[:, network.scales] += network.prior.scale_precision(network.n_weights)
        return from_data, from_prior

    def _block(self, rows: slice | Array) -> Block:
        x = self._x[rows]
        inputs = self.arrays.ones(x.shape[1] + 1, len(x))
        inputs[:-1] = x.T
        return inputs, self._y[:, rows], None if self._weight is None else self._weight[rows]

    def _blocks(self) -> Iterator[Block]:
        if self._all_rows is not None:
            return iter(self._all_rows)
        rows = self.arrays.indices(self.problem.n_rows, self.batch_size or 0)
        return (self._block(rows[span]) for span in self._spans)

    def _buffers_for(self, rows: int) -> tuple[list[Array], list[Array]]:
        if rows not in self._buffers:
            units = [self.arrays.ones(self.n_chains, width + 1, rows) for width in self.network.hidden]
            deltas = [self.arrays.ones(self.n_chains, width, rows) for width in self.network.hidden]
            self._buffers[rows] = units, deltas
        return self._buffers[rows]

    def _backpropagate(self, theta: Array, power: int) -> tuple[Array, Array]:
        """The log likelihood, and the weighted sum over rows of each row's gradient to a power."""
        xp, network = self.arrays.xp, self.network
        layers, scales = network.scaled_layers(xp, theta)
        total = xp.zeros_like(theta)
        by_layer, by_noise = network.layers(total), total[:, network.noise]
        density: Array = 0.0

        def weighted(values: Array, weight: Array | None) -> Array:
            return values if weight is None else values * weight

        for inputs, y, weight in self._blocks():
            units, deltas = self._buffers_for(inputs.shape[1])
            outputs = network.forward(xp, layers, inputs, units)
            by_row, delta, noise_by_row = network.likelihood.score(self.arrays, outputs, y, theta[:, network.noise])
            density = density + weighted(by_row, weight).sum(axis=1, dtype=xp.float64)
            for place, values in enumerate(noise_by_row):
                by_noise[:, place] += weighted(values if power == 1 else values**2, weight).sum(axis=1)
            # Scaled so that its power carries the weight once.
            delta = weighted(delta, weight if weight is None or power == 1 else xp.sqrt(weight))
            for index in reversed(range(len(layers))):
                below = units[index - 1] if index else inputs
                by_layer[index] += below @ delta.mT if power == 1 else below**2 @ (delta**2).mT
                if index:
                    outgoing = layers[index][:, :-1]
                    if delta.shape[1] == 1:  # NumPy's product is 15 times slower over an axis of one
                        outgoing = xp.concatenate([outgoing, 0 * outgoing], axis=2)
                        delta = xp.concatenate([delta, delta], axis=1)
                    delta = xp.matmul(outgoing, delta, out=deltas[index - 1])
                    delta *= ACTIVATIONS[network.activation].slope(xp, below[:, :-1])

        for index, (layer, scale, summed) in enumerate(zip(layers, scales, by_layer)):
            if scale is not None:
                by_row = (summed * (layer if power == 1 else layer**2)).sum(axis=2)
                network.prior.add_scale_gradient(by_row, network.sizes, index, total[:, network.scales])
                summed *= scale if power == 1 else scale**2
        if self.batch_size:
            total *= self.problem.n_rows / self.batch_size
            density = density * (self.problem.n_rows / self.batch_size)
        return density, total
