"""Stan's Pathfinder (Zhang et al. 2022): normals fitted along several optimisation paths."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnnbench.inference.budgets import check_storage, draws_to_keep
from bnnbench.inference.gaussian_check import shrink_to_posterior
from bnnbench.inference.modes import adam_starts, default_iterations, find_mode, in_posterior_units
from bnnbench.inference.protocol import Purpose, Run, given
from bnnbench.inference.stan_method import TEXT_COPIES, Session, StanMethod
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior

_LEAST_EFFECTIVE = 100  # importance weights worth fewer draws than this would repeat a handful
_START_SDS = 2.0  # from its mode, in rough posterior sds
_MOST_ITERATIONS = 200  # each costs draws to judge its normal by


@dataclass(frozen=True)
class Pathfinder(StanMethod):
    """`draws` from normals fitted along `paths` L-BFGS paths of up to `iterations` each.

    The draws are importance resampled only if that leaves enough distinct ones; on a network it
    never does, and the fit says so.
    """

    name = "pathfinder"
    stan_name = "pathfinder"
    kind = "approximation"

    paths: int = 4
    draws: int | None = None
    iterations: int | None = None

    def for_problem(self, problem: Problem) -> "Pathfinder":
        super().for_problem(problem)
        draws = given(self.draws, draws_to_keep(problem, 1000, 40))
        check_storage(problem, 2 * TEXT_COPIES * draws)
        return replace(
            self, draws=draws, iterations=given(self.iterations, min(_MOST_ITERATIONS, default_iterations(problem)))
        )

    def stan_arguments(self, run: Run) -> dict[str, Any]:
        return {
            "num_paths": self.paths,
            "num_single_draws": -(-(self.draws or 0) // self.paths),
            "max_lbfgs_iters": self.iterations,
            "num_elbo_draws": 10,
            "psis_resample": False,
        }

    def fit_in(self, session: Session, problem: Problem) -> Posterior:
        assert self.iterations
        model, run, random = problem.model, session.run, session.run.random(Purpose.PATHS)
        mode = find_mode(session, problem, default_iterations(problem))
        starts = adam_starts(problem, run, self.paths, mode.theta[model.scales])
        starts[:, model.noise] = mode.theta[model.noise]
        # A process per path: they run in parallel, and each is measured in its own units.
        spaces = [in_posterior_units(replace(mode, theta=start), problem) for start in starts]
        # A path needs some way to go, and fails if it starts at the mode.
        shifts = random.normal(0, _START_SDS, (self.paths, model.n_weights))
        starts[:, model.weights] += shifts * [space.weight_unit for space in spaces]
        calls = [
            session.call(
                self.stan_name,
                keep=space is spaces[0],
                data=session.write(space.data(problem)),
                inits=session.write(space.to_stan(start)),
                **self.stan_arguments(run) | {"num_paths": 1},
            )
            for start, space in zip(starts, spaces)
        ]
        results = session.make(calls, "Pathfinder", self.paths * self.iterations)
        if session.cut_short:
            return self._instead(mode.theta[None])

        paths = [space.from_stan(output) for space, (output,) in zip(spaces, results)]
        log_ratio = np.concatenate(
            [
                (output["lp__"] - output["lp_approx__"])[:, 0] + np.log(given(space.weight_unit, np.ones(1))).sum()
                for space, (output,) in zip(spaces, results)
            ]
        )
        weight = np.nan_to_num(np.exp(log_ratio - np.nanmax(log_ratio)))
        effective = weight.sum() ** 2 / (weight**2).sum()
        notes: tuple[str, ...] = ()
        if effective >= _LEAST_EFFECTIVE:
            draws = random.choice(np.concatenate(paths), len(weight), p=weight / weight.sum())
        else:
            shrunk = [shrink_to_posterior(problem, path.mean(axis=0), path) for path in paths]
            draws = np.concatenate([path for path, _ in shrunk])
            notes = (
                f"The importance weights are worth only {effective:.0f} draw(s), so the draws are not resampled: "
                "they come straight from the fitted normals.",
                *max(path_notes for _, path_notes in shrunk),
            )
        draws = mode.with_noise(draws)
        return self._posterior(draws[None], notes=notes, facts={"distinct draws": len(np.unique(draws, axis=0))})
