"""A row's prediction depends on its values alone."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli

from bnnbench import MCLMC, BNNRegressor

N = 120
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": np.where(RANDOM.random(N) < 0.1, np.nan, RANDOM.integers(8000, 16000, N) / 8),
        "count": RANDOM.integers(2, size=N),
        "dose": pd.Categorical(RANDOM.choice([0.1, 0.7, 2.0], N)),
        "town": RANDOM.choice(np.array(["Nice", "Z\u00fcrich", "Le Mans", "Average", None]), N),
        "member": RANDOM.random(N) < 0.5,
        "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(RANDOM.integers(700, size=N), "D"),
        "at": pd.Timestamp("2024-02-01", tz="America/Chicago") + pd.to_timedelta(RANDOM.integers(2000, size=N), "h"),
    }
)


def cast(*dtypes):
    return [lambda cells, dtype=dtype: cells.astype(dtype) for dtype in dtypes]


def in_zone(zone):
    return lambda cells: cells.dt.tz_convert(zone)


ANY_COLUMN = [lambda cells: cells, *cast(object, "string", "category")]
FORMS = {
    "size": cast("float32", "Float64", "double[pyarrow]"),
    "count": cast(bool, float, "UInt8"),
    "dose": [*cast(float, "float32"), lambda cells: cells.astype("float32").astype(float)],
    "town": [lambda cells: cells.str.upper(), *cast(pd.ArrowDtype(pa.string()))],
    "member": [*cast(int, float, "boolean"), lambda cells: cells.astype(str).str.upper()],
    "day": [
        *cast("datetime64[s]", "timestamp[ms][pyarrow]"),
        lambda cells: cells.dt.date.astype("date32[pyarrow]"),
        lambda cells: cells.dt.to_period("D"),
        lambda cells: cells.dt.strftime("%d%b%Y"),
        lambda cells: cells.dt.strftime("%d/%m/%Y"),
    ],
    "at": [*map(in_zone, ["UTC", "Asia/Kolkata", "Australia/Sydney"]), lambda cells: cells.dt.tz_localize(None)],
}
FILES = {
    "t.csv": lambda table, path: table.to_csv(path, index=False),
    "t.tsv": lambda table, path: table.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "german.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252"),
    "t.csv.gz": lambda table, path: table.to_csv(path, index=False),
    "t.zip": lambda table, path: table.to_csv(path, index=False),
    "t.parquet": lambda table, path: table.to_parquet(path),
    "t.xlsx": lambda table, path: table.astype({"at": str}).to_excel(path, index=False, engine="xlsxwriter"),
    "t.dta": lambda table, path: (
        table.astype({"at": str, "dose": float}).fillna({"town": ""}).to_stata(path, version=118)
    ),
}
rows = st.lists(st.integers(0, N - 1), min_size=1, max_size=8)
orders = st.permutations(list(TABLE))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The model, its file, and what it predicts for the whole table."""
    y = TABLE["member"] + TABLE["count"] + TABLE["at"].dt.hour / 12 + RANDOM.normal(0, 0.3, N)
    X = TABLE.assign(day=TABLE["day"].dt.strftime("%d/%m/%Y"))
    model = BNNRegressor(4, method=MCLMC(chains=2, steps=200, warm_start=100), random_state=0).fit(X, y)
    model.save(path := tmp_path_factory.mktemp("model") / "fit.bnn")
    assert all(model.columns_["role"].isin(["number", "category", "date"]))
    return model, path, model.predict(X)


@given(rows, orders, st.fixed_dictionaries({name: st.sampled_from(ANY_COLUMN + FORMS[name]) for name in TABLE}))
def test_other_rows_column_order_dtype_and_zone_make_no_difference(fitted, chosen, order, forms):
    model, _, expected = fitted
    table = pd.DataFrame({name: forms[name](TABLE[name].iloc[chosen].reset_index(drop=True)) for name in order})
    np.testing.assert_allclose(model.predict(table), expected[chosen], atol=1e-5)


@given(rows, orders, st.sampled_from(list(FILES)), st.sampled_from(FORMS["at"]))
def test_nor_does_the_file_format(fitted, chosen, order, name, zone):
    _, model_file, expected = fitted
    with tempfile.TemporaryDirectory() as folder:
        FILES[name](TABLE.assign(at=zone(TABLE["at"])).iloc[chosen][order], path := Path(folder, name))
        predicted = pd.read_csv(io.StringIO(cli("predict", model_file, path).stdout))["prediction"]
    np.testing.assert_allclose(predicted, expected[chosen], atol=1e-5)
