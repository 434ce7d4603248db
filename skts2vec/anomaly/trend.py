"""A counter or a trending channel leaves the levels seen in training, which is no anomaly."""

from typing import ClassVar

import numpy as np

from skts2vec.data.records import record
from skts2vec.data.stages import Stage

N_BLOCKS = 8
# A hidden level can hide a fault, so the trend must be plain.
LEAST_CORRELATION = 0.95  # of block means with time
LEAST_RISE = 0.25  # from the lowest block to the highest, in standard deviations
ONE_WAY, FEWEST_MOVES = 0.95, 32  # the share of a counter's moves that go its way
LAGS_IN_ALL = 64


@record("rates")
class Rates(Stage):
    """Replace the trending channels by their change at each step."""

    back: ClassVar[int] = 1

    trending: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if not self.trending.any():
            return x
        # In single precision, a straight line's steps are equal despite its values' rounding.
        steps = np.diff(x, axis=1, prepend=np.nan).clip(-1e38, 1e38).astype(np.float32)
        return np.where(self.trending, steps, x)


def find_trends(values: np.ndarray) -> np.ndarray:
    """Mark the channels of `(time, channels)` that rise or fall steadily, restarts aside."""
    return np.array([_trends(channel) for channel in values.T.clip(-1e150, 1e150)])


def _trends(channel: np.ndarray) -> bool:
    known = channel[~np.isnan(channel)]
    if len(known) < 2 * N_BLOCKS or 2 * np.isfinite(np.diff(channel)).sum() < len(known):
        return False  # its differences would be missing
    lags = 1, max(1, len(known) // LAGS_IN_ALL)
    return _is_steady(known) or any(_goes_one_way(known[lag:] - known[:-lag], lag) for lag in lags)


def _is_steady(values: np.ndarray) -> bool:
    tamed = values.clip(*np.quantile(values, [0.01, 0.99]))
    means = np.array([block.mean() for block in np.array_split(tamed, N_BLOCKS)])
    if np.ptp(means) <= max(LEAST_RISE * tamed.std(), 1e-12 * abs(means[0])):
        return False
    return abs(np.corrcoef(means / np.ptp(means), np.arange(N_BLOCKS))[0, 1]) > LEAST_CORRELATION


def _goes_one_way(moves: np.ndarray, lag: int) -> bool:
    rises, falls = int((moves > 0).sum()), int((moves < 0).sum())
    return rises + falls >= FEWEST_MOVES * lag and max(rises, falls) >= ONE_WAY * (rises + falls)
