import io
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import QUICK_FLAGS, cli, curve, messy_table, needs_public_data

from bnnbench import MCLMC, BNNRegressor, load
from bnnbench.cli.fit import fit
from bnnbench.stan.build import PROGRAMS

pytestmark = pytest.mark.filterwarnings("always::bnnbench.FitWarning")


@pytest.fixture(autouse=True)
def orders(tmp_path, monkeypatch):
    if data := os.environ.get("BNNBENCH_DATA"):
        monkeypatch.setenv("BNNBENCH_DATA", str(Path(data).resolve()))
    monkeypatch.chdir(tmp_path)
    messy_table().to_csv("orders.csv", index=False)


def predictions(*arguments):
    return pd.read_csv(io.StringIO(cli("predict", *arguments).stdout), dtype=str, keep_default_na=False)


def test_fit_predict_and_diagnose():
    output = cli("fit", "orders.csv", "--target", "price", "--report", "fit.html", *QUICK_FLAGS).stdout
    for words in (
        "Task: regression",
        "30 held-out rows",
        "baseline (mean)",
        "left out: identifier",
        "Verdict: approximate",
    ):
        assert words in output
    assert "Judged on 30 held-out rows" in Path("fit.html").read_text()
    assert json.loads(cli("diagnose", "fit.bnn", "--json").stdout)["verdict"] == "approximate"

    table, source = (
        predictions("fit.bnn", "orders.csv"),
        pd.read_csv("orders.csv", dtype=str, keep_default_na=False),
    )
    pd.testing.assert_frame_equal(table[source.columns], source)
    assert list(table.columns[-4:]) == ["prediction", "lower", "upper", "outside_training"]
    assert list(predictions("fit.bnn", "orders.csv", "--carry", "order_id"))[:2] == ["order_id", "prediction"]
    for row in (0, 1, 77):
        source.iloc[[row]].to_csv("one.csv", index=False)
        assert predictions("fit.bnn", "one.csv").iloc[0].to_dict() == table.iloc[row].to_dict()


def test_the_command_line_and_python_fit_the_same_model():
    cli(
        "fit",
        "orders.csv",
        "--target",
        "price",
        "--holdout",
        0,
        "--hidden",
        "4,3",
        "--noise",
        "student",
        "--seed",
        5,
        *QUICK_FLAGS,
    )
    table = messy_table()
    model = BNNRegressor((4, 3), noise="student", method=MCLMC(steps=300, warm_start=150), random_state=5)
    model.fit(table.drop(columns="price"), table["price"])
    np.testing.assert_allclose(load("fit.bnn").predict(table), model.predict(table), rtol=1e-9)
    assert set(model.get_params(deep=False)) <= {option.name for option in fit.params}


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "parquet"])
def test_every_format_in_and_out(suffix):
    table, path = messy_table(), f"orders.{suffix}"
    writers = {
        "tsv": lambda: table.to_csv(path, sep="\t", index=False),
        "xlsx": lambda: table.to_excel(path, index=False),
        "parquet": lambda: table.to_parquet(path),
    }
    writers[suffix]()
    for source, out in ((path, "other.bnn"), ("orders.csv", "fit.bnn")):
        cli(
            "fit",
            source,
            "--target",
            "colour",
            "--model",
            "logistic",
            "--holdout",
            0,
            "--out",
            out,
            *QUICK_FLAGS,
        )
    columns = ["order_id", "prediction", "p_None", "p_blue", "p_red"]
    pd.testing.assert_frame_equal(
        predictions("other.bnn", path)[columns], predictions("fit.bnn", "orders.csv")[columns]
    )
    cli("predict", "fit.bnn", path, "--out", f"out.{suffix}")
    assert "prediction_new" in predictions("fit.bnn", f"out.{suffix}")


def test_numbered_columns_with_and_without_the_target():
    X, y = curve()
    np.savetxt("all.txt", np.column_stack([y, X]))
    np.savetxt("new.txt", X)
    cli("fit", "all.txt", "--no-header", "--target", 1, "--drop", 4, "--holdout", 0, *QUICK_FLAGS)
    assert predictions("fit.bnn", "all.txt")["prediction"].equals(predictions("fit.bnn", "new.txt")["prediction"])


def test_far_rows_are_flagged_and_formulas_stay_text():
    table = messy_table().rename(columns={"size": "=1+1"}).replace({"colour": {"red": "=cmd()"}})
    table.to_csv("orders.csv", index=False)
    cli("fit", "orders.csv", "--target", "colour", "--holdout", 0, *QUICK_FLAGS)
    table.assign(**{"=1+1": 1e6}).to_csv("far.csv", index=False)
    result = cli("predict", "fit.bnn", "far.csv")
    assert "150 row(s) lie far outside the training data, in '=1+1'" in result.stderr
    cells = pd.read_csv(io.StringIO(result.stdout), dtype=str, header=None).stack().dropna()
    assert not cells.str.startswith("=").any()
    assert {"'=1+1", "'=cmd()"} <= set(cells)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "prize"], "Did you mean 'price'"),
        (["--target", "price", "--drop", "colr"], "Did you mean 'colour'"),
        (["--target", "price", "--metod", "nuts"], "--method"),
        (["--target", "price", "--method", "nuts", "--method-option", "draw=5"], "Did you mean 'draws'"),
        (["--target", "price", "--hidden", "big"], "widths such as 16,16"),
        (["--target", "colour", "--noise", "student"], "--noise does not apply"),
        (["--target", "depot"], "only one class"),
        (["--target", "price", "--out", "orders.csv"], "already an input"),
        (["--target", "price", "--out", "nowhere/fit.bnn"], "Cannot write nowhere"),
    ],
)
def test_mistakes_get_a_message_and_spare_the_old_model(arguments, message):
    Path("fit.bnn").write_text("old")
    assert message in cli("fit", "orders.csv", *arguments, ok=False).stderr
    assert Path("fit.bnn").read_text() == "old"


def test_a_stray_word_in_a_numeric_target_is_an_error():
    table = messy_table().astype({"price": object})
    table.loc[9, "price"] = "<0.01"
    table.to_csv("orders.csv", index=False)
    assert "'<0.01' in row 10" in cli("fit", "orders.csv", "--target", "price", ok=False).stderr


def test_the_default_name_keeps_the_last_model():
    Path("fit.bnn").write_text("old")
    cli("fit", "orders.csv", "--target", "price", "--holdout", 0, *QUICK_FLAGS)
    assert Path("fit.previous.bnn").read_text() == "old"
    assert "not a bnnbench model" in cli("diagnose", "fit.previous.bnn", ok=False).stderr


@pytest.mark.parametrize("split", [["--group", "sent"], ["--time", "sent"]])
def test_compare(split):
    arguments = [
        "--methods",
        "lbfgs",
        "--hidden",
        2,
        "--hidden",
        3,
        "--cv",
        2,
        "--report",
        "compare.html",
        "--json",
        *split,
    ]
    models = json.loads(cli("compare", "orders.csv", "--target", "price", *arguments).stdout)["models"]
    assert list(models) == ["lbfgs 2", "lbfgs 3", "linear"]
    assert all(model["rmse"] < 12 for model in models.values())
    assert "Held-out quality" in Path("compare.html").read_text()


def test_setup_builds_every_program():
    paths = dict(line.split(": ") for line in cli("setup").stdout.splitlines())
    assert list(paths) == ["CmdStan", *PROGRAMS]
    for name in PROGRAMS:
        assert "stan_version_major = 2" in subprocess.check_output([paths[name], "info"], text=True)


@needs_public_data
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("penguins.csv", ["species"]),
        ("penguins_raw.csv", ["Species"]),
        ("winequality-red.csv", ["quality"]),
        ("auto-mpg.data", ["1", "--no-header"]),
        ("titanic.csv", ["Survived"]),
        ("ENB2012_data.xlsx", ["Y1", "--drop", "Y2"]),
        ("bike_day.csv", ["cnt", "--drop", "casual,registered"]),
        ("iris_from_r.csv", ["Species"]),
    ],
)
def test_published_tables_beat_the_baseline(name, arguments):
    path = Path(os.environ["BNNBENCH_DATA"], "tables", name)
    if not path.exists():
        pytest.skip(f"{name} is not in BNNBENCH_DATA")
    result = json.loads(cli("fit", path, "--target", *arguments, "--json", *QUICK_FLAGS).stdout)
    model, *_, baseline = result["held_out"].values()
    assert all(model[score] < 0.9 * baseline[score] for score in {"rmse", "log_loss"} & set(model))
    for column in {"rownames", "PassengerId", "Name", "Comments", "Individual ID", "instant"} & set(result["columns"]):
        assert result["columns"][column].startswith("left out")
    assert len(predictions("fit.bnn", path)) == result["facts"]["rows"]
