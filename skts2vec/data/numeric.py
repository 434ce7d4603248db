"""Values as numbers, with NaN for every spelling of missing."""

import os
from collections.abc import Iterator, Mapping, Set, ValuesView
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from skts2vec.data.stored import in_memory, is_stored

NUMBER_KINDS = "biuf"
NUMBER_LIKE = r"\s*[-+]?[\d.,' ]+(?:[eE][-+]?\d+)?\s*"
ACCEPTED = (
    "Pass an array, a list of series, or a pandas or polars table. For a dict of columns use "
    "pandas.DataFrame(X); for a dict of series, list(X.values()); for a generator, list(X)."
)


def as_numbers(X: Any) -> Any:
    """Give an array of a real dtype, with no copy where `X` already is one."""
    if isinstance(X, pd.DataFrame):
        return _frame_values(X)
    if isinstance(X, pd.Series):
        plain = isinstance(X.dtype, np.dtype) and X.dtype.kind in NUMBER_KINDS
        return X.to_numpy() if plain else _frame_values(X.to_frame())[:, 0]
    if issparse(X):
        raise TypeError("Sparse input is not supported. Convert it with X.toarray().")
    values = X if is_stored(X) else _as_array(X)
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError("Complex data not supported. Pass the two parts as two channels.")
    if kind == "O" and isinstance(values, np.ma.MaskedArray):
        values = values.filled(np.nan)
    if kind == "O" and not any(isinstance(cell, str | bytes) for cell in np.ravel(values)):
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    if kind not in NUMBER_KINDS:
        raise ValueError(
            f"X holds text or dates (dtype {values.dtype}), but only numbers can be encoded. "
            "Drop those values, or convert them with astype(float)."
        )
    return values if is_stored(X) else in_memory(values)


def _as_array(X: Any) -> np.ndarray:
    if isinstance(X, Iterator | Mapping | Set | ValuesView | str | os.PathLike):
        raise ValueError(f"X is a {type(X).__name__}, which cannot be read as series. {ACCEPTED}")
    try:
        return np.asanyarray(_unmasked(X))
    except ValueError as error:
        raise ValueError(
            "X has rows or channels of different lengths. Pad the shorter ones with NaN."
        ) from error


def _unmasked(X: Any) -> Any:
    """Fill the masked arrays in nested lists, since NumPy drops their masks."""
    if not isinstance(X, list | tuple):
        return X
    if not any(issubclass(kind, list | tuple | np.ma.MaskedArray) for kind in set(map(type, X))):
        return X
    return [in_memory(item) if np.ma.isMaskedArray(item) else _unmasked(item) for item in X]


def _frame_values(frame: pd.DataFrame) -> np.ndarray:
    dtypes = set(frame.dtypes)
    if all(dtype.kind in NUMBER_KINDS for dtype in dtypes):
        plain = len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype)
        return frame.to_numpy() if plain else frame.to_numpy(np.float64, na_value=np.nan)
    for name, column in frame.items():
        kind = pd.api.types.infer_dtype(column)
        numeric = "integer", "floating", "mixed-integer-float", "decimal", "boolean"
        if kind not in numeric and column.notna().any():
            raise ValueError(_not_numeric(name, column, kind))
    return as_numbers(frame.to_numpy(object))


def _not_numeric(name: Any, column: pd.Series, kind: str) -> str:
    values = column.dropna().astype(object)
    unread = pd.to_numeric(values.astype(str), errors="coerce").isna()
    found = (
        f"Column {name!r} is not numeric: it holds {kind} values such as "
        f"{values.iloc[unread.argmax()]!r}."
    )
    if kind != "categorical" and values.astype(str).str.fullmatch(NUMBER_LIKE).mean() > 0.5:
        return (
            f"{found} Convert it with pandas.to_numeric, or read the file with read_csv's "
            "na_values=, decimal= or thousands=."
        )
    return (
        f"{found} If it is the time, make it the index: read_csv(..., index_col={name!r}, "
        f"parse_dates=True). If it names the series or is their label, use as_panel with "
        f"id={name!r} or target={name!r}. If it is a state that changes over time, one-hot encode "
        "it with pandas.get_dummies. Otherwise drop it."
    )
