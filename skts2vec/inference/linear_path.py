"""The linear path: columns that hold a causal window's own values, beside the encoder's.

A linear head then has all that raw lags would give it, even at levels that training never saw.
"""

from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skts2vec.data.records import record
from skts2vec.data.stages import expand

SHARE = 0.3  # of each lane's columns
LEVEL_WEIGHT, AGE_POWER = 4.0, 0.3
LEAST_SPREAD = 0.05  # of scaled values, for a recording that was flat
LINEAR_REACH = 25.0  # in spreads: a recording may drift this far before it is compressed


@record("linear_path")
class LinearPath:
    n_columns: int  # the first of each lane
    compressed: bool  # whether the inputs' tails are

    @classmethod
    def suited_to(cls, lane_width: int, context: int, compressed: bool) -> Self | None:
        n_columns = min(int(SHARE * lane_width), context + 2)
        return cls(n_columns, compressed) if n_columns > 2 else None

    def __call__(self, values: np.ndarray, context: int, mask_last: bool) -> np.ndarray:
        """Map `(context + time, ...)` to `(time, ..., n_columns)`.

        The columns are the newest value, the window's mean, and each older bin's mean less that.
        A bin with no value counts as the mean.
        """
        values = expand(values, LINEAR_REACH) if self.compressed else values
        seen, edges = ~np.isnan(values), self._edges(context).clip(int(mask_last))
        totals = np.zeros((2, len(values) + 1, *values.shape[1:]))
        np.cumsum([np.where(seen, values, 0), seen], axis=1, dtype=np.float64, out=totals[:, 1:])
        sums, counts = sliding_window_view(totals, context + 2, axis=1)[..., context + 1 - edges]
        level = (sums[..., :1] - sums[..., -1:]) / np.maximum(counts[..., :1] - counts[..., -1:], 1)
        counts = np.diff(counts)
        bins = np.where(counts < 0, np.diff(sums) / np.minimum(counts, -1) - level, 0)
        return np.concatenate([bins[..., :1] + level, level, bins[..., 1:]], axis=-1)

    def divisors(self, spreads: np.ndarray, context: int) -> np.ndarray:
        """Scale columns with these `(columns, lanes)` spreads so that one penalty suits them all.

        Ridge then hardly shrinks the level, and shrinks old lags more than recent ones.
        """
        edges = self._edges(context)[1:]
        weights = np.sqrt(np.diff(edges).clip(1)) * (1.0 + edges[:-1]) ** -AGE_POWER
        spreads = spreads.clip(LEAST_SPREAD if self.compressed else 0)
        level = spreads[0] / LEVEL_WEIGHT
        return np.vstack([level, level, spreads[2] / weights[:, None]])

    def _edges(self, context: int) -> np.ndarray:
        """Cut lags 0 to `context` into bins: the newest alone, and older ones ever wider."""
        steps, n_older = np.arange(self.n_columns - 1), self.n_columns - 2
        older = 1 + steps + max(0, context - n_older) * steps**3 // n_older**3
        return np.r_[0, older].clip(0, context + 1)
