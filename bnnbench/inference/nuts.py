"""Stan's No-U-Turn sampler, from starts that the batched engine has already burned in."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from bnnbench.inference.ensemble import run_chains
from bnnbench.inference.mclmc import MCLMC
from bnnbench.inference.protocol import Run, check_storage, given
from bnnbench.inference.stan_method import Session, StanMethod
from bnnbench.model.network import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.runtime.errors import check_choice, check_positive
from bnnbench.stan.coordinates import Coordinates
from bnnbench.stan.output import Output


@dataclass(frozen=True)
class NUTS(StanMethod):
    """Stan's No-U-Turn sampler: exact, given enough draws.

    Each of `chains` starts where `burn_in` cheap MCLMC steps of its own ended, then takes `warmup`
    iterations and `draws` more. Networks always reach `max_depth`, so it is the budget: an iteration
    costs up to 2^max_depth gradients. `metric` is "curvature" (set at the start), or "diagonal" or
    "dense" (adapted by Stan, which needs a warm-up of 150 or more).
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

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("NUTS's target_accept", given(self.target_accept, 0.8), below=1)
        check_choice("metric", self.metric, (None, "curvature", "diagonal", "dense"))

    @classmethod
    def fast(cls) -> "NUTS":
        """A short run, for good predictions soon. Do not expect it to converge."""
        return cls(chains=4, warmup=15, draws=40, max_depth=7, metric="curvature", burn_in=5000)

    def for_problem(self, problem: Problem) -> "NUTS":
        super().for_problem(problem)
        defaults: dict[str, Any]
        if problem.network.hidden:
            defaults = {"chains": 8, "warmup": 50, "draws": 100, "max_depth": 8, "metric": "curvature", "burn_in": 4000}
        else:
            defaults = {
                "chains": 4,
                "warmup": 300,
                "draws": 1000,
                "max_depth": 10,
                # Correlated features slow a diagonal metric, but a dense one takes more warm-up to estimate.
                "metric": "dense" if 10 * problem.network.n_parameters <= given(self.warmup, 300) else "diagonal",
                "burn_in": 100,
            }
        # Learned scales make a funnel, which takes a smaller step to get through. Without layers that is cheap.
        funnel_accept = 0.9 if problem.network.hidden else 0.99
        defaults["target_accept"] = 0.8 if problem.network.prior_name == "standard" else funnel_accept
        method = replace(self, **{name: given(getattr(self, name), value) for name, value in defaults.items()})
        check_storage(problem, 4 * given(method.chains, 0) * given(method.draws, 0))  # they pass through text
        return method

    def stan_arguments(self, run: Run) -> dict[str, Any]:
        arguments = {
            "chains": self.chains,
            # Against a deadline, no chain may be left waiting for its turn.
            "parallel_chains": self.chains if run.deadline else min(given(self.chains, 1), run.n_jobs),
            "force_one_process_per_chain": True,
            "iter_warmup": self.warmup,
            "iter_sampling": self.draws,
            "max_treedepth": self.max_depth,
            "adapt_delta": self.target_accept,
            "metric": "dense_e" if self.metric == "dense" else "diag_e",
            "refresh": 10,
        }
        if self.metric == "curvature":
            # CmdStan leaves the metric alone when its windows do not fit in the warm-up.
            arguments |= dict.fromkeys(("adapt_init_phase", "adapt_metric_window", "adapt_step_size"), self.warmup)
        return arguments

    def fit_in(self, session: Session, problem: Problem) -> Posterior:
        assert self.chains and self.draws
        network, run = problem.network, session.run
        coordinates = Coordinates(network, ordered=network.ordered_biases)
        began = time.perf_counter()
        starts, variances, hurried = self._burn_in(problem, run)
        session.facts["burn-in seconds"] = time.perf_counter() - began
        metrics = [np.diag(variance) if self.metric == "dense" else variance for variance in variances]
        call = session.call(
            self.stan_name,
            keep=True,
            data=session.write(coordinates.data(problem)),
            inits=[session.write(coordinates.to_stan(start)) for start in starts],
            inv_metric=[session.write({"inv_metric": metric}) for metric in metrics],
            step_size=0.02,
            **self.stan_arguments(run),
        )
        session.cut_short = hurried
        (outputs,) = session.make([call], "NUTS", self.n_iterations)
        if len(outputs) < self.chains or min(len(output.values) for output in outputs) < min(4, self.draws):
            return self._instead(starts)
        return self.collect(session, outputs, coordinates.from_stan)

    @property
    def n_iterations(self) -> int:
        return given(self.chains, 0) * (given(self.warmup, 0) + given(self.draws, 0))

    def collect(self, session: Session, outputs: list[Output], to_draws: Callable[[Output], np.ndarray]) -> Posterior:
        kept = min(len(output.values) for output in outputs)  # they differ if time ran out
        outputs = [output.rows(slice(kept)) for output in outputs]

        def statistic(name: str) -> np.ndarray:
            return np.stack([output[name][:, 0] for output in outputs])

        return self._posterior(
            np.stack([to_draws(output) for output in outputs]),
            log_density=statistic("lp__"),
            divergent=statistic("divergent__") > 0,
            cut_short=session.cut_short,
            facts={
                "step size": float(np.median(statistic("stepsize__"))),
                "gradients per draw": float(statistic("n_leapfrog__").mean()),
                "share at the depth cap": float((statistic("treedepth__") >= self.max_depth).mean()),
            },
        )

    def _burn_in(self, problem: Problem, run: Run) -> tuple[np.ndarray, list[np.ndarray], bool]:
        """Each chain's start and metric, in the program's coordinates, and whether time was short."""
        network = problem.network
        burner = MCLMC(steps=self.burn_in, draws=1, warm_start=400 if network.hidden else 100).for_problem(problem)
        if run.deadline:
            run = replace(run, deadline=run.deadline - run.seconds_left() / 2)
        steps = burner.warm_start + (burner.steps or 0)
        chains = run_chains(burner.sample, problem, run, "Warm start", given(self.chains, 1), steps)
        starts, variances = chains.values["draws"][:, -1].astype(float), chains.values["variance"]
        if not network.ordered_biases:
            return starts, list(variances), chains.cut_short
        starts, variances = network.sort_units(starts), network.sort_units(variances, by=starts)
        ordered = Coordinates(network, ordered=True)
        return starts, [ordered.variances_to_stan(*pair) for pair in zip(starts, variances)], chains.cut_short
