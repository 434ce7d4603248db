"""The few rows that a stream is given at a time."""

from typing import Any

import pandas as pd

from skts2vec.data.frames import as_pandas
from skts2vec.data.numeric import as_numbers
from skts2vec.data.schema import Schema
from skts2vec.data.times import sortable_times


def as_rows(points: Any, schema: Schema) -> Any:
    """Read a number or a 1D input as one point, or as several if there is one channel."""
    points = as_pandas(points)
    if isinstance(points, pd.Series) and _is_row(points, schema):
        row = points.to_frame().T.infer_objects()
        # A row has lost its index's name, which tells integer times from row numbers.
        counted = points.name is not None and schema.grid and schema.grid.kind == "numbers"
        return row.rename_axis([None] * (row.index.nlevels - 1) + ["time"]) if counted else row
    if isinstance(points, pd.Series | pd.DataFrame):
        return points
    values = as_numbers(points)
    if values.ndim < 2:
        return values.reshape((-1, 1) if schema.n_channels == 1 else (1, values.size))
    return values


def _is_row(points: pd.Series, schema: Schema) -> bool:
    """Tell one row of a frame from a stretch of one channel."""
    if schema.n_channels > 1 or isinstance(points.name, pd.Timestamp | pd.Period | pd.Timedelta):
        return True
    labels = points.index
    if len(labels) == 1 and (str(labels[0]),) == schema.channel_names:
        # Unless the name is a number, such as 0, which could be the first row's as well.
        return isinstance(labels[0], str) or str(points.name) != str(labels[0])
    return labels.inferred_type == "string" and labels.is_unique and sortable_times(labels) is None
