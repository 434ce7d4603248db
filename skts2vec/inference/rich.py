"""Rich pooling: the distribution, over time, of every unit inside the blocks.

Shares of time beyond a threshold are what makes MiniRocket (Dempster et al., KDD 2021)
accurate. Units are read before each block's inner GELU, where they are local filters,
and not yet mixed into the residual stream.
"""

from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
import torch

from skts2vec.data.arrays import Array, library, like
from skts2vec.data.records import record
from skts2vec.data.spans import Source, Spans
from skts2vec.inference.engine import Engine
from skts2vec.inference.lanes import count_lanes
from skts2vec.inference.pieces import Encoded, encode_pieces
from skts2vec.inference.summary import (
    Levels,
    Summary,
    merge_summaries,
    summarise_block,
)

QUANTILES = 0.1, 0.5, 0.9
STATISTICS = (
    "max",
    "min",
    "share_above_q50",
    "share_below_q10",
    "share_above_q90",
    "excess_below_q10",
    "excess_above_q90",
    "crossings_of_q50",
    # The rest are relative to the series' own mean and spread.
    "max_z",
    "min_z",
    "skewness",
    "roughness",
)
# A step counts gradually, over this part of its unit's spread. A sharp count would flip
# with rounding wherever a flat stretch lies on a threshold.
RAMP = 0.02
# Tail statistics are skewed, so their square root is used, kept off its steep start.
ROOT_OFFSET = 1e-3
SAMPLED_ROWS, FEWEST_SAMPLED_ROWS = 2048, 256  # for all lanes, and for each
FULL_LANES = 4  # more lanes share as many columns as these would have


@record("rich_pooling")
class RichPooling:
    thresholds: np.ndarray  # (quantiles, lanes, units of the pooled blocks)
    block_widths: tuple[int, ...]  # of the pooled blocks, which are the first

    def __post_init__(self) -> None:
        if self.thresholds.shape[::2] != (len(QUANTILES), sum(self.block_widths)):
            raise ValueError(f"thresholds has shape {self.thresholds.shape}")

    @classmethod
    def fit(cls, engine: Engine, sample: Source, longest: int) -> Self:
        """Estimate each unit's quantiles. Blocks that reach past `longest` would add nothing."""
        config = engine.config
        n_blocks = max(1, min(config.depth, (longest - 1).bit_length()))
        n_lanes = count_lanes(sample.n_inputs, config)
        n_rows = max(FEWEST_SAMPLED_ROWS, SAMPLED_ROWS // n_lanes)
        chosen = np.zeros((len(sample.lengths), sample.lengths.max()), bool)
        real = np.flatnonzero(np.arange(chosen.shape[1]) < sample.lengths[:, None])
        chosen.flat[np.random.default_rng(0).permutation(real)[:n_rows]] = True

        def inner(batch: Encoded) -> Array:
            xp = library(batch.lengths)
            blocks = [x + 0 for x in islice(batch.activations, n_blocks)]  # each is overwritten
            return xp.concat(blocks, axis=2).swapaxes(0, 1)

        batches = encode_pieces(engine, sample, Spans.whole(sample.lengths), inner)
        rows = [x.swapaxes(1, 2)[chosen[pieces.series, : x.shape[2]]] for pieces, x in batches]
        ranked = np.sort(np.moveaxis(np.concatenate(rows), 0, 2).copy())  # (lanes, units, rows)
        picks = ranked[..., (np.array(QUANTILES) * ranked.shape[2]).astype(int)]
        return cls(np.moveaxis(picks, 2, 0).copy(), tuple(config.block_widths[:n_blocks]))

    @property
    def width(self) -> int:
        return len(STATISTICS) * self.thresholds[0, :, self._kept].size

    @property
    def _kept(self) -> slice:
        """The units that give columns: all, or with many lanes an even part of each block's."""
        return slice(None, None, -(-self.thresholds.shape[1] // FULL_LANES))

    def names(self) -> list[str]:
        n_lanes = self.thresholds.shape[1]
        lanes = [f"lane{lane}_" for lane in range(n_lanes)] if n_lanes > 1 else [""]
        units = [f"block{b}_unit{u}" for b, n in enumerate(self.block_widths) for u in range(n)]
        return [
            f"{lane}{unit}_{statistic}"
            for lane in lanes
            for statistic in STATISTICS
            for unit in units[self._kept]
        ]

    def lanes(self, n_lanes: int) -> np.ndarray:
        return np.arange(n_lanes).repeat(self.width // n_lanes)

    def summarise(self, batch: Encoded) -> Array:
        """Give `(columns, fields, units)`. Later blocks are never computed."""
        blocks = islice(batch.activations, len(self.block_widths))
        if library(batch.lanes) is np:
            from skts2vec.inference import summary_kernel  # Numba takes a while to import

            pairs = zip(blocks, self._levels_by_block, strict=True)
            return np.concatenate([summary_kernel.summarise_block(*p, batch) for p in pairs], 2)
        levels = Levels(*like(self._levels, batch.lanes)[:, batch.lanes])
        return summarise_block(torch.cat(list(blocks), 2), levels, batch)  # in few launches

    def merge(self, earlier: np.ndarray, later: np.ndarray, share: float) -> np.ndarray:
        return merge_summaries(earlier, later, share, Levels(*self._levels))

    def finish(self, summaries: Array, lanes: Array) -> Array:
        xp, kept = library(summaries), self._kept
        levels = Levels(*like(self._levels[..., kept], summaries)[:, lanes])
        s = Summary(*summaries[..., kept].swapaxes(0, 1))
        spread, usual_spread = levels.own_spread(s.variance), levels.ramp / RAMP
        tails = (
            s.share_below / levels.ramp,
            s.share_above / levels.ramp,
            s.excess_below / usual_spread,
            s.excess_above / usual_spread,
            s.side_changes / 2,
        )
        statistics = [
            s.highest,
            s.lowest,
            (s.side + 1) / 2,
            *(xp.sqrt(tail + ROOT_OFFSET) for tail in tails),
            (s.highest - s.mean) / spread,
            (s.lowest - s.mean) / spread,
            xp.asinh(s.skewness),
            xp.log(s.travel / spread + ROOT_OFFSET),
        ]
        return xp.concat(statistics, axis=1)

    def join(self, features: Array) -> Array:
        return features.reshape(-1, self.width)

    @cached_property
    def _levels(self) -> np.ndarray:
        # A unit that was flat in training has no spread of its own.
        ramp = RAMP * np.maximum(self.thresholds[2] - self.thresholds[0], 0.01)
        return np.concatenate([self.thresholds, ramp[None]], dtype=np.float32)

    @cached_property
    def _levels_by_block(self) -> list[np.ndarray]:
        blocks = np.split(self._levels, np.cumsum(self.block_widths)[:-1], axis=2)
        return [block.copy() for block in blocks]
