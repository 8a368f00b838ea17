"""Unadjusted microcanonical Langevin Monte Carlo (Robnik and Seljak), as an ensemble of
warm-started chains (Sommer et al. 2025)."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnnbench.inference.ensemble import Schedule, run_chains
from bnnbench.inference.protocol import Method, Run, check_storage, draws_to_keep, given
from bnnbench.inference.warm_start import held_scales, step_variances, warm_start
from bnnbench.model.arrays import Array
from bnnbench.model.engine import Engine
from bnnbench.model.network import Problem
from bnnbench.model.posterior import Posterior

_UNDONE_ABOVE = 1e3  # a step's squared energy error, as a multiple of the target


@dataclass(frozen=True)
class MCLMC(Method):
    """Microcanonical Langevin chains on all rows: fast, and biased by their step size.

    Each of `chains` takes `warm_start` Adam steps and then `steps` of its own, and keeps `draws`
    from the second half. The step size adapts until the energy error's variance per dimension is
    `energy_variance`; a smaller value means less bias and slower movement.
    """

    name = "mclmc"
    kind = "biased"

    chains: int = 8
    steps: int | None = None
    draws: int | None = None
    warm_start: int = 400
    energy_variance: float | None = None

    @classmethod
    def fast(cls) -> "MCLMC":
        """A short run, for a good ensemble in a second or two."""
        return cls(chains=8, steps=3000, draws=25, warm_start=300, energy_variance=0.01)

    def for_problem(self, problem: Problem) -> "MCLMC":
        steps = given(self.steps, int(np.clip(3e11 // problem.gradient_cost // 100 * 100, 1000, 10_000)))
        draws = given(self.draws, draws_to_keep(problem, 50 if problem.network.hidden else 250, 10))
        check_storage(problem, self.chains * draws)
        # The step's bias costs in proportion to the weights a row, so larger tables can afford a bolder one.
        bold = np.clip(0.01 * (problem.n_rows / problem.network.n_weights) ** 1.5, 1e-3, 0.1)
        variance = given(self.energy_variance, float(f"{bold:.2g}") if problem.network.hidden else 5e-4)
        return replace(self, steps=steps, draws=draws, energy_variance=variance)

    def fit(self, problem: Problem, run: Run) -> Posterior:
        assert self.steps
        chains = run_chains(self.sample, problem, run, "MCLMC", self.chains, self.warm_start + self.steps)
        return self._posterior(
            chains.values["draws"],
            log_density=chains.values["log_density"],
            cut_short=chains.cut_short,
            facts={"step size": float(np.median(chains.values["step_size"]))},
        )

    def sample(self, engine: Engine, schedule: Schedule) -> dict[str, np.ndarray]:
        assert self.steps and self.draws and self.energy_variance
        get = engine.arrays.get
        chains = _Dynamics(engine, warm_start(engine, schedule, self.warm_start, held_scales(engine.network)))
        draws: list[np.ndarray] = []
        densities, retuned = [], 0
        for done in schedule.phase(self.steps):
            # Bolder steps at first, to cover ground while the bias does not yet matter.
            chains.step(self.energy_variance * 10 ** max(0.0, 1 - 2 * done))
            if done < 0.45 and int(20 * done) > retuned:
                retuned = int(20 * done)
                chains.retune_metric()
            if (2 * done - 1) * self.draws >= len(draws) + 1:
                draws.append(get(chains.theta))
                densities.append(get(chains.density))
        return {
            "draws": np.stack(draws, axis=1),
            "log_density": np.stack(densities, axis=1),
            "step_size": chains.step_size[:, None],
            "variance": chains.variance,
        }


class _Dynamics:
    """Chains that move at unit speed in the metric's coordinates, each with its own step size."""

    density: Array
    _force: Array

    def __init__(self, engine: Engine, theta: Array) -> None:
        self._engine, self._arrays, self._xp = engine, engine.arrays, engine.arrays.xp
        self._dimension = theta.shape[1]
        self.theta = theta
        self.variance = step_variances(engine, theta)
        self._set_metric()
        self._velocity = self._unit(self._arrays.normal(*theta.shape))
        self.step_size = np.full(len(theta), 0.01 * math.sqrt(self._dimension))
        self._error_sum, self._error_weight = self.step_size**-6, np.ones(len(theta))

    def retune_metric(self) -> None:
        self.variance = np.sqrt(self.variance * step_variances(self._engine, self.theta))
        self._set_metric()

    def step(self, energy_variance: float) -> None:
        """One isokinetic leapfrog step, then a partial refreshment of the velocity."""
        xp, column = self._xp, self._column
        velocity, first_gain = self._turn(self._velocity, self._force)
        theta = self.theta + column(self.step_size) * self._scale * velocity
        density, force = self._engine.gradient(theta)
        force *= self._scale
        velocity, second_gain = self._turn(velocity, force)
        error = first_gain + second_gain - self._arrays.get(density - self.density)
        ratio = error**2 / (self._dimension * energy_variance)
        sound = ratio < _UNDONE_ABOVE  # false for NaN too
        if not sound.all():
            keep = column(sound) > 0
            theta, force = xp.where(keep, theta, self.theta), xp.where(keep, force, self._force)
            velocity = xp.where(keep, velocity, -self._velocity)
            density = xp.where(keep[:, 0], density, self.density)
        self.theta, self.density, self._force = theta, density, force

        length = (2 if self._engine.network.hidden else 1) * math.sqrt(self._dimension)  # that the velocity lasts
        noise = self._arrays.normal(*theta.shape)
        noise *= column(np.sqrt(np.expm1(2 * np.minimum(self.step_size / length, 5)) / self._dimension))
        self._velocity = self._unit(velocity + noise)
        self._adapt(ratio, sound)

    def _turn(self, velocity: Array, force: Array) -> tuple[Array, np.ndarray]:
        """Half a step's turn towards the force, and the kinetic energy that it gains."""
        get, dot = self._arrays.get, self._xp.linalg.vecdot
        strength = np.sqrt(get(dot(force, force)).astype(float)) + 1e-30
        aligned = np.clip(get(dot(force, velocity)) / strength, -1, 1)
        angle = 0.5 * self.step_size * strength / (self._dimension - 1)
        decay = np.exp(-angle)
        norm = 1 + aligned + (1 - aligned) * decay**2
        pull = (1 - decay) * (1 + decay + aligned * (1 - decay)) / (strength * norm)
        turned = self._column(pull) * force
        turned += self._column(2 * decay / norm) * velocity
        return turned, (self._dimension - 1) * (angle + np.log(norm / 2))

    def _adapt(self, ratio: np.ndarray, sound: np.ndarray) -> None:
        """The squared energy error grows as the sixth power of the step: average its coefficient."""
        ratio = np.where(sound, ratio, _UNDONE_ABOVE) + 1e-8
        trust = np.exp(-0.5 * (np.log(ratio) / 9) ** 2)  # the law holds best near the target
        self._error_sum = 0.987 * self._error_sum + trust * ratio / self.step_size**6
        self._error_weight = 0.987 * self._error_weight + trust
        wanted = (self._error_sum / self._error_weight) ** (-1 / 6)
        self.step_size = np.clip(wanted, 1e-9, math.sqrt(self._dimension))

    def _set_metric(self) -> None:
        self._scale = self._arrays.put(np.sqrt(self.variance))
        self.density, self._force = self._engine.gradient(self.theta)
        self._force *= self._scale

    def _column(self, by_chain: np.ndarray) -> Array:
        return self._arrays.put(by_chain[:, None])

    def _unit(self, vectors: Any) -> Array:
        vectors /= self._xp.sqrt(self._xp.linalg.vecdot(vectors, vectors))[:, None]
        return vectors
