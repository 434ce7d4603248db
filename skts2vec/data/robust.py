"""Fit the input stages to a sample, with statistics that outliers do not move."""

import numpy as np

from skts2vec.data.stages import (
    ROUNDING,
    Compress,
    Despike,
    Differences,
    Stage,
    Standardize,
    bumps,
)

# Values count toward a centre and a spread if they are within FENCE times the distance from
# the median that holds BULK of them. On tame data that is all, as in the paper.
BULK, FENCE = 0.95, 4.0
# Where that distance is more than this many times the median one, series differ by orders of
# magnitude, and it would flatten most of them. It then shrinks, so that the large are tails.
WIDEST = 30.0
# A lone value is a glitch if it is this far out, and well beyond this share of its channel.
FAR, COMMON = 10.0, 0.995
# Larger values are brought in first, so that no sum overflows.
LARGEST = 1e150


def fit_stages(
    sample: np.ndarray, scaled: bool, differences: bool, causal: bool
) -> tuple[Stage, ...]:
    """Learn how to prepare data like `sample`, which is `(pieces, time, channels)`."""
    stages: list[Stage] = []

    def then(stage: Stage) -> np.ndarray:
        stages.append(stage)
        return stage(sample)

    if scaled:
        sample = then(Standardize(*centre_and_spread(sample, np.inf if causal else WIDEST)))
        if not causal:
            far = np.maximum(FAR, 1.5 * _quantile(np.abs(sample), COMMON))
            sample = then(Despike(far, 1.5 * _quantile(np.abs(bumps(sample)), 0.5)))
            # Not for a recording: it may drift far out, where its steps must keep their size.
            sample = then(Compress())
    if differences:
        n = sample.shape[2]
        sample = then(Differences())
        centre, spread = centre_and_spread(sample[..., n:])
        # A straight line's steps are constant, but for the rounding of its values.
        spread[~(spread > 1e-9 * _quantile(np.abs(sample[..., :n]), BULK))] = 1.0
        centre = np.where(np.isnan(sample[..., :n]).all((0, 1)), np.nan, np.nan_to_num(centre))
        stages.append(Standardize(np.r_[np.zeros(n), centre], np.r_[np.ones(n), spread]))
    if scaled and (causal or differences):
        stages.append(Compress())
    return tuple(stages)


def centre_and_spread(sample: np.ndarray, widest: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """Give the mean and the deviation of each column's inliers: NaN and 0 if it has none."""
    centres, spreads = np.full(sample.shape[-1], np.nan), np.zeros(sample.shape[-1])
    for number, values in enumerate(_columns(sample)):
        if len(values):
            median = np.quantile(values, 0.5, method="lower")
            offsets = values.clip(-LARGEST, LARGEST) - median
            distances = np.abs(offsets)
            moving = distances[distances > ROUNDING * abs(median)]
            centres[number] = median
            if len(moving):
                usual = np.quantile(moving, 0.5, method="lower")
                bulk = max(usual, np.quantile(distances, BULK, method="lower"))
                bulk = max(usual, bulk * min(1, widest * usual / bulk) ** 2)
                inliers = offsets[distances <= FENCE * bulk] / bulk
                centres[number] += bulk * inliers.mean()
                spreads[number] = bulk * inliers.std()
    return centres, spreads


def _quantile(sample: np.ndarray, share: float) -> np.ndarray:
    columns = _columns(sample)
    return np.array([np.quantile(c, share, method="lower") if len(c) else 0.0 for c in columns])


def _columns(sample: np.ndarray) -> list[np.ndarray]:
    columns = np.ascontiguousarray(sample.reshape(-1, sample.shape[-1]).T)
    return [column[~np.isnan(column)] for column in columns]
