"""Recognise what the user passed, and read it as a `Panel`."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skts2vec.data.frames import as_pandas, column_names, holds_series, read_long, read_nested
from skts2vec.data.numeric import as_numbers
from skts2vec.data.panel import Panel
from skts2vec.data.stored import StoredStack, is_stored, time_major
from skts2vec.data.times import in_time_order, require_time_order

LAYOUTS = "auto", "channels_first", "channels_last"
# `as_panel` leaves the channel names under this key of `Series.attrs`. The key also
# says that the arrays are channels first, whatever `layout` is.
CHANNELS_KEY = "channels"


def read_panel(X: Any, level: str, layout: str) -> Panel:
    """Read any supported container. `layout="auto"` refuses a doubtful axis order."""
    X = as_pandas(X)
    if isinstance(X, pd.DataFrame | pd.Series | list | tuple) and len(X) == 0:
        raise ValueError("Found input with 0 sample(s), while a minimum of 1 is required.")
    if isinstance(X, pd.Series):
        return _read_column(X, level, layout)
    if isinstance(X, pd.DataFrame):
        return _read_frame(X, level)
    if isinstance(X, list | tuple):
        rows_of_numbers = level == "timestamp" and isinstance(X[0], list | tuple)
        if not np.isscalar(X[0]) and X[0] is not None and not rows_of_numbers:
            return _read_list(X, layout)
    elif isinstance(X, np.ndarray) and X.ndim == 1 and holds_series(X):
        return _read_list(X, layout)
    values = as_numbers(X)
    if values.ndim == 3:
        return _read_stack(values, layout)
    return replace(_read_table(values, level), table=values)


def as_panel(
    X: Any,
    *,
    id: Hashable | list[Hashable] | None = None,
    time: Hashable | None = None,
    channels: Sequence[Hashable] | None = None,
    layout: str = "auto",
) -> pd.Series:
    """Convert a panel to one row for each series, so that scikit-learn can split it.

    Parameters
    ----------
    X : panel
        Anything that `TS2VecTransformer` takes at the series level or, with `id` and
        `time`, a long pandas or polars table.
    id : column name or list of names, optional
        The columns of a long table that say which series a row belongs to.
    time : column name, optional
        The column of a long table that orders each series' rows.
    channels : list of column names, optional
        The columns of a table to use. By default, all but `id` and `time`.
    layout : {"auto", "channels_first", "channels_last"}, default="auto"
        The axis order of arrays, as in `TS2VecTransformer`.

    Returns
    -------
    pandas.Series
        One `(channels, time)` array for each series, indexed by the series' ids in their
        order of first appearance.
    """
    if layout not in LAYOUTS:
        raise ValueError(f"layout must be one of {LAYOUTS}, not {layout!r}.")
    X = as_pandas(X)
    if (id is None) != (time is None):
        raise ValueError("A long table needs both id= and time=: the names of those columns.")
    keys = [] if id is None else [*(id if isinstance(id, list) else [id]), time]
    if keys or channels is not None:
        if not isinstance(X, pd.DataFrame):
            raise TypeError("id, time and channels name the columns of a pandas or polars table.")
        X = X.reset_index([key for key in keys if key in X.index.names and key not in X])
        if absent := [name for name in [*keys, *(channels or ())] if name not in X]:
            raise ValueError(f"The table has no column {absent[0]!r}, only {list(X.columns)}.")
        X = X.set_index(keys) if keys else X
        X = X if channels is None else X[list(channels)]

    panel = read_panel(X, "series", layout)
    cells = np.empty(len(panel), object)
    for i in range(len(panel)):
        cells[i] = np.asarray(panel.series[i][:]).T
    result = pd.Series(cells, index=panel.ids, name="series")
    result.attrs[CHANNELS_KEY] = panel.channel_names
    return result


def _read_column(X: pd.Series, level: str, layout: str) -> Panel:
    if holds_series(X):
        panel = _read_list(X.to_numpy(), "channels_first" if CHANNELS_KEY in X.attrs else layout)
        return replace(
            panel, ids=X.index, channel_names=X.attrs.get(CHANNELS_KEY, panel.channel_names)
        )
    if level == "series" and not isinstance(X.index, pd.MultiIndex):
        return _read_table(as_numbers(X), level)
    return replace(_read_frame(X.to_frame(), level), channel_names=None, table=None)


def _read_frame(X: pd.DataFrame, level: str) -> Panel:
    if X.shape[1] == 0:
        return _read_table(X.to_numpy(), level)
    if any(holds_series(X.iloc[:1, i]) for i in np.flatnonzero(X.dtypes == np.dtype(object))):
        return read_nested(X)
    if isinstance(X.index, pd.MultiIndex):
        return replace(read_long(X), table=X if level == "timestamp" else None)
    panel = _read_table(as_numbers(X), level)
    if level == "series":
        return replace(panel, ids=X.index, table=X)
    require_time_order(X.index)
    return replace(panel, channel_names=column_names(X), rows=X.index, table=X)


def _read_table(values: Any, level: str) -> Panel:
    if values.ndim != 2:
        one = "X.reshape(1, -1) for one series" if level == "series" else "X.reshape(-1, 1)"
        table = "(series, time)" if level == "series" else "(time, channels)"
        raise ValueError(
            f"Expected {table} or (series, channels, time) at level={level!r}, got shape "
            f"{values.shape}. Reshape your data, as with {one}."
        )
    _require_values(values.shape)
    return _read_stack(values, "channels_first") if level == "series" else Panel.of([values])


def _read_stack(values: Any, layout: str) -> Panel:
    _require_values(values.shape)
    channels_last = layout == "channels_last"
    n_channels, length = (1, *values.shape[1:])[-2:]
    if channels_last:
        n_channels, length = length, n_channels
    _require_plausible(layout, n_channels, length, f"X has shape {values.shape}")
    if is_stored(values):
        series: Any = StoredStack(values, channels_last)
    else:
        series = time_major(values, values.ndim, channels_last)
    return Panel(series, np.full(values.shape[0], length), n_channels)


def _read_list(items: Any, layout: str) -> Panel:
    series, names, oriented = [], None, True
    for number, item in enumerate(map(as_pandas, items)):
        labelled = isinstance(item, pd.DataFrame | pd.Series)
        values = as_numbers(in_time_order(item) if labelled else item)
        if values.ndim not in (1, 2):
            raise ValueError(
                f"Series {number} has shape {values.shape}, but each item of a list must be "
                "(time,) or (channels, time). Pass a 3D array by itself, not in a list."
            )
        if isinstance(item, pd.DataFrame):
            names = names or column_names(item)
            if column_names(item) != names:
                raise ValueError(
                    f"Series {number} has columns {column_names(item)}, but the first has "
                    f"{names}. Give every series the same columns, in the same order."
                )
        oriented &= labelled or values.ndim == 1
        channels_last = labelled or layout == "channels_last"
        series.append(time_major(np.asarray(values), values.ndim + 1, channels_last))

    widths = {values.shape[1] for values in series if values.size}
    if len(widths) > 1:
        raise ValueError(
            f"The series have different channel counts: {sorted(widths)[:5]}. If their shape is "
            "(time, channels) pass layout='channels_last'; else fill absent channels with NaN."
        )
    width = widths.pop() if widths else max(1, series[0].shape[1])
    panel = Panel.of([s if s.size else np.empty((0, width)) for s in series], channel_names=names)
    if not oriented:
        shape = width, int(panel.sizes.max())
        _require_plausible(layout, *shape, f"The longest series has shape {shape}")
    return panel


def _require_values(shape: tuple[int, ...]) -> None:
    if np.isnan(shape).any():
        raise ValueError("This Dask array's size is unknown. Call X.compute_chunk_sizes() first.")
    if 0 in shape:
        what = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise ValueError(
            f"Found array with 0 {what} (shape={shape}) while a minimum of 1 is required."
        )


def _require_plausible(layout: str, n_channels: int, length: int, found: str) -> None:
    if layout == "auto" and n_channels > length:
        raise ValueError(
            f"{found}, which reads as {n_channels} channels of only {length} timestamps. Pass "
            "layout='channels_last' if time comes before channels, or layout='channels_first' "
            "if this reading is right."
        )
