"""Time each interface on small, large and awkward inputs, with the default encoder."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from benchmarks.common import Results, random_walks, seconds, show
from skts2vec import TS2VecAnomalyDetector, TS2VecTransformer, as_panel
from skts2vec.sktime import TS2VecForecaster, TS2VecPanelTransformer

Case = tuple[str, int, Callable[[], Any]]  # its name, its timestamps (0 if beside the point)


def untrained(X: Any, **params: Any) -> TS2VecTransformer:
    return TS2VecTransformer(max_iter=0, device="cpu", **params).fit(X)


def long_frame(X: np.ndarray) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([range(len(X)), range(X.shape[2])])
    return pd.DataFrame(X.swapaxes(1, 2).reshape(len(index), -1), index)


def series_cases() -> Iterator[Case]:
    for shape in (1, 150, 1), (10_000, 24, 1), (100_000, 24, 1), (100, 600, 500):
        X = random_walks(*shape)
        name = "transform {:,} series x {} steps x {} channels".format(*shape)
        yield name, shape[0] * shape[1], partial(untrained(X[:8]).transform, X)

    X = random_walks(500, 200, 3)
    model, frame = untrained(X), long_frame(X)
    adapter = TS2VecPanelTransformer(FrozenEstimator(model)).fit(frame)
    yield "500 x 3 x 200: array", 100_000, partial(model.transform, X)
    yield "500 x 3 x 200: MultiIndex", 100_000, partial(model.transform, frame)
    yield "500 x 3 x 200: sktime adapter", 100_000, partial(adapter.transform, frame)
    yield "500 x 3 x 200: rich pooling", 100_000, partial(untrained(X, pooling="rich").transform, X)
    for window in None, 25, "multiscale":
        yield (
            f"500 x 3 x 200: encode, window={window}",
            100_000,
            partial(model.encode, X, window=window),
        )
    yield (
        "as_panel, 10,000 x 3 x 200",
        2_000_000,
        partial(as_panel, long_frame(random_walks(10_000, 200, 3))),
    )

    lengths = np.geomspace(10, 2000, 300).astype(int)
    ragged = [random_walks(1, length)[0] for length in lengths]
    yield (
        "transform lengths 10 to 2,000",
        lengths.sum(),
        partial(untrained(ragged).transform, ragged),
    )
    short = TS2VecTransformer(max_iter=20, device="cpu", random_state=0)
    yield "fit 20 steps, lengths 10 to 2,000", 0, partial(short.fit, ragged)
    yield (
        "fit 20 steps, all of their mean length",
        0,
        partial(short.fit, random_walks(300, int(lengths.mean()))),
    )

    X, y = random_walks(120, 60), np.arange(120) % 2
    grid = {"ts2vectransformer__pooling": ["max", "mean"]}
    yield "fit 20 steps, 80 x 60", 0, partial(short.fit, X[:80])
    for n_jobs in 1, 2:
        search = GridSearchCV(make_pipeline(short, SVC()), grid, cv=3, n_jobs=n_jobs, refit=False)
        yield f"GridSearchCV of 6 such fits, n_jobs={n_jobs}", 0, partial(search.fit, X, y)


def recording_cases() -> Iterator[Case]:
    X = random_walks(1, 1_000_000)[0].T
    model = untrained(X, level="timestamp")
    for length in 100_000, 1_000_000:
        yield f"causal transform, {length:,} steps", length, partial(model.transform, X[:length])
    featurizer = model._featurizer()
    panel = featurizer.read(X[:100_000], "timestamp")
    both = partial(featurizer.causal_chunks, panel, masks=(False, True))
    yield "masked and unmasked together, 100,000 steps", 100_000, lambda: sum(1 for _ in both())
    yield "feature stream, one point", 0, partial(model.stream().update, 0.5)

    detector = TS2VecAnomalyDetector().set_params(transformer__device="cpu")
    yield (
        "detector fit, 100,000 steps, less the encoder's training",
        0,
        partial(clone(detector).fit, X[:100_000]),
    )
    detector.fit(X[:100_000])
    yield "detector score_samples", 100_000, partial(detector.score_samples, X[100_000:200_000])
    stream = detector.stream()
    stream.update(X[:200])
    yield "detector stream, one point", 0, partial(stream.update, 0.5)

    y = pd.DataFrame(random_walks(1, 9000, 7)[0].T, pd.date_range("2020", periods=9000, freq="h"))
    forecaster = TS2VecForecaster(clone(detector.transformer))
    fit = partial(forecaster.fit, y[:-1], fh=np.arange(1, 25))
    yield "forecaster fit, 9,000 x 7, less the encoder's training", 0, fit
    forecaster = forecaster if forecaster.is_fitted else fit()
    yield "forecaster update", 0, partial(forecaster.update, y[-1:], update_params=False)
    yield "forecaster predict, 24 steps", 0, forecaster.predict


def import_cases() -> Iterator[Case]:
    for modules in "torch, sklearn.base", "skts2vec":
        command = [sys.executable, "-c", f"import {modules}"]
        yield f"import {modules}", 0, partial(subprocess.run, command, check=True)


def measure(n_steps: int, run: Callable[[], Any]) -> dict[str, float]:
    elapsed = seconds(run)
    if elapsed < 8:
        elapsed = min(elapsed, seconds(run, int(np.clip(1 / elapsed, 1, 50))))
    return {
        "seconds": elapsed,
        "microseconds a step": 1e6 * elapsed / n_steps if n_steps else np.nan,
    }


def main() -> None:
    results = Results("interfaces")
    for cases in series_cases, recording_cases, import_cases:
        for name, n_steps, run in cases():
            results.measure(partial(measure, n_steps, run), case=name)
    show("Best of a few calls", results.frame().set_index("case"), 4)


if __name__ == "__main__":
    main()
