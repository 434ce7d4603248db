import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.frozen import FrozenEstimator

from skts2vec import TS2VecAnomalyDetector
from skts2vec.anomaly.bank import Bank
from skts2vec.sktime import TS2VecDetector
from tests.helpers import assert_close, noise, small

METHODS = "combined", "neighbors", "masked"


def signal(length, seed=0):
    return np.sin(np.arange(length)[:, None] / 4 + seed) + 0.05 * noise(length, 1, seed=seed)


def detector(**params):
    inner = small(output_dims=80, hidden_dims=16, context=24, differences=True, max_iter=10)
    return TS2VecAnomalyDetector(inner, **params)


@pytest.fixture(scope="module", params=METHODS)
def fitted(request):
    return detector(method=request.param).fit(signal(1500))


def test_close_spikes_both_stand_out(fitted):
    X = signal(400, seed=1)
    X[[200, 203]] += 3
    alarms = np.flatnonzero(fitted.predict(X) < 0)
    assert {200, 203} <= set(alarms)
    assert np.sum((alarms < 200) | (alarms > 203 + fitted.scorer_.history)) < 0.02 * len(X)


def test_neither_a_start_nor_a_gap_raises_alarms(fitted):
    for seed in range(1, 9):
        X = signal(100, seed)
        X[30:80] = np.nan
        alarms = fitted.predict(X) < 0
        assert not alarms[:12].any()
        assert not alarms[30:92].any()


def test_an_early_spike_is_still_found(fitted):
    X = signal(50, seed=1)
    X[15] += 6
    assert fitted.predict(X)[15] == -1


def test_scores_are_causal_and_stream(fitted):
    X = signal(150, seed=2)
    X[60:70] = np.nan
    expected, stream, scores = fitted.score_samples(X), fitted.stream(), []
    for points in np.split(X, [1, 2, 30, 65, 71, 72, 72, 140]):
        scores.append(stream.update(points))
        stream = pickle.loads(pickle.dumps(stream))
    assert_close(np.concatenate(scores), expected, 1e-3)
    assert stream.offset == fitted.offset_


@pytest.mark.parametrize(("slope", "gap"), [(0.001, 0), (-0.05, 0), (0.01, 300)])
@pytest.mark.parametrize("method", METHODS)
def test_a_trend_that_goes_on_is_no_anomaly(method, slope, gap):
    X = signal(4000) + slope * np.arange(4000)[:, None]
    X[3900] += 3
    X[350 : 350 + gap] = np.nan
    alarms = detector(method=method).fit(X[:1000]).predict(X) < 0
    assert alarms[1000:3900].mean() < 0.03
    assert alarms[3900]


def test_a_new_level_of_a_steady_channel_is_an_anomaly():
    X = np.hstack([signal(2000), signal(2000, seed=1) + 0.01 * np.arange(2000)[:, None]])
    X[1000:, 0] += np.linspace(0, 5, 1000)
    model = detector().fit(X[:1000])
    assert (model.predict(X)[-200:] == -1).all()


def test_a_trend_with_no_consecutive_values_keeps_its_level():
    X = signal(1000) + 0.01 * np.arange(1000)[:, None]
    X[1::2] = np.nan
    model = detector().fit(X)
    X[500] += 50
    assert model.score_samples(X).argmin() >= 500
    assert model.predict(X)[500] == -1


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_signal_is_calm_until_it_moves(method):
    X = np.full((300, 2), 7.3)
    model = detector(method=method).fit(X)
    assert np.isfinite(model.score_samples(X)).all()
    assert (model.predict(X) == 1).all()
    X[100, 0] += 1
    assert model.predict(X)[100] == -1


def test_the_threshold_from_training_holds_on_new_data():
    model = detector(contamination=0.05).fit(signal(2000))
    assert np.mean(model.predict(signal(2000)) < 0) == pytest.approx(0.05, abs=0.002)
    assert np.mean(model.predict(signal(2000, seed=1)) < 0) == pytest.approx(0.05, abs=0.025)


def test_fit_predict_finds_a_spike_in_the_training_data():
    X = signal(600)
    X[300] += 3
    assert detector().fit_predict(X)[300] == -1


def test_memory_is_bounded():
    sizes = [len(pickle.dumps(detector(memory_size=1000).fit(signal(n)))) for n in (2000, 20_000)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01)


def test_a_frozen_encoder_serves_data_in_other_units():
    pretrained = small(differences=True, context=24).fit(noise(8, 1, 60))
    before = pickle.dumps(pretrained)
    X = 1e4 + 50 * signal(900)
    X[800] += 200
    model = TS2VecAnomalyDetector(FrozenEstimator(pretrained)).fit(X[:600])
    assert 800 <= model.score_samples(X).argmin() <= 802
    assert_close(model.transformer_.model_.weights.flat, pretrained.model_.weights.flat, 0)
    assert pickle.dumps(pretrained) == before


def test_a_panel_is_scored_series_by_series():
    panel = pd.concat({name: pd.DataFrame(signal(200, seed)) for seed, name in enumerate("ba")})
    model = detector().fit(panel)
    expected = np.concatenate([model.score_samples(panel.loc[name]) for name in "ba"])
    assert_close(model.score_samples(panel[::-1])[::-1], expected, 1e-3)


def test_the_sktime_adapter_agrees():
    train, X = pd.DataFrame(signal(500)), pd.DataFrame(signal(200, seed=1))
    X.iloc[100] += 3
    plain, adapted = detector().fit(train), TS2VecDetector(detector()).fit(train)
    alarms = np.flatnonzero(plain.predict(X) < 0)
    assert adapted.predict(X)["ilocs"].tolist() == alarms.tolist()
    assert_close(adapted.predict_scores(X)["scores"], -plain.score_samples(X)[alarms])


@pytest.mark.parametrize(("size", "k"), [(5, 3), (33, 3), (700, 1), (700, 40)])
def test_the_bank_finds_the_true_neighbours(size, k):
    points, queries = (noise(n, 9, seed=n).astype(np.float32) for n in (size, 200))
    bank = Bank(points, k, radius=0)
    assert_close(bank.distances(queries), np.sort(cdist(queries, points))[:, :k].mean(1))
    assert_close(bank.distances(points), np.sort(cdist(points, points))[:, 1 : k + 1].mean(1))
