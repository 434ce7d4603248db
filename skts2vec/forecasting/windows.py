"""Series laid end to end, so that windows of many are read at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skts2vec.data.spans import enumerate_repeats
from skts2vec.forecasting.decomposition import mean_of, split_gaps

BATCH_VALUES = 2**16  # what stays in the cache


@dataclass(frozen=True)
class Corpus:
    """A place is a position in `values`. An origin is the place of a window's last value."""

    values: np.ndarray
    owner: np.ndarray  # of each place: its series,
    before: np.ndarray  # and how many steps of that lie before
    after: np.ndarray  # and after it

    @classmethod
    def of(cls, series: list[np.ndarray]) -> Self:
        lengths = np.array([len(values) for values in series])
        owner, before = enumerate_repeats(lengths)
        return cls(np.concatenate(series), owner, before, lengths[owner] - 1 - before)

    @cached_property
    def origins(self) -> np.ndarray:
        """The observed places that have a future."""
        return np.flatnonzero(~np.isnan(self.values) & (self.after > 0))

    @cached_property
    def typical_length(self) -> int:
        """The length of the series that the median value is in: new series do not shorten it."""
        return int(np.median(self.before + self.after + 1))

    @cached_property
    def spreads(self) -> np.ndarray:
        """The standard deviation of each series."""
        values, seen = split_gaps(self.values)
        counts = np.maximum(np.bincount(self.owner, seen), 1)
        deviations = (values - (np.bincount(self.owner, values) / counts)[self.owner]) * seen
        return np.sqrt(np.bincount(self.owner, deviations**2) / counts)

    def without(self, ends: np.ndarray) -> Self:
        """Cut off the marked places, which are at the end of their series."""
        stops = np.bincount(self.owner[~ends]).cumsum()
        return self.of(np.split(self.values[~ends], stops[:-1]))

    def read(self, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Give the values some steps from each origin, and NaN outside its series."""
        origins = origins[:, None]
        inside = (steps >= -self.before[origins]) & (steps <= self.after[origins])
        return np.where(inside, self.values.take(origins + steps, mode="clip"), np.nan)

    def windows(self, origins: np.ndarray, length: int) -> np.ndarray:
        return self.read(origins, np.arange(1 - length, 1))


def batches(n_rows: int, row_size: int) -> Iterator[slice]:
    size = max(1, BATCH_VALUES // row_size)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def draw_steps(room: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Spread `count` steps over each origin's room, the near ones a little more densely."""
    shares = (np.arange(count) + rng.random((len(room), count))) / count
    return 1 + (room[:, None] * shares**1.3).astype(int)


def held(x: np.ndarray) -> np.ndarray:
    """Fill each row's gaps with the value before them, and a leading gap with its first value."""
    missing = np.isnan(x)
    if not missing.any():
        return x
    places = np.where(missing, missing.argmin(1)[:, None], np.arange(x.shape[1]))
    return np.take_along_axis(x, np.maximum.accumulate(places, 1), 1)


def centre_and_scale(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each window's mean and its mean distance from that, never 0, as columns."""
    values, seen = split_gaps(windows)
    centre = mean_of(values, seen)[:, None]
    scale = mean_of(np.abs(values - centre), seen)[:, None]
    return centre, np.maximum(scale, 1e-9 * np.abs(centre) + 1e-200)


def usual_size(values: np.ndarray) -> float:
    """Give the median size of the values that are not 0."""
    sizes = np.abs(values[np.abs(values) > 0])
    return float(np.median(sizes)) if len(sizes) else 1.0
