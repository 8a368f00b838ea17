"""Stochastic-gradient Hamiltonian Monte Carlo (Chen, Fox and Guestrin 2014), with each parameter's
step scaled by its gradient noise (Springenberg et al. 2016), as an ensemble of warm-started chains."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bnnbench.engine.compiled import compiled, one_pass
from bnnbench.engine.density import Density, choose_rows, evaluate
from bnnbench.engine.noise import fill_normal
from bnnbench.inference.budgets import affordable, check_storage, draws_to_keep, engine_cost
from bnnbench.inference.chains import Sampler, average_square
from bnnbench.inference.ensemble import Ensemble
from bnnbench.inference.protocol import given
from bnnbench.inference.starts import lasting_scales
from bnnbench.model.model import Problem
from bnnbench.runtime.errors import check_positive

_DRAWS, _LINEAR_DRAWS, _FEWEST_DRAWS = 25, 250, 8  # a chain's
# Budgets: so many passes over the rows, or roughly so many seconds of one core if that is less.
_WARM_START, _LINEAR_WARM_START, _FIRST_ROUND, _CAP = (400, 18), (20, 18), (20, 10), (4000, 42)
_LEAST_SCALE = 3  # on the prior's usual scales: with this many rows, a tight prior only slows the warm start


@dataclass(frozen=True)
class SGHMC(Ensemble):
    """Chains on minibatches, for tables too large to pass over at every step. Biased.

    Each of `chains` takes `warm_start` Adam steps and then `steps` of its own, of `batch_size` rows
    each, and keeps `draws` from the later ones. With no `steps`, the chains run until the predictions
    settle, or to a cap that follows from the sizes. `step_size` is in units of the gradient's noise.
    """

    name = "sghmc"

    chains: int = 4
    steps: int | None = None
    draws: int | None = None
    warm_start: int | None = None
    batch_size: int = 512
    step_size: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("SGHMC's step_size", self.step_size, below=0.7)

    @property
    def rows_a_step(self) -> int:
        return self.batch_size

    def for_problem(self, problem: Problem) -> "SGHMC":
        is_linear = problem.model.is_linear
        draws = given(
            self.draws,
            draws_to_keep(problem, _LINEAR_DRAWS if is_linear else _DRAWS, _FEWEST_DRAWS, self.chains // 4 or 1),
        )
        check_storage(problem, self.chains * draws)
        return replace(
            self,
            warm_start=given(
                self.warm_start, self._passes(problem, *(_LINEAR_WARM_START if is_linear else _WARM_START))
            ),
            draws=draws,
        )

    def step_range(self, problem: Problem) -> tuple[int, int]:
        return self._passes(problem, *_FIRST_ROUND), self._passes(problem, *_CAP)

    def start_scales(self, problem: Problem) -> np.ndarray:
        return lasting_scales(problem, least=_LEAST_SCALE)

    def sampler(self, problem: Problem) -> "Momentum":
        return Momentum(self.step_size, has_noise=self.batch_size < problem.n_rows)

    def _passes(self, problem: Problem, passes: int, seconds: float) -> int:
        cost = self.chains * engine_cost(problem, self.batch_size)
        return affordable(seconds, cost, 1000, max(2000, passes * problem.n_rows // self.batch_size // 100 * 100))


_SQUARE_MEMORY = 200  # steps in the squared gradient's running mean
_FIRST_LOOKS = 20  # gradients taken to start that mean, before anything moves
_LARGEST_PUSH = 10.0  # in sds of the gradient's noise: a frozen metric must survive a unit that wakes up


class State(NamedTuple):
    position: np.ndarray
    momentum: np.ndarray
    square: np.ndarray
    gradient: np.ndarray
    noise: np.ndarray
    stream: np.ndarray
    log_likelihood: np.ndarray  # this and the count hold one float64 each
    steps: np.ndarray


@dataclass(frozen=True)
class Momentum(Sampler[State]):
    state_type = State

    step_size: float
    has_noise: bool  # whether the gradient is a minibatch's

    def init(self, position: np.ndarray, stream: np.ndarray) -> State:
        vectors = [np.full(len(position), value, np.float32) for value in (position, 0, 0, 0, 0)]
        return State(*vectors, stream, np.zeros(1), np.zeros(1))  # type: ignore[call-arg]

    def adapt(self, state: State, density: Density, steps: int, before: float, after: float) -> None:
        _advance(state, density, steps, float(self.step_size), float(self.has_noise), True)

    def step(self, state: State, density: Density, steps: int) -> None:
        _advance(state, density, steps, float(self.step_size), float(self.has_noise), False)


@compiled
def _advance(state: State, density: Density, steps: int, size: float, has_noise: float, is_adapting: bool) -> None:
    for _ in range(steps):
        choose_rows(density, state.stream)
        state.log_likelihood[0] += evaluate(density, state.position, state.gradient)[1]
        if is_adapting or state.steps[0] < _FIRST_LOOKS:
            state.steps[0] += 1
            average_square(state.square, state.gradient, 1 / min(state.steps[0], _SQUARE_MEMORY))
        if state.steps[0] >= _FIRST_LOOKS:
            fill_normal(state.noise, state.stream)
            _move(state.position, state.momentum, state.gradient, state.square, state.noise, size, has_noise)


@one_pass()
def _move(
    position: np.ndarray,
    momentum: np.ndarray,
    gradient: np.ndarray,
    square: np.ndarray,
    noise: np.ndarray,
    size: float,
    has_noise: float,
) -> None:
    friction = 2 * size * size  # the least that absorbs the gradient's noise, with a margin
    per_sd = 1 / (1 + square).sqrt()
    # The gradient's own noise supplies part of the heat that friction takes away.
    heat = friction * (2 - friction) - has_noise * size * size * square * per_sd * per_sd
    push = (gradient * per_sd).clamp(-_LARGEST_PUSH, _LARGEST_PUSH)
    momentum[:] = (1 - friction) * momentum + size * push + heat.sqrt() * noise
    position[:] = position + size * per_sd * momentum
