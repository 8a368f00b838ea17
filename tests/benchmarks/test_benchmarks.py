import inspect
import json
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from support import cli, needs_public_data

from bnnbench.benchmarks import NAMES, gradient, ladders, speed, tables, targets
from bnnbench.benchmarks.bench import Bench
from bnnbench.datasets.real import Table, report_tables


def run(tmp_path, *arguments):
    return json.loads(cli("benchmark", *arguments, "--out", tmp_path, "--json").stdout)


@pytest.mark.parametrize("name", NAMES)
def test_a_benchmark_takes_only_what_the_command_can_give_it(name):
    first, *options = inspect.signature(import_module(f"bnnbench.benchmarks.{name}").run).parameters.values()
    assert first.name == "bench"
    assert all(own.name in ("methods", "seeds", "only") and own.default is not own.empty for own in options)


def test_iris(tmp_path):
    shown = run(tmp_path, "iris", "--methods", "lbfgs,advi")
    assert all(row["accuracy"] >= 0.88 for row in shown["scores"])
    assert pd.read_csv(tmp_path / "iris" / "confusion_advi.csv", index_col=0).sum(axis=None) == 50
    assert run(tmp_path, "iris", "--methods", "lbfgs,advi") == shown  # from the kept fits, times and all


def test_the_toy_finds_its_noise_and_draws_the_fit(tmp_path):
    (scores,) = run(tmp_path, "toy", "--methods", "lbfgs")["scores"]
    assert (scores["sigma"], scores["mse"]) == pytest.approx((0.5, 0.25), rel=0.25)
    assert imread(tmp_path / "toy" / "toy_lbfgs.png").std() > 0.05


def test_the_sines_functions_spread_away_from_the_data(tmp_path):
    (spread,) = run(tmp_path, "sine", "--methods", "mclmc")["spread"]
    assert min(spread["sd in the gap"], spread["sd beyond"]) > 2 * spread["sd at the data"]
    assert imread(tmp_path / "sine" / "sine_mclmc.png").std() > 0.05


def test_a_figure_has_a_panel_for_each_drawing(tmp_path):
    drawn = []
    Bench(tmp_path.name, tmp_path.parent).figure("five", *[drawn.append] * 5)
    assert drawn[0].figure.axes == drawn
    assert len({tuple(ax.get_position().bounds) for ax in drawn}) == 5
    assert (tmp_path / "five.png").is_file()


def test_everyday_times_a_call_and_a_command(tmp_path):
    rows = run(tmp_path, "everyday", "--only", "read Stan's draws,bnnbench --help")["tasks"]
    by_task = {row["task"]: row for row in rows}
    assert by_task["read Stan's draws"]["MB growth"] == pytest.approx(10, rel=0.2)
    assert 5 < by_task["bnnbench --help"]["MB"] < 100  # its own, and not this process's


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


def test_the_gradient_timer_gives_microseconds_for_both_programs():
    problem = gradient.problem_of_shape("power")  # a few million operations: about a millisecond
    assert 30 < gradient.time_stan(problem) < 1e6
    assert 30 < gradient.time_stan(problem, plain=True) < 1e6


@needs_public_data
@pytest.mark.parametrize(
    ("fit", "table", "peer", "score"),
    [
        (targets.count_fit, "pscl_biochemists", "negative binomial regression", "density"),
        (targets.grade_fit, "pmlb_1029_lev", "ordered logit", "rps"),
        (targets.time_fit, "survival_gbsg", "Cox regression", "brier"),
    ],
)
def test_each_kind_of_target_is_scored_as_its_usual_model_is(fit, table, peer, score):
    """On these tables a regression is about right, so the two sides must nearly agree."""
    ours, theirs = (np.mean(fit(table, own, 0)[score]) for own in ("auto" if score == "density" else "ours", peer))
    assert ours == pytest.approx(theirs, rel=0.06)


def test_a_race_runs_us_in_a_new_process(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(2, 80))
    contestants = {"bnnbench": speed.ours("BNNRegressor", "MCLMC", [{"steps": 400}], hidden=[2])}
    jobs = speed.heat("line", 0, contestants, X[:, None], X + 0.1 * y, (np.arange(60), np.arange(60, 80)))
    result = Bench("speed", tmp_path).run(jobs).iloc[0]
    assert result["mse"] < 0.05
    assert result["seconds"] > result["fit_seconds"] > 0


def test_a_race_is_timed_to_a_quality_that_both_sides_reach():
    rungs = {"bnnbench": [(-3, 1, 0.5), (-1, 4, 0.4), (0, 16, 0.3)], "slow": [(-4, 5, 9), (-2, 20, 0.5), (-2.5, 80, 1)]}
    means = pd.DataFrame(
        [("t", side, rung, *own, 10 + own[1]) for side, ladder in rungs.items() for rung, own in enumerate(ladder)],
        columns=["table", "contestant", "rung", "quality", "fit_seconds", "mse", "seconds"],
    )
    result = ladders.ratios(means, "quality", slack=0).loc["slow", "t"]
    assert (result["timed to"], result["ratio, fit alone"]) == pytest.approx((-2, 10))
    assert result["ratio, whole process"] == pytest.approx(30 / np.sqrt(11 * 14))
    assert ladders.not_working(means) == []
    assert ladders.not_working(means[means["rung"] == 0]) == ["slow on t"]


def test_the_tables_benchmark_scores_every_side_by_one_rule():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=2000), "kind": random.choice(["a", "b"], 2000)})
    table = Table("line", "numbers", X, (X["x"] + (X["kind"] == "a")).to_numpy() + random.normal(size=2000))
    for side in ("fast", "linear", "forest"):
        record = tables.measure(side, *table.split(), seed=0)
        assert record["loss"] == pytest.approx(np.pi**-0.5, rel=0.12)  # the true distribution's CRPS
        assert side == "forest" or record["coverage"] == pytest.approx(0.95, abs=0.03)


@needs_public_data
def test_the_report_tables_have_their_published_sizes():
    sizes = {table.name: table.X.shape for table in report_tables()}
    assert (len(sizes), sizes["diamonds"], sizes["SLID"], sizes["car"]) == (24, (53_940, 9), (4147, 4), (1728, 6))
