"""Infer the time grid that one or many series lie on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from skts2vec.data.grid import UNITS, Grid, within_series
from skts2vec.data.months import likely_anchors, month_dates, month_ticks
from skts2vec.data.opening import DAY, find_closed
from skts2vec.data.times import as_stamps, kind_of, zone_name

FEWEST_SINGLE = 0.25  # the share of moves that are one step, on an exact grid
FEWEST_NEAR = 0.9  # the share of moves near a whole number of steps, on a jittered one
FEWEST_JITTERED = 8  # moves; fewer lie near some grid by luck
MONTH = 30.44 * DAY


def find_grid(times: pd.Index, sizes: np.ndarray | None = None) -> Grid | None:
    """Give the grid of sorted series laid end to end, or None if the times are irregular.

    Absent rows are gaps in the grid, but hours and days that are always absent are left out of it.
    """
    if sizes is None or len(sizes) == 1:
        times = _extended(times)
        sizes = np.array([len(times)])
    kind, within = kind_of(times), within_series(sizes)
    if kind is None or not within.any():
        return None
    times = as_stamps(times)
    candidates = _candidates(times, kind, within)
    return next((grid for grid in candidates if _fits(grid, grid.moves(times)[within])), None)


def _extended(times: pd.Index) -> pd.Index:
    """Continue a short index that knows its step, until its whole pattern shows."""
    freq = getattr(times, "freq", None)
    length = 500 if isinstance(freq, pd.offsets.BusinessDay | pd.offsets.BusinessHour) else 4
    if not 0 < len(times) < length:
        return times
    if isinstance(times, pd.DatetimeIndex) and freq is not None:
        return pd.date_range(times[0], periods=length, freq=freq, unit=times.unit)
    if len(times) == 1 and (freq is not None or times.dtype.kind in "iu"):
        return pd.Index([times[0] + n * (freq or 1) for n in range(4)])
    return times


def _candidates(times: pd.Index, kind: str, within: np.ndarray) -> Iterator[Grid]:
    """Yield the grids worth trying, the most exact first."""
    clocks = [Grid(kind, 1, zone=zone_name(times))]
    usual = np.median(clocks[0].moves(times)[within])
    if kind != "numbers" and usual < UNITS["ms"] and times.unit == "ns":
        clocks = [replace(clocks[0], unit="ns")]
    elif kind == "dates":
        # Where no clock change decides, days follow the wall and hours do not.
        clocks.insert(0 if usual > 0.9 * DAY else 1, replace(clocks[0], clock="wall"))
    monthly = kind == "dates" and usual >= 13 * DAY
    if monthly:
        yield from _anchored(clocks[0], times, within)
    for clock in clocks:
        yield from _evenly_spaced(clock, times, within)
    if monthly:
        yield from _roughly_monthly(clocks[0], times, within)
    yield from _jittered(clocks[0], times, within)


def _fits(grid: Grid, moves: np.ndarray) -> bool:
    whole = np.rint(moves)
    if grid.exact:
        on_grid = whole.min() >= 1 and np.abs(moves - whole).max() < 1e-3
        return bool(on_grid and np.mean(whole == 1) >= FEWEST_SINGLE)
    near = (whole >= 1) & ((np.abs(moves - whole) <= 1 / 3) | (whole > 4))
    return bool(near.mean() >= FEWEST_NEAR and np.mean(whole == 1) >= 0.5)


def _anchored(clock: Grid, times: pd.DatetimeIndex, within: np.ndarray) -> Iterator[Grid]:
    wall = times.tz_localize(None)
    days = wall.normalize()
    if np.diff((wall - days).asi8)[within].any():
        return
    for anchors in likely_anchors(wall):
        ticks = month_ticks(wall, anchors)
        if (month_dates(ticks, anchors) == days).all():
            size = int(np.gcd.reduce(np.diff(ticks)[within]))
            yield replace(clock, clock="months", size=size, anchors=anchors)


def _roughly_monthly(clock: Grid, times: pd.DatetimeIndex, within: np.ndarray) -> Iterator[Grid]:
    months = np.diff(month_ticks(times.tz_localize(None), ()))[within]
    if months.min() > 0 and np.abs(clock.moves(times)[within] - months * MONTH).max() < 7 * DAY:
        yield replace(clock, clock="months", size=int(np.gcd.reduce(months)), exact=False)


def _evenly_spaced(clock: Grid, times: pd.Index, within: np.ndarray) -> Iterator[Grid]:
    moves = np.diff(clock.ticks(times))[within]
    if moves.min() <= 0:
        return
    if moves.dtype.kind == "f":
        yield replace(clock, size=float(f"{moves[moves < 1.5 * moves.min()].mean():.12g}"))
        return
    grid = replace(clock, size=int(np.gcd.reduce(moves)))
    # Each row of a jittered log would be an opening hour of its own.
    if 100 * grid.size >= moves.min():
        yield from _with_closed_hours(grid, times, within)
    yield grid


def _jittered(clock: Grid, times: pd.Index, within: np.ndarray) -> Iterator[Grid]:
    moves = clock.moves(times)[within]
    if len(moves) < FEWEST_JITTERED:
        return
    guess = np.quantile(moves, 0.4, method="lower")
    if guess <= 0:
        return
    single = moves[(moves > guess / 2) & (moves < 1.5 * guess)]
    size = _round_size(single, clock, times.dtype.kind == "f")
    grid = replace(clock, size=size, exact=False)
    yield from _with_closed_hours(grid, times, within)
    yield grid


def _round_size(moves: np.ndarray, clock: Grid, fractional: bool) -> float:
    """Give the mean move, as the round figure that was meant if it is close to one."""
    mean = float(moves.mean())
    if fractional:
        return mean
    doubt = max(0.002 * mean, 3 * moves.std() / np.sqrt(len(moves)))
    timed = clock.kind != "numbers" and clock.unit == "us"
    for unit in [*UNITS.values(), 1] if timed else [1]:
        if mean > unit / 2 and abs(round(mean / unit) * unit - mean) <= doubt:
            return round(mean / unit) * unit
    return round(mean)


def _with_closed_hours(grid: Grid, times: pd.Index, within: np.ndarray) -> Iterator[Grid]:
    if grid.kind == "dates" and grid.unit == "us":
        wall, step = replace(grid, clock="wall"), int(grid.size)
        early = 0 if grid.exact or step >= DAY else step // 2
        if closed := find_closed(wall.ticks(times), within, step, early):
            yield replace(wall, closed=closed)
