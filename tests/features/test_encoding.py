import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnnbench.features.encoding import Encoding
from bnnbench.model.data import Target
from bnnbench.tables.cells import as_labels, as_numbers
from bnnbench.tables.dates import as_dates
from bnnbench.tables.frames import as_frame
from bnnbench.tables.schema import Overrules, decide_roles
from bnnbench.tables.targets import infer_task

RANDOM = np.random.default_rng(0)
N = 60


def learn(frame, **options):
    return Encoding.learn(as_frame(frame), np.ones(len(frame)), Overrules(), **options)[0]


def encode(encoding, frame):
    return encoding.features(encoding.read(as_frame(frame))).x.matrix


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("rownames", np.arange(1, N + 1), "identifier"),
        ("instant", RANDOM.permutation(80)[:N], "identifier"),
        ("PassengerId", 10**6 + 7 * np.arange(N), "identifier"),
        ("customer id", [f"{n:06}" for n in range(N)], "identifier"),
        ("code", [f"AB-{n}" for n in range(N)], "identifier"),
        ("remark", [f"seen near the {n}th gate" for n in range(N)], "free text"),
        ("salary", RANDOM.permutation(10**5)[:N], "number"),
        ("humid", RANDOM.random(N), "number"),
        ("acid", RANDOM.permutation(10**4)[:N], "number"),
        ("year", np.arange(1950, 1950 + N), "number"),
        ("day", np.arange(N), "number"),
        ("load", 10 * np.arange(N), "number"),
        ("power", ["?", *map(str, range(100, 99 + N))], "number"),
        ("rooms", ["1", "2", "3+"] * 20, "category"),
        ("garage", ["None", "Attached"] * 30, "category"),
        ("answer", ["I do not agree at all", "I agree a great deal"] * 30, "category"),
        ("month", ["May", "June"] * 30, "category"),
        ("grade", pd.Categorical([1, 2, 3] * 20), "category"),
        ("when", [f"2024-03-{1 + n % 28:02}" for n in range(N)], "date"),
        ("when", [f"{1 + n % 28} Mar 2024" for n in range(N)], "date"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_roles(name, values, role):
    assert decide_roles(pd.DataFrame({name: values, "other": RANDOM.random(N)}), Overrules())[name] == role


def test_the_user_overrules():
    frame = pd.DataFrame({"id": np.arange(N), "zip": [10001, 94110] * 30, "leak": RANDOM.random(N)})
    assert decide_roles(frame, Overrules(["leak"], [1], "id")) == {
        "id": "number",
        "zip": "category",
        "leak": "dropped",
    }


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" 1.5 ", 1.5),
        ("$1,200.50", 1200.5),
        ("(3)", -3),
        ("12%", 0.12),
        ("1 000", 1000),
        ("\u22122e-3", -0.002),
        ("NA", np.nan),
        ("#DIV/0!", np.nan),
        ("\uff11\uff0e\uff15", 1.5),
        ("", np.nan),
    ],
)
def test_numbers_as_people_write_them(text, value):
    values, is_other = as_numbers(pd.Series([text, "7"]))
    np.testing.assert_allclose(values, [value, 7])
    assert not is_other.any()


def test_na_is_blank_except_among_codes():
    assert as_labels(pd.Series(["male", "NA", "None"])).isna().tolist() == [False, True, False]
    assert as_labels(pd.Series(["EU", "NA"])).tolist() == ["EU", "NA"]
    assert as_labels(pd.Series([1.0, "1", True, "TRUE"][:2])).tolist() == ["1", "1"]


def test_day_and_month_are_never_guessed():
    assert as_dates(pd.Series(["01/02/2024", "25/02/2024"]), None)[0] == pd.Timestamp("2024-02-01")
    assert as_dates(pd.Series(["01/02/2024", "02/25/2024"]), None)[0] == pd.Timestamp("2024-01-02")
    assert as_dates(pd.Series(["01/02/2024"]), True)[0] == pd.Timestamp("2024-02-01")
    with pytest.raises(ValueError, match="whether the day or the month comes first"):
        as_dates(pd.Series(["01/02/2024", "03/04/2024"], name="when"), None)


def test_a_nearly_constant_column_is_not_blown_up():
    pixels = np.column_stack([np.r_[3.0, np.zeros(4999)], RANDOM.uniform(0, 255, 5000)])
    assert np.abs(encode(learn(pixels), [[255.0, 100.0]])).max() <= 6
    assert len({coder.scale[0] for coder in learn(pixels, style="shared").coders}) == 1


def test_unknown_values_stand_at_the_mean_and_rare_levels_share_a_feature():
    frame = pd.DataFrame(
        {"town": [f"town{n % 150}" for n in range(600)], "size": RANDOM.random(600), "kind": ["a", "b"] * 300}
    )
    encoding = learn(frame)
    assert len(encoding.feature_names) == 101 + 1 + 1
    new = pd.DataFrame({"town": ["elsewhere"], "size": [None], "kind": ["c"]})
    assert encode(encoding, new)[0, -2:].tolist() == [0, 0]
    assert encoding.is_odd(encoding.read(new)).tolist() == [[False, True, True]]


@given(
    st.lists(st.integers(-1000, 1000), min_size=5, max_size=30, unique=True),
    st.sampled_from([1e-9, 1, 1e9]),
    st.sampled_from([0, 1e9]),
    st.sampled_from(["columns", "regression", "network"]),
)
def test_standardising_ignores_units(values, factor, offset, style):
    plain = pd.DataFrame({"size": values}, dtype=float)
    moved = (plain + offset) * factor
    options = {"style": style, "target": Target(np.array(values, float))}
    np.testing.assert_allclose(*(encode(learn(own, **options), own) for own in (moved, plain)), atol=1e-6)


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["0", "1"], "classification"),
        (["1", "2", "3"], "regression"),
        (["1", "2", "3", "4+"], "classification"),
        (["0.5", "1.2", "3.1", "7.7", "<0.01"], "regression"),
    ],
)
def test_the_task_follows_the_target(cells, task):
    assert infer_task(pd.Series(cells * 10))[0] == task
