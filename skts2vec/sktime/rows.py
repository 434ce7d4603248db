"""The rows of an sktime series or panel, by instance, and the time grid that they lie on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skts2vec.data.find_grid import find_grid
from skts2vec.data.grid import Grid, within_series
from skts2vec.data.numeric import as_numbers
from skts2vec.data.panel import refuse_infinity
from skts2vec.data.times import kind_of

FEWEST_OTHER_STEPS = 4  # so many equal moves are a step of their own, and no gaps


@dataclass(frozen=True)
class Rows:
    """Instances are in the order of their first rows."""

    ids: pd.MultiIndex | None  # None for a lone series
    sizes: np.ndarray
    times: pd.Index
    order: np.ndarray  # each row's place in the table

    @classmethod
    def of(cls, index: pd.Index) -> Self:
        if not isinstance(index, pd.MultiIndex):
            return cls(None, np.array([len(index)]), index, np.arange(len(index)))
        owner = np.zeros(len(index), np.int64)
        for codes, level in zip(index.codes[:-1], index.levels, strict=False):
            owner = pd.factorize(owner * (len(level) + 1) + codes)[0]
        order, sizes = np.argsort(owner, kind="stable"), np.bincount(owner)
        firsts = index[order[np.cumsum(sizes) - sizes]]
        ids = pd.MultiIndex.from_arrays(
            [firsts.get_level_values(n) for n in range(index.nlevels - 1)]
        )
        return cls(ids, sizes, index.get_level_values(-1)[order], order)

    def name(self, number: int) -> str:
        return name_of(self.ids, number)

    def split(self, frame: pd.DataFrame, name: str) -> Iterator[tuple[pd.Index, np.ndarray]]:
        """Yield each instance's times and values."""
        values, stops = as_numbers(frame)[self.order].astype(np.float64), np.cumsum(self.sizes)
        refuse_infinity(values, name)
        for start, stop in zip(stops - self.sizes, stops, strict=True):
            yield self.times[start:stop], values[start:stop]

    def grid(self) -> Grid:
        """Find the one step of all instances, or name an instance that has another."""
        longest, stops = int(self.sizes.argmax()), np.cumsum(self.sizes)
        shared = find_grid(self.times, self.sizes)
        grid = shared or find_grid(
            self.times[stops[longest] - self.sizes[longest] : stops[longest]]
        )
        if grid is not None and (
            other := grid.other_step(self.times, self.sizes, FEWEST_OTHER_STEPS)
        ):
            raise ValueError(
                f"The step of y is {grid}, but that of {self.name(other[0])} is {other[1]}. "
                "Resample it, or give it a forecaster of its own."
            )
        if grid is None:
            raise ValueError(
                f"The times of {self.name(longest)} are irregular, or too few to show a step. "
                "Resample y to a fixed frequency first."
            )
        return grid


def name_of(ids: pd.MultiIndex | None, number: int) -> str:
    if ids is None:
        return "the series"
    key = ids[number : number + 1].tolist()[0]
    return f"series {key[0] if len(key) == 1 else key!r}"


def require_sound_index(table: Any, name: str) -> None:
    """Refuse briefly what sktime would drop, or refuse at great length."""
    if not isinstance(table, pd.Series | pd.DataFrame) or table.empty:
        return
    index = table.index
    for level in range(index.nlevels):
        if (missing := index.get_level_values(level).isna()).any():
            what = "time" if level == index.nlevels - 1 else "id"
            raise ValueError(
                f"Row {missing.argmax()} of {name} has a missing {what}: {index[missing][0]}. "
                "Fill it in, or drop the row."
            )
    rows = Rows.of(index)
    if kind_of(rows.times) is None:
        if isinstance(table, pd.DataFrame) and "O" in {dtype.kind for dtype in table.dtypes}:
            return  # sktime's nested panels are indexed by instance
        raise ValueError(
            f"The times of {name}, such as {rows.times[0]!r}, are neither dates nor integers. "
            "Convert them with pandas.to_datetime, and make them the last level of the index."
        )
    backward = (rows.times[1:] <= rows.times[:-1]) & within_series(rows.sizes)
    if backward.any():
        row = int(backward.argmax())
        first, second = rows.times[row : row + 2]
        series = rows.name(int(np.searchsorted(np.cumsum(rows.sizes), row, "right")))
        raise ValueError(
            f"In {name}, {series} has the time {first} twice. Merge those rows, as with groupby."
            if first == second
            else f"{name} is not sorted: in {series}, {second} follows {first}. Use sort_index()."
        )
