"""Where training starts: the shipped weights, random ones, or a saved model."""

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from pretraining.train import pretrain
from skts2vec import TS2VecTransformer
from skts2vec.storage.pretrained import FILE, pretrained
from tests.helpers import assert_close, noise, small, waves


def weights_of(model):
    return model.model_.weights.flat


def test_auto_is_pretrained_at_the_default_sizes_alone():
    X, shipped = noise(8, 20), pretrained().weights.flat
    assert len(FILE.read_bytes()) < 3e6
    assert_close(weights_of(TS2VecTransformer(max_iter=0).fit(X)), shipped, 0)
    adapted = TS2VecTransformer().fit(X)
    assert adapted.n_iter_ > 0
    assert 0 < np.abs(weights_of(adapted) - shipped).max() < 1e-3
    assert TS2VecTransformer(depth=2, max_iter=0).fit(X).encoder_.config.input_dims == 1


def test_a_model_owns_its_weights():
    before = pretrained().weights.flat.copy()
    with torch.no_grad():
        model = TS2VecTransformer(max_iter=0).fit(noise(8, 20))
        model.encoder_.projection.bias.zero_()
    assert not np.shares_memory(weights_of(model), pretrained().weights.flat)
    assert_close(pretrained().weights.flat, before, 0)


@pytest.mark.parametrize("level", ["series", "timestamp"])
@pytest.mark.parametrize("n_channels", [3, 40])
def test_every_channel_reaches_output_dims_columns(n_channels, level):
    X = noise(4, n_channels, 41)
    model = TS2VecTransformer(level=level, max_iter=1, context=8).fit(X)
    features = model.transform(X[:1])
    assert features.shape[1] == 320
    for channel in 0, n_channels - 1:
        changed = X[:1].copy()
        changed[:, channel] *= -2
        assert np.abs(model.transform(changed) - features).max() > 0.1


def test_each_channel_is_encoded_as_if_alone():
    X = noise(4, 3, 30)
    model = TS2VecTransformer(max_iter=0, differences=False)
    together = model.fit(X).encode(X)
    assert_close(together[..., 1::3], model.fit(X[:, 1]).encode(X[:, 1])[..., :107], 1e-4)


def test_a_saved_model_starts_a_search(tmp_path):
    X, y = waves()
    source = small(max_iter=20, differences=True).fit(X)
    source.save(tmp_path / "source")
    model = TS2VecTransformer(init=tmp_path / "source", max_iter=0, standardize=False)
    assert_close(clone(model).fit_transform(100 * X + 7), source.transform(X), 1e-4)
    search = GridSearchCV(
        make_pipeline(model, SVC()), {"ts2vectransformer__max_iter": [0, 2]}, cv=2
    )
    assert search.fit(X, y).best_score_ > 0.9

    model.set_params(max_iter=2).fit(X).save(tmp_path / "adapted")
    (tmp_path / "source").unlink()
    assert_close(TS2VecTransformer.load(tmp_path / "adapted").transform(X), model.transform(X), 0)


def test_a_start_that_does_not_suit_is_refused(tmp_path):
    small().fit(noise(4, 2, 9)).save(tmp_path / "two")
    for params, message in [
        ({"init": "pretraned"}, "init must be"),
        ({"init": "pretrained", "depth": 3}, "depth=10, not 3"),
        ({"init": tmp_path / "two"}, "takes 2 channels, but X has 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            TS2VecTransformer(**params).fit(noise(4, 3, 9))


def test_pretraining_resumes_exactly(tmp_path, monkeypatch):
    whole = pretrain(tmp_path / "whole", 4)
    monkeypatch.setattr("pretraining.train.STEPS_BETWEEN_SAVES", 2)
    monkeypatch.setattr("builtins.print", lambda *_, **__: 1 / 0)  # stops it after its first save
    with pytest.raises(ZeroDivisionError):
        pretrain(tmp_path / "broken", 4)
    monkeypatch.undo()
    assert_close(pretrain(tmp_path / "broken", 4).flat, whole.flat, 1e-7)
    assert np.abs(pretrain(tmp_path / "short", 1).flat - whole.flat).max() > 1e-6
