"""What work costs, and how much of it a fit may take. All follows from sizes, and nothing from a clock."""

import numpy as np

from bnnbench.model.model import Problem
from bnnbench.model.terms.levels import Levels

MOST_STORED_VALUES = 500_000_000  # draws x parameters: 2 GB
_USUAL_STORED_VALUES = 4_000_000  # more make a model slow to predict from and large to save

# The engine's costs, in multiply-adds, fitted to its timings.
SECOND = 1e11  # what one core with AVX-512 gets through
_UNIT, _LOOKUP, _LEVEL, _LIKELIHOOD, _PARAMETER = 10, 160, 150, 400, 80
_LOOKUP_WIDTH = 16  # units that one lookup serves
# Stan's, in multiply-adds of its forward pass.
STAN_SECOND = 1.3e10
_STAN_UNIT, _STAN_ROW, _STAN_PARAMETER = 20, 100, 300


def engine_cost(problem: Problem, batch_size: int | None = None) -> float:
    """Of one step of one chain."""
    model, lookups = problem.model, problem.data.features.x.lookups
    looked_up = [] if lookups is None else [basis.shape[1] for basis in lookups.bases]
    row = _LIKELIHOOD
    for term in model.terms:
        for layer in term.layers:
            n_in, width = layer.shape
            if isinstance(term, Levels):
                row += _LEVEL * len(term.counts) * width
            elif layer.groups:  # nothing goes back through a layer that reads the data
                row += 2 * (n_in - sum(looked_up)) * width + _LOOKUP * len(looked_up) * -(-width // _LOOKUP_WIDTH)
            else:
                row += 3 * n_in * width + _UNIT * n_in
    return min(batch_size or problem.n_rows, problem.n_rows) * row + _PARAMETER * model.n_parameters


def stan_cost(problem: Problem) -> float:
    """Of one of Stan's gradients."""
    layers = [layer for layer in problem.model.layers if not layer.spreads]
    row = sum(layer.size + _STAN_UNIT * layer.shape[1] for layer in layers) + _STAN_ROW
    return problem.n_rows * row + _STAN_PARAMETER * problem.model.n_parameters


def affordable(seconds: float, cost: float, least: int, most: int) -> int:
    """How many steps of this cost fit in about so many seconds of one core, as a round number."""
    return int(np.clip(seconds * SECOND // cost // 100 * 100, least, max(least, most)))


def draws_to_keep(problem: Problem, most: int, least: int, chains: int = 1) -> int:
    """For each chain."""
    return int(np.clip(_USUAL_STORED_VALUES // (chains * problem.model.n_parameters), least, most))


def check_storage(problem: Problem, n_draws: int) -> None:
    if n_draws * problem.model.n_parameters > MOST_STORED_VALUES:
        raise ValueError(
            f"{n_draws:,} draws of {problem.model.n_parameters:,} parameters are past the limit of "
            f"{MOST_STORED_VALUES:,} stored values. Ask for fewer draws or a smaller network."
        )
