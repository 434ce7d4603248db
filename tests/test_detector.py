"""What the default detector finds, and what it leaves alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from skts2vec import TS2VecAnomalyDetector, TS2VecTransformer
from tests.helpers import DATA, assert_close, hourly_traffic, noise, signal, small

METHODS = "combined", "windows", "neighbors", "masked"


def fit(X, **params):
    return TS2VecAnomalyDetector(**params).fit(X)


def alarms(detector, X):
    return np.flatnonzero(detector.predict(X) < 0)


@pytest.fixture(scope="module")
def usual():
    return fit(signal(4000))


@pytest.fixture(scope="module", params=METHODS)
def fitted(request):
    return fit(signal(1500), method=request.param)


def test_close_spikes_both_stand_out(fitted):
    X = signal(400, seed=1)
    X[[200, 203]] += 3
    assert {200, 203} <= set(alarms(fitted, X)) <= set(range(200, 210))


def test_neither_a_start_nor_a_gap_raises_alarms(fitted):
    for seed in range(1, 9):
        X = signal(100, seed)
        X[30:80] = np.nan
        assert len(alarms(fitted, X)) == 0


def test_an_early_spike_is_still_found(fitted):
    X = signal(50, seed=1)
    X[15] += 6
    assert fitted.predict(X)[15] == -1


@pytest.mark.parametrize("size", [0.7, 1, 2, 10, 1e3, 1e30])
def test_one_spike_is_a_few_alarms_and_one_event(usual, size):
    X = signal(800, seed=1)
    X[400] += size
    assert len(alarms(usual, X)) <= 6
    assert usual.events(X).start.tolist() == [400]


def test_a_small_spike_is_found_in_the_echo_of_a_huge_one(usual):
    X = signal(800, seed=1)
    X[[400, 450], 0] += 1e9, 1.5
    assert usual.events(X).start.tolist() == [400, 450]


def test_a_subtle_fault_is_found_soon_after_a_spike(usual):
    X = signal(800, seed=1)
    X[300] += 3
    X[400:430] *= 0.3
    assert np.isin(np.arange(405, 430), alarms(usual, X)).mean() > 0.8
    assert usual.score_samples(X[:390]).argmin() == 300


def test_scores_recover_from_a_burst(fitted):
    X = signal(900, seed=1)
    burst = X.copy()
    burst[300:310] = 1e14
    assert_close(fitted.score_samples(burst)[550:], fitted.score_samples(X)[550:], 1e-4)


@pytest.mark.parametrize("fault", [(1, 65535), (24, 0)], ids=["fill value", "outage"])
def test_a_fault_in_training_hides_no_later_one(fault):
    train, X = 10 + signal(4000), 10 + signal(600, seed=1)
    train[2000 : 2000 + fault[0]] = fault[1]
    X[300:324] = 0
    assert set(range(300, 324)) <= set(alarms(fit(train), X)) <= set(range(300, 330))


def test_an_exact_replay_scores_as_a_noisy_one():
    X = signal(2000)
    X[1000:1010] += 2
    detector = fit(X)
    exact, noisy = (detector.score_samples(X + size * noise(2000, 1, seed=5)) for size in (0, 1e-3))
    assert_close(noisy, exact, 0.05)
    assert exact[1000] < detector.offset_


def test_a_stuck_sensor_alarms(usual):
    X = signal(800, seed=1)
    X[400:600] = X[400]
    found = alarms(usual, X)
    assert 400 < found[0] < 410
    assert np.isin(np.arange(410, 600), found).mean() > 0.9


def test_zeros_just_after_a_gap_alarm():
    X = 10 + signal(400, seed=1)
    X[200:260], X[260:280] = np.nan, 0
    assert set(range(260, 280)) <= set(alarms(fit(10 + signal(1500)), X))


def test_scattered_missing_values_neither_alarm_nor_blind(usual):
    X = signal(2000, seed=1)
    X[np.random.default_rng(0).random(2000) < 0.1] = np.nan
    X[1500] = 3
    assert usual.events(X).query("kind == 'anomaly'").start.tolist() == [1500]


@pytest.mark.parametrize("transformer", [None, small(context=16)], ids=["lanes", "joint"])
def test_a_missing_channel_is_judged_on_the_others(transformer):
    X = np.hstack([signal(2000, seed) for seed in range(3)])
    detector = fit(X[:1400], transformer=transformer)
    X[1600:1700, 0] = np.nan
    X[1650, 2] += 4
    assert detector.events(X[1400:])[["start", "channel"]].to_numpy().tolist() == [[250, 2]]


def test_channels_that_part_ways_alarm():
    wander = pd.Series(noise(3000)).rolling(50, min_periods=1).mean().to_numpy()[:, None] * 7
    X = wander + 0.05 * noise(3000, 2, seed=1)
    X[2600:2800, 1] += 0.8 * np.hanning(200)
    assert fit(X[:2400]).predict(X[2400:])[280:320].max() == -1


def test_one_fault_among_many_channels_is_found_and_blamed():
    X = np.hstack([signal(500, seed) for seed in range(40)])
    X[450, 17] += 3
    assert fit(X[:300]).events(X[300:])[["start", "channel"]].to_numpy().tolist() == [[150, 17]]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_wednesday_that_looks_like_a_sunday_alarms(zone):
    X = hourly_traffic(7, zone=zone, start="2024-02-26")  # the clocks change in week 5
    detector, later = fit(X[: 4 * 168]), X[4 * 168 :].copy()
    later["2024-04-10"] = X["2024-04-07"].to_numpy()
    found = later.index[alarms(detector, later.tz_convert("UTC") if zone else later)]
    assert (found.day == 10).sum() >= 8
    assert set(found.day) <= {10, 11}


@pytest.mark.parametrize("as_array", [False, True])
def test_each_host_is_judged_against_itself(as_array):
    sizes = np.geomspace(1, 100, 8)
    X = np.stack([size * (5 + signal(700, seed)) for seed, size in enumerate(sizes)])
    X[:, 600:620] /= 2

    def panel(values):
        frames = {f"host{n}": pd.DataFrame(own) for n, own in enumerate(values)}
        return values.swapaxes(1, 2) if as_array else pd.concat(frames)

    events = fit(panel(X[:, :500])).events(panel(X[:, 500:]))
    assert events.start.tolist() == [100] * 8
    assert events.series.nunique() == 8


def test_a_panel_is_scored_by_id_and_a_stranger_against_all():
    frames = {name: pd.DataFrame(n * 10 + signal(400, n)) for n, name in enumerate("ba")}
    detector = fit(pd.concat(frames))
    expected = np.concatenate([fit(frame).score_samples(frame) for frame in frames.values()])
    assert_close(detector.score_samples(pd.concat(frames)[::-1])[::-1], expected, 1e-4)
    assert len(alarms(detector, pd.concat({"new": frames["a"]}))) == 0
    assert len(alarms(detector, pd.concat({"b": frames["a"]}))) > 300


def test_a_counter_that_restarted_is_quiet_until_it_stalls():
    steps = np.random.default_rng(0).poisson(50, 5000).astype(float)
    steps[4500:4530] = 0
    X = steps.cumsum()[:, None]
    X[1700:] -= X[1700]
    found = alarms(fit(X[:3000]), X[3000:])
    assert set(range(1500, 1530)) <= set(found) <= set(range(1500, 1540))


@pytest.mark.parametrize(("slope", "gap"), [(0.001, 0), (-0.05, 0), (0.01, 300)])
@pytest.mark.parametrize("method", METHODS)
def test_a_trend_that_goes_on_is_no_anomaly(method, slope, gap):
    X = signal(3000) + slope * np.arange(3000)[:, None]
    X[2900] += 3
    X[350 : 350 + gap] = np.nan
    found = alarms(fit(X[:1000], method=method), X[1000:])
    assert np.sum(found < 1900) <= 4
    assert 1900 in found


@pytest.mark.parametrize("noise_size", [0, 1])
def test_a_small_memory_still_sees_the_trend(noise_size):
    X = 0.1 * np.arange(12_000)[:, None] + noise_size * signal(12_000)
    assert len(alarms(fit(X[:10_000], memory_size=2000), X[10_000:])) == 0


def test_a_new_level_of_a_steady_channel_is_an_anomaly():
    X = np.hstack([signal(2000), signal(2000, seed=1) + 0.01 * np.arange(2000)[:, None]])
    X[1000:, 0] += np.linspace(0, 5, 1000)
    assert (fit(X[:1000]).predict(X)[-200:] == -1).all()


def test_a_trend_with_no_consecutive_values_keeps_its_level():
    X = signal(3000) + 0.01 * np.arange(3000)[:, None]
    X[np.arange(3000) % 6 > 0] = np.nan
    detector = fit(X)
    X[600] += 100
    assert alarms(detector, X)[0] == 600


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_signal_is_calm_until_it_moves(method):
    X = np.full((300, 2), 7.3)
    detector = fit(X, method=method)
    assert np.isfinite(detector.score_samples(X)).all()
    assert len(alarms(detector, X)) == 0
    X[100, 0] += 1
    assert detector.predict(X)[100] == -1


@pytest.mark.parametrize("unit", [1e-300, 1e100])
def test_the_unit_does_not_matter(unit):
    X = signal(600)
    assert_close(fit(unit * X).score_samples(unit * X), fit(X).score_samples(X), 1e-3)


def test_a_habit_is_no_anomaly():
    rng = np.random.default_rng(0)
    X = 0.01 * noise(8000, 1) + (rng.random((8000, 1)) < 0.02) * rng.lognormal(1, 0.5, (8000, 1))
    assert len(fit(X[:5000]).events(X[5000:])) <= 6  # of 60 spikes


def test_the_threshold_from_training_holds_on_new_data():
    detector = fit(signal(3000), contamination=0.05)
    assert np.mean(detector.predict(signal(3000)) < 0) == pytest.approx(0.05, abs=0.002)
    assert np.mean(detector.predict(signal(3000, seed=1)) < 0) == pytest.approx(0.05, abs=0.03)


def test_fit_predict_finds_a_spike_in_the_training_data():
    X = signal(600)
    X[300] += 3
    assert TS2VecAnomalyDetector().fit_predict(X)[300] == -1


def test_dated_rows_have_the_training_tail_as_history():
    X = hourly_traffic(5)
    detector = fit(X[:600])
    assert_close(detector.score_samples(X[600:603]), detector.score_samples(X)[600:603], 1e-4)


@pytest.mark.parametrize("length", [50, 600])
def test_a_new_level_is_one_event_and_quiet_once_accepted(usual, length):
    detector, X = pickle.loads(pickle.dumps(usual)), signal(2000, seed=1)
    X[300:] += 6
    assert detector.events(X)[["start", "end"]].to_numpy().tolist() == [[300, 1999]]
    detector.partial_fit(X[300 : 300 + length])
    assert len(alarms(detector, X[1000:])) <= (50 if length < 200 else 0)  # of 1,000
    X[1800] += 3
    assert 800 in alarms(detector, X[1000:])
    assert len(alarms(detector, signal(500, seed=2))) == 0  # the old level is still normal


def test_memory_is_bounded():
    detector = fit(signal(20_000), memory_size=1000)
    size = len(pickle.dumps(detector))
    assert size < 1.1 * len(pickle.dumps(fit(signal(1000))))
    for seed in range(8):
        detector.partial_fit(signal(400, seed))
    assert len(pickle.dumps(detector)) < 1.1 * size


def test_partial_fit_changes_only_its_series_and_learns_new_ones():
    frames = {name: pd.DataFrame(signal(400, n)) for n, name in enumerate("ab")}
    detector = TS2VecAnomalyDetector().partial_fit(pd.concat(frames))
    moved = pd.concat(dict.fromkeys("abc", frames["a"] + 9))
    detector.partial_fit(moved.loc[["a", "c"]])
    assert detector.events(moved).series.tolist() == ["b"]


def test_dated_rows_given_twice_count_once():
    X = hourly_traffic(4)
    X.iloc[300:305] = 0
    assert (fit(X).partial_fit(X).partial_fit(X).predict(X)[300:305] == -1).all()


@pytest.mark.parametrize("scale", ["channel", None])
def test_a_frozen_encoder_serves_data_in_other_units(scale):
    pretrained = small(differences=True, context=24, scale=scale).fit(noise(8, 1, 60))
    before, X = pickle.dumps(pretrained), 1e4 + 50 * signal(900)
    X[800] += 200
    detector = fit(X[:600], transformer=FrozenEstimator(pretrained), method="neighbors")
    assert 800 in alarms(detector, X)
    unscaled = clone(detector).fit(signal(900)[:600]).score_samples((X - 1e4) / 50)
    assert_close(detector.score_samples(X), unscaled, 1e-2)
    assert_close(detector.transformer_.model_.weights.flat, pretrained.model_.weights.flat, 0)
    assert pickle.dumps(pretrained) == before


@pytest.mark.parametrize("inner", [small(), TS2VecTransformer(max_iter=0)])
def test_a_frozen_encoder_refuses_reordered_channels(inner):
    X = pd.DataFrame(noise(100, 2), columns=["a", "b"])
    frozen = FrozenEstimator(clone(inner).set_params(level="timestamp").fit(X))
    with pytest.raises(ValueError, match="in that order"):
        fit(X[["b", "a"]], transformer=frozen)


def test_nested_parameters_reach_the_default_transformer():
    detector = TS2VecAnomalyDetector().set_params(transformer__context=8).fit(signal(100))
    assert (detector.transformer_.context, detector.transformer_.n_iter_) == (8, 0)


def test_bad_requests_are_refused():
    with pytest.raises(ValueError, match="past the limit"):
        fit(signal(100), n_neighbors=10**9)
    with pytest.raises(ValueError, match="at least 4"):
        fit(signal(3))


@pytest.mark.skipif(not DATA.exists(), reason="needs the benchmark data")
def test_hourly_calls_find_the_incidents_of_one_call():
    data = np.load(next((DATA / "anomaly" / "KPI").glob("05f10d3a*")))
    end = int(data["train_end"])
    detector, X = fit(data["values"][end - 10_080 : end]), data["values"][end : end + 20_160]
    edges = np.flatnonzero(np.diff(data["labels"][end : end + len(X)] * 1, prepend=0, append=0))
    hourly = np.concatenate([detector.predict(hour) for hour in np.split(X, len(X) // 60)])
    assert sum(hourly[start:stop].min() < 0 for start, stop in edges.reshape(-1, 2)) >= 8


@pytest.mark.skipif(not DATA.exists(), reason="needs the benchmark data")
def test_a_real_level_change_is_a_few_events_and_can_be_accepted():
    X = np.load(next((DATA / "anomaly" / "NAB").glob("*5f5533*")))["values"]
    detector = fit(X[:604])
    assert 1 <= len(detector.events(X[604:])) <= 8
    assert len(alarms(detector.partial_fit(X[3000:3300]), X[3300:])) <= 5
