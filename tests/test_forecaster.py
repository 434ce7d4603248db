"""What the forecaster learns: seasons, trends, regressors and intervals."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.svm import SVR
from sktime.datasets import load_airline
from sktime.forecasting.base import ForecastingHorizon

from pretraining.train_forecaster import pretrain
from skts2vec.forecasting import fitting
from skts2vec.forecasting.network import pretrained_weights
from skts2vec.forecasting.spikes import without_spikes
from skts2vec.sktime import TS2VecForecaster
from tests.helpers import assert_close, noise, small

FH = np.arange(1, 25)
YEAR = np.array([100.0] * 10 + [150, 300])


@pytest.fixture(autouse=True)
def brief_adaptation(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_STEPS", 100)


def dated(values, freq="D", start="2020-01-01", **options):
    index = pd.date_range(start, periods=len(values), freq=freq, **options)
    return pd.Series(values, index, name="y")


def trending(length=424, freq="D", seed=0, period=12):
    t = np.arange(length)
    season = 3 * np.sin(2 * np.pi * t / period)
    return dated(1000 + 0.05 * t + season + 0.05 * noise(length, seed=seed), freq)


def panel(**series):
    return pd.concat(series, names=["unit", "time"]).to_frame()


def forecast(y, fh=FH, X=None, **params):
    return TS2VecForecaster(**params).fit(y, X, fh).predict()


def widths(model, coverages, fh=None):
    bounds = model.predict_interval(fh, coverage=coverages).to_numpy()
    return bounds[:, 1::2] - bounds[:, 0::2]


@pytest.mark.parametrize(("fit_fh", "period"), [(None, 12), ([1, 2, 3], 12), (FH, 12), (FH, 17.3)])
def test_a_trending_sine_is_followed(fit_fh, period):
    y = trending(period=period)
    found = TS2VecForecaster().fit(y[:400], fh=fit_fh).predict(FH)
    assert found.index.equals(y.index[400:])
    assert_close(found, y[400:], 0.4)


def test_monthly_data_beats_seasonal_naive():
    y = load_airline()
    found = forecast(y[:120], ForecastingHorizon(y.index[120:], is_relative=False))
    naive = np.tile(y[108:120], 2)
    assert np.abs(found - y[120:]).mean() < 0.6 * np.abs(naive - y[120:]).mean()


@pytest.mark.parametrize("has_dates", [True, False])
@pytest.mark.parametrize("n_years", [2, 3])
def test_two_years_show_a_season(n_years, has_dates):
    y = dated(np.tile(YEAR, n_years), "MS")
    assert_close(forecast(y if has_dates else y.reset_index(drop=True), FH[:12]), YEAR, 5)


def test_new_series_leave_an_old_one_alone():
    old = dated(np.tile(YEAR, 5) + noise(60), "MS")
    new = {
        name: dated(50 + 5 * noise(9, seed=n), "MS", "2024-04-01") for n, name in enumerate("ab")
    }
    joined = forecast(panel(old=old, **new), FH[:12])
    assert_close(joined.loc["old"].y, forecast(old, FH[:12]), 1)
    assert_close(joined.loc["old"].y, YEAR, 5)
    assert_close(joined.loc["a"].y, 50, 10)


def test_panels_have_their_own_units_and_ends():
    b = trending().to_frame().assign(z=lambda frame: -1e3 * frame.y)
    a = trending(seed=1).to_frame().assign(z=5.0)
    found = forecast(pd.concat({"b": b[:400], "a": a[:300]}, names=["unit", "day"]))
    assert found.index.names == ["unit", "day"]
    assert found.loc["a"].index.equals(a.index[300:324])
    assert_close(found.loc["a"], a[300:324], 0.5)
    assert_close(found.loc["b"] / [1, 1e3], b[400:] / [1, 1e3], 0.5)


def hourly_load():
    return dated(1000 + 200 * np.sin(2 * np.pi * np.arange(1024) / 24) + 20 * noise(1024), "h")


@pytest.mark.parametrize(
    ("place", "value"), [(500, 3e5), (990, 1e30), (999, 3e5), (0, -3e5), (range(960, 970), -999)]
)
def test_a_spike_is_a_missing_value(place, value):
    y = hourly_load()
    model = TS2VecForecaster().fit(y[:1000].mask(np.isin(np.arange(1000), place), value), fh=FH)
    assert np.abs(model.predict() - y[1000:]).mean() < 1.15 * np.abs(20 * noise(1024)[1000:]).mean()
    assert 50 < widths(model, [0.9]).mean() < 100


def test_a_young_series_is_not_judged_by_lags_that_it_lacks():
    y = hourly_load()
    found = forecast(panel(old=y[:1000], young=y[940:1000])).loc["young"].y
    assert np.abs(found - y[1000:]).mean() < 20


def test_a_new_level_and_fast_growth_are_no_spikes():
    moved = np.r_[100 + noise(90), 500 + noise(6)]
    assert_close(forecast(dated(moved), [1, 2]), 500, 60)
    for y in moved, 2.0 ** np.arange(12):
        assert_close(without_spikes(y), y, 0)


def promoted_sales(seed=0, length=392, effect=20):
    days = pd.date_range("2023-01-02", periods=length)
    saturday = days.day_of_week == 5
    X = pd.DataFrame({"promotion": 1.0 * (saturday & (noise(length, seed=seed + 50) > 0))}, days)
    y = 100 + 80 * saturday + effect * X.promotion + 3 * noise(length, seed=seed)
    return y.rename("y"), X


@pytest.mark.parametrize("spoilt", [None, "y", "X"])
def test_a_promotion_is_told_from_its_weekday(spoilt):
    y, X = promoted_sales()
    past, past_X = y[:364].copy(), X[:364].copy()
    if spoilt:
        (past if spoilt == "y" else past_X).iloc[201] = 3e5
    model = TS2VecForecaster().fit(past, past_X, np.arange(1, 29))
    assert model.effects_.loc["promotion", "y"] == pytest.approx(20, abs=2)
    assert np.abs(model.predict(X=X[364:]) - y[364:]).mean() < 3


def test_a_rare_promotion_is_no_spike_but_a_mistyped_one_is():
    X = pd.DataFrame({"promotion": 1.0 * np.isin(np.arange(400), [30, 111, 250, 333])})
    y = 100 + 500 * X.promotion + noise(400)
    X.iloc[70] = 3e5
    assert TS2VecForecaster().fit(y, X).effects_.iloc[0, 0] == pytest.approx(500, abs=2)


def test_a_product_that_was_never_promoted_borrows_the_effect():
    ys, Xs = zip(*(promoted_sales(seed, 70) for seed in range(6)), strict=True)
    ys, Xs = dict(zip("abcdef", ys, strict=True)), dict(zip("abcdef", Xs, strict=True))
    ys["a"], Xs["a"] = 10 * promoted_sales(0, 70, effect=0)[0], 0 * Xs["a"]
    effects = TS2VecForecaster().fit(panel(**ys), pd.concat(Xs)).effects_.y
    assert effects["a", "promotion"] == pytest.approx(200, rel=0.2)


@pytest.mark.parametrize("wobble", [1e-6 * noise(100, seed=1), 0.01 * (np.arange(100) == 40), 0])
def test_a_nearly_constant_regressor_does_no_harm(wobble):
    y = dated(100 + noise(100))
    X = pd.DataFrame(
        {"price": np.r_[np.full(100, 9.99) + wobble, 12, 5]}, dated(np.ones(102)).index
    )
    assert_close(forecast(y, [1, 2], X), 100, 2)


def test_regressors_follow_their_names_and_must_be_known():
    y = trending()
    X = pd.DataFrame({"promotion": 1.0 * (noise(424, seed=3) > 1), "idle": 2.0}, y.index)
    y += 20 * X.promotion
    model = TS2VecForecaster().fit(y[:400], X[:400])
    assert_close(model.predict(FH, X[400:][["idle", "promotion"]]), y[400:], 0.5)
    for future in None, X[400:] * np.nan, X[400:].assign(promotion=np.nan):
        with pytest.raises(ValueError, match="needs X at 2021-02-04.*'promotion'"):
            model.predict(FH, future)


def test_intervals_cover_what_they_claim():
    walks = noise(130, 200).cumsum(0) * np.arange(1, 201)
    model = TS2VecForecaster().fit(pd.DataFrame(walks[:100]), fh=np.arange(1, 11))
    bounds = model.predict_interval(np.arange(1, 31), coverage=0.8).to_numpy()
    lower, upper = bounds[:, 0::2], bounds[:, 1::2]
    assert np.mean((lower < walks[100:]) & (walks[100:] < upper)) == pytest.approx(0.8, abs=0.07)
    assert (np.diff((upper - lower)[[0, 9, 29]], axis=0) > 0).all()


def test_lone_short_series_have_honest_intervals():
    inside = []
    for walk in 100 + noise(60, 26).cumsum(1):
        bounds = TS2VecForecaster().fit(pd.Series(walk[:20])).predict_interval(FH[:6]).to_numpy()
        inside.append((bounds[:, 0] < walk[20:]) & (walk[20:] < bounds[:, 1]))
    assert np.mean(inside) == pytest.approx(0.9, abs=0.06)


def test_intervals_grow_with_coverage_even_for_one_value():
    y = panel(old=dated(100 + noise(36), "MS"), new=dated([40.0], "MS", "2022-12-01"))
    found = widths(TS2VecForecaster().fit(y), [0.9, 0.95, 0.99, 0.999], [1])
    assert (found[:, 1:] > 1.05 * found[:, :-1]).all()
    assert 2 < found[0, 0] < 6
    assert 8 < found[1, 0] < 80
    assert widths(TS2VecForecaster().fit(y.replace(40, 0)), [0.9], [1])[1, 0] > 8


values = st.floats(-1e6, 1e6).map(lambda value: round(value, 3))


@settings(max_examples=40)
@given(
    st.lists(values | st.sampled_from([0.0, 1.0, np.nan]), max_size=40),
    values,
    st.sampled_from([np.abs, np.positive, lambda y: np.abs(y) + 1]),
)
def test_quantiles_are_in_order_and_keep_the_sign(history, last, signed):
    y = dated(signed([*history, last]), "QS")
    found = TS2VecForecaster().fit(y).predict_quantiles([1, 9], alpha=[1e-4, 0.1, 0.5, 0.6, 0.9999])
    assert np.isfinite(found).all(axis=None)
    assert (np.diff(found, axis=1) >= 0).all()
    assert y.min() < 0 or (found >= 0).all(axis=None)
    assert y.min() <= 0 or (found > 0).all(axis=None)


@settings(max_examples=10)
@given(st.integers(0, 99), st.integers(-40, 40))
def test_forecasts_do_not_depend_on_the_unit(seed, power):
    y = dated(np.tile(YEAR, 4) + 5 * noise(48, seed=seed).cumsum(), "MS")
    assert_close(forecast(y * 10.0**power) / 10.0**power, forecast(y), 0.01)


def test_a_panel_teaches_what_one_series_cannot(monkeypatch):
    monkeypatch.setattr(fitting, "ORIGINS_A_STEP", 10)
    monkeypatch.setattr(fitting, "MOST_STEPS", 300)
    t = np.arange(33)[:, None] - np.random.default_rng(0).uniform(10, 45, 150)
    y = pd.DataFrame(1 + 100 / (1 + np.exp(-t / 2)) + 0.1 * noise(33, 150))  # products take off
    adapted = np.abs(forecast(y[:30], [1, 2, 3]) - y[30:]).mean(axis=None)
    monkeypatch.setattr(fitting, "MOST_STEPS", 0)
    assert adapted < 0.5 * np.abs(forecast(y[:30], [1, 2, 3]) - y[30:]).mean(axis=None)


def test_a_regressor_sees_the_embedding():
    chaos = [0.3]
    for _ in range(900):  # the logistic map, which no linear model can follow
        chaos.append(3.9 * chaos[-1] * (1 - chaos[-1]))
    y, errors = np.array(chaos), []
    for transformer in "drop", small(output_dims=48, hidden_dims=16, context=16):
        model = TS2VecForecaster(transformer, Ridge()).fit(pd.Series(y[:800]), fh=[1]).model_
        found = model.forecast([y[:end] for end in range(800, 901)], 1, [0.5]).ravel()
        errors.append(np.mean((found - y[800:]) ** 2))
    assert errors[1] < 0.6 * errors[0]


def test_other_regressors_and_frozen_encoders():
    y, encoder = trending(), small(context=8).fit(noise(8, 30))
    model = TS2VecForecaster(FrozenEstimator(encoder), SVR()).fit(y[:400], fh=[1, 2, 3])
    assert_close(model.model_.embedding.model.weights.flat, encoder.model_.weights.flat, 0)
    assert_close(model.predict(FH[:6]), y[400:406], 1.5)


def test_the_default_encoder_leaves_input_and_global_state_alone():
    y = trending()[:400]
    before = y.copy(), torch.get_rng_state(), pretrained_weights().copy()
    with torch.no_grad(), torch.autocast("cpu"):
        found = forecast(y, transformer=None, random_state=0)
    assert_close(found, trending()[400:], 0.4)
    assert_close(found, forecast(y, transformer=None, random_state=0), 0)
    for old, new in zip(before, (y, torch.get_rng_state(), pretrained_weights()), strict=True):
        assert_close(old, new, 0)


def test_nested_parameters_need_an_encoder():
    model = TS2VecForecaster().set_params(transformer=None, transformer__context=9)
    assert (model.transformer.context, model.transformer.max_iter) == (9, 0)
    with pytest.raises(ValueError, match="transformer=None"):
        TS2VecForecaster().set_params(transformer__context=9)


def test_pretraining_is_seeded_and_suits_the_network():
    weights = pretrain(4)
    assert weights.shape == pretrained_weights().shape
    assert np.isfinite(weights).all()
    assert_close(weights, pretrain(4), 0)


@pytest.mark.parametrize("setting", [torch.inference_mode, lambda: torch.autocast("cpu")])
def test_the_callers_torch_settings_change_nothing(setting):
    y = pd.Series(np.sin(np.arange(700) / 3) + 0.1 * noise(700))
    expected = TS2VecForecaster().fit(y).predict([1, 2])
    with setting():
        assert_close(TS2VecForecaster().fit(y).predict([1, 2]), expected, 0)
