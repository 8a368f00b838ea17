"""Stochastic-gradient Hamiltonian Monte Carlo (Chen, Fox and Guestrin 2014), with each parameter's
step scaled by its gradient noise (Springenberg et al. 2016), as an ensemble of warm-started chains."""

from dataclasses import dataclass, replace

import numpy as np

from bnnbench.inference.ensemble import Schedule, run_chains
from bnnbench.inference.protocol import Method, Run, check_storage, draws_to_keep, given
from bnnbench.inference.warm_start import lasting_scales, warm_start
from bnnbench.model.engine import Engine
from bnnbench.model.network import Problem, row_cost
from bnnbench.model.posterior import Posterior
from bnnbench.runtime.errors import check_positive


@dataclass(frozen=True)
class SGHMC(Method):
    """Chains on minibatches, for tables too large to pass over at every step. Biased.

    Each of `chains` takes `warm_start` Adam steps and then `steps` of its own, of `batch_size` rows
    each, and keeps `draws` from the second half. `step_size` is in units of the gradient's noise.
    """

    name = "sghmc"
    kind = "biased"

    chains: int = 4
    steps: int | None = None
    draws: int | None = None
    warm_start: int | None = None
    batch_size: int = 512
    step_size: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("SGHMC's step_size", self.step_size, below=0.7)

    def for_problem(self, problem: Problem) -> "SGHMC":
        step_cost = min(self.batch_size, problem.n_rows) * row_cost(problem.network)
        wanted = max(
            4000, (800 if problem.network.hidden else 40) * problem.n_rows // self.batch_size
        )  # so many passes
        affordable = int(np.clip(4e11 // step_cost, 2000, wanted)) // 200 * 100
        draws = given(self.draws, draws_to_keep(problem, 25 if problem.network.hidden else 250, 8))
        check_storage(problem, self.chains * draws)
        return replace(
            self,
            steps=given(self.steps, affordable),
            warm_start=given(self.warm_start, affordable),
            draws=draws,
        )

    def fit(self, problem: Problem, run: Run) -> Posterior:
        assert self.steps and self.warm_start
        steps = self.warm_start + self.steps
        chains = run_chains(self._sample, problem, run, "SGHMC", self.chains, steps, self.batch_size)
        return self._posterior(chains.values["draws"], cut_short=chains.cut_short)

    def _sample(self, engine: Engine, schedule: Schedule) -> dict[str, np.ndarray]:
        assert self.steps and self.warm_start and self.draws
        arrays, xp = engine.arrays, engine.arrays.xp
        theta = warm_start(engine, schedule, self.warm_start, lasting_scales(engine.problem, least=3))
        from_data, from_prior = engine.curvature(theta)
        # A minibatch's gradient is noisier than the posterior's own by this factor.
        noise_factor = engine.problem.n_rows / (engine.batch_size or engine.problem.n_rows)
        square, floor = arrays.put(noise_factor * from_data), arrays.put(from_prior)
        momentum = xp.zeros_like(theta)
        friction = 2 * self.step_size**2  # the least that absorbs the gradient's noise, with a margin
        draws: list[np.ndarray] = []
        for done in schedule.phase(self.steps):
            gradient = engine.gradient(theta)[1]
            square += 0.005 * (gradient * gradient - square)
            step = self.step_size / xp.sqrt(square + floor)
            gradient *= step
            # The gradient's own noise supplies part of the heat that friction takes away.
            heat = friction * (2 - friction) - (step * step * square if engine.batch_size else 0 * step)
            momentum *= 1 - friction
            momentum += gradient
            momentum += xp.sqrt(heat) * arrays.normal(*theta.shape)
            theta += step * momentum
            if (2 * done - 1) * self.draws >= len(draws) + 1:
                draws.append(arrays.get(theta))
        return {"draws": np.stack(draws, axis=1)}
