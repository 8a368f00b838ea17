"""Microseconds per leapfrog step on one core: the tuned Stan programs against the plain ones."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnnbench import NUTS, BNNRegressor
from bnnbench.benchmarks.bench import Bench, summary
from bnnbench.benchmarks.plain import plain_data, plain_draws, plain_executable, plain_parameters
from bnnbench.benchmarks.race import race_job
from bnnbench.comparison.runner import Job
from bnnbench.datasets.synthetic import toy
from bnnbench.inference.held_out_noise import outputs_on
from bnnbench.inference.warm_start import held_scales, random_start
from bnnbench.model.likelihoods import Classes, ConstantNoise
from bnnbench.model.network import Network, Problem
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


def problem_of_shape(name: str, **options: Any) -> Problem:
    rows, features, hidden, classes = SHAPES[name]
    random = np.random.default_rng(0)
    likelihood = Classes(classes) if classes else ConstantNoise()
    network = replace(Network(features, hidden, likelihood, "logistic", "standard", False), **options)
    y = random.integers(classes, size=rows) if classes else random.normal(size=rows)
    return Problem(network, random.normal(size=(rows, features)).round(3), y, np.ones(rows))


def time_stan(problem: Problem, plain: bool = False) -> float:
    network = problem.network
    theta = network.sort_units(random_start(network, held_scales(network), 1, np.random.default_rng(0)))[0]
    if plain:
        return _per_step(plain_executable(network), plain_data(problem), plain_parameters(network, theta), problem)
    coordinates = Coordinates(network, ordered=network.ordered_biases)
    return _per_step(build(program_for(network)), coordinates.data(problem), coordinates.to_stan(theta), problem)


def _per_step(executable: Path, data: dict[str, Any], start: dict[str, Any], problem: Problem) -> float:
    """With a tiny fixed step, every NUTS iteration runs to the depth cap."""
    steps = 1e9 / problem.gradient_cost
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
    settings = {"sizes": problem.network.sizes, "steps": max(20, int(1e9 / problem.gradient_cost))}
    return race_job({"shape": shape}, "with_jax_gradient", settings, problem.x, problem.y, (rows, rows[:1]))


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
    encoding, target, problem = model._prepare(model._read_rows(X[:800], y[:800]), None)
    executable = plain_executable(problem.network)
    with scratch_folder() as scratch:
        began = time.time()
        lengths = {"chains": 2, "parallel_chains": 2, "iter_warmup": 300, "iter_sampling": 300, "seed": 1}
        call = Call(
            "sample",
            scratch / "out",
            {"data": write_json(scratch / "data.json", plain_data(problem)), **lengths},
        )
        run_calls(executable, [call], scratch)
        theta = np.vstack([plain_draws(problem.network, output) for output in read_outputs(call.folder)])
        seconds = time.time() - began
    outputs = outputs_on(replace(problem, x=encoding.encode(pd.DataFrame(X[800:]))[0]), theta)
    return {"seconds": seconds, "mse": np.mean((target.decode(outputs[:, 0].mean(axis=0)) - y[800:]) ** 2)}


def run(bench: Bench, only: Sequence[str] = ("stan", "jax", "toy")) -> None:
    table = bench.grid(time_programs, shape=SHAPES).set_index("shape")[["plain", "tuned", *VARIANTS]]
    ratios = pd.DataFrame({"plain / tuned": table["plain"] / table["tuned"]})
    if "jax" in only:
        table["JAX"] = bench.run([jax_job(shape) for shape in SHAPES]).set_index("shape")["microseconds"]
        ratios["tuned / JAX"] = table["tuned"] / table["JAX"]
    ratios["dearest option / tuned"] = table[list(VARIANTS)].max(axis=1) / table["tuned"]
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    bench.show("microseconds", table, "per gradient")
    bench.show("ratios", ratios)
    if "toy" in only:
        bench.show(
            "toy",
            summary(bench.grid(sample_toy, program=["plain", "tuned"]), "program", ["seconds", "mse"]),
            "600 draws",
        )


if __name__ == "__main__":
    run(Bench("gradient"))
