import numpy as np
import pandas as pd
import pytest

from bnnbench.tables.cells import as_numbers
from bnnbench.tables.frames import as_column, as_frame, check_aligned
from bnnbench.tables.schema import Overrules, Schema, decide_roles

TABLE = pd.DataFrame({"size": [1.5, 2.5], "town": ["Nice", "Lyon"]})
N = 40


@pytest.mark.parametrize(
    "X",
    [
        [{"size": 1.5, "town": "Nice"}, {"town": "Lyon", "size": 2.5}],
        TABLE.to_dict("list"),
        TABLE.to_records(index=False),
        [row for _, row in TABLE.iterrows()],
    ],
)
def test_records_keep_their_names(X):
    assert as_frame(X).to_dict("list") == TABLE.to_dict("list")


@pytest.mark.parametrize("dtype", [float, int, str])
@pytest.mark.parametrize("holder", [lambda rows: rows, list])
def test_a_masked_cell_is_blank(dtype, holder):
    masked = np.ma.masked_equal([[1, 2], [-9999, 4]], -9999).astype(dtype)
    np.testing.assert_array_equal(as_numbers(as_frame(holder(masked))[0])[0], [1, np.nan])
    np.testing.assert_array_equal(as_numbers(as_column(holder(masked[:, 0]), 2))[0], [1, np.nan])


def test_two_level_names():
    table = pd.DataFrame(
        [[1.5, 2.5, 3.5], [4, 5, 6]], columns=pd.MultiIndex.from_product([["a"], ["min", "max", "sd"]])
    )
    schema = Schema.learn(as_frame(table), Overrules(drop=[("a", "sd")]), 100)
    assert [cells[0] for cells in schema.select(as_frame(table.iloc[:, ::-1]))] == [1.5, 2.5]


@pytest.mark.parametrize("labels", [[0, 1, 2], ["a", "b", "a"], pd.MultiIndex.from_product([["a"], [1, 2, 3]])])
def test_the_same_labels_in_another_order_are_refused(labels):
    X = pd.DataFrame({"a": [1, 2, 3]}, index=labels)
    for y in (X["a"], X["a"].to_numpy()[::-1], X["a"].set_axis([2, 1, 7])):
        check_aligned(X, y, "y")
    for y in (X["a"].iloc[[1, 0, 2]], X.iloc[[1, 0, 2]]):
        with pytest.raises(ValueError, match=r"index of y has X's labels in another order.*y.loc\[X.index\]"):
            check_aligned(X, y, "y")


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("temperature", np.arange(20, 20 + N), "number"),
        ("q7", np.arange(20, 20 + N), "number"),
        ("temperature", np.arange(N), "number"),
        ("torque (Nm)", np.arange(1, N + 1), "number"),
        ("case", np.arange(1, N + 1), "identifier"),
        ("order_id", 2**60 + np.arange(N), "identifier"),
        ("account", [f"{n * 249_999_991:010}" for n in range(N)], "identifier"),
        ("zip", ["02134", "94110", "10001", "NA"] * 10, "category"),
        ("q8", [f"{n % 12:02}" for n in range(N)], "number"),
        ("departure time", ["0930", "1215"] * 20, "number"),
        ("host", ["10.1.10.12", "10.1.11.13"] * 20, "category"),
        ("part", ["12abc34", "56xyz78"] * 20, "category"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_measurements_and_codes(name, values, role):
    assert decide_roles(pd.DataFrame({name: values, "other": 0.5}), Overrules())[name] == role
