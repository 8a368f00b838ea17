"""Stan's automatic differentiation variational inference (Kucukelbir et al. 2017)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnnbench.inference.budgets import check_storage, draws_to_keep
from bnnbench.inference.modes import default_iterations, find_mode, posterior_sds
from bnnbench.inference.protocol import Run, given
from bnnbench.inference.stan_method import TEXT_COPIES, Session, StanMethod
from bnnbench.model.data import evenly_spaced
from bnnbench.model.fitted import FittedModel
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.model.predictive import log_mean_exp
from bnnbench.stan.coordinates import Coordinates
from bnnbench.stan.output import Output
from bnnbench.stan.run import Call

_MOST_LOSS, _ATTEMPTS = 0.2, 4  # in nats a training row, against the mode
_SLOWING = 3  # of the rate, with each attempt
_ITERATIONS = 4  # for each that L-BFGS would get, since these are noisy
_FIRST_SPREAD = 0.2  # of a network's weights, in rough posterior sds: at 1, their errors add up and swamp the signal
_CHECKED_ROWS, _CHECKED_DRAWS = 1000, 100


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
        check_storage(problem, TEXT_COPIES * draws)
        return replace(self, iterations=given(self.iterations, _ITERATIONS * default_iterations(problem)), draws=draws)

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
        model, mode = problem.model, find_mode(session, problem, default_iterations(problem))
        # Stan starts every sd at 1, so the weights are measured in their rough posterior sds.
        sds = posterior_sds(problem, mode.theta)
        coordinates = Coordinates(model, weight_unit=sds)
        if not model.is_linear:
            # Given the chance, independent normals explain a network's signal as noise and shrink it away.
            coordinates = replace(mode.coordinates, held_noise=mode.theta[model.noise], weight_unit=_FIRST_SPREAD * sds)
        data, inits = session.write(coordinates.data(problem)), session.write(coordinates.to_stan(mode.theta))
        least_density = _training_density(problem, mode.theta[None]) - _MOST_LOSS
        for attempt in range(_ATTEMPTS):
            method = replace(self, rate=self.rate / _SLOWING**attempt)
            call = session.call(self.stan_name, keep=True, data=data, inits=inits, **method.stan_arguments(session.run))
            (outputs,) = session.make([call], "ADVI", self.iterations)
            if session.cut_short:
                return self._instead(mode.theta[None])
            posterior = self.collect(session, self.draws_in(call, outputs), coordinates.from_stan)
            if model.is_linear or _training_density(problem, posterior.flat[:_CHECKED_DRAWS]) >= least_density:
                break
        note = (
            f"At rate {self.rate:g} ADVI lost the signal that the mode had found, so it was run at {method.rate:.2g} "
            "and stops well short of its own optimum."
        )
        draws = posterior.flat if model.is_linear else mode.with_noise(posterior.flat)
        return self._posterior(draws[None], notes=(note,) if attempt else ())


def _training_density(problem: Problem, theta: np.ndarray) -> float:
    """The mean log predictive density of some training rows."""
    some = problem.data.rows(evenly_spaced(problem.n_rows, _CHECKED_ROWS))
    mixture = FittedModel.of(problem.model, theta).mixture(some.features)
    return float(np.nanmean(log_mean_exp(mixture.log_likelihood(some.target))))
