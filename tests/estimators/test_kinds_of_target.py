"""Counts, grades, censored times, several targets and chosen priors, through everything that takes a fit."""

import pickle
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.base import clone
from support import QUICK

from bnnbench import (
    BayesianLogisticRegression,
    BNNClassifier,
    BNNRegressor,
    ExtrapolationWarning,
    FitWarning,
    compare,
    load,
    log_likelihood_scorer,
)
from bnnbench.estimators import fitting

pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning", "ignore::bnnbench.ExtrapolationWarning")

QUICKLY = {"method": QUICK["mclmc"], "random_state": 0}
ROWS, GRADES = 240, ["low", "middle", "high"]
random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": random.normal(50, 10, ROWS),
        "town": random.choice(["Ayr", "Ely", "Rye"], ROWS, p=[0.2, 0.5, 0.3]),
        "smoker": random.random(ROWS) < 0.4,
        "years": random.uniform(0.5, 3, ROWS),
    }
)
SIGNAL = (X["age"] - 50) / 10 + X["smoker"]
NUMBER = (SIGNAL + random.normal(0, 0.5, ROWS)).rename("y")
COUNT = pd.Series(random.poisson(X["years"] * np.exp(0.6 * SIGNAL)), name="claims")
GRADE = pd.Series(np.array(GRADES)[np.digitize(NUMBER, [0, 1])], name="grade")
LIFE, STOP = np.exp(0.5 * NUMBER), random.uniform(0.5, 4, ROWS)
TIME, IS_CENSORED = np.minimum(LIFE, STOP).rename("time"), LIFE > STOP
PAIR = pd.DataFrame({"first": NUMBER, "second": np.exp(NUMBER - SIGNAL + random.normal(0, 0.1, ROWS))})


@dataclass
class Case:
    model: object
    y: object
    more: dict = field(default_factory=dict)
    score: str = "log_likelihood"


CASES = {
    "poisson": Case(BNNRegressor(4, noise="poisson", exposure="years", **QUICKLY), COUNT),
    "negative binomial": Case(BNNRegressor(4, exposure="years", **QUICKLY), COUNT),
    "grades": Case(BNNClassifier(4, order=GRADES, **QUICKLY), GRADE, score="rps"),
    "right": Case(BNNRegressor(4, **QUICKLY), TIME, {"censored": IS_CENSORED}),
    "left": Case(
        BNNRegressor(4, noise="constant", **QUICKLY),
        NUMBER.clip(lower=0),
        {"censored": np.where(NUMBER < 0, "left", "none")},
    ),
    "several": Case(BNNRegressor(4, **QUICKLY), PAIR.mask(np.arange(2 * ROWS).reshape(-1, 2) % 7 == 0)),
    "horseshoe": Case(BNNRegressor(4, prior="horseshoe", **QUICKLY), NUMBER),
    "own priors": Case(
        BayesianLogisticRegression(prior={"age": (0.1, 0.05), "town=Rye": (0, 0.1)}, **QUICKLY),
        NUMBER > 0.5,
        score="log_loss",
    ),
}
each_case = pytest.mark.parametrize("name", CASES)


@cache
def fitted(name):
    return clone(CASES[name].model).fit(X, CASES[name].y, **CASES[name].more)


@each_case
def test_a_saved_or_pickled_fit_answers_alike(name, tmp_path):
    model, case = fitted(name), CASES[name]
    model.save(tmp_path / "fit.bnn")
    new = X.head(6).assign(town=["Ayr", "Wick", None] * 2, age=[np.nan, 40] * 3)
    answers = [
        lambda own: own.predict(new),
        lambda own: own.predict_interval(new),
        lambda own: own.sample_predictive(new, 0),
        lambda own: own.log_density(X, case.y, **case.more),
        lambda own: own.effect(new, "age", 40, 60),
        lambda own: own.contributions(new),
        lambda own: own.loo(X, case.y, **case.more).elpd,
        lambda own: own.extend(X, case.y, **case.more).predict(new),
    ]
    for copy in (load(tmp_path / "fit.bnn"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        for answer in answers:
            expected = np.asarray(answer(clone(model).adopt(model.fit_)))
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(answer(copy), expected, rtol=1e-12, atol=1e-14, equal_nan=name == "several")
            else:
                np.testing.assert_array_equal(answer(copy), expected)


@each_case
def test_it_passes_through_compare(name):
    case = CASES[name]
    table = compare({"ours": case.model, "constant": "constant"}, X, case.y, cv=2, **case.more)
    assert table.loc["ours", ["error", "standing"]].tolist() == ["", "best"]
    assert table.loc["ours", case.score] == pytest.approx(
        fitted(name).scores(X, case.y, **case.more)[case.score], abs=0.3
    )
    assert "ours has the best held-out" in table.to_text()
    if case.more:
        assert "cannot take censored rows" in table.loc["constant", "error"]
        assert "rmse" not in table
    else:
        assert table.loc["constant", "standing"] == "worse"


@each_case
def test_the_report_finds_the_signal_and_nothing_amiss(name):
    found = fitted(name).explain()
    assert found["importance"].index[0] == "age"
    assert [answer.question for answer in found.answers if not answer.is_fine] == []


@each_case
def test_the_prior_can_be_drawn_before_any_fit(name):
    model, case = clone(CASES[name].model), CASES[name]
    prior, posterior = (
        model.sample_prior(X, case.y, kind="mean", draws=100, **case.more),
        fitted(name).sample_predictive(X, kind="mean", draws=100),
    )
    assert prior.shape == posterior.shape
    assert np.median(stats.iqr(prior, axis=0)) > 2 * np.median(stats.iqr(posterior, axis=0))
    np.testing.assert_array_equal(model.sample_prior(X, case.y, 1), model.sample_prior(X, case.y, 1))
    assert not hasattr(model, "fit_")


@pytest.mark.parametrize("name", ["poisson", "negative binomial"])
def test_counts_follow_their_exposure_and_have_whole_bounds(name):
    model = fitted(name)
    np.testing.assert_allclose(model.predict(X.assign(years=2 * X["years"])), 2 * model.predict(X), rtol=1e-12)
    assert model.predict(X).sum() == pytest.approx(COUNT.sum(), rel=0.05)
    assert (model.predict_interval(X) % 1 == 0).all()
    assert model.columns_.loc["years", "role"] == "exposure"
    with pytest.raises(ValueError, match="'years' must be above 0 .* in row 3"):
        model.predict(X.head(3).assign(years=[1, 1, 0]))


def test_grades_keep_their_order_and_have_a_ranked_probability_score():
    model = fitted("grades")
    assert list(model.classes_) == GRADES
    below, truth = model.predict_proba(X).cumsum(axis=1)[:, :2], GRADE.map(GRADES.index).to_numpy()
    assert model.scores(X, GRADE)["rps"] == pytest.approx(np.mean((below - (truth[:, None] <= [0, 1])) ** 2))


def test_a_baseline_is_scored_on_the_grades_of_any_model():
    models = {"unordered": BNNClassifier(4, **QUICKLY), "ordered": CASES["grades"].model, "linear": "linear"}
    scores = compare(models, X, GRADE, cv=2)["rps"]
    assert scores["linear"] == pytest.approx(scores["ordered"], rel=0.15)


def test_a_censored_row_scores_the_chance_of_lying_past_its_bound():
    row = X.head(1)
    for name, bound in (("right", 1.5), ("left", 0.0)):
        share = fitted(name).predict_cdf(row, [bound])[0, 0]
        scored = fitted(name).log_density(row, [bound], censored=[name])[0]
        assert np.exp(scored) == pytest.approx(1 - share if name == "right" else share)


def test_censoring_recovers_the_values_that_it_hid():
    assert fitted("left").predict(X)[NUMBER < 0].mean() == pytest.approx(SIGNAL[NUMBER < 0].mean(), abs=0.2)
    assert 1 - fitted("right").predict_cdf(X, [2]).mean() == pytest.approx((LIFE > 2).mean(), abs=0.05)


def test_a_curve_past_the_last_event_is_called_extrapolation():
    model, last = fitted("right"), TIME[~IS_CENSORED].max()
    with pytest.warns(ExtrapolationWarning, match=f"last observed event was at {last:g}"):
        model.predict_cdf(X, [last + 0.01])


@pytest.mark.parametrize("side", ["right", "left"])
def test_what_cannot_allow_for_censoring_says_so(side):
    model, y = pickle.loads(pickle.dumps(fitted(side))), CASES[side].y
    with pytest.raises(ValueError, match="takes each bound as a value"):
        log_likelihood_scorer(model, X, y)
    with pytest.warns(FitWarning, match="takes each bound as a value"):
        model.score(X, y)
    with pytest.raises(ValueError, match="censored rows cannot be calibrated"):
        model.calibrate(X, y)
    with pytest.raises(ValueError, match="censored row has only a bound"):
        fitted("horseshoe").calibrate(X, TIME, censored=IS_CENSORED)


def test_several_targets_keep_rows_with_a_blank_and_draw_together():
    model = fitted("several")
    assert model.posterior_.facts["rows"] == ROWS
    assert model.predict_quantiles(X, [0.1, 0.5, 0.9]).shape == (ROWS, 2, 3)
    draws = model.sample_predictive(X.head(1), 0, draws=2000)[:, 0]
    assert stats.spearmanr(*draws.T).statistic > 0.75  # the truth is 0.98, less what is not known of each mean
    assert model.scores(X, PAIR[["second", "first"]]) == model.scores(X, PAIR)
    assert model.score(X, PAIR[["second", "first"]]) == model.score(X, PAIR)


def test_own_priors_are_in_the_users_units():
    priors = {"age": (0.03, 0.01), "smoker": (0.7, 0.3), "town=Rye": (-1, 0.2)}
    rows = pd.DataFrame({"age": [50, 51, 50, 50], "town": ["Ely"] * 3 + ["Rye"], "smoker": [False, False, True, False]})
    table = pd.concat([rows.assign(years=1.0), X], ignore_index=True)
    model = BayesianLogisticRegression(prior=priors)
    logits = special.logit(model.sample_prior(table, table["age"] > 50, 0, kind="mean", draws=4000)[:, :4, 1])
    logits = logits[np.abs(logits).max(axis=1) < 20]  # past this, a probability has lost the digits
    changes = logits[:, 1:] - logits[:, :1]
    np.testing.assert_allclose(np.transpose([changes.mean(axis=0), changes.std(axis=0)]), [*priors.values()], rtol=0.05)


def spoilt(values, cell):
    return values.astype(object).mask(np.arange(ROWS) == 4, cell)


YES = NUMBER > 0
SURVIVAL_CALL = r"fit\(X, time, censored=event == 0\)"
RECORDS = np.rec.fromarrays([~IS_CENSORED, TIME], names="event,time")


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        *[
            (BNNRegressor(exposure="years"), {"X": X.assign(years=spoilt(X["years"], cell))}, "above 0 .* in row 5")
            for cell in (0, -1, np.nan)
        ],
        *[(BNNRegressor(noise="poisson"), {"y": spoilt(COUNT, cell)}, "needs counts.* in row 5") for cell in (1.5, -1)],
        (BNNRegressor(exposure="yeras"), {}, "Did you mean 'years'"),
        (BNNRegressor(exposure="years", drop=["years"]), {}, "is the exposure"),
        (BNNRegressor(exposure="years", noise="flexible"), {}, "cannot take an exposure"),
        (BNNRegressor(noise="poisson", target_transform="log"), {}, "cannot have a target_transform"),
        (BNNRegressor(noise="poisson"), {"censored": IS_CENSORED}, "cannot take censoring"),
        (BNNRegressor(noise="student"), {"censored": IS_CENSORED}, "cannot take censoring"),
        (BNNRegressor(), {"censored": np.ones(ROWS, bool)}, "Every row is censored"),
        (BNNRegressor(), {"censored": spoilt(IS_CENSORED, "maybe")}, "'maybe' in row 5"),
        (BNNRegressor(), {"censored": IS_CENSORED[:9].to_numpy()}, "240 rows but censored has 9"),
        (BNNRegressor(), {"y": (TIME, ~IS_CENSORED)}, SURVIVAL_CALL),
        (BNNRegressor(), {"y": RECORDS}, SURVIVAL_CALL),
        (BNNRegressor(), {"y": np.column_stack([TIME, ~IS_CENSORED])}, SURVIVAL_CALL),
        (BNNRegressor(), {"y": PAIR, "censored": IS_CENSORED}, "one target at a time"),
        (BNNRegressor(noise="constant"), {"y": PAIR}, "Several targets need noise='flexible'"),
        (BNNRegressor(exposure="years"), {"y": PAIR}, "no exposure"),
        (BNNRegressor(), {"y": PAIR.assign(second=3.0)}, "'second' is constant"),
        (BNNRegressor(), {"y": PAIR.set_axis(["a", "a"], axis=1)}, "Two targets are named 'a'"),
        (BNNClassifier(order=["low", "high"]), {"y": GRADE}, "'middle' in row .* not in order"),
        (BNNClassifier(order=[*GRADES, "low"]), {"y": GRADE}, "each once"),
        (BNNClassifier(order="low"), {"y": GRADE}, "must be a list"),
        (BNNClassifier(prior={"age": (0, 1)}), {"y": YES}, "for BayesianLogisticRegression"),
        (BayesianLogisticRegression(prior={"age": (0, 1)}), {"y": GRADE}, "two classes"),
        (BayesianLogisticRegression(prior={"agee": (0, 1)}), {"y": YES}, "Did you mean 'age'"),
        (BayesianLogisticRegression(prior={"age": (0, 0)}), {"y": YES}, "sd above 0"),
        (BayesianLogisticRegression(prior={"age": (0, 1)}, drop=["age"]), {"y": YES}, "has a prior, but is left out"),
        (BayesianLogisticRegression(prior={"town": (1, 1)}), {"y": YES}, "must name its level"),
        (BayesianLogisticRegression(prior={"town=Ely": (1, 1)}), {"y": YES}, "commonest level"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_fitted_is_refused_before_any_work(model, data, message, monkeypatch):
    monkeypatch.setattr(fitting, "fit_posterior", lambda *_: pytest.fail("The fit began."))
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": COUNT} | data)
