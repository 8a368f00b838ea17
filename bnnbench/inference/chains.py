"""One chain of a sampler, taken through one round: it first adapts, and then keeps draws with its tuning frozen."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from bnnbench.engine.compiled import one_pass
from bnnbench.engine.density import Density
from bnnbench.engine.noise import new_stream
from bnnbench.inference.budgets import engine_cost
from bnnbench.inference.pace import Pace, open_engine, side_by_side
from bnnbench.inference.protocol import Purpose, Run
from bnnbench.inference.warm_start import Adam
from bnnbench.model.model import Problem
from bnnbench.runtime.progress import Advance, ignore_progress

State = TypeVar("State", bound=NamedTuple)

_FIRST_ADAPTING, _LATER_ADAPTING = 0.5, 0.2  # shares of a round


class Sampler(ABC, Generic[State]):
    """It sees only a density. A state is a tuple of arrays that starts with the position, and is changed in place."""

    state_type: type[State]

    @abstractmethod
    def init(self, position: np.ndarray, stream: np.ndarray) -> State:
        """Its vectors are float32, and it has a (1,) `log_likelihood` to which each step adds."""

    @abstractmethod
    def adapt(self, state: State, density: Density, steps: int, before: float, after: float) -> None:
        """Take steps while tuning, from and to these shares of the first round's tuning. Later, both are 1."""

    @abstractmethod
    def step(self, state: State, density: Density, steps: int) -> None:
        """Take steps with the tuning frozen."""


@one_pass()
def average_square(square: np.ndarray, gradient: np.ndarray, share: float) -> None:
    """The running mean of the squared gradient, from which a sampler takes its metric."""
    square[:] = square + share * (gradient * gradient - square)


@dataclass(frozen=True)
class Draw:
    step: int
    position: np.ndarray
    fit: float  # the mean log likelihood a row, over the steps since the last draw
    log_density: float | None


@dataclass(frozen=True)
class Chain:
    """A chain at rest: plain arrays, which can be saved or sent to another machine."""

    number: int
    state: dict[str, np.ndarray] | None = None  # before its warm start, it has none
    steps: int = 0
    draws: tuple[Draw, ...] = ()  # from its last round
    cut_short: bool = False


@dataclass(frozen=True)
class Recipe:
    """All that decides how a chain moves."""

    problem: Problem
    sampler: Sampler[Any]
    batch_size: int | None
    start_scales: np.ndarray
    warm_start: int


class Runner:
    """An engine on this machine, and a density for each chain. Making it compiles whatever is not in the cache."""

    def __init__(self, recipe: Recipe, run: Run) -> None:
        began, self._recipe, problem = time.time(), recipe, recipe.problem
        self._engine = open_engine(problem, run.device, recipe.batch_size)
        self._adam, self._densities = Adam(problem, recipe.start_scales, self._engine), {0: self._engine.density()}
        self._adam.prepare(self._densities[0])
        idle = recipe.sampler.init(np.zeros(problem.model.n_parameters), new_stream(np.random.default_rng(0)))
        recipe.sampler.step(self._awake(idle._asdict()), self._densities[0], 0)
        self.compile_seconds = time.time() - began
        self.run, self._total_weight = run.delayed(self.compile_seconds), float(problem.data.weight.sum())

    def advance(self, chains: list[Chain], steps: int, draws: int, advance: Advance = ignore_progress) -> list[Chain]:
        recipe = self._recipe
        total, cost = (
            steps + recipe.warm_start * (chains[0].state is None),
            engine_cost(recipe.problem, recipe.batch_size),
        )
        return side_by_side(
            lambda chain, pace: self._round(chain, pace, steps, draws), chains, total, cost, self.run, advance
        )

    def _round(self, chain: Chain, pace: Pace, steps: int, n_draws: int) -> Chain:
        sampler, engine, is_first, at_rest = self._recipe.sampler, self._engine, chain.steps == 0, chain.state
        if chain.number not in self._densities:
            self._densities[chain.number] = engine.density()
        density = self._densities[chain.number]
        if at_rest is None:
            random = self.run.random(Purpose.STARTS, chain.number)
            at_rest = sampler.init(
                self._adam.run(density, self._recipe.warm_start, pace, random), new_stream(random)
            )._asdict()
        state, adapting = self._awake(at_rest), int(steps * (_FIRST_ADAPTING if is_first else _LATER_ADAPTING))
        for count, before, after in pace.phase(adapting):
            sampler.adapt(state, density, count, *((before, after) if is_first else (1.0, 1.0)))
        draws, ends = [], np.linspace(adapting, steps, min(n_draws, steps - adapting) + 1).round().astype(int).tolist()
        for start, end in pairwise(ends):
            taken, state.log_likelihood[0] = pace.taken, 0
            for count, _, _ in pace.phase(end - start, one_of=len(ends) - 1):
                sampler.step(state, density, count)
            fit = state.log_likelihood[0] / (pace.taken - taken) / self._total_weight
            log_density = float(state.log_density[0]) if hasattr(state, "log_density") else None
            draws.append(Draw(chain.steps + end, engine.get(state.position), fit, log_density))
        at_rest = {name: own if _stays(own) else engine.get(own) for name, own in state._asdict().items()}
        return Chain(chain.number, at_rest, chain.steps + steps, tuple(draws), pace.cut_short)

    def _awake(self, state: dict[str, np.ndarray]) -> Any:
        vectors = {name: own.copy() if _stays(own) else self._engine.put(own) for name, own in state.items()}
        return self._recipe.sampler.state_type(**vectors)


def advance_elsewhere(shared: tuple[Recipe, Run], chain: Chain, *, steps: int, draws: int, seconds: float) -> Chain:
    """On a cluster's worker, whose clock may differ from ours."""
    recipe, run = shared
    run = replace(run, n_jobs=1, deadline=run.deadline and time.time() + seconds)
    return Runner(recipe, run).advance([chain], steps, draws)[0]


def _stays(values: np.ndarray) -> bool:
    """A state's scalars and its stream stay in NumPy, wherever its vectors go."""
    return isinstance(values, np.ndarray) and values.dtype != np.float32
