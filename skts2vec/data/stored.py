"""Zarr, Dask and HDF5 arrays, seen as series without loading them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skts2vec.data.panel import BLOCK_VALUES


def is_stored(X: Any) -> bool:
    return hasattr(X, "chunks") and hasattr(X, "dtype") and hasattr(X, "ndim")


def time_major(values: np.ndarray, ndim: int, channels_last: bool) -> np.ndarray:
    """View series cut from a panel of `ndim` axes as `(..., time, channels)`."""
    if ndim == 2:
        return values[..., None]
    return values if channels_last else values.swapaxes(-1, -2)


@dataclass(frozen=True)
class StoredSeries:
    array: Any
    channels_last: bool
    number: int

    def __getitem__(self, time: slice) -> np.ndarray:
        channels_first = self.array.ndim == 3 and not self.channels_last
        key = (self.number, slice(None), time) if channels_first else (self.number, time)
        return time_major(np.asarray(self.array[key]), self.array.ndim, self.channels_last)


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
        return time_major(np.asarray(self.array[index]), self.array.ndim, self.channels_last)
