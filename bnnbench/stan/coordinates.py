"""A problem as the Stan programs take it: their data, and parameter vectors in their coordinates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bnnbench.model.activations import ACTIVATIONS
from bnnbench.model.likelihoods import Classes
from bnnbench.model.network import Network, Problem
from bnnbench.stan.output import Output


def program_for(network: Network) -> str:
    if not network.hidden:
        return "logistic"
    return "nn_categorical" if isinstance(network.likelihood, Classes) else "nn_gaussian"


@dataclass(frozen=True)
class Coordinates:
    """Which parameters a run moves, and how the program measures them."""

    network: Network
    ordered: bool = False  # hidden biases are the first one and then the log gaps
    held_scales: np.ndarray | None = None  # both are logs
    held_noise: np.ndarray | None = None
    weight_unit: np.ndarray | None = None

    def data(self, problem: Problem, x_test: np.ndarray | None = None) -> dict[str, Any]:
        network = self.network
        x_test = problem.x[:0] if x_test is None else x_test
        scales, noise, units = (
            np.empty(0) if values is None else values
            for values in (self.held_scales, self.held_noise, self.weight_unit)
        )
        return {
            "N": problem.n_rows,
            "K": network.n_inputs,
            "x": problem.x,
            "row_weight": problem.row_weight,
            "N_test": len(x_test),
            "x_test": x_test,
            "H": len(network.hidden),
            "widths": list(network.hidden),
            "n_outputs": network.sizes[-1],
            "activation": ACTIVATIONS[network.activation].stan_code,
            "prior": network.prior.stan_code,
            "ordered_biases": int(self.ordered),
            "n_held_scales": len(scales),
            "held_log_scales": scales,
            "n_units": len(units),
            "weight_unit": units,
            "n_held_noise": len(noise),
            "held_log_noise": noise,
            **network.likelihood.stan_data(problem.y),
        }

    def to_stan(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """One parameter vector as the program's variables. If `ordered`, its units must be sorted."""
        network, theta = self.network, theta.astype(float)
        for bias in self._ordered_biases(theta[None]):
            bias[:, 1:] = np.log(np.maximum(np.diff(bias), 1e-6))
        return {
            "weights": theta[network.weights] / (1 if self.weight_unit is None else self.weight_unit),
            "log_scales": theta[network.scales] if self.held_scales is None else theta[:0],
            "log_noises": theta[network.noise] if self.held_noise is None else theta[:0],
        }

    def from_stan(self, output: Output) -> np.ndarray:
        """Each row of the output as a parameter vector."""
        network = self.network
        theta = np.zeros((len(output.values), network.n_parameters))
        theta[:, network.weights] = output["weights"] * (1 if self.weight_unit is None else self.weight_unit)
        theta[:, network.scales] = output["log_scales"] if self.held_scales is None else self.held_scales
        theta[:, network.noise] = output["log_noises"] if self.held_noise is None else self.held_noise
        for bias in self._ordered_biases(theta):
            bias[:, 1:] = bias[:, :1] + np.exp(bias[:, 1:]).cumsum(axis=1)
        return theta

    def variances_to_stan(self, theta: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Rough variances of the parameters near `theta`, as those of the program's coordinates."""
        variance = variance.copy()
        for bias, own in zip(self._ordered_biases(theta[None]), self._ordered_biases(variance[None])):
            # A log gap moves every later bias by the gap, and spreads by about 1 however small it is.
            later = (1 / own)[:, ::-1].cumsum(axis=1)[:, ::-1]
            own[:, 0] = 1 / later[:, 0]
            own[:, 1:] = 1 / (1 + np.maximum(np.diff(bias), 1 / bias.shape[1]) ** 2 * later[:, 1:])
        return variance

    def _ordered_biases(self, theta: np.ndarray) -> list[np.ndarray]:
        return [layer[:, -1] for layer in self.network.layers(theta)[:-1]] if self.ordered else []
