"""Tables as pandas, and panels held in long frames."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from skts2vec.data.numeric import as_numbers
from skts2vec.data.panel import Panel
from skts2vec.data.times import as_clock, sortable_times


def as_pandas(X: Any) -> Any:
    """Convert a polars or Arrow table or column; leave anything else as it is."""
    if isinstance(X, pd.DataFrame | pd.Series | np.ndarray | list):
        return X
    frame = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError(
            f"X is a lazy {type(X).__name__}. Load it first, with collect() or compute(), "
            "or pass a Dask array."
        )
    if isinstance(frame, nw.Series):
        return _pandas_column(frame)
    if isinstance(frame, nw.DataFrame):
        columns = {name: _pandas_column(frame[name]) for name in frame.columns}
        return pd.DataFrame(columns, copy=False)
    return X


def _pandas_column(column: nw.Series) -> pd.Series:
    dtype = column.dtype
    if isinstance(dtype, nw.List) and dtype.inner.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    values = column.to_numpy()
    if values.ndim > 1:  # an array in each cell
        values = np.fromiter(values, object, len(values))
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return pd.Series(pd.to_datetime(values, utc=True).tz_convert(dtype.time_zone))
    return pd.Series(values, copy=False)


def column_names(frame: pd.DataFrame) -> tuple[str, ...]:
    return tuple(map(str, frame.columns))


def holds_series(cells: Any) -> bool:
    """Tell whether an object array or Series has a whole series in each cell."""
    if cells.dtype != object:
        return False
    first: Any = next((cell for cell in np.asarray(cells).flat if not is_absent(cell)), None)
    return isinstance(first, list | tuple) or np.ndim(first) > 0


def is_nested(frame: pd.DataFrame) -> bool:
    """Tell whether any column has a whole series in each cell."""
    of_objects = np.flatnonzero(frame.dtypes == np.dtype(object))
    return any(holds_series(frame.iloc[:, place]) for place in of_objects)


def is_absent(cell: Any) -> bool:
    return pd.api.types.is_scalar(cell) and pd.isna(cell)


def read_long(frame: pd.DataFrame) -> Panel:
    """Read rows indexed by `(*instance levels, time)`; instances keep their order of appearance."""
    index = frame.index.remove_unused_levels()
    if index.nlevels < 2:
        raise ValueError("A MultiIndex panel needs an instance level and a time level.")
    require_keys(index)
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
                f"{index[repeated[:5]].tolist()}. Drop or merge them, as with groupby(...).mean() "
                "or as_panel's duplicates='mean'."
            )
        values = values[order]

    sizes = np.bincount(instance)
    starts = np.cumsum(sizes) - sizes
    ids = index[starts if order is None else order[starts]].remove_unused_levels().droplevel(-1)
    clock = as_clock(times)
    if clock is not None:
        clock = clock.take(index.codes[-1] if order is None else index.codes[-1][order])
    labels = {"ids": ids, "channel_names": column_names(frame), "rows": frame.index}
    return Panel.of(np.split(values, starts[1:]), row_order=order, clock=clock, **labels)


def require_keys(index: pd.MultiIndex) -> None:
    """Refuse rows that do not say where they belong."""
    for name, codes in zip(index.names, index.codes, strict=True):
        if (absent := codes < 0).any():
            raise ValueError(
                f"{absent.sum():,} of the rows have no instance id or no time: {name!r} is missing "
                f"in {index[absent][:1].tolist()[0]}. Drop them or fill those in."
            )


def read_by_unit(frame: pd.DataFrame) -> Panel:
    """Read rows whose index names only their series; each series' rows are in time order."""
    position = frame.groupby(level=0, sort=False, observed=True).cumcount().to_numpy()
    numbered = frame.set_axis(pd.MultiIndex.from_arrays([frame.index, position]))
    return replace(read_long(numbered), rows=frame.index)
