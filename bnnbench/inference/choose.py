"""Methods by name, the automatic choice among them, and what is done to every method's result."""

from dataclasses import replace

import numpy as np

from bnnbench.inference.advi import ADVI
from bnnbench.inference.laplace import Laplace
from bnnbench.inference.lbfgs import LBFGS
from bnnbench.inference.mclmc import MCLMC
from bnnbench.inference.nuts import NUTS
from bnnbench.inference.pathfinder import Pathfinder
from bnnbench.inference.protocol import Method, Run, given
from bnnbench.inference.sghmc import SGHMC
from bnnbench.inference.svgd import SVGD
from bnnbench.model.network import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.runtime.errors import FitError, check_choice

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (NUTS, MCLMC, SGHMC, SVGD, ADVI, Pathfinder, Laplace, LBFGS)
}

# The largest gradient cost for which `auto` picks each, so that a fit takes about a minute at most.
_NUTS_LIMIT, _MCLMC_LIMIT = 1_000_000, 100_000_000


def choose_method(method: str | Method, problem: Problem, own_program: bool = False) -> Method:
    """The method with all its options settled. The choice follows from sizes alone."""
    if not isinstance(method, Method):
        check_choice("method", method, ["auto", *METHODS])
        automatic = "nuts" if own_program else _automatic(problem)
        method = METHODS[automatic if method == "auto" else method]()
    if own_program and isinstance(method, NUTS):  # it starts cold, with no metric
        cold = {"chains": 4, "warmup": 300, "draws": 250, "metric": "diagonal"}
        method = replace(method, **{name: given(getattr(method, name), value) for name, value in cold.items()})
    return method.for_problem(problem)


def _automatic(problem: Problem) -> str:
    # Logistic regression needs a tenth of a network's gradients.
    if problem.gradient_cost <= _NUTS_LIMIT * (1 if problem.network.hidden else 10):
        return "nuts"
    return "mclmc" if problem.gradient_cost <= _MCLMC_LIMIT else "sghmc"


def fit_posterior(method: Method, problem: Problem, run: Run) -> Posterior:
    posterior = method.fit(problem, run)
    if not np.isfinite(posterior.draws).all():
        raise FitError(f"{method.name} diverged and gave infinite weights. Try a smaller step, or method='nuts'.")
    if problem.network.ordered_biases:
        # The priors treat a layer's units alike, so sorting gives the ordered posterior.
        posterior = replace(posterior, draws=problem.network.sort_units(posterior.flat).reshape(posterior.draws.shape))
    return posterior
