import json
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from support import cli, needs_public_data

from bnnbench.benchmarks import NAMES, gradient, speed
from bnnbench.benchmarks.bench import Bench


def run(tmp_path, *arguments):
    return json.loads(cli("benchmark", *arguments, "--out", tmp_path, "--json").stdout)


@pytest.mark.parametrize("name", NAMES)
def test_every_benchmark_is_a_script(name):
    assert callable(import_module(f"bnnbench.benchmarks.{name}").run)


def test_iris(tmp_path):
    shown = run(tmp_path, "iris", "--methods", "lbfgs,advi")
    assert all(row["accuracy"] >= 0.88 for row in shown["scores"])
    assert pd.read_csv(tmp_path / "iris" / "confusion_advi.csv", index_col=0).sum(axis=None) == 50
    assert run(tmp_path, "iris", "--methods", "lbfgs,advi") == shown  # from the kept fits, times and all


@pytest.mark.parametrize(("name", "method"), [("toy", "lbfgs"), ("sine", "svgd")])
def test_figures_are_written(name, method, tmp_path):
    run(tmp_path, name, "--methods", method)
    assert (tmp_path / name / f"{name}_{method}.png").stat().st_size > 10_000


def test_a_failure_is_a_row_and_a_failed_exit(tmp_path):
    result = cli("benchmark", "iris", "--methods", "lbfgs,guess", "--out", tmp_path, ok=False)
    assert "Unknown method 'guess'" in result.stdout
    assert "Scores" in result.stdout


@needs_public_data
def test_uci_and_boston(tmp_path):
    shown = run(tmp_path, "uci", "--methods", "lbfgs", "--only", "yacht", "--splits", 2)
    assert shown["published log_likelihood"][0]["best published"] == -1.18
    assert shown["scores"][0]["splits"] == 2
    steps = run(tmp_path, "boston", "--splits", 1)["by step"]
    assert steps[-1]["rmse"] < steps[0]["rmse"] / 2


def test_the_gradient_timer_runs_both_programs():
    problem = gradient.problem_of_shape("power")
    assert all(
        np.isfinite(time) and time > 0
        for time in (gradient.time_stan(problem), gradient.time_stan(problem, plain=True))
    )


def test_a_race_runs_us_in_a_new_process(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(2, 80))
    contestants = {"bnnbench": speed.ours("BNNRegressor", "MCLMC", hidden=[2])}
    jobs = speed.heat("line", 0, contestants, X[:, None], X + 0.1 * y, (np.arange(60), np.arange(60, 80)))
    result = Bench("speed", tmp_path).run(jobs).iloc[0]
    assert result["mse"] < 0.05
    assert result["seconds"] > 0
