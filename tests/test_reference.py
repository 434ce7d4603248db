"""Parity with the authors' code, given the same weights."""

import pickle

import numpy as np
import pytest
import torch

from skts2vec import TS2VecTransformer
from tests.helpers import assert_close, noise, peer_and_ours

NARROW = {"output_dims": 10, "hidden_dims": 6}


@pytest.mark.parametrize("length", [1, 2, 37, 1100, 8300])
def test_outputs_match_at_full_size(length):
    peer, ours = peer_and_ours(2)
    X = noise(2, length, 2).astype(np.float32)
    expected = peer.encode(X)
    assert_close(ours.encode(X), expected)
    assert_close(ours.transform(X), expected.max(1))
    assert_close(ours.set_params(pooling="mean").transform(X), expected.mean(1))
    assert_close(ours.set_params(pooling="last").transform(X), expected[:, -1])


def test_encoder_is_a_plain_module_and_gaps_match():
    peer, ours = peer_and_ours(2, depth=3, **NARROW)
    X = noise(3, 50, 2).astype(np.float32)
    X[0, 10:20] = np.nan
    output = ours.encoder_(torch.tensor(X))
    assert_close(output.detach(), peer.encode(X))
    assert_close(ours.encode(X, mask_last=True), peer.encode(X, mask="mask_last"))
    output.sum().backward()
    assert all(p.grad.abs().sum() > 0 for p in ours.encoder_.parameters())


@pytest.mark.parametrize("window", [1, 2, 3, 8, 13, 90, "multiscale"])
def test_pooling_windows_match(window):
    peer, ours = peer_and_ours(1, depth=3, **NARROW)
    X = noise(2, 40, 1).astype(np.float32)
    ours.set_params(warm_start=True, max_iter=0).fit(X)  # fixes the number of scales
    assert_close(ours.encode(X, window=window), peer.encode(X, encoding_window=window))


@pytest.mark.parametrize("mask_last", [False, True])
@pytest.mark.parametrize(
    ("depth", "context"),
    [(10, 200), (0, 5), (1, 0), (2, 1), (3, 7), (3, 16), (3, 100), (6, 33), (12, 64)],
)
def test_causal_output_is_the_peers_sliding_inference(depth, context, mask_last):
    peer, ours = peer_and_ours(2, {"context": context}, depth=depth, **NARROW)
    X = noise(1, context + 30, 2).astype(np.float32)
    mask = "mask_last" if mask_last else None
    expected = peer.encode(
        X, mask, causal=True, sliding_length=1, sliding_padding=context, batch_size=64
    )
    assert_close(ours.encode(X, causal=True, mask_last=mask_last), expected)


def test_a_checkpoint_file_loads(tmp_path):
    peer, ours = peer_and_ours(1, depth=2, **NARROW)
    peer.save(tmp_path / "peer.pkl")
    X = noise(2, 20)
    loaded = TS2VecTransformer.from_reference(tmp_path / "peer.pkl")
    assert (loaded.scale, loaded.depth, loaded.n_channels_in_) == (None, 2, 1)
    assert_close(loaded.transform(X), ours.transform(X))


class Touches:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def test_a_checkpoint_runs_no_code(tmp_path):
    (tmp_path / "bad.pkl").write_bytes(pickle.dumps(Touches(tmp_path / "ran"), protocol=2))
    for checkpoint in tmp_path / "bad.pkl", {"weight": torch.ones(2)}:
        with pytest.raises(ValueError, match="not a checkpoint"):
            TS2VecTransformer.from_reference(checkpoint)
    assert not (tmp_path / "ran").exists()
