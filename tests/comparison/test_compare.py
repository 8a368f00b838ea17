import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC
from support import QUICK, curve

from bnnbench import BNNClassifier, BNNRegressor, compare
from bnnbench.comparison.splits import forward_splits, make_splits

X, Y = curve(150)


def test_a_comparison_ranks_pairs_and_measures():
    models = {name: BNNRegressor(5, method=QUICK[name]) for name in ("nuts", "mclmc", "lbfgs")}
    table = compare({**models, "linear": "linear", "broken": BNNRegressor(activation="step")}, X, Y, cv=3)
    assert isinstance(table, pd.DataFrame)
    assert table["behind_best"][["nuts", "mclmc"]].max() < 0.1 < 0.5 < table.loc["linear", "behind_best"]
    assert "best" in set(table["standing"][["nuts", "mclmc"]])
    assert table.loc["linear", "standing"] == "worse"
    assert "Unknown activation" in table.loc["broken", "error"]
    assert table.loc["nuts", ["gap_to_nuts", "spread_vs_nuts"]].tolist() == [0, 1]
    assert table.loc["lbfgs", "spread_vs_nuts"] == 0
    assert (table.drop("broken")[["fit_seconds", "peak_mb"]] > 0).all(axis=None)
    assert list(table["verdict"][["mclmc", "linear"]]) == ["approximate", ""]

    best = table.index[table["standing"] == "best"][0]
    gap = table.by_row[best]["log_likelihood"] - table.by_row["linear"]["log_likelihood"]
    assert table.loc["linear", ["behind_best", "behind_best_se"]].tolist() == pytest.approx([gap.mean(), gap.sem()])
    assert "broken failed" in table.to_text()
    assert table.environment["cores"] >= 1


def test_scores_equal_scikit_learns_cross_validation():
    expected = np.sqrt(np.mean((cross_val_predict(LinearRegression(), X, Y, cv=KFold(4)) - Y) ** 2))
    assert compare({"ols": LinearRegression()}, X, Y, cv=KFold(4)).loc["ols", "rmse"] == pytest.approx(expected)


def test_duplicate_rows_and_groups_stay_together():
    copied = pd.DataFrame(np.tile(X, (2, 1)), columns=list("abc")).assign(id=np.arange(300)), np.tile(Y, 2)
    memory = {"memory": KNeighborsRegressor(1)}
    assert compare(memory, *copied).loc["memory", "rmse"] > 0.3
    assert compare(memory, *copied, cv=KFold(2)).loc["memory", "rmse"] == 0
    for cv in (3, LeaveOneGroupOut()):
        assert compare(memory, *copied, cv=cv, groups=np.arange(300) % 5).loc["memory", "rmse"] > 0.3


def test_default_folds_are_shuffled_and_stratified():
    labels = pd.Series(["a"] * 90 + ["b"] * 10)
    for _, test in make_splits(5, pd.DataFrame(X[:100]), labels, np.arange(100), False, True, 0):
        assert (labels[test] == "b").sum() == 2
        assert np.diff(test[:18]).max() > 1


def test_time_splits_never_train_on_the_future():
    days = pd.Series(pd.date_range("2024-01-01", periods=20).repeat(3).astype(str)).sample(
        frac=1, random_state=0, ignore_index=True
    )
    for train, test in forward_splits(days, 3):
        assert days[train].max() < days[test].min()


def test_a_class_absent_from_a_fold_and_blank_targets_do_no_harm():
    labels = np.where(Y > 0, "up", "down").astype(object)
    labels[0], labels[1] = "rare", None
    models = {
        "net": BNNClassifier(4, method=QUICK["mclmc"]),
        "forest": RandomForestClassifier(10),
        "svm": SVC(),
        "linear": "linear",
    }
    table = compare(models, X, labels, cv=3)
    assert (table["error"] == "").all()
    assert (table["accuracy"] > 0.7).all()
    assert table["log_loss"].isna().tolist() == [False, False, True, False]
    assert len(table.by_row["net"]) == 149
    assert not table.folds["description"].str.contains(" at 0x").any()
