"""All that a sampler sees of a model: a log density and its gradient, on all rows or on a minibatch."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol, cast

import numpy as np
from numba.extending import overload, register_jitable

from bnnbench.engine.blocks import Blocks
from bnnbench.engine.compiled import compiled, one_pass
from bnnbench.engine.formulas import Stored, Traced
from bnnbench.engine.noise import fill_bits, new_stream
from bnnbench.engine.plan import buffer, lay_out, walk
from bnnbench.engine.recorder import Recorder
from bnnbench.model.maths import Maths
from bnnbench.model.model import Problem


class Density(Protocol):
    """For one thread at a time. Samplers go through the two functions below, which compile."""

    def choose_rows(self, stream: np.ndarray) -> None: ...

    def evaluate(self, position: np.ndarray, gradient: np.ndarray) -> tuple[float, float]: ...


def choose_rows(density: Density, stream: np.ndarray) -> None:
    """Draw a new minibatch, if the density takes them."""
    density.choose_rows(stream)


def evaluate(density: Density, position: np.ndarray, gradient: np.ndarray) -> tuple[float, float]:
    """The log posterior and the log likelihood, without constants. It overwrites `gradient` with the former's."""
    return density.evaluate(position, gradient)


class Engine(ABC):
    """Makes densities of one problem, and holds a sampler's float32 arrays where those densities want them."""

    is_threaded: bool  # whether chains gain from threads

    @abstractmethod
    def density(self) -> Density: ...

    @abstractmethod
    def put(self, values: np.ndarray) -> np.ndarray:
        """A float32 copy."""

    @abstractmethod
    def get(self, values: np.ndarray) -> np.ndarray:
        """A NumPy copy."""

    def gradients(self, density: Density, positions: np.ndarray, gradients: np.ndarray, stream: np.ndarray) -> None:
        """For (point, parameter) positions, on one minibatch."""
        _gradients(positions, gradients, np.empty(len(positions)), density, stream)


@compiled
def _gradients(
    positions: np.ndarray, gradients: np.ndarray, values: np.ndarray, density: Density, stream: np.ndarray
) -> None:
    choose_rows(density, stream)
    for point in range(len(positions)):
        values[point] = evaluate(density, positions[point], gradients[point])[0]


@one_pass()
def copy(target: np.ndarray, source: np.ndarray) -> None:
    target[:] = source


class _Plans(NamedTuple):
    gathering: np.ndarray
    before: np.ndarray
    each_block: np.ndarray
    after: np.ndarray
    position: np.ndarray
    gradient: np.ndarray
    totals: np.ndarray  # the log prior and the log likelihood
    chosen: np.ndarray
    n_blocks: int
    n_rows: int


@register_jitable
def _choose_rows(density, stream):  # type: ignore[no-untyped-def]
    if len(density.gathering):
        fill_bits(density.chosen, stream)
        for slot in range(len(density.chosen)):
            density.chosen[slot] = (np.int64(density.chosen[slot]) * density.n_rows) >> 32
        walk(density.gathering, density.n_blocks)


@register_jitable
def _evaluate(density, position, gradient):  # type: ignore[no-untyped-def]
    copy(density.position, position)
    density.totals[0] = density.totals[1] = 0.0
    walk(density.before, np.int64(1))
    walk(density.each_block, density.n_blocks)
    walk(density.after, np.int64(1))
    copy(gradient, density.gradient)
    return density.totals[0] + density.totals[1], density.totals[1]


overload(choose_rows, strict=False)(lambda density, stream: _choose_rows)
overload(evaluate, strict=False)(lambda density, position, gradient: _evaluate)


class CompiledEngine(Engine):
    is_threaded = True

    def __init__(self, problem: Problem, batch_size: int | None = None) -> None:
        self._problem = problem
        values_a_row = problem.data.features.x.values.shape[1] + 3 * sum(own.shape[1] for own in problem.model.layers)
        self._blocks = Blocks(problem.n_rows, batch_size, values_a_row)
        self._recorders: list[Recorder] = []  # their plans point into their buffers

    def density(self) -> Density:
        recorder, size, totals = Recorder(self._blocks), self._problem.model.n_parameters, np.zeros(2)
        position, gradient = buffer(size), recorder.once.cleared(size)
        xp, theta = cast(Maths, recorder), cast(np.ndarray, Stored(position, gradient, size, by_row=False))
        for part in self._problem.model.log_prior(xp, theta):
            recorder.add_up(cast(Traced, part), totals[:1])
        by_row = cast(Traced, self._problem.log_likelihood(xp, theta))
        recorder.add_up(by_row * recorder.column(self._blocks.worth), totals[1:])
        self._recorders.append(recorder)
        once, each_block = recorder.once, recorder.each_block
        plans = map(
            lay_out, (recorder.gathering, once.forward, each_block.forward + each_block.backward, once.backward)
        )
        sizes = self._blocks.count, self._blocks.n_rows
        return cast(Density, _Plans(*plans, position, gradient, totals, recorder.chosen.reshape(-1), *sizes))  # type: ignore[call-arg, arg-type]

    def log_densities(self, theta: np.ndarray) -> np.ndarray:
        values, stream = np.empty(len(theta)), new_stream(np.random.default_rng(0))
        _gradients(self.put(theta), self.put(theta), values, self.density(), stream)
        self._recorders.pop()
        return values

    def put(self, values: np.ndarray) -> np.ndarray:
        aligned = buffer(*values.shape)
        aligned[:] = values
        return aligned

    def get(self, values: np.ndarray) -> np.ndarray:
        return values.copy()
