"""The one internal form of input: raw series that are read a stretch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skts2vec.data.spans import Spans

BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Panel:
    """Series in time order, left in the user's dtype and memory.

    A series has a step for each of its rows in the input. It has more where rows are absent
    from the time grid, and where history is put in front.
    """

    series: Any  # `series[i][start:stop]` is `(time, channels)`, and `series[i:j]` is like it
    sizes: np.ndarray  # steps in each series, padding included
    n_channels: int
    ids: pd.Index | None = None  # a label for each series
    channel_names: tuple[str, ...] | None = None
    rows: Any = None  # an Index with a label for each row, in the input's order
    row_order: np.ndarray | None = None  # each row's place in the input, if that differs
    table: Any = None  # the input, where scikit-learn's checks of columns apply to it
    clock: Any = None  # an Index of the rows' times, which overlapping series may share
    clock_starts: np.ndarray | None = None  # where each series starts in it, if not end to end
    regrouped: bool = False  # made from a table whose rows were in another order
    # By series number, for those that have more steps than rows:
    row_steps: dict[int, np.ndarray] = field(default_factory=dict)  # the step of each row
    past_times: dict[int, pd.Index] = field(default_factory=dict)  # the times of the history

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

    @cached_property
    def row_counts(self) -> np.ndarray:
        """How many of the input's rows each series has."""
        counts = self.sizes.copy()
        counts[list(self.row_steps)] = [len(steps) for steps in self.row_steps.values()]
        return counts

    @cached_property
    def row_offsets(self) -> np.ndarray:
        """Where each series starts, with only the input's rows laid end to end."""
        return np.cumsum(self.row_counts) - self.row_counts

    @property
    def first_ticks(self) -> np.ndarray:
        """Where each series starts in `clock`."""
        return self.row_offsets if self.clock_starts is None else self.clock_starts

    @property
    def n_rows(self) -> int:
        """How many rows the input has at the timestamp level."""
        return int(self.row_counts.sum())

    @property
    def wanted(self) -> Spans:
        """The stretch of each series that holds the input's rows."""
        start = np.zeros_like(self.sizes)
        start[list(self.row_steps)] = [steps[0] for steps in self.row_steps.values()]
        return Spans(np.arange(len(self)), start, self.sizes)

    def steps_of(self, series: int) -> np.ndarray:
        """Give the step of each of a series' rows."""
        steps = self.row_steps.get(series)
        return np.arange(self.sizes[series]) if steps is None else steps

    def times_of(self, series: int) -> pd.Index | None:
        """Give the time of each of a series' rows, if they have any."""
        if self.clock is None:
            return None
        first = self.first_ticks[series]
        return self.clock[first : first + self.row_counts[series]]

    def step_times(self, series: int) -> Any:
        """Give the time of each of a series' steps, history included; a gap's is missing."""
        times = self.times_of(series)
        if times is None or series not in self.row_steps:
            return times
        steps, past = self.row_steps[series], self.past_times.get(series, times[:0])
        known = pd.Series(past.append(times), np.r_[: len(past), steps])
        return pd.Index(known.reindex(range(self.sizes[series])), name=times.name)

    def write_rows(self, out: np.ndarray, series: int, start: int, values: np.ndarray) -> None:
        """Put one value for each step of a stretch into the input's rows of `out`."""
        if (steps := self.row_steps.get(series)) is not None:
            first, stop = np.searchsorted(steps, [start, start + len(values)])
            start, values = int(first), values[steps[first:stop] - start]
        out[self.row_places(series, start, len(values))] = values

    def row_places(self, series: int, start: int, length: int) -> slice | np.ndarray:
        """Find some of a series' rows in the input."""
        first = self.row_offsets[series] + start
        rows = slice(first, first + length)
        return rows if self.row_order is None else self.row_order[rows]

    def name_of(self, series: int) -> str:
        """Name a series in a message."""
        if self.ids is not None:
            return f"series {self.ids[series : series + 1].tolist()[0]!r}"
        return "X" if len(self) == 1 else f"series {series}"


def refuse_infinity(values: np.ndarray, name: str) -> None:
    if np.isinf(values).any():
        raise ValueError(
            f"{name} contains infinity. Replace it with NaN, which marks a missing value."
        )
