"""Default settings on dirty data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sktime.datasets import load_gunpoint

from skts2vec import TS2VecTransformer
from skts2vec.data import inputs
from skts2vec.data.robust import centre_and_spread
from skts2vec.data.stages import Compress
from tests.helpers import assert_close, noise, small, waves


@pytest.fixture(scope="module")
def gunpoint():
    return [load_gunpoint(split, return_type="numpy3D") for split in ("train", "test")]


@pytest.mark.parametrize("head", [SVC(), LogisticRegression(), KNeighborsClassifier()], ids=repr)
def test_default_heads_need_no_scaler(gunpoint, head):
    train, test = gunpoint
    assert make_pipeline(TS2VecTransformer(random_state=0), head).fit(*train).score(*test) > 0.95


def test_k_means_needs_no_scaler():
    X, y = waves()
    pipeline = make_pipeline(TS2VecTransformer(), KMeans(2, n_init=3, random_state=0))
    assert adjusted_rand_score(pipeline.fit_predict(X), y) == 1


@pytest.mark.parametrize("glitch", [-999, 65535, 1e30])
def test_glitches_cost_little(gunpoint, glitch):
    (X, y), (X_test, y_test) = gunpoint
    pipeline = make_pipeline(TS2VecTransformer(random_state=0), LogisticRegression())
    clean = pipeline.fit(X, y).score(X_test, y_test)
    rng = np.random.default_rng(0)
    X, X_test = (np.where(rng.random(Z.shape) < 0.001, glitch, Z) for Z in (X, X_test))
    assert pipeline.fit(X, y).score(X_test, y_test) > clean - 0.02


@pytest.mark.parametrize("size", [8, 1000])
def test_a_real_spike_still_tells_a_class(size):
    X, y = noise(160, 100), np.arange(160) % 4 == 0
    X[np.arange(160), np.random.default_rng(0).integers(100, size=160)] += size * y
    pipeline = make_pipeline(TS2VecTransformer(), LogisticRegression()).fit(X[:80], y[:80])
    assert pipeline.score(X[80:], y[80:]) > 0.9


def test_tame_data_is_scaled_as_in_the_paper_and_outliers_move_nothing():
    X = noise(1, 2000, 2) * [3, 0.1] + 50
    expected = X.mean((0, 1)), X.std((0, 1))
    assert_close(centre_and_spread(X), expected, 1e-10)
    assert_close(centre_and_spread(np.hstack([X, [[[1e300, -999]] * 40]])), expected, 1e-10)


def test_far_tails_are_compressed_not_cut():
    compressed = Compress()(np.array([-1e30, -4.0, 0.3, 6, 1e3, 1e6, 1e30, 1e300]))
    assert (np.diff(compressed) > 0).all()
    assert list(compressed[1:3]) == [-4, 0.3]
    assert np.abs(compressed).max() < 30


@given(st.integers(-20, 20), st.floats(-1e3, 1e3), st.sampled_from(["series", "timestamp"]))
def test_units_offsets_and_the_order_of_series_do_not_matter(power, offset, level):
    X = noise(9, 2, 20)
    X[3, 0, 7] = 500
    model = TS2VecTransformer(level=level, context=8, max_iter=1, random_state=0)
    expected = model.fit(X).transform(X)
    changed = (X + [[offset], [0]]) * [[10.0**power], [1]]  # noqa: RUF005
    assert_close(model.fit(changed[::-1]).transform(changed), expected, 2e-3)


@pytest.mark.parametrize("make", [small, TS2VecTransformer])
def test_a_constant_channel_that_moves_reads_the_same_in_any_unit(make):
    def features(constant, later):
        X = noise(6, 2, 20)
        X[:, 1] = constant
        model = make(random_state=0, standardize=False).fit(X)
        X[:, 1, 10:] = later
        return model.transform(X)

    for constant, later in (0.004, 0.02), (0, 1e-9), (277.15, 293.15):
        assert_close(features(constant, later), features(4, 20), 1e-4)
    assert np.abs(features(4, 20) - features(4, 4)).max() > 0.01


@pytest.mark.parametrize("make", [small, TS2VecTransformer])
def test_a_dead_channel_is_not_a_channel_at_its_mean(make):
    X = noise(6, 2, 20)
    model, dead, idle = make(random_state=0).fit(X), X.copy(), X.copy()
    dead[:, 1], idle[:, 1] = np.nan, X[:, 1].mean()
    assert np.abs(model.transform(dead) - model.transform(idle)).max() > 0.01


def test_a_seldom_read_channel_is_not_missed(monkeypatch):
    monkeypatch.setattr(inputs, "MOST_SAMPLED_SERIES", 2)
    X = noise(30, 2, 20)
    X[np.arange(30) != 11, 1] = np.nan
    centre = small(max_iter=0).fit(X).model_.preparation.stages[0].centre
    assert centre[1] == pytest.approx(X[11, 1].mean())


@pytest.mark.parametrize("level", ["series", "timestamp"])
def test_transform_is_standardised_and_encode_is_raw(level):
    X = noise(30, 1, 40)
    model = TS2VecTransformer(level=level, context=8).fit(X)
    features, encoded = model.transform(X), model.encode(X, causal=level == "timestamp")
    raw = encoded.max(1) if level == "series" else encoded.reshape(-1, 320)
    assert_close(features.mean(0), 0, 1e-3)
    assert_close(features[:, 100:].std(0), 0.25, 1e-3)
    assert_close(np.abs(np.diag(np.corrcoef(features.T, raw.T), 320)), 1, 1e-4)
    assert_close(model.set_params(standardize=False).transform(X), raw)


@pytest.mark.parametrize("name", ["batch_size", "max_train_length"])
def test_absurd_sizes_are_refused(name):
    with pytest.raises(ValueError, match=f"{name}=1,000,000,000 is past the limit"):
        small(**{name: 10**9}).fit(noise(4, 9))


def test_a_stream_checks_its_context():
    with pytest.raises(ValueError, match="context"):
        small().fit(noise(4, 9)).set_params(context=-5).stream()


@given(st.lists(st.tuples(st.integers(0, 59), st.integers(1, 60)), min_size=1, max_size=20))
def test_overlapping_segments_are_plain_maxima(ranges):
    X, model = noise(1, 120), small(max_iter=0)
    rows = model.fit(X).encode(X)[0]
    found = model.encode_segments(X, [(0, start, start + size) for start, size in ranges])
    assert_close(found, [rows[start : start + size].max(0) for start, size in ranges], 0)


def test_the_largest_float_is_just_another_glitch():
    X = 1e-5 * noise(8, 20)
    model = TS2VecTransformer(multiview=True).fit(X)
    X[0, 3:5] = np.finfo(float).max
    assert np.isfinite(model.transform(X)).all()
