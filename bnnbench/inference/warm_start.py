"""Random starting points, and Adam to carry each to a mode of its own."""

import math

import numpy as np

from bnnbench.inference.ensemble import Schedule
from bnnbench.model.arrays import Array
from bnnbench.model.engine import Engine
from bnnbench.model.network import Network

_GAIN = {"logistic": 2.0, "tanh": 1.0, "relu": 1.4}  # keeps a signal's size from layer to layer
T = {"rate": 0.04, "rebalance": 1}


def stored_per_applied(network: Network) -> np.ndarray:
    """Each stored parameter over the value that the network applies, while the prior's scales are 1."""
    ratio = np.ones((1, network.n_parameters))
    for layer, scale in zip(network.layers(ratio), network.scaled_layers(np, 0 * ratio)[1]):
        layer /= 1 if scale is None else scale
    return ratio[0]


def natural_units(network: Network) -> np.ndarray:
    """The size that each stored parameter typically needs."""
    units = stored_per_applied(network)
    for layer in network.layers(units[None]):
        layer[:, :-1] *= _GAIN[network.activation] / math.sqrt(layer.shape[1] - 1)
        layer[:, -1] *= 0.5 * _GAIN[network.activation]
    return units


def random_start(network: Network, chains: int, random: np.random.Generator) -> np.ndarray:
    theta = random.standard_normal((chains, network.n_parameters)) * natural_units(network)
    layers = network.layers(theta)
    layers[-1] *= 0.2
    if network.activation == "logistic":
        for layer in layers[1:]:  # these units average 1/2, which the next biases must cancel
            layer[:, :-1] -= layer[:, :-1].mean(axis=1, keepdims=True)
    theta[:, network.scales] = 0
    theta[:, network.noise] = network.likelihood.noise_start
    return theta


def warm_start(engine: Engine, schedule: Schedule, steps: int) -> Array:
    """Adam from a random start. The prior's scales stay at 1, and of the noise only sigma moves."""
    arrays, network = engine.arrays, engine.network
    theta = arrays.put(random_start(network, engine.n_chains, arrays.random))
    units = natural_units(network)
    units[network.scales] = 0
    units[network.noise] = 0.25 * (np.arange(len(network.likelihood.noise_names)) == 0)
    rate = arrays.put(T["rate"] * units)
    mean, square = arrays.xp.zeros_like(theta), arrays.xp.zeros_like(theta)
    for step, done in enumerate(schedule.phase(steps), start=1):
        gradient = engine.gradient(theta)[1]
        mean += 0.1 * (gradient - mean)
        gradient *= gradient
        square += 0.01 * (gradient - square)
        unbias = math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        slowing = min(1.0, 2.02 - 2 * done)  # to settle, in the second half
        theta += (unbias * slowing) * rate * mean / (arrays.xp.sqrt(square) + 1e-8)
    return theta


def warm_starts(steps: int, engine: Engine, schedule: Schedule) -> dict[str, np.ndarray]:
    """`warm_start` as a sampler for `run_chains`."""
    return {"theta": engine.arrays.get(warm_start(engine, schedule, steps))}


def step_variances(engine: Engine, theta: Array) -> np.ndarray:
    """A diagonal metric for samplers, as (chain, parameter).

    A network's weights are so correlated that the curvature at one point overstates how tightly
    each is held, so its metric lies half-way, on the log scale, between that and the prior's.
    """
    from_data, from_prior = engine.curvature(theta)
    if engine.network.hidden:
        a = T.get("power", 0.5)
        return 1 / ((from_data + from_prior) ** a * from_prior ** (1 - a))
    return 1 / (from_data + from_prior)
