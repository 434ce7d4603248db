import gc
import pickle

import pytest
import torch

from skts2vec import TS2VecTransformer
from tests.helpers import POOLINGS, assert_close, noise, small

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
X = [noise(2, length, seed=length) for length in (150, 149, 60, 9)]


@pytest.mark.parametrize("pooling", POOLINGS)
def test_gpu_and_cpu_features_agree(pooling):
    model = TS2VecTransformer(
        max_iter=10, standardize=False, pooling=pooling, device="cuda", random_state=0
    ).fit(X)
    features, causal = model.transform(X), model.encode(X, causal=True)[0]
    moved = pickle.loads(pickle.dumps(model)).set_params(device="cpu")
    assert_close(moved.transform(X), features, 1e-3)
    assert_close(moved.encode(X, causal=True)[0], causal, 1e-3)


def test_gpu_training_follows_the_cpu():
    assert_close(small(device="cuda").fit(X).loss_curve_, small().fit(X).loss_curve_, 1e-3)


def test_repeated_fits_leak_no_memory():
    used = []
    for _ in range(3):
        small(device="cuda").fit(X)
        gc.collect()
        used.append(torch.cuda.memory_allocated())
    assert used[2] == used[1]
