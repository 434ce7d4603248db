"""Check the `(series, start, stop)` rows that users give."""

from typing import Any

import numpy as np

from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans


def read_segments(segments: Any, panel: Panel) -> Spans:
    """Turn positions among each series' rows into stretches of its steps."""
    table, sizes = np.asarray(segments), panel.row_counts
    if table.size == 0:
        table = np.empty((0, 3), np.int64)
    if table.ndim != 2 or table.shape[1] != 3 or table.dtype.kind not in "iu":
        raise ValueError(
            "segments must be integer positions (series, start, stop), one row each, but has "
            f"shape {table.shape} and dtype {table.dtype}."
        )
    series, start, stop = table.astype(np.int64).T
    exists = (series >= 0) & (series < len(sizes))
    fits = exists & (start >= 0) & (start < stop) & (stop <= sizes[series * exists])
    if not fits.all():
        raise ValueError(
            f"Segment {tuple(table[fits.argmin()].tolist())} is out of range: it needs "
            f"0 <= series < {len(sizes)} and 0 <= start < stop <= that series' length."
        )
    if panel.row_steps:
        steps = np.concatenate([panel.steps_of(number) for number in range(len(panel))])
        first = panel.row_offsets[series]
        start, stop = steps[first + start], steps[first + stop - 1] + 1
    return Spans(series, start, stop)
