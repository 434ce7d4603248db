"""Opening hours: time that stands still in the hours and days that are always absent.

Times are microseconds on the wall clock since 1970.
"""

import numpy as np
import pandas as pd

DAY = 86_400_000_000
WEEK = 7 * DAY
MONDAY = 4 * DAY  # the first of 1970
CHANCE = 0.01  # that rows lost at random are taken for closed hours

Closed = tuple[tuple[int, int], ...]  # sorted, disjoint `[start, stop)` from Monday 00:00


def open_time(wall: np.ndarray, closed: Closed) -> np.ndarray:
    """Count only the time that was open."""
    if not closed:
        return wall
    starts, stops, skipped = _bounds(closed)
    weeks, rest = np.divmod(wall - MONDAY, WEEK)
    begun = np.searchsorted(starts, rest, side="right")
    still_to_come = np.maximum(np.r_[0, stops][begun] - rest, 0)
    return weeks * (WEEK - skipped[-1]) + rest - skipped[begun] + still_to_come


def wall_time(opened: np.ndarray, closed: Closed) -> np.ndarray:
    """Undo `open_time`."""
    if not closed:
        return opened
    starts, _, skipped = _bounds(closed)
    weeks, rest = np.divmod(opened, WEEK - skipped[-1])
    passed = np.searchsorted(starts - skipped[:-1], rest, side="right")
    return MONDAY + weeks * WEEK + rest + skipped[passed]


def open_day_and_week(closed: Closed) -> tuple[int, int]:
    """Measure the longest open day, and the open week."""
    days = np.diff(open_time(MONDAY + DAY * np.arange(8), closed))
    return int(days.max()), int(days.sum())


def find_closed(wall: np.ndarray, within: np.ndarray, step: int, early: int = 0) -> Closed:
    """Find the hours that the rows skip day after day, or week after week.

    `within` marks the neighbours that share a series. A row may come `early` for its slot.
    """
    slots = (wall + early - MONDAY) // step
    jumps = within & (np.diff(slots) > 1)
    if DAY % step or not jumps.any():
        return ()
    per_day = DAY // step
    left, right = slots[:-1][jumps], slots[1:][jumps]
    closed = []
    for cycle in per_day, 7 * per_day:
        holes = _habitual_holes(slots, left, right, cycle, int(within.sum()))
        closed += [holes + start for start in range(0, 7 * per_day, cycle)]
    # A weekend needs no repeating to be believed.
    weekdays = np.unique(pd.unique(slots // per_day) % 7).tolist()
    if weekdays == [0, 1, 2, 3, 4] and (left // (7 * per_day) < right // (7 * per_day)).any():
        closed.append(np.array([[5 * per_day, 7 * per_day]]))
    return _merged(np.concatenate(closed) * step - early)


def _habitual_holes(
    slots: np.ndarray, left: np.ndarray, right: np.ndarray, cycle: int, n_moves: int
) -> np.ndarray:
    """Give `(holes, 2)` runs of slots that no row has, and that too many jumps cross for chance."""
    seen = np.sort(pd.unique(slots % cycle))
    following = np.r_[seen[1:], seen[0] + cycle]

    def rank(slot: np.ndarray) -> np.ndarray:
        return slot // cycle * len(seen) + np.searchsorted(seen, slot % cycle)

    first, last = rank(left), rank(right)
    clean = last - first == 1  # the jump skips one hole and nothing else
    crossings = np.bincount(first[clean] % len(seen), minlength=len(seen))
    # Every jump that is no habit counts as an accident, and so does a habit's first time.
    accidents = (~clean).sum() + np.count_nonzero(crossings)
    by_chance = len(seen) * (accidents / n_moves) ** crossings
    unbroken = (crossings >= 3) & clean.all()
    habitual = (crossings >= 2) & ((by_chance < CHANCE * _leeway(following - seen)) | unbroken)
    return np.c_[seen + 1, following][habitual]


def _leeway(widths: np.ndarray) -> np.ndarray:
    """Wide holes seldom coincide by chance, so they need fewer crossings."""
    return (widths - 1.0) ** 2


def _merged(stretches: np.ndarray) -> Closed:
    """Wrap stretches into one week, and join those that touch."""
    wrapped = np.concatenate([stretches - WEEK, stretches, stretches + WEEK]).clip(0, WEEK)
    joined: list[tuple[int, int]] = []
    for start, stop in sorted(wrapped[wrapped[:, 0] < wrapped[:, 1]].tolist()):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(stop, joined[-1][1])
        else:
            joined.append((start, stop))
    return tuple(joined)


def _bounds(closed: Closed) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts, stops = np.array(closed, np.int64).T
    return starts, stops, np.r_[0, np.cumsum(stops - starts)]
