"""Microseconds per leapfrog step on one core: the tuned Stan programs against the plain ones."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

from bnnbench import NUTS, BNNRegressor
from bnnbench.benchmarks.bench import Bench, summary
from bnnbench.benchmarks.plain import plain_data, plain_draws, plain_executable, plain_parameters
from bnnbench.benchmarks.race import race_job
from bnnbench.comparison.runner import Job
from bnnbench.datasets.synthetic import toy
from bnnbench.estimators.spec import Spec
from bnnbench.inference.budgets import stan_cost
from bnnbench.inference.starts import random_start
from bnnbench.model.data import Data, Features, Inputs, Target
from bnnbench.model.families.classes import Classes
from bnnbench.model.families.normal import ConstantNoise
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.fitted import FittedModel
from bnnbench.model.model import Model, Problem
from bnnbench.model.terms.network import Network
from bnnbench.stan.build import build
from bnnbench.stan.coordinates import Coordinates, program_for
from bnnbench.stan.output import read_console, read_outputs
from bnnbench.stan.run import Call, run_calls, scratch_folder, write_json

# Rows, features, hidden layers and classes (0 for regression). Speed does not depend on the values.
SHAPES = {
    "iris": (100, 4, (50, 50), 3),
    "toy": (800, 1, (10, 10), 0),
    "boston": (455, 13, (50,), 0),
    "power": (8611, 4, (50,), 0),
    "mnist": (5000, 784, (30, 30), 10),
}
VARIANTS: dict[str, dict[str, Any]] = {
    "tanh": {"activation": "tanh"},
    "relu": {"activation": "relu"},
    "gamma": {"prior_name": "gamma"},
    "hierarchical": {"prior_name": "hierarchical"},
    "ordered": {"ordered_biases": True},
}


def problem_of_shape(
    name: str, activation: str = "logistic", prior_name: str = "standard", ordered_biases: bool = False
) -> Problem:
    rows, features, hidden, classes = SHAPES[name]
    random = np.random.default_rng(0)
    family = Classes(classes) if classes else ConstantNoise(TargetScale())
    model = Model((Network((1,) * features, hidden, family.n_outputs, activation),), family, prior_name, ordered_biases)
    y = random.integers(classes, size=rows) if classes else random.normal(size=rows)
    return Problem(
        model, Data(Features(Inputs(random.normal(size=(rows, features)).round(3))), Target(y), np.ones(rows))
    )


def time_stan(problem: Problem, plain: bool = False) -> float:
    model = problem.model
    theta = model.sort_units(random_start(model, model.prior.held_scales(problem.data), 1, np.random.default_rng(0)))[0]
    if plain:
        return _per_step(plain_executable(model), plain_data(problem), plain_parameters(model, theta), problem)
    coordinates = Coordinates(model, ordered=model.ordered_biases)
    return _per_step(build(program_for(model)), coordinates.data(problem), coordinates.to_stan(theta), problem)


def time_noises(rows: int, scaling: str) -> dict[str, float]:
    """The default network on a simulated table of ten columns, with the same features under two noises."""
    X, y = make_friedman1(rows, noise=1, random_state=0)
    specs = {noise: Spec("numbers", "hierarchical", scaling=scaling, noise=noise) for noise in ("varying", "flexible")}
    problems = {noise: spec.prepare(spec.read(X, y)).problem for noise, spec in specs.items()}
    return pd.DataFrame([{noise: time_stan(own) for noise, own in problems.items()} for _ in range(3)]).min().to_dict()


def _per_step(executable: Path, data: dict[str, Any], start: dict[str, Any], problem: Problem) -> float:
    """With a tiny fixed step, every NUTS iteration runs to the depth cap."""
    steps = 1e9 / stan_cost(problem)
    depth = int(np.clip(np.log2(steps), 5, 8))
    with scratch_folder() as scratch:
        arguments = {
            "data": write_json(scratch / "data.json", data),
            "inits": write_json(scratch / "start.json", start),
            "chains": 1,
            "iter_warmup": 0,
            "iter_sampling": max(1, int(steps / 2**depth)),
            "adapt_engaged": False,
            "step_size": 1e-5,
            "metric": "unit_e",
            "max_treedepth": depth,
            "seed": 1,
        }
        run_calls(executable, [call := Call("sample", scratch / "out", arguments)], scratch)
        (seconds,) = re.findall(r"([\d.]+) seconds \(Sampling\)", read_console(call.folder))
        return 1e6 * float(seconds) / float((read_outputs(call.folder)[0]["n_leapfrog__"] + 1).sum())


def time_programs(shape: str) -> dict[str, float]:
    """The best of three, taken in turn so that a busy moment does not fall on one program."""
    problems = {"tuned": problem_of_shape(shape)} | {
        name: problem_of_shape(shape, **own) for name, own in VARIANTS.items()
    }
    rounds = [
        {"plain": time_stan(problems["tuned"], plain=True)} | {name: time_stan(own) for name, own in problems.items()}
        for _ in range(3)
    ]
    return pd.DataFrame(rounds).min().to_dict()


def jax_job(shape: str) -> Job:
    problem, rows = problem_of_shape(shape), np.arange(SHAPES[shape][0])
    _, features, hidden, classes = SHAPES[shape]
    settings = {
        "sizes": [features, *hidden, classes or 1],
        "kind": "logistic",
        "steps": max(20, int(1e9 / stan_cost(problem))),
    }
    return race_job(
        {"shape": shape},
        "with_jax_gradient",
        settings,
        problem.data.features.x.values,
        problem.data.target.values,
        (rows, rows[:1]),
    )


def sample_toy(program: str) -> dict[str, float]:
    """600 NUTS draws on the toy: the plain program at Stan's defaults, or ours at the fast preset."""
    X, y = toy(0)
    method = replace(NUTS.fast(), chains=2, draws=300)
    model = BNNRegressor(
        (10, 10), activation="logistic", prior="standard", noise="constant", method=method, random_state=0
    )
    if program == "tuned":
        model.fit(X[:800], y[:800])
        return {
            "seconds": model.posterior_.facts["seconds"],
            "mse": np.mean((model.predict(X[800:]) - y[800:]) ** 2),
        }
    prepared = model.spec().prepare(model.spec().read(X[:800], y[:800]))
    encoding, problem = prepared.encoding, prepared.problem
    executable = plain_executable(problem.model)
    with scratch_folder() as scratch:
        began = time.time()
        lengths = {"chains": 2, "parallel_chains": 2, "iter_warmup": 300, "iter_sampling": 300, "seed": 1}
        call = Call(
            "sample",
            scratch / "out",
            {"data": write_json(scratch / "data.json", plain_data(problem)), **lengths},
        )
        run_calls(executable, [call], scratch)
        theta = np.vstack([plain_draws(problem.model, output) for output in read_outputs(call.folder)])
        seconds = time.time() - began
    predicted = FittedModel.of(problem.model, theta).mixture(encoding.features(X[800:])).mean()
    return {"seconds": seconds, "mse": np.mean((predicted - y[800:]) ** 2)}


def run(bench: Bench, only: Sequence[str] = ("stan", "jax", "noises", "toy")) -> None:
    table = bench.grid(time_programs, shape=SHAPES).set_index("shape")[["plain", "tuned", *VARIANTS]]
    ratios = pd.DataFrame({"plain / tuned": table["plain"] / table["tuned"]})
    if "jax" in only:
        table["JAX"] = bench.run([jax_job(shape) for shape in SHAPES]).set_index("shape")["microseconds"]
        ratios["tuned / JAX"] = table["tuned"] / table["JAX"]
    ratios["dearest option / tuned"] = table[list(VARIANTS)].max(axis=1) / table["tuned"]
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    bench.show("microseconds", table, "per gradient")
    bench.show("ratios", ratios)
    if "noises" in only:
        noises = bench.grid(time_noises, rows=[300, 3000], scaling=["auto", "columns"]).set_index(["rows", "scaling"])
        bench.show(
            "noises", noises[["varying", "flexible"]].eval("ratio = flexible / varying"), "microseconds per gradient"
        )
    if "toy" in only:
        bench.show(
            "toy",
            summary(bench.grid(sample_toy, program=["plain", "tuned"]), "program", ["seconds", "mse"]),
            "600 draws",
        )


if __name__ == "__main__":
    run(Bench("gradient"))
