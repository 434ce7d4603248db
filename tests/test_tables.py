"""Long tables, windows, and the labels that travel with each series."""

import copy
import datetime
import io
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GroupKFold

from skts2vec import SeriesArray, as_panel, as_windows
from tests.helpers import DATA, assert_close, noise, small

IDS = ["c", "a", "b"]
VALUES = noise(3, 2, 20)
DAYS = pd.date_range("2026-01-01", periods=20)
TABLE = pd.DataFrame(
    {
        "unit": np.repeat(IDS, 20),
        "date": np.tile(DAYS, 3),
        "heat": VALUES[:, 0].ravel(),
        "flow": VALUES[:, 1].ravel(),
    }
)
LABELLED = TABLE.assign(worn=np.repeat([1, 0, 1], 20))
KEYS = {"id": "unit", "time": "date"}


def in_polars(table):
    return pl.DataFrame({name: column.to_numpy() for name, column in table.items()})


@pytest.fixture(scope="module")
def model():
    return small(layout="channels_last").fit(as_panel(TABLE, **KEYS))


@pytest.mark.parametrize("convert", [pd.DataFrame, in_polars])
def test_the_target_is_aligned_and_no_channel(convert):
    table = LABELLED.assign(worn=LABELLED.worn.where(LABELLED.date > DAYS[3]))
    X, y = as_panel(convert(table.sample(frac=1, random_state=0)), **KEYS, target="worn")
    assert y.index.equals(X.index)
    assert y.loc[IDS].tolist() == [1, 0, 1]
    assert_close(np.stack(X.loc[IDS]), VALUES, 0)
    assert X["a"].channels == ("heat", "flow")
    assert X["a"].times.equals(DAYS)


def test_the_target_of_a_wide_table():
    X, y = as_panel(pd.DataFrame(VALUES[:, 0], IDS).assign(kind=list("xyx")), target="kind")
    assert_close(np.stack(X), VALUES[:, :1], 0)
    assert y.to_dict() == {"c": "x", "a": "y", "b": "x"}


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (LABELLED.worn, "constant within each series.*target="),
        (LABELLED.worn.where(LABELLED.date == DAYS[0]), "constant within each series"),
        (np.arange(60), "number the rows"),
        (np.random.default_rng(0).permutation(60), "number the rows"),
        (np.tile(np.arange(20), 3), "number the rows"),
    ],
)
def test_labels_and_row_numbers_are_channels_only_by_name(column, message):
    table = TABLE.assign(extra=column)
    for convert in as_panel, lambda table, **columns: as_windows(table, 20, **columns)[0]:
        with pytest.raises(ValueError, match=f"'extra'.*{message}"):
            convert(table, **KEYS)
        assert convert(table, **KEYS, channels=["heat", "extra"]).iloc[0].shape == (2, 20)


def test_a_saved_index_is_refused_but_a_constant_sensor_is_not():
    saved = pd.read_csv(io.StringIO(TABLE.sample(40, random_state=0).to_csv()))
    with pytest.raises(ValueError, match="'Unnamed: 0'.*number the rows"):
        as_panel(saved, **KEYS)
    assert as_panel(TABLE.assign(pressure=14.7), **KEYS)["a"].shape == (3, 20)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"target": "heat"}, "'heat' changes within series 'c'.*as_windows"),
        (LABELLED, {"target": "worn", "channels": ["heat", "worn"]}, "cannot be a channel"),
        (TABLE, {"channels": []}, "name some columns"),
        (TABLE, {"target": "unit"}, "only one part"),
        (TABLE, {"variable": "heat"}, "both variable= and value="),
        (TABLE.assign(mode=pd.Categorical(["on", "off"] * 30)), {}, "'mode'.*one-hot"),
        (TABLE.assign(heat=TABLE.heat.astype(str) + " "), {}, "'heat'.*to_numeric"),
        (TABLE.assign(unit=TABLE.unit.where(TABLE.index != 7)), {}, "'unit' is missing"),
        (pd.concat([TABLE, TABLE.heat], axis=1), {}, "several columns named 'heat'"),
        (TABLE[["unit", "date"]], {}, "no column for a channel"),
        (TABLE.assign(unit=TABLE.unit.where(TABLE.index != 7, "c ")), {}, "'c' and 'c '"),
        (pd.read_csv(io.StringIO(TABLE.to_csv(sep=";"))), {}, "sep="),
        (TABLE.assign(date=np.r_[np.inf, 1:60]), {}, "infinite time"),
        (TABLE[:0], {}, "no rows"),
        (in_polars(TABLE).lazy(), {}, r"collect\(\)"),
    ],
)
def test_doubtful_tables_are_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        as_panel(table, **KEYS, **options)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2026-01-02", pd.Timestamp("2026-01-01"), "2026-01-03"], "mixed types"),
        ([1, "10", 2], "mixed types"),
        (["2026-01-01T09:00", "2026-01-01T10:00+05:00", "2026-01-01T11:00"], "time zone"),
        ([DAYS[0], DAYS[1].tz_localize("UTC"), DAYS[2]], "time zone"),
        (["30.01", "31.01", "01.02"], "ambiguous"),
        (["11.2025", "12.2025", "1.2026"], "ambiguous"),
    ],
)
def test_times_with_no_certain_order_are_refused(times, message):
    with pytest.raises(ValueError, match=message):
        as_panel(TABLE[:3].assign(date=pd.Series(times, dtype=object)), **KEYS)


@pytest.mark.parametrize("channels", ["heat", ("heat",), TABLE.columns[2:3], np.array(["heat"])])
def test_channels_in_any_spelling(channels):
    assert_close(np.stack(as_panel(TABLE, **KEYS, channels=channels)), VALUES[:, :1], 0)


def readings_of(table):
    return as_panel(table.melt(["unit", "date"]), **KEYS, **READINGS, channels=["heat", "flow"])


READINGS = {"variable": "variable", "value": "value"}
SPELLINGS = {
    "dates": lambda dates: dates,
    "text": lambda dates: dates.astype(str),
    "date objects": lambda dates: dates.dt.date,
    "categories": lambda dates: dates.astype("category"),
    "periods": lambda dates: dates.dt.to_period("D"),
    "a zone": lambda dates: dates.dt.tz_localize("Asia/Tokyo"),
}
CONTAINERS = {
    "pandas": lambda table: as_panel(table, **KEYS, channels=["heat", "flow"]),
    "pickled": lambda table: pickle.loads(pickle.dumps(CONTAINERS["pandas"](table))),
    "readings": readings_of,
    "indexed": lambda table: table.set_index(["unit", "date"])[["heat", "flow"]],
    "frames": lambda table: [
        rows.set_index("date")[["heat", "flow"]] for _, rows in table.groupby("unit", sort=False)
    ],
}


@given(
    rows=st.permutations(range(60)),
    columns=st.permutations(list(TABLE)),
    spelling=st.sampled_from(list(SPELLINGS)),
    container=st.sampled_from(list(CONTAINERS)),
)
def test_order_spelling_and_container_change_nothing(model, rows, columns, spelling, container):
    table = TABLE.iloc[rows][columns]
    table = table.assign(date=SPELLINGS[spelling](table.date))
    before = table.copy()
    order = [IDS.index(unit) for unit in table.unit.unique()]
    expected = model.transform(VALUES.swapaxes(1, 2))[order]
    assert_close(model.transform(CONTAINERS[container](table)), expected)
    pd.testing.assert_frame_equal(table, before)


def test_polars_keeps_its_zone_and_its_arrays(model):
    zoned = in_polars(TABLE).with_columns(pl.col("date").dt.replace_time_zone("Asia/Tokyo"))
    assert as_panel(zoned, **KEYS)["a"].times.equals(DAYS.tz_localize("Asia/Tokyo"))
    expected = model.transform(VALUES.swapaxes(1, 2))
    for column in pl.Series(VALUES.swapaxes(1, 2)), pl.Series(VALUES.swapaxes(1, 2).tolist()):
        assert_close(model.transform(column), expected)
    nested = pl.DataFrame({"heat": VALUES[:, 0], "flow": VALUES[:, 1].tolist()})
    assert_close(model.transform(nested), expected)


JOURNEYS = {
    "assigned": lambda X: pd.DataFrame(index=X.index).assign(sensors=X)["sensors"],
    "a column": lambda X: X.to_frame("sensors"),
    "concatenated": lambda X: pd.concat([X[:1], X[1:]]),
    "listed": lambda X: copy.deepcopy(list(X)),
    "pickled": lambda X: pickle.loads(pickle.dumps(X)),
    "arithmetic": lambda X: X.map(lambda cell: (2 * cell / 2).astype(np.float64).copy()[:, :]),
}


@pytest.mark.parametrize("journey", JOURNEYS)
def test_names_and_axes_travel_with_each_series(model, journey):
    travel = JOURNEYS[journey]
    expected = model.transform(VALUES.swapaxes(1, 2))
    assert_close(model.transform(travel(as_panel(TABLE, **KEYS))), expected)
    with pytest.raises(ValueError, match="feature names should match"):
        model.transform(travel(as_panel(TABLE, **KEYS, channels=["flow", "heat"])))


def test_a_cell_is_an_array_whose_slices_keep_their_labels():
    cell = as_panel(TABLE, **KEYS)["a"]
    part = cell[::-1, 5:9]
    assert (part.channels, list(part.times)) == (("flow", "heat"), list(DAYS[5:9]))
    assert cell.T.channels is None
    assert_close(cell.mean(axis=1), VALUES[1].mean(axis=1))
    assert (cell[0, 3], cell.max()) == (VALUES[1, 0, 3], VALUES[1].max())
    assert b"skts2vec.data" not in pickle.dumps(cell)
    with pytest.raises(ValueError, match="a name for each channel"):
        SeriesArray(VALUES[0], ["heat"])


def test_a_column_transformer_takes_the_column_either_way():
    X = as_panel(TABLE, **KEYS)
    frame = pd.DataFrame({"age": [1, 2, 3], "sensors": X})
    for column in "sensors", ["sensors"]:
        both = make_column_transformer((small(), column), remainder="passthrough")
        assert_close(both.fit_transform(frame), np.c_[small().fit_transform(VALUES), [1, 2, 3]])
    with pytest.raises(ValueError, match="'age' holds single values"):
        small().fit(frame)


def test_masked_is_missing_in_any_container():
    gappy = np.where(VALUES > 1, np.nan, VALUES)
    masked = np.ma.masked_equal(np.nan_to_num(gappy, nan=-999), -999)
    for X in da.from_array(masked, chunks=2), [list(series) for series in masked]:
        assert_close(small().fit(X).transform(gappy), small().fit_transform(gappy))
    recording = da.from_array(masked[0].T, chunks=7)
    by_step = small(level="timestamp", context=4)
    assert_close(by_step.fit(recording).transform(gappy[0].T), by_step.fit_transform(gappy[0].T))


@pytest.mark.parametrize("X", [{"a": [1, 2]}, iter(VALUES), {1, 2}, "readings.csv"])
def test_other_containers_are_told_the_accepted_forms(X):
    with pytest.raises(ValueError, match="Pass an array, a list of series"):
        small().fit(X)


def test_one_reading_a_row():
    readings = pd.DataFrame(
        [(7, 5, "HR", 80), (7, 0, "Temp", 37), (7, 5, "HR", 90), (3, 2, "pH", 7), (7, 0, "HR", 70)],
        columns=["stay", "minute", "variable", "value"],
    ).assign(died=[1, 1, 1, 0, 1])
    options = {"id": "stay", "time": "minute", **READINGS}
    with pytest.raises(ValueError, match=r"'HR' at \(7, 5\).*duplicates="):
        as_panel(readings, **options)
    X, y = as_panel(readings, **options, duplicates="mean", target="died")
    assert (X[7].channels, list(X[7].times), y.to_dict()) == (
        ("HR", "Temp", "pH"),
        [0, 5],
        {7: 1, 3: 0},
    )
    assert_close(X[7], [[70, 85], [37, np.nan], [np.nan, np.nan]])
    X = as_panel(readings, **options, duplicates="last", channels=["Urine", "HR"])
    assert_close(X[7], [[np.nan, np.nan], [70, 90]])
    assert np.isnan(X[3]).all()


def test_duplicate_rows_and_empty_lines_and_columns():
    dirty = pd.concat([LABELLED, LABELLED[5:9], pd.DataFrame(index=[0])], ignore_index=True)
    dirty["Unnamed: 5"] = np.nan
    X, y = as_panel(dirty, **KEYS, target="worn", duplicates="mean")
    assert_close(np.stack(X), VALUES, 0)
    assert y.tolist() == [1, 0, 1]


@given(st.integers(1, 20), st.integers(1, 25), st.sampled_from([pd.DataFrame, in_polars]))
def test_windows_against_a_plain_loop(length, step, convert):
    table = TABLE.assign(state=np.arange(60) // 7).sample(frac=1, random_state=length)
    X, y, groups = as_windows(convert(table), length, step=step, **KEYS, target="state")
    stops = range(20, length - 1, -step)[::-1]
    expected = [(IDS.index(unit), stop) for unit in table.unit.unique() for stop in stops]
    assert list(X.index) == [(IDS[i], DAYS[stop - 1]) for i, stop in expected]
    assert_close(np.stack(X), [VALUES[i, :, stop - length : stop] for i, stop in expected], 0)
    assert y.tolist() == [(20 * i + stop - 1) // 7 for i, stop in expected]
    assert groups.tolist() == [IDS[i] for i, _ in expected]
    assert X.iloc[-1].times.equals(DAYS[-length:])


def test_windows_stop_at_long_gaps_and_share_memory():
    seconds = np.r_[0:10, 11:15, 100:103, 200:210]
    log = pd.DataFrame({"x": noise(27)}, pd.to_timedelta(seconds, "s"))

    def spans(**options):
        X, y, groups = as_windows(log, 6, step=4, **options)
        assert y is None
        assert groups.nunique() == 1
        assert np.shares_memory(X.iloc[0], X.iloc[1])
        return [(window.times[0].seconds, window.times[-1].seconds) for window in X]

    assert spans() == [(0, 5), (4, 9), (8, 14), (200, 205), (204, 209)]
    assert spans(max_gap=0) == [(0, 5), (4, 9), (200, 205), (204, 209)]
    assert (100, 102) in spans(min_length=3)
    with pytest.raises(ValueError, match="No window of 15 rows fits.*has 14"):
        as_windows(log, 15)


def test_windows_of_several_id_columns_split_by_series():
    table = pd.concat([TABLE.assign(site=site) for site in ("north", "south")])
    X, _, groups = as_windows(table, 5, id=["site", "unit"], time="date")
    assert groups.iloc[0] == ("north", "c")
    for train, test in GroupKFold(3).split(X, groups=groups):
        assert not set(groups.iloc[train]) & set(groups.iloc[test])


@pytest.mark.parametrize("options", [{}, {"time": "date"}, {"id": "unit"}])
def test_windows_take_their_keys_from_the_index(options):
    X, _, groups = as_windows(TABLE.set_index(["unit", "date"]), 20, **options)
    assert_close(np.stack(X), VALUES, 0)
    assert groups.tolist() == IDS


def test_times_of_day_are_durations():
    table = TABLE[:3].assign(date=[datetime.time(9, minute) for minute in (2, 0, 1)])
    assert_close(as_panel(table, **KEYS)["c"], VALUES[0][:, [1, 2, 0]], 0)


@pytest.mark.skipif(not DATA.exists(), reason="needs the data folder")
def test_each_engine_has_its_last_window():
    table = pd.read_csv(DATA / "tables" / "turbofan_test.csv.gz")
    options = {"id": "unit", "time": "cycle", "target": "remaining_life"}
    _, y, groups = as_windows(table, 50, step=10, min_length=1, **options)
    assert y.groupby(groups).last().equals(table.groupby("unit").remaining_life.last())
