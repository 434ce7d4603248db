"""Fit the input stages to a sample, with statistics that outliers do not move."""

import numpy as np

from skts2vec.data.stages import (
    ROUNDING,
    Compress,
    Despike,
    Differences,
    OwnScale,
    Stage,
    Standardize,
    bumps,
)
from skts2vec.data.views import Views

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
    sample: np.ndarray, scale: str | None, differences: bool, causal: bool, views: Views
) -> tuple[Stage, ...]:
    """Learn how to prepare data like `sample`, which is `(pieces, time, channels)`."""
    stages: list[Stage] = []
    n, robust = views.n_columns, scale == "channel"

    def then(stage: Stage) -> np.ndarray:
        stages.append(stage)
        return stage(sample)

    if robust or (scale and views.stages):
        sample = then(Standardize(*centre_and_spread(sample, np.inf if causal else WIDEST)))
    if robust and not causal:
        far = np.maximum(FAR, 3 * _quantile(np.abs(sample), COMMON))
        sizes = np.abs(bumps(sample))
        roughness = 1.5 * _quantile(np.where(sizes > 1e-9, sizes, np.nan), 0.5)  # where it moves
        sample = then(Despike(far, roughness))
    for stage in views.stages:
        sample = then(stage)
    if differences and robust and not causal:
        # Not for a recording: it may drift far out, where its steps must keep their size.
        sample = then(Compress(views.n_plain if views.n_plain < n else None))
    if differences:
        sample = then(Differences())
    own = np.arange(n) >= (0 if scale == "series" else views.n_plain)
    if differences and not own.all():
        stages.append(_scaled_steps(sample[..., :n], sample[..., n:], ~own))
    if own.any():
        stages.append(OwnScale(np.tile(own, 1 + differences), differences))
    return (*stages, Compress()) if robust else tuple(stages)


def _scaled_steps(values: np.ndarray, steps: np.ndarray, chosen: np.ndarray) -> Standardize:
    centre, spread = centre_and_spread(steps[..., chosen])
    # A straight line's steps are constant, but for the rounding of its values.
    spread[~(spread > 1e-9 * _quantile(np.abs(values[..., chosen]), BULK))] = 1.0
    centres, spreads = np.zeros((2, len(chosen))), np.ones((2, len(chosen)))
    centres[1, chosen], spreads[1, chosen] = np.nan_to_num(centre), spread
    return Standardize(centres.ravel(), spreads.ravel())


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
