"""The posterior mode by Stan's L-BFGS, which L-BFGS, ADVI, Pathfinder and Laplace all start from.

The prior's scales are held fixed and the noise at its cross-validated value, because a joint mode
would shrink the network to zero or interpolate the rows.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bnnbench.inference.ensemble import Schedule, run_chains
from bnnbench.inference.held_out_noise import outputs_on, refit_noise
from bnnbench.inference.protocol import Run
from bnnbench.inference.stan_method import Session
from bnnbench.inference.warm_start import lasting_scales, warm_start
from bnnbench.model.arrays import Arrays
from bnnbench.model.engine import Engine
from bnnbench.model.network import Problem
from bnnbench.stan.coordinates import Coordinates
from bnnbench.stan.output import read_console

_FOLDS, _ENOUGH_HELD_OUT = 5, 2000
_BATCH_SIZE = 256  # for the warm start of a large table


@dataclass(frozen=True)
class Mode:
    theta: np.ndarray  # with the noise as finally measured
    coordinates: Coordinates  # with the noise as it was held
    converged: bool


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
    return int(np.clip(4e10 // problem.gradient_cost, 30, 1000))


def adam_starts(
    problem: Problem, run: Run, count: int, log_scales: np.ndarray, label: str = "Warm start"
) -> np.ndarray:
    batch_size = _BATCH_SIZE if problem.gradient_cost > 2e7 else None
    steps = 400 if batch_size is None else int(np.clip(20 * problem.n_rows // batch_size, 2000, 4000))
    chains = run_chains(partial(_adam, steps, log_scales), problem, run, label, count, steps, batch_size)
    return chains.values["theta"].astype(float)


def _adam(steps: int, log_scales: np.ndarray, engine: Engine, schedule: Schedule) -> dict[str, np.ndarray]:
    return {"theta": engine.arrays.get(warm_start(engine, schedule, steps, log_scales))}


def posterior_sds(problem: Problem, theta: np.ndarray) -> np.ndarray:
    """Each weight's rough posterior sd with the others fixed."""
    engine = Engine(problem, Arrays(), 1, batch_size=10_000)
    from_data, from_prior = engine.curvature(engine.arrays.put(theta[None]))
    return (from_data + from_prior)[0, problem.network.weights] ** -0.5


def find_mode(session: Session, problem: Problem, iterations: int, keep: bool = False) -> Mode:
    network = problem.network
    held_out = _held_out_rows(problem, session.run) if network.likelihood.noise_names else []
    problems = [problem, *(problem.rows(np.setdiff1d(np.arange(problem.n_rows), rows)) for rows in held_out)]
    log_scales = lasting_scales(problem)
    points = [adam_starts(part, session.run, 1, log_scales)[0] for part in problems]

    def cross_validate_noise() -> None:
        outputs = [outputs_on(problem.rows(rows), point[None]) for rows, point in zip(held_out, points[1:])]
        unseen = problem.rows(np.concatenate(held_out))
        log_noise = refit_noise(unseen, np.concatenate(outputs, axis=2), points[0][None, network.noise])
        for point in points:
            point[network.noise] = log_noise[0]

    # A fit depends on the noise and the noise on the fit; two rounds settle both.
    for last_round in (False, True) if held_out else (True,):
        if held_out:
            cross_validate_noise()
        coordinates = Coordinates(network, held_scales=log_scales, held_noise=points[0][network.noise].copy())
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
    if held_out:
        cross_validate_noise()
    return Mode(points[0], coordinates, "Convergence detected" in read_console(calls[0].folder))


def in_posterior_units(mode: Mode, problem: Problem) -> Coordinates:
    return replace(mode.coordinates, weight_unit=posterior_sds(problem, mode.theta))


def _held_out_rows(problem: Problem, run: Run) -> list[np.ndarray]:
    """Enough folds to measure the noise on. Copies of a row share a fold, or they would flatter it."""
    fingerprint = (problem.x * run.random("fingerprint").random(problem.x.shape[1])).sum(axis=1)
    group = np.unique(fingerprint + 1j * problem.y, return_inverse=True)[1]
    fold = run.random("folds").permutation(group.max() + 1)[group] % _FOLDS
    # The remotest rows are never held out: an error there is one of extrapolation, not noise.
    remoteness = np.abs(problem.x).max(axis=1)
    fold[remoteness > np.quantile(remoteness, 0.98, method="higher")] = -1
    folds = [rows for index in range(_FOLDS) if len(rows := np.flatnonzero(fold == index))]
    return folds[: -(-_ENOUGH_HELD_OUT * _FOLDS // problem.n_rows)]
