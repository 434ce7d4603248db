"""Each instance's history on the time grid, where an absent row is a missing value."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from skts2vec.core.limits import LIMITS, require_memory, require_within_limits
from skts2vec.data.grid import Grid
from skts2vec.data.opening import DAY
from skts2vec.data.times import zone_name
from skts2vec.sktime.rows import Rows, name_of

PAST_A_WEEKEND = 200  # steps, even of business hours

Future = tuple[np.ndarray, pd.Index]  # steps after an instance's end, and their times


@dataclass(frozen=True)
class Histories:
    """Never changed in place, so a failed update or a prediction leaves no trace."""

    grid: Grid
    ids: pd.MultiIndex | None
    ends: pd.Index  # the time of each instance's last row: the origin of its forecast
    columns: pd.Index
    variables: pd.Index  # of X
    y: list[np.ndarray]  # (steps, channels)
    X: list[np.ndarray]  # (steps, variables): from the same start, and perhaps into the future

    @classmethod
    def of(cls, y: pd.DataFrame, X: pd.DataFrame | None) -> Self:
        rows, variables = Rows.of(y.index), pd.Index([]) if X is None else X.columns
        grid, stops, values = rows.grid(), np.cumsum(rows.sizes), []
        # Counted from the middle, a mistyped first or last date is the one that is named.
        for _, steps, own in _placed(grid, rows, y, "y", rows.times[stops - 1 - rows.sizes // 2]):
            values.append(_written(np.empty((0, y.shape[1])), steps - steps[0], own))
            if (empty := np.isnan(values[-1]).all(0)).any():
                raise ValueError(
                    f"Column {y.columns[empty][0]!r} of {rows.name(len(values) - 1)} has no value "
                    "to forecast from. Drop it."
                )
        blanks = [np.full((len(own), len(variables)), np.nan) for own in values]
        return cls(
            grid, rows.ids, rows.times[stops - 1], y.columns, variables, values, blanks
        ).with_X(X)

    def with_y(self, y: pd.DataFrame) -> Self:
        """Add rows and correct old ones. An end only moves forward."""
        rows, values, Xs = Rows.of(y.index), list(self.y), list(self.X)
        numbers, y = self._numbers(rows), _same_columns(y, self.columns, "y")
        if (numbers < 0).any():
            raise ValueError(
                f"y has {rows.name(int(numbers.argmin()))}, which was not seen in fit. Fit again "
                "to add series."
            )
        ends, latest = [self.ends], np.arange(len(self.ends))
        for row, steps, own in _placed(self.grid, rows, y, "y", self.ends[numbers]):
            number = numbers[row]
            if steps[-1] <= -len(values[number]):
                raise ValueError(f"y ends before the fitted data of {rows.name(row)}. Fit again.")
            values[number] = _written(values[number], steps + len(values[number]) - 1, own)
            Xs[number] = _padded(Xs[number], len(values[number]))
            if steps[-1] > 0:
                latest[number] = len(self.ends) + len(ends) - 1
                ends.append(self.grid.times(steps[-1:], self.ends[[number]]))
        return replace(self, ends=ends[0].append(ends[1:])[latest], y=values, X=Xs)

    def with_X(self, X: pd.DataFrame | None) -> Self:
        if X is None or self.variables.empty or X.empty:
            return self
        rows, values = Rows.of(X.index), list(self.X)
        numbers, X = self._numbers(rows), _same_columns(X, self.variables, "X")
        for row, steps, own in _placed(self.grid, rows, X, "X", self.ends[numbers]):
            if (number := numbers[row]) >= 0:
                values[number] = _written(values[number], steps + len(self.y[number]) - 1, own)
        return replace(self, X=values)

    def until(self, cutoff: pd.Index) -> Self:
        """Forget the values after `cutoff`, which sktime's rolling evaluation may set back."""
        values, later = list(self.y), self.ends > cutoff[0]
        for number in np.flatnonzero(later):
            back = self.grid.steps(cutoff, self.ends[[number]], len(values[number]) + 1)[0]
            values[number] = values[number][: max(0, len(values[number]) + back)]
        return (
            replace(self, ends=self.ends.where(~later, cutoff[0]), y=values)
            if later.any()
            else self
        )

    def futures(self, fh: pd.Index, relative: bool) -> list[Future]:
        """Place a horizon after each instance's end."""
        owner, ends = self.ends.factorize()
        found = [
            self._future(fh, relative, ends[[n]].rename(self.ends.name)) for n in range(len(ends))
        ]
        return [found[n] for n in owner]

    def X_at(self, number: int, steps: np.ndarray, needed: np.ndarray) -> np.ndarray:
        """Give an instance's variables some steps after its end; the `needed` must be known."""
        places = len(self.y[number]) - 1 + steps
        X = _padded(self.X[number], places[-1] + 1)[places]
        if (missing := np.argwhere(np.isnan(X) & needed)).size:
            time = self.grid.times(steps[missing[0, :1]], self.ends[[number]])[0]
            raise ValueError(
                f"The forecaster was fitted with exogenous X, so it needs X at {time} too, but "
                f"{self.variables[missing[0, 1]]!r} of {name_of(self.ids, number)} has none there."
            )
        return X

    def on_wall_clock(self, number: int, steps: np.ndarray) -> np.ndarray:
        """Renumber steps from an instance's end, so that a day is a day across a clock change."""
        if self.grid.clock != "elapsed" or zone_name(self.ends) is None or self.grid.size >= DAY:
            return steps
        times = self.grid.times(np.r_[0, steps], self.ends[[number]])
        offsets = (times.tz_localize(None) - times.tz_convert(None)).as_unit(self.grid.unit).asi8
        return steps + np.rint((offsets[1:] - offsets[0]) / self.grid.size).astype(np.int64)

    def series(self, values: list[np.ndarray]) -> list[np.ndarray]:
        """List each channel of each instance of `values`, which is like `y`, on the wall clock."""
        series = []
        for number, own in enumerate(values):
            steps = np.arange(1 - len(own), 1)
            if not np.array_equal(places := self.on_wall_clock(number, steps), steps):
                places = np.minimum(places, 0)
                own = _written(own[:0], places - places.min(), own)
            series += list(own.T)
        return series

    def freq(self) -> str | None:
        """Give pandas' name for the step of dates, if it has one."""
        if not isinstance(self.ends, pd.DatetimeIndex):
            return None
        steps = np.arange(PAST_A_WEEKEND if self.grid.closed else 4)
        return pd.DatetimeIndex(self.grid.times(steps, self.ends), freq="infer").freqstr

    def index(self, labels: list[pd.Index]) -> pd.Index:
        """Put each instance's id before its labels, of which all have as many."""
        last = labels[0].append(labels[1:])
        if self.ids is None:
            return last
        ids = self.ids.repeat(len(labels[0]))
        return pd.MultiIndex.from_arrays([*map(ids.get_level_values, range(ids.nlevels)), last])

    def _future(self, fh: pd.Index, relative: bool, end: pd.Index) -> Future:
        if relative and fh.dtype.kind in "iu":
            steps = fh.to_numpy(np.int64)
        else:
            if relative:  # durations, or pandas offsets
                timed = fh.dtype.kind == "m"
                fh = self.grid.after(fh, end) if timed else pd.Index([end[0] + move for move in fh])
            steps = self.grid.steps(fh, end, LIMITS["fh"])
        require_within_limits(fh=steps[-1])
        if steps[0] < 1:
            raise NotImplementedError(
                f"The forecaster can not perform in-sample prediction: fh must lie after {end[0]}."
            )
        return steps, self.grid.times(steps, end) if relative else fh.rename(end.name)

    def _numbers(self, rows: Rows) -> np.ndarray:
        """Find the instances of some rows: -1 for a new one."""
        depths = [0 if ids is None else ids.nlevels for ids in (self.ids, rows.ids)]
        if depths[0] != depths[1]:
            raise ValueError(
                f"The index had {depths[0]} levels of ids before its time in fit, but now has "
                f"{depths[1]}. Index the rows as in fit."
            )
        return np.zeros(1, np.intp) if self.ids is None else self.ids.get_indexer(rows.ids)


def _placed(
    grid: Grid, rows: Rows, frame: pd.DataFrame, name: str, ends: pd.Index
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each instance's number, its rows' steps from its end, and their values."""
    known: dict[bytes, np.ndarray] = {}  # instances often share their times
    end_codes, time_codes = ends.factorize()[0], rows.times.factorize()[0]
    codes = np.split(time_codes, np.cumsum(rows.sizes))
    for number, (times, values) in enumerate(rows.split(frame, name)):
        key = end_codes[number].tobytes() + codes[number].tobytes()
        if key not in known:
            try:
                known[key] = grid.steps(times, ends[[number]])
            except ValueError as error:
                raise ValueError(f"In {rows.name(number)} of {name}: {error}") from None
        yield number, known[key], values


def _padded(values: np.ndarray, length: int) -> np.ndarray:
    if length <= len(values):
        return values
    require_memory(
        2 * length * values.shape[1], f"A series of {length:,} steps", "Check its times."
    )
    return np.vstack([values, np.full((length - len(values), values.shape[1]), np.nan)])


def _written(old: np.ndarray, places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give a copy with `values` at `places`. NaN erases nothing; rows before the start are left."""
    values, places = values[places >= 0], places[places >= 0]
    new = _padded(old, places.max(initial=-1) + 1).copy()
    new[places] = np.where(np.isnan(values), new[places], values)
    return new


def _same_columns(frame: pd.DataFrame, columns: pd.Index, name: str) -> pd.DataFrame:
    if frame.columns.equals(columns) or frame.shape[1] == len(columns) == 1:
        return frame
    if set(frame.columns) != set(columns):
        raise ValueError(
            f"{name} has columns {list(frame.columns)}, but had {list(columns)} in fit."
        )
    return frame[columns]
