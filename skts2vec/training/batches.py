"""Training batches: sections of series, and two overlapping crops of each."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from skts2vec.data.spans import PADDING_ALLOWANCE, Source, Spans, enumerate_repeats, similar_lengths
from skts2vec.inference.lanes import count_lanes, split_lanes
from skts2vec.model.devices import on_device
from skts2vec.model.layers import RowEncoder
from skts2vec.model.layout import Layout
from skts2vec.model.network import split_missing
from skts2vec.training.loss import Pyramid

DROPOUT_POOL = 2**18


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
    series: np.ndarray  # the number in the source of each series of the batch
    overlaps: np.ndarray  # and its real steps; the rest is padding

    @property
    def length(self) -> int:
        return self.pyramid.levels[0].stop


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
    encoder: RowEncoder,
) -> Batch:
    """Read and mask the crops, for the device of `encoder`."""
    lengths, like, config = crops.spans.lengths, encoder.flat, encoder.config
    unmasked = rng.random((2, lengths.max(), len(lengths))) >= mask_probability
    offsets = rng.integers(DROPOUT_POOL, size=(crops.parts[1].max(), 2, len(lengths)))

    # Series are told apart within one lane: between lanes that would be too easy.
    lane = rng.integers(count_lanes(source.n_inputs, config))

    # A CPU pays for every padded row; an accelerator pays for every pass.
    rows = len(lengths) * int(lengths.max())
    members = list(similar_lengths(lengths, rows, PADDING_ALLOWANCE if like.is_cpu else rows))
    views, groups, first = [], [], 0
    for group in members:
        parts = crops.parts[:, group]
        before, overlap, after = parts.max(1).tolist()
        view, time, real = _align(parts, before, overlap, after)
        x = split_lanes(source.read(crops.spans[group]), config.input_dims)[
            time, np.arange(len(group)), lane
        ]
        x[~(real & unmasked[view, time, group])] = np.nan
        valid = on_device(real.reshape(-1, 1), like) if not real.all() else None
        layout = Layout(len(group), (before + overlap, overlap + after), before, after, valid)
        values, visible = split_missing(x.reshape(-1, config.input_dims), config)
        views.append(Views(on_device(values, like), on_device(visible, like), layout))
        groups.append((slice(first, first + len(group)), overlap))
        first += len(group)

    order = np.concatenate(members)
    overlaps = crops.parts[1, order]
    pyramid = Pyramid.of(overlaps, groups, bool(np.ptp(overlaps)), like)
    placed = on_device(offsets.take(order, 2), like, integers=True)
    return Batch(views, pyramid, placed, crops.spans.series[order], overlaps)


def _align(
    parts: np.ndarray, before: int, overlap: int, after: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Line the overlaps up: for each `(step, series)`, its view, its time, and if it is real."""
    own_before, own_overlap, own_after = parts
    steps = np.concatenate([np.arange(-before, overlap), np.arange(overlap + after)])[:, None]
    second = np.arange(len(steps))[:, None] >= before + overlap
    real = (steps >= -own_before) & (steps < own_overlap + second * own_after)
    return second.astype(np.int64), (steps + own_before) * real, real
