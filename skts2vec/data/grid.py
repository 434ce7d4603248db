"""The time grid: from times to whole steps, and back.

A grid has a step but no origin, so it serves series that start at any time. Times are a
DatetimeIndex, PeriodIndex, TimedeltaIndex or numbers. Many series are given end to end, with
their `sizes`. `find_grid` infers one.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skts2vec.data.months import Anchors, month_dates, month_ticks
from skts2vec.data.opening import DAY, Closed, open_day_and_week, open_time, wall_time
from skts2vec.data.records import record
from skts2vec.data.times import as_stamps, in_zone, kind_of

YEAR = 365.25 * DAY
STRAY_YEARS, STRAY_STEPS = 30, 20  # a jump beyond both is a mistyped date, not an outage
SAME_STEP = 0.1  # steps that differ by less are one rate
UNITS = {"day": DAY, "hour": DAY // 24, "minute": 60_000_000, "second": 1_000_000, "ms": 1000}


@record("grid")
class Grid:
    """Steps of `size` ticks on a clock.

    The "elapsed" clock ticks in `unit`s and ignores clock changes. The "wall" clock follows them,
    and stops while `closed`. The "months" clock ticks at each of its `anchors`.
    """

    kind: str  # "dates", "durations" or "numbers"
    size: float
    clock: str = "elapsed"
    unit: str = "us"
    zone: str | None = None
    closed: Closed = ()
    anchors: Anchors = ()  # none: each series has its own day of the month
    exact: bool = True  # or else the times only lie near their steps

    def __str__(self) -> str:
        return self.describe(1)

    def describe(self, n_steps: float) -> str:
        """Say how long some steps are, as in "15 minutes"."""
        ticks = n_steps * self.size
        if self.kind == "numbers":
            return f"{ticks:g}"
        if self.clock == "months":
            count, name = ticks / self._ticks_a_month, "month"
        else:
            micros = ticks / 1000 if self.unit == "ns" else ticks
            name = next((name for name, length in UNITS.items() if micros >= length), "ms")
            count = micros / UNITS[name]
        return f"{count:g} {name}{'' if count == 1 or name == 'ms' else 's'}"

    @property
    def seasons(self) -> tuple[int, ...]:
        """The usual seasonal periods in steps, shortest first: 24 and 168 for hours."""
        if self.kind == "numbers" or self.unit == "ns":
            return ()
        if self.clock == "months":
            lengths: list[float] = [12 * self._ticks_a_month]
        else:
            day, week = open_day_and_week(self.closed)
            lengths = (
                [day, week, UNITS["hour"]] if self.size <= 5 * UNITS["minute"] else [day, week]
            )
            if self.size >= DAY:
                lengths.append(round(YEAR / 7 / DAY * week / self.size) * self.size)
        periods = {length / self.size for length in lengths}
        return tuple(sorted(int(period) for period in periods if period > 1 and period % 1 == 0))

    def steps(self, times: pd.Index, origin: pd.Index, farthest: int | None = None) -> np.ndarray:
        """Number `times`, in any order or zone, with the last entry of `origin` as step 0.

        Refuses a time off the grid, or more than `farthest` steps from the next nearer one.
        By default that is ten for each entry of `times` and `origin`, and at least 10,000.
        """
        farthest = farthest or max(10_000, 10 * (len(times) + len(origin)))
        ticks = np.r_[self.ticks(origin[-1:]), self.ticks(times)]
        order = np.argsort(ticks, kind="stable")
        moves = np.diff(ticks[order]) / self.size
        if (far := (moves > farthest) | self.is_stray(moves)).any():
            jump = int(far.argmax())
            outer = order[jump + 1] if 0 in order[: jump + 1] else order[jump]
            raise self.too_far(times[outer - 1], moves[jump])
        # Rounding each move, not each time, follows a logger whose clock drifts.
        whole = np.rint(moves) if self.exact else np.maximum(np.rint(moves), moves > 0)
        steps = np.empty(len(ticks), np.int64)
        steps[order] = np.r_[0, np.cumsum(whole)]
        steps = steps[1:] - steps[0]
        if self.exact:
            self._require_on_grid(times, self.times(steps, origin))
        return steps

    def times(self, steps: Any, origin: pd.Index) -> pd.Index:
        """Undo `steps`, for future ones too, in the index type, zone and name of `origin`."""
        origin = origin[-1:]
        ticks = np.asarray(steps, np.int64) * self.size
        if self.kind == "numbers":
            return pd.Index(origin.to_numpy() + ticks, name=origin.name)
        if self.clock == "elapsed":
            return _like(as_stamps(origin)[0] + self._durations(ticks), origin)
        wall, start = self._wall(origin), self.ticks(origin)
        if self.clock == "wall":
            moved = wall_time(start + ticks, self.closed) - wall.as_unit("us").asi8
            return self._from_wall(wall[0] + self._durations(moved), origin)
        anchors = self.anchors or ("ME" if wall[0].is_month_end else str(wall[0].day),)
        days = month_dates(start + ticks, anchors)
        return self._from_wall(days + (wall[0] - wall[0].normalize()), origin)

    def after(self, durations: pd.TimedeltaIndex, origin: pd.Index) -> pd.Index:
        """Add durations to the last entry of `origin`; a day on the wall may take 23 hours."""
        origin = origin[-1:]
        if self.clock == "elapsed":
            return _like(as_stamps(origin)[0] + durations, origin)
        return self._from_wall(self._wall(origin)[0] + durations, origin)

    def moves(self, times: pd.Index) -> np.ndarray:
        """Measure the steps from each time to the next, without rounding."""
        return np.diff(self.ticks(times)) / self.size

    def ticks(self, times: pd.Index) -> np.ndarray:
        """Read the grid's clock."""
        if kind_of(times) != self.kind:
            raise ValueError(
                f"The times were {self.kind} in fit, but {times[0]} is not. Convert the index."
            )
        if self.kind == "numbers":
            return times.to_numpy(np.float64 if times.dtype.kind == "f" else np.int64)
        if self.clock == "elapsed":
            stamps = in_zone(as_stamps(times), self.zone) if self.kind == "dates" else times
            return stamps.as_unit(self.unit).asi8
        if self.clock == "wall":
            return open_time(self._wall(times).as_unit("us").asi8, self.closed)
        return month_ticks(self._wall(times), self.anchors)

    def other_step(
        self, times: pd.Index, sizes: np.ndarray, fewest: int = 12
    ) -> tuple[int, str] | None:
        """Find the first series that keeps to a step of its own: its number, and that step.

        Whole steps could be gaps, and uneven ones jitter, so those need `fewest` moves.
        """
        within = within_series(sizes)
        moves = self.moves(times)[within]
        if self.closed:  # rows in closed hours may still be a step apart
            moves = np.maximum(moves, replace(self, closed=()).moves(times)[within].clip(max=1))
        odd = np.abs(moves - 1) > SAME_STEP
        if not odd.any():
            return None
        counts = np.maximum(sizes - 1, 0)
        ends = np.cumsum(counts)
        n_odd = np.diff(np.r_[0, np.cumsum(odd)][np.r_[0, ends]])
        for number in np.flatnonzero((counts >= 3) & (n_odd >= 0.9 * counts)):
            own = moves[ends[number] - counts[number] : ends[number]]
            usual = float(np.median(own))
            could_be_chance = np.ptp(own) > 1e-3 or (usual > 1 and usual % 1 == 0)
            if abs(usual - 1) <= SAME_STEP or (could_be_chance and len(own) < fewest):
                continue
            if usual < 0.5 or np.mean(np.abs(own - usual) <= 0.25 * usual) >= 0.7:
                return int(number), self.describe(usual) if usual else f"less than {self}"
        return None

    def is_stray(self, moves: np.ndarray) -> np.ndarray:
        """Mark the jumps that only a mistyped date explains."""
        if self.kind != "dates":
            return np.zeros(len(moves), bool)
        year = 12 * self._ticks_a_month if self.clock == "months" else YEAR
        year *= 1000 if self.unit == "ns" else open_day_and_week(self.closed)[1] / (7 * DAY)
        return moves > max(STRAY_STEPS, STRAY_YEARS * year / self.size)

    def too_far(self, time: Any, n_steps: float) -> ValueError:
        return ValueError(
            f"The time {time} lies {n_steps:,.0f} steps of {self} from the others. "
            "Correct it, or drop its row."
        )

    @property
    def _ticks_a_month(self) -> int:
        return len(self.anchors) or 1

    def _durations(self, ticks: np.ndarray) -> pd.TimedeltaIndex:
        whole = np.rint(ticks) if ticks.dtype.kind == "f" else ticks
        return pd.TimedeltaIndex(whole.astype(np.int64).view(f"m8[{self.unit}]"))

    def _wall(self, times: pd.Index) -> pd.DatetimeIndex:
        return in_zone(as_stamps(times), self.zone).tz_localize(None)

    def _from_wall(self, wall: pd.DatetimeIndex, origin: pd.Index) -> pd.Index:
        first_of_two = np.ones(len(wall), bool)
        return _like(wall.tz_localize(self.zone, first_of_two, "shift_forward"), origin)

    def _require_on_grid(self, times: pd.Index, nearest: pd.Index) -> None:
        if self.kind == "numbers":
            off = np.abs(times.to_numpy() - nearest.to_numpy()) > 1e-3 * self.size
        else:
            off = as_stamps(times) != as_stamps(nearest)
        if off.any():
            raise ValueError(
                f"{times[off][0]} is not on the time grid, whose step is {self}: the nearest "
                f"time on it is {nearest[off][0]}. Resample to it."
            )


def within_series(sizes: np.ndarray) -> np.ndarray:
    """Mark the pairs of neighbouring rows that belong to one series."""
    within = np.ones(sizes.sum() + 1, bool)
    within[np.cumsum(sizes)] = False
    return within[1:-1]


def _like(times: pd.Index, origin: pd.Index) -> pd.Index:
    if isinstance(origin, pd.PeriodIndex):
        return times.to_period(origin.freq).rename(origin.name)
    if getattr(origin, "tz", None) is not None:
        times = times.tz_convert(origin.tz)
    return times.as_unit(origin.unit).rename(origin.name)
