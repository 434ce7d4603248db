"""Stored arrays, Dask clusters and limits."""

import os
import signal
import sys
import tracemalloc

import dask.array as da
import distributed
import joblib
import numpy as np
import pytest
import zarr
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skts2vec.core.fitted import FittedModel
from skts2vec.data import panel, stored
from tests.helpers import assert_close, noise, run_python, small, waves


@pytest.mark.parametrize("block_values", [50, 500])
@pytest.mark.parametrize("store", [zarr.array, da.from_array])
@pytest.mark.parametrize(
    ("shape", "params"),
    [
        ((9, 2, 40), {}),
        ((9, 40, 2), {"layout": "channels_last"}),
        ((9, 70), {}),
        ((300, 2), {"level": "timestamp", "context": 25, "differences": True}),
    ],
)
def test_stored_arrays_equal_loaded_ones(monkeypatch, block_values, store, shape, params):
    for module in panel, stored:
        monkeypatch.setattr(module, "BLOCK_VALUES", block_values)
    X = noise(*shape)
    X[2, ..., :9] = np.nan
    chunked = store(
        X,
        chunks=(
            shape[0] // 4 if "level" not in params else 11,
            *(max(1, n // 2) for n in shape[1:]),
        ),
    )
    model = small(max_iter=1, **params)
    assert_close(np.asarray(model.fit_transform(chunked)), model.fit_transform(X))


def test_a_memory_map_is_never_loaded_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(panel, "BLOCK_VALUES", 2**16)
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (8000, 20, 100))
    X[:] = noise(20, 100)
    small(depth=0, max_iter=2).fit_transform(X[:8])  # so that no lazy import is counted
    tracemalloc.start()
    try:
        small(depth=0, max_iter=2).fit_transform(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 3


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_a_dask_transform_is_lazy_and_holds_the_model_once(client):
    X = noise(40, 2, 30)
    model = small(pooling="rich").fit(X)
    lazy = model.transform(da.from_array(X, chunks=5))
    assert isinstance(lazy, da.Array)
    values = [getattr(node, "value", node) for node in dict(lazy.dask).values()]
    assert sum(isinstance(v, tuple) and isinstance(v[0], FittedModel) for v in values) == 1
    assert_close(lazy.compute(), model.transform(X), 1e-4)


def test_joblib_runs_on_the_cluster(client):
    X, y = waves()
    model = small().fit(X)
    search = GridSearchCV(make_pipeline(small(), SVC()), {"svc__C": [0.1, 10]}, cv=2)
    expected = model.transform(X), search.fit(X, y).cv_results_["mean_test_score"]
    with joblib.parallel_config("dask"), distributed.get_task_stream() as tasks:
        assert_close(model.set_params(n_jobs=2).transform(X), expected[0])
        assert_close(
            search.set_params(n_jobs=2).fit(X, y).cv_results_["mean_test_score"], expected[1]
        )
    assert tasks.data


def test_the_result_survives_a_killed_worker(client, tmp_path):
    def kill_once(block, block_id=None):
        if block_id[0] == 4 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGTERM)
        return block

    X = noise(40, 2, 30)
    model = small().fit(X)
    source = da.from_array(X, chunks=(5, 2, 30)).map_blocks(kill_once, meta=X[:0])
    before = set(client.run(os.getpid).values())
    assert_close(model.transform(source).compute(), model.transform(X))
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != before


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_absurd_requests_are_refused_under_a_memory_cap():
    code = """
        import resource, numpy as np, psutil
        from skts2vec import TS2VecTransformer
        X = np.random.default_rng(0).normal(size=(4, 1, 3000))
        model = TS2VecTransformer(max_iter=0, device="cpu").fit(X)
        cap = psutil.Process().memory_info().vms + 2**31
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        absurd = [{"depth": 10**6}, {"output_dims": 10**9}, {"context": 10**10}]
        absurd += [{"output_dims": 8000}]
        calls = [lambda p=p: TS2VecTransformer(device="cpu", **p).fit(X) for p in absurd]
        calls += [lambda: model.encode(np.broadcast_to(X[0], (100, 1, 3000)), window="multiscale")]
        for call in calls:
            try:
                call()
            except MemoryError as error:
                print(error)
    """
    lines = run_python(code).splitlines()
    expected = [
        "depth=1,000,000",
        "output_dims=1,000,000,000",
        "context=10,000,000,000",
        "Lower output_dims",
        "4.3 GiB",
    ]
    assert all(part in line for part, line in zip(expected, lines, strict=True))
