"""Each kind of target and each answer on the command line, against the same thing in Python."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import QUICK_FLAGS, cli

from bnnbench import MCLMC, BayesianLogisticRegression, BNNClassifier, BNNRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning", "ignore::bnnbench.ExtrapolationWarning")

ROWS, GRADES = 200, ["low", "middle", "high"]
random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": random.normal(50, 10, ROWS).round(1),
        "town": random.choice(["Ayr", "Ely", "Rye"], ROWS, p=[0.2, 0.5, 0.3]),
        "years": random.uniform(0.5, 3, ROWS).round(2),
    }
)
NUMBER = ((X["age"] - 50) / 10 + random.normal(0, 0.5, ROWS)).round(3)
TARGETS = pd.DataFrame(
    {
        "y": NUMBER,
        "other": (NUMBER**2 + random.normal(0, 0.5, ROWS)).round(3),
        "claims": random.poisson(X["years"] * np.exp(0.6 * NUMBER)),
        "grade": np.array(GRADES)[np.digitize(NUMBER, [-0.5, 0.5])],
        "ill": np.where(NUMBER > 0, "yes", "no"),
        "time": np.exp(NUMBER).clip(upper=3).round(3),
        "died": (np.exp(NUMBER) < 3).astype(int),
        "side": np.where(np.exp(NUMBER) < 3, "", "right"),
    }
)
CENSORED = {"censored": TARGETS["died"] == 0}
CASES = {
    "counts": ("--target claims --exposure years", BNNRegressor(exposure="years"), {}),
    "poisson": ("--target claims --noise poisson", BNNRegressor(noise="poisson"), {}),
    "grades": ("--target grade --order low,middle,high", BNNClassifier(order=GRADES), {}),
    "event": ("--target time --event died", BNNRegressor(), CENSORED),
    "censored": ("--target time --censored side", BNNRegressor(), CENSORED),
    "several": ("--target y --target other", BNNRegressor(), {}),
    "horseshoe": ("--target y --prior horseshoe", BNNRegressor(prior="horseshoe"), {}),
    "own priors": (
        "--target ill --model logistic --column-prior age=0.1,0.05 --column-prior town=Rye=0,0.1",
        BayesianLogisticRegression(prior={"age": (0.1, 0.05), "town=Rye": (0, 0.1)}),
        {},
    ),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table_for(flags):
    """Writes the table with the columns that these flags name, and gives the arguments that read it."""
    X.join(TARGETS.filter(flags.split())).to_csv("t.csv", index=False)
    return ["t.csv", *flags.split()]


def predictions(*arguments):
    return pd.read_csv(io.StringIO(cli("predict", "fit.bnn", "t.csv", *arguments).stdout))


@pytest.mark.parametrize("name", CASES)
def test_fit_and_predict_match_python(name):
    flags, model, more = CASES[name]
    if "logistic" not in flags:
        flags, model = f"{flags} --hidden 4", clone(model).set_params(hidden=4)
    output = cli("fit", *table_for(flags), "--report", "fit.html", *QUICK_FLAGS).stdout
    assert "40 held-out rows" in output
    assert "Judged on 40 held-out rows" in Path("fit.html").read_text()

    y = TARGETS[list(load("fit.bnn").fit_.target_names)].squeeze()
    model.set_params(method=MCLMC(steps=300, warm_start=150), random_state=0).fit(X, y, **more)
    table = predictions("--explain")
    if hasattr(model, "classes_"):
        np.testing.assert_allclose(table[[f"p_{own}" for own in model.classes_]], model.predict_proba(X), rtol=1e-8)
    else:
        np.testing.assert_allclose(table.filter(regex="prediction$").squeeze(), model.predict(X), rtol=1e-8)
    np.testing.assert_allclose(table.filter(like="from_"), model.contributions(X), rtol=1e-8)


@pytest.mark.parametrize("name", CASES)
def test_compare(name):
    flags, _, more = CASES[name]
    options = ["--methods", "lbfgs", "--cv", 2, "--report", "c.html", "--json"]
    options += [] if "logistic" in flags else ["--hidden", 2]
    models = json.loads(cli("compare", *table_for(flags), *options).stdout)["models"]
    assert {name: row["error"] for name, row in models.items()} == {"lbfgs": ""} | ({} if more else {"linear": ""})
    assert "has the best held-out" in Path("c.html").read_text()


@pytest.mark.parametrize("name", ["counts", "event", "several"])
def test_quantiles_and_chances(name):
    cli("fit", *table_for(CASES[name][0]), "--holdout", 0, *QUICK_FLAGS)
    model, table = load("fit.bnn"), predictions("--quantiles", "0.1,0.5", "--above", "1,2.5")
    np.testing.assert_allclose(table.filter(like="q_0."), model.predict_quantiles(X, [0.1, 0.5]).reshape(ROWS, -1))
    np.testing.assert_allclose(table.filter(like="p_above_"), 1 - model.predict_cdf(X, [1, 2.5]).reshape(ROWS, -1))
    assert "below 1" in cli("predict", "fit.bnn", "t.csv", "--quantiles", "50", ok=False).stderr


def test_stan_checks_a_censored_fit_once_told_which_rows_those_are():
    cli("fit", *table_for(CASES["event"][0]), "--holdout", 0, "--hidden", 1, "--drop", "town,years", *QUICK_FLAGS)
    check = ["diagnose", "fit.bnn", "--check", "t.csv"]
    assert "Name their column again" in cli(*check, ok=False).stderr
    assert "which are censored" in cli(*check, "--censored", "died", ok=False).stderr
    cli(*check, "--event", "died", "--out", "stan.bnn")
    fast, exact = load("fit.bnn"), load("stan.bnn")
    assert (fast.method_.name, exact.method_.name) == ("mclmc", "nuts")
    np.testing.assert_allclose(fast.predict_cdf(X, [1]), exact.predict_cdf(X, [1]), atol=0.1)


def test_groups_and_times_choose_the_held_out_rows():
    arguments = ["fit", *table_for("--target y"), *QUICK_FLAGS]
    assert "held-out rows (whole groups of 'town')" in cli(*arguments, "--group", "town").stdout
    assert load("fit.bnn").columns_.loc["town", "role"] == "dropped"
    assert "held-out rows (the latest by 'years')" in cli(*arguments, "--time", "years").stdout


def test_odds_ratios_are_printed_and_reported():
    arguments = ["fit", *table_for("--target ill --model logistic"), "--holdout", 0, *QUICK_FLAGS]
    printed = cli(*arguments, "--report", "fit.html").stdout
    expected = load("fit.bnn").coefficients()
    assert f"{expected.loc['age', 'odds_ratio']:.4g}" in printed
    assert "town=Rye (against Ely)" in Path("fit.html").read_text()
    as_json = pd.DataFrame(json.loads(cli(*arguments, "--json").stdout)["coefficients"]).set_index("term")
    pd.testing.assert_frame_equal(as_json, expected)
    assert "for a numeric target" in cli("predict", "fit.bnn", "t.csv", "--above", 1, ok=False).stderr


def test_a_column_that_gives_the_target_away_is_pointed_out():
    X.assign(y=NUMBER, billed=np.exp(NUMBER)).to_csv("t.csv", index=False)
    arguments = ["fit", "t.csv", "--target", "y", "--holdout", 0, *QUICK_FLAGS]
    assert "Column 'billed' alone all but gives the target away" in cli(*arguments, "--report", "fit.html").stdout
    assert "alone all but gives the target away" in Path("fit.html").read_text()
    assert "gives the target away" not in cli(*arguments, "--drop", "billed").stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target time --event died --censored side", "not both"),
        ("--target time --event town", "--event takes 1 or true"),
        ("--target time --event time", "is the target, so it cannot be --event"),
        ("--target time --event died --noise poisson", "cannot take censoring"),
        ("--target time --target died", "--event"),
        ("--target grade --target ill --task classification", "Classes take one --target"),
        ("--target y --exposure years", "needs counts"),
        ("--target claims --exposure claims", "is the target"),
        ("--target grade --order low,high", "not in order"),
        ("--target grade --order low,middle,high --model logistic", "--order does not apply"),
        ("--target ill --column-prior age=0,1", "--model logistic"),
        ("--target ill --model logistic --column-prior age=1", "a mean and an sd"),
        ("--target y --group town --time age", "not both"),
        ("--target y --group y", "is the target"),
        ("--target y --time town", "needs a date or number in every row"),
    ],
)
@pytest.mark.parametrize("command", ["fit", "compare"])
def test_what_cannot_be_done_is_refused(command, flags, message):
    quickly = QUICK_FLAGS if command == "fit" else ["--methods", "mclmc"]
    result = cli(command, *table_for(flags), *quickly, ok=False)
    assert message in result.stderr
    assert not Path("fit.bnn").exists()
