"""Zarr, Dask and HDF5 arrays, seen as series without loading them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skts2vec.data.panel import BLOCK_VALUES


def is_stored(X: Any) -> bool:
    return hasattr(X, "chunks") and hasattr(X, "dtype") and hasattr(X, "ndim")


def in_memory(values: Any) -> np.ndarray:
    """Load an array, with NaN where it is masked."""
    values = np.asanyarray(values.compute() if hasattr(values, "compute") else values)
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    return np.asarray(values)


def time_major(values: np.ndarray, ndim: int, channels_last: bool) -> np.ndarray:
    """View series cut from a panel of `ndim` axes as `(..., time, channels)`."""
    if ndim == 2:
        return values[..., None]
    return values if channels_last else values.swapaxes(-1, -2)


@dataclass(frozen=True)
class StoredRecording:
    array: Any  # (time, channels)

    def __getitem__(self, time: slice) -> np.ndarray:
        return in_memory(self.array[time])


@dataclass(frozen=True)
class StoredSeries:
    array: Any
    channels_last: bool
    number: int

    def __getitem__(self, time: slice) -> np.ndarray:
        channels_first = self.array.ndim == 3 and not self.channels_last
        key = (self.number, slice(None), time) if channels_first else (self.number, time)
        return time_major(in_memory(self.array[key]), self.array.ndim, self.channels_last)


@dataclass(frozen=True)
class StoredStack:
    array: Any
    channels_last: bool

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return StoredSeries(self.array, self.channels_last, index)
        if np.prod(self.array.shape[1:]) > BLOCK_VALUES:
            return [self[number] for number in range(index.start, index.stop)]
        # One read for the run: a read for each series would decode each chunk many times.
        return time_major(in_memory(self.array[index]), self.array.ndim, self.channels_last)
