"""Adam (Kingma and Ba 2015), to carry each random start to a mode of its own."""

import math
from typing import NamedTuple

import numpy as np

from bnnbench.engine.compiled import compiled, one_pass
from bnnbench.engine.density import Density, Engine, choose_rows, evaluate
from bnnbench.engine.noise import new_stream
from bnnbench.inference.budgets import engine_cost
from bnnbench.inference.pace import Pace, open_engine, side_by_side
from bnnbench.inference.protocol import Purpose, Run
from bnnbench.inference.starts import natural_units, random_start
from bnnbench.model.families.normal import BEND
from bnnbench.model.model import Problem
from bnnbench.runtime.progress import progress_bar

_RATE = 0.04  # in natural units
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.99
_LAST_RATE = 0.02  # as a share of the first. The rate falls to this over the second half, so that the fit settles.
# With few rows a weight, a mode interpolates them, and a chain that starts there is slow to leave.
# So log sigma stays above minus this many times the rows a weight.
_SIGMA_GUARD = 2.0
# Noise that varies could still fall to nothing row by row. So below this many rows a weight, its bend is put off.
_BENDS_FROM, _STRAIGHTENED = 2.0, 6.0

_CURVATURE_BATCH, _CURVATURE_BATCHES = 32, 200


class AdamState(NamedTuple):
    position: np.ndarray
    gradient: np.ndarray
    mean: np.ndarray
    square: np.ndarray
    rate: np.ndarray
    least: np.ndarray
    stream: np.ndarray
    steps: np.ndarray  # so far


class Adam:
    """The prior's scales are held at `log_scales`, and so is any block that has no reach."""

    def __init__(self, problem: Problem, log_scales: np.ndarray, engine: Engine) -> None:
        model, self._engine, self._log_scales = problem.model, engine, log_scales
        least = np.full(model.n_parameters, -np.inf)
        for block in model.family_blocks:
            if block.is_noise and block.reach:
                least[model.places[block.name]] = min(block.start, -_SIGMA_GUARD * problem.n_rows / model.n_weights)
        self._model = model
        bends = [model.places[own.name].start for own in model.family_blocks if own.name.startswith(BEND.name)]
        self._held_straight = bends if problem.n_rows < _BENDS_FROM * model.n_weights else []
        self._rate, self._least = engine.put(_RATE * natural_units(model, log_scales)), engine.put(least)

    def init(self, random: np.random.Generator) -> AdamState:
        position = random_start(self._model, self._log_scales, 1, random)[0]
        vectors = map(self._engine.put, (position, *np.zeros((3, len(position)))))
        return AdamState(*vectors, self._rate, self._least, new_stream(random), np.zeros(1))  # type: ignore[call-arg]

    def prepare(self, density: Density) -> None:
        """Compile now, so that it is not timed later."""
        _climb(self.init(np.random.default_rng(0)), density, 0, 0.0, 0.0)

    def run(self, density: Density, steps: int, pace: Pace, random: np.random.Generator) -> np.ndarray:
        state = self.init(random)
        state.position[self._held_straight] -= _STRAIGHTENED
        for count, before, after in pace.phase(steps):
            _climb(state, density, count, before, after)
        state.position[self._held_straight] += _STRAIGHTENED
        return self._engine.get(state.position)


@one_pass()
def _move(
    position: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    rate: np.ndarray,
    least: np.ndarray,
    size: float,
) -> None:
    mean[:] = _MEAN_DECAY * mean + (1 - _MEAN_DECAY) * gradient
    square[:] = _SQUARE_DECAY * square + (1 - _SQUARE_DECAY) * gradient * gradient
    position[:] = (position + size * rate * mean / (square.sqrt() + 1e-8)).clamp(least)  # type: ignore[attr-defined]


@compiled
def _climb(state: AdamState, density: Density, steps: int, before: float, after: float) -> None:
    for step in range(steps):
        choose_rows(density, state.stream)
        evaluate(density, state.position, state.gradient)
        state.steps[0] += 1
        unbias = math.sqrt(1 - _SQUARE_DECAY ** state.steps[0]) / (1 - _MEAN_DECAY ** state.steps[0])
        slowing = min(1.0, _LAST_RATE + 2 * (1 - before - (after - before) * (step + 1) / steps))
        _move(state.position, state.gradient, state.mean, state.square, state.rate, state.least, unbias * slowing)


def warm_starts(
    problem: Problem, run: Run, count: int, log_scales: np.ndarray, steps: int, batch_size: int | None
) -> np.ndarray:
    """As (start, parameter)."""
    engine = open_engine(problem, run.device, batch_size)
    adam = Adam(problem, log_scales, engine)

    def climb(number: int, pace: Pace) -> np.ndarray:
        return adam.run(engine.density(), steps, pace, run.random(Purpose.STARTS, number))

    with progress_bar("Warm start", count * steps, run.verbose) as advance:
        return np.array(side_by_side(climb, range(count), steps, engine_cost(problem, batch_size), run, advance), float)


def precisions(problem: Problem, theta: np.ndarray) -> np.ndarray:
    """Each parameter's rough posterior precision near `theta`, with the others fixed.

    The data's part is the empirical Fisher information, which shows in how minibatches' gradients vary.
    """
    model, batch_size = problem.model, min(_CURVATURE_BATCH, problem.n_rows - 1)
    engine, stream = open_engine(problem, "cpu", batch_size), new_stream(np.random.default_rng(0))
    density, position, gradient = engine.density(), engine.put(theta[None]), engine.put(theta[None])
    total, square = np.zeros((2, len(theta)))
    for _ in range(_CURVATURE_BATCHES):
        engine.gradients(density, position, gradient, stream)
        total, square = total + gradient[0], square + gradient[0].astype(float) ** 2
    variance = np.maximum(square / _CURVATURE_BATCHES - (total / _CURVATURE_BATCHES) ** 2, 0)
    from_prior = np.ones(len(theta))
    from_prior[model.weights] = model.prior.stored_sd(theta[None, model.scales]).item() ** -2
    # A row that counts for several varies the gradient by its weight squared, and informs by its weight.
    weight = problem.data.weight
    return variance * (batch_size / problem.n_rows) * (weight.sum() / (weight @ weight)) + from_prior
