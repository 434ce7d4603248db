"""One series in one cell of a table, with its own labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from skts2vec.data.panel import Panel


class Labels(NamedTuple):
    channels: tuple[str, ...] | None = None
    clock: pd.Index | None = None  # shared by the series of a table, so that cells are cheap
    first_tick: int = 0
    regrouped: bool = False


class SeriesArray(np.ndarray):
    """A `(channels, time)` array that knows its channels' names and its times.

    The labels survive pickling, copying, slicing and arithmetic. Any other operation, such as
    transposing, gives an array with none.

    Parameters
    ----------
    values : array-like of shape (channels, time)
    channels : sequence of str, optional
    times : array-like of shape (time,), optional
        In rising order.
    """

    __module__ = "skts2vec"  # the name that pickles hold
    labels: Labels | None = None

    def __new__(cls, values: Any, channels: Sequence[str] | None = None, times: Any = None) -> Self:
        array = np.asarray(values)
        names = None if channels is None else tuple(map(str, channels))
        clock = None if times is None else pd.Index(times)
        sizes = [None if axis is None else len(axis) for axis in (names, clock)]
        if array.ndim != 2 or any(
            n not in (None, m) for n, m in zip(sizes, array.shape, strict=True)
        ):
            raise ValueError(
                f"values must be (channels, time), with a name for each channel and a time for "
                f"each column, but has shape {array.shape}."
            )
        if clock is not None and not (clock.is_monotonic_increasing and clock.is_unique):
            raise ValueError("times must rise from each column to the next.")
        return cls.of(array, Labels(names, None if clock is None else _named(clock)))

    @classmethod
    def of(cls, values: np.ndarray, labels: Labels | None) -> Self:
        """View `values` under labels that are known to fit."""
        cell = values.view(cls)
        cell.labels = labels
        return cell

    @property
    def channels(self) -> tuple[str, ...] | None:
        """The name of each row, if they have any."""
        return None if self.labels is None else self.labels.channels

    @property
    def times(self) -> pd.Index | None:
        """The time of each column, if they have any."""
        if self.labels is None or self.labels.clock is None:
            return None
        return self.labels.clock[self.labels.first_tick : self.labels.first_tick + self.shape[1]]

    def __getitem__(self, key: Any) -> Any:
        part = np.asarray(self)[key]
        keys = key if isinstance(key, tuple) else (key, slice(None))
        if self.labels is None or np.ndim(part) != 2 or len(keys) != 2:
            return part
        channels, steps = (np.s_[:] if axis is ... else axis for axis in keys)
        if not all(isinstance(axis, slice) or np.ndim(axis) == 1 for axis in (channels, steps)):
            return part
        names, times = self.channels, self.times
        names = None if names is None else tuple(np.array(names, object)[channels])
        times = None if times is None else times[steps]
        if times is not None and not (times.is_monotonic_increasing and times.is_unique):
            times = None
        return self.of(part, Labels(names, times, 0, self.labels.regrouped))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if return_scalar:
            return array[()]
        return self.of(array, self.labels) if array.shape == self.shape else np.asarray(array)

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        return self.of(np.asarray(self).astype(*args, **kwargs), self.labels)

    def copy(self, order: Any = "C") -> Self:
        return self.of(np.asarray(self).copy(order), self.labels)

    def round(self, *args: Any, **kwargs: Any) -> Any:
        return self.of(np.asarray(self).round(*args, **kwargs), self.labels)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Self:
        return self.copy()

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.labels is None:
            return np.asarray(self).__reduce_ex__(protocol)
        state = {"regrouped": self.labels.regrouped}
        return type(self), (np.asarray(self), self.channels, self.times), state

    def __setstate__(self, state: Any) -> None:
        self.labels = (self.labels or Labels())._replace(**state)


def as_cells(panel: Panel) -> pd.Series:
    """Give a Series with one `SeriesArray` for each series."""
    regrouped = panel.regrouped or panel.row_order is not None
    cells = (
        SeriesArray.of(
            np.asarray(panel.series[number][:]).T,
            Labels(panel.channel_names, panel.clock, first, regrouped),
        )
        for number, first in enumerate(panel.first_ticks.tolist())
    )
    return pd.Series(np.fromiter(cells, object, len(panel)), panel.ids, name="series")


def _named(clock: pd.Index) -> pd.Index:
    """Integers given as times are times, though unnamed ones elsewhere are row numbers."""
    return clock.rename("time") if clock.name is None and clock.dtype.kind in "iu" else clock
