"""Methods by name, the automatic choice among them, and what is done to every method's result."""

from dataclasses import replace

import numpy as np

from bnnbench.inference.advi import ADVI
from bnnbench.inference.budgets import SECOND, engine_cost, stan_cost
from bnnbench.inference.laplace import Laplace
from bnnbench.inference.lbfgs import LBFGS
from bnnbench.inference.mclmc import MCLMC
from bnnbench.inference.nuts import NUTS
from bnnbench.inference.pathfinder import Pathfinder
from bnnbench.inference.protocol import Method, Run
from bnnbench.inference.sghmc import SGHMC
from bnnbench.inference.svgd import SVGD
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.model.terms.levels import Levels
from bnnbench.runtime.errors import FitError, check_choice

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (NUTS, MCLMC, SGHMC, SVGD, ADVI, Pathfinder, Laplace, LBFGS)
}

_NUTS_LIMIT = 10_000_000  # of `stan_cost`, for logistic regression: up to here it takes about a minute at most
_CHECK_LIMIT = 30_000_000
_MCLMC_LIMIT = 0.004 * SECOND  # for a step on all rows. Past it, too few would fit in the budget.
_ROWS_A_LEVEL = 100  # with fewer, a level is in so few minibatches that its gradient is nearly all noise


def choose_method(method: str | Method, problem: Problem, needs_stan: bool = False) -> Method:
    """The method that is asked for, with its options as given. The automatic choice follows from sizes alone."""
    if isinstance(method, Method):
        return method
    check_choice("method", method, ["auto", *METHODS])
    if method != "auto":
        return METHODS[method]()
    if needs_stan or (problem.model.is_linear and stan_cost(problem) <= _NUTS_LIMIT):
        return NUTS()
    most_levels = max((max(term.counts) for term in problem.model.terms if isinstance(term, Levels)), default=0)
    has_rare_levels = most_levels * _ROWS_A_LEVEL > problem.n_rows
    return MCLMC() if engine_cost(problem) <= _MCLMC_LIMIT or has_rare_levels else SGHMC()


def suits_stan(problem: Problem) -> bool:
    """Whether NUTS could check a fit in some minutes."""
    return stan_cost(problem) <= _CHECK_LIMIT


def check_device(device: str) -> None:
    if device != "cpu":
        from bnnbench.engine.autograd import open_device

        open_device(device)


def fit_posterior(method: Method, problem: Problem, run: Run, earlier: Posterior | None = None) -> Posterior:
    """`method` comes from `for_problem`. It carries on from an `earlier` posterior, if there is one."""
    posterior = method.fit(problem, run) if earlier is None else method.extend(problem, earlier, run)
    if not np.isfinite(posterior.draws).all():
        raise FitError(f"{method.name} diverged and gave infinite weights. Try a smaller step, or method='nuts'.")
    if problem.model.ordered_biases:
        # The priors treat a layer's units alike, so sorting gives the ordered posterior.
        posterior = replace(posterior, draws=problem.model.sort_units(posterior.flat).reshape(posterior.draws.shape))
    return posterior
