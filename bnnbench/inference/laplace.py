"""The Laplace approximation: a normal at the mode, with the curvature there."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bnnbench.inference.budgets import check_storage
from bnnbench.inference.gaussian_check import shrink_to_posterior
from bnnbench.inference.modes import find_mode, in_posterior_units, optimiser_arguments
from bnnbench.inference.protocol import Run
from bnnbench.inference.stan_method import TEXT_COPIES, Session, StanMethod
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.runtime.errors import FitError
from bnnbench.stan.output import Output, read_hessian, read_mode
from bnnbench.stan.run import Call

MOST_WEIGHTS = 3000  # CmdStan holds about six D x D arrays, and writes one as text


@dataclass(frozen=True)
class Laplace(StanMethod):
    """`draws` from a normal at the mode, which up to `iterations` of L-BFGS find.

    Good for logistic regression; poor for networks. It refuses more than 3,000 weights, and a
    point where the Hessian is not negative definite, which is common in a network and usual with ReLU.
    """

    name = "laplace"
    stan_name = "laplace_sample"
    kind = "approximation"

    draws: int = 1000
    iterations: int = 2000

    def for_problem(self, problem: Problem) -> "Laplace":
        super().for_problem(problem)
        if problem.model.n_weights > MOST_WEIGHTS:
            raise ValueError(
                f"Laplace needs a dense Hessian, and {problem.model.n_weights:,} weights are past its limit "
                f"of {MOST_WEIGHTS:,}. Use method='mclmc', or 'sghmc' if there are many rows too."
            )
        check_storage(problem, TEXT_COPIES * self.draws)
        return self

    def stan_arguments(self, run: Run) -> dict[str, Any]:
        return {
            "draws": self.draws,
            "save_diagnostics": True,
            "opt_args": optimiser_arguments(self.iterations),
        }

    def draws_in(self, call: Call, outputs: list[Output]) -> list[Output]:
        try:
            # CmdStan does not check its own factorisation, and would return nonsense.
            usable = bool(np.isfinite(np.linalg.cholesky(-read_hessian(call.folder))).all())
        except np.linalg.LinAlgError:
            usable = False
        if not usable:
            raise FitError(
                "Laplace does not apply: the Hessian at the optimum is indefinite, so there is no normal "
                "to draw from. Use method='mclmc' or 'nuts'."
            )
        return outputs

    def fit_in(self, session: Session, problem: Problem) -> Posterior:
        mode = find_mode(session, problem, self.iterations)
        coordinates = in_posterior_units(mode, problem)
        arguments = self.stan_arguments(session.run)
        arguments["opt_args"]["inits"] = session.write(coordinates.to_stan(mode.theta))
        call = session.call(self.stan_name, keep=True, data=session.write(coordinates.data(problem)), **arguments)
        (outputs,) = session.make([call], "Laplace", self.iterations)
        if session.cut_short:
            return self._instead(mode.theta[None])
        draws = coordinates.from_stan(self.draws_in(call, outputs)[0])
        draws, notes = shrink_to_posterior(problem, coordinates.from_stan(read_mode(call.folder))[-1], draws)
        return self._posterior(mode.with_noise(draws)[None], notes=notes)
