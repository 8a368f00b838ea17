import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, messy_table

from bnnbench import MCLMC, BNNRegressor, load
from bnnbench.cli import predictions
from bnnbench.tables.reading import read_blocks, read_table

pytestmark = pytest.mark.filterwarnings("ignore::bnnbench.FitWarning")

TABLE = messy_table(60)
TINY = ["--holdout", 0, "--method", "mclmc"]
TINY += [word for option in ("chains=2", "steps=200", "warm_start=100") for word in ("--method-option", option)]


@pytest.fixture(scope="module")
def model():
    method = MCLMC(chains=2, steps=200, warm_start=100)
    return BNNRegressor(3, method=method, random_state=0).fit(TABLE.drop(columns="price"), TABLE["price"])


@pytest.fixture(autouse=True)
def files(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("orders.csv", index=False)
    model.save("model.bnn")


@pytest.fixture
def small_blocks(monkeypatch):
    return lambda: monkeypatch.setattr(predictions, "read_blocks", partial(read_blocks, block_cells=56))


def predicted(*arguments):
    return pd.read_csv(io.StringIO(cli("predict", *arguments).stdout))["prediction"]


FIT, PREDICT = ["fit", "orders.csv", "--target", "nothing"], ["predict", "model.bnn", "absent.sav"]


@pytest.mark.parametrize(
    ("arguments", "holds", "message"),
    [
        ([*FIT, "--out", "notes.csv"], "orders.csv", "holds a table or text, which a model must not replace"),
        ([*FIT, "--out", "notes.bnn"], "orders.csv", "holds a table or text"),
        ([*FIT, "--out", "new.xlsx"], None, "no name for a model. End it in .bnn"),
        ([*FIT, "--report", "other.html"], "model.bnn", "holds a model, which a web page must not replace"),
        ([*FIT, "--report", "new.pdf"], None, "End it in .html"),
        (["compare", *FIT[1:], "--report", "notes"], "orders.csv", "holds a table or text"),
        ([*PREDICT, "--out", "other.bnn"], "model.bnn", "must end in .csv, .tsv, .xlsx or .parquet"),
        ([*PREDICT, "--out", "other.csv"], "model.bnn", "holds a model"),
        ([*PREDICT, "--out", "other.xlsx"], "model.bnn", "holds a model"),
        *[([*PREDICT, "--out", name], None, "must end in") for name in ("p.json", "p.xls", "p.csv.gz", "p")],
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_an_output_is_refused_before_the_table_is_read(arguments, holds, message):
    Path("absent.sav").touch()
    out, content = Path(arguments[-1]), holds and Path(holds).read_bytes()
    if content:
        out.write_bytes(content)
    assert message in cli(*arguments, ok=False).stderr
    assert out.read_bytes() == content if content else not out.exists()


def test_python_spares_other_kinds_too(model):
    with pytest.raises(ValueError, match="holds a table or text, which a model must not replace"):
        model.save("orders.csv")
    with pytest.raises(ValueError, match="holds a model, which a web page must not replace"):
        model.report("model.bnn")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_an_output_replaces_one_of_its_own_kind(suffix):
    for carry, width in (([], 12), (["--carry", "size"], 5)):
        cli("predict", "model.bnn", "orders.csv", "--out", f"p.{suffix}", *carry)
        assert read_table(f"p.{suffix}").cells.shape == (60, width)


def through_a_pipe(name, *arguments):
    os.mkfifo(name)
    with ThreadPoolExecutor(1) as reader:
        content = reader.submit(Path(name).read_bytes)
        cli(*arguments, "--out", name)
    assert Path(name).is_fifo()
    return content.result()


def test_a_pipe_is_written_through(model):
    predict = ["predict", "model.bnn", "orders.csv"]
    assert through_a_pipe("pipe", *predict).decode() == cli(*predict).stdout == cli(*predict, "--out", "-").stdout
    table = pd.read_parquet(io.BytesIO(through_a_pipe("pipe.parquet", *predict)))
    np.testing.assert_allclose(table["prediction"], model.predict(TABLE), rtol=1e-6)
    Path("piped.bnn").write_bytes(through_a_pipe("model", "fit", "orders.csv", "--target", "price", *TINY))
    assert load("piped.bnn").target_name_ == "price"


def test_standard_input_to_an_output_that_the_shell_appends_to():
    Path("log").write_text("kept\n")
    with Path("orders.csv").open() as table, Path("log").open("a") as log:
        command = [sys.executable, "-m", "bnnbench", "predict", "model.bnn", "-", "--out", "/dev/fd/1"]
        subprocess.run(command, stdin=table, stdout=log, check=True)
    assert Path("log").read_text() == "kept\n" + cli("predict", "model.bnn", "orders.csv").stdout


@pytest.mark.parametrize("source", ["csv", "parquet"])
def test_blocks_give_what_the_whole_file_does(source, small_blocks):
    table = TABLE.assign(
        late=pd.array([None] * 59 + [7], "Int64"), said=[None] * 59 + ["=1"], kind=pd.Categorical(range(60))
    )
    table.loc[[3, 50], "size"] = 1e6
    getattr(table, f"to_{source}")(f"t.{source}", index=False)

    def results():
        for suffix in ("parquet", "xlsx"):
            cli("predict", "model.bnn", f"t.{source}", "--out", f"p.{suffix}")
        as_csv, as_json = (cli("predict", "model.bnn", f"t.{source}", *flag) for flag in ([], ["--json"]))
        assert (
            as_csv.stderr == "bnnbench: 2 row(s) lie far outside the training data, in 'size': see outside_training\n"
        )
        printed = pd.read_csv(io.StringIO(as_csv.stdout)), pd.DataFrame(json.loads(as_json.stdout))
        return *printed, pd.read_parquet("p.parquet"), pd.read_excel("p.xlsx", engine="openpyxl")

    whole = results()
    small_blocks()
    for ours, theirs in zip(results(), whole):
        assert len(ours) == 60
        pd.testing.assert_frame_equal(ours, theirs)


def test_the_whole_file_tells_the_day_from_the_month(model, small_blocks):
    table = TABLE.assign(sent=pd.to_datetime(["2023-04-03"] * 59 + ["2023-04-25"]))
    table.to_csv("t.csv", index=False, date_format="%d/%m/%Y")
    small_blocks()
    np.testing.assert_allclose(predicted("model.bnn", "t.csv"), model.predict(table), rtol=1e-6)


def test_a_bad_cell_in_a_late_block_is_named_by_its_row_and_nothing_is_written(small_blocks):
    TABLE.assign(size=[50] * 57 + ["big", 50, 50]).to_csv("t.csv", index=False)
    small_blocks()
    before = set(Path().iterdir())
    assert "'big' in row 58" in cli("predict", "model.bnn", "t.csv", "--out", "p.parquet", ok=False).stderr
    assert set(Path().iterdir()) == before


def test_one_row_of_a_file_with_units_and_decimal_commas_is_read_as_in_training():
    rows = [f"t{row % 2};{1 + row % 9}.{100 + row};{row % 9},5" for row in range(40)]
    Path("t.csv").write_text("\n".join(["town;area;y", "name;m2;", *rows]))
    Path("one.csv").write_text("town;area\nname;m2\nt1;4.103\n")
    cli("fit", "t.csv", "--target", "y", *TINY)
    expected = load("fit.bnn").predict(pd.DataFrame({"town": ["t1"], "area": [4103]}))
    np.testing.assert_allclose([predicted("fit.bnn", "t.csv")[3], *predicted("fit.bnn", "one.csv")], expected[0], 1e-6)


def test_every_columns_use_is_shown():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(40, 25))).add_prefix("x_")
    table = table.assign(**{f"flag_{n}": random.random(40) < 0.5 for n in range(15)}, y=table["x_0"])
    table.to_csv("t.csv", index=False)
    output = " ".join(cli("fit", "t.csv", "--target", "y", *TINY).stdout.split())
    assert all(f"flag_{n} category (2 levels)" in output for n in range(15))
    assert f"25 used as numbers: {', '.join(table.columns[:25])}" in output
