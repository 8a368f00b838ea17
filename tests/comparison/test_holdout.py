import numpy as np
import pandas as pd
import pytest
from support import QUICK, curve

from bnnbench import BNNClassifier, BNNRegressor, compare
from bnnbench.comparison.holdout import score_holdout
from bnnbench.estimators import spec

pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning")

QUICKLY = {"method": QUICK["mclmc"], "random_state": 0}


def held_out(model, X, y, **how):
    return score_holdout(model, model.spec().read(X, y), 0.2, **how)


def visits():
    """Ten rows for each of sixty people, who differ far more than the noise does."""
    X, y = curve(600)
    person = np.arange(600) % 60
    frame = pd.DataFrame(X, columns=list("abc")).assign(person=[f"p{number}" for number in person])
    return frame, y + np.where(person % 2, 2, -2)


def test_a_part_of_the_rows_fits_the_model_that_all_of_them_would(monkeypatch):
    monkeypatch.setattr(spec, "_MOST_TANH_ROWS", 100)
    X, y = curve(110)
    X = pd.DataFrame(X, columns=list("abc")).assign(order_id=np.arange(110))
    model = BNNClassifier(**QUICKLY)
    first, whole = held_out(model, X, y > 0).first, model.fit(X, y > 0).fit_
    assert first.training.n_rows == 88
    for fit in (first, whole):
        network = fit.fitted.model.terms[0]
        assert (network.hidden, network.activation) == ((16, 16), "relu")
        assert [column.name for column in fit.encoding.schema.used] == list("abc")
    in_folds = compare({"net": BNNClassifier(**QUICKLY)}, X, y > 0, cv=2).folds["description"]
    assert in_folds.str.contains("relu").all()


def test_groups_are_held_out_whole():
    X, y = visits()
    result = held_out(BNNRegressor(3, drop=["person"], **QUICKLY), X, y, groups=X["person"])
    assert len(result.rows) == 120
    assert set(result.rows.frame["person"]).isdisjoint(result.first.rows.frame["person"])


def test_the_latest_rows_are_held_out():
    X, y = curve()
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(120) * 7 % 60, "D"), name="day")
    result = held_out(BNNRegressor(3, **QUICKLY), X, y, times=days.dt.strftime("%d/%m/%Y"))
    assert len(result.rows) == 24
    assert days[result.rows.positions].min() > days[result.first.rows.positions].max()


def test_seen_and_new_levels_are_scored_apart():
    scores = held_out(BNNRegressor(4, **QUICKLY), *visits()).scores.rename(str.strip)
    seen, new = scores.loc["'person' seen in training"], scores.loc["'person' new"]
    assert seen["rmse"] < 0.4 < 1.5 < new["rmse"]
    assert new["width"] == pytest.approx(2 * 1.96 * 2, rel=0.3)
