import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from ts2vec import TS2Vec

from skts2vec import TS2VecTransformer

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("SKTS2VEC_DATA", ROOT.parent / "shared" / "data"))
POOLINGS = "max", "mean", "last", "rich"


def small(**params):
    """A tiny encoder from random weights. Its output is raw, so that tolerances are absolute."""
    defaults = {"output_dims": 12, "hidden_dims": 8, "depth": 3, "max_iter": 3, "random_state": 0}
    return TS2VecTransformer(**defaults | {"device": "cpu", "standardize": False} | params)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def waves(n=24, length=40, seed=0):
    """Two classes of noisy sines, told apart by their frequency."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    phase = np.arange(length) * np.where(y, 1.2, 0.3)[:, None] + rng.uniform(0, 6, (n, 1))
    return (np.sin(phase) + 0.05 * rng.normal(size=phase.shape))[:, None], y


def long_frame(X, ids=None):
    """Turn `(series, channels, time)` into sktime's pd-multiindex."""
    n, channels, length = X.shape
    ids = range(n) if ids is None else ids
    index = pd.MultiIndex.from_product([ids, range(length)], names=["unit", "time"])
    return pd.DataFrame(X.swapaxes(1, 2).reshape(-1, channels), index, list("xyzuvw")[:channels])


def peer_and_ours(n_channels, params=None, **sizes):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        peer = TS2Vec(n_channels, device="cpu", batch_size=8, **sizes)
    settings = {"layout": "channels_last", "device": "cpu"} | (params or {})
    return peer, TS2VecTransformer.from_reference(peer.net.state_dict(), **settings)


def assert_close(actual, expected, atol=1e-5):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol)


def run_python(code):
    """Run code in a fresh process and give what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def signal(length, seed=0):
    """A noisy sine, as `(time, 1)`."""
    return np.sin(np.arange(length)[:, None] / 4 + seed) + 0.05 * noise(length, 1, seed=seed)


def hourly_traffic(n_weeks, zone=None, start="2024-01-01", seed=0):
    """Requests that peak each day, and less so at the weekend."""
    times = pd.date_range(start, periods=168 * n_weeks, freq="h", tz=zone)
    busy = np.exp(-(((times.hour - 13) / 4) ** 2)) * np.where(times.day_of_week < 5, 100, 30)
    return pd.Series(50 + busy + 3 * noise(len(times), seed=seed), times)
