"""Run the encoder over series of any length, in batches of bounded size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from skts2vec.data.spans import Source, Spans, similar_lengths
from skts2vec.model.devices import work_factor
from skts2vec.model.encoder import Encoder, split_missing
from skts2vec.model.layers import Scratch
from skts2vec.model.layout import Layout
from skts2vec.model.workspace import Workspace

BATCH_ROWS = 6144  # on a CPU, where a batch's activations should stay in the cache
PIECE_LENGTH = 2**16
# BLAS rounds products of a few rows differently. Repeating the series of a small batch
# spares a very short series that difference, at no cost.
FEW_ROWS = 16


@dataclass(frozen=True)
class Encoded:
    """A batch of pieces, encoded as its activations are asked for."""

    pieces: Spans
    activations: Iterator[Tensor]  # (time, pieces, width); each overwrites the one before
    lengths: Tensor
    padding: tuple[Tensor, Tensor] | Tensor | None  # indexes the steps past each piece's end

    def fill_padding_(self, x: Tensor, value: float) -> Tensor:
        if self.padding is not None:
            x[self.padding] = value
        return x

    def mean_(self, x: Tensor) -> Tensor:
        """Average `(time, pieces, width)` over real timestamps, zeroing the others."""
        return self.fill_padding_(x, 0.0).sum(0) / self.lengths[:, None]

    def last(self, x: Tensor) -> Tensor:
        """Take each piece's last real timestamp."""
        return x[self.lengths - 1, torch.arange(x.shape[1], device=x.device)]

    def last_output(self) -> Tensor:
        *_, output = self.activations
        return output


def piece_length(encoder: Encoder) -> int:
    return max(PIECE_LENGTH, 4 * encoder.config.reach)


def cut_series(encoder: Encoder, source: Source) -> Spans:
    return Spans.whole(source.lengths).cut(piece_length(encoder))[1]


def encode_pieces(
    encoder: Encoder, source: Source, pieces: Spans, mask_last: bool = False
) -> Iterator[Encoded]:
    """Encode each piece exactly as within its whole series.

    A series' pieces come in order. Each batch's outputs last until the next is asked for.
    """
    workspace = Workspace(like=encoder.projection.weight)
    for batch, seen in _batches(encoder, source, pieces):
        masked = mask_last & (seen.stop == source.lengths[seen.series])
        with workspace.scope():
            yield _encode(encoder, source, batch, seen, masked, workspace)


def _batches(encoder: Encoder, source: Source, pieces: Spans) -> Iterator[tuple[Spans, Spans]]:
    """Yield pieces with the stretches they see: whole series together, the others alone."""
    lengths = source.lengths[pieces.series]
    is_whole = pieces.lengths == lengths
    wholes = pieces[is_whole]
    for members in similar_lengths(wholes.lengths, BATCH_ROWS * work_factor(encoder.device)):
        few = len(members) < FEW_ROWS and wholes[members[0]].lengths <= FEW_ROWS
        batch = wholes[np.resize(members, FEW_ROWS) if few else members]
        yield batch, batch
    reach = encoder.config.reach
    for index in np.flatnonzero(~is_whole):
        piece = pieces[index : index + 1]
        stop = np.minimum(piece.stop + reach, lengths[index])
        yield piece, Spans(piece.series, np.maximum(piece.start - reach, 0), stop)


def read_latents(encoder: Encoder, values: np.ndarray) -> Tensor:
    """Embed `(time, series, inputs)` as time-major rows."""
    return encoder.embed(*split_missing(torch.from_numpy(values).to(encoder.device).flatten(0, 1)))


def _encode(
    encoder: Encoder,
    source: Source,
    pieces: Spans,
    seen: Spans,
    mask_last: np.ndarray,
    workspace: Workspace,
) -> Encoded:
    values = source.read(seen)
    values[seen.lengths[mask_last] - 1, np.flatnonzero(mask_last)] = np.nan
    length, batch, _ = values.shape
    real = np.arange(length)[:, None] < seen.lengths
    valid = padding = None
    if not real.all():
        valid = torch.from_numpy(real.reshape(-1, 1).astype(np.float32)).to(encoder.device)
        time, piece = torch.from_numpy(np.array(np.nonzero(~real))).to(encoder.device)
        padding = time, piece
    before, after = int(pieces.start[0] - seen.start[0]), int(seen.stop[0] - pieces.stop[0])
    layout = Layout(batch, (length,), before, after, valid)
    outputs = encoder.activations(read_latents(encoder, values), layout, Scratch(workspace))
    by_piece = (rows.view(-1, batch, rows.shape[1]) for rows in outputs)
    return Encoded(pieces, by_piece, torch.from_numpy(pieces.lengths).to(encoder.device), padding)


@torch.inference_mode()
def timestamp_features(
    encoder: Encoder, source: Source, pieces: Spans, mask_last: bool = False
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Yield `(series, start, features)` for each piece, with features `(time, width)`."""
    for batch in encode_pieces(encoder, source, pieces, mask_last):
        yield from unbatch(batch.pieces, batch.last_output().cpu().numpy())


def unbatch(pieces: Spans, features: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    columns = pieces.series.tolist(), pieces.start.tolist(), pieces.lengths.tolist()
    for column, (series, start, length) in enumerate(zip(*columns, strict=True)):
        yield series, start, features[:length, column]


def pool_segments(encoder: Encoder, source: Source, segments: Spans) -> np.ndarray:
    """Max-pool stretches in the context of their series; an empty one gives NaN."""
    out = np.full((len(segments), encoder.config.output_dims), np.nan, np.float32)
    filled = np.flatnonzero(segments.lengths > 0)
    size = piece_length(encoder)
    touching: dict[tuple[int, int], list[int]] = {}
    for index in filled.tolist():
        for start in range(segments.start[index] // size * size, segments.stop[index], size):
            touching.setdefault((int(segments.series[index]), start), []).append(index)

    series, starts = np.array(list(touching), np.int64).reshape(-1, 2).T
    pieces = Spans(series, starts, np.minimum(starts + size, source.lengths[series]))
    for number, start, features in timestamp_features(encoder, source, pieces):
        for index in touching[number, start]:
            part = features[max(segments.start[index] - start, 0) : segments.stop[index] - start]
            np.fmax(out[index], part.max(0), out=out[index])
    return out
