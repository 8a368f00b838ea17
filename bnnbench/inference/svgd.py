"""SVGD on a model's posterior, with minibatches."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bnnbench.engine.density import Engine
from bnnbench.engine.noise import new_stream
from bnnbench.inference.budgets import SECOND, check_storage, engine_cost
from bnnbench.inference.held_out_noise import HeldOut, has_noise
from bnnbench.inference.pace import open_engine
from bnnbench.inference.protocol import Method, Purpose, Run, given
from bnnbench.inference.starts import applied_per_stored, lasting_scales, random_start
from bnnbench.inference.stein import RMSProp, svgd
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.runtime.progress import progress_bar
from bnnbench.runtime.threads import one_blas_thread

MOST_PARTICLES = 5000
_WORKING_COPIES = 8  # of the particles, during a step
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 500
_WORTH_THREADS = 3e-4 * SECOND  # for all the particles' gradients: less would not repay waking a thread
# The rate falls over the last quarter, or the particles would be left jittering with the last minibatch.
_SLOWING_SHARE, _LAST_RATE = 0.25, 0.02
_FASTEST = 20.0  # times the rate, for a weight whose prior scales it far down
# A few particles act as an optimiser, and would follow a network's log scales to a degenerate mode.
# So those may move only this far: further if there is one for all the weights, since it cannot go to the data.
_SHARED_TRAVEL, _OWN_TRAVEL = 2.0, 0.7


@dataclass(frozen=True)
class SVGD(Method):
    """Stein variational gradient descent: interacting particles, moved on minibatches.

    `rate` is RMSProp's. A regression keeps a tenth of its rows (at most 500) out of the fit and
    measures the noise on those, with its uncertainty. The particles are kept at each step in `checkpoints`, for the
    estimator's `trace`. With many parameters the particles spread far less than the posterior.
    """

    name = "svgd"
    kind = "approximation"
    _LEAST: ClassVar[dict[str, int]] = {"particles": 2}

    particles: int | None = None
    steps: int | None = None
    batch_size: int = 100
    rate: float | None = None
    checkpoints: tuple[int, ...] = ()

    def for_problem(self, problem: Problem) -> "SVGD":
        is_linear = problem.model.is_linear
        particles = given(self.particles, 100 if is_linear else 20)
        if particles > MOST_PARTICLES:
            raise ValueError(f"SVGD compares every pair of particles, so its limit is 5,000, not {particles:,}.")
        check_storage(problem, particles * (_WORKING_COPIES + len(self.checkpoints)))
        steps, rate = given(self.steps, 4000), given(self.rate, 0.01 if is_linear else 0.005)
        return replace(self, particles=particles, steps=steps, rate=rate, checkpoints=tuple(self.checkpoints))

    def fit(self, problem: Problem, run: Run) -> Posterior:
        assert self.particles and self.steps
        model, steps, development = problem.model, self.steps, None
        if has_noise(model):
            order = run.random(Purpose.HELD_OUT).permutation(problem.n_rows)
            held_out, kept = np.split(order, [int(np.clip(_HELD_OUT_SHARE * problem.n_rows, 1, _MOST_HELD_OUT))])
            development, problem = problem.rows(held_out), problem.rows(kept)
        began, engine, log_scales = (
            time.time(),
            open_engine(problem, run.device, self.batch_size),
            lasting_scales(problem),
        )

        def as_draws(particles: np.ndarray) -> np.ndarray:
            theta = engine.get(particles).astype(float)
            if development is None:
                return theta[None]
            unseen = HeldOut.of(development, theta)
            return unseen.with_doubt(unseen.refitted(theta))[None]

        start = engine.put(random_start(model, log_scales, self.particles, run.random(Purpose.STARTS)))
        checkpoints = {0: as_draws(start)} if 0 in self.checkpoints else {}
        full_rate = engine.put(self._rates(problem, log_scales))
        optimiser, reached = RMSProp(full_rate), 0

        def after(step: int, particles: np.ndarray) -> bool:
            nonlocal reached
            reached = step
            advance(1)
            optimiser.rate = full_rate * min(1.0, _LAST_RATE + (1 - step / steps) / _SLOWING_SHARE)
            if step in self.checkpoints:
                checkpoints[step] = as_draws(particles)
            return run.deadline is not None and time.time() > run.deadline

        with progress_bar("SVGD", steps, run.verbose) as advance, self._gradient(problem, engine, run) as gradient:
            gradient(start)  # this compiles
            run = run.delayed(compile_seconds := time.time() - began)
            particles = svgd(gradient, start, steps, optimiser=optimiser, callback=after)
        return self._posterior(
            as_draws(particles), cut_short=reached < steps, checkpoints=checkpoints, compile_seconds=compile_seconds
        )

    def _rates(self, problem: Problem, log_scales: np.ndarray) -> np.ndarray:
        """Steps are sized for the weights as applied, and for log precisions, which are -2 log sd."""
        assert self.rate and self.steps
        model, rates = problem.model, np.full(problem.model.n_parameters, 0.5 * self.rate)
        rates[model.weights] = self.rate * np.minimum(1 / applied_per_stored(model, log_scales), _FASTEST)
        if not model.is_linear:
            rates[model.scales] = (_OWN_TRAVEL if model.prior.learns_columns else _SHARED_TRAVEL) / self.steps
        return rates

    @contextmanager
    def _gradient(self, problem: Problem, engine: Engine, run: Run) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
        """The particles' gradients on one shared minibatch: each thread draws it from its own copy of one stream."""
        assert self.particles
        is_large = engine.is_threaded and self.particles * engine_cost(problem, self.batch_size) > _WORTH_THREADS
        ends = np.linspace(0, self.particles, min(run.n_jobs if is_large else 1, self.particles) + 1).astype(int)
        stream = new_stream(run.random(Purpose.MINIBATCHES))
        shares = [(slice(*span), engine.density(), stream.copy()) for span in zip(ends, ends[1:])]  # noqa: RUF007
        gradients = engine.put(np.zeros((self.particles, problem.model.n_parameters)))

        def gradient(particles: np.ndarray) -> np.ndarray:
            calls = [(density, particles[own], gradients[own], stream) for own, density, stream in shares]
            others = [threads.submit(engine.gradients, *call) for call in calls[1:]]
            engine.gradients(*calls[0])
            for other in others:
                other.result()
            return gradients

        with one_blas_thread(), ThreadPoolExecutor(run.n_jobs) as threads:
            yield gradient
