"""The plain answers on a report's first screen."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import QUICK, curve

from bnnbench import BayesianLogisticRegression, BNNRegressor

pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning", "ignore::bnnbench.ExtrapolationWarning")

QUICKLY = {"method": QUICK["mclmc"], "random_state": 0}
X, Y = curve(300, seed=1)


@pytest.fixture(scope="module")
def model():
    return BNNRegressor(4, **QUICKLY).fit(*curve(300))


def amiss(found):
    return [answer.question for answer in found.answers if not answer.is_fine]


def test_the_figures_are_those_of_the_held_out_rows(model):
    found, scores = model.explain(X, Y), model.scores(X, Y)
    text = " ".join(answer.text for answer in found.answers)
    assert (found.rows, found.in_sample, amiss(found)) == ("300 held-out rows", False, [])
    assert f"within {np.median(np.abs(Y - model.predict(X))):.3g}." in text
    assert f"error is {scores['rmse']:.3g}, " in text
    assert "% less than a linear model's" in text
    assert f"held {scores['coverage']:.1%} of the values" in text
    assert found["calibration"]["coverage"].iloc[-1] == scores["coverage"]
    assert model.explain(*curve(300)).in_sample


@pytest.mark.parametrize(
    ("y", "question"),
    [
        (Y + 0.15, "Do the totals add up?"),
        (curve(300, seed=1, noise=0.5)[1], "Did the intervals hold?"),
        (Y[::-1], "How far off is it?"),
    ],
    ids=["shifted", "noisier", "unrelated"],
)
def test_what_fails_needs_attention(model, y, question):
    found = model.explain(X, y)
    assert question in amiss(found)
    assert any(point.startswith(question) for point in found.attention)


def test_a_few_new_levels_do_not_put_the_totals_in_doubt():
    shop = np.arange(300) % 30
    table = pd.DataFrame(X).assign(shop=[f"s{number}" for number in shop])
    y, is_new = Y + np.where(shop % 2, 1, -1), np.isin(shop, [1, 3, 5])
    found = BNNRegressor(4, **QUICKLY).fit(table[~is_new], y[~is_new]).explain(table[is_new], y[is_new])
    observed, predicted, _ = found["totals"].iloc[0]
    assert observed - predicted > 0.8 * is_new.sum()
    assert "Do the totals add up?" not in amiss(found)


def test_a_density_is_not_set_beside_the_probability_of_a_heap():
    scores = BNNRegressor(4, **QUICKLY).fit(X, np.maximum(Y, 0)).explain()["scores"]
    assert scores["log_likelihood"].isna().tolist() == [False, True]
    assert scores["crps"].is_monotonic_increasing


def test_a_risk_model_is_checked_by_tenths_of_its_predicted_risk():
    labels = np.where(np.random.default_rng(0).random(300) < special.expit(2 * X[:, 0] - 2), "yes", "no")
    model = BayesianLogisticRegression(**QUICKLY).fit(X, labels)
    found, by_risk = model.explain(), labels[np.argsort(model.predict_proba(X)[:, 1])] == "yes"
    np.testing.assert_allclose(found["risk"]["observed"], by_risk.reshape(10, -1).mean(axis=1))
    assert "(no or yes)" in found.answers[0].text
    assert f"highest, {by_risk[-30:].mean():.0%} were yes" in found.answers[1].text


def test_one_columns_many_levels_do_not_crowd_out_the_other_odds_ratios(tmp_path):
    shop = np.arange(300) % 30
    table = pd.DataFrame(X, columns=list("abc")).assign(shop=[f"s{number}" for number in shop])
    page = BayesianLogisticRegression(**QUICKLY).fit(table, shop % 2).report(tmp_path / "fit.html").read_text()
    shown = page.split("<h2>Odds ratios</h2>")[1].split("<h2>")[0]
    assert all(f">{name}</th>" in shown for name in "abc")
    assert "the odds of 1 against 0" in shown
    assert "the 24 clearest terms" in shown
