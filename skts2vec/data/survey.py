"""One streaming pass over a panel: where each series' values lie, and what scaling needs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skts2vec.data.panel import Panel
from skts2vec.data.spans import PADDING_ALLOWANCE, Spans, similar_lengths
from skts2vec.data.stages import Stage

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


def read_staged(
    panel: Panel, spans: Spans, stages: tuple[Stage, ...], ends: np.ndarray
) -> np.ndarray:
    """Give `(spans, time, inputs)`, NaN after each span. Stages may look ahead as far as `ends`."""
    back, ahead = sum(stage.back for stage in stages), sum(stage.ahead for stage in stages)
    values = panel.read(
        Spans(spans.series, spans.start - back, np.minimum(spans.stop + ahead, ends))
    )
    for stage in stages:
        values = stage(values)
    values = values[:, back : back + spans.lengths.max()]
    if ahead:
        values[np.arange(values.shape[1]) >= spans.lengths[:, None]] = np.nan
    return values


def read_all(panel: Panel, stages: tuple[Stage, ...] = ()) -> Iterator[tuple[Spans, np.ndarray]]:
    """Yield the whole panel through `stages`, in pieces of bounded size."""
    longest, first = max(256, PIECE_VALUES // panel.n_channels), 0
    for block in panel.blocks():
        _, pieces = Spans.whole(block.sizes).cut(longest)
        for members in similar_lengths(pieces.lengths, longest, PADDING_ALLOWANCE):
            spans = pieces[members]
            values = read_staged(block, spans, stages, block.sizes[spans.series])
            yield Spans(first + spans.series, spans.start, spans.stop), values
        first += len(block)


def measure(panel: Panel, stages: tuple[Stage, ...], n_columns: int) -> Moments:
    """Give each series' moments after `stages`."""
    owners, parts = [np.arange(0)], [Moments(*np.zeros((3, 0, n_columns)))]
    for spans, values in read_all(panel, stages):
        owners.append(spans.series)
        parts.append(Moments.of(values))
    return Moments.stacked(parts).merged(np.concatenate(owners), len(panel))


class Survey:
    """Finds each series' padding and, if asked, what `fit` needs too."""

    def __init__(self, panel: Panel, for_fit: bool = False) -> None:
        self.start, self.stop = panel.sizes.copy(), np.zeros_like(panel.sizes)
        # A number that follows from a series' ups and downs alone, whatever its unit and place.
        self.signatures = np.zeros(len(panel))
        self.n_observed = 0
        self.sightings = np.full((2, panel.n_channels), -1)  # a (series, time) with each channel
        for spans, values in read_all(panel):
            self._note(values, spans.series, spans.start, for_fit)

    @property
    def observed(self) -> Spans:
        """Each series from its first observed timestamp to its last."""
        return Spans(np.arange(len(self.stop)), np.minimum(self.start, self.stop), self.stop)

    @property
    def order(self) -> np.ndarray:
        """The series that have values, in an order that follows from those alone."""
        order = np.argsort(self.signatures, kind="stable")
        return order[self.observed.lengths[order] > 0]

    def _note(
        self, values: np.ndarray, series: np.ndarray, start: np.ndarray, for_fit: bool
    ) -> None:
        seen = ~np.isnan(values)
        present = seen.any(2)
        found = present.any(1)
        first, last = present.argmax(1), present.shape[1] - present[:, ::-1].argmax(1)
        np.minimum.at(self.start, series[found], (start + first)[found])
        np.maximum.at(self.stop, series[found], (start + last)[found])
        if not for_fit:
            return
        self.n_observed += int(seen.sum())
        rises = (values[:, 1:] > values[:, :-1]).sum(2)
        weights = (np.arange(rises.shape[1]) - first[:, None]) ** 2 * 7919 % 10007
        np.add.at(self.signatures, series, (rises * weights).sum(1))
        for channel in np.flatnonzero(self.sightings[0] < 0):
            if seen[..., channel].any():
                piece, time = divmod(seen[..., channel].argmax(), seen.shape[1])
                self.sightings[:, channel] = series[piece], start[piece] + time
