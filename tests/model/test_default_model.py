"""The default model on the awkward things that real tables hold."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from bnnbench import MCLMC, BNNRegressor

pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.ExtrapolationWarning")

NOISE = 0.25


def houses(rows, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"area": random.normal(size=rows), "age": random.uniform(-2, 2, rows)})
    return X, (1.5 * X.area + np.cos(2 * X.age) + random.normal(0, NOISE, rows)).to_numpy(copy=True), random


def fit(X, y):
    return BNNRegressor(random_state=0).fit(X, y)


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def test_claims_that_are_mostly_zero_add_up():
    X, _, random = houses(1000)
    y = (random.random(1000) < special.expit(X.age - 1.5)) * random.lognormal(6 + 0.4 * X.area, 0.7)
    model = fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.05)
    assert model.predict_cdf(X, [0]).mean() == pytest.approx(np.mean(y == 0), abs=0.02)
    assert model.predict_interval(X).min() == 0


def test_a_skewed_positive_target_has_positive_intervals_that_cover():
    X, _, random = houses(2400)
    y = random.gamma(1.2, np.exp(0.7 * X.area))
    model = fit(X[:400], y[:400])
    assert model.predict_interval(X, 0.999).min() > 0
    assert 0.92 < covered(model, X[400:], y[400:]) < 0.98


def test_a_fee_that_is_either_waived_or_nearly_fixed():
    X, _, random = houses(600)
    y = np.where(X.age > 0.5, np.round(random.normal(500, 1.5, 600)), 0)
    model = fit(X, y)
    assert 4 <= np.median(np.ptp(model.predict_interval(X[X.age > 1]), axis=1)) <= 10
    assert np.median(np.ptp(model.predict_interval(X[X.age < 0]), axis=1)) == 0


@pytest.mark.parametrize("wild", [-99999, 3e7])
@pytest.mark.parametrize("where", ["area", "target"])
def test_one_wild_value_is_named_and_does_little_harm(where, wild):
    X, y, _ = houses(1300)
    X["target"] = y
    X.loc[11, where] = wild
    y = X.pop("target")
    with pytest.warns(UserWarning, match=where):
        model = fit(X[:300], y[:300])
    assert error(model, X[300:], y[300:]) < 1.35 * NOISE


@pytest.mark.parametrize("n_blanks", [0, 2, 15, 40, 100])
def test_intervals_cover_rows_with_a_blank_however_many_training_had(n_blanks):
    X, y, _ = houses(1400)
    X.loc[: n_blanks - 1, "area"] = np.nan
    assert 0.91 < covered(fit(X[:400], y[:400]), X[400:].assign(area=np.nan), y[400:]) < 0.99


@pytest.mark.parametrize("n_levels", [25, 60])
def test_intervals_cover_rows_of_a_new_level(n_levels):
    X, y, random = houses(1600)
    effects = special.ndtri((random.permutation(n_levels) + 0.5) / n_levels)  # a typical sample of them
    known = np.arange(600) % n_levels
    X["street"] = [f"street {number}" for number in [*known, *range(1000, 2000)]]
    y += 1.5 * np.append(effects[known], random.normal(size=1000))
    assert 0.92 < covered(fit(X[:600], y[:600]), X[600:], y[600:]) < 0.99


@pytest.mark.parametrize(("n_levels", "as_text"), [(300, True), (30, False)], ids=["many names", "whole numbers"])
def test_each_level_gets_its_own_effect(n_levels, as_text):
    X, y, random = houses((rows := 600 + 4 * n_levels) + 600)
    level, codes = random.permutation(len(y)) % n_levels, random.choice(90000, n_levels, replace=False)
    X["district"] = [f"d{code}" for code in codes[level]] if as_text else codes[level]
    y += 2.5 * random.normal(size=n_levels)[level]
    assert error(fit(X[:rows], y[:rows]), X[rows:], y[rows:]) < 1.5 * NOISE


def test_a_linear_trend_continues_past_the_data():
    random = np.random.default_rng(0)
    X = random.random((300, 2))
    model = fit(X, 4 * X[:, 0] + X[:, 1] + random.normal(0, NOISE, 300))
    far = np.array([[-1, 0.5], [0, 0.5], [1, 0.5], [2, 0.5]])
    np.testing.assert_allclose(np.diff(model.predict(far)), 4, rtol=0.35)
    assert covered(model, far, 4 * far[:, 0] + 0.5) == 1


def test_an_exactly_linear_target_is_fitted_closely():
    X = np.random.default_rng(0).normal(size=(1300, 5))
    y = X @ [1, -2, 0.5, 0, 1]
    assert error(fit(X[:300], y[:300]), X[300:], y[300:]) < 0.005 * y.std()


def test_functions_fan_out_in_a_gap_and_past_the_edges():
    random = np.random.default_rng(0)
    x = random.uniform(1, 3, 120) * random.choice([-1, 1], 120)
    model = fit(x[:, None], np.cos(2 * x) + random.normal(0, 0.1, 120))
    widths = np.ptp(model.predict_interval([[-2], [2], [0], [-5], [5], [-9], [9]], kind="mean"), axis=1)
    assert widths[2] > 2 * widths[:2].max()
    assert widths[3:5].min() > 4 * widths[:2].max()
    assert (widths[5:] > 1.4 * widths[3:5]).all()  # NUTS gives about 2.5, and 120 draws 1.6 to 2.6


def test_a_factor_of_fifty_thousand_levels():
    X, y, random = houses(155_000)
    level = random.permutation(155_000) % 50_000
    X["customer"], y = (
        pd.Categorical.from_codes(level, [f"c{n}" for n in range(50_000)]),
        y + random.normal(size=50_000)[level],
    )
    model = BNNRegressor(4, method=MCLMC(chains=2, steps=400, draws=20), random_state=0).fit(X[:150_000], y[:150_000])
    assert error(model, X[150_000:], y[150_000:]) < 2 * NOISE  # a short run; without the levels it is 4.1
