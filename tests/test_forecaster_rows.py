"""How the forecaster reads times and rows, moves its origin, and is stored."""

import pickle
import runpy
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import Ridge
from sktime.forecasting.base import ForecastingHorizon
from sktime.split import ExpandingWindowSplitter

from skts2vec.sktime import TS2VecForecaster
from tests.helpers import ROOT, assert_close, noise, small
from tests.test_forecaster import FH, dated, forecast, panel, promoted_sales, trending
from tests.test_migrations import old_pickle

ZONE = "Europe/Berlin"


@pytest.mark.parametrize(
    "times",
    [
        *(
            pd.date_range("2020", periods=64, freq=freq)
            for freq in ["D", "h", "MS", "B", "W", "bh"]
        ),
        *(pd.date_range("2000", periods=64, freq=freq) for freq in ["2MS", "6ME", "QS-FEB"]),
        pd.date_range("2020", periods=64, freq="MS") + pd.Timedelta(days=14),
        pd.date_range("2024-02-01", periods=64, tz=ZONE),
        pd.period_range("2020", periods=64, freq="Q"),
        pd.timedelta_range(0, periods=64, freq="15min"),
        pd.Index(np.arange(1, 128, 2)),
    ],
    ids=lambda times: str(times[1]),
)
def test_times_are_continued_and_absent_rows_are_missing_values(times):
    y = pd.Series(trending(60).to_numpy(), times[:60]).mask(np.isin(np.arange(60), [20, 57]))
    full, gappy = forecast(y, [1, 2, 3, 4]), forecast(y.dropna(), [1, 2, 3, 4])
    assert gappy.index.equals(times[60:])
    assert_close(gappy, full, 0)
    if times.dtype.kind != "m":  # sktime reads durations as relative
        absolute = ForecastingHorizon(times[60:], is_relative=False)
        assert_close(forecast(y.dropna(), absolute), full, 0)


@pytest.mark.parametrize("end", ["2024-03-29", "2024-04-02", "2024-10-26"])
def test_working_hours_follow_the_local_clock(end):
    times = pd.date_range(end=end, periods=280, freq="h", tz=ZONE)
    times = pd.date_range(times[0], periods=280 + 96, freq="h")
    y = pd.Series(10 + 90 * ((times.hour >= 9) & (times.hour < 17)) + noise(len(times)), times)
    assert_close(forecast(y[:280], np.arange(1, 97)), y[280:], 8)


def test_other_zones_and_durations():
    y = dated(trending(90).to_numpy(), "D", "2024-01-01", tz=ZONE)
    model = TS2VecForecaster().fit(y[:80]).update(y[80:89].tz_convert("UTC"), update_params=False)
    expected = model.predict([1, 2, 3])
    assert list(expected.index.hour) == [0, 0, 0]  # the clock changes on the second day
    pd.testing.assert_series_equal(model.predict(pd.to_timedelta([1, 2, 3], "D")), expected)
    assert_close(model.predict(expected.index.tz_convert("Asia/Tokyo")), expected, 0)


def test_update_moves_the_origin_with_no_retraining():
    y = trending()
    model = TS2VecForecaster().fit(y[:280], fh=FH)
    fitted = model.model_
    model.update(y[270:399], update_params=False).update(y[399:400], update_params=False)
    assert model.model_ is fitted
    assert model.predict().index.equals(y.index[400:])
    assert_close(model.predict(), y[400:], 0.4)
    assert_close(model.update(y[399:400]).predict(), forecast(y[:400]), 0)


@pytest.mark.parametrize("refit", [False, True])
def test_a_corrected_row_leaves_the_origin(refit):
    y = trending(200)
    model = TS2VecForecaster().fit(y.mask(np.arange(200) == 190, 1015), fh=FH)
    model.update(y[190:191], update_params=refit)
    assert model.cutoff[0] == y.index[-1]
    assert_close(model.predict(), forecast(y), 0 if refit else 0.3)


def test_update_follows_column_names_and_instances():
    y = pd.DataFrame({"a": trending(60), "b": -trending(60)})
    model = TS2VecForecaster().fit(y[:50], fh=[1]).update(y[50:][["b", "a"]])
    assert_close(model.predict_quantiles(alpha=[0.5])["a"], model.predict()[["a"]], 0)
    assert model.predict().a.item() > 0
    model = TS2VecForecaster().fit(panel(p=y.a[:50], q=y.a[:50]), fh=[1])
    found = model.update(panel(q=y.a[50:55]), update_params=False).predict()
    assert list(found.index) == [("p", y.index[50]), ("q", y.index[55])]


def test_rolling_evaluation_sees_no_future():
    y = trending(60)
    model, cv = TS2VecForecaster().fit(y), ExpandingWindowSplitter([1], 2, 2)
    rolled = model.update_predict(y[50:], cv, update_params=False)
    assert rolled.index.equals(y.index[52::2])
    assert_close(rolled.iloc[0], model.model_.forecast([y[:52].to_numpy()], 1, [0.5]).item())


DAILY = trending(50)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (DAILY.mask(DAILY > 1002, np.inf), "infinity"),
        (pd.Series(noise(50), pd.to_datetime(np.sort(noise(50)) * 1e15)), "irregular"),
        (panel(a=DAILY, b=DAILY).rename({"b": None}), "Row 50 of y has a missing id"),
        (panel(a=DAILY, b=DAILY, c=trending(8, "W")), "series 'c' is 7 days"),
        (panel(a=DAILY, b=DAILY[::-1]), "not sorted: in series 'b'"),
        (DAILY.iloc[[0, 1, 2, 2, 3]], "2020-01-03 00:00:00 twice"),
        (panel(a=DAILY, b=DAILY * np.nan), "series 'b' has no value"),
        (DAILY.set_axis(DAILY.index.astype(str)), "to_datetime"),
        (pd.concat([DAILY, dated([1.0], start="2120")]), "2120-01-01"),
    ],
)
def test_bad_series_are_refused_briefly(y, message):
    with pytest.raises(ValueError, match=message) as caught:
        TS2VecForecaster().fit(y)
    assert len(str(caught.value)) < 250


def test_refusals_leave_the_forecaster_as_it_was():
    y, X = promoted_sales(length=60)
    model = TS2VecForecaster().fit(y[:50], X[:55], [1, 2])
    expected, stray = model.predict(), dated([1.0], start="2123")
    for call, message in [
        (lambda: model.update(stray), "2123-01-01"),
        (lambda: model.predict(X=stray.to_frame("promotion")), "2123-01-01"),
        (lambda: model.update(y[50:]), "needs X"),
        (lambda: model.update(panel(new=y[50:])), "levels of ids"),
        (lambda: model.predict(10**7), "limit of 100,000"),
        (lambda: model.predict([10**7]), "limit of 100,000"),
        (lambda: TS2VecForecaster(regressor=Ridge()).fit(y[:2]), "too short"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
        pd.testing.assert_series_equal(model.predict([1, 2]), expected)


def stored_cases():
    y, X = promoted_sales(length=210)
    yield TS2VecForecaster(small(context=8)).fit(y[:200].tz_localize(ZONE), fh=[1, 2])
    yield TS2VecForecaster().set_config(remember_data=True).fit(y[:40].to_period(), fh=[1, 2])
    yield TS2VecForecaster().fit(noise(3, 2, 20), fh=[1, 2])
    ids = pd.CategoricalIndex(["b", "a"], name="shop")
    y, X = (pd.concat([part] * 2, keys=ids) for part in (y[:50].to_frame(), X[:52]))
    yield TS2VecForecaster().fit(y, X, [1, 2])


def test_save_pickle_and_skops_give_the_same_forecaster(tmp_path):
    path = tmp_path / "model.safetensors"
    for model in stored_cases():
        model.save(path)
        pickled, trusted = pickle.dumps(model), [TS2VecForecaster]
        assert b"skts2vec.forecasting" not in pickled
        copies = pickle.loads(pickled), skops.io.loads(skops.io.dumps(model), trusted=trusted)
        for copy in TS2VecForecaster.load(path, device="cpu"), *copies:
            pd.testing.assert_frame_equal(copy.predict_interval(), model.predict_interval())
            pd.testing.assert_index_equal(copy.cutoff, model.cutoff, exact=False)


def test_save_says_what_it_cannot_do(tmp_path):
    model = TS2VecForecaster(regressor=Ridge()).fit(DAILY)
    with pytest.raises(ValueError, match="joblib"):
        model.save(tmp_path / "model.safetensors")
    model.save(tmp_path / "model").close()
    with pytest.raises(ValueError, match="sktime.base.load"):
        TS2VecForecaster.load(tmp_path / "model")


@pytest.mark.parametrize("name", ["forecaster", "forecaster_panel"])
def test_old_pickles_forecast_from_the_same_origin(name):
    model, X, expected = old_pickle(name)
    assert b"Retired" not in pickle.dumps(model)
    assert model.transformer == "drop" or model.transformer.context == 12
    found = model.predict(X=X)
    pd.testing.assert_index_equal(found.index, expected.index)
    assert_close(found, expected, 0.25)


def test_the_products_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example"])
    found = runpy.run_path(str(ROOT / "docs/examples/forecast_products.py"))
    plt.close("all")
    assert pd.read_csv("forecast.csv").shape == (20 * 28, 5)
    level = found["past"].loc["P00"].query("promotion == 0").sales.median() / 0.9
    assert found["forecaster"].effects_.sales["P00", "promotion"] == pytest.approx(0.6 * level, 0.2)
    assert (tmp_path / "forecast_products.png").stat().st_size > 10_000
