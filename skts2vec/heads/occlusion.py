"""Explain a prediction by how it changes when parts of the series are taken away."""

from collections.abc import Callable

import numpy as np

from skts2vec.data.panel import Panel

SCALES = 4, 8, 16  # windows of these parts of the length, overlapping by half
DETAILED_CHANNELS = 3
BATCH_VALUES = 2**22

Hole = tuple[int, int, int]  # channel, start, stop


def explain_series(values: np.ndarray, score: Callable[[Panel], np.ndarray]) -> np.ndarray:
    """Give each value's part in the score of a `(time, channels)` series; a missing one has 0.

    The channels that matter most are searched window by window. Each other one's part is spread
    evenly over time.
    """
    observed, parts = ~np.isnan(values), np.zeros(values.shape)
    if not observed.any():
        return parts
    first, last = np.flatnonzero(observed.any(1))[[0, -1]]
    length, channels = last + 1 - first, list(range(values.shape[1]))
    if len(channels) > DETAILED_CHANNELS:
        drops = _drops(values, [(channel, first, last + 1) for channel in channels], score)
        channels = np.argsort(-drops)[:DETAILED_CHANNELS].tolist()
        parts += drops / length
        parts[:, channels] = 0

    holes = [
        (channel, max(start, first), min(start + width, last + 1))
        for channel in channels
        for width in {2 * max(1, length // (2 * scale)) for scale in SCALES}
        for start in range(first - width // 2, last + 1, width // 2)
    ]
    covers = np.zeros(values.shape)
    for (channel, start, stop), drop in zip(holes, _drops(values, holes, score), strict=True):
        parts[start:stop, channel] += drop / (stop - start)
        covers[start:stop, channel] += 1
    return parts / covers.clip(1) * observed


def _drops(
    values: np.ndarray, holes: list[Hole], score: Callable[[Panel], np.ndarray]
) -> np.ndarray:
    size, whole = max(1, BATCH_VALUES // values.size), score(Panel.of([values]))
    batches = (holes[first : first + size] for first in range(0, len(holes), size))
    panels = (Panel.of([_without(values, hole) for hole in batch]) for batch in batches)
    return whole - np.concatenate([score(panel) for panel in panels])


def _without(values: np.ndarray, hole: Hole) -> np.ndarray:
    """Fill the hole from the channel's other values: a gap would be a novelty of its own."""
    channel, start, stop = hole
    changed, known = values.copy(), np.flatnonzero(~np.isnan(values[:, channel]))
    inside = (known >= start) & (known < stop)
    if inside.all():
        changed[:, channel] = np.nan
    else:
        around = known[~inside]
        changed[known[inside], channel] = np.interp(known[inside], around, values[around, channel])
    return changed
