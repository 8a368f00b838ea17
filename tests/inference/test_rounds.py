"""Runs that stop when they have the answer, and that carry on when asked."""

import numpy as np
import pandas as pd
import pytest
from support import QUICK, curve

from bnnbench import MCLMC, NUTS, BayesianLogisticRegression, BNNRegressor, load

NOISY, NOISELESS = curve(200, noise=1.0), curve(200, noise=0.003)


def test_a_noisy_table_settles_early_and_a_noiseless_one_runs_to_the_cap():
    noisy, noiseless = (BNNRegressor(random_state=0).fit(*rows) for rows in (NOISY, NOISELESS))
    assert noisy.convergence().settled
    assert noisy.convergence().monte_carlo_error <= 0.06 < noiseless.convergence().monte_carlo_error
    assert not noiseless.convergence().settled
    assert noisy.posterior_.steps <= noiseless.posterior_.steps / 2
    assert "has not settled" in noiseless.convergence().meaning


def test_a_large_table_stops_at_an_early_look_only_if_it_is_noisy():
    noisy, sharp = (BNNRegressor(8, random_state=0).fit(*curve(8000, noise=own)) for own in (1.0, 0.01))
    assert noisy.posterior_.steps < 1600 < 3200 <= sharp.posterior_.steps


def test_a_seed_repeats_a_fit_of_several_rounds_on_any_cores():
    fits = [BNNRegressor(random_state=0, n_jobs=n_jobs).fit(*curve(200, noise=0.05)) for n_jobs in (1, 3)]
    assert fits[0].posterior_.steps > 1500
    np.testing.assert_array_equal(fits[0].posterior_.draws, fits[1].posterior_.draws)


def test_the_monte_carlo_error_is_how_far_seeds_differ():
    fits = [BNNRegressor(method=MCLMC(steps=800), random_state=seed).fit(*curve(200)) for seed in range(12)]
    X = curve(200)[0]
    spread = np.std([fit.predict(X) for fit in fits], axis=0, ddof=1) / fits[0].sample_predictive(X, 0).std(axis=0)
    said = np.mean([fit.fit_.watched.monte_carlo_error for fit in fits])
    assert said == pytest.approx(np.sqrt(np.mean(spread**2)), rel=0.25)


@pytest.mark.parametrize("method", ["mclmc", "sghmc", "nuts"])
def test_extend_carries_on_alike_before_and_after_saving(method, tmp_path):
    model = BNNRegressor(4, method=QUICK[method], random_state=0).fit(*NOISY)
    before = model.posterior_
    model.save(path := tmp_path / "fit.bnn")
    with pytest.raises(ValueError, match="training rows"):
        load(path).extend()
    after = model.extend().posterior_
    assert (after.steps, len(after.flat)) == (2 * before.steps, 2 * len(before.flat))
    np.testing.assert_array_equal(load(path).extend(*NOISY).posterior_.draws, after.draws)


def test_extend_cuts_the_monte_carlo_error():
    model = BNNRegressor(method=MCLMC(steps=400), random_state=0).fit(*curve(200))
    before = model.convergence().monte_carlo_error
    assert model.extend().extend().extend().convergence().monte_carlo_error < 0.7 * before


def test_stan_carries_on_from_a_fast_fit_and_measures_it():
    def against_stan(method):
        model = BNNRegressor(4, method=method, random_state=0).fit(*curve(80, noise=0.4))
        report = model.extend(method=NUTS(draws=150)).convergence()
        assert model.posterior_.kind == "exact"
        assert "Stan carried on" in str(report)
        return report.against_stan

    good, starved = against_stan("auto"), against_stan(MCLMC(steps=8, warm_start=3))
    assert good.gap < 0.25 < 1 < starved.gap
    assert good.spread == pytest.approx(1, abs=0.2)


def test_noise_that_several_targets_share_is_not_taken_for_signal():
    (X, y), (X_new, y_new) = curve(400, noise=0.5), curve(2000, seed=1, noise=0.5)
    alone, thrice = (BNNRegressor(random_state=0).fit(X, own) for own in (y, np.column_stack([y, -y, 2 * y])))
    width = np.diff(thrice.predict_interval(X_new)[:, 0]).mean()
    assert width == pytest.approx(np.diff(alone.predict_interval(X_new)).mean(), rel=0.08)
    assert np.std(thrice.predict(X_new)[:, 0] - y_new) < 1.02 * np.std(alone.predict(X_new) - y_new)


@pytest.mark.parametrize("method", [MCLMC.fast(), MCLMC(steps=700, warm_start=400)], ids=["fast", "long warm start"])
def test_a_wide_table_is_not_interpolated(method):
    random = np.random.default_rng(0)
    X = random.normal(size=(1600, 50))
    y = X[:, :10].sum(axis=1) + random.normal(size=1600)
    scores = BNNRegressor(method=method, random_state=0).fit(X[:600], y[:600]).scores(X[600:], y[600:])
    assert scores["coverage"] > 0.91


def test_the_ordered_transform_gives_what_sorting_gives():
    X, y = curve(80, noise=0.4)
    fits = [BNNRegressor(3, method=NUTS(draws=200, ordered=own), random_state=0).fit(X, y) for own in (False, True)]
    free, ordered = (fit.sample_predictive(X, kind="mean") for fit in fits)
    assert np.median(np.abs(free.mean(axis=0) - ordered.mean(axis=0)) / free.std(axis=0)) < 0.2
    assert not np.array_equal(free, ordered)


def test_chains_that_diverge_start_again_with_smaller_steps():
    X, y = curve(40)
    bold = {"target_accept": 0.2, "warmup": 30}
    fixed, free = (
        BayesianLogisticRegression(method=NUTS(draws=draws, **bold), random_state=0).fit(X, y > 0)
        for draws in (1000, None)
    )
    assert fixed.convergence().divergences > 0
    assert free.convergence().verdict == "converged"
    assert fixed.method_.target_accept == 0.2 < free.method_.target_accept


def test_stans_data_count_several_targets_as_the_fit_does():
    X, y = curve(300, noise=0.5)
    model, thrice = BNNRegressor(4, method=QUICK["mclmc"], random_state=0), np.column_stack([y, -y, 2 * y])
    power = model.fit(X, thrice).fit_.fitted.model.family.power
    assert power == pytest.approx(1 / 3, abs=0.05)
    np.testing.assert_allclose(model.stan_data(X, thrice)["row_weight"], power)


def test_a_regression_too_large_for_a_dense_metric_still_mixes():
    random = np.random.default_rng(0)
    level, x = random.integers(650, size=2600), random.normal(size=2600)
    y = x + random.normal(size=650)[level] + random.logistic(size=2600) > 0
    X = pd.DataFrame({"x": x, "shop": [f"s{own}" for own in level]})
    model = BayesianLogisticRegression(method=NUTS(draws=200), random_state=0).fit(X, y)
    assert model.posterior_.states["metric"].ndim == 2
    assert model.convergence().verdict in ("converged", "predictions agree")
    assert model.coef_[0, 0] == pytest.approx(1, abs=0.2)
