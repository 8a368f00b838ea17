"""Stan's automatic differentiation variational inference (Kucukelbir et al. 2017)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnnbench.inference.held_out_noise import outputs_on
from bnnbench.inference.modes import default_iterations, find_mode, posterior_sds
from bnnbench.inference.protocol import Run, check_storage, draws_to_keep, given
from bnnbench.inference.stan_method import Session, StanMethod
from bnnbench.model.network import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.model.predictive import log_mean_exp, mixture_of
from bnnbench.stan.coordinates import Coordinates
from bnnbench.stan.output import Output
from bnnbench.stan.run import Call

_MOST_LOSS, _ATTEMPTS = 0.2, 4  # in nats a training row, against the mode


@dataclass(frozen=True)
class ADVI(StanMethod):
    """Independent normals fitted by Stan's ADVI, starting from the mode and its curvature.

    It takes all its `iterations`, since Stan's stopping rule ends too early, at step size `rate`.
    Independent weights cannot follow a network's posterior, so there the prior's scales and the noise
    stay as they are at the mode, and the fit is smoother than NUTS's. If it loses the signal, it is
    run again at a lower rate, and says so.
    """

    name = "advi"
    stan_name = "variational"
    kind = "approximation"

    iterations: int | None = None
    draws: int | None = None
    rate: float = 0.1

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
        network, mode = problem.network, find_mode(session, problem, default_iterations(problem))
        # Stan starts every sd at 1, so the weights are measured in their rough posterior sds.
        sds = posterior_sds(problem, mode.theta)
        coordinates = Coordinates(network, weight_unit=sds)
        if network.hidden:
            # Given the chance, independent normals explain a network's signal as noise and shrink it away.
            coordinates = replace(mode.coordinates, held_noise=mode.theta[network.noise], weight_unit=0.2 * sds)
        data, inits = session.write(coordinates.data(problem)), session.write(coordinates.to_stan(mode.theta))
        least_density = _training_density(problem, mode.theta[None]) - _MOST_LOSS
        for attempt in range(_ATTEMPTS):
            method = replace(self, rate=self.rate / 3**attempt)
            call = session.call(self.stan_name, keep=True, data=data, inits=inits, **method.stan_arguments(session.run))
            (outputs,) = session.make([call], "ADVI", self.iterations)
            if session.cut_short:
                return self._instead(mode.theta[None])
            posterior = self.collect(session, self.draws_in(call, outputs), coordinates.from_stan)
            if not network.hidden or _training_density(problem, posterior.flat[:100]) >= least_density:
                break
        note = (
            f"At rate {self.rate:g} ADVI lost the signal that the mode had found, so it was run at {method.rate:.2g} "
            "and stops well short of its own optimum."
        )
        return replace(posterior, notes=(note,) if attempt else ())


def _training_density(problem: Problem, theta: np.ndarray) -> float:
    """The mean log predictive density of up to a thousand training rows."""
    some = problem.rows(np.arange(0, problem.n_rows, -(-problem.n_rows // 1000)))
    mixture = mixture_of(problem.network, theta, outputs_on(some, theta))
    return float(log_mean_exp(mixture.log_likelihood(some.y)).mean())
