"""Independent chains of one sampler, each from its own warm start, run in rounds until the predictions settle."""

import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bnnbench.diagnostics.settling import has_settled, is_improving
from bnnbench.engine.noise import new_stream
from bnnbench.inference.budgets import MOST_STORED_VALUES
from bnnbench.inference.chains import Chain, Draw, Recipe, Runner, Sampler, advance_elsewhere
from bnnbench.inference.cluster import spreading
from bnnbench.inference.protocol import Method, Purpose, Run
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.runtime.progress import Advance, progress_bar

_GROWTH = 1.6  # of the steps so far, with each round
_DISCARDED = 0.4  # the share of all the steps whose draws are left out


@dataclass(frozen=True)
class Ensemble(Method):
    """Subclasses have the options `chains`, `steps`, `draws` and `warm_start`. With no `steps`, the run adapts."""

    kind = "biased"

    if TYPE_CHECKING:

        @property
        def chains(self) -> int: ...
        @property
        def steps(self) -> int | None: ...
        @property
        def draws(self) -> int | None: ...
        @property
        def warm_start(self) -> int | None: ...

    @abstractmethod
    def sampler(self, problem: Problem) -> Sampler[Any]: ...

    @abstractmethod
    def step_range(self, problem: Problem) -> tuple[int, int]:
        """The steps of the first round, and the cap on all rounds, for a run that adapts."""

    @abstractmethod
    def start_scales(self, problem: Problem) -> np.ndarray: ...

    def early_look(self, problem: Problem) -> int | None:
        """The steps of a round before the first, after which a large but noisy table may already be done."""
        return None

    @property
    def rows_a_step(self) -> int | None:
        return None

    def as_run(self, posterior: Posterior) -> Self:
        return self.with_options(steps=posterior.steps, draws=posterior.draws.shape[1])

    def fit(self, problem: Problem, run: Run) -> Posterior:
        assert self.draws and self.warm_start
        steps, cap = (self.steps, self.steps) if self.steps else self.step_range(problem)
        with self._rounds(problem, run, self.chains * (self.warm_start + cap)) as rounds:
            began, first = time.time(), min(steps, cap)
            wanted = first if self.steps else self.early_look(problem) or first
            rounds.chains = [Chain(number) for number in range(self.chains)]
            while True:
                rounds.advance(wanted - rounds.chains[0].steps, self.draws, int(_DISCARDED * wanted))
                posterior = rounds.posterior(self, self.draws)
                if posterior.cut_short or wanted == cap or has_settled(problem, posterior, wanted < first):
                    return posterior
                if rounds.run.seconds_left() < (time.time() - began) * (_GROWTH - 1) / 2:
                    return replace(posterior, cut_short=True)  # a hurried round would be no better
                # A last round that added little would spend too much of itself on adapting.
                wanted = max(first, int(wanted * _GROWTH) // 100 * 100) if wanted * _GROWTH**1.5 < cap else cap

    def extend(self, problem: Problem, earlier: Posterior, run: Run) -> Posterior:
        """As many steps again, and twice the draws. The earlier draws stay, unless the fit was still improving."""
        assert self.draws
        (n_chains, n_draws, size), steps = (
            earlier.draws.shape,
            self.steps or earlier.steps or self.step_range(problem)[0],
        )
        is_resumed = earlier.method == self.name and bool(earlier.states)
        if is_resumed:
            states = ({name: own[number] for name, own in earlier.states.items()} for number in range(n_chains))
            chains = [Chain(number, state, earlier.steps) for number, state in enumerate(states)]
        else:  # another method's fit, or one that was saved with no state
            sampler, streams = self.sampler(problem), (run.random(Purpose.CHAINS, own) for own in range(self.chains))
            states = (
                sampler.init(own, new_stream(random))._asdict()
                for own, random in zip(_last_points(earlier, self.chains), streams)
            )
            chains = [Chain(number, state) for number, state in enumerate(states)]
        wanted = min(2 * n_draws, MOST_STORED_VALUES // (n_chains * size)) if is_resumed else self.draws
        with self._rounds(problem, run, len(chains) * steps) as rounds:
            rounds.chains = chains
            rounds.advance(steps, wanted, 0)
            later = rounds.posterior(self, wanted)
        if not is_resumed or earlier.is_improving or later.is_improving:
            return later
        return earlier.followed_by(later.thinned(n_draws)).thinned(wanted)

    @contextmanager
    def _rounds(self, problem: Problem, run: Run, total: int) -> Iterator["_Rounds"]:
        recipe = Recipe(
            problem, self.sampler(problem), self.rows_a_step, self.start_scales(problem), self.warm_start or 0
        )
        with progress_bar(type(self).__name__, total, run.verbose) as advance, ExitStack() as stack:
            yield _Rounds(recipe, run, advance, stack)


class _Rounds:
    """A fit's chains, here or on a cluster, and those of their draws that may still count."""

    chains: list[Chain]

    def __init__(self, recipe: Recipe, run: Run, advance: Advance, stack: ExitStack) -> None:
        self._runner = None if run.scheduler else Runner(recipe, run)
        self._spread = stack.enter_context(spreading(run.scheduler, (recipe, run))) if run.scheduler else None
        self.run, self._advance = self._runner.run if self._runner else run, advance
        self._draws: list[tuple[Draw, ...]] = []  # each is all the chains' at one step

    def advance(self, steps: int, draws: int, discarded: int) -> None:
        if self._runner is not None:
            self.chains = self._runner.advance(self.chains, steps, draws, self._advance)
        elif self._spread is not None:
            task = partial(advance_elsewhere, steps=steps, draws=draws, seconds=self.run.seconds_left())
            self.chains = self._spread(task, [replace(chain, draws=()) for chain in self.chains])
            self._advance(steps * len(self.chains))
        self._draws = [own for own in self._draws if own[0].step > discarded] + list(
            zip(*(chain.draws for chain in self.chains))
        )

    def posterior(self, method: Ensemble, n_draws: int) -> Posterior:
        kept = [self._draws[place] for place in _spaced(np.array([own[0].step for own in self._draws]), n_draws)]

        def stacked(name: str) -> np.ndarray:
            return np.array([[getattr(draw, name) for draw in chain] for chain in zip(*kept)])

        states = [chain.state or {} for chain in self.chains]
        return Posterior(
            stacked("position"),
            method.name,
            method.kind,
            log_density=None if kept[0][0].log_density is None else stacked("log_density"),
            cut_short=any(chain.cut_short for chain in self.chains),
            facts={"step size": float(np.median([own["step_size"] for own in states]))}
            if "step_size" in states[0]
            else {},
            states={name: np.stack([own[name] for own in states]) for name in states[0]},
            steps=self.chains[0].steps,
            is_improving=is_improving(stacked("fit")),
            compile_seconds=self._runner.compile_seconds if self._runner else 0.0,
        )


def _spaced(steps: np.ndarray, count: int) -> np.ndarray:
    """Which `count` of these steps, all different, come nearest to an even spacing."""
    if len(steps) <= count:
        return np.arange(len(steps))
    nearest = np.searchsorted(steps, np.linspace(steps[-1], steps[0], count)[::-1] - 0.5) - np.arange(count)
    return np.maximum.accumulate(np.clip(nearest, 0, len(steps) - count)) + np.arange(count)


def _last_points(posterior: Posterior, count: int) -> np.ndarray:
    """So many draws to go on from: the chains' last, and then others from far back."""
    n_chains, n_draws = posterior.draws.shape[:2]
    turn, n_turns = np.arange(count) // n_chains, -(-count // n_chains)
    return posterior.draws[np.arange(count) % n_chains, n_draws - 1 - turn * n_draws // n_turns].astype(float)
