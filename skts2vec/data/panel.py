"""The one internal form of input: raw series that are read a stretch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skts2vec.data.spans import Spans

BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Panel:
    """Series in time order, left in the user's dtype and memory."""

    series: Any  # `series[i][start:stop]` is `(time, channels)`, and `series[i:j]` is like it
    sizes: np.ndarray  # timestamps in each series, padding included
    n_channels: int
    ids: pd.Index | None = None  # a label for each series
    channel_names: tuple[str, ...] | None = None
    rows: pd.Index | None = None  # a label for each timestamp, in the input's order
    row_order: np.ndarray | None = None  # the input row of each timestamp, if they differ
    table: Any = None  # the input, where scikit-learn's checks of columns apply to it

    @classmethod
    def of(cls, series: list[Any], **labels: Any) -> "Panel":
        """Wrap `(time, channels)` arrays."""
        sizes = np.array([values.shape[0] for values in series])
        return cls(series, sizes, series[0].shape[1], **labels)

    def __len__(self) -> int:
        return len(self.sizes)

    def read(self, spans: Spans) -> np.ndarray:
        """Give float64 `(spans, time, channels)`: NaN before time 0 and after each span."""
        out = np.full((len(spans), spans.lengths.max(), self.n_channels), np.nan)
        first = np.maximum(spans.start, 0)
        columns = spans.series, first, spans.stop, first - spans.start
        for row, (i, start, stop, skip) in enumerate(np.transpose(columns).tolist()):
            out[row, skip : skip + stop - start] = self.series[i][start:stop]
        refuse_infinity(out, "Input X")
        return out

    def read_each(self, spans: Spans) -> Iterator[np.ndarray]:
        """Yield each span alone, as `(time, channels)` with no padding."""
        return (self.read(spans[[index]])[0] for index in range(len(spans)))

    def blocks(self, at_least: int = 1) -> Iterator["Panel"]:
        """Yield runs of series of bounded size; a larger series comes alone."""
        ends = np.cumsum(self.sizes)
        budget = min(BLOCK_VALUES // self.n_channels, -(-ends[-1] // at_least))
        start = 0
        while start < len(self):
            limit = ends[start] - self.sizes[start] + budget
            stop = max(start + 1, int(np.searchsorted(ends, limit, side="right")))
            yield Panel(self.series[start:stop], self.sizes[start:stop], self.n_channels)
            start = stop

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each series starts, with all series laid end to end."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def n_rows(self) -> int:
        """How many rows the input has at the timestamp level."""
        return int(self.sizes.sum())

    @property
    def wanted(self) -> Spans:
        """The stretch of each series that holds the input's rows."""
        return Spans.whole(self.sizes)

    def write_rows(self, out: np.ndarray, series: int, start: int, values: np.ndarray) -> None:
        """Put one value for each step of a stretch into the input's rows of `out`."""
        out[self.row_places(series, start, len(values))] = values

    def row_places(self, series: int, start: int, length: int) -> slice | np.ndarray:
        """Find the input's rows for a stretch of one series."""
        rows = slice(self.offsets[series] + start, self.offsets[series] + start + length)
        return rows if self.row_order is None else self.row_order[rows]


def refuse_infinity(values: np.ndarray, name: str) -> None:
    if np.isinf(values).any():
        raise ValueError(
            f"{name} contains infinity. Replace it with NaN, which marks a missing value."
        )
