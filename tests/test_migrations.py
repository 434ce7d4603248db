"""What 0.1.0 stored opens whole. Every later release must pass this, with the files unchanged."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest

from skts2vec import TS2VecTransformer
from tests.helpers import assert_close, long_frame

FOLDER = Path(__file__).parent / "data"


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
