"""Panels held in pandas: long frames, and frames of nested cells."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from skts2vec.data.numeric import as_numbers
from skts2vec.data.panel import Panel
from skts2vec.data.times import in_time_order, sortable_times


def as_pandas(X: Any) -> Any:
    """Convert a polars or Arrow table or column; leave anything else as it is."""
    if isinstance(X, pd.DataFrame | pd.Series | np.ndarray | list):
        return X
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        return pd.Series(frame.to_numpy())
    if isinstance(frame, nw.DataFrame):
        return pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})
    return X


def column_names(frame: pd.DataFrame) -> tuple[str, ...]:
    return tuple(map(str, frame.columns))


def holds_series(cells: Any) -> bool:
    """Tell whether an object array or Series has a whole series in each cell."""
    return cells.dtype == object and cells.size > 0 and np.ndim(np.asarray(cells).flat[0]) > 0


def read_long(frame: pd.DataFrame) -> Panel:
    """Read rows indexed by `(*instance levels, time)`; instances keep their order of appearance."""
    index = frame.index
    if index.nlevels < 2:
        raise ValueError("A MultiIndex panel needs an instance level and a time level.")
    if any((codes < 0).any() for codes in index.codes):
        raise ValueError("Some rows have no instance id or no time. Drop them or fill those in.")
    values = as_numbers(frame)

    instance = np.zeros(len(index), np.int64)
    for codes, level in zip(index.codes[:-1], index.levels[:-1], strict=True):
        instance = pd.factorize(instance * len(level) + codes)[0]
    times = sortable_times(index.levels[-1])
    if times is None:
        raise ValueError(
            f"The last index level ({index.names[-1]!r}) must be the time, but holds names such "
            f"as {index[0][-1]!r}. Use swaplevel(), or convert it to numbers or dates."
        )
    key = instance * len(times) + pd.factorize(times, sort=True)[0][index.codes[-1]]

    order = None
    if (key[1:] <= key[:-1]).any():
        order = np.argsort(key, kind="stable")
        repeated = order[1:][np.diff(key[order]) == 0]
        if len(repeated):
            raise ValueError(
                f"Found {len(repeated)} duplicate (instance, time) rows, such as "
                f"{index[repeated[:5]].tolist()}. Drop or merge them, as with groupby(...).mean()."
            )
        values = values[order]

    sizes = np.bincount(instance)
    starts = np.cumsum(sizes) - sizes
    ids = index[starts if order is None else order[starts]].remove_unused_levels().droplevel(-1)
    series = np.split(values, starts[1:])
    return Panel.of(series, ids=ids, channel_names=column_names(frame), rows=index, row_order=order)


def read_nested(frame: pd.DataFrame) -> Panel:
    """Read sktime's `nested_univ`: a row for each instance, a series in each cell."""
    series = [_join_channels(cells) for cells in frame.to_numpy()]
    return Panel.of(series, ids=frame.index, channel_names=column_names(frame))


def _join_channels(cells: np.ndarray) -> np.ndarray:
    if all(isinstance(cell, pd.Series) for cell in cells):
        channels = [in_time_order(cell) for cell in cells]
        if not all(channel.index.equals(channels[0].index) for channel in channels[1:]):
            return as_numbers(in_time_order(pd.concat(channels, axis=1, sort=False)))
    else:
        channels = list(cells)
    arrays = [as_numbers(channel) for channel in channels]
    if any(array.ndim != 1 or array.shape != arrays[0].shape for array in arrays):
        raise ValueError(
            "In a nested frame, each cell of a row must be a 1D series of one length, but a row "
            f"has shapes {[array.shape for array in arrays]}. Drop the columns that are not "
            "channels, and pad shorter channels with NaN."
        )
    return np.array(arrays).T
