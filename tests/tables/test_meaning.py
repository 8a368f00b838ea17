"""A value means at prediction what it meant in training, however it is typed."""

import datetime
import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bnnbench.tables.columns import Column
from bnnbench.tables.frames import as_frame
from bnnbench.tables.schema import Overrules, Schema, decide_roles
from bnnbench.tables.targets import ClassTarget


def learn(values, role=None):
    """As it would be after saving and loading."""
    cells = pd.Series(values, name="it")
    role = role or decide_roles(cells.to_frame().assign(other=0), Overrules())["it"]
    return Column(**json.loads(json.dumps(asdict(Column.learn(cells, "it", role, 100)))))


def times(column, values):
    days = column.read(pd.Series(values, name="it"))
    return [str(time) for time in pd.to_datetime(days, unit="D").round("s")]


def levels(column, values):
    return [column.categories[code] if code >= 0 else None for code in column.codes(pd.Series(values))]


CHICAGO = pd.Series(pd.to_datetime(["2024-01-15 09:00", "2024-07-15 18:30"])).dt.tz_localize("America/Chicago")
SAME_INSTANTS = {
    "utc": CHICAGO.dt.tz_convert("UTC"),
    "kathmandu": CHICAGO.dt.tz_convert("Asia/Kathmandu"),
    "arrow": CHICAGO.astype(pd.ArrowDtype(pa.timestamp("ms", "Asia/Tokyo"))),
    "objects": pd.Series([CHICAGO[0].tz_convert("UTC"), CHICAGO[1].tz_convert("Asia/Tokyo")], dtype=object),
    "categorical": CHICAGO.dt.tz_convert("UTC").astype("category"),
    "text": ["2024-01-15T15:00:00Z", "2024-07-16 05:00+0530"],
    "short offsets": ["2024-01-15 16:00:00+01", "15 Jul 2024 8:30 PM GMT-3"],
    "no zone": CHICAGO.dt.tz_localize(None),
    "some with no zone": ["2024-01-15 15:00 UTC", "2024-07-15 18:30"],
}


@pytest.mark.parametrize("form", SAME_INSTANTS)
def test_times_are_put_on_the_training_clock(form):
    assert times(learn(CHICAGO), SAME_INSTANTS[form]) == ["2024-01-15 09:00:00", "2024-07-15 18:30:00"]


@pytest.mark.parametrize("typed", [list, pd.to_datetime])
def test_with_no_name_the_training_clock_is_its_offset(typed):
    column = learn(typed(["2024-01-01 00:00-03:30", "2024-02-01 00:00-03:30"]))
    assert (column.zone, times(column, ["2024-01-15T12:00Z"])) == ("-03:30", ["2024-01-15 08:30:00"])


def test_a_zone_is_refused_where_training_had_none():
    with pytest.raises(ValueError, match="'it' had no time zone in training, but has .* in row 1"):
        times(learn(CHICAGO.dt.tz_localize(None)), CHICAGO)


def test_an_older_model_keeps_the_clock_as_written():
    written = ["2024-01-15 09:00:00+05:30", "2024-01-15 09:00:00+02"]
    assert times(Column("it", "date"), written) == ["2024-01-15 09:00:00", "2024-01-15 07:00:00"]
    assert levels(Column("it", "category", levels=["Lyon", "Nice"]), ["Nice", "NICE"]) == ["Nice", None]


@pytest.mark.parametrize(
    ("training", "read", "clash"),
    [("25/02/2024", "2022-04-03", "04/25/2022"), ("02/25/2024", "2022-03-04", "25/04/2022")],
)
def test_training_settles_the_order_of_day_and_month(training, read, clash):
    column = learn(["01/02/2024", training])
    assert times(column, ["03/04/2022", "Sun 03/04/2022", "2022-01-02"]) == [
        *[f"{read} 00:00:00"] * 2,
        "2022-01-02 00:00:00",
    ]
    with pytest.raises(ValueError, match=f"'it' had the .* first in training, but has '{clash}' in row 2"):
        times(column, ["03/04/2022", clash])


def test_dates_that_read_the_same_both_ways_settle_nothing():
    with pytest.raises(ValueError, match="nothing tells"):
        times(learn(["01/01/2023", "01/01/2024"]), ["03/04/2022"])


DAYS = pd.Series(pd.to_datetime(["2020-01-01", "2020-04-01", "2021-07-01"]))


@pytest.mark.parametrize(
    "values",
    [
        DAYS.dt.date,
        DAYS.dt.date.astype("date32[pyarrow]"),
        DAYS.dt.date.astype("date64[pyarrow]"),
        DAYS.astype("timestamp[us][pyarrow]"),
        DAYS.dt.as_unit("s"),
        *[DAYS.dt.to_period(period) for period in "DMQ"],
        *[DAYS.dt.to_period(period).astype(str) for period in "MQ"],
        ["01jan2020", "01apr2020", "1JUL21"],
        ["01JAN2020:00:00:00", "01apr2020 00:00:00", "01-Jul-2021"],
        ["2020m1", "2020m4", "2021m7"],
        ["2020q1", "2020-Q2", "2021q3"],
        ["2020-01-01/2020-01-07", "2020-04-01/2020-04-07", "2021-07-01/2021-07-07"],
    ],
)
def test_dates_in_every_form(values):
    column = learn(values)
    assert column.role == "date"
    assert times(column, values) == times(column, DAYS) == [f"{day}" for day in DAYS]


@pytest.mark.parametrize("cell", ["now", "10:30", "45000", "5"])
def test_what_is_not_a_date_is_named(cell):
    with pytest.raises(ValueError, match=f"holds dates, but has '{cell}' in row 2"):
        times(learn(DAYS), ["2020-01-01", cell])


def test_nanoseconds_are_told_apart():
    steps = 7 * np.arange(20)
    stamps = pd.Series(1_700_000_000_123_456_789 + steps)
    for values, per_step in ((stamps, 1), (pd.to_datetime(stamps), 1 / 86_400e9)):
        column = learn(values)
        for form in (values, values.astype(str), column.cells_for(column.read(values))):
            read = column.read(form)
            np.testing.assert_allclose((read - read[0]) / per_step, steps, atol=1e-4)


@pytest.mark.parametrize(
    ("training", "given", "found"),
    [
        ([True, False], [1, 0, 2], ["True", "False", None]),
        ([True, False], np.float32([1, 0]), ["True", "False"]),
        (["TRUE", "FALSE"], ["1", "0.0", "true"], ["True", "False", "True"]),
        ([0, 1, 2], [True, False], ["1", "0"]),
        ([0.1, 1 / 3], np.float32([0.1, 1 / 3]), ["0.1", str(1 / 3)]),
        (np.float32([0.1, 1 / 3]), np.float32([0.1, 1 / 3]).astype(float), ["0.1", "0.33333334"]),
        (["1.50", "007"], [1.5, 7], ["1.50", "007"]),
        (["3.1", "3.10"], ["3.10", "3.1", "3.100"], ["3.10", "3.1", None]),
        ([2**60, 2**60 + 1], [str(2**60 + 1), str(2**60 + 2)], [str(2**60 + 1), None]),
        (["Nice", "Le Mans"], ["\uff2eICE", " le  mans", "Lyon"], ["Nice", "Le Mans", None]),
        (["AA", "Aa", "aa"], ["aa", "Aa", "aA"], ["aa", "Aa", None]),
        (
            pd.to_datetime(["2024-01-01 00:00", "2024-01-01 12:00"]),
            DAYS[:1] + pd.DateOffset(years=4),
            ["2024-01-01 00:00:00"],
        ),
        (CHICAGO, SAME_INSTANTS["utc"][:1], ["2024-01-15 09:00:00-06:00"]),
    ],
)
def test_a_level_is_found_however_it_is_typed(training, given, found):
    assert levels(learn(training, "category"), given) == found


@pytest.mark.parametrize(
    ("classes", "given", "found"),
    [([False, True], ["1", "0", "2"], [1, 0, -1]), ([0, 1], ["TRUE", None], [1, -1]), (["no", "yes"], ["YES"], [1])],
)
def test_so_is_a_class(classes, given, found):
    assert list(ClassTarget(np.array(classes)).find(pd.Series(given))) == found


def test_spellings_in_training_are_one_level_under_the_commonest():
    assert learn(["NICE", "Nice", "Nice", "nice", "Lyon"]).levels == ["Lyon", "Nice"]
    assert learn([True, 1, "TRUE", 0, "false", False]).levels == ["False", "True"]


@pytest.mark.parametrize(
    "values",
    [
        [True, False, None],
        ["TRUE", "false", ""],
        pd.array([True, False, None]),
        pd.array([1, 0, None], "int8[pyarrow]"),
        np.float16([1, 0, np.nan]),
        pd.Categorical([1, 0, None]),
        pd.arrays.SparseArray([1, 0, np.nan]),
        pd.array(["1", "0", None], pd.ArrowDtype(pa.string())),
    ],
)
def test_ones_and_zeros_in_every_dtype(values):
    np.testing.assert_array_equal(learn([0, 1]).read(pd.Series(values)), [1, 0, np.nan])
    assert levels(learn([True, False, None]), values) == ["True", "False", "(missing)"]


DURATIONS = pd.Series([datetime.timedelta(minutes=-2), None, datetime.timedelta(days=1)], dtype=object)


@pytest.mark.parametrize(
    "cells",
    [
        *map(DURATIONS.astype, [object, "timedelta64[s]", "timedelta64[ns]", "duration[ms][pyarrow]"]),
        pd.to_timedelta(DURATIONS).astype(str),
    ],
)
def test_durations_are_seconds(cells):
    np.testing.assert_array_equal(learn(cells).read(cells), [-120, np.nan, 86_400])


def selected(training, given):
    schema = Schema.learn(as_frame(training), Overrules(), 100)
    return [cells.iloc[0] for cells in schema.select(as_frame(given))]


def test_columns_named_by_numbers_are_matched_by_name():
    table = pd.DataFrame([[0.5, 1.5, 2.5, 3.5], [4.5, 5.5, 6.5, 7.5]])
    assert selected(table, table[[3, 1, 0, 2]]) == [0.5, 1.5, 2.5, 3.5]
    assert selected(table, table[[3, 1, 0, 2]].rename(columns=str)) == [0.5, 1.5, 2.5, 3.5]
    assert selected(table[[2, 0, 1]], table[[0, 1, 2]]) == selected(table[[2, 0, 1]], table) == [2.5, 0.5, 1.5]
    with pytest.raises(ValueError, match="needs column '0'"):
        selected(table[[0, 1, 2]], table[[1, 2, 3]])


def test_an_array_is_matched_by_position():
    table = pd.DataFrame([[0.5, 1.5], [4.5, 5.5]], columns=[1, 0])
    named = table.set_axis(["a", "b"], axis=1)
    for training, given in ((table, table.to_numpy()), (table.to_numpy(), named), (named, pd.DataFrame(table.values))):
        assert selected(training, given) == [0.5, 1.5]
