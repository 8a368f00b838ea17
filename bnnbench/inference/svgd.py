"""SVGD on a network's posterior, with minibatches."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bnnbench.inference.ensemble import group_sizes
from bnnbench.inference.held_out_noise import outputs_on, refit_noise
from bnnbench.inference.protocol import Method, Run, check_storage, given
from bnnbench.inference.stein import RMSProp, svgd
from bnnbench.inference.warm_start import lasting_scales, random_start, stored_per_applied
from bnnbench.model.arrays import Array, arrays_on
from bnnbench.model.engine import Engine
from bnnbench.model.network import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.runtime.progress import progress_bar
from bnnbench.runtime.threads import one_blas_thread

_SCALE_TRAVEL = {"gamma": 2.0, "hierarchical": 0.7}  # the furthest that a network's log scales may move


@dataclass(frozen=True)
class SVGD(Method):
    """Stein variational gradient descent: interacting particles, moved on minibatches.

    `rate` is RMSProp's. A regression keeps a tenth of its rows (at most 500) out of the fit and
    measures the noise on those. The particles are kept at each step in `checkpoints`, for the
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
        is_network = bool(problem.network.hidden)
        particles = given(self.particles, 20 if is_network else 100)
        if particles > 5000:
            raise ValueError(f"SVGD compares every pair of particles, so its limit is 5,000, not {particles:,}.")
        check_storage(problem, particles * (8 + len(self.checkpoints)))
        steps, rate = given(self.steps, 4000), given(self.rate, 0.005 if is_network else 0.01)
        return replace(self, particles=particles, steps=steps, rate=rate, checkpoints=tuple(self.checkpoints))

    def fit(self, problem: Problem, run: Run) -> Posterior:
        assert self.particles and self.steps and self.rate
        network, arrays = problem.network, arrays_on(run.device)
        development = None
        if network.likelihood.noise_names:
            order = run.random("development").permutation(problem.n_rows)
            held_out, kept = np.split(order, [int(np.clip(problem.n_rows // 10, 1, 500))])
            development, problem = problem.rows(held_out), problem.rows(kept)

        def as_draws(particles: Array) -> np.ndarray:
            theta = arrays.get(particles)
            if development is not None:
                outputs = outputs_on(development, theta)
                theta[:, network.noise] = refit_noise(development, outputs, theta[:, network.noise])
            return theta[None]

        log_scales = lasting_scales(problem)
        start = arrays.put(random_start(network, log_scales, self.particles, run.random("start")))
        checkpoints = {0: as_draws(start)} if 0 in self.checkpoints else {}
        # Steps are sized for the weights as applied, and for log precisions, which are -2 log sd.
        rate = self.rate * stored_per_applied(network, log_scales)
        rate[network.n_weights :] *= 0.5
        if network.hidden:
            # A few particles act as an optimiser, and would follow the scales to a degenerate mode.
            rate[network.scales] = _SCALE_TRAVEL.get(network.prior_name, 0) / self.steps
        full_rate = arrays.put(rate)
        optimiser, reached = RMSProp(full_rate), 0

        with (
            progress_bar("SVGD", self.steps, run.verbose) as advance,
            self._gradient(problem, run) as gradient,
        ):

            def after(step: int, particles: Array) -> bool:
                nonlocal reached
                reached = step
                advance(1)
                # Constant steps would leave the particles jittering with the last minibatch.
                optimiser.rate = full_rate * min(1.0, 0.02 + 4 * (1 - step / (self.steps or 1)))
                if step in self.checkpoints:
                    checkpoints[step] = as_draws(particles)
                return run.deadline is not None and time.time() > run.deadline

            particles = svgd(gradient, start, self.steps, optimiser=optimiser, callback=after)
        return self._posterior(as_draws(particles), cut_short=reached < self.steps, checkpoints=checkpoints)

    @contextmanager
    def _gradient(self, problem: Problem, run: Run) -> Iterator[Callable[[Array], Array]]:
        """The particles' gradients on one shared minibatch. They meet at every step, so the cores
        are shared by threads, not by workers."""
        assert self.particles
        sizes = group_sizes(problem, run, self.particles, min(self.batch_size, problem.n_rows), least=1)
        problem = replace(problem, x=problem.x.astype(np.float32, copy=False))  # one copy for all groups
        seed = int(run.random("minibatches").integers(2**63))
        engines = [Engine(problem, arrays_on(run.device, seed), size, self.batch_size) for size in sizes]
        ends = np.cumsum(sizes)

        def of_group(particles: Array, group: int) -> Array:
            return engines[group].gradient(particles[ends[group] - sizes[group] : ends[group]])[1]

        with one_blas_thread(), ThreadPoolExecutor(run.n_jobs) as threads:
            if len(sizes) == 1:
                yield lambda particles: of_group(particles, 0)
            else:
                groups = range(len(sizes))
                yield lambda particles: np.concatenate(list(threads.map(lambda g: of_group(particles, g), groups)))
