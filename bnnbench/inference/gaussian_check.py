"""A guard for normal approximations, whose draws can land far off a network's curved posterior."""

import numpy as np

from bnnbench.model.arrays import Arrays
from bnnbench.model.engine import Engine
from bnnbench.model.network import Problem

_PROBES = 16


def shrink_to_posterior(problem: Problem, centre: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """The draws, pulled towards `centre` if need be, and a note that says so.

    Draws from a normal posterior lie D / 2 below its mode in log density. These are pulled in
    until they lie at most about D below.
    """
    probes = draws[:: max(1, len(draws) // _PROBES)][:_PROBES] - centre
    engine = Engine(problem, Arrays(dtype="float64"), len(probes))

    def log_density(factor: float) -> float:
        with np.errstate(all="ignore"):
            return float(np.mean(engine.gradient(centre + factor * probes)[0]))

    lowest, factor = log_density(0) - problem.network.n_weights - 2, 1.0
    while not log_density(factor) >= lowest and factor > 1e-6:
        factor *= 0.8
    if factor == 1:
        return draws, ()
    note = (
        f"The posterior is far from normal, so the draws were pulled in to {factor:.2g} of their spread. "
        "They understate the uncertainty: prefer nuts or mclmc."
    )
    return centre + factor * (draws - centre), (note,)
