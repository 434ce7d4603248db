"""Run the encoder over series of any length, in batches of bounded size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from skts2vec.data.arrays import Array, library, on_host
from skts2vec.data.spans import Source, Spans, similar_lengths
from skts2vec.inference.engine import Engine
from skts2vec.inference.lanes import count_lanes, join_lanes, lane_groups, lane_share
from skts2vec.model.layout import Layout
from skts2vec.model.network import EncoderConfig

PIECE_LENGTH = 2**15

Chunk = tuple[int, int, np.ndarray]  # series, start, features


@dataclass(frozen=True)
class Encoded:
    """A batch, encoded as its activations are asked for. A column is one lane of one piece."""

    activations: Iterator[Array]  # (time, columns, width); each may overwrite the one before
    real: Array | None  # (time, columns, 1): false past each column's end
    lengths: Array
    lanes: Array

    def filled(self, x: Array, padding: float) -> Array:
        return x if self.real is None else library(x).where(self.real, x, padding)

    def mean(self, x: Array) -> Array:
        """Average `(time, columns, width)` over real timestamps."""
        return self.filled(x, 0.0).sum(0) / library(x).asarray(self.lengths[:, None], dtype=x.dtype)

    def last(self, x: Array) -> Array:
        """Take each column's last real timestamp."""
        return x[self.lengths - 1, library(x).arange(x.shape[1], device=x.device)]

    def output(self) -> Array:
        *_, output = self.activations
        return output


def piece_length(config: EncoderConfig) -> int:
    return max(PIECE_LENGTH, 4 * config.reach)


def cut_series(config: EncoderConfig, source: Source) -> Spans:
    return Spans.whole(source.lengths).cut(piece_length(config))[1]


def encode_pieces(
    engine: Engine,
    source: Source,
    pieces: Spans,
    consume: Callable[[Encoded], Array],
    mask_last: bool = False,
) -> Iterator[tuple[Spans, np.ndarray]]:
    """Encode each piece exactly as within its whole series; a series' pieces come in order.

    `consume` gives `(columns, ...)`, which is yielded as `(pieces, lanes, ...)`.
    """

    def work(task: tuple[Spans, Spans]) -> tuple[Spans, np.ndarray]:
        batch, seen = task
        values = source.read(seen)
        if mask_last:
            ending = np.flatnonzero(seen.stop == source.lengths[seen.series])
            values[seen.lengths[ending] - 1, ending] = np.nan
        parts = []
        for lanes, own in lane_groups(values, engine.config.input_dims, engine.batch_rows):
            result = on_host(consume(_encode(engine, own, lanes, batch, seen)))
            parts.append(result.reshape(len(batch), len(lanes), *result.shape[1:]))
        return batch, parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    return engine.map(work, _batches(engine, source, pieces))


def _batches(engine: Engine, source: Source, pieces: Spans) -> Iterator[tuple[Spans, Spans]]:
    """Yield pieces with the stretches they see: whole series together, the others alone."""
    lengths = source.lengths[pieces.series]
    is_whole = pieces.lengths == lengths
    wholes, n_lanes = pieces[is_whole], count_lanes(source.n_inputs, engine.config)
    rows, padding = engine.batch_rows // n_lanes, engine.padding_allowance // n_lanes
    for members in similar_lengths(wholes.lengths, rows, padding):
        batch = wholes[members]
        yield batch, batch
    reach = engine.config.reach
    for index in np.flatnonzero(~is_whole):
        piece = pieces[index : index + 1]
        stop = np.minimum(piece.stop + reach, lengths[index])
        yield piece, Spans(piece.series, np.maximum(piece.start - reach, 0), stop)


def _encode(
    engine: Engine,
    values: np.ndarray,
    lanes: np.ndarray,
    pieces: Spans,
    seen: Spans,
) -> Encoded:
    length, n_columns, _ = values.shape
    real = valid = None
    if seen.lengths.min() < length:
        mask = np.arange(length)[:, None, None] < seen.lengths.repeat(len(lanes))[:, None]
        real, valid = engine.move(mask), engine.move(mask.reshape(-1, 1).astype(np.float32))
    before, after = int(pieces.start[0] - seen.start[0]), int(seen.stop[0] - pieces.stop[0])
    layout = Layout(n_columns, (length,), before, after, valid)
    outputs = engine.encoder.activations(engine.latents(values), layout)
    columns = np.array([pieces.lengths.repeat(len(lanes)), np.tile(lanes, len(pieces))], np.int64)
    by_column = (rows.reshape(-1, n_columns, rows.shape[1]) for rows in outputs)
    return Encoded(by_column, real, *engine.move(columns))


def timestamp_features(
    engine: Engine, source: Source, pieces: Spans, mask_last: bool = False
) -> Iterator[Chunk]:
    """Yield `(series, start, features)` for each piece, with features `(time, width)`."""
    width = engine.config.output_dims
    share = lane_share(width, count_lanes(source.n_inputs, engine.config))

    def consume(batch: Encoded) -> Array:
        leading = batch.output()[..., :share].swapaxes(0, 1)
        return leading if share == width else leading + 0  # a copy, which frees the rest

    for batch, features in encode_pieces(engine, source, pieces, consume, mask_last):
        yield from unbatch(batch, join_lanes(features.transpose(2, 0, 1, 3), width))


def unbatch(pieces: Spans, features: np.ndarray) -> Iterator[Chunk]:
    columns = pieces.series.tolist(), pieces.start.tolist(), pieces.lengths.tolist()
    for column, (series, start, length) in enumerate(zip(*columns, strict=True)):
        yield series, start, features[:length, column]
