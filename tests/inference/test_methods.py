from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import QUICK, curve, needs_public_data

from bnnbench import (
    MCLMC,
    NUTS,
    SGHMC,
    SVGD,
    BayesianLogisticRegression,
    BNNClassifier,
    BNNRegressor,
    FitError,
    FitWarning,
    svgd,
)
from bnnbench.benchmarks import german, sbc
from bnnbench.datasets.public import iris
from bnnbench.datasets.splits import random_split
from bnnbench.datasets.synthetic import toy
from bnnbench.inference import laplace
from bnnbench.inference.choose import choose_method
from bnnbench.model.data import Data, Features, Inputs, Target
from bnnbench.model.families.classes import TwoClasses
from bnnbench.model.families.normal import ConstantNoise
from bnnbench.model.families.scale import TargetScale
from bnnbench.model.model import Model, Problem
from bnnbench.model.terms.levels import Levels
from bnnbench.model.terms.linear import Regression
from bnnbench.model.terms.network import Network


@pytest.mark.parametrize(
    ("method", "mean_error", "sd_error"),
    [
        ("nuts", 0.1, 0.1),
        (MCLMC(steps=4000, energy_variance=1e-4), 0.15, 0.1),
        (SGHMC(steps=20_000, warm_start=500, batch_size=30), 0.25, 0.15),
        ("laplace", 0.35, 0.15),
        ("pathfinder", 0.35, 0.25),
        ("advi", 0.35, 0.3),
        ("svgd", 0.25, 0.2),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_methods_find_a_posterior_known_by_quadrature(method, mean_error, sd_error):
    random = np.random.default_rng(0)
    x = random.normal(size=80)
    x = (x - x.mean()) / x.std()
    y = random.random(80) < 1 / (1 + np.exp(0.5 - 1.2 * x))
    grid = np.stack(np.meshgrid(*[np.linspace(-4, 4, 201)] * 2), axis=-1).reshape(-1, 2)
    logits = grid @ np.vstack([x, np.ones(80)])
    mass = np.exp((y * logits - np.logaddexp(0, logits)).sum(axis=1) - 0.5 * (grid**2).sum(axis=1))
    mean = np.average(grid, axis=0, weights=mass)
    sd = np.sqrt(np.average((grid - mean) ** 2, axis=0, weights=mass))

    draws = (
        BayesianLogisticRegression(prior="standard", method=method, random_state=0).fit(x[:, None], y).posterior_.flat
    )
    assert (np.abs(draws.mean(axis=0) - mean) < mean_error * sd).all()
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=sd_error)


@pytest.fixture(scope="module")
def long_nuts_run():
    model = BNNRegressor(4, method=NUTS(draws=600, target_accept=0.95), random_state=0).fit(*curve(80, noise=0.4))
    assert model.convergence().verdict in ("converged", "predictions agree")
    return model


@pytest.mark.parametrize(
    "method",
    [MCLMC(steps=10_000, draws=200), SGHMC(steps=40_000, draws=200, warm_start=300, batch_size=40)],
    ids=lambda method: method.name,
)
def test_the_engines_samplers_find_a_networks_posterior(method, long_nuts_run):
    model, X = BNNRegressor(4, method=method, random_state=1).fit(*curve(80, noise=0.4)), curve(100, seed=1)[0]
    ours, stans = (own.sample_predictive(X, kind="mean") for own in (model, long_nuts_run))
    assert np.median(np.abs(ours.mean(axis=0) - stans.mean(axis=0)) / stans.std(axis=0)) < 0.15
    assert np.median(ours.std(axis=0) / stans.std(axis=0)) == pytest.approx(1, abs=0.12)
    assert model.sigma_ == pytest.approx(long_nuts_run.sigma_, rel=0.05)


@pytest.mark.parametrize("method", ["advi", "pathfinder", "laplace", "svgd"])
def test_an_approximation_counts_its_noise_once(method):
    fits = (BNNRegressor(6, method=method, random_state=0).fit(*curve(200, seed, noise=0.4)) for seed in range(3))
    X, y = curve(2000, seed=9, noise=0.4)
    ends = np.array([fit.predict_interval(X, 0.95) for fit in fits])
    assert 0.92 < np.mean((y >= ends[..., 0]) & (y <= ends[..., 1])) < 0.97


@needs_public_data
@pytest.mark.parametrize(
    ("method", "mean_error", "sd_error"),
    [("nuts", 0.1, 0.1), ("mclmc-small-step", 0.2, 0.15), ("laplace", 0.5, 0.15)],
)
def test_german_credit_matches_the_reference(method, mean_error, sd_error):
    (mean, sd), fit = german.published_reference(), german.fit(method)
    assert np.max(np.abs(fit["mean"] - mean) / sd) < mean_error
    assert np.max(np.abs(fit["sd"] / sd - 1)) < sd_error
    assert method != "nuts" or (fit["max R-hat"] <= 1.01 and fit["verdict"] == "converged")


# From the data, the default's chains seldom reach the prior's nearly noise-free rows: see docs/benchmarks.md.
@pytest.mark.parametrize(("model", "start"), [("logistic", "data"), ("network", "data"), ("default", "truth")])
def test_simulation_based_calibration(model, start):
    ranks = pd.DataFrame([sbc.simulate_and_rank(model, start, seed)["ranks"] for seed in range(40)])
    assert sbc.uniformity(ranks)["p"].min() > 0.005


@pytest.mark.parametrize("start", sbc.STARTS)
def test_simulation_based_calibration_catches_a_wrong_model(start):
    right = sbc.design("network").model
    wrong = replace(right, family=replace(right.family, sigma_floor=1.5))
    ranks = pd.DataFrame([sbc.simulate_and_rank("network", start, seed, wrong)["ranks"] for seed in range(15)])
    assert sbc.uniformity(ranks)["p"].min() < 0.005


def test_svgd_finds_a_known_gaussian():
    mean, covariance = np.array([1.0, -2.0]), np.array([[1.0, 0.6], [0.6, 0.5]])
    start, steps = np.random.default_rng(0).normal(size=(200, 2)), []
    particles = svgd(
        lambda x: (mean - x) @ np.linalg.inv(covariance),
        start,
        1500,
        callback=lambda step, x: steps.append(step),
    )
    np.testing.assert_allclose(particles.mean(axis=0), mean, atol=0.03)
    np.testing.assert_allclose(np.cov(particles.T), covariance, atol=0.07)
    assert steps == list(range(1, 1501))


def test_svgd_takes_another_kernel_and_optimiser():
    def no_interaction(x):
        return len(x) * np.eye(len(x)), 0 * x

    np.testing.assert_allclose(
        svgd(lambda x: -x, [[1.0], [2.0]], 3, kernel=no_interaction, optimiser=lambda d: d / 2),
        [[0.125], [0.25]],
    )


def test_svgd_traces_test_scores_by_step():
    model = BNNRegressor(10, method=SVGD(steps=600, rate=0.01, checkpoints=(0, 600)), random_state=0).fit(*curve())
    trace = model.trace(*curve(seed=1))
    assert trace.loc[600, "rmse"] < trace.loc[0, "rmse"] / 2
    assert trace.loc[600, "log_likelihood"] == pytest.approx(model.log_density(*curve(seed=1)).mean())


def test_svgds_noise_is_as_uncertain_as_its_held_out_rows_leave_it():
    for rows in (500, 5000):
        model = BNNRegressor(6, noise="constant", method=QUICK["svgd"], random_state=0).fit(*curve(rows, noise=1.0))
        assert np.log(model.fit_.watched.sigma).std() == pytest.approx((2 * rows / 10) ** -0.5, rel=0.35)


def test_a_point_fit_measures_noise_on_rows_it_has_not_seen():
    X, y = curve(40, noise=0.5)
    X, y = np.tile(X, (2, 1)), np.tile(y, 2)  # nor on their copies
    model = BNNRegressor((30, 30), prior="standard", noise="constant", method="lbfgs", random_state=0).fit(X, y)
    assert 0.45 < model.sigma_ < 1
    assert model.scores(*curve(500, seed=1, noise=0.5))["coverage"] > 0.88


def test_laplace_refuses_an_indefinite_hessian(monkeypatch):
    monkeypatch.setattr(laplace, "read_hessian", lambda folder: np.diag([-1.0, 1e-3]))
    with pytest.raises(FitError, match="indefinite"):
        BNNRegressor(2, method="laplace").fit(*curve())


def test_pathfinder_says_when_it_cannot_resample():
    model = BNNRegressor((8, 8), method=QUICK["pathfinder"], random_state=0).fit(*curve())
    assert "not resampled" in str(model.convergence())
    assert model.posterior_.facts["distinct draws"] == 100


def problem_of(rows, hidden, inputs=10):
    term = Network((1,) * inputs, hidden, 1, "tanh") if hidden else Regression((1,) * inputs, 1)
    model = Model((term,), ConstantNoise(TargetScale()) if hidden else TwoClasses(), "standard")
    features = Features(Inputs(np.broadcast_to(0.0, (rows, inputs))))
    return Problem(model, Data(features, Target(np.zeros(rows)), np.ones(rows)))


def test_auto_follows_the_sizes():
    chosen = [choose_method("auto", problem_of(rows, (16, 16))).name for rows in (100, 10_000, 1_000_000)]
    assert chosen == ["mclmc", "mclmc", "sghmc"]
    assert [choose_method("auto", problem_of(rows, ())).name for rows in (1000, 10_000_000)] == ["nuts", "sghmc"]
    assert choose_method("auto", problem_of(100, (16, 16)), needs_stan=True).name == "nuts"


def test_rare_levels_get_whole_gradients_however_large_the_table():
    large = problem_of(1_000_000, (16, 16))
    models = [replace(large.model, terms=(*large.model.terms, Levels((count,), (0.2,), 1))) for count in (500, 50_000)]
    assert [choose_method("auto", Problem(model, large.data)).name for model in models] == ["sghmc", "mclmc"]


@pytest.mark.parametrize(
    ("method", "problem", "message"),
    [
        ("laplace", problem_of(100, (100, 100)), "limit of 3,000. Use method='mclmc'"),
        ("nuts", problem_of(2_000_000, (100,)), "Use method='sghmc'"),
        (NUTS(draws=10**7), problem_of(100, (100,)), "stored values"),
    ],
)
def test_sizes_that_would_exhaust_memory_are_refused(method, problem, message):
    with pytest.raises(ValueError, match=message):
        choose_method(method, problem).for_problem(problem)


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
@pytest.mark.parametrize("activation", ["logistic", "tanh"])
@pytest.mark.parametrize("method", ["lbfgs", replace(NUTS.fast(), chains=2)], ids=["lbfgs", "nuts"])
def test_the_hierarchical_prior_fits_at_every_depth(method, activation, depth):
    options = {"hidden": (10,) * depth, "activation": activation, "method": method, "random_state": 0}
    (X, y), (train, test) = iris(), random_split(150, 100, 0)
    assert BNNClassifier(**options).fit(X[train], y[train]).score(X[test], y[test]) >= 0.9
    X, y = toy(0)
    assert BNNRegressor(noise="constant", **options).fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.97


def test_a_fit_no_better_than_a_constant_says_so():
    model = BNNClassifier((2,) * 6, activation="logistic", prior="standard", method="lbfgs", random_state=0)
    with pytest.warns(FitWarning, match="no better than a constant"):
        model.fit(*iris())
    assert "no better than a constant" in str(model.convergence())
