import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skts2vec import TS2VecTransformer
from tests.helpers import assert_close, noise


@pytest.mark.parametrize("mask_last", [False, True])
def test_the_first_columns_are_the_windows_own_values(mask_last):
    x = pd.Series(noise(40)).mask(np.arange(40) % 9 == 4)
    model = TS2VecTransformer(level="timestamp", context=5, scale=None, max_iter=0).fit(x)
    lags = pd.concat([x.shift(lag) for lag in range(6)], axis=1)
    lags[0] = np.nan if mask_last else x
    level = lags.mean(axis=1).fillna(0)
    bins = lags.sub(level, axis=0).fillna(0)
    expected = np.column_stack([bins[0] + level, level, bins.iloc[:, 1:]])
    assert_close(model.encode(x, causal=True, mask_last=mask_last)[0, :, :7], expected)


@given(st.integers(0, 250), st.integers(1, 3), st.integers(2, 290))
def test_rows_stream_and_never_see_the_future(context, n_channels, cut):
    X = noise(300, n_channels).cumsum(0)
    X[50:70, 0] = np.nan
    model = TS2VecTransformer(level="timestamp", context=context, max_iter=0).fit(X[:100])
    expected, stream = model.transform(X), model.stream()
    rows = [stream.update(part) for part in (X[:cut], X[cut : cut + 1], X[cut + 1 :])]
    np.testing.assert_allclose(np.vstack(rows), expected, rtol=1e-3, atol=1e-3)


def test_ridge_follows_a_level_that_training_never_saw():
    t = np.arange(1600)
    x = np.sin(2 * np.pi * t / 24) + 0.1 * noise(1600).cumsum() + 8 * ((t - 1000) / 600).clip(0)
    rows = TS2VecTransformer(level="timestamp").fit(x[:1000, None]).transform(x[:, None])
    ridge = Ridge().fit(rows[200:999], x[201:1000])
    assert np.square(ridge.predict(rows[1000:-1]) - x[1001:]).mean() < np.square(np.diff(x)).mean()


def test_an_isolation_forest_finds_a_short_burst():
    X = np.sin(np.arange(1500) / 4)[:, None] + 0.05 * noise(1500, 1)
    X[1200:1206] += 0.6 * noise(6, 1, seed=1)
    pipeline = make_pipeline(TS2VecTransformer(level="timestamp"), IsolationForest(random_state=0))
    assert 1200 <= 1000 + pipeline.fit(X[:1000]).score_samples(X)[1000:].argmin() < 1210
