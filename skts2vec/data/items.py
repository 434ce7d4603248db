"""Panels with a whole series in each item: lists, and columns of a table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skts2vec.data.cells import Labels, SeriesArray
from skts2vec.data.frames import as_pandas, column_names, holds_series, is_absent
from skts2vec.data.numeric import as_numbers
from skts2vec.data.panel import Panel
from skts2vec.data.stored import in_memory, time_major
from skts2vec.data.times import as_clock, in_time_order, joined_clocks, sortable_times

NO_LABELS = Labels()


def read_items(items: Any, layout: str) -> Panel:
    """Read arrays, Series, frames and `SeriesArray`s of any lengths."""
    read = [_read_item(number, item, layout) for number, item in enumerate(items)]
    series = [values for values, _ in read]
    labels = [own or NO_LABELS for _, own in read]
    widths = {values.shape[1] for values in series if values.size}
    if len(widths) > 1:
        raise ValueError(
            f"The series have different channel counts: {sorted(widths)[:5]}. If their shape is "
            "(time, channels) pass layout='channels_last'; else fill absent channels with NaN."
        )
    width = widths.pop() if widths else max(1, series[0].shape[1])
    series = [values if values.size else np.empty((0, width)) for values in series]
    sizes = np.array([len(values) for values in series])
    if any(own is None for _, own in read):
        shape = width, int(sizes.max())
        require_plausible(layout, *shape, f"The longest series has shape {shape}")
    clock, starts = _shared_clock(labels, sizes)
    return Panel(
        series,
        sizes,
        width,
        channel_names=_shared_names(labels),
        clock=clock,
        clock_starts=starts,
        regrouped=any(own.regrouped for own in labels),
    )


def read_nested(frame: pd.DataFrame, layout: str) -> Panel:
    """Read a row for each series. A column holds one channel (sktime's `nested_univ`) or many."""
    for name, column in frame.items():
        if not holds_series(column) and column.notna().any():
            raise ValueError(
                f"Column {name!r} holds single values, beside columns of whole series. Drop it, or "
                "give the transformer only the series' columns, as a ColumnTransformer does."
            )
    rows = frame.to_numpy()
    if not any(np.ndim(cell) > 1 for cell in rows.flat):
        panel = read_items([_join_channels(cells) for cells in rows], "channels_first")
        return replace(panel, ids=frame.index, channel_names=column_names(frame))
    if frame.shape[1] > 1:
        raise ValueError(
            f"The columns {list(frame.columns)} each hold whole series with their own channels. "
            "Give each column its own transformer, or make one column of them with as_panel."
        )
    return replace(read_items(rows[:, 0], layout), ids=frame.index)


def require_plausible(layout: str, n_channels: int, length: int, found: str) -> None:
    if layout == "auto" and n_channels > length:
        raise ValueError(
            f"{found}, which reads as {n_channels} channels of only {length} timestamps. Pass "
            "layout='channels_last' if time comes before channels, or layout='channels_first' "
            "if this reading is right."
        )


def _read_item(number: int, item: Any, layout: str) -> tuple[np.ndarray, Labels | None]:
    """Give `(time, channels)`, with no labels if only `layout` says which axis is which."""
    if isinstance(item, SeriesArray) and item.labels is not None:
        return as_numbers(np.asarray(item)).T, item.labels
    if is_absent(item):
        return np.empty((0, 1)), NO_LABELS
    item = as_pandas(item)
    if isinstance(item, pd.DataFrame | pd.Series):
        item = in_time_order(item)
        names = column_names(item) if item.ndim == 2 else None
        labels = Labels(names, as_clock(sortable_times(item.index)))
        return time_major(as_numbers(item), item.ndim + 1, channels_last=True), labels
    values = in_memory(as_numbers(item))
    if values.ndim not in (1, 2):
        raise ValueError(
            f"Series {number} has shape {values.shape}, but each item of a list must be "
            "(time,) or (channels, time). Pass a 3D array by itself, not in a list."
        )
    ordered = time_major(values, values.ndim + 1, layout == "channels_last")
    return ordered, NO_LABELS if values.ndim == 1 else None


def _shared_names(labels: list[Labels]) -> tuple[str, ...] | None:
    first = next((own.channels for own in labels if own.channels), None)
    for number, own in enumerate(labels):
        if own.channels and own.channels != first:
            raise ValueError(
                f"Series {number} has columns {own.channels}, but the first has {first}. "
                "Give every series the same columns, in the same order."
            )
    return first


def _shared_clock(labels: list[Labels], sizes: np.ndarray) -> tuple[pd.Index | None, Any]:
    """Join the series' times, and say where each starts. Times that they share are held once."""
    sharing: dict[int, tuple[pd.Index, list[int]]] = {}
    for number in np.flatnonzero(sizes).tolist():
        if (clock := labels[number].clock) is None:
            return None, None
        sharing.setdefault(id(clock), (clock, []))[1].append(number)
    starts, used, total = np.array([own.first_tick for own in labels]), [], 0
    for clock, members in sharing.values():
        first, stop = starts[members].min(), (starts[members] + sizes[members]).max()
        used.append(clock[first:stop])
        starts[members] += total - first
        total += stop - first
    joined = as_clock(joined_clocks(used)) if used else None
    return (None, None) if joined is None else (joined, starts * (sizes > 0))


def _join_channels(cells: np.ndarray) -> pd.DataFrame | np.ndarray:
    if all(isinstance(cell, pd.Series) for cell in cells):
        channels = [in_time_order(cell) for cell in cells]
        if not all(channel.index.equals(channels[0].index) for channel in channels[1:]):
            return pd.concat(channels, axis=1, sort=False, ignore_index=True)
        values = np.array([as_numbers(channel) for channel in channels])
        times = as_clock(sortable_times(channels[0].index))
        return SeriesArray.of(values, Labels(clock=times))
    arrays = [None if is_absent(cell) else as_numbers(cell) for cell in cells]
    shapes = [array.shape for array in arrays if array is not None] or [(0,)]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        raise ValueError(
            "In a nested frame, each cell of a row must be a 1D series of one length, but a row "
            f"has shapes {shapes}. Drop the columns that are not channels, and pad shorter "
            "channels with NaN."
        )
    return np.array([np.full(shapes[0], np.nan) if array is None else array for array in arrays])
