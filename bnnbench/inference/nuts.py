"""Stan's No-U-Turn sampler, carrying on from the engine's chains, in rounds until the predictions agree."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from bnnbench.diagnostics.mixing import has_diverged, has_mixed
from bnnbench.inference.budgets import MOST_STORED_VALUES, STAN_SECOND, check_storage, stan_cost
from bnnbench.inference.nuts_start import Start, next_step_sizes, start_from_engine
from bnnbench.inference.protocol import Run, given
from bnnbench.inference.stan_method import TEXT_COPIES, Session, StanMethod, open_session
from bnnbench.model.model import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.runtime.errors import check_choice, check_positive
from bnnbench.stan.build import build
from bnnbench.stan.coordinates import program_for
from bnnbench.stan.output import Output, keeping_draws

_STATISTICS = {  # ArviZ's names for Stan's
    "energy": "energy__",
    "acceptance_rate": "accept_stat__",
    "step_size": "stepsize__",
    "tree_depth": "treedepth__",
    "n_steps": "n_leapfrog__",
}
_FEWEST_DRAWS = 4  # a chain's, for a run that was cut short to count
_TUNING_ROUNDS = 3
_FEWEST_FIRST_DRAWS, _FIRST_DRAWS, _FIRST_LINEAR_DRAWS = 50, 100, 1000  # a chain's, in the first round
_SUREST_ACCEPT = 0.995  # that a run which diverges goes up to
_MOST_DRAWS, _MOST_LINEAR_DRAWS = 2000, 8000
_CORE_SECONDS = 300  # roughly what all the rounds may take
_GROWTH, _LEAST_GROWTH = 1.5, 1.2  # of the draws, from round to round
_DEPTH = 8  # a network's paths seldom turn back, so this sets the cost of a draw


@dataclass(frozen=True)
class NUTS(StanMethod):
    """Stan's No-U-Turn sampler: exact, given enough draws.

    Each of `chains` starts where `burn_in` cheap MCLMC steps of its own ended, then takes `warmup`
    iterations to find its step size, and `draws` more. With no `burn_in`, MCLMC runs until it settles.
    With no `draws`, the chains run in rounds until they agree, or to a cap that follows from the sizes,
    and if they diverge they start again with a higher `target_accept`.
    A network's iterations often reach `max_depth`, and then cost 2^max_depth gradients.

    `metric` is "curvature" (learned from the MCLMC chains), or "diagonal" or "dense" (adapted by Stan,
    which needs a warm-up of 150 or more). The chains move freely and their units are sorted afterwards,
    unless `ordered` asks for the program's ordered transform: the same distribution, but slower to mix.
    """

    name = "nuts"
    stan_name = "sample"
    kind = "exact"
    _LEAST: ClassVar[dict[str, int]] = {"burn_in": 2}

    chains: int | None = None
    warmup: int | None = None
    draws: int | None = None
    max_depth: int | None = None
    target_accept: float | None = None
    metric: str | None = None
    burn_in: int | None = None
    ordered: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("NUTS's target_accept", given(self.target_accept, 0.8), below=1)
        check_choice("metric", self.metric, (None, "curvature", "diagonal", "dense"))
        check_choice("NUTS's ordered", self.ordered, (True, False))

    @classmethod
    def fast(cls) -> "NUTS":
        """A short run, for good predictions soon. Do not expect it to converge."""
        return cls(chains=4, warmup=9, draws=40, max_depth=7, metric="curvature")

    def for_problem(self, problem: Problem) -> "NUTS":
        super().for_problem(problem)
        model, by_stan = problem.model, self.metric in ("diagonal", "dense")
        defaults: dict[str, Any] = {
            "chains": 4,
            "warmup": 300 if by_stan else 90 if model.is_linear else 36,
            "max_depth": 10 if model.is_linear else _DEPTH,
            "metric": "curvature",
            # Learned scales make a funnel, which takes a smaller step to get through.
            "target_accept": (0.95 if model.is_linear else 0.85) if model.prior.blocks else 0.8,
        }
        method = replace(self, **{name: given(getattr(self, name), value) for name, value in defaults.items()})
        check_storage(problem, TEXT_COPIES * given(method.chains, 0) * given(method.draws, _FIRST_DRAWS))
        return method

    def for_own_program(self) -> "NUTS":
        """It starts cold, with no metric."""
        cold: dict[str, Any] = {"warmup": 300, "draws": 250, "max_depth": 8, "metric": "diagonal", "target_accept": 0.9}
        method = replace(self, **{name: given(getattr(self, name), value) for name, value in cold.items()})
        return replace(method, metric="diagonal") if method.metric == "curvature" else method

    def as_run(self, posterior: Posterior) -> Self:
        if posterior.kind != "exact":
            return self
        accept = float(posterior.states["target_accept"][0]) if posterior.states else self.target_accept
        return replace(self, draws=posterior.draws.shape[1], target_accept=accept)

    def stan_arguments(self, run: Run) -> dict[str, Any]:
        return {
            "chains": self.chains,
            "parallel_chains": min(given(self.chains, 1), run.n_jobs),
            "force_one_process_per_chain": True,
            "iter_warmup": self.warmup,
            "iter_sampling": self.draws,
            "max_treedepth": self.max_depth,
            "adapt_delta": self.target_accept,
            "metric": "dense_e" if self.metric == "dense" else "diag_e",
            "refresh": max(10, given(self.draws, 0) // 20),
        }

    @property
    def n_iterations(self) -> int:
        return given(self.chains, 0) * (given(self.warmup, 0) + given(self.draws, 0))

    def collect(self, session: Session, outputs: list[Output], to_draws: Callable[[Output], np.ndarray]) -> Posterior:
        kept = min(len(output.values) for output in outputs)  # they differ if time ran out
        outputs = [output.rows(slice(kept)) for output in outputs]

        def statistic(name: str) -> np.ndarray:
            return np.stack([output[name][:, 0] for output in outputs])

        return Posterior(
            np.stack([to_draws(output) for output in outputs]),
            self.name,
            self.kind,
            log_density=statistic("lp__"),
            divergent=statistic("divergent__") > 0,
            cut_short=session.cut_short,
            statistics={name: statistic(column) for name, column in _STATISTICS.items()},
        )

    def fit_in(self, session: Session, problem: Problem, earlier: Posterior | None = None) -> Posterior:
        assert self.chains
        began, is_resumed = (
            time.perf_counter(),
            earlier is not None and earlier.method == self.name and bool(earlier.states),
        )
        if earlier is not None and is_resumed:
            start = Start.resumed(problem, earlier.states, self._is_ordered(problem))
        else:
            start = start_from_engine(problem, session, self.chains, self.burn_in, self._is_ordered(problem), earlier)
        burn_in_seconds, chains = time.perf_counter() - began, _Chains(self, session, problem, start)
        posterior = chains.more(earlier) if earlier is not None and is_resumed else chains.first()
        if posterior is None:
            return replace(earlier, cut_short=True) if earlier else self._instead(start.positions)
        statistics = posterior.statistics
        facts = {
            "step size": float(np.median(statistics["step_size"])),
            "gradients per draw": float(statistics["n_steps"].mean()),
            "share at the depth cap": float((statistics["tree_depth"] >= self.max_depth).mean()),
            "burn-in seconds": burn_in_seconds,
        }
        states = chains.start.states() | {"target_accept": np.full(len(posterior.draws), chains.target_accept)}
        return replace(posterior, facts=facts, states=states, steps=posterior.draws.shape[1])

    def extend(self, problem: Problem, earlier: Posterior, run: Run) -> Posterior:
        with open_session(lambda: build(program_for(problem.model)), run) as session:
            return session.timed(self.fit_in(session, problem, earlier))

    def _is_ordered(self, problem: Problem) -> bool:
        return self.ordered and problem.model.ordered_biases


class _Chains:
    """Stan's chains between calls. Each call carries on from the last, with the metric and step size it is given."""

    def __init__(self, method: NUTS, session: Session, problem: Problem, start: Start) -> None:
        self._method, self._session, self._problem, self.start = method, session, problem, start
        self._data = session.write(start.coordinates.data(problem))
        self.target_accept = given(method.target_accept, 0.8)
        self._gradients_left = _CORE_SECONDS * STAN_SECOND / (len(start.positions) * stan_cost(problem))  # a chain's

    def first(self) -> Posterior | None:
        """None if time ran out before there were any draws."""
        method, session, is_curvature = self._method, self._session, self._method.metric == "curvature"
        for iterations in np.array_split(range(given(method.warmup, 0) * is_curvature), _TUNING_ROUNDS):
            if len(iterations) and (tuning := self._sample(len(iterations), keep=False)):
                self._retune(tuning)
        first = method.draws or self._first_draws()
        posterior = later = self._sample(first, adapt=not is_curvature)
        while posterior and later and not (method.draws or session.cut_short):
            if self._should_restart(posterior):
                self.target_accept = round(1 - (1 - self.target_accept) / 3, 4)
                self._retune(later)
                posterior = (later := self._sample(first)) or posterior
            elif draws := self._draws_to_add(posterior):
                self._retune(later)
                with keeping_draws(session.run.output_dir):
                    later = self._sample(draws)
                posterior = posterior.followed_by(later) if later else posterior
            else:
                break
        return posterior and replace(posterior, cut_short=session.cut_short)

    def more(self, earlier: Posterior) -> Posterior | None:
        check_storage(self._problem, 2 * len(earlier.flat))
        later = self._sample(earlier.draws.shape[1])
        return later and earlier.followed_by(later)

    def _first_draws(self) -> int:
        if self._problem.model.is_linear:
            return _FIRST_LINEAR_DRAWS
        return int(np.clip(self._room(0, 2 ** given(self._method.max_depth, 0)), _FEWEST_FIRST_DRAWS, _FIRST_DRAWS))

    def _should_restart(self, posterior: Posterior) -> bool:
        has_room = self._room(0, posterior.statistics["n_steps"].mean()) >= posterior.draws.shape[1]
        return has_diverged(self._problem, posterior) and self.target_accept < _SUREST_ACCEPT and has_room

    def _draws_to_add(self, posterior: Posterior) -> int:
        room = self._room(drawn := posterior.draws.shape[1], posterior.statistics["n_steps"].mean())
        if room < drawn * (_LEAST_GROWTH - 1) or has_mixed(self._problem, posterior):
            return 0
        return min(int(drawn * (_GROWTH - 1)), room)

    def _room(self, drawn: int, gradients_a_draw: float) -> int:
        """For how many more draws a chain."""
        model = self._problem.model
        storable = MOST_STORED_VALUES // 25 // len(self.start.positions) // model.n_parameters
        most = min(_MOST_LINEAR_DRAWS if model.is_linear else _MOST_DRAWS, storable)
        return int(min(self._gradients_left / gradients_a_draw, most - drawn))

    def _retune(self, posterior: Posterior) -> None:
        step_sizes = next_step_sizes(self.start.step_sizes, posterior.statistics["acceptance_rate"], self.target_accept)
        self.start = replace(self.start, step_sizes=step_sizes)

    def _sample(self, draws: int, keep: bool = True, adapt: bool = False) -> Posterior | None:
        """Those to `keep` take the place of the last ones in the user's output_dir."""
        method, session, start = self._method, self._session, self.start
        metrics = start.metrics
        if adapt and (method.metric == "dense") != (metrics.ndim == 3):
            metrics = np.array([np.diag(metric) for metric in metrics])
        arguments = method.stan_arguments(session.run) | {
            "chains": len(metrics),
            "data": self._data,
            "inits": [session.write(start.coordinates.to_stan(position)) for position in start.positions],
            "inv_metric": [session.write({"inv_metric": metric}) for metric in metrics],
            "metric": "dense_e" if metrics.ndim == 3 else "diag_e",
            "step_size": start.step_sizes.tolist(),
            "iter_sampling": draws,
        }
        if not adapt:
            arguments |= {"iter_warmup": 0, "adapt_engaged": False, "adapt_delta": None}
        outputs = session.sample(arguments, keep, "NUTS" if keep else "Warm-up")
        if len(outputs) < len(metrics) or min(len(output.values) for output in outputs) < min(_FEWEST_DRAWS, draws):
            return None
        posterior = method.collect(session, outputs, lambda output: start.coordinates.from_stan(output))
        self._gradients_left -= posterior.statistics["n_steps"].sum(axis=1).mean()
        self.start = replace(
            start, positions=posterior.draws[:, -1], step_sizes=posterior.statistics["step_size"][:, -1]
        )
        if adapt:
            self.start = replace(self.start, metrics=np.array([output.metric for output in outputs]))
        return replace(posterior, draws=posterior.draws.astype(np.float32))
