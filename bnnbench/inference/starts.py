"""Where fits start: the scales at which the prior is held, and random weights of the right size."""

import math

import numpy as np

from bnnbench.model.activations import ACTIVATIONS
from bnnbench.model.maths import NUMPY
from bnnbench.model.model import Model, Problem
from bnnbench.model.terms.network import Network

_BIAS_SIZE = 0.5  # as a share of a layer's gain
_OUTPUT_SHRINK = 0.2  # so that the first predictions are near the mean
_LOOSEST, _WIDEST_UNIT = 4.0, 2.0


def lasting_scales(problem: Problem, least: float = 1.5) -> np.ndarray:
    """Held scales for a method that cannot move them far later.

    A mode is shrunk more than the posterior around it, so they are at `least` this much looser than
    1; and looser still with many rows a weight.
    """
    rows_a_weight = problem.data.weight.sum() / problem.model.n_weights
    return problem.model.prior.held_scales(problem.data, float(np.clip(math.sqrt(rows_a_weight), least, _LOOSEST)))


def applied_per_stored(model: Model, log_scales: np.ndarray) -> np.ndarray:
    """What the prior multiplies each stored weight by."""
    at_zero, at_one = model.prior.applied(NUMPY, np.outer([0, 1], np.ones(model.n_weights)), log_scales[None])
    return at_one - at_zero


def natural_units(model: Model, log_scales: np.ndarray) -> np.ndarray:
    """How far an optimiser may expect to move each stored parameter. It holds those at 0."""
    units = np.zeros((1, model.n_parameters))
    for layer, own in zip(model.layers, model.matrices(units)):
        own[:] = np.repeat(layer.spreads, layer.groups)[:, None] if layer.spreads else layer.gain / layer.fan_in**0.5
        own[:, layer.shape[0] - layer.has_bias :] = _BIAS_SIZE * layer.gain
    # A weight that its prior all but switches off has no use for a unit beyond that prior's reach.
    units[:, model.weights] = np.minimum(units[:, model.weights] / applied_per_stored(model, log_scales), _WIDEST_UNIT)
    for block in model.family_blocks:
        units[:, model.places[block.name]] = block.reach
    return units[0]


def random_start(model: Model, log_scales: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """As (start, parameter). Chains that share a start can pass R-hat without mixing, so each has its own."""
    theta = random.standard_normal((count, model.n_parameters)) * natural_units(model, log_scales)
    first = model.terms[0]
    has_offset = isinstance(first, Network) and ACTIVATIONS[first.activation].offset
    for layer, own in zip(model.layers, model.matrices(theta)):
        if layer.is_output:
            own *= _OUTPUT_SHRINK
        if has_offset and not layer.groups and layer.fan_in > 1:  # the weights must cancel the units' average
            own[:, :-1] -= own[:, :-1].mean(axis=1, keepdims=True)
    theta[:, model.scales] = log_scales
    for block in model.family_blocks:
        theta[:, model.places[block.name]] = block.start
    return theta
