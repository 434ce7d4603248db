"""From a series' timestamps to one row of features."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from skts2vec.data.arrays import Array, library
from skts2vec.data.spans import Source
from skts2vec.inference.engine import Engine
from skts2vec.inference.lanes import join_lanes
from skts2vec.inference.pieces import Encoded, cut_series, encode_pieces, piece_length


class Pooling(Protocol):
    """A summary that is built piece by piece, so that a long series needs bounded memory."""

    @property
    def width(self) -> int: ...

    def names(self) -> list[str] | None:
        """Name the columns, unless they are only numbered."""

    def lanes(self, n_lanes: int) -> np.ndarray:
        """Give the lane that each column comes from."""

    def summarise(self, batch: Encoded) -> Array:
        """Give a summary of each column, with the columns on the first axis."""

    def merge(self, earlier: np.ndarray, later: np.ndarray, share: float) -> np.ndarray:
        """Join two summaries of all lanes; the later one covers `share` of their timestamps."""

    def finish(self, summaries: Array, lanes: Array) -> Array:
        """Turn summaries of whole columns, which belong to `lanes`, into `(columns, features)`."""

    def join(self, features: Array) -> Array:
        """Turn `(series, lanes, features)` into `(series, width)`."""


@dataclass(frozen=True)
class SimplePooling:
    """The max, the mean or the last of the final block's output."""

    kind: str
    width: int

    def names(self) -> None:
        return None

    def lanes(self, n_lanes: int) -> np.ndarray:
        return np.arange(self.width) % n_lanes

    def summarise(self, batch: Encoded) -> Array:
        return self.reduce(batch.output(), batch)

    def reduce(self, output: Array, batch: Encoded) -> Array:
        if self.kind == "max":
            return library(output).amax(batch.filled(output, -np.inf), 0)
        return batch.mean(output) if self.kind == "mean" else batch.last(output)

    def merge(self, earlier: np.ndarray, later: np.ndarray, share: float) -> np.ndarray:
        if self.kind == "max":
            return np.maximum(earlier, later)
        return earlier + share * (later - earlier) if self.kind == "mean" else later

    def finish(self, summaries: Array, lanes: Array) -> Array:
        return summaries

    def join(self, features: Array) -> Array:
        return join_lanes(features, self.width)


def pool_series(engine: Engine, source: Source, pooling: Pooling, out: np.ndarray) -> None:
    """Write a row for each series; an empty one gets NaN."""
    lengths, pieces = source.lengths, cut_series(engine.config, source)
    out[lengths == 0] = np.nan
    is_whole = lengths[pieces.series] <= piece_length(engine.config)

    def pooled(batch: Encoded) -> Array:
        return pooling.finish(pooling.summarise(batch), batch.lanes)

    for batch, features in encode_pieces(engine, source, pieces[is_whole], pooled):
        out[batch.series] = pooling.join(features)

    merged = np.empty(0)
    for piece, (summary,) in encode_pieces(engine, source, pieces[~is_whole], pooling.summarise):
        share = float(piece.lengths[0] / piece.stop[0])
        merged = pooling.merge(merged, summary, share) if piece.start[0] else summary
        if piece.stop[0] == lengths[piece.series[0]]:
            out[piece.series] = pooling.join(pooling.finish(merged, np.arange(len(merged)))[None])
