"""Incidents, streams and stored detectors."""

import copy
import io
import pickle
from itertools import pairwise

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist

from skts2vec import TS2VecAnomalyDetector
from skts2vec.anomaly.neighbors import Neighbors
from skts2vec.sktime import TS2VecDetector
from tests.helpers import assert_close, hourly_traffic, noise, signal, small
from tests.test_migrations import old_pickle

TRAIN = 4 * 168


@pytest.fixture(scope="module")
def traffic():
    """Two channels with a spike, a day of NaN, ten absent rows and a dip."""
    X = pd.DataFrame({name: hourly_traffic(7, "Asia/Tokyo", seed=n) for n, name in enumerate("ab")})
    X.iloc[750, 1] += 200
    X.iloc[800:824] = X.iloc[860:862] = X.iloc[870:873, 0] = np.nan
    X.iloc[1000:1006, 0] = 0
    return X.drop(X.index[900:910])


@pytest.fixture(scope="module")
def dated(traffic):
    return TS2VecAnomalyDetector().fit(traffic[:TRAIN])


def test_events_name_their_times_channels_and_gaps(dated, traffic):
    events, hours = dated.events(traffic[TRAIN:]), hourly_traffic(7, "Asia/Tokyo").index
    assert events.kind.tolist() == ["anomaly", "gap", "gap", "anomaly"]
    assert events.start.tolist() == list(hours[[750, 800, 900, 1000]])
    assert events.end[1:3].tolist() == list(hours[[823, 909]])
    assert events.steps[1:3].tolist() == [24, 10]
    assert events.channel.tolist() == ["b", None, None, "a"]
    assert events.score.min() == pytest.approx(dated.score_samples(traffic[TRAIN:]).min())
    assert list(dated.events(traffic[TRAIN : TRAIN + 5]).columns) == list(events.columns)


def test_a_gap_since_training_and_a_very_long_one_are_dated(dated, traffic):
    X = traffic[TRAIN + 5 : TRAIN + 9]
    later = X.set_axis(X.index + pd.Timedelta(weeks=100))
    gaps, hour = dated.events(pd.concat([X, later])), pd.Timedelta(hours=1)
    assert gaps.start.tolist() == [traffic.index[TRAIN], X.index[-1] + hour]
    assert gaps.end.tolist() == [X.index[0] - hour, later.index[0] - hour]


def test_events_of_undated_rows_have_their_labels():
    X = pd.DataFrame(signal(900))
    X.iloc[800] += 3
    detector = TS2VecAnomalyDetector().fit(X[:600])
    assert detector.events(X[600:]).start.tolist() == [800]
    assert detector.events(pd.concat({"u": X[600:]})[::-1]).start.tolist() == [800]
    by_unit = X[600:].set_axis(pd.Index(["u"] * 300, name="unit"))
    assert detector.events(by_unit)[["series", "start"]].to_numpy().tolist() == [["u", 200]]


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 494), max_size=12), st.booleans())
def test_a_stream_equals_the_batch(dated, traffic, cuts, near_events):
    X, stream, scores = traffic[TRAIN:], dated.stream(), []
    cuts = sorted([0, *cuts, *[79, 80, 129, 130, 150, 189, 228] * near_events, len(X)])
    for start, stop in pairwise(cuts):
        scores.append(stream.update(X[start:stop]))
        stream = pickle.loads(pickle.dumps(stream))
    assert_close(np.concatenate(scores), dated.score_samples(X), 1e-3)
    assert_frame_equal(stream.events(), dated.events(X), atol=1e-3)
    assert stream.offset == dated.offset_


@pytest.mark.parametrize("method", ["combined", "windows", "neighbors", "masked"])
@pytest.mark.parametrize("transformer", [None, small(context=8)], ids=["lanes", "joint"])
def test_no_score_sees_the_future(method, transformer):
    X = signal(900) + 0.05 * noise(900, 2, seed=1)
    detector = TS2VecAnomalyDetector(transformer, method=method).fit(X[:500])
    X = np.where(np.random.default_rng(0).random((400, 2)) < 0.15, np.nan, X[500:])
    X[100], stream = 9, detector.stream()
    X[294:299] = 0.1  # a whole step lets the stream reuse its last results
    scores = [stream.update(part) for part in (X[:1], X[1:290], *X[290:305], X[305:])]
    assert_close(np.concatenate(scores), detector.score_samples(X), 1e-3)
    assert_frame_equal(stream.events(), detector.events(X), atol=1e-3)


def test_a_stream_equals_the_batch_with_a_context_longer_than_an_echo():
    X = signal(1500)
    X[1000] += 5
    detector = TS2VecAnomalyDetector().set_params(transformer__context=200).fit(X[:700])
    stream = detector.stream()
    scores = [stream.update(part) for part in np.split(X[700:], [505, 520, 560])]
    assert_close(np.concatenate(scores), detector.score_samples(X[700:]), 1e-3)


def test_a_stream_follows_one_host_of_a_panel():
    hosts = {name: size * hourly_traffic(5, seed=size) for name, size in [("a", 1), ("b", 50)]}
    detector = TS2VecAnomalyDetector().fit(pd.concat({k: v[:TRAIN] for k, v in hosts.items()}))
    later = pd.concat({"b": hosts["b"][TRAIN:]})
    assert_close(detector.stream("b").update(later["b"]), detector.score_samples(later), 1e-4)
    assert_close(detector.stream().update(later), detector.score_samples(later), 1e-4)
    with pytest.raises(ValueError, match="No series 'c'"):
        detector.stream("c")
    with pytest.raises(ValueError, match="one recording"):
        detector.stream("a").update(later)


def test_a_stream_accepts_a_new_normal_as_its_detector_would():
    X = signal(1800)
    X[1000:] += 6
    detector = TS2VecAnomalyDetector().fit(X[:1000])
    stream = detector.stream()
    stream.update(X[:1400])
    scores = stream.partial_fit(X[1000:1400]).update(X[1400:])
    assert scores.min() > stream.offset > detector.score_samples(X)[1400:].max()
    assert_close(scores, detector.partial_fit(X[1000:1400]).score_samples(X)[1400:], 1e-4)


def test_every_way_to_store_a_detector_keeps_it(dated, traffic, tmp_path):
    changed = copy.deepcopy(dated).set_params(method="masked")
    changed.save(tmp_path / "detector")
    loaded = TS2VecAnomalyDetector.load(tmp_path / "detector", device="cpu")
    assert loaded.method == "combined"  # what is saved is what computes
    content = skops.io.dumps(dated)
    types = skops.io.get_untrusted_types(data=content)
    assert types == ["skts2vec.detector.TS2VecAnomalyDetector"]
    X, accepted = traffic[TRAIN:], traffic[TRAIN : TRAIN + 70]
    expected = copy.deepcopy(dated).partial_fit(accepted).score_samples(X)
    for own in loaded, skops.io.loads(content, trusted=types):
        assert_close(own.score_samples(X), dated.score_samples(X), 0)
        assert_close(own.partial_fit(accepted).score_samples(X), expected, 0)


def test_pickles_name_no_internal_module(dated, traffic):
    for own in dated, dated.stream(), TS2VecDetector().fit(traffic[:100]):
        joblib.dump(own, file := io.BytesIO())
        assert b"skts2vec.anomaly" not in file.getvalue()
        assert b"skts2vec.core" not in file.getvalue()


@pytest.mark.parametrize("method", ["combined", "neighbors", "masked"])
def test_a_detector_of_0_1_gives_the_same_scores(method, tmp_path):
    detector, X, expected = old_pickle(f"detector_{method}")
    detector.save(tmp_path / "old")
    for own in detector, TS2VecAnomalyDetector.load(tmp_path / "old"):
        assert_close(own.decision_function(X), expected, 1e-4)
    assert X.index[80] in detector.events(X).start.tolist()
    with pytest.raises(ValueError, match="Fit it again"):
        detector.partial_fit(X)


def test_a_stream_and_an_adapter_of_0_1_give_the_same_alarms():
    stream, X, expected = old_pickle("score_stream")
    assert_close(stream.update(X) - stream.offset, expected, 1e-4)
    adapter, X, expected = old_pickle("detector_adapter")
    assert adapter.predict(X)["ilocs"].tolist() == expected.tolist()


@pytest.mark.parametrize("index", [pd.RangeIndex(50, 650), pd.date_range("2024", periods=600)])
def test_the_sktime_adapter_agrees_and_keeps_the_index(index):
    X = pd.Series(signal(600)[:, 0], index)
    X.iloc[300] += 3
    plain, adapted = TS2VecAnomalyDetector().fit(X), TS2VecDetector()
    labels, found = adapted.fit_transform(X)["labels"], plain.predict(X) < 0
    assert found[300]
    assert labels.index.equals(index)
    assert labels.tolist() == found.tolist()
    assert adapted.predict(X)["ilocs"].tolist() == np.flatnonzero(found).tolist()
    assert_close(adapted.predict_scores(X)["scores"], -plain.score_samples(X)[found])
    assert len(adapted.update_predict(X[400:] + 9)) > 150
    assert len(adapted.predict(X[400:] + 9)) == 0


@pytest.mark.parametrize(
    ("size", "k", "radius"), [(5, 3, 0), (33, 3, 4), (700, 1, 9), (700, 40, 0)]
)
def test_the_kernel_finds_the_true_neighbours(size, k, radius):
    points, queries = noise(size, 9), noise(203, 9, seed=1)
    known = Neighbors.learn(points, np.full(size, radius), k, size)
    distances = cdist(queries / known.spread, points / known.spread)
    nearest = distances.min(1)
    distances[np.abs(np.arange(size) - distances.argmin(1)[:, None]) <= radius] = np.inf
    others = np.sort(distances)[:, :k]
    expected = (others.sum(1) - nearest / others[:, 0] * (others[:, -1] - nearest)) / k
    queries[7, 2] = expected[7] = np.nan
    assert_close(known.distances(queries), expected)
