"""Values as numbers, with NaN for every spelling of missing."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from skts2vec.data.stored import is_stored

NUMBER_KINDS = "biuf"


def as_numbers(X: Any) -> Any:
    """Give an array of a real dtype, with no copy where `X` already is one."""
    if isinstance(X, pd.DataFrame):
        return _frame_values(X)
    if isinstance(X, pd.Series):
        plain = isinstance(X.dtype, np.dtype) and X.dtype.kind in NUMBER_KINDS
        return X.to_numpy() if plain else _frame_values(X.to_frame())[:, 0]
    if issparse(X):
        raise TypeError("Sparse input is not supported. Convert it with X.toarray().")
    values = X if is_stored(X) else np.asanyarray(X)
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError("Complex data not supported. Pass the two parts as two channels.")
    if kind == "O" and not any(isinstance(cell, str | bytes) for cell in np.ravel(values)):
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    if kind not in NUMBER_KINDS:
        raise ValueError(
            f"X holds text or dates (dtype {values.dtype}), but only numbers can be encoded. "
            "Drop those values, or convert them with astype(float)."
        )
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64), np.nan)
    return values if is_stored(X) else np.asarray(values)


def _frame_values(frame: pd.DataFrame) -> np.ndarray:
    dtypes = set(frame.dtypes)
    if all(dtype.kind in NUMBER_KINDS for dtype in dtypes):
        plain = len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype)
        return frame.to_numpy() if plain else frame.to_numpy(np.float64, na_value=np.nan)
    for name, column in frame.items():
        kind = pd.api.types.infer_dtype(column)
        numeric = "integer", "floating", "mixed-integer-float", "decimal", "boolean"
        if kind not in numeric and column.notna().any():
            raise ValueError(
                f"Column {name!r} is not numeric: it holds {kind} values such as "
                f"{_example(column)!r}. If it is the time, make it the index: "
                f"read_csv(..., index_col={name!r}, parse_dates=True). If it names the series, use "
                f"as_panel(frame, id={name!r}, time=...). Otherwise drop it, or convert it with "
                "pandas.to_numeric."
            )
    return as_numbers(frame.to_numpy(object))


def _example(column: pd.Series) -> Any:
    """Pick the first value that does not read as a number, else the first."""
    values = column.dropna().astype(object)
    return values.iloc[pd.to_numeric(values.astype(str), errors="coerce").isna().argmax()]
