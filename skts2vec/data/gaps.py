"""Put a panel on its time grid, so that each absent row is a missing step."""

from dataclasses import replace

import numpy as np
import pandas as pd

from skts2vec.data.find_grid import find_grid
from skts2vec.data.grid import Grid, within_series
from skts2vec.data.panel import Panel
from skts2vec.data.spans import enumerate_repeats
from skts2vec.data.times import kind_of, zone_name

GAP_LIMITS = 4096, 1024, 256, 64, 16, 4, 1  # the first is beyond the default encoder's sight
FEWEST_MOVES = 3  # any two times lie on a grid
SPARSEST_IN_FIT, SPARSEST_LATER = 4, 32  # steps for each row


def learn_grid(panel: Panel) -> Grid | None:
    """Give the one grid that all the series lie on, if there is one."""
    if panel.clock is None:
        return None
    times, sizes, _ = _distinct_runs(panel)
    if within_series(sizes).sum() < FEWEST_MOVES or _is_calendar_code(times):
        return None
    grid = find_grid(times, sizes)
    if grid is None or grid.other_step(times, sizes) is not None:
        return None
    _refuse_stray(grid, times, sizes)
    return grid


def affordable_gap(panel: Panel, grid: Grid) -> int:
    """Choose how many steps a gap may take, so that short bursts of rows stay cheap."""
    times, sizes, _ = _distinct_runs(panel)
    absent = absent_steps(grid, times, GAP_LIMITS[0])[within_series(sizes)]
    absent, budget = absent[absent > 0], (SPARSEST_IN_FIT - 1) * len(times) + 2 * GAP_LIMITS[0]
    return next(limit for limit in GAP_LIMITS if absent.clip(max=limit).sum() <= budget)


def grid_for(times: pd.Index | None, grid: Grid | None) -> Grid | None:
    """Adapt a model's grid to later times, or give None where it says nothing about them."""
    if times is None or grid is None:
        return None
    kind, zone = kind_of(times), zone_name(times)
    if kind != grid.kind and (grid.clock != "elapsed" or "numbers" in (kind, grid.kind)):
        return None
    alike = kind == grid.kind and (zone is None) == (grid.zone is None)
    return grid if alike else replace(grid, kind=str(kind), zone=zone)


def require_step(panel: Panel, grid: Grid) -> None:
    """Refuse a series that is sampled at another rate, or that has a stray date."""
    times, sizes, owners = _distinct_runs(panel)
    if (other := grid.other_step(times, sizes)) is not None:
        raise ValueError(
            f"The time step of {panel.name_of(owners[other[0]])} is {other[1]}, but the model was "
            f"fitted on a step of {grid}. Resample it to that step."
        )
    _refuse_stray(grid, times, sizes)


def absent_steps(grid: Grid, times: pd.Index, longest: int) -> np.ndarray:
    """Count the steps between each row and the next; it depends on those two alone."""
    return (np.rint(grid.moves(times)) - 1).clip(0, longest).astype(np.int64)


def open_gaps(panel: Panel, grid: Grid, longest: int) -> Panel:
    """Insert a step of NaN for each absent row, up to `longest` in a run."""
    absent_before = np.r_[0, np.cumsum(absent_steps(grid, panel.clock, longest))]
    first = panel.first_ticks
    added = absent_before[first + np.maximum(panel.sizes - 1, 0)] - absent_before[first]
    if not added.any():
        return panel
    if added.sum() > SPARSEST_LATER * panel.n_rows + 2**20:
        raise ValueError(
            f"X has {panel.n_rows:,} rows among {added.sum():,} absent steps of {grid}, the step "
            "that the model was fitted on. Resample it, or fit a model on such data."
        )
    series, row_steps = list(panel.series), {}
    for number in np.flatnonzero(added).tolist():
        own = absent_before[first[number] : first[number] + panel.sizes[number]]
        steps = row_steps[number] = np.arange(len(own)) + own - own[0]
        series[number] = np.full((steps[-1] + 1, panel.n_channels), np.nan)
        series[number][steps] = panel.series[number]
    return replace(panel, series=series, sizes=panel.sizes + added, row_steps=row_steps)


def _distinct_runs(panel: Panel) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """Give times, sizes and a series of each run, where overlapping windows make one run."""
    if panel.clock_starts is None:
        return panel.clock, panel.row_counts, np.arange(len(panel))
    order = np.argsort(panel.clock_starts, kind="stable")
    order = order[panel.row_counts[order] > 0]
    starts = panel.clock_starts[order]
    stops = np.maximum.accumulate(starts + panel.row_counts[order])
    opens = np.r_[True, starts[1:] >= stops[:-1]]
    sizes = stops[np.r_[opens[1:], True]] - starts[opens]
    run, rank = enumerate_repeats(sizes)
    whole = len(run) == len(panel.clock)
    return panel.clock if whole else panel.clock[starts[opens][run] + rank], sizes, order[opens]


def _refuse_stray(grid: Grid, times: pd.Index, sizes: np.ndarray) -> None:
    moves = grid.moves(times)
    if (stray := grid.is_stray(moves) & within_series(sizes)).any():
        jump, stops = int(stray.argmax()), np.cumsum(sizes)
        run = np.searchsorted(stops, jump, side="right")
        in_second_half = stops[run] - jump - 1 <= sizes[run] / 2
        raise grid.too_far(times[jump + int(in_second_half)], moves[jump])


def _is_calendar_code(times: pd.Index) -> bool:
    """Integers such as 202412 and 20241231 jump at the turn of a year with no row absent."""
    if times.dtype.kind not in "iu":
        return False
    for scale in 1, 100:
        year, within_year = np.divmod(times.to_numpy(np.int64) // scale, 100)
        if (
            year.min() >= 1900
            and year.max() <= 2100
            and 1 <= within_year.min() <= within_year.max() <= 53
        ):
            return True
    return False
