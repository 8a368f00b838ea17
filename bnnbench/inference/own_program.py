"""A user's own Stan program: fitted by a CmdStan method, and predicting through its generated quantities."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bnnbench.inference.protocol import Method, Purpose, Run
from bnnbench.inference.stan_method import StanMethod, open_session
from bnnbench.inference.starts import lasting_scales, random_start
from bnnbench.model.data import Data, Features, Target
from bnnbench.model.families.family import NumberFamily
from bnnbench.model.families.normal import NormalMixture
from bnnbench.model.fitted import Fitted
from bnnbench.model.model import Model, Problem
from bnnbench.model.posterior import Posterior
from bnnbench.model.predictive import ClassMixture, Mixture
from bnnbench.model.terms.term import StanData
from bnnbench.runtime.errors import FitError
from bnnbench.stan.build import build_source, flat_source, program_path, stanc
from bnnbench.stan.coordinates import Coordinates
from bnnbench.stan.output import Output
from bnnbench.stan.run import generate

T = TypeVar("T")

_BLOCK_VALUES = 2_000_000  # draws x rows generated at once
_FEWEST_DRAWS = 4  # a chain's, for a run that was cut short to count
_ALL_FIGURES = 18  # generated quantities check a simplex or a unit vector again, to 1e-8


@dataclass(frozen=True)
class Program:
    """What a program declares. Its source is kept, so that later edits cannot change a fitted model."""

    name: str
    source: str
    inputs: dict[str, str]  # each one's type
    parameters: tuple[str, ...]
    generated: tuple[str, ...]

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Program":
        path = program_path(path)
        declared = json.loads(stanc(path, "--info"))
        inputs = {name: about["type"] for name, about in declared["inputs"].items()}
        return cls(
            path.name,
            flat_source(path),
            inputs,
            *(tuple(declared[own]) for own in ("parameters", "generated quantities")),
        )

    @property
    def takes_counts(self) -> bool:
        """An integer `y` in a regression is passed as it is, not standardised."""
        return self.inputs.get("y") == "int"

    def build(self) -> Path:
        return build_source(self.name, self.source)

    def require(self, *quantities: str) -> None:
        if missing := [name for name in quantities if name not in self.generated]:
            raise ValueError(f"{self.name} must have {' and '.join(missing)} among its generated quantities.")

    def data(self, problem: Problem, coordinates: Coordinates, test: Data | None = None) -> StanData:
        """That of our own programs, and what else it is offered."""
        training, family = problem.data, problem.model.family
        test = training.rows(slice(0)) if test is None else test
        given = {
            "exposure": training.features.exposure is not None,
            "censored": training.target.censored is not None,
        }
        for name in (name for name, is_given in given.items() if is_given and name not in self.inputs):
            raise ValueError(f"{self.name} does not declare `{name}` in its data block, so it would ignore it.")
        data: dict[str, Any] = {
            **coordinates.data(problem, test),
            "y_observed": family.scale.encode(test.target.values)
            if isinstance(family, NumberFamily)
            else np.zeros(len(test)),
            "censored": training.target.sides,
            "censored_observed": test.target.sides,
            "exposure": training.features.exposure if given["exposure"] else np.ones(len(training)),
            "exposure_test": test.features.exposure if given["exposure"] else np.ones(len(test)),
        }
        for name in ("y", "y_observed") if self.takes_counts else ():
            if (data[name] != np.round(data[name])).any():
                raise ValueError(f"{self.name} declares y as integers, but the target has fractions.")
            data[name] = np.asarray(data[name]).astype(int)
        return data


@dataclass(frozen=True)
class SampledMixture(NormalMixture):
    """A numeric predictive distribution known only by a mean and one observation per draw."""

    observations: np.ndarray = field(kw_only=True)
    score: Callable[[Target], np.ndarray] = field(kw_only=True)

    def log_likelihood(self, target: Target) -> np.ndarray:
        return self.score(target) + self.scale.log_slope(target.values) * (target.sides == 0)

    def sample(self, random: np.random.Generator) -> np.ndarray:
        return self.scale.decode(self.observations)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return (self.scale.decode(self.observations) <= y).mean(axis=0)

    def quantile(self, level: float) -> np.ndarray:
        if len(self.observations) == 1:
            raise ValueError("A point fit of your own program gives one draw, and so no interval. Use another method.")
        return self.scale.decode(np.quantile(self.observations, level, axis=0, method="inverted_cdf"))

    def watched(self) -> tuple[np.ndarray, None]:  # type: ignore[override]
        return self.centre, None


@dataclass(frozen=True)
class FittedProgram(Fitted):
    """Its generated quantities need the training rows again, so it holds them."""

    model: Model  # the shape of the data that the program is offered
    posterior: Posterior
    program: Program
    training: Data
    ordered: bool
    held_scales: np.ndarray | None
    columns: list[str]  # of the posterior's draws
    seed: int
    is_trusted: bool = True

    @property
    def point_masses(self) -> str:
        return "lattice" if self.program.takes_counts else ""

    def describe(self) -> str:
        return f"The Stan program {self.program.name} ({len(self.columns):,} parameters)"

    def parameters(self) -> dict[str, np.ndarray]:
        table, shape = Output(self.columns, self.posterior.flat), self.posterior.draws.shape[:2]
        named = {name: table[name].reshape(*shape, -1) for name in self.program.parameters if table[name].size}
        return {name: values[..., 0] if name in self.columns else values for name, values in named.items()}

    def map_mixtures(self, features: Features, use: Callable[[Mixture, slice], T], n_jobs: int = 1) -> list[T]:
        size = max(1, _BLOCK_VALUES // len(self.posterior.flat))
        blocks = [slice(start, min(start + size, len(features))) for start in range(0, len(features), size)]
        return [use(self._mixture(features.rows(rows)), rows) for rows in blocks]

    def _mixture(self, features: Features) -> Mixture:
        family = self.model.family
        if not isinstance(family, NumberFamily):
            by_class = self._generate(features, Target(np.zeros(len(features), int)))["probability_test"]
            return ClassMixture(np.log(np.maximum(by_class.reshape(len(by_class), -1, len(features)), 1e-300)))

        def score(target: Target) -> np.ndarray:
            self.program.require("log_lik_test")
            return self._generate(features, target)["log_lik_test"]

        generated = self._generate(features, Target(family.scale.decode(np.zeros(len(features)))))
        centre, observations = generated["mean_test"], generated["y_test"]
        sigma = np.broadcast_to(np.sqrt(((observations - centre) ** 2).mean(axis=0)), centre.shape)
        return SampledMixture(family.scale, centre, sigma, observations=observations, score=score)

    def _generate(self, features: Features, target: Target) -> Output:
        if not self.is_trusted:
            raise ValueError(
                f"This model predicts by compiling and running the Stan program {self.program.name}, which came "
                "with its file. If you trust that file, open it with load(path, trust=True), or pass --trust."
            )
        coordinates, test = (
            Coordinates(self.model, self.ordered, self.held_scales),
            Data(features, target, np.ones(len(features))),
        )
        data = self.program.data(Problem(self.model, self.training), coordinates, test)
        return generate(self.program.build(), data, Output(self.columns, self.posterior.flat), self.seed)


def fit_program(program: Program, method: Method, problem: Problem, run: Run) -> FittedProgram:
    """Plain CmdStan from a random start: the engine does not know this model."""
    assert isinstance(method, StanMethod)
    model, samples, log_scales = problem.model, method.kind == "exact", lasting_scales(problem)
    program.require(*(["mean_test", "y_test"] if isinstance(model.family, NumberFamily) else ["probability_test"]))
    coordinates = Coordinates(model, samples and model.ordered_biases, None if samples else log_scales)
    data = program.data(problem, coordinates)
    with open_session(program.build, run) as session:
        arguments = method.stan_arguments(session.run)
        arguments |= {"data": session.write(data), "sig_figs": _ALL_FIGURES}
        if "weights" in program.parameters and "widths" in program.inputs:
            starts = random_start(model, log_scales, arguments.get("chains", 1), run.random(Purpose.STARTS))
            inits = [
                session.write({"weights": coordinates.to_stan(own)["weights"]}) for own in model.sort_units(starts)
            ]
            arguments.get("opt_args", arguments)["inits"] = inits if samples else inits[0]
        if samples:
            outputs = session.sample(arguments, True, method.name)
        else:
            (outputs,) = session.make(
                [call := session.call(method.stan_name, keep=True, **arguments)], method.name, method.n_iterations
            )
        if session.cut_short and not (samples and outputs and min(len(out.values) for out in outputs) >= _FEWEST_DRAWS):
            raise FitError(f"Time ran out before {method.name} gave any draws. Raise time_limit.")
        outputs = outputs if samples else method.draws_in(call, outputs)
        columns = [name for name in outputs[0].columns if name.partition(".")[0] in program.parameters]
        posterior = session.timed(
            method.collect(session, outputs, lambda out: out.values[:, np.isin(out.columns, columns)])
        )
    return FittedProgram(
        model, posterior, program, problem.data, coordinates.ordered, coordinates.held_scales, columns, run.seed
    )
