"""Time each interface on small, large and awkward inputs, with the default encoder."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sktime.datasets import load_gunpoint

from benchmarks.common import Results, random_walks, seconds, show
from skts2vec import TS2VecClassifier, TS2VecTransformer, as_panel
from skts2vec.sktime import TS2VecPanelTransformer

Case = tuple[str, int, Callable[[], Any]]  # its name, its timestamps (0 if beside the point)


def fitted(X: Any, **params: Any) -> TS2VecTransformer:
    return TS2VecTransformer(device="cpu", **params).fit(X)


def long_frame(X: np.ndarray) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([range(len(X)), range(X.shape[2])])
    return pd.DataFrame(X.swapaxes(1, 2).reshape(len(index), -1), index)


def series_cases() -> Iterator[Case]:
    for shape in (1, 150, 1), (10_000, 24, 1), (100_000, 24, 1), (100, 600, 8), (100, 600, 500):
        X = random_walks(*shape)
        name = "transform {:,} series x {} steps x {} channels".format(*shape)
        yield name, shape[0] * shape[1], partial(fitted(X[:8]).transform, X)

    X = random_walks(500, 200)
    model, frame = fitted(X), long_frame(X)
    adapter = TS2VecPanelTransformer(FrozenEstimator(model)).fit(frame)
    yield "500 x 200: fit", 0, partial(fitted, X)
    yield "500 x 200: array", X.size, partial(model.transform, X)
    yield "500 x 200: MultiIndex", X.size, partial(model.transform, frame)
    yield "500 x 200: sktime adapter", X.size, partial(adapter.transform, frame)
    yield "500 x 200: rich pooling", X.size, partial(fitted(X, pooling="rich").transform, X)
    for window in None, "multiscale":
        yield f"500 x 200: encode, window={window}", X.size, partial(model.encode, X, window=window)
    expanding = [(0, 0, stop) for stop in range(1, 20_001)]
    yield (
        "encode_segments, 20,000 expanding",
        20_000,
        partial(model.encode_segments, random_walks(1, 20_000), expanding),
    )
    yield (
        "as_panel, 10,000 x 3 x 200",
        2_000_000,
        partial(as_panel, long_frame(random_walks(10_000, 200, 3))),
    )

    lengths = np.geomspace(10, 2000, 300).astype(int)
    ragged = [random_walks(1, length)[0] for length in lengths]
    yield "transform lengths 10 to 2,000", lengths.sum(), partial(fitted(ragged).transform, ragged)

    grid = {"svc__C": [0.1, 1, 10, 100, 1000]}
    search = GridSearchCV(make_pipeline(TS2VecTransformer(), SVC()), grid, cv=3)
    yield (
        "GridSearchCV, 15 fits on GunPoint",
        0,
        partial(search.fit, *load_gunpoint("train", return_type="numpy3D")),
    )


def classifier_cases() -> Iterator[Case]:
    X, y = random_walks(500, 200), np.arange(500) % 2
    model = TS2VecClassifier().fit(X, y)
    yield "classifier fit, 500 x 200", X.size, partial(TS2VecClassifier().fit, X, y)
    yield "classifier predict, 500 x 200", X.size, partial(model.predict, X)
    yield "classifier predict, one series of 200", 0, partial(model.predict, X[:1])
    yield "classifier explain, one series of 200", 0, partial(model.explain, X[:1])


def recording_cases() -> Iterator[Case]:
    X = random_walks(1, 1_000_000)[0].T
    model = fitted(X[:20_000], level="timestamp")
    yield "causal fit, 20,000 steps", 0, partial(fitted, X[:20_000], level="timestamp")
    for length in 100_000, 1_000_000:
        yield f"causal transform, {length:,} steps", length, partial(model.transform, X[:length])
    yield "feature stream, one point", 0, partial(model.stream().update, 0.5)


def fresh_process_cases() -> Iterator[Case]:
    first_call = "import numpy, skts2vec; skts2vec.TS2VecTransformer().fit_transform(numpy.eye(9))"
    for code in "import torch, sklearn.base", "import skts2vec", first_call:
        yield code, 0, partial(subprocess.run, [sys.executable, "-c", code], check=True)
    with tempfile.TemporaryDirectory() as empty:
        cold = os.environ | {"NUMBA_CACHE_DIR": empty}
        yield (
            "the same, compiling the kernels",
            0,
            partial(subprocess.run, [sys.executable, "-c", first_call], check=True, env=cold),
        )


def measure(n_steps: int, run: Callable[[], Any]) -> dict[str, float]:
    elapsed = seconds(run)
    if elapsed < 2:
        elapsed = min(elapsed, seconds(run, int(np.clip(1 / elapsed, 1, 50))))
    return {
        "seconds": elapsed,
        "microseconds a step": 1e6 * elapsed / n_steps if n_steps else np.nan,
    }


def main() -> None:
    results = Results("interfaces")
    for cases in series_cases, classifier_cases, recording_cases, fresh_process_cases:
        for name, n_steps, run in cases():
            results.measure(partial(measure, n_steps, run), case=name)
    show("Best of a few calls", results.frame().set_index("case"), 4)


if __name__ == "__main__":
    main()
