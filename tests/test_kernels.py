"""Each fast path against the plain model."""

import pickle
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from skts2vec import TS2VecTransformer
from skts2vec.data.inputs import Preparation
from skts2vec.data.panel import Panel
from skts2vec.inference.engine import Engine, FusedEngine, map_in_threads
from skts2vec.inference.pieces import cut_series, timestamp_features
from skts2vec.inference.pooling import pool_series
from skts2vec.inference.rich import RichPooling
from skts2vec.model import kernels
from skts2vec.model.network import EncoderConfig
from skts2vec.model.weights import Weights, plain_encoder
from tests.helpers import ROOT, assert_close, noise, run_python

SIZES = st.tuples(st.sampled_from([3, 64, 70]), st.sampled_from([5, 64, 130]), st.integers(0, 6))
LENGTHS = st.lists(st.integers(1, 50), min_size=1, max_size=5)


def gappy_inputs(lengths, n_channels):
    series = [noise(length, n_channels, seed=length) for length in lengths]
    for values in series:
        values[3::7, 0] = values[10:13] = np.nan
    return series, Preparation((), n_channels).causal(Panel.of(series))


def engines(weights):
    return FusedEngine(weights), Engine(weights, torch.device("cpu"))


def test_gelu_is_exact_to_float32():
    x = np.r_[np.linspace(-9, 9, 64 * 500 - 2), -1e15, 1e15].astype(np.float32).reshape(-1, 64)
    out = np.empty_like(x)
    kernels.gelu(x, out)
    expected = torch.nn.functional.gelu(torch.tensor(x).double())
    np.testing.assert_allclose(out, expected, rtol=1e-7, atol=3e-7)


@given(SIZES, LENGTHS)
def test_both_engines_equal_the_plain_model(sizes, lengths):
    weights = Weights.random(EncoderConfig(2, *sizes), np.random.default_rng(0))
    plain, (series, inputs) = (
        plain_encoder(weights.config, weights.tensor()),
        gappy_inputs(lengths, 2),
    )
    for engine in engines(weights):
        chunks = list(timestamp_features(engine, inputs, cut_series(weights.config, inputs)))
        assert len(chunks) == len(series)
        for number, _, features in chunks:
            assert_close(features, plain(torch.tensor(series[number][None]).float())[0].detach())


@given(SIZES, LENGTHS, st.sampled_from([1, 5]))
def test_the_statistics_kernel_equals_their_plain_definition(sizes, lengths, n_lanes):
    weights = Weights.random(EncoderConfig(1, *sizes), np.random.default_rng(0))
    _, inputs = gappy_inputs([*lengths, 60], n_lanes)
    pooling = RichPooling.fit(FusedEngine(weights), inputs, 60)
    fused, plain = np.empty((2, len(lengths) + 1, pooling.width), np.float32)
    for engine, out in zip(engines(weights), (fused, plain), strict=True):
        pool_series(engine, inputs, pooling, out)
    assert_close(fused, plain, 5e-3)  # ramps and roots magnify rounding
    assert np.median(np.abs(fused - plain)) < 1e-5


def test_the_plain_blocks_can_be_called_hooked_and_trained():
    X = noise(8, 30)
    model = TS2VecTransformer(12, hidden_dims=8, depth=2, max_iter=0, scale=None).fit(X)
    x, seen = torch.tensor(X[:, :, None]).float(), []
    model.encoder_.blocks[1].register_forward_hook(
        lambda _, inputs, out: seen.append((inputs, out))
    )
    model.encoder_(x).square().mean().backward()
    (h, _), out = seen[0]
    block = model.encoder_.blocks[1]
    assert_close(block(h).detach(), out.detach())
    assert (block.conv1(h) != torch.conv1d(h, block.conv1.weight[..., 1:2], block.conv1.bias)).any()

    before = model.encode(X)
    torch.optim.SGD(model.encoder_.parameters(), lr=0.5).step()
    assert_close(model.encode(X), model.encoder_(x).detach())
    assert np.abs(model.encode(X) - before).max() > 0.01
    assert_close(pickle.loads(pickle.dumps(model)).encode(X), model.encode(X), 0)
    assert torch.nn.utils.parameters_to_vector(model.encoder_.parameters()).isfinite().all()


def test_threads_keep_order_and_pass_errors_on(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert list(map_in_threads(abs, range(0, -50, -1))) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        list(map_in_threads(lambda n: 1 / n, range(-20, 20)))


def test_a_zipped_install_with_narrow_vectors_and_no_cache_folder(tmp_path):
    archive = shutil.make_archive(tmp_path / "package", "zip", ROOT, "skts2vec")
    expected = TS2VecTransformer(max_iter=0, pooling="rich").fit_transform(noise(9, 20))
    np.save(tmp_path / "expected.npy", expected)
    code = f"""
        import os, sys
        os.environ.update(HOME="/dev/null", XDG_CACHE_HOME="/dev/null", NUMBA_CPU_NAME="generic")
        os.environ["NUMBA_CPU_FEATURES"] = ""
        sys.path.insert(0, {archive!r})
        import numpy as np, skts2vec
        from skts2vec.model.vectors import WIDTH
        X = np.random.default_rng(0).normal(size=(9, 20))
        found = skts2vec.TS2VecTransformer(max_iter=0, pooling="rich").fit_transform(X)
        error = np.abs(found - np.load({str(tmp_path / "expected.npy")!r}))
        print(".zip" in skts2vec.__file__, WIDTH, np.quantile(error, 0.99) < 0.01)
    """
    assert run_python(code).split() == ["True", "16", "True"]
