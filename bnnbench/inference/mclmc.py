"""Unadjusted microcanonical Langevin Monte Carlo (Robnik and Seljak), as an ensemble of
warm-started chains (Sommer et al. 2025)."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from bnnbench.engine.compiled import compiled, one_pass
from bnnbench.engine.density import Density, evaluate
from bnnbench.engine.noise import fill_normal
from bnnbench.inference.budgets import affordable, check_storage, draws_to_keep, engine_cost
from bnnbench.inference.chains import Sampler, average_square
from bnnbench.inference.ensemble import Ensemble
from bnnbench.inference.protocol import given
from bnnbench.model.model import Problem

# A chain's draws. A linear model's are cheap, and set its coefficients' intervals.
_DRAWS, _LINEAR_DRAWS, _FEWEST_DRAWS = 30, 500, 10
# Steps: at least so many, and so many a row, since a larger table has finer detail to find.
_FIRST_ROUND, _CAP = (800, 0.4), (8000, 5)
_FIRST_SECONDS, _MOST_CHEAP_STEPS = 0.3, 4000  # on a small table, the first round is as long as it is cheap
_CORE_SECONDS, _FEWEST_STEPS = 100, 1000  # the cap is also about a minute on two cores, but never below this
# The energy error's target at one row a weight. With more rows, a fit gains more from moving than it loses to bias.
# With fewer, the error falls on the few directions that the data hold, and a bold step narrows the intervals.
_VARIANCE, _VARIANCE_RANGE = 0.003, (5e-5, 0.1)
# Adam's steps at one row a weight. More would fit the noise, and a chain is slow to forget that.
_WARM_START, _WARM_START_RANGE = 25, (25, 150)
_LINEAR_VARIANCE = 5e-4  # Robnik and Seljak's, for a bias of a few percent in a variance


@dataclass(frozen=True)
class MCLMC(Ensemble):
    """Microcanonical Langevin chains on all rows: fast, and biased by their step size.

    Each of `chains` takes `warm_start` Adam steps and then `steps` of its own, and keeps `draws`
    from the later ones. With no `steps`, the chains run until the predictions settle, or to a cap that
    follows from the sizes. The step size adapts until the energy error's variance per dimension is
    `energy_variance`; a smaller value means less bias and slower movement.
    """

    name = "mclmc"

    chains: int = 4
    steps: int | None = None
    draws: int | None = None
    warm_start: int | None = None
    energy_variance: float | None = None

    @classmethod
    def fast(cls) -> "MCLMC":
        """A short run, for a good ensemble in a fraction of a second."""
        return cls(steps=700, draws=15)

    def for_problem(self, problem: Problem) -> "MCLMC":
        is_linear, rows_a_weight = problem.model.is_linear, _telling_rows(problem) / problem.model.n_weights
        draws = given(
            self.draws, draws_to_keep(problem, _LINEAR_DRAWS if is_linear else _DRAWS, _FEWEST_DRAWS, self.chains)
        )
        check_storage(problem, self.chains * draws)
        bold = np.clip(_VARIANCE * rows_a_weight**2, *_VARIANCE_RANGE)
        variance = given(self.energy_variance, _LINEAR_VARIANCE if is_linear else float(f"{bold:.2g}"))
        shared = sum(layer.size for layer in problem.model.layers if not layer.spreads)  # levels need the longer start
        warm_start = given(self.warm_start, int(np.clip(_WARM_START * problem.n_rows / shared, *_WARM_START_RANGE)))
        return replace(self, draws=draws, warm_start=warm_start, energy_variance=variance)

    def step_range(self, problem: Problem) -> tuple[int, int]:
        rows, cost = _telling_rows(problem), self.chains * engine_cost(problem)
        first, most = (max(least, int(round(a_row * rows, -2))) for least, a_row in (_FIRST_ROUND, _CAP))
        cap = affordable(_CORE_SECONDS, cost, _FEWEST_STEPS, most)
        return (_CAP[0] if problem.model.is_linear else max(min(first, cap // 4), self._cheap_steps(problem))), cap

    def early_look(self, problem: Problem) -> int | None:
        steps = self._cheap_steps(problem)
        return steps if not problem.model.is_linear and 2 * steps < self.step_range(problem)[0] else None

    def _cheap_steps(self, problem: Problem) -> int:
        return affordable(_FIRST_SECONDS, self.chains * engine_cost(problem), _FIRST_ROUND[0], _MOST_CHEAP_STEPS)

    def start_scales(self, problem: Problem) -> np.ndarray:
        return problem.model.prior.held_scales(problem.data, output_size=problem.model.family.output_size)

    def sampler(self, problem: Problem) -> "Dynamics":
        assert self.energy_variance
        if problem.model.is_linear:
            return Dynamics(self.energy_variance, persistence=1.0, is_correlated=False)
        return Dynamics(self.energy_variance, persistence=2.0, is_correlated=True)


def _telling_rows(problem: Problem) -> float:
    """A row with more classes, or more targets, says more."""
    return problem.n_rows * max(1, math.log2(problem.model.family.n_outputs))


_UNDONE_ABOVE = 1e3  # a step's squared energy error, as a multiple of the target
_FIRST_BOLDNESS = 10.0  # on the target, to cover ground while the bias does not yet matter
_FIRST_STEP, _LEAST_STEP = 0.01, 1e-9  # the first is in units of sqrt(dimension)
_ERROR_MEMORY = 0.987  # the step size follows the last 75 or so errors
_TRUSTED_RANGE = 9.0  # the sd, in logs, of the errors that are near enough to the target to learn from
_FIRST_SQUARE, _FIRST_COUNT, _SQUARE_MEMORY = 30.0, 10, 250  # the squared gradient's running mean
_METRIC_EVERY = 25  # steps


class State(NamedTuple):
    position: np.ndarray
    velocity: np.ndarray  # of length 1, in the metric's coordinates
    gradient: np.ndarray
    scale: np.ndarray  # the square root of the metric's variances
    square: np.ndarray
    tried_position: np.ndarray
    tried_velocity: np.ndarray
    tried_gradient: np.ndarray
    stream: np.ndarray
    log_density: np.ndarray  # this and the rest hold one float64 each; NaN until the first step
    own_likelihood: np.ndarray
    log_likelihood: np.ndarray
    step_size: np.ndarray
    error_sum: np.ndarray
    error_weight: np.ndarray
    steps: np.ndarray


@dataclass(frozen=True)
class Dynamics(Sampler[State]):
    """A point that moves at unit speed, turned by the gradient and by a little noise."""

    state_type = State

    energy_variance: float
    persistence: float  # how far the velocity lasts, in units of sqrt(dimension)
    # A network's weights are so correlated that the gradient overstates how tightly each is held.
    # Its metric then lies half-way, on the log scale, between the gradient's and the prior's.
    is_correlated: bool

    def init(self, position: np.ndarray, stream: np.ndarray) -> State:
        size = len(position)
        step = _FIRST_STEP * math.sqrt(size)
        scale = (1 + _FIRST_SQUARE) ** (-0.25 if self.is_correlated else -0.5)
        vectors = [np.full(size, value, np.float32) for value in (position, 0, 0, scale, _FIRST_SQUARE, 0, 0, 0)]
        scalars = [np.array([value], float) for value in (np.nan, 0, 0, step, step**-6, 1, _FIRST_COUNT)]
        return State(*vectors, stream, *scalars)  # type: ignore[call-arg]

    def adapt(self, state: State, density: Density, steps: int, before: float, after: float) -> None:
        first, last = (self.energy_variance * _FIRST_BOLDNESS ** (1 - done) for done in (before, after))
        _advance(state, density, steps, first, last, float(self.persistence), True, self.is_correlated)

    def step(self, state: State, density: Density, steps: int) -> None:
        target = float(self.energy_variance)
        _advance(state, density, steps, target, target, float(self.persistence), False, self.is_correlated)


@compiled
def _advance(
    state: State,
    density: Density,
    steps: int,
    first_target: float,
    last_target: float,
    persistence: float,
    is_adapting: bool,
    is_correlated: bool,
) -> None:
    size = len(state.position)
    if steps and math.isnan(state.log_density[0]):
        state.log_density[0], state.own_likelihood[0] = evaluate(density, state.position, state.gradient)
        _refresh(state, state.velocity, 1.0)
    for step in range(steps):
        target = first_target + (last_target - first_target) * (step + 1) / steps
        lasted = state.step_size[0] / (persistence * math.sqrt(size))
        ratio = _leapfrog(state, density, size * target, math.sqrt(math.expm1(2 * min(lasted, 5.0)) / size))
        state.log_likelihood[0] += state.own_likelihood[0]
        if is_adapting:
            _adapt_step_size(state, ratio)
            _adapt_metric(state, is_correlated)


@register_jitable
def _leapfrog(state: State, density: Density, target: float, noise: float) -> float:
    """One isokinetic step. It gives the squared energy error as a multiple of the target.

    The noise comes half-way through the drift (Leimkuhler and Matthews 2013). At its end it would overheat
    whatever the data hold tightly, and that pushes the learned scales down.
    """
    first_gain = _turn(state.tried_velocity, state.velocity, state.gradient, state.scale, state.step_size[0])
    _drift(state.tried_position, state.position, state.tried_velocity, state.scale, state.step_size[0] / 2)
    _refresh(state, state.tried_velocity, noise)
    _drift(state.tried_position, state.tried_position, state.tried_velocity, state.scale, state.step_size[0] / 2)
    log_density, likelihood = evaluate(density, state.tried_position, state.tried_gradient)
    last_gain = _turn(state.tried_velocity, state.tried_velocity, state.tried_gradient, state.scale, state.step_size[0])
    error = first_gain + last_gain - (log_density - state.log_density[0])
    if not error * error < _UNDONE_ABOVE * target:  # so that a NaN is undone too
        _rescale(state.velocity, -1.0)
        _refresh(state, state.velocity, noise)
        return _UNDONE_ABOVE
    _accept(
        state.position, state.velocity, state.gradient, state.tried_position, state.tried_velocity, state.tried_gradient
    )
    state.log_density[0], state.own_likelihood[0] = log_density, likelihood
    return error * error / target


@register_jitable
def _turn(turned: np.ndarray, velocity: np.ndarray, gradient: np.ndarray, scale: np.ndarray, step: float) -> float:
    """Half a step's turn towards the force, and the kinetic energy that it gains."""
    square, along = _force_products(velocity, gradient, scale)
    strength, others = math.sqrt(square) + 1e-30, max(len(velocity) - 1, 1)
    aligned, angle = min(1.0, max(-1.0 + 1e-7, along / strength)), 0.5 * step * strength / others
    decay = math.exp(-angle)
    norm = 1 + aligned + (1 - aligned) * decay * decay
    pull = (1 - decay) * (1 + decay + aligned * (1 - decay)) / (strength * norm)
    _blend(turned, velocity, gradient, scale, 2 * decay / norm, pull)
    return others * (angle + math.log(norm / 2))


@register_jitable
def _refresh(state: State, velocity: np.ndarray, size: float) -> None:
    fill_normal(state.tried_gradient, state.stream)  # it is free until the next gradient
    (square,) = _add_noise(velocity, state.tried_gradient, size)
    _rescale(velocity, 1 / math.sqrt(square))


@register_jitable
def _adapt_step_size(state: State, ratio: float) -> None:
    """The squared energy error grows as the sixth power of the step, so average its coefficient."""
    trust = math.exp(-0.5 * (math.log(ratio + 1e-8) / _TRUSTED_RANGE) ** 2.0)
    state.error_sum[0] = _ERROR_MEMORY * state.error_sum[0] + trust * (ratio + 1e-8) / state.step_size[0] ** 6.0
    state.error_weight[0] = _ERROR_MEMORY * state.error_weight[0] + trust
    wanted = (state.error_sum[0] / state.error_weight[0]) ** (-1 / 6)
    state.step_size[0] = min(max(wanted, _LEAST_STEP), math.sqrt(len(state.position)))


@register_jitable
def _adapt_metric(state: State, is_correlated: bool) -> None:
    state.steps[0] += 1
    average_square(state.square, state.gradient, 1 / min(state.steps[0], _SQUARE_MEMORY))
    if state.steps[0] % _METRIC_EVERY == 0:
        _set_scale(state.scale, state.square, 1.0 if is_correlated else 0.0)


@one_pass(n_sums=2)
def _force_products(velocity: np.ndarray, gradient: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    force = gradient * scale
    return force * force, force * velocity


@one_pass()
def _blend(
    out: np.ndarray, velocity: np.ndarray, gradient: np.ndarray, scale: np.ndarray, keep: float, pull: float
) -> None:
    out[:] = keep * velocity + pull * gradient * scale


@one_pass()
def _drift(out: np.ndarray, position: np.ndarray, velocity: np.ndarray, scale: np.ndarray, step: float) -> None:
    out[:] = position + step * scale * velocity


@one_pass()
def _accept(*vectors: np.ndarray) -> None:
    for kept, tried in zip(vectors[:3], vectors[3:]):
        kept[:] = tried


@one_pass(n_sums=1)
def _add_noise(velocity: np.ndarray, noise: np.ndarray, size: float) -> tuple[np.ndarray]:
    velocity[:] = velocity + size * noise
    return (velocity * velocity,)


@one_pass()
def _rescale(values: np.ndarray, factor: float) -> None:
    values[:] = factor * values


@one_pass()
def _set_scale(scale: np.ndarray, square: np.ndarray, half_way: float) -> None:
    sd = 1 / (1 + square).sqrt()
    scale[:] = half_way * sd.sqrt() + (1 - half_way) * sd
