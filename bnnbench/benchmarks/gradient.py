"""Microseconds per leapfrog step on one core: the tuned Stan programs against the plain ones."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnnbench.benchmarks.plain import plain_data, plain_executable, plain_parameters
from bnnbench.inference.warm_start import random_start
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
    theta = network.sort_units(random_start(network, 1, np.random.default_rng(0)))[0]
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


def run(repeats: int = 3) -> pd.DataFrame:
    """The best of `repeats`, taken in turn so that a busy moment does not fall on one program."""
    rows = []
    for name in list(SHAPES) * repeats:
        problem = problem_of_shape(name)
        times = {"plain": time_stan(problem, plain=True), "tuned": time_stan(problem)}
        times |= {variant: time_stan(problem_of_shape(name, **options)) for variant, options in VARIANTS.items()}
        rows.append({"shape": name, **times})
    table = pd.DataFrame(rows).groupby("shape", sort=False).min()
    table["plain / tuned"] = table["plain"] / table["tuned"]
    table["dearest option / tuned"] = table[list(VARIANTS)].max(axis=1) / table["tuned"]
    return table.reset_index()
