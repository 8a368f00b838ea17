"""Where Stan's chains start, and how they are tuned: from the engine's chains, at a fraction of Stan's cost."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bnnbench.inference.mclmc import MCLMC
from bnnbench.inference.stan_method import Session
from bnnbench.inference.warm_start import precisions
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.stan.coordinates import Coordinates, Guide, multipliers

_LINEAR_DRAWS, _STEPS_A_DRAW = 150, 10  # a chain's, to learn a metric from; or a draw for each parameter, if dense
_MOST_DENSE = 600  # parameters. A dense metric costs their square at each step, and needs draws to match.
_PRIOR_DRAWS = 5  # what a guess at a variance counts for, against the draws
_FIRST_STEP = 0.7  # times dimension^(-1/4), in a metric that fits: what a normal posterior would take
_STEP_SHARE = 0.4  # of MCLMC's step, which no rejection has to correct
# Of a step size, in one round. It grows slowly, since a few easy draws say little of the narrow places to come.
_CHANGE_RANGE = 1 / 3, 1.4


@dataclass(frozen=True)
class Start:
    coordinates: Coordinates
    positions: np.ndarray  # (chain, parameter), in the model's own coordinates
    metrics: np.ndarray  # (chain, parameter) variances or (chain, parameter, parameter) covariances, in Stan's
    step_sizes: np.ndarray

    def states(self) -> dict[str, np.ndarray]:
        guide = self.coordinates.guide
        guiding = {} if guide is None else {"guide_precision": guide.precision, "guide_estimate": guide.estimate}
        return {"position": self.positions, "metric": self.metrics, "step_size": self.step_sizes, **guiding}

    @classmethod
    def resumed(cls, problem: Problem, states: dict[str, np.ndarray], ordered: bool) -> "Start":
        places, guide = problem.model.prior.scale_places(), None
        if places is not None and "guide_precision" in states:
            guide = Guide(places, states["guide_precision"], states["guide_estimate"])
        coordinates = Coordinates(problem.model, ordered, guide=guide)
        return cls(coordinates, states["position"], states["metric"], states["step_size"])


def start_from_engine(
    problem: Problem, session: Session, chains: int, steps: int | None, ordered: bool, earlier: Posterior | None
) -> Start:
    model, run = problem.model, session.run
    draws = None
    if model.is_linear:
        draws = max(_LINEAR_DRAWS, model.n_parameters * (model.n_parameters <= _MOST_DENSE))
        steps = steps or _STEPS_A_DRAW * draws
    burner = MCLMC(chains, steps, draws).for_problem(problem)
    if run.deadline:
        run = replace(run, deadline=run.deadline - run.seconds_left() / 2)
    if earlier is None:
        burnt = burner.fit(problem, run)
    else:  # its own draws have their units sorted, and so say nothing of how each weight moves
        fresh = replace(earlier, is_improving=True, states=earlier.states if len(earlier.draws) == chains else {})
        burnt = replace(burner, steps=steps or burner.step_range(problem)[0]).extend(problem, fresh, run)
    session.allow_for(burnt.compile_seconds)
    session.cut_short |= burnt.cut_short
    positions = burnt.states["position"].astype(float)
    if model.is_linear:
        return _at_one_mode(problem, burnt, positions)

    # Chains and units trade places as they run, so what holds one weight tightly now soon holds another.
    square = model.mean_over_units(burnt.states["square"].mean(axis=0, keepdims=True, dtype=float))
    # Half-way, on the log scale, between the prior and how tightly the gradient holds each parameter, as MCLMC's is.
    variances = np.repeat((1 + square) ** -0.5, len(positions), axis=0)
    # MCLMC's step is for a whole vector of length 1.
    step_sizes = np.full(len(positions), _STEP_SHARE * np.median(burnt.states["step_size"]) / model.n_parameters**0.5)
    coordinates = Coordinates(model, ordered)
    if ordered:
        positions = model.sort_units(positions)
        variances = np.array([coordinates.variances_to_stan(*pair) for pair in zip(positions, variances)])
    return Start(coordinates, positions, variances, step_sizes)


def _at_one_mode(problem: Problem, burnt: Posterior, positions: np.ndarray) -> Start:
    """With one mode, the chains can pool what they have seen."""
    model, draws, guide = problem.model, burnt.flat.astype(float), None
    if (places := model.prior.scale_places()) is not None:
        scaled = draws[:, model.weights] * multipliers(places, draws[:, model.scales])
        typical = draws.mean(axis=0)
        multiplier = multipliers(places, typical[None, model.scales])[0]
        typical[model.weights] = scaled.mean(axis=0) / multiplier
        precision = (precisions(problem, typical)[model.weights] - 1) / multiplier**2
        guide = Guide(places, precision, scaled.mean(axis=0))
    coordinates = Coordinates(model, guide=guide)
    free = coordinates.free(draws)
    metric = free.var(axis=0) + 1e-8
    if model.n_parameters <= _MOST_DENSE:
        share = model.n_parameters / (model.n_parameters + len(draws) * _PRIOR_DRAWS)
        metric = (1 - share) * np.atleast_2d(np.cov(free.T)) + share * np.diag(metric)
    step_sizes = np.full(len(positions), _FIRST_STEP * model.n_parameters**-0.25)
    return Start(coordinates, positions, np.array([metric] * len(positions)), step_sizes)


def next_step_sizes(step_sizes: np.ndarray, accepted: np.ndarray, target: float) -> np.ndarray:
    """From each (chain, draw) acceptance. Its mean is about 2 Phi(-c step^2) (Beskos et al. 2013)."""
    error = -special.ndtri(np.clip(accepted.mean(axis=1), 1e-6, 1 - 1e-6) / 2)
    own = step_sizes * np.clip(np.sqrt(-special.ndtri(target / 2) / error), *_CHANGE_RANGE)
    # Half-way to the others', since a chain will come to the places where they have been.
    return np.sqrt(own * np.exp(np.log(own).mean()))
