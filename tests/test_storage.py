import json
import os
import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import safetensors.numpy
import skops.io
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skts2vec import TS2VecAnomalyDetector, TS2VecTransformer
from skts2vec.sktime import TS2VecForecaster
from tests.helpers import assert_close, long_frame, noise, small, waves

FORMAT_1 = Path(__file__).parent / "data" / "format_1.safetensors"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize(
    ("params", "X"),
    [
        ({"pooling": "rich", "differences": True}, long_frame(noise(6, 2, 20))),
        ({"scale": "series", "depth": np.int64(2)}, pd.DataFrame(noise(9, 20)).add_prefix("t")),
        ({"level": "timestamp", "random_state": np.random.RandomState(1)}, noise(50, 2)),
    ],
)
def test_saving_loses_nothing_and_training_goes_on(path, params, X):
    model = small(max_iter=5, warm_start=True, **params).set_output(transform="pandas").fit(X)
    model.save(path)
    loaded = TS2VecTransformer.load(path, device="cpu")
    assert vars(loaded).keys() == vars(model).keys()
    assert joblib.hash(loaded.random_state) == joblib.hash(model.random_state)
    pd.testing.assert_frame_equal(loaded.transform(X), model.transform(X), check_exact=True)
    pd.testing.assert_frame_equal(loaded.fit_transform(X), model.fit_transform(X), check_exact=True)
    assert loaded.loss_curve_ == model.loss_curve_
    assert loaded.n_iter_ == 10


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        small().fit(noise(4, 9)).save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize("size", [0, 5, 20, 300, -1])
def test_a_truncated_file(path, size):
    path.write_bytes(FORMAT_1.read_bytes()[:size])
    with pytest.raises(ValueError, match="is truncated"):
        TS2VecTransformer.load(path)


@pytest.mark.parametrize(
    "content",
    [
        b"a,b\n1,2\n3,4\n",
        b"hello",
        pickle.dumps(list(range(99))),
        safetensors.numpy.save({"w": np.ones(2)}),
    ],
)
def test_a_foreign_file(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a skts2vec model"):
        TS2VecTransformer.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=3), "version 3.*newer"),
        (lambda m: m["encoder"].update(depth=10**9), "1,000,000,000.*limit"),
        (lambda m: m["encoder"].update(hidden_dims=16_000), "damaged"),
        (lambda m: m["params"].update(context=10**12), "context.*limit"),
        (lambda m: m.pop("scaling"), "damaged"),
    ],
)
def test_a_file_with_other_metadata(path, change, message):
    with safetensors.safe_open(FORMAT_1, "numpy") as file:
        metadata = json.loads(file.metadata()["skts2vec"])
    change(metadata)
    safetensors.numpy.save_file(
        safetensors.numpy.load_file(FORMAT_1), path, {"skts2vec": json.dumps(metadata)}
    )
    with pytest.raises(ValueError, match=message):
        TS2VecTransformer.load(path)


def test_joblib_round_trips(path):
    (X, y), recording = waves(), noise(200, 1)
    for model, method, argument in [
        (make_pipeline(small(), SVC()).fit(X, y), "decision_function", X),
        (TS2VecAnomalyDetector(small(context=8)).fit(recording), "score_samples", recording),
        (TS2VecForecaster(small(context=8)).fit(pd.DataFrame(recording)), "predict", [1, 5]),
    ]:
        joblib.dump(model, path)
        loaded = joblib.load(path, mmap_mode="r")
        assert_close(getattr(loaded, method)(argument), getattr(model, method)(argument))


def test_skops_round_trip():
    X = noise(6, 2, 20)
    model = small(pooling="rich").fit(X)
    content = skops.io.dumps(model)
    types = skops.io.get_untrusted_types(data=content)
    assert types == ["skts2vec.transformer.TS2VecTransformer"]
    assert_close(skops.io.loads(content, trusted=types).transform(X), model.transform(X), 0)


@pytest.mark.parametrize(
    "params",
    [
        {"pooling": "max", "differences": True, "standardize": True},
        {"pooling": "mean", "scale": None, "layout": "channels_last"},
        {"pooling": "last", "scale": "series", "multiview": True},
        {"pooling": "rich", "scale": "series", "differences": True},
    ],
)
def test_onnx_matches_at_any_length_with_gaps(tmp_path, params):
    def arranged(X):
        return X.swapaxes(1, 2) if "layout" in params else X

    level = 1e9 if params.get("scale", True) else 0
    model = small(depth=2, **params).fit(arranged(noise(6, 2, 30) + level))
    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    X = noise(5, 2, 77, seed=1) + level
    X[0, :, :5] = X[1, :, 60:] = X[2, :, 9:20] = X[2, 0, 30] = X[3] = X[4, 1] = np.nan
    for part in map(arranged, (X, X[1:2, :, :1], X[:2, :, :12])):
        assert_close(session.run(None, {"X": part})[0], model.transform(part), 1e-4)


def test_any_flipped_bit_or_zeroed_end_is_refused(path):
    small(pooling="rich").fit(noise(4, 9)).save(path)
    content, rng = path.read_bytes(), np.random.default_rng(0)
    header = 8 + int.from_bytes(content[:8], "little")
    damaged = [content[:-512] + bytes(512)]
    for place in [
        *range(160),
        *rng.integers(header, size=300),
        *rng.integers(len(content), size=50),
    ]:
        flipped = bytearray(content)
        flipped[place] ^= 1 << rng.integers(8)
        damaged.append(flipped)
    for bad in damaged:
        path.write_bytes(bad)
        with pytest.raises(ValueError, match="damaged"):
            TS2VecTransformer.load(path)


def test_whatever_save_writes_load_opens(path):
    model = small(random_state=np.random.RandomState(np.random.PCG64(0))).fit(noise(4, 9))
    model.save(path)
    with pytest.raises(ValueError, match="context"):
        model.set_params(context=10**6).save(path)
    assert TS2VecTransformer.load(path).random_state.rand() == model.random_state.rand()


def test_what_is_saved_is_what_computes(path):
    X = noise(4, 9)
    model = small().fit(X).set_params(scale="series", depth=1, pooling="mean")
    model.save(path)
    loaded = TS2VecTransformer.load(path)
    assert (loaded.scale, loaded.depth, loaded.pooling) == ("channel", 3, "mean")
    assert_close(loaded.transform(X), model.transform(X), 0)


def test_saving_keeps_the_mode_and_names_the_target(path):
    model = small().fit(noise(4, 9))
    path.touch(0o600)
    model.save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileNotFoundError, match="absent.model.safetensors"):
        model.save(path.parent / "absent" / path.name)


def test_the_training_state_can_be_left_out(path):
    X = noise(8, 20)
    TS2VecTransformer().fit(X).save(path)
    assert path.stat().st_size < 2.8e6
    model = TS2VecTransformer(init="random", max_iter=2).fit(X)
    model.save(path, training_state=False)
    assert path.stat().st_size < 2.8e6
    loaded = TS2VecTransformer.load(path)
    assert_close(loaded.transform(X), model.transform(X), 0)
    assert loaded.set_params(warm_start=True).fit(X).n_iter_ == 4


def test_a_pickle_names_only_public_classes():
    recording = pd.DataFrame(noise(60, 2), pd.date_range("2026", periods=60), ["is", "<b>of</b>"])
    model = small(level="timestamp", context=4).fit(recording[:50])
    stream = model.stream()
    stream.update(recording[50:])
    for stored, name in (model, b"skts2vec.transformer"), (stream, b"skts2vec.stream"):
        assert set(re.findall(rb"skts2vec(?:\.[a-z_]+)+", pickle.dumps(stored))) == {name}
    assert pickle.loads(pickle.dumps(model)).channel_names_in_ == ("is", "<b>of</b>")


@pytest.mark.parametrize("pooling", ["max", "rich"])
def test_onnx_of_the_default_model_is_whole_and_private(tmp_path, pooling):
    X = noise(9, 3, 12)
    model = TS2VecTransformer(pooling=pooling).fit(X)
    model.export_onnx(tmp_path / "model.onnx")
    X[0, 1, 5], X[1, 2], X[2, :, 9:] = 1e30, np.nan, np.nan
    (features,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": X})
    np.testing.assert_allclose(features, model.transform(X), rtol=1e-2, atol=1e-2)
    assert b".py" not in (tmp_path / "model.onnx").read_bytes()
    assert onnx.load(tmp_path / "model.onnx").opset_import[0].version == 20
