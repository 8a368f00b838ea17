"""Whether more steps would still change a fit's predictions."""

import numpy as np

from bnnbench.diagnostics.watched import watch
from bnnbench.model.fitted import FittedModel
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior

# In predictive sds. On the development tables, four times the steps then gained under half a percent of the loss.
SETTLED_ERROR = 0.06
_LEAST_GAIN = 0.01  # in nats a row, between the halves of the kept draws


def has_settled(problem: Problem, posterior: Posterior, is_early: bool = False) -> bool:
    """Early in a run, chains can agree because none has found the detail yet. So they must agree twice as well."""
    if posterior.is_improving:
        return False
    watched = watch(FittedModel(problem.model, posterior), problem.data.features, np.arange(problem.n_rows))
    return watched.monte_carlo_error <= SETTLED_ERROR / (1 + is_early)


def is_improving(fit: np.ndarray) -> bool:
    """From each (chain, draw) log likelihood a row: whether it rose by enough to matter, and by more than chance."""
    if fit.shape[1] < 2:
        return False
    earlier, later = (half.mean(axis=1) for half in np.array_split(fit, 2, axis=1))
    gains = later - earlier
    return bool(gains.mean() > max(_LEAST_GAIN, 2 * gains.std() / len(gains) ** 0.5))
