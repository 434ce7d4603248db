"""One streaming pass over a panel: where each series' values lie, and their moments."""

from typing import NamedTuple

import numpy as np

from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans, similar_lengths

PIECE_VALUES = 2**17


class Moments(NamedTuple):
    """Each field is `(groups, inputs)`. Missing values are not counted."""

    n: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # the sum of squared deviations from the mean

    @classmethod
    def of(cls, values: np.ndarray) -> "Moments":
        """Summarise `(groups, time, inputs)` over time."""
        values = np.ascontiguousarray(values.transpose(0, 2, 1))
        missing = np.isnan(values)
        n = values.shape[2] - missing.sum(2)
        # Deviations from one of the values: exact for a constant, precise at any level.
        anchor = np.nan_to_num(np.take_along_axis(values, missing.argmin(2)[..., None], 2))
        deviations = values - anchor
        deviations[missing] = 0
        shift = deviations.sum(2) / np.maximum(n, 1)
        squares = np.einsum("git,git->gi", deviations, deviations) - n * shift**2
        return cls(n, anchor[..., 0] + shift, np.maximum(squares, 0))

    @classmethod
    def stacked(cls, parts: list["Moments"]) -> "Moments":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def merged(self, owner: np.ndarray, n_owners: int) -> "Moments":
        """Pool the groups that have the same owner."""

        def total(values: np.ndarray) -> np.ndarray:
            sums = np.zeros((n_owners, values.shape[1]))
            np.add.at(sums, owner, values)
            return sums

        n = total(self.n)
        mean = total(self.n * self.mean) / np.maximum(n, 1)
        mean += total(self.n * (self.mean - mean[owner])) / np.maximum(n, 1)
        return Moments(n, mean, total(self.squares + self.n * (self.mean - mean[owner]) ** 2))

    def pooled(self) -> "Moments":
        return self.merged(np.zeros(len(self.n), np.intp), 1)


class Survey(NamedTuple):
    observed: Spans  # each series from its first observed timestamp to its last
    moments: Moments | None


def with_differences(values: np.ndarray) -> np.ndarray:
    """Give all but the first step of `(series, time, channels)`, beside its first difference."""
    return np.concatenate([values[:, 1:], values[:, 1:] - values[:, :-1]], axis=2)


def read_inputs(panel: Panel, spans: Spans, differences: bool) -> np.ndarray:
    """Give the encoder's inputs before scaling, as `(spans, time, inputs)`."""
    if not differences:
        return panel.read(spans)
    return with_differences(panel.read(Spans(spans.series, spans.start - 1, spans.stop)))


def survey(panel: Panel, moments_by: str | None = None, differences: bool = False) -> Survey:
    """Find the padding, and the moments by `"channel"`, by `"series"` and channel, or not."""
    starts, stops, parts = [], [], []
    for block in panel.blocks():
        start, stop, moments = _survey_block(block, moments_by is not None, differences)
        starts.append(np.minimum(start, stop))
        stops.append(stop)
        if moments is not None:
            parts.append(moments if moments_by == "series" else moments.pooled())
    observed = Spans(np.arange(len(panel)), np.concatenate(starts), np.concatenate(stops))
    if moments_by is None:
        return Survey(observed, None)
    moments = Moments.stacked(parts)
    return Survey(observed, moments if moments_by == "series" else moments.pooled())


def _survey_block(
    block: Panel, measure: bool, differences: bool
) -> tuple[np.ndarray, np.ndarray, Moments | None]:
    start, stop = block.sizes.copy(), np.zeros_like(block.sizes)
    n_inputs = block.n_channels * (1 + differences)
    owners, parts = [np.arange(0)], [Moments(*np.zeros((3, 0, n_inputs)))]
    longest = max(256, PIECE_VALUES // block.n_channels)
    _, pieces = Spans.whole(block.sizes).cut(longest)
    for members in similar_lengths(pieces.lengths, longest):
        spans = pieces[members]
        values = read_inputs(block, spans, differences and measure)
        present = ~np.isnan(values).all(2)
        found = present.any(1)
        first, last = present.argmax(1), present.shape[1] - present[:, ::-1].argmax(1)
        np.minimum.at(start, spans.series[found], (spans.start + first)[found])
        np.maximum.at(stop, spans.series[found], (spans.start + last)[found])
        if measure:
            owners.append(spans.series)
            parts.append(Moments.of(values))
    if not measure:
        return start, stop, None
    return start, stop, Moments.stacked(parts).merged(np.concatenate(owners), len(block))
