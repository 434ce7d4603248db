"""Recognise what the user passed, and read it as a `Panel`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skts2vec.data.frames import (
    as_pandas,
    column_names,
    holds_series,
    is_nested,
    read_by_unit,
    read_long,
)
from skts2vec.data.items import read_items, read_nested, require_plausible
from skts2vec.data.numeric import as_numbers
from skts2vec.data.panel import Panel
from skts2vec.data.stored import StoredRecording, StoredStack, is_stored, time_major
from skts2vec.data.times import as_clock, names_series, require_time_order

LAYOUTS = "auto", "channels_first", "channels_last"


def read_panel(X: Any, level: str, layout: str) -> Panel:
    """Read any supported container. `layout="auto"` refuses a doubtful axis order."""
    if isinstance(X, Panel):  # from an estimator that wraps the transformer
        return X
    X = as_pandas(X)
    if isinstance(X, pd.DataFrame | pd.Series | list | tuple) and len(X) == 0:
        raise ValueError("Found input with 0 sample(s), while a minimum of 1 is required.")
    if isinstance(X, pd.Series):
        return _read_column(X, level, layout)
    if isinstance(X, pd.DataFrame):
        return _read_frame(X, level, layout)
    if isinstance(X, list | tuple):
        rows_of_numbers = level == "timestamp" and isinstance(X[0], list | tuple)
        if not (pd.api.types.is_scalar(X[0]) or X[0] is np.ma.masked or rows_of_numbers):
            return read_items(X, layout)
    elif isinstance(X, np.ndarray) and X.ndim == 1 and holds_series(X):
        return read_items(X, layout)
    values = as_numbers(X)
    if values.ndim == 3:
        return _read_stack(values, layout)
    return replace(_read_table(values, level), table=values)


def _read_column(X: pd.Series, level: str, layout: str) -> Panel:
    if holds_series(X):
        return replace(read_items(X.to_numpy(), layout), ids=X.index)
    if level == "series" and not isinstance(X.index, pd.MultiIndex):
        return _read_table(as_numbers(X), level)
    return replace(_read_frame(X.to_frame(), level, layout), channel_names=None, table=None)


def _read_frame(X: pd.DataFrame, level: str, layout: str) -> Panel:
    if X.shape[1] == 0:
        return _read_table(X.to_numpy(), level)
    if is_nested(X):
        return read_nested(X, layout)
    if isinstance(X.index, pd.MultiIndex):
        return replace(read_long(X), table=X if level == "timestamp" else None)
    if level == "timestamp" and names_series(X.index):
        return replace(read_by_unit(X), table=X)
    panel = _read_table(as_numbers(X), level)
    if level == "series":
        return replace(panel, ids=X.index, table=X)
    clock = as_clock(require_time_order(X.index))
    return replace(panel, channel_names=column_names(X), rows=X.index, table=X, clock=clock)


def _read_table(values: Any, level: str) -> Panel:
    if values.ndim != 2:
        one = "X.reshape(1, -1) or [X] for one series" if level == "series" else "X.reshape(-1, 1)"
        table = "(series, time)" if level == "series" else "(time, channels)"
        raise ValueError(
            f"Expected {table} or (series, channels, time) at level={level!r}, got shape "
            f"{values.shape}. Reshape your data, as with {one}."
        )
    _require_values(values.shape)
    if level == "series":
        return _read_stack(values, "channels_first")
    recording = StoredRecording(values) if is_stored(values) else values
    return Panel([recording], np.array(values.shape[:1]), values.shape[1])


def _read_stack(values: Any, layout: str) -> Panel:
    _require_values(values.shape)
    channels_last = layout == "channels_last"
    n_channels, length = (1, *values.shape[1:])[-2:]
    if channels_last:
        n_channels, length = length, n_channels
    require_plausible(layout, n_channels, length, f"X has shape {values.shape}")
    if is_stored(values):
        series: Any = StoredStack(values, channels_last)
    else:
        series = time_major(values, values.ndim, channels_last)
    return Panel(series, np.full(values.shape[0], length), n_channels)


def _require_values(shape: tuple[int, ...]) -> None:
    if np.isnan(shape).any():
        raise ValueError("This Dask array's size is unknown. Call X.compute_chunk_sizes() first.")
    if 0 in shape:
        what = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise ValueError(
            f"Found array with 0 {what} (shape={shape}) while a minimum of 1 is required."
        )
