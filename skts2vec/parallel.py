"""Spread `transform` over joblib workers or a Dask cluster."""

from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from skts2vec.data.panel import BLOCK_VALUES, Panel
from skts2vec.data.spans import Spans
from skts2vec.features import Featurizer
from skts2vec.model.pooling import Pooling

TASK_FEATURES = 2**24  # bounds what one task returns


def transform_series(
    featurizer: Featurizer, panel: Panel, pooling: Pooling, n_jobs: int | None
) -> np.ndarray:
    out = featurizer.allocate_rows(len(panel), pooling.width)
    n_tasks = max(_workers(n_jobs), out.size // TASK_FEATURES)
    tasks = (delayed(featurizer.pooled)(block, pooling) for block in panel.blocks(n_tasks))
    start = 0
    for rows in _run(tasks, n_jobs):
        out[start : start + len(rows)] = rows
        start += len(rows)
    return out


def transform_timestamps(featurizer: Featurizer, panel: Panel, n_jobs: int | None) -> np.ndarray:
    if _workers(n_jobs) == 1:
        return featurizer.causal_rows(panel)
    out = featurizer.allocate_rows(panel.sizes.sum(), featurizer.width)
    bounded = min(TASK_FEATURES // featurizer.width, BLOCK_VALUES // panel.n_channels)
    _, pieces = Spans.whole(panel.sizes).cut(max(1, min(bounded, -(-len(out) // _workers(n_jobs)))))
    places = list(zip(pieces.series, pieces.start, pieces.stop, strict=True))

    def task(series: int, start: int, stop: int) -> Any:
        skip = min(start, featurizer.history)
        piece = Panel.of([panel.series[series][start - skip : stop]])
        return delayed(featurizer.causal_rows)(piece, skip)

    results = _run((task(*place) for place in places), n_jobs)
    for (series, start, _), rows in zip(places, results, strict=True):
        out[panel.row_places(series, start, len(rows))] = rows
    return out


def transform_dask(featurizer: Featurizer, X: Any, pooling: Pooling | None) -> Any:
    """Give a lazy Dask array: pooled series or, with no `pooling`, a recording's causal rows."""
    import dask
    import dask.array as da

    # One node of the graph, which the scheduler sends to each worker once.
    model = dask.delayed((featurizer, pooling), traverse=False)
    X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    width = featurizer.width if pooling is None else pooling.width
    blocks, edges = X.to_delayed().ravel(), np.cumsum([0, *X.chunks[0]])
    results = []
    for number in np.flatnonzero(X.chunks[0]):
        start, size = int(edges[number]), X.chunks[0][number]
        skip = min(start, featurizer.history) if pooling is None else 0
        earliest = np.searchsorted(edges, start - skip, side="right") - 1
        needed = list(blocks[earliest : number + 1])
        rows = dask.delayed(_transform_block)(model, needed, skip + size, skip)
        results.append(da.from_delayed(rows, (size, width), np.float32))
    return da.concatenate(results)


def _transform_block(
    model: tuple[Featurizer, Pooling | None], blocks: list[np.ndarray], n_rows: int, skip: int
) -> np.ndarray:
    featurizer, pooling = model
    values = np.ma.concatenate(blocks)[-n_rows:] if len(blocks) > 1 else blocks[0]
    if pooling is None:
        return featurizer.causal_rows(featurizer.read(values, "timestamp"), skip)
    return transform_series(featurizer, featurizer.read(values, "series"), pooling, None)


def _workers(n_jobs: int | None) -> int:
    return 1 if n_jobs is None else effective_n_jobs(n_jobs)


def _run(tasks: Any, n_jobs: int | None) -> Any:
    if _workers(n_jobs) == 1:
        return (function(*args) for function, args, _ in tasks)
    return Parallel(n_jobs, return_as="generator")(tasks)
