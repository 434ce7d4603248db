"""Rich pooling: the distribution, over time, of every unit inside the blocks.

Shares of time beyond a threshold are what makes MiniRocket (Dempster et al., KDD 2021)
accurate. Units are read before each block's inner GELU, where they are local filters,
and not yet mixed into the residual stream.
"""

from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np

from skts2vec.data.arrays import Array, library, like
from skts2vec.data.records import record
from skts2vec.data.spans import Source
from skts2vec.inference.engine import Engine
from skts2vec.inference.pieces import Encoded, cut_series, encode_pieces
from skts2vec.inference.summary import (
    N_FIELDS,
    Levels,
    Summary,
    merge_summaries,
    summarise_block,
    time_waves,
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
N_WAVES = 4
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
    n_waves: int = 0

    def __post_init__(self) -> None:
        if self.thresholds.shape[::2] != (len(QUANTILES), sum(self.block_widths)):
            raise ValueError(f"thresholds has shape {self.thresholds.shape}")

    @classmethod
    def fit(cls, engine: Engine, sample: Source, longest: int) -> Self:
        """Estimate each unit's quantiles. Blocks that reach past `longest` would add nothing."""
        config = engine.config
        n_blocks = max(1, min(config.depth, (longest - 1).bit_length()))
        n_lanes = sample.n_inputs // config.input_dims
        n_rows = max(FEWEST_SAMPLED_ROWS, SAMPLED_ROWS // n_lanes)
        rate = n_rows / sample.lengths.sum()
        pieces, rows = cut_series(config, sample), []

        def spread_rows(batch: Encoded) -> Array:
            xp, count = library(batch.lengths), max(1, round(rate * int(batch.lengths.max())))
            column = xp.arange(len(batch.lengths), device=batch.lengths.device)[:, None]
            # The golden ratio spreads the picks evenly, and in step with no period.
            turns = (column * count + xp.arange(count, device=column.device)) * 40503 % 2**16
            time = turns * batch.lengths[:, None] // 2**16
            return xp.concat([x[time, column] for x in islice(batch.activations, n_blocks)], axis=2)

        for _, found in encode_pieces(engine, sample, pieces, spread_rows):
            rows.append(found.transpose(1, 3, 0, 2).reshape(n_lanes, found.shape[3], -1))
        ranked = np.sort(np.concatenate(rows, axis=2))
        picks = ranked[..., (np.array(QUANTILES) * ranked.shape[2]).astype(int)]
        return cls(np.moveaxis(picks, 2, 0).copy(), tuple(config.block_widths[:n_blocks]), N_WAVES)

    @property
    def statistics(self) -> list[str]:
        return [*STATISTICS, *(f"wave{number + 1}" for number in range(self.n_waves))]

    @property
    def width(self) -> int:
        return self.thresholds.shape[1] * len(self.statistics) * len(self.units)

    @cached_property
    def units(self) -> np.ndarray:
        """Those that give columns: all, or with many lanes an even part of each block's."""
        step = -(-self.thresholds.shape[1] // FULL_LANES)
        return np.arange(0, self.thresholds.shape[2], step)

    def names(self) -> list[str]:
        n_lanes = self.thresholds.shape[1]
        lanes = [f"lane{lane}_" for lane in range(n_lanes)] if n_lanes > 1 else [""]
        units = [f"block{b}_unit{u}" for b, n in enumerate(self.block_widths) for u in range(n)]
        return [
            f"{lane}{units[unit]}_{statistic}"
            for lane in lanes
            for statistic in self.statistics
            for unit in self.units
        ]

    def summarise(self, batch: Encoded) -> Array:
        """Give `(columns, fields, units)`. Later blocks are never computed."""
        parts: list[Array] = []
        waves = None
        for levels, x in zip(self._levels_by_block, batch.activations, strict=False):
            waves = time_waves(batch, x.shape[0], self.n_waves) if waves is None else waves
            if isinstance(x, np.ndarray):
                from skts2vec.inference import summary_kernel  # Numba takes a while to import

                parts.append(summary_kernel.summarise_block(x, levels, batch, waves))
            else:
                parts.append(
                    summarise_block(x, Levels(*like(levels, x)[:, batch.lanes]), batch, waves)
                )
        return library(parts[0]).concat(parts, axis=2)

    def merge(self, earlier: np.ndarray, later: np.ndarray, share: float) -> np.ndarray:
        return merge_summaries(earlier, later, share, Levels(*self._levels))

    def finish(self, summaries: Array, lanes: Array) -> Array:
        xp, kept = library(summaries), slice(None, None, -(-self.thresholds.shape[1] // FULL_LANES))
        fields = list(summaries[..., kept].swapaxes(0, 1))
        levels = Levels(*like(self._levels[..., kept], summaries)[:, lanes])
        s = Summary(*fields[:N_FIELDS])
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
            *(wave / usual_spread for wave in fields[N_FIELDS:]),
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
