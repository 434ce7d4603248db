"""Each series' history on a regular time grid, where an absent row is a missing value."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from skts2vec.core.limits import require_memory
from skts2vec.data.numeric import as_numbers
from skts2vec.data.panel import refuse_infinity
from skts2vec.data.times import in_time_order

CALENDAR_STEPS = "YS", "YE", "QS", "QE", "MS", "ME"
SPARSEST = 4  # grid steps for each row, in fit


def by_instance(frame: pd.DataFrame | None) -> dict[Hashable, pd.DataFrame]:
    """Split a panel into time-indexed frames; a lone series has the key `()`."""
    if frame is None:
        return {}
    if frame.index.nlevels == 1:
        return {(): in_time_order(frame)}
    levels = list(range(frame.index.nlevels - 1))
    groups = frame.groupby(
        [frame.index.get_level_values(n) for n in levels], sort=False, observed=True
    )
    return {key: in_time_order(group.droplevel(levels)) for key, group in groups}


def time_step(index: pd.Index) -> Any:
    """Find the step of a DatetimeIndex, even with rows absent. Other indexes carry theirs."""
    if not isinstance(index, pd.DatetimeIndex):
        return None
    if step := index.freq or pd.DatetimeIndex(index, freq="infer").freq:
        return step
    local = index.tz_localize(None)
    shortest = (index[1:] - index[:-1]).min()
    candidates: list[Any] = [shortest]
    if (local - local.normalize()).nunique() == 1:  # one time of day: whole days, across DST
        days = (local[1:] - local[:-1]).min().days
        weekdays_only = days == 1 and local.day_of_week.max() < 5
        candidates = [*(CALENDAR_STEPS if days >= 28 else ()), "B" if weekdays_only else f"{days}D"]
    for step in candidates:
        if (index[-1] - index[0]) / shortest <= 2 * SPARSEST * len(index) and index.isin(
            pd.date_range(index[0], index[-1], freq=step)
        ).all():
            return step
    raise ValueError("The times of y are irregular. Resample y to a fixed frequency first.")


@dataclass
class Track:
    """Never changed in place, so a prediction can extend one freely."""

    times: pd.Index
    y: np.ndarray  # (times, channels)
    X: np.ndarray  # (times, exogenous variables)
    given: np.ndarray  # (times,): whether X had a row there
    step: Any  # of a DatetimeIndex
    end: int  # how many steps lie up to the forecast's origin

    @classmethod
    def start(cls, y: pd.DataFrame, X: pd.DataFrame | None, step: Any) -> "Track":
        times = y.index[:1]
        if isinstance(times, pd.DatetimeIndex):
            times = pd.date_range(times[0], periods=1, freq=step, unit=times.unit)
        blank = (
            np.full((1, y.shape[1]), np.nan),
            np.full((1, 0 if X is None else X.shape[1]), np.nan),
        )
        track = cls(times, *blank, np.zeros(1, bool), step, 0)
        if (n_steps := track._steps_to(y.index[-1])) > SPARSEST * len(y):
            raise ValueError(
                f"y has {len(y)} rows over {n_steps:,} time steps, so most are absent. Resample "
                "it, or number the rows with reset_index(drop=True) if they are evenly spaced."
            )
        return track.with_y(y).with_X(X)

    def with_y(self, y: pd.DataFrame) -> "Track":
        track, places = self.covering(y.index)
        if places[-1] < 0:
            raise ValueError(f"y ends at {y.index[-1]}, before the data that was fitted.")
        return replace(track, y=_written(track.y, places, y), end=int(places[-1]) + 1)

    def with_X(self, X: pd.DataFrame | None) -> "Track":
        if X is None:
            return self
        track, places = self.covering(X.index)
        given = track.given.copy()
        given[places[places >= 0]] = True
        return replace(track, X=_written(track.X, places, X), given=given)

    def covering(self, times: pd.Index) -> tuple["Track", np.ndarray]:
        """Extend the grid over `times`, and find them on it: -1 if before its start."""
        track = self
        if times.max() > self.times[-1]:
            track = self._extended(self._grid(end=times.max())[1:])
        places = track.times.get_indexer(times)
        if (off := (places < 0) & (times >= self.times[0])).any():
            raise ValueError(
                f"{times[off][0]} is not on the time grid of the fitted y. Resample to it."
            )
        return track, places

    def of_length(self, length: int) -> "Track":
        return self._extended(self._grid(periods=max(0, length - len(self.times)) + 1)[1:])

    def _extended(self, times: pd.Index) -> "Track":
        y, X = (np.vstack([a, np.full((len(times), a.shape[1]), np.nan)]) for a in (self.y, self.X))
        given = np.pad(self.given, (0, len(times)))
        return (
            replace(self, times=self.times.append(times), y=y, X=X, given=given)
            if len(times)
            else self
        )

    def _steps_to(self, time: Any) -> int:
        """Estimate how far `time` lies past the grid's end, without building the grid."""
        last, following = self._grid(periods=2)
        if isinstance(time, pd.Period):
            time, last, following = time.ordinal, last.ordinal, following.ordinal
        return int((time - last) / (following - last))

    def _grid(self, end: Any = None, periods: int | None = None) -> pd.Index:
        """Continue the grid from its last entry, which is included."""
        n_steps = self._steps_to(end) if periods is None else periods
        width = self.y.shape[1] + self.X.shape[1] + 1
        require_memory(
            8 * width * n_steps, f"Going {n_steps:,} steps on", "Check fh and the times."
        )
        last = self.times[-1]
        if isinstance(self.times, pd.DatetimeIndex):
            return pd.date_range(last, end, periods, freq=self.step, unit=self.times.unit)
        if isinstance(self.times, pd.PeriodIndex):
            return pd.period_range(last, end, periods)
        return pd.RangeIndex(last, end + 1 if periods is None else last + periods)


def _written(old: np.ndarray, places: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
    values, places = as_numbers(frame)[places >= 0], places[places >= 0]
    refuse_infinity(values, "The data")
    new = old.copy()
    new[places] = np.where(np.isnan(values), old[places], values)
    return new
