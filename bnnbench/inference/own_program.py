"""A user's own Stan program: fitted by a CmdStan method, and predicting through its generated quantities."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bnnbench.inference.protocol import Method, Run
from bnnbench.inference.stan_method import StanMethod, open_session
from bnnbench.inference.warm_start import lasting_scales, random_start
from bnnbench.model.likelihoods import Classes
from bnnbench.model.network import Problem
from bnnbench.model.posterior import Posterior
from bnnbench.model.predictive import ClassMixture
from bnnbench.runtime.errors import FitError
from bnnbench.stan.build import build_source, flat_source, program_path, stanc
from bnnbench.stan.coordinates import Coordinates
from bnnbench.stan.output import Output
from bnnbench.stan.run import generate

T = TypeVar("T")

_BLOCK_VALUES = 2_000_000  # draws x rows generated at once


@dataclass(frozen=True)
class Program:
    """What a program declares. Its source is kept, so that later edits cannot change a fitted model."""

    name: str
    source: str
    declared: dict[str, dict[str, Any]]

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Program":
        path = program_path(path)
        return cls(path.name, flat_source(path), json.loads(stanc(path, "--info")))

    @property
    def takes_counts(self) -> bool:
        """An integer `y` in a regression is passed as it is, not standardised."""
        return self.declared["inputs"].get("y", {}).get("type") == "int"

    def build(self) -> Path:
        return build_source(self.name, self.source)

    def generates(self, quantity: str) -> bool:
        return quantity in self.declared["generated quantities"]

    def require(self, *quantities: str) -> None:
        if missing := [name for name in quantities if not self.generates(name)]:
            raise ValueError(f"{self.name} must have {' and '.join(missing)} among its generated quantities.")


@dataclass(frozen=True)
class SampledMixture:
    """A numeric predictive distribution known only by a mean and one observation per draw."""

    centre: np.ndarray
    observations: np.ndarray
    log_likelihood: Callable[[np.ndarray], np.ndarray]

    def noise_variance(self) -> np.ndarray:
        return np.broadcast_to(((self.observations - self.centre) ** 2).mean(axis=0), self.centre.shape)

    def sample(self, random: np.random.Generator) -> np.ndarray:
        return self.observations

    def quantile(self, level: float) -> np.ndarray:
        if len(self.observations) == 1:
            raise ValueError("A point fit of your own program gives one draw, and so no interval. Use another method.")
        return np.quantile(self.observations, level, axis=0)


@dataclass(frozen=True)
class FittedProgram:
    program: Program
    problem: Problem
    coordinates: Coordinates
    posterior: Posterior
    columns: list[str]  # of the posterior's draws
    seed: int

    def describe(self) -> str:
        return f"The Stan program {self.program.name} ({len(self.columns):,} parameters)"

    def parameters(self) -> dict[str, np.ndarray]:
        table, shape = Output(self.columns, self.posterior.flat), self.posterior.draws.shape[:2]
        named = {
            name: table[name].reshape(*shape, -1) for name in self.program.declared["parameters"] if table[name].size
        }
        return {name: values[..., 0] if name in self.columns else values for name, values in named.items()}

    def map_mixtures(self, x: np.ndarray, use: Callable[[Any, slice], T], n_jobs: int = 1) -> list[T]:
        size = max(1, _BLOCK_VALUES // len(self.posterior.flat))
        blocks = [slice(start, min(start + size, len(x))) for start in range(0, len(x), size)]
        return [use(self._mixture(x[rows]), rows) for rows in blocks]

    def _mixture(self, x: np.ndarray) -> ClassMixture | SampledMixture:
        generated = self._generate(x, np.zeros(len(x)))
        if isinstance(self.problem.network.likelihood, Classes):
            by_class = generated["probability_test"].reshape(len(generated.values), -1, len(x))
            return ClassMixture(np.log(np.maximum(by_class, 1e-300)))

        def log_likelihood(y: np.ndarray) -> np.ndarray:
            self.program.require("log_lik_test")
            return self._generate(x, y)["log_lik_test"]

        return SampledMixture(generated["mean_test"], generated["y_test"], log_likelihood)

    def _generate(self, x: np.ndarray, y: np.ndarray) -> Output:
        data = program_data(self.program, self.problem, self.coordinates, x, y)
        return generate(self.program.build(), data, Output(self.columns, self.posterior.flat), self.seed)


def program_data(
    program: Program, problem: Problem, coordinates: Coordinates, x_test: np.ndarray, y_test: np.ndarray
) -> dict[str, Any]:
    data = coordinates.data(problem, x_test) | {"y_observed": y_test}
    for name in ("y", "y_observed") if program.takes_counts else ():
        if (data[name] != np.round(data[name])).any():
            raise ValueError(f"{program.name} declares y as integers, but the target has fractions.")
        data[name] = data[name].astype(int)
    return data


def fit_program(program: Program, method: Method, problem: Problem, run: Run) -> FittedProgram:
    """Plain CmdStan from a random start: the batched engine does not know this model."""
    if not isinstance(method, StanMethod):
        raise ValueError(f"{method.name} cannot run a Stan program. Use nuts, advi, pathfinder, laplace or lbfgs.")
    network = problem.network
    program.require(*(["probability_test"] if isinstance(network.likelihood, Classes) else ["mean_test", "y_test"]))
    samples = method.kind == "exact"
    log_scales = lasting_scales(problem)
    coordinates = Coordinates(network, samples and network.ordered_biases, None if samples else log_scales)
    with open_session(program.build, run) as session:
        arguments = method.stan_arguments(session.run)
        if "weights" in program.declared["parameters"] and "widths" in program.declared["inputs"]:
            starts = network.sort_units(
                random_start(network, log_scales, arguments.get("chains", 1), run.random("start"))
            )
            inits = [session.write({"weights": coordinates.to_stan(start)["weights"]}) for start in starts]
            arguments.get("opt_args", arguments)["inits"] = inits if samples else inits[0]
        data = session.write(program_data(program, problem, coordinates, problem.x[:0], problem.y[:0]))
        call = session.call(method.stan_name, keep=True, data=data, **arguments)
        (outputs,) = session.make([call], method.name, method.n_iterations)
        if session.cut_short and not (samples and outputs and min(len(out.values) for out in outputs) >= 4):
            raise FitError(f"Time ran out before {method.name} gave any draws. Raise time_limit.")
        outputs = method.draws_in(call, outputs)
        columns = [name for name in outputs[0].columns if name.partition(".")[0] in program.declared["parameters"]]
        posterior = method.collect(session, outputs, lambda out: out.values[:, np.isin(out.columns, columns)])
        return FittedProgram(program, problem, coordinates, session.timed(posterior), columns, run.seed)
