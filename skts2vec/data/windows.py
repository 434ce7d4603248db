"""Where to cut recordings into windows."""

import numpy as np

from skts2vec.data.gaps import learn_grid
from skts2vec.data.grid import Grid, within_series
from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans, enumerate_repeats
from skts2vec.data.times import kind_of, zone_name


def cut_windows(panel: Panel, length: int, step: int, shortest: int, max_gap: int) -> Spans:
    """Give each window's rows in its series, counted back from the end of each unbroken run."""
    joined = within_series(panel.sizes)
    if panel.clock is not None and joined.any():
        joined &= _absent_steps(panel, joined) <= max_gap
    stops = np.r_[np.flatnonzero(~joined) + 1, panel.n_rows]
    starts = np.r_[0, stops[:-1]]
    lengths = stops - starts
    counts = np.where(lengths >= length, (lengths - length) // step + 1, lengths >= shortest)
    if not counts.any():
        raise ValueError(
            f"No window of {shortest} rows fits: the longest run with no gap over max_gap="
            f"{max_gap} steps has {lengths.max()}. Lower length or min_length, or raise max_gap."
        )
    run, rank = enumerate_repeats(counts)
    stop = stops[run] - (counts[run] - 1 - rank) * step
    series = np.digitize(starts[run], panel.offsets) - 1
    first = panel.offsets[series]
    return Spans(series, np.maximum(stop - length, starts[run]) - first, stop - first)


def window_panel(panel: Panel, windows: Spans) -> Panel:
    """View each window as a series of its own, without copying it."""
    places = zip(
        windows.series.tolist(), windows.start.tolist(), windows.stop.tolist(), strict=True
    )
    return Panel(
        [panel.series[series][start:stop] for series, start, stop in places],
        windows.lengths,
        panel.n_channels,
        channel_names=panel.channel_names,
        clock=panel.clock,
        clock_starts=panel.offsets[windows.series] + windows.start,
    )


def _absent_steps(panel: Panel, within: np.ndarray) -> np.ndarray:
    """Count the steps between neighbouring rows; irregular rows count in their usual wait."""
    if (grid := learn_grid(panel)) is not None:
        return np.rint(grid.moves(panel.clock)) - 1
    waits = Grid(str(kind_of(panel.clock)), 1, zone=zone_name(panel.clock)).moves(panel.clock)
    return np.rint(waits / max(np.median(waits[within]), 1e-12)) - 1
