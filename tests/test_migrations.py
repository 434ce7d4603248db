"""What each release stored opens whole. Later ones must pass this, with the files unchanged."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from skts2vec import TS2VecAnomalyDetector, TS2VecClassifier, TS2VecRegressor, TS2VecTransformer
from skts2vec.sktime import TS2VecForecaster
from tests.helpers import assert_close, long_frame

FOLDER = Path(__file__).parent / "data"

X = np.sin(np.arange(480.0) ** 1.3).reshape(12, 2, 20)
hours = pd.date_range("2026-03-22", periods=203, freq="h", tz="Europe/Paris")
recording = pd.DataFrame(X.reshape(-1, 2)[:200].cumsum(0), hours[:200], ["a", "b"])
FORMAT_2 = {
    "transformer": (TS2VecTransformer, lambda m: m.transform(X[:2])),
    "timestamps": (TS2VecTransformer, lambda m: m.transform(recording[["a"]][150:])),
    "classifier": (TS2VecClassifier, lambda m: m.predict_proba(-X)),
    "regressor": (TS2VecRegressor, lambda m: m.predict(-X)),
    "detector": (TS2VecAnomalyDetector, lambda m: m.decision_function(recording[150:])),
    "forecaster": (
        TS2VecForecaster,
        lambda m: m.predict_interval([1, 3], pd.DataFrame({"on": 1.0}, hours[200:])),
    ),
}


def old_pickle(name):
    """Give the model, an input, and what 0.1.0 made of it."""
    content = joblib.load(FOLDER / "pickles_0.1" / f"{name}.joblib")
    return content["model"], content["X"], content["expected"]


def test_format_1_opens_whole():
    expected = np.load(FOLDER / "format_1.npz")
    model = TS2VecTransformer.load(FOLDER / "format_1.safetensors", device="cpu")
    X = long_frame(expected["X"])
    assert (model.n_iter_, model.pooling, model.channel_names_in_) == (5, "rich", ("x", "y"))
    assert (model.init, model.standardize) == ("random", False)
    assert_close(model.transform(X), expected["features"], 1e-3)
    assert_close(model.encode(X, causal=True, window="multiscale"), expected["causal"])
    assert_close(model.set_params(warm_start=True).fit(X).loss_curve_, expected["loss_curve"], 1e-4)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("pipeline", "predict"),
        ("pipeline_rich", "predict"),
        ("pipeline_series", "predict"),
        ("pipeline_unscaled", "predict"),
        ("adapter", "transform"),
        ("feature_stream", "update"),
    ],
)
def test_pickles_give_the_same_outputs(name, method):
    model, X, expected = old_pickle(name)
    again = pickle.dumps(model)
    assert b"Retired" not in again
    for own in model, pickle.loads(again):
        assert_close(getattr(own, method)(X), expected, 1e-4)


@pytest.mark.parametrize("name", FORMAT_2)
def test_format_2_opens_whole(name):
    kind, compute = FORMAT_2[name]
    model = kind.load(FOLDER / "format_2" / f"{name}.safetensors", device="cpu")
    assert_close(compute(model), np.load(FOLDER / "format_2" / "expected.npz")[name], 2e-3)
