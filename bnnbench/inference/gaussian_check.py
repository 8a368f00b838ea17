"""A guard for normal approximations, whose draws can land far off a network's curved posterior."""

import numpy as np

from bnnbench.engine.density import CompiledEngine
from bnnbench.model.data import evenly_spaced
from bnnbench.model.model import Problem

_PROBES = 16
_SHRINK, _LEAST_FACTOR = 0.8, 1e-6
_SLACK = 2.0  # in nats, for a model with so few weights that chance alone could put its draws that low


def shrink_to_posterior(problem: Problem, centre: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """The draws, pulled towards `centre` if need be, and a note that says so.

    Draws from a normal posterior lie D / 2 below its mode in log density. These are pulled in
    until they lie at most about D below.
    """
    probes, engine = draws[evenly_spaced(len(draws), _PROBES)] - centre, CompiledEngine(problem)
    lowest, factor = engine.log_densities(centre[None])[0] - problem.model.n_weights - _SLACK, 1.0
    while not engine.log_densities(centre + factor * probes).mean() >= lowest and factor > _LEAST_FACTOR:
        factor *= _SHRINK
    if factor == 1:
        return draws, ()
    note = (
        f"The posterior is far from normal, so the draws were pulled in to {factor:.2g} of their spread. "
        "They understate the uncertainty: prefer nuts or mclmc."
    )
    return centre + factor * (draws - centre), (note,)
