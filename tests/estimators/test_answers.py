"""Odds ratios, effects and contributions, against statsmodels and against known truths."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from statsmodels.formula.api import logit, mnlogit
from support import QUICK

from bnnbench import MCLMC, BayesianLogisticRegression, BNNClassifier, BNNRegressor, ExtrapolationWarning, load

pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning")

QUICKLY = {"method": QUICK["mclmc"], "random_state": 0}
FORMULA = "y ~ age + smoker + C(town, Treatment('Ely'))"
TERMS = {
    "age": "age",
    "smoker=True": "smoker[T.True]",
    "town=Ayr": "C(town, Treatment('Ely'))[T.Ayr]",
    "town=Rye": "C(town, Treatment('Ely'))[T.Rye]",
    "intercept": "Intercept",
}
TOWNS = {"Ayr": -0.7, "Ely": 0.0, "Rye": 0.5}


def people(rows, seed=0):
    random = np.random.default_rng(seed)
    columns = {
        "age": random.normal(50, 10, rows),
        "smoker": random.random(rows) < 0.3,
        "town": random.choice(list(TOWNS), rows, p=[0.2, 0.5, 0.3]),
    }
    return pd.DataFrame(columns), random


def log_odds(X):
    return 0.04 * (X["age"] - 50) + 0.8 * X["smoker"] + X["town"].map(TOWNS)


@pytest.mark.parametrize("options", [{}, {"scaling": "columns"}, {"prior": {"town": (0, 5)}}], ids=str)
def test_odds_ratios_and_their_intervals_are_statsmodels(options):
    X, random = people(10_000)
    y = (random.random(len(X)) < special.expit(log_odds(X))).astype(int)
    method = MCLMC(chains=4, steps=3000, draws=500)
    ours = BayesianLogisticRegression(method=method, random_state=0, **options).fit(X, y).coefficients()
    reference = logit(FORMULA, X.assign(y=y)).fit(disp=False)
    theirs = pd.concat([reference.params, reference.conf_int()], axis=1).loc[list(TERMS.values())]
    assert ours["reference"].to_dict() == dict(zip(TERMS, ["", "False", "Ely", "Ely", ""]))
    ratios = ours[["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]].to_numpy()
    np.testing.assert_allclose(ratios, np.exp(ours[["estimate", "lower", "upper"]]))
    in_errors = (np.log(ratios) - theirs).div(reference.bse[theirs.index], axis=0)
    np.testing.assert_allclose(in_errors, 0, atol=0.35)  # an interval's end from 2,000 draws is good to about 0.1


def test_more_classes_are_each_against_the_first():
    X, random = people(6000)
    y = np.argmax(np.outer(log_odds(X), [0, 1, -1]) + random.gumbel(size=(len(X), 3)), axis=1)
    model = BayesianLogisticRegression(method=MCLMC(steps=4000), random_state=0).fit(X, y)
    ours = model.coefficients()["estimate"].unstack("class").loc[list(TERMS)]
    reference = mnlogit(FORMULA, X.assign(y=y)).fit(disp=False)
    theirs, errors = (own.loc[list(TERMS.values())].to_numpy() for own in (reference.params, reference.bse))
    np.testing.assert_allclose((ours - theirs) / errors, 0, atol=0.3)


def test_a_column_named_intercept_is_told_from_the_intercept():
    x = np.random.default_rng(0).normal(size=200)
    model = BayesianLogisticRegression(**QUICKLY).fit(pd.DataFrame({"intercept": x}), x + x[::-1] > 0)
    assert list(model.coefficients().index) == ["intercept (column)", "intercept"]


def parts_of_the_truth(X):
    return pd.DataFrame(
        {"age": 2 * np.sin((X["age"] - 50) / 10), "smoker": 1.5 * X["smoker"], "town": 2 * X["town"].map(TOWNS)}
    ).assign(idle=0.0, same=0.0)


@pytest.fixture(scope="module")
def additive(tmp_path_factory):
    """It has been saved and loaded, so it has no rows and no target."""
    X, random = people(1200)
    X = X.assign(idle=random.normal(size=len(X)), same=1)
    y = 10 + parts_of_the_truth(X).sum(axis=1) + random.normal(0, 0.2, len(X))
    path = tmp_path_factory.mktemp("additive") / "fit.bnn"
    BNNRegressor(8, method=MCLMC(chains=4, steps=1500, draws=50), random_state=0).fit(X, y).save(path)
    return load(path), X


def test_contributions_are_those_of_an_additive_truth(additive):
    model, X = additive
    rows, truth = X[X["age"].between(30, 70)].iloc[::5], parts_of_the_truth(X)
    parts = model.contributions(rows)
    assert list(parts.columns) == [*X.columns, "baseline"]
    np.testing.assert_allclose(parts.sum(axis=1), model.predict(rows), rtol=1e-10)
    errors = (parts[X.columns] - (truth - truth.mean()).loc[rows.index]).abs().to_numpy()
    assert errors.mean(axis=0).max() < 0.05
    assert errors.max() < 0.2  # the noise's sd
    assert parts["idle"].abs().mean() < 0.02  # a tenth of the noise
    assert (parts["same"] == 0).all()
    np.testing.assert_allclose(parts["baseline"], 10 + truth.mean().sum(), atol=0.05)
    pd.testing.assert_frame_equal(model.contributions(rows.iloc[[7]]), parts.iloc[[7]])


def test_a_product_is_shared_evenly():
    X = np.random.default_rng(0).uniform(-1, 1, (800, 2))
    y = 3 * X[:, 0] * X[:, 1] + np.random.default_rng(1).normal(0, 0.1, 800)
    model = BNNRegressor(8, method=MCLMC(chains=4, steps=1500, draws=100), random_state=0).fit(X, y)
    np.testing.assert_allclose(
        model.contributions([[0.8, 0.8], [0.8, -0.8]]).iloc[:, :2].T, [[0.96, -0.96]] * 2, atol=0.2
    )


@pytest.mark.filterwarnings("ignore::bnnbench.ExtrapolationWarning")
@pytest.mark.parametrize("estimator", [BNNClassifier, BayesianLogisticRegression])
def test_contributions_sum_to_a_probability_even_with_blanks_and_new_levels(estimator):
    X, random = people(400)
    X["shop"] = [f"shop {number}" for number in random.integers(60, size=400)]
    labels = np.array(["a", "b", "c"])[np.digitize(log_odds(X) + random.logistic(size=400), [-0.5, 0.5])]
    rows = X.head(4).assign(age=[np.nan, 40, 50, 60], town=["Ayr", "Wick", None, "Ely"], shop=["shop 1", "new"] * 2)
    three, two = (estimator(**QUICKLY).fit(X, y) for y in (labels, labels == "c"))
    np.testing.assert_allclose(three.contributions(rows).sum(axis=1), three.predict_proba(rows).max(axis=1))
    np.testing.assert_allclose(three.contributions(rows, of="a").sum(axis=1), three.predict_proba(rows)[:, 0])
    np.testing.assert_allclose(two.contributions(rows).sum(axis=1), two.predict_proba(rows)[:, 1])
    change = (two.predict_proba(X.assign(smoker=True)) - two.predict_proba(X.assign(smoker=False)))[:, 1].mean()
    assert two.effect(X, "smoker", False, True)["estimate"] == pytest.approx(change)
    assert three.effect(X, "smoker", False, True)["estimate"].sum() == pytest.approx(0, abs=1e-12)


def test_an_effect_is_the_mean_change_in_each_draw(additive):
    model, X = additive
    before, after = (model.sample_predictive(X.assign(town=town), kind="mean").mean(axis=1) for town in ("Ayr", "Rye"))
    expected = [np.mean(after - before), *np.quantile(after - before, [0.1, 0.9]), 1]
    effect = model.effect(X, "town", "Ayr", "Rye", 0.8)
    assert list(effect.index) == ["estimate", "lower", "upper", "probability_positive"]
    np.testing.assert_allclose(effect, expected)
    assert effect["estimate"] == pytest.approx(2.4, abs=0.06)


def test_intervals_for_an_effect_cover():
    covered = []
    for seed in range(20):
        X, random = people(200, seed)
        y = parts_of_the_truth(X).sum(axis=1) + random.normal(size=200)
        model = BNNRegressor(random_state=seed, method=MCLMC(chains=4, steps=1000, draws=50)).fit(X, y)
        changes = {("age", 45, 55): 4 * np.sin(0.5), ("smoker", False, True): 1.5, ("town", "Ayr", "Rye"): 2.4}
        for change, truth in changes.items():
            effect = model.effect(X, *change)
            covered.append(effect["lower"] < truth < effect["upper"])
    assert np.mean(covered) >= 0.9


def test_an_effect_names_what_it_cannot_change(additive):
    model, X = additive
    for change, message in {
        ("aeg", 0, 1): "Did you mean 'age'",
        ("same", 0, 1): "does not use column 'same'",
        ("town", "Ayr", "Ryee"): "Did you mean 'Rye'",
        ("age", 40, "old"): "holds numbers, but has 'old'",
    }.items():
        with pytest.raises(ValueError, match=message):
            model.effect(X, *change)
    with pytest.warns(ExtrapolationWarning, match="500 lies far outside"):
        model.effect(X, "age", 40, 500)
