"""Spread `transform` over joblib workers or a Dask cluster."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from skts2vec.core.fitted import FittedModel, allocate_rows
from skts2vec.data.containers import read_panel
from skts2vec.data.panel import BLOCK_VALUES, Panel

TASK_FEATURES = 2**24  # bounds what one task returns


def transform_series(model: FittedModel, panel: Panel, n_jobs: int | None) -> np.ndarray:
    out, start = allocate_rows(len(panel), model.pooling.width), 0
    n_workers = _workers(n_jobs, len(panel))
    if n_workers == 1:
        for block in panel.blocks():
            start += len(model.pooled(block, out[start : start + len(block)]))
        return out
    blocks = panel.blocks(max(n_workers, out.size // TASK_FEATURES))
    for rows in _run((delayed(model.pooled)(block) for block in blocks), n_workers):
        out[start : start + len(rows)] = rows
        start += len(rows)
    return out


def transform_timestamps(model: FittedModel, panel: Panel, n_jobs: int | None) -> np.ndarray:
    n_steps = int(panel.wanted.lengths.sum())
    n_workers = _workers(n_jobs, n_steps // (model.history + 1))
    if n_workers == 1:
        return model.causal_rows(panel)
    out = allocate_rows(panel.n_rows, model.width)
    bounded = min(TASK_FEATURES // model.width, BLOCK_VALUES // panel.n_channels)
    _, pieces = panel.wanted.cut(max(1, min(bounded, -(-n_steps // n_workers))))
    places = list(zip(pieces.series, pieces.start, pieces.stop, strict=True))

    def task(series: int, start: int, stop: int) -> Any:
        skip = min(start, model.history)
        piece = Panel.of([panel.series[series][start - skip : stop]])
        return delayed(model.causal_rows)(piece, skip)

    results = _run((task(*place) for place in places), n_workers)
    for (series, start, _), rows in zip(places, results, strict=True):
        panel.write_rows(out, series, start, rows)
    return out


def transform_dask(model: FittedModel, X: Any, causal: bool) -> Any:
    """Give a lazy Dask array: pooled series, or a recording's causal rows."""
    import dask
    import dask.array as da

    # One node of the graph, which the scheduler sends to each worker once.
    shared = dask.delayed((model, causal), traverse=False)
    X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    width = model.width if causal else model.pooling.width
    blocks, edges = X.to_delayed().ravel(), np.cumsum([0, *X.chunks[0]])
    results = []
    for number in np.flatnonzero(X.chunks[0]):
        start, size = int(edges[number]), X.chunks[0][number]
        skip = min(start, model.history) if causal else 0
        earliest = np.searchsorted(edges, start - skip, side="right") - 1
        needed = list(blocks[earliest : number + 1])
        rows = dask.delayed(_transform_block)(shared, needed, skip + size, skip)
        results.append(da.from_delayed(rows, (size, width), np.float32))
    return da.concatenate(results)


def _transform_block(
    shared: tuple[FittedModel, bool], blocks: list[np.ndarray], n_rows: int, skip: int
) -> np.ndarray:
    model, causal = shared
    values = np.ma.concatenate(blocks)[-n_rows:] if len(blocks) > 1 else blocks[0]
    layout = "channels_first" if model.options.layout == "auto" else model.options.layout
    panel = read_panel(values, "timestamp" if causal else "series", layout)
    return model.causal_rows(panel, skip) if causal else transform_series(model, panel, None)


def _workers(n_jobs: int | None, n_tasks: int) -> int:
    return 1 if n_jobs is None or n_tasks < 2 else min(effective_n_jobs(n_jobs), n_tasks)


def _run(tasks: Iterable[Any], n_workers: int) -> Iterator[np.ndarray]:
    """Run the tasks in waves, which bounds memory under every backend."""
    tasks = iter(tasks)
    with Parallel(n_workers) as pool:
        while wave := list(islice(tasks, 2 * n_workers)):
            yield from pool(wave)
