"""Steps with little history, at a recording's start or after a gap, look strange anyway."""

import numpy as np

# A calm signal still needs some room for rounding.
LEAST_TOLERANCE = 0.005


def trailing_sums(values: np.ndarray, width: int) -> np.ndarray:
    """Sum the `width` steps before each step; those before the start count as 0."""
    sums = np.concatenate([np.zeros(width + 1), np.cumsum(values)])
    return sums[width:-1] - sums[: len(values)]


def ages(observed: np.ndarray, full: int) -> np.ndarray:
    """Count each step's usable history, up to `full`. A stretch that is half missing ends it."""
    age = trailing_sums(observed, full)
    for width in (2**power for power in range(full.bit_length())):
        count = trailing_sums(observed, width)
        age = np.where(count <= width / 2, np.minimum(age, count), age)
    return age.astype(np.intp)


def trust_by_age(
    cold: np.ndarray, cold_ages: np.ndarray, usual: np.ndarray, full: int
) -> np.ndarray:
    """Give `(ages, signals)` factors that shrink the worst cold start to a usual deviation.

    `cold` and `usual` are `(steps, signals)` deviations of normal data from its mean.
    """
    worst = np.zeros((full + 1, cold.shape[1]))
    np.maximum.at(worst, cold_ages, np.abs(cold))
    worst[full] = 0
    worst = np.maximum.accumulate(worst[::-1])[::-1]
    tolerance = np.maximum(np.quantile(np.abs(usual), 0.8, axis=0), LEAST_TOLERANCE)
    return tolerance / np.maximum(worst, tolerance)
