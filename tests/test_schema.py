"""What a model learns about its input: the steps that later input is read as, and refusals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skts2vec import as_panel, as_windows
from skts2vec.data import history
from skts2vec.data.schema import Schema
from tests.helpers import assert_close, long_frame, noise


def recording(n=200, freq="h", seed=0, **options):
    times = pd.date_range("2026-03-23", periods=n, freq=freq, name="time", **options)
    return pd.DataFrame(noise(n, 2, seed=seed), times, ["a", "b"])


def learnt(X, level="timestamp", y=None, reach=10):
    schema, panel = Schema.learn(X, y, level, "auto")
    return schema.with_history(panel, reach) if level == "timestamp" else schema


def read(schema, X, level="timestamp", **options):
    return schema.read(X, level, "auto", **options)


def test_absent_rows_are_steps_of_nan_that_give_no_output():
    X = recording().drop(recording().index[50:80])
    schema, in_fit = Schema.learn(X, None, "timestamp", "auto")
    for panel in in_fit, read(schema, X):
        assert_close(panel.series[0], X.asfreq("h"), 0)
        assert panel.step_times(0).dropna().equals(X.index)
        out = np.empty((panel.n_rows, 2))
        for start in range(0, 200, 7):
            panel.write_rows(out, 0, start, panel.series[0][start : start + 7])
        assert_close(out, X, 0)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2026", periods=200, freq="bh", tz="Europe/Berlin").repeat(1),
        pd.Timestamp("2026") + pd.to_timedelta(np.exp(noise(200)).cumsum(), "h"),
        pd.Index(np.delete(np.arange(230), np.s_[50:80])),
        pd.Index(pd.date_range("2026", periods=200).strftime("%Y%m%d").astype(int), name="day"),
    ],
    ids=["closed hours", "irregular", "row numbers", "dates as integers"],
)
def test_what_is_no_gap(times):
    X = recording().set_axis(times)
    assert_close(read(learnt(X), X).series[0], X, 0)


def test_a_model_that_knows_no_grid_closes_gaps_and_takes_any_row():
    X = recording().iloc[[0, 1, 2, 9]]
    assert_close(read(Schema(2), X).series[0], X, 0)
    assert read(Schema(2), X.to_numpy()[:1]).n_rows == 1


def test_gaps_travel_with_overlapping_windows():
    X = recording().drop(recording().index[[50, 51, 120]])
    windows = as_windows(X, 20, step=7)[0].sample(frac=1, random_state=0)
    panel = read(learnt(windows, "series"), windows, "series")
    for values, window in zip(panel.series, windows, strict=True):
        assert_close(values, X.asfreq("h")[window.times[0] : window.times[-1]], 0)


def test_long_gaps_stay_cheap():
    starts = np.random.default_rng(0).integers(10**5, 10**7, 50).cumsum()
    times = pd.Timestamp("2026") + pd.to_timedelta((starts[:, None] + np.arange(100)).ravel(), "ms")
    schema, panel = Schema.learn(recording(5000).set_axis(times), None, "timestamp", "auto")
    assert panel.sizes[0] == 5000 + 49 * schema.longest_gap == 5000 + 49 * 256


@pytest.mark.parametrize(
    ("freq", "named"), [("10ms", "10 ms"), ("40ms", "40 ms"), ("25ms", "25 ms")]
)
@pytest.mark.parametrize("jitter", [0, 0.05])
def test_another_sampling_rate_is_refused(freq, named, jitter):
    def series(freq, jitter=0):
        X = recording(freq=freq)
        return X.set_axis(X.index + pd.Timedelta(freq) * jitter * noise(200))

    schema = learnt([series("20ms", jitter / 2)] * 2, "series")
    assert read(schema, [series("20ms", jitter)], "series").sizes == [200]
    with pytest.raises(ValueError, match=f"series 1 is {named}.*fitted on a step of 20 ms"):
        read(schema, [series("20ms"), series(freq)], "series")


@given(st.integers(0, 180), st.integers(2, 20))
def test_jittered_rows_suit_a_model_of_exact_ones(start, length):
    X = recording()
    jittered = X.set_axis(X.index + pd.to_timedelta(noise(200).clip(-2, 2) * 6, "min"))
    rows = jittered[start : start + length]
    assert_close(read(learnt(X), rows, history=False).series[0], rows, 0)


def test_two_rows_teach_no_step():
    assert read(learnt(recording().iloc[[0, 5]]), recording()).sizes == [200]


def test_a_fit_on_several_rates_learns_none():
    mixed = [recording(), recording(freq="D"), recording()]
    assert read(learnt(mixed, "series"), mixed, "series").sizes.tolist() == [200] * 3


@pytest.mark.parametrize(("row", "years"), [(-1, 100), (0, -56)])
def test_a_stray_date_is_named(row, years):
    times = recording().index.tolist()
    times[row] += pd.DateOffset(years=years)
    X = recording().set_axis(times)
    for call in learnt, lambda X: read(learnt(recording()), X):
        with pytest.raises(ValueError, match=f"{times[row]} lies"):
            call(X)


INDEXES = {
    "zoned": recording(tz="Europe/Berlin").index,
    "business hours": recording(freq="bh").index,
    "months": pd.period_range("2001-01", periods=200, freq="M"),
    "durations": pd.timedelta_range("0s", periods=200, freq="20ms"),
    "text": recording().index.astype(str),
}


@given(st.sampled_from(list(INDEXES)), st.sets(st.integers(140, 160), max_size=8))
def test_following_rows_have_the_steps_of_the_whole(index, absent):
    X = recording().set_axis(INDEXES[index])
    kept = np.delete(np.arange(200), list(absent))
    schema = learnt(X.iloc[kept[kept < 150]])
    whole, panel = read(schema, X.iloc[kept]), read(schema, X.iloc[kept[kept >= 150]])
    assert panel.wanted.start[0] >= 10
    assert_close(panel.series[0], whole.series[0][-panel.sizes[0] :], 0)
    assert panel.step_times(0).equals(whole.step_times(0)[-panel.sizes[0] :])


def test_following_rows_in_another_zone_or_at_irregular_times():
    X = recording(tz="Europe/Berlin")
    assert_close(read(learnt(X[:150]), X[150:].tz_convert("UTC")).series[0], X[140:], 0)
    with pytest.raises(ValueError, match="tz_localize"):
        read(learnt(X[:150]), X[150:].tz_localize(None))
    X = X.set_axis(X.index[0] + pd.to_timedelta(np.exp(noise(200)).cumsum(), "h"))
    assert_close(read(learnt(X[:150]), X[150:]).series[0], X[140:], 0)
    assert_close(read(learnt(X[:150]), X[190:]).series[0], X[190:], 0)


@pytest.mark.parametrize(
    "rows",
    [
        recording()[:50],
        recording()[149:],
        recording()[160:],
        recording().reset_index(drop=True)[150:],
        pd.concat({"another": recording()[150:]}),
    ],
    ids=["earlier", "overlapping", "much later", "undated", "another series"],
)
def test_rows_that_do_not_follow_get_no_history(rows):
    assert_close(read(learnt(recording()[:150]), rows).series[0], rows, 0)


def test_each_series_has_its_own_history_within_a_budget(monkeypatch):
    whole = {name: recording(seed=seed) for seed, name in enumerate("xyz")}
    ends = {"x": 150, "y": 100, "z": 120}
    train = pd.concat({name: X[: ends[name]] for name, X in whole.items()})
    later = pd.concat({name: whole[name][ends[name] :] for name in "zyx"})
    for values, name in zip(read(learnt(train), later).series, "zyx", strict=True):
        assert_close(values, whole[name][ends[name] - 10 :], 0)
    monkeypatch.setattr(history, "MOST_VALUES", 60)
    assert read(learnt(train), later).wanted.start.tolist() == [10, 0, 10]


def test_a_later_fit_moves_one_tail_on_and_keeps_the_others():
    X = recording()
    schema = learnt(pd.concat({"x": X[:100], "y": X[:100]}))
    schema = schema.with_history(read(schema, pd.concat({"x": X[100:103]})), 10)
    panel = read(schema, pd.concat({"x": X[103:], "y": X[100:]}))
    assert_close(panel.series[0], X[93:], 0)
    assert_close(panel.series[1], X[90:], 0)


def test_one_row_needs_its_history():
    X = recording()
    schema = learnt(X[:150])
    assert read(schema, X[150:151]).sizes == [11]
    for row in X.to_numpy()[150:151], X[190:191]:
        with pytest.raises(ValueError, match=r"stream\(\)"):
            read(schema, row)
        assert read(schema, row, lone_rows=True).sizes == [1]


@pytest.mark.parametrize("units", [["b", "a", "c"], ["T1", "may", "S-4"], [7, 3, 5]])
@pytest.mark.parametrize("arrange", [np.repeat, np.tile])
def test_a_unit_only_index_names_series(units, arrange):
    X = pd.DataFrame(noise(30, 2), pd.Index(arrange(units, 10), name="unit"))
    panel = read(learnt(X), X)
    assert list(panel.ids) == units
    assert panel.rows.equals(X.index)
    assert_close(panel.series[1], X.loc[units[1]], 0)


@pytest.mark.parametrize("name", [None, "day"])
@pytest.mark.parametrize("labels", [range(5), ["Mon", "Tue", "Wed", "Thu", "Fri"]])
def test_times_that_start_again_are_not_units(name, labels):
    with pytest.raises(ValueError, match="duplicates.*several series"):
        learnt(pd.DataFrame(noise(30, 2), pd.Index(np.tile(labels, 6), name=name)))


@pytest.mark.parametrize("ids", [list("dbeac"), [4, 2, 5, 1, 3]])
def test_labels_in_another_order_are_refused(ids):
    table = long_frame(noise(5, 1, 8), ids)
    X, y = as_panel(table), table.groupby("unit").x.first()
    for panel, labels in (X, y), (table, y), (X.iloc[:4], y.iloc[:4]):
        with pytest.raises(ValueError, match=r"another order.*y.loc\[X.index\]"):
            learnt(panel, "series", labels)
    for labels in y.loc[X.index], y.to_numpy(), y.loc[X.index].reset_index(drop=True):
        assert learnt(X, "series", labels).has_target


def test_row_targets_may_be_shifted_but_not_regrouped():
    log = long_frame(noise(3, 1, 8)).sort_index(level="time")
    assert learnt(log, y=log.x).has_target
    assert learnt(recording()[:-1], y=recording().a[1:]).has_target
    with pytest.raises(ValueError, match="another order"):
        learnt(log, y=log.x.sort_index())
    fitted = learnt(as_panel(log.sort_index()), y=log.x.to_numpy())
    for call in lambda X: learnt(X, y=log.x.to_numpy()), lambda X: read(fitted, X):
        with pytest.raises(ValueError, match="set_index"):
            call(as_panel(log))


@pytest.mark.parametrize("n_channels", [1, 3])
def test_one_frame_is_one_series_where_its_names_show_it(n_channels):
    table = long_frame(noise(4, n_channels, 64))
    schema = learnt(table, "series")
    assert_close(read(schema, table.loc[2], "series").series, [table.loc[2]], 0)
    with pytest.raises(ValueError, match="as_panel"):
        read(schema, table.reset_index(), "series")


@pytest.mark.parametrize(
    ("n_channels", "X", "advice"),
    [
        (1, noise(64, 1), r"X\[None\]"),
        (3, noise(3, 64), r"X\[None\]"),
        (3, pd.DataFrame(noise(64, 3)), r"\[frame\]"),
        (1, long_frame(noise(4, 1, 64)).reset_index(), "as_panel"),
    ],
)
def test_a_2d_table_that_cannot_be_series_is_refused(n_channels, X, advice):
    with pytest.raises(ValueError, match=advice):
        read(learnt(noise(4, n_channels, 64), "series"), X, "series")


def test_a_numeric_long_table_is_refused_in_fit():
    with pytest.raises(ValueError, match=r"as_panel\(X, id='unit', time='time'\)"):
        learnt(long_frame(noise(4, 2, 9)).reset_index(), "series")
    months = pd.DataFrame(noise(40, 4).round(), columns=["Jan", "Feb", "Mar", "Apr"])
    assert learnt(months, "series").n_channels == 1
