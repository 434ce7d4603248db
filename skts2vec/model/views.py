"""Training batches: sections of series, and two overlapping crops of each."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from skts2vec.data.spans import Source, Spans, enumerate_repeats, similar_lengths
from skts2vec.model.devices import on_device
from skts2vec.model.encoder import split_missing
from skts2vec.model.layout import Layout
from skts2vec.model.loss import Pyramid

DROPOUT_POOL = 2**18
BUCKETS_PER_LENGTH = 4


@dataclass(frozen=True)
class Views:
    """Both views of some series: `[before, overlap]`, then `[overlap, after]`.

    In that order the two overlaps are adjacent rows, and one pass encodes both views.
    """

    values: Tensor  # (rows, inputs)
    visible: Tensor  # (rows, 1): 0 where masked, missing or padding
    layout: Layout


@dataclass(frozen=True)
class Batch:
    views: list[Views]  # one for each of `pyramid.groups`
    pyramid: Pyramid
    dropout_offsets: Tensor  # (time, view, series): where each mask starts in the pool


@dataclass(frozen=True)
class Crops:
    """For each series: the stretch that the views cover, and its three parts' lengths."""

    spans: Spans
    parts: np.ndarray  # (before | overlap | after, series)


def training_sections(spans: Spans, max_length: int, batch_size: int) -> Spans:
    """Cover each span evenly with sections of one length, at most `max_length`."""
    spans = spans[spans.lengths > 0]
    lengths = spans.lengths
    counts = -(-lengths // max_length)
    widths = -(-lengths // counts)
    if len(spans) == 1 and counts[0] < batch_size:
        # The instance loss needs negatives, so a lone series gives a batch of windows.
        widths = np.minimum(np.maximum(lengths // 2, 2), np.minimum(lengths, max_length))
        counts = np.minimum(batch_size, lengths - widths + 1)
    owner, rank = enumerate_repeats(counts)
    start = (
        spans.start[owner] + rank * (lengths - widths)[owner] // np.maximum(counts - 1, 1)[owner]
    )
    return Spans(spans.series[owner], start, start + widths[owner])


def draw_crops(sections: Spans, temporal_unit: int, rng: np.random.Generator) -> Crops:
    """Draw the paper's crops. Unequal series share the quantiles, each on its own length."""

    def up_to(highest: np.ndarray, size: int = 1) -> np.ndarray:
        return (rng.random(size) * (highest + 1)).astype(np.int64)

    lengths = sections.lengths
    shortest = np.minimum(2 ** (temporal_unit + 1), lengths)
    overlap = shortest + up_to(lengths - shortest)
    position = up_to(lengths - overlap)
    before, after = up_to(position), up_to(lengths - overlap - position)
    covered = before + overlap + after
    start = sections.start + up_to(lengths - covered, len(sections))
    return Crops(Spans(sections.series, start, start + covered), np.stack([before, overlap, after]))


def build_batch(
    source: Source,
    crops: Crops,
    mask_probability: float,
    rng: np.random.Generator,
    like: Tensor,
    bucket: int | None = None,
) -> Batch:
    """Read and mask the crops. A `bucket` pads them to multiples of it, for static shapes."""
    lengths = crops.spans.lengths
    unmasked = rng.random((2, lengths.max(), len(lengths))) >= mask_probability
    offsets = rng.integers(DROPOUT_POOL, size=(crops.parts[1].max(), 2, len(lengths)))

    everyone = [np.arange(len(lengths))]
    members = everyone if bucket else list(similar_lengths(lengths, len(lengths) * lengths.max()))
    views, groups, first = [], [], 0
    for group in members:
        parts = crops.parts[:, group]
        before, overlap, after = parts.max(1).tolist()
        if bucket:
            overlap = -(-overlap // bucket) * bucket
            before = after = -(-max(before, after) // bucket) * bucket
        view, time, real = _align(parts, before, overlap, after)
        x = source.read(crops.spans[group])[time, np.arange(len(group))]
        x[~(real & unmasked[view, time, group])] = np.nan
        valid = on_device(real.reshape(-1, 1), like) if bucket or not real.all() else None
        layout = Layout(len(group), (before + overlap, overlap + after), before, after, valid)
        views.append(Views(*split_missing(on_device(x, like).flatten(0, 1)), layout))
        groups.append((slice(first, first + len(group)), overlap))
        first += len(group)

    order = np.concatenate(members)
    overlaps = crops.parts[1, order]
    offsets = offsets.take(range(max(length for _, length in groups)), 0, mode="clip").take(
        order, 2
    )
    padded = bool(bucket or np.ptp(overlaps))
    return Batch(
        views, Pyramid.of(overlaps, groups, padded, like), on_device(offsets, like, integers=True)
    )


def _align(
    parts: np.ndarray, before: int, overlap: int, after: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Line the overlaps up: for each `(step, series)`, its view, its time, and if it is real."""
    own_before, own_overlap, own_after = parts
    steps = np.concatenate([np.arange(-before, overlap), np.arange(overlap + after)])[:, None]
    second = np.arange(len(steps))[:, None] >= before + overlap
    real = (steps >= -own_before) & (steps < own_overlap + second * own_after)
    return second.astype(np.int64), (steps + own_before) * real, real
