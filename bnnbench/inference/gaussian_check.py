"""A guard for normal approximations, whose draws can land far off a network's curved posterior."""

import numpy as np

from bnnbench.engine.density import CompiledEngine
from bnnbench.model.data import evenly_spaced
from bnnbench.model.maths import NUMPY
from bnnbench.model.model import Problem

_PROBES = 16
_SHRINK, _LEAST_FACTOR = 0.8, 1e-6
_WORST_FALL = 0.15  # in nats a row: what a posterior loses if it has a free parameter for every three or so rows
_SLACK = 2.0  # in nats, for a model with so few weights that chance alone could put its draws that low


def shrink_to_posterior(problem: Problem, centre: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """The draws, pulled towards `centre` if need be, and a note that says so.

    Draws from a normal posterior lie D / 2 below its mode in log density. These are pulled in
    until they lie at most about D below. Most of a network's D weights are held by the prior alone,
    which would leave room to ruin the fit, so its log likelihood has a limit of its own.
    """
    model = problem.model
    probes, engine = draws[evenly_spaced(len(draws), _PROBES)] - centre, CompiledEngine(problem)

    def density_and_likelihood(theta: np.ndarray) -> np.ndarray:
        density, prior = engine.log_densities(theta), sum(own.sum(axis=1) for own in model.log_prior(NUMPY, theta))
        return np.array([density.mean(), (density - prior).mean()])

    falls = model.n_weights, np.inf if model.is_linear else _WORST_FALL * problem.data.weight.sum()
    lowest, factor = density_and_likelihood(centre[None]) - falls - _SLACK, 1.0
    while not (density_and_likelihood(centre + factor * probes) >= lowest).all() and factor > _LEAST_FACTOR:
        factor *= _SHRINK
    if factor == 1:
        return draws, ()
    note = (
        f"The posterior is far from normal, so the draws were pulled in to {factor:.2g} of their spread. "
        "They understate the uncertainty: prefer nuts or mclmc."
    )
    return centre + factor * (draws - centre), (note,)
