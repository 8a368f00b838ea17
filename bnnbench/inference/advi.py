"""Stan's automatic differentiation variational inference (Kucukelbir et al. 2017)."""

from dataclasses import dataclass, replace
from typing import Any

from bnnbench.inference.modes import default_iterations, find_mode, posterior_sds
from bnnbench.inference.protocol import Run, check_storage, draws_to_keep, given
from bnnbench.inference.stan_method import Session, StanMethod
from bnnbench.inference.warm_start import T
from bnnbench.model.network import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.stan.coordinates import Coordinates
from bnnbench.stan.output import Output
from bnnbench.stan.run import Call


@dataclass(frozen=True)
class ADVI(StanMethod):
    """Independent normals fitted by Stan's ADVI, starting from the mode and its curvature.

    It takes all its `iterations`, since Stan's stopping rule ends too early, at step size `rate`.
    Independent weights cannot follow a network's posterior, so expect a smoother fit than NUTS's.
    """

    name = "advi"
    stan_name = "variational"
    kind = "approximation"

    iterations: int | None = None
    draws: int | None = None
    rate: float = 0.25

    def for_problem(self, problem: Problem) -> "ADVI":
        super().for_problem(problem)
        draws = given(self.draws, draws_to_keep(problem, 1000, 50))
        check_storage(problem, 4 * draws)
        return replace(self, iterations=given(self.iterations, 4 * default_iterations(problem)), draws=draws)

    def stan_arguments(self, run: Run) -> dict[str, Any]:
        return {
            "iter": self.iterations,
            "draws": self.draws,
            "eta": self.rate,
            "adapt_engaged": False,
            "tol_rel_obj": 1e-12,
            "elbo_samples": 5,
            "require_converged": False,
        }

    def draws_in(self, call: Call, outputs: list[Output]) -> list[Output]:
        return [output.rows(slice(1, None)) for output in outputs]  # the first row is the mean

    def fit_in(self, session: Session, problem: Problem) -> Posterior:
        assert self.iterations
        mode = find_mode(session, problem, default_iterations(problem))
        # Stan starts every sd at 1, so the weights are measured in their rough posterior sds.
        coordinates = Coordinates(problem.network, weight_unit=T.get("advi_unit", 0.5) * posterior_sds(problem, mode.theta))
        call = session.call(
            self.stan_name,
            keep=True,
            data=session.write(coordinates.data(problem)),
            inits=session.write(coordinates.to_stan(mode.theta)),
            **self.stan_arguments(session.run),
        )
        (outputs,) = session.make([call], "ADVI", self.iterations)
        if session.cut_short:
            return self._instead(mode.theta[None])
        return self.collect(session, self.draws_in(call, outputs), coordinates.from_stan)
