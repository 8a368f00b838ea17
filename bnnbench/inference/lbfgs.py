"""A point estimate: the posterior mode."""

from dataclasses import dataclass, replace
from typing import Any

from bnnbench.inference.modes import default_iterations, find_mode, optimiser_arguments
from bnnbench.inference.protocol import Run, given
from bnnbench.inference.stan_method import Session, StanMethod
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior


@dataclass(frozen=True)
class LBFGS(StanMethod):
    """The posterior mode, by up to `iterations` of Stan's L-BFGS after an Adam warm start.

    One network, so it says nothing of the uncertainty about the function. A regression's noise is
    measured by cross-validation.
    """

    name = "lbfgs"
    stan_name = "optimize"
    kind = "point"

    iterations: int | None = None

    @classmethod
    def fast(cls) -> "LBFGS":
        """Enough iterations to polish the warm start."""
        return cls(iterations=30)

    def for_problem(self, problem: Problem) -> "LBFGS":
        super().for_problem(problem)
        return replace(self, iterations=given(self.iterations, default_iterations(problem)))

    def stan_arguments(self, run: Run) -> dict[str, Any]:
        return optimiser_arguments(self.iterations or 0)

    def fit_in(self, session: Session, problem: Problem) -> Posterior:
        assert self.iterations
        mode = find_mode(session, problem, self.iterations, keep=True)
        note = f"L-BFGS stopped short of its tolerances, within its limit of {self.iterations} iterations."
        return self._posterior(
            mode.theta[None, None], cut_short=session.cut_short, notes=() if mode.converged else (note,)
        )
