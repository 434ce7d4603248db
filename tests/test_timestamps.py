import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from skts2vec import TS2VecTransformer
from skts2vec.inference import engine, windows
from tests.helpers import assert_close, noise, small
from tests.oracles import window_by_window


def by_step(**params):
    return small(**{"level": "timestamp", "context": 12} | params)


def recording(length=120):
    return pd.DataFrame(
        noise(length, 2), pd.date_range("2024-01-01", periods=length, freq="h"), ["a", "b"]
    )


@given(st.integers(0, 6), st.integers(0, 70), st.booleans(), st.integers(1, 90))
def test_gappy_data_matches_a_window_for_each_step(depth, context, mask_last, length):
    X = noise(length, 2)
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    X[20:40] = np.nan
    model = by_step(depth=depth, context=context, scale=None, max_iter=0).fit(noise(10, 2))
    expected = window_by_window(model.encoder_, X, context, mask_last)
    assert_close(model.encode(X, causal=True, mask_last=mask_last)[0], expected)


def test_chunks_change_nothing(monkeypatch):
    model = by_step(differences=True).fit(recording())
    expected = model.transform(recording())
    monkeypatch.setattr(engine.FusedEngine, "batch_rows", 1)
    assert_close(model.transform(recording()), expected)


@given(
    st.integers(0, 48),
    st.sampled_from([None, 2, 7, "multiscale"]),
    st.sampled_from(["channel", None]),
    st.booleans(),
    st.sampled_from(["series", "timestamp"]),
    st.sampled_from([np.nan, 100.0]),
)
def test_the_future_never_changes_the_past(t, window, scale, differences, level, later):
    X = noise(1, 2, 50)
    X[..., :2] = X[..., 20:26] = np.nan
    model = by_step(level=level, scale=scale, differences=differences, max_iter=1).fit(X)
    changed = np.where(np.arange(50) > t, later, X)
    before, after = (model.encode(Z, causal=True, window=window)[:, : t + 1] for Z in (X, changed))
    assert_close(after, before)


def test_scaling_by_series_is_never_causal():
    model = small(scale="series").fit(noise(4, 20))
    for call in lambda: model.encode(noise(4, 20), causal=True), model.stream:
        with pytest.raises(ValueError, match="future"):
            call()


def test_causal_windows_end_at_their_step(monkeypatch):
    monkeypatch.setattr(windows, "TILE_ROWS", 3)
    X = noise(60, 1)
    model = by_step().fit(X)
    rows, scales = (
        pd.DataFrame(model.transform(X)),
        model.encode(X, causal=True, window="multiscale")[0],
    )
    assert_close(model.encode(X, causal=True, window=6)[0], rows.rolling(6, min_periods=1).max())
    assert_close(
        scales, np.hstack([rows.rolling(w, min_periods=1).max() for w in (3, 5, 9, 17, 33)])
    )
    assert model.encode(X[:2], window="multiscale").shape == (1, 2, scales.shape[1])


def test_encode_keeps_positions_through_padding():
    series = [noise(1, 9), noise(1, 20)]
    model = small().fit(series)
    listed = model.encode(series, window=3)
    assert [rows.shape for rows in listed] == [(9, 12), (20, 12)]
    X = np.pad(series[0], ((0, 0), (4, 2)), constant_values=np.nan)
    expected = np.pad(listed[0], ((4, 2), (0, 0)), constant_values=np.nan)
    assert_close(model.encode(X, window=3)[0], expected)
    plain = model.encode(X)[0]
    assert_close(
        model.encode_segments(X, [(0, 5, 8), (0, 0, 15), (0, 0, 2)]),
        [plain[5:8].max(0), plain[4:13].max(0), plain[0]],
    )


@pytest.mark.parametrize(
    "segment", [(2, 0, 3), (-1, 0, 3), (0, 3, 3), (0, 0, 21), (0, 0.5, 3), (0, 1)]
)
def test_bad_segments(segment):
    with pytest.raises(ValueError, match="egment"):
        small().fit(noise(2, 20)).encode_segments(noise(2, 20), [segment])


def test_ridge_in_a_time_series_search():
    values = pd.Series(np.sin(np.arange(401) / 3))
    pipeline = make_pipeline(by_step(output_dims=32), Ridge(0.01))
    search = GridSearchCV(pipeline, {"ts2vectransformer__context": [0, 12]}, cv=TimeSeriesSplit(2))
    search.fit(values[:-1], values[1:])
    assert search.best_params_ == {"ts2vectransformer__context": 12}
    assert search.best_score_ > 0.95


def test_isolation_forest_finds_a_spike():
    X = np.sin(np.arange(500) / 3)[:, None]
    X[300] += 8
    scores = make_pipeline(by_step(), IsolationForest(random_state=0)).fit(X).score_samples(X)
    assert 300 <= scores.argmin() <= 302


def test_the_index_is_kept_and_columns_are_checked():
    X = recording()
    model = by_step().set_output(transform="pandas").fit(X)
    assert model.transform(X).index.equals(X.index)
    assert list(model.feature_names_in_) == ["a", "b"]
    with pytest.raises(ValueError, match="same order"):
        model.transform(X[["b", "a"]])


@pytest.mark.parametrize("options", [{}, {"parse_dates": ["date"]}])
def test_a_date_column_is_named(options):
    frame = pd.read_csv(io.StringIO(recording().to_csv(index_label="date")), **options)
    with pytest.raises(ValueError, match="'date' is not numeric.*index_col='date'"):
        by_step().fit(frame)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X[::-1], "not sorted"),
        (lambda X: X.reset_index(drop=True).sample(frac=1, random_state=0), "not sorted"),
        (lambda X: X.set_axis(X.index.astype(str))[::-1], "not sorted"),
        (lambda X: X.iloc[[0, 1, 1, 2]], "duplicates: 2024-01-01 01"),
        (lambda X: X.set_axis(X.index.strftime("%d/%m/%Y %H:%M")), "ambiguous"),
        (lambda X: X.set_axis(X.index.where(X.a > 0)), "no time"),
    ],
)
def test_a_doubtful_time_index_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        by_step().fit(recording()).transform(change(recording()))


@given(st.lists(st.integers(0, 25), min_size=1, max_size=6), st.booleans())
def test_a_pickled_stream_equals_the_batch(sizes, differences):
    sizes[-1] += 1
    X = noise(sum(sizes) + 1, 2)
    X[5:8] = np.nan
    model = by_step(differences=differences, max_iter=0).fit(noise(20, 2))
    stream, rows = model.stream(), []
    for points in [X[0], *np.split(X[1:], np.cumsum(sizes)[:-1])]:
        rows.append(stream.update(points))
        stream = pickle.loads(pickle.dumps(stream))
    assert_close(np.vstack(rows), model.transform(X))


def test_a_stream_is_bounded_and_outlives_bad_points_and_refits():
    X = recording()
    model = by_step().fit(X)
    stream, expected = model.stream(), model.transform(X)
    stream.update(X[:20])
    size = len(pickle.dumps(stream))
    model.fit(5 * X)
    for bad in X[19:21], X[20:22][["b", "a"]], [np.inf, 0], [1, 2, 3]:
        with pytest.raises(ValueError, match="duplicates|names|infinity|channels"):
            stream.update(bad)
    assert_close(np.vstack([stream.update(X.iloc[20]), stream.update(X[21:])]), expected[20:])
    assert len(pickle.dumps(stream)) <= size + 100


def test_a_univariate_stream_takes_numbers():
    X = pd.Series(noise(9))
    model = by_step().fit(X)
    stream = model.stream()
    rows = [stream.update(points) for points in (X[0], list(X[1:4]), X[4:])]
    assert_close(np.vstack(rows), model.transform(X))


SPELLINGS = {
    "dates": lambda X: X,
    "a zone": lambda X: X.tz_localize("Asia/Tokyo"),
    "periods": lambda X: X.to_period("h"),
    "text": lambda X: X.set_axis(X.index.astype(str)),
    "date objects": lambda X: X.set_axis(pd.date_range("2024", periods=len(X)).date),
    "durations": lambda X: X.set_axis(X.index - X.index[0]),
    "cycles": lambda X: X.set_axis(pd.RangeIndex(0, 2 * len(X), 2, name="cycle")),
    "with an id": lambda X: pd.concat({"pump": X.rename_axis("time")}),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_stream_has_the_gaps_and_the_history_of_transform(spelling):
    X = SPELLINGS[spelling](recording())
    model = by_step(differences=True).fit(X.iloc[:60])
    later = X.iloc[np.r_[61:70, 73:80, 100:110]]
    stream, rows = model.stream(), []
    for points in (
        later.iloc[:3],
        later.iloc[3:9],
        later.iloc[9],
        later.iloc[10:16],
        later.iloc[16:],
    ):
        rows.append(stream.update(points))
        stream = pickle.loads(pickle.dumps(stream))
    assert_close(np.vstack(rows), model.transform(later))
    assert not re.search(rb"skts2vec\.(core|data)|pandas", pickle.dumps(stream))
    with pytest.raises(ValueError, match="not sorted"):
        stream.update(X.iloc[[90]])


def test_undated_points_in_a_stream_take_their_steps():
    X = recording()
    model = by_step().fit(X)
    stream = model.stream()
    rows = [stream.update(points) for points in (X[:20], X[20:25].to_numpy(), X[:0], X[27:])]
    assert_close(np.vstack(rows), model.transform(X.drop(X.index[25:27])))


def test_a_stream_refuses_what_transform_would():
    X = recording()
    stream = by_step().fit(X[["a"]]).stream()
    stream.update(pd.concat({"pump": X[["a"]][:20]}))
    following = X[["a"]][20:21]
    for bad, message in [
        (pd.concat({"fan": following}), "a stream for each series"),
        (X.iloc[20], "2 channels"),
        (X.reset_index(drop=True).iloc[20], "2 channels"),
        (following.tz_localize("UTC"), "time zone"),
        (
            following.set_axis(following.index + pd.DateOffset(years=100)),
            "2124-01-01 20:00:00 lies",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            stream.update(bad)
    assert stream.update(following).shape == (1, 12)


def test_a_stream_notices_another_rate_row_by_row():
    X = recording()
    stream = by_step().fit(X).stream()
    fast = X.set_axis(pd.date_range("2025", periods=120, freq="30min"))
    for row in range(3):
        stream.update(fast.iloc[row])
    with pytest.raises(ValueError, match="30 minutes.*1 hour"):
        stream.update(fast.iloc[3])


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_absent_rows_equal_rows_of_nan(n_jobs):
    X = recording()
    present = np.r_[:40, 70:95, 96:120]
    gappy, padded = X.iloc[present], X.iloc[present].asfreq("h")
    model = by_step(n_jobs=n_jobs)
    assert_close(model.fit_transform(gappy), by_step().fit_transform(padded)[present])
    for options in {"causal": True}, {"window": 5}:
        assert_close(model.encode(gappy, **options), model.encode(padded, **options)[:, present])
    assert_close(
        model.encode_segments(gappy, [(0, 35, 45)]), model.encode_segments(padded, [(0, 35, 75)])
    )
    assert_close(small().fit_transform([gappy, X]), small().fit_transform([padded, X]))


@pytest.mark.parametrize("rows", [np.s_[80:81], np.s_[80:], np.s_[83:90]])
def test_predictions_that_follow_training_equal_one_call(rows, tmp_path):
    X = recording().tz_localize("Europe/Berlin")
    pipeline = make_pipeline(by_step(differences=True), Ridge()).fit(X[:80], X.a.shift(-1)[:80])
    whole = pd.concat([X[:80], X[rows]])
    assert_close(pipeline.predict(X[rows]), pipeline.predict(whole)[80:], 1e-4)
    pipeline[0].save(tmp_path / "model")
    loaded = TS2VecTransformer.load(tmp_path / "model")
    assert_close(loaded.transform(X[rows]), pipeline[0].transform(whole)[80:])
    with pytest.raises(ValueError, match=r"stream\(\)"):
        pipeline.predict(X.reset_index(drop=True)[80:81])


def test_a_shuffled_panel_follows_its_training_data_by_id():
    X = pd.concat({"x": recording(), "y": -recording()[10:]}, names=["unit", "time"])
    early = X.index.get_level_values("time") < recording().index[80]
    model = by_step().set_output(transform="pandas").fit(X[early])
    later = X[~early].sample(frac=1, random_state=0)
    assert_close(model.transform(later), model.transform(X).loc[later.index])


def test_no_history_crosses_between_units():
    X = recording().set_axis(pd.Index(np.repeat([7, 3], 60), name="unit"))
    model = by_step().fit(X)
    assert_close(model.transform(X)[60:], model.transform(X[60:].reset_index(drop=True)))
