import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.svm import SVR
from sktime.datasets import load_airline
from sktime.forecasting.base import ForecastingHorizon

from skts2vec.data.spans import Spans
from skts2vec.sktime import TS2VecForecaster
from tests.helpers import assert_close, noise, small

FH = np.arange(1, 25)


def forecaster(**params):
    return TS2VecForecaster(small(context=12, differences=True), **params)


def trending(length=424, freq="D", seed=0):
    t = np.arange(length)
    values = 1000 + 0.05 * t + 3 * np.sin(2 * np.pi * t / 12) + 0.05 * noise(length, seed=seed)
    return pd.Series(values, pd.date_range("2020-01-01", periods=length, freq=freq), name="y")


@pytest.mark.parametrize("fit_fh", [None, [1, 2, 3], FH])
def test_a_trending_sine_is_followed(fit_fh):
    y = trending()
    forecast = forecaster().fit(y[:400], fh=fit_fh).predict(FH)
    assert forecast.index.equals(y.index[400:])
    assert_close(forecast, y[400:], 0.4)


def test_monthly_data_beats_seasonal_naive():
    y = load_airline()
    forecast = (
        forecaster().fit(y[:120]).predict(ForecastingHorizon(y.index[120:], is_relative=False))
    )
    naive = np.tile(y[108:120], 2)
    assert np.abs(forecast - y[120:]).mean() < 0.6 * np.abs(naive - y[120:]).mean()


def test_panels_have_their_own_units_and_ends():
    b, a = (
        trending().to_frame().assign(z=lambda f: -1e3 * f.y),
        trending(seed=1).to_frame().assign(z=5.0),
    )
    forecast = (
        forecaster().fit(pd.concat({"b": b[:400], "a": a[:300]}, names=["unit", "day"])).predict(FH)
    )
    assert forecast.index.names == ["unit", "day"]
    assert forecast.loc["a"].index.equals(a.index[300:324])
    assert_close(forecast.loc["a"], a[300:324], 0.5)
    assert_close(forecast.loc["b"] / [1, 1e3], b[400:] / [1, 1e3], 0.5)


@pytest.mark.parametrize("freq", ["D", "h", "MS", "B", "W"])
def test_absent_rows_are_missing_values(freq):
    y = trending(freq=freq)
    gappy = y[:400].mask(np.isin(np.arange(400), [50, 51, 200, 390]))
    expected = forecaster().fit(gappy).predict(FH)
    pd.testing.assert_series_equal(
        forecaster().fit(gappy.dropna()).predict(FH), expected, check_freq=False
    )
    assert_close(expected, y[400:], 0.8)


def test_exogenous_variables_move_the_forecast():
    y = trending()
    X = pd.DataFrame({"promotion": 1.0 * (noise(424, seed=3) > 1), "idle": 2.0}, y.index)
    y += 20 * X.promotion
    model = forecaster().fit(y[:400], X[:400])
    assert_close(model.predict(FH, X[400:][["idle", "promotion"]]), y[400:], 1.0)
    with pytest.raises(ValueError, match="needs X at 2021-02-04"):
        model.predict(FH)


def test_intervals_cover_what_they_claim():
    walks = noise(330, 40).cumsum(0) * np.arange(1, 41)
    model = forecaster().fit(pd.DataFrame(walks[:300]), fh=np.arange(1, 11))
    bounds = model.predict_interval(np.arange(1, 31), coverage=0.8).to_numpy()
    lower, upper = bounds[:, 0::2], bounds[:, 1::2]
    assert np.mean((lower < walks[300:]) & (walks[300:] < upper)) == pytest.approx(0.8, abs=0.08)
    assert (np.diff((upper - lower)[[0, 9, 29]], axis=0) > 0).all()


def test_update_moves_the_origin_with_no_retraining():
    y = trending()
    model = forecaster().fit(y[:300], fh=FH)
    fitted = model.model_
    forecast = (
        model.update(y[290:399], update_params=False)
        .update(y[399:400], update_params=False)
        .predict()
    )
    assert model.model_ is fitted
    assert forecast.index.equals(y.index[400:])
    origin = Spans(np.array([0]), np.array([399]), np.array([400]))
    assert_close(forecast, fitted.forecast_from([y.to_numpy()], origin)[0], 1e-3)  # as benchmarked
    assert_close(forecast, y[400:], 0.4)
    assert_close(model.update(y[399:400]).predict(), forecaster().fit(y[:400], fh=FH).predict())


def test_the_embedding_is_used_where_it_helps():
    values = [0.3]
    for _ in range(2200):  # the logistic map, which no linear model can follow
        values.append(3.9 * values[-1] * (1 - values[-1]))
    y, errors = pd.Series(values), []
    for transformer in "drop", small(output_dims=48, hidden_dims=16, context=4):
        model = TS2VecForecaster(transformer).fit(y[:2000], fh=[1]).model_
        origins = Spans(np.array([0]), np.array([2000]), np.array([2200]))
        errors.append(np.mean((model.forecast_from([y.to_numpy()], origins)[:, 0] - y[2001:]) ** 2))
    assert errors[1] < 0.5 * errors[0]


def test_other_regressors_and_frozen_encoders():
    y, pretrained = trending(), small(context=8).fit(noise(8, 30))
    model = TS2VecForecaster(FrozenEstimator(pretrained), SVR()).fit(y[:400], fh=[1, 2, 3])
    assert_close(model.model_.transformer.model_.weights.flat, pretrained.model_.weights.flat, 0)
    assert_close(model.predict(), y[400:403], 1.5)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (trending(4), "too short"),
        (trending().mask(lambda y: y > 1020, np.inf), "infinity"),
        (pd.Series(noise(50), pd.to_datetime(np.sort(noise(50)) * 1e15)), "irregular"),
        (pd.Series(noise(50), np.arange(50) * 10**9), "most are absent"),
    ],
)
def test_bad_series_are_errors(y, message):
    with pytest.raises(ValueError, match=message):
        forecaster().fit(y)
