import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special
from support import QUICK, curve, messy_table

from bnnbench import (
    MCLMC,
    BayesianLogisticRegression,
    BNNClassifier,
    BNNRegressor,
    ExtrapolationWarning,
    FitWarning,
)
from bnnbench.datasets.synthetic import sine
from bnnbench.estimators import fit as fit_module

X_NEW, Y_NEW = curve(400, seed=1)
QUICKLY = {"method": QUICK["mclmc"], "random_state": 0}


def test_intervals_draws_and_sds_describe_one_distribution(regressor):
    X = X_NEW[:5]
    draws = regressor.sample_predictive(X, 0, draws=100_000)
    mean, sd = regressor.predict(X, return_std=True)
    np.testing.assert_allclose([draws.mean(axis=0), draws.std(axis=0)], [mean, sd], atol=0.005)
    np.testing.assert_allclose(regressor.predict_interval(X, 0.8), np.quantile(draws, [0.1, 0.9], axis=0).T, atol=0.01)
    assert 0.9 < regressor.scores(X_NEW, Y_NEW)["coverage"] < 0.99
    assert regressor.sigma_ == pytest.approx(0.2, rel=0.25)


def test_the_function_interval_is_arvizs(regressor):
    from arviz_stats.base import array_stats

    functions = regressor.sample_predictive(X_NEW, kind="mean")
    np.testing.assert_allclose(regressor.predict_interval(X_NEW, 0.9, "mean"), array_stats.eti(functions, 0.9, axis=0))


def test_a_row_predicts_alike_in_any_company(regressor, monkeypatch):
    whole = [regressor.predict(X_NEW), regressor.predict_interval(X_NEW), regressor.log_density(X_NEW, Y_NEW)]
    functions = regressor.sample_predictive(X_NEW, kind="mean")
    np.testing.assert_allclose(regressor.sample_predictive(X_NEW[7:8], kind="mean"), functions[:, 7:8], rtol=1e-12)
    monkeypatch.setattr(fit_module, "_CHUNK_CELLS", 50)
    in_chunks = [
        regressor.predict(X_NEW),
        regressor.predict_interval(X_NEW),
        regressor.log_density(X_NEW, Y_NEW),
    ]
    for one, other in zip(whole, in_chunks):
        np.testing.assert_allclose(one, other, atol=1e-12)


@pytest.mark.parametrize(("transform", "shape"), [(None, lambda y: 100 * y), ("log", np.exp), ("logit", special.expit)])
@pytest.mark.parametrize("noise", ["varying", "student"])
def test_densities_are_in_the_users_units(noise, transform, shape):
    X, y = curve()
    model = BNNRegressor(5, noise=noise, target_transform=transform, **QUICKLY).fit(X, shape(y))
    grid = shape(np.linspace(-6, 6, 4001))
    density = np.exp(model.log_density(np.repeat(X[:1], len(grid), axis=0), grid))
    assert integrate.trapezoid(density, grid) == pytest.approx(1, abs=2e-3)
    assert integrate.trapezoid(density * grid, grid) == pytest.approx(model.predict(X[:1])[0], rel=0.01)
    low, high = model.predict_interval(X[:1], 0.5)[0]
    assert integrate.trapezoid(density * ((low < grid) & (grid < high)), grid) == pytest.approx(0.5, abs=0.02)


def test_class_probabilities_intervals_and_sets(classifier):
    probabilities = classifier.predict_proba(X_NEW)
    assert list(classifier.classes_) == ["high", "low", "middle"]
    np.testing.assert_allclose(classifier.sample_predictive(X_NEW, kind="mean").mean(axis=0), probabilities)
    assert classifier.predict_interval(X_NEW).shape == (400, 3, 2)
    shares = (classifier.sample_predictive(X_NEW[:9], 0, draws=20_000)[:, :, None] == classifier.classes_).mean(axis=0)
    np.testing.assert_allclose(shares, probabilities[:9], atol=0.02)
    inside = classifier.predict_set(X_NEW, 0.9)
    held = (probabilities * inside).sum(axis=1)
    assert (held >= 0.9).all()
    assert (held - np.where(inside, probabilities, 1).min(axis=1) < 0.9).all()


def test_class_names_do_not_matter():
    X, y = curve()
    codes = np.digitize(y, [-0.5, 0.5])
    fits = [
        BayesianLogisticRegression(method="lbfgs").fit(X, np.array(names)[codes])
        for names in (["a", "b", "c"], ["z", "y", "x"])
    ]
    np.testing.assert_allclose(fits[0].predict_proba(X), fits[1].predict_proba(X)[:, ::-1], atol=1e-3)


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_coefficients_are_in_the_users_units(cuts):
    X, y = curve()
    X = X * [1000, 0.01, 1] + [5e4, 3, 0]
    model = BayesianLogisticRegression(method="lbfgs").fit(X, np.digitize(y, cuts))
    logits = X @ model.coef_.T + model.intercept_
    logits = np.column_stack([0 * logits, logits]) if len(cuts) == 1 else logits
    np.testing.assert_allclose(special.softmax(logits, axis=1), model.predict_proba(X), atol=1e-6)
    assert model.to_datatree().posterior["coef"].dims[-1] == "feature"


def test_conformal_calibration_mends_a_wrong_model():
    model = BNNRegressor(5, **QUICKLY).fit(*curve())
    noisier = [curve(1000, seed, noise=0.6) for seed in (1, 2)]
    assert model.scores(*noisier[1])["coverage"] < 0.7
    assert model.calibrate(*noisier[0]).scores(*noisier[1])["coverage"] == pytest.approx(0.95, abs=0.025)
    with pytest.raises(ValueError, match="training rows"):
        model.calibrate(*curve())
    with pytest.raises(ValueError, match="needs 19 calibration rows"):
        model.calibrate(*curve(10, 3)).predict_interval(X_NEW)


def test_conformal_class_sets_cover():
    def classes(rows, seed, noise):
        X, y = curve(rows, seed, noise)
        return X, np.digitize(y, [-0.5, 0.5])

    model, (X, y) = BNNClassifier(5, **QUICKLY).fit(*classes(200, 0, 0.05)), classes(2000, 2, 0.8)
    assert model.predict_set(X, 0.9)[np.arange(2000), y].mean() < 0.8
    assert model.calibrate(*classes(1000, 1, 0.8)).predict_set(X, 0.9)[np.arange(2000), y].mean() == pytest.approx(
        0.9, abs=0.03
    )


@pytest.mark.filterwarnings("ignore::bnnbench.ExtrapolationWarning")
def test_by_default_the_function_interval_widens_in_a_gap_and_beyond_the_data():
    model = BNNRegressor(random_state=0).fit(*sine(1, 80))
    at_data, in_gap, beyond = np.ptp(model.predict_interval([[0.7], [0.0], [2.0]], kind="mean"), axis=1)
    assert in_gap > 1.5 * at_data
    assert beyond > 5 * at_data


def test_a_noise_free_target_fits():
    model = BNNRegressor(method=MCLMC(chains=2, steps=2000), random_state=0).fit(*curve(noise=0))
    assert model.score(*curve(seed=1, noise=0)) > 0.995


@pytest.mark.parametrize("noise", ["varying", "student"])
def test_sigma_cannot_collapse_on_repeated_whole_numbers(noise):
    X, y = curve(40)
    X, y = np.tile(X, (5, 1)), np.tile(y.round(), 5)
    model = BNNRegressor(noise=noise, **QUICKLY).fit(X, y)
    assert model.log_density(X, y).max() <= -np.log(np.sqrt(2 * np.pi / 12)) + 1e-6


@pytest.mark.filterwarnings("ignore::bnnbench.FitWarning")
@pytest.mark.parametrize("change", [lambda values: values * 1e9, lambda values: values + 1e9], ids=["times", "plus"])
@pytest.mark.parametrize("name", ["size", "price"])
def test_units_do_not_matter(name, change):
    def fit(table):
        X = table.drop(columns="price").assign(blank=np.nan)
        model = BNNRegressor(5, **QUICKLY).fit(X, table["price"])
        return model.columns_["role"], (model.predict(X) - table["price"].mean()) / table["price"].std()

    table = messy_table()
    (roles, predicted), (other_roles, other) = fit(table), fit(table.assign(**{name: change(table[name])}))
    pd.testing.assert_series_equal(roles, other_roles)
    assert np.sqrt(np.mean((predicted - other) ** 2)) < 0.05


def test_a_messy_table_fits_and_says_what_it_did():
    table = messy_table()
    table.loc[[3, 4], "price"] = np.nan
    X = table.drop(columns="price")
    with pytest.warns(FitWarning) as caught:
        model = BNNRegressor(5, **QUICKLY).fit(X, table["price"])
    assert [str(warning.message)[:60] for warning in caught] == [
        "Left out: 'order_id' (identifier), 'note' (free text). To us",
        "Dropped 2 row(s) with no target.",
    ]
    assert list(model.columns_["role"]) == [
        "identifier",
        "number",
        "category",
        "category",
        "date",
        "constant",
        "free text",
    ]
    np.testing.assert_array_equal(
        model.predict(X[["sent", "fragile", "colour", "size"]].assign(extra=1)), model.predict(X)
    )
    np.testing.assert_allclose(model.predict(X.astype("str")), model.predict(X))
    assert np.isnan(model.log_density(X, table["price"])).sum() == 2

    odd = X.iloc[1:4].assign(size=[50, 5000, 50], colour=["red", "red", "green"], fragile=[True, True, None])
    with pytest.warns(ExtrapolationWarning, match=r"'size' \(1\), 'colour' \(1\), 'fragile' \(1\)"):
        assert np.isfinite(model.predict(odd)).all()
    assert model.outside_training(odd).to_dict() == {1: "", 2: "size", 3: "colour; fragile"}
