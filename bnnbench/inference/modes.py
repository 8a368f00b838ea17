"""The posterior mode by Stan's L-BFGS, which L-BFGS, ADVI, Pathfinder and Laplace all start from.

The prior's scales are held fixed and the noise at its cross-validated value, because a joint mode
would shrink the network to zero or interpolate the rows.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnnbench.inference.budgets import STAN_SECOND, stan_cost
from bnnbench.inference.held_out_noise import HeldOut, has_noise
from bnnbench.inference.protocol import Purpose, Run
from bnnbench.inference.stan_method import Session
from bnnbench.inference.starts import lasting_scales
from bnnbench.inference.warm_start import precisions, warm_starts
from bnnbench.model.model import Problem
from bnnbench.stan.coordinates import Coordinates
from bnnbench.stan.output import read_console

_FOLDS, _ENOUGH_HELD_OUT = 5, 2000
_REMOTE = 0.98  # rows past this quantile of remoteness are never held out: an error there is one of extrapolation
_SECONDS, _FEWEST_ITERATIONS, _MOST_ITERATIONS = 3, 30, 1000  # for L-BFGS
# Adam takes so many steps on all rows. If one of Stan's gradients costs more than this, it takes minibatches instead.
_STEPS, _LARGE = 400, 0.0015 * STAN_SECOND
_BATCH_SIZE, _PASSES, _FEWEST_BATCHES, _MOST_BATCHES = 256, 20, 2000, 4000


@dataclass(frozen=True)
class Mode:
    theta: np.ndarray  # with the noise as finally measured
    coordinates: Coordinates  # with the noise as it was held
    converged: bool
    held_out: HeldOut | None  # the rows that measured the noise

    def with_noise(self, draws: np.ndarray) -> np.ndarray:
        """Draws of the weights about this mode, with the noise that goes with them."""
        draws[:, self.coordinates.model.noise] = self.theta[self.coordinates.model.noise]
        return draws if self.held_out is None else self.held_out.beside_spread(draws)


def optimiser_arguments(iterations: int) -> dict[str, Any]:
    # Reaching the iteration limit, or a failed line search at a kink, can follow a good fit.
    return {
        "algorithm": "lbfgs",
        "iter": iterations,
        "history_size": 20,
        "require_converged": False,
        "refresh": 20,
    }


def default_iterations(problem: Problem) -> int:
    return int(np.clip(_SECONDS * STAN_SECOND // stan_cost(problem), _FEWEST_ITERATIONS, _MOST_ITERATIONS))


def adam_starts(problem: Problem, run: Run, count: int, log_scales: np.ndarray) -> np.ndarray:
    if stan_cost(problem) <= _LARGE:
        return warm_starts(problem, run, count, log_scales, _STEPS, None)
    steps = int(np.clip(_PASSES * problem.n_rows // _BATCH_SIZE, _FEWEST_BATCHES, _MOST_BATCHES))
    return warm_starts(problem, run, count, log_scales, steps, _BATCH_SIZE)


def posterior_sds(problem: Problem, theta: np.ndarray) -> np.ndarray:
    """Each weight's rough posterior sd with the others fixed."""
    return precisions(problem, theta)[problem.model.weights] ** -0.5


def find_mode(session: Session, problem: Problem, iterations: int, keep: bool = False) -> Mode:
    model = problem.model
    held_out = _held_out_rows(problem, session.run) if has_noise(model) else []
    problems = [problem, *(problem.rows(np.setdiff1d(np.arange(problem.n_rows), rows)) for rows in held_out)]
    log_scales = lasting_scales(problem)
    points = [adam_starts(part, session.run, 1, log_scales)[0] for part in problems]

    def cross_validate_noise() -> HeldOut:
        outputs = [HeldOut.of(problem.rows(rows), point[None]).outputs for rows, point in zip(held_out, points[1:])]
        unseen = HeldOut(problem.rows(np.concatenate(held_out)), np.concatenate(outputs, axis=2))
        noise = unseen.refitted(points[0][None])[0, model.noise]
        for point in points:
            point[model.noise] = noise
        return unseen

    # A fit depends on the noise and the noise on the fit; two rounds settle both.
    for last_round in (False, True) if held_out else (True,):
        if held_out:
            cross_validate_noise()
        coordinates = Coordinates(model, held_scales=log_scales, held_noise=points[0][model.noise].copy())
        calls = [
            session.call(
                "optimize",
                keep=keep and last_round and part is problem,
                data=session.write(coordinates.data(part)),
                inits=session.write(coordinates.to_stan(point)),
                **optimiser_arguments(iterations),
            )
            for part, point in zip(problems, points)
        ]
        for point, outputs in zip(points, session.make(calls, "L-BFGS", len(calls) * iterations)):
            if outputs and len(outputs[0].values):
                point[:] = coordinates.from_stan(outputs[0])[-1]
    unseen = cross_validate_noise() if held_out else None
    return Mode(points[0], coordinates, "Convergence detected" in read_console(calls[0].folder), unseen)


def in_posterior_units(mode: Mode, problem: Problem) -> Coordinates:
    return replace(mode.coordinates, weight_unit=posterior_sds(problem, mode.theta))


def _held_out_rows(problem: Problem, run: Run) -> list[np.ndarray]:
    """Enough folds to measure the noise on. Copies of a row share a fold, or they would flatter it."""
    random, features = run.random(Purpose.HELD_OUT), problem.data.features
    x = features.x.matrix if features.level is None else np.column_stack([features.x.matrix, features.level * 1e-9])
    rows_and_targets = np.column_stack([x, np.nan_to_num(problem.data.target.values)])
    group = np.unique((rows_and_targets * random.random(rows_and_targets.shape[1])).sum(axis=1), return_inverse=True)[1]
    fold = random.permutation(group.max() + 1)[group] % _FOLDS
    remoteness = np.abs(x).max(axis=1)
    fold[remoteness > np.quantile(remoteness, _REMOTE, method="higher")] = -1
    folds = [rows for index in range(_FOLDS) if len(rows := np.flatnonzero(fold == index))]
    return folds[: -(-_ENOUGH_HELD_OUT * _FOLDS // problem.n_rows)]
