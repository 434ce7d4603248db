"""Devices, threads, forks, and the caller's torch settings."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import joblib
import pytest
import torch

from skts2vec import TS2VecTransformer
from skts2vec.core import limits
from skts2vec.model import devices
from tests.helpers import assert_close, noise, run_python, small


def test_the_public_interface_on_another_device():
    code = """
        import pickle, numpy as np
        from skts2vec import TS2VecTransformer
        from tests.helpers import POOLINGS, assert_close, noise, small
        from tests.pretend_device import counts, pretend_card

        X = [noise(2, length, seed=length) for length in (40, 39, 22, 5)]
        X[0][0, 7:12] = np.nan

        def results(device):
            for model in small(differences=True), TS2VecTransformer(max_iter=2, standardize=False):
                model.set_params(device=device, context=9, random_state=0).fit(X)
                model = pickle.loads(pickle.dumps(model))
                yield model.loss_curve_
                yield from (model.set_params(pooling=kind).transform(X) for kind in POOLINGS)
                yield from model.encode(X, window=3, mask_last=True)
                yield from model.encode(X, causal=True, mask_last=True)
                yield model.encode_segments(X, [(0, 3, 20)])
                yield model.stream().update([0.5, 1.0])

        expected = list(results("cpu"))
        with pretend_card():
            for found, wanted in zip(results("cuda"), expected, strict=True):
                assert_close(found, wanted, 0.01)
            waits = []
            for steps in 1, 20:
                counts.clear()
                small(device="cuda", max_iter=steps).fit(X)
                waits.append(counts["waits"])
            print(counts["launches"] > 1000, waits[0] == waits[1])
    """
    assert run_python(code).split() == ["True", "True"]


def test_the_other_estimators_on_another_device():
    code = """
        import pandas as pd
        from skts2vec import TS2VecAnomalyDetector, TS2VecClassifier
        from skts2vec.sktime import TS2VecForecaster
        from tests.helpers import assert_close, noise, small, waves
        from tests.pretend_device import counts, pretend_card

        def results(device):
            (X, y), recording = waves(), noise(150, 1)
            yield TS2VecClassifier(small(device=device), random_state=0).fit(X, y).predict_proba(X)
            inner = small(device=device, context=8)
            yield TS2VecAnomalyDetector(inner).fit(recording).score_samples(recording[::-1])
            yield TS2VecForecaster(inner).fit(pd.Series(noise(60))).predict([1, 2])

        expected = list(results("cpu"))
        with pretend_card():
            for found, wanted in zip(results("cuda"), expected, strict=True):
                assert_close(found, wanted, 0.02)
                print(counts.pop("launches") > 100)
    """
    assert run_python(code).split() == ["True"] * 3


@pytest.fixture
def card(monkeypatch):
    def install(capability, builds):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _=None: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", builds.split)

    return install


@pytest.mark.parametrize(
    ("capability", "builds", "expected"),
    [
        ((7, 0), "sm_75 sm_80 sm_100 compute_120", "cpu"),
        ((8, 9), "sm_75 sm_86 sm_90", "cuda"),
        ((13, 0), "sm_120 compute_120", "cuda"),
        ((12, 0), "sm_80 sm_90", "cpu"),
        ((9, 0), "gfx90a gfx942", "cuda"),
    ],
)
def test_auto_takes_only_a_card_that_torch_has_kernels_for(card, capability, builds, expected):
    card(capability, builds)
    assert devices.resolve_device("auto").type == expected


def test_mps_is_refused_where_it_drops_products(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.13.0"))
    monkeypatch.setattr(devices.platform, "mac_ver", lambda: ("14.6", (), "arm64"))
    with pytest.raises(ValueError, match="macOS 14"):
        devices.resolve_device("mps")
    monkeypatch.setattr(devices.platform, "mac_ver", lambda: ("15.1", (), "arm64"))
    assert devices.resolve_device("mps").type == "mps"


def test_loading_starts_no_device(monkeypatch, tmp_path):
    small().fit(noise(4, 9)).save(tmp_path / "model")
    for name in "is_available", "device_count", "current_device":
        monkeypatch.setattr(torch.cuda, name, None)
    assert TS2VecTransformer.load(tmp_path / "model", device="cuda").device == "cuda"


def test_memory_is_judged_where_the_work_runs(monkeypatch, tmp_path):
    (tmp_path / "memory.max").write_text(f"{2**26}\n")
    monkeypatch.setattr(limits, "CONTAINER_LIMITS", [tmp_path / "memory.max"])
    with pytest.raises(limits.TooLargeError, match="more memory"):
        TS2VecTransformer(init="random", device="cpu").fit(noise(8, 1000))
    card = SimpleNamespace(total_memory=2**30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    limits.require_memory(2**27, "Training", "", torch.device("cuda"))
    with pytest.raises(limits.TooLargeError):
        limits.require_memory(2**29, "Training", "", torch.device("cuda"))


@pytest.mark.parametrize(
    "setting",
    [
        lambda: torch.autocast("cpu"),
        lambda: torch.device("meta"),
        torch.inference_mode,
        lambda: joblib.parallel_config("multiprocessing"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_callers_settings_change_nothing(setting):
    X = noise(8, 2, 30)
    expected = small(pooling="rich").fit_transform(X)
    with setting():
        assert_close(small(pooling="rich", n_jobs=2).fit_transform(X), expected, 0)


def test_threads_share_a_freshly_loaded_model():
    X = noise(60, 2, 100)
    model = TS2VecTransformer(max_iter=0, pooling="rich").fit(X)
    loaded = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        for features in pool.map(loaded.transform, [X] * 4):
            assert_close(features, model.transform(X), 0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_worker_predicts_and_trains():
    code = """
        import multiprocessing, torch
        from skts2vec import TS2VecTransformer
        from tests.helpers import noise

        torch.set_num_threads(2)
        X = noise(40, 200)
        model = TS2VecTransformer(max_iter=2, device="cpu").fit(X)

        def work(_):
            return model.transform(X), model.fit(X).n_iter_

        expected = model.transform(X)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            features, n_steps = pool.apply_async(work, [0]).get(60)
        print((features == expected).all(), n_steps, torch.get_num_threads())
    """
    assert run_python(code).split() == ["True", "2", "2"]


def test_one_series_starts_no_workers(monkeypatch):
    monkeypatch.setattr("skts2vec.core.parallel.Parallel", None)
    assert small(n_jobs=8).fit(noise(4, 20)).transform(noise(1, 20)).shape == (1, 12)
