"""What the model reads series from, and how stretches of them are put into batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

# One more pass through the encoder costs about as much as this many padded timestamps.
PADDING_ALLOWANCE = 256


@dataclass(frozen=True)
class Spans:
    """Stretches `[start, stop)` of numbered series; each field has one entry a stretch."""

    series: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def whole(cls, lengths: np.ndarray) -> Self:
        """Cover each series from end to end."""
        return cls(np.arange(len(lengths)), np.zeros_like(lengths), lengths)

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.stop - self.start

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.series[index], self.start[index], self.stop[index])

    def cut(self, longest: int) -> tuple[np.ndarray, Self]:
        """Cut into consecutive pieces, dropping empty spans; also give each piece's span."""
        owner, rank = enumerate_repeats(-(-self.lengths // longest))
        start = self.start[owner] + rank * longest
        stop = np.minimum(start + longest, self.stop[owner])
        return owner, type(self)(self.series[owner], start, stop)

    def sample(self, size: int, run: int) -> Self:
        """Take every step, or else evenly spread runs of at most `size` steps in all."""
        if self.lengths.sum() <= size:
            return self[self.lengths > 0]
        _, runs = self.cut(min(run, size))
        runs = runs[spread_evenly(np.arange(len(runs)), int(size // runs.lengths.mean()))]
        return runs[np.cumsum(runs.lengths) <= size]


class Source(Protocol):
    """Series that are ready for the encoder, read a few stretches at a time."""

    @property
    def lengths(self) -> np.ndarray:
        """The number of timestamps in each series."""

    @property
    def n_inputs(self) -> int: ...

    def read(self, spans: Spans) -> np.ndarray:
        """Give float32 `(time, spans, inputs)`; NaN is missing, or outside a span or series."""


def spread_evenly(items: np.ndarray, count: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).astype(np.intp)]


def enumerate_repeats(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Expand counts `[2, 0, 3]` to owners `[0, 0, 2, 2, 2]` and ranks `[0, 1, 0, 1, 2]`."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def similar_lengths(lengths: np.ndarray, max_rows: int, allowance: int) -> Iterator[np.ndarray]:
    """Group positions, longest first, so that cost follows real timestamps, not padding."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        candidates = order[: max(1, max_rows // longest)]
        padding = np.cumsum(longest - lengths[candidates])
        size = int(np.searchsorted(padding, allowance, side="right"))
        yield order[:size]
        order = order[size:]
