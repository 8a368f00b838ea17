"""Random starting points, and Adam to carry each to a mode of its own."""

import math

import numpy as np

from bnnbench.inference.ensemble import Schedule
from bnnbench.model.arrays import Array
from bnnbench.model.engine import Engine
from bnnbench.model.network import Network, Problem

_GAIN = {"logistic": 2.0, "tanh": 1.0, "relu": 1.4}  # keeps a signal's size from layer to layer
_RATE = 0.04  # Adam's, in natural units


def held_scales(network: Network, looseness: float = 1.0) -> np.ndarray:
    """The log scales at which an optimiser holds the prior."""
    log_scales = np.zeros(network.prior.count_scales(network.sizes))
    if network.prior_name == "hierarchical":
        by_layer = np.full(len(network.sizes) - 1, looseness * (_GAIN[network.activation] if network.hidden else 1))
        if network.activation == "logistic":
            by_layer[1:-1] *= 2  # these units pass on a quarter of their signal, and deep ones would die
        log_scales[: len(by_layer)] = np.log(by_layer)
    return log_scales


def lasting_scales(problem: Problem, least: float = 1.5) -> np.ndarray:
    """Held scales for a method that cannot move them far later.

    A mode is shrunk more than the posterior around it, so they are at `least` this much looser than
    1; and looser still with many rows a weight.
    """
    rows_a_weight = problem.row_weight.sum() / problem.network.n_weights
    log_scales = held_scales(problem.network, float(np.clip(math.sqrt(rows_a_weight), least, 4)))
    if problem.network.prior_name == "hierarchical":
        # Its fan-in scaling expects features of size 1, and those on a shared scale are smaller.
        log_scales[0] -= 0.5 * math.log(np.clip(np.mean(problem.x[:: 1 + problem.n_rows // 1000] ** 2), 0.01, 1))
    return log_scales


def stored_per_applied(network: Network, log_scales: np.ndarray) -> np.ndarray:
    """Each stored parameter over the value that the network applies."""
    ratio = np.ones((1, network.n_parameters))
    theta = np.zeros_like(ratio)
    theta[:, network.scales] = log_scales
    for layer, scale in zip(network.layers(ratio), network.scaled_layers(np, theta)[1]):
        layer /= 1 if scale is None else scale
    return ratio[0]


def natural_units(network: Network, log_scales: np.ndarray) -> np.ndarray:
    """The size that each stored parameter typically needs."""
    units = stored_per_applied(network, log_scales)
    for layer in network.layers(units[None]):
        layer[:, :-1] *= _GAIN[network.activation] / math.sqrt(layer.shape[1] - 1)
        layer[:, -1] *= 0.5 * _GAIN[network.activation]
    return units


def random_start(network: Network, log_scales: np.ndarray, chains: int, random: np.random.Generator) -> np.ndarray:
    theta = random.standard_normal((chains, network.n_parameters)) * natural_units(network, log_scales)
    layers = network.layers(theta)
    layers[-1] *= 0.2
    if network.activation == "logistic":
        for layer in layers[1:]:  # these units average 1/2, which their weights must cancel
            layer[:, :-1] -= layer[:, :-1].mean(axis=1, keepdims=True) * (layer.shape[1] > 2)
    theta[:, network.scales] = log_scales
    theta[:, network.noise] = network.likelihood.noise_start
    return theta


def warm_start(engine: Engine, schedule: Schedule, steps: int, log_scales: np.ndarray) -> Array:
    """Adam from a random start. The prior's scales are held, and of the noise only sigma moves."""
    arrays, xp, network = engine.arrays, engine.arrays.xp, engine.network
    theta = arrays.put(random_start(network, log_scales, engine.n_chains, arrays.random))
    units = natural_units(network, log_scales)
    units[network.scales] = 0
    units[network.noise] = 0.25 * (np.arange(len(network.likelihood.noise_names)) == 0)
    rate, log_sigma = arrays.put(_RATE * units), theta[:, network.noise][:, :1]
    # With few rows a weight, a mode interpolates them, and a chain that starts there is slow to leave.
    least_log_sigma = -2 * engine.problem.n_rows / network.n_weights
    mean, square = xp.zeros_like(theta), xp.zeros_like(theta)
    for step, done in enumerate(schedule.phase(steps), start=1):
        gradient = engine.gradient(theta)[1]
        mean += 0.1 * (gradient - mean)
        gradient *= gradient
        square += 0.01 * (gradient - square)
        unbias = math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        slowing = min(1.0, 2.02 - 2 * done)  # to settle, in the second half
        theta += (unbias * slowing) * rate * mean / (xp.sqrt(square) + 1e-8)
        xp.clip(log_sigma, least_log_sigma, math.inf, out=log_sigma)
    return theta


def step_variances(engine: Engine, theta: Array) -> np.ndarray:
    """A diagonal metric for samplers, as (chain, parameter).

    A network's weights are so correlated that the curvature at one point overstates how tightly
    each is held, so its metric lies half-way, on the log scale, between that and the prior's.
    """
    from_data, from_prior = engine.curvature(theta)
    precision = from_data + from_prior
    return 1 / (np.sqrt(precision * from_prior) if engine.network.hidden else precision)
