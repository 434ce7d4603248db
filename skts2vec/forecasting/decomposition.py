"""Take one season out of each of many windows. NaN is missing throughout."""

from typing import NamedTuple

import numpy as np

MEMORY, SHORT_MEMORY, NO_MEMORY = 0.9, 0.6, 0.01  # a cycle's weight, over the next one's
GAINS = 0.2, 5.0  # how far a season may have grown or shrunk with the level
TINY = 1e-20


class Season(NamedTuple):
    """Profiles are `(windows, period)`, and start with the step after the window."""

    profile: np.ndarray  # shrunk to what repeats
    ratios: np.ndarray  # of the profile to the level, or 0 if the season does not scale with that
    rivals: np.ndarray  # (windows, period, 4): unshrunk, recent, latest and smoothed profiles
    scatter: np.ndarray  # of each phase round its profile
    counts: np.ndarray
    trust: np.ndarray  # (windows,): the share of the unshrunk profile that repeats
    scales_with_level: np.ndarray  # (windows,)
    level: np.ndarray  # (windows, 1): where the profile has its size
    adjusted: np.ndarray  # the windows without their season


def mean_of(values: np.ndarray, weights: np.ndarray, axis: int = 1) -> np.ndarray:
    """Give a weighted mean of finite values, or 0 where nothing has weight."""
    return (values * weights).sum(axis) / (weights.sum(axis) + TINY)


def split_gaps(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give `x` with zeros for NaN, and a weight of 1 for each observed value."""
    seen = ~np.isnan(x)
    return np.where(seen, x, 0), seen.astype(x.dtype)


def less_phase_means(x: np.ndarray, period: int) -> np.ndarray:
    """Take from each value of each row the mean of those whole periods from it."""
    cycles = np.pad(x, ((0, 0), (-x.shape[1] % period, 0)), constant_values=np.nan)
    cycles = cycles.reshape(len(x), -1, period)
    rest = cycles - mean_of(*split_gaps(cycles))[:, None]
    return rest.reshape(len(x), -1)[:, -x.shape[1] :]


def decompose(x: np.ndarray, period: int, zero: np.ndarray) -> Season:
    """`zero` is where each window's true zero lies, or NaN if it has values below that."""
    n, length = x.shape
    padded = np.pad(x, ((0, 0), (-length % period, 0)), constant_values=np.nan)
    values, seen = (part.reshape(n, -1, period) for part in split_gaps(padded))
    trend = _trend(values, seen)
    swings = (values - trend) * seen
    ages = np.arange(values.shape[1], dtype=x.dtype)[::-1, None]
    weights = seen * MEMORY**ages

    heights = np.maximum(trend - zero[:, None, None], 1e-6)
    gains = np.nan_to_num((heights / heights[:, -1:, -1:]).clip(*GAINS), nan=1.0)
    errors = [
        (np.abs(swings - own * _from_other_cycles(swings / own, weights)) * weights).sum((1, 2))
        for own in (gains, 1)
    ]
    scales_with_level = (errors[0] < 1.03 * errors[1]) & ~np.isnan(zero)
    gains[~scales_with_level] = 1
    swings /= gains

    usual, recent, latest = (
        mean_of(swings, seen * np.maximum(memory**ages, 1e-12))
        for memory in (MEMORY, SHORT_MEMORY, NO_MEMORY)
    )
    counts = seen.sum(1)
    trust = _trust(swings, weights, counts.mean(1))
    profile = trust[:, None] * (usual - usual.mean(1, keepdims=True))
    ratios = np.where(scales_with_level[:, None], profile / heights[:, -1, -1:], 0).clip(-1, 10)
    # Noise is larger at a peak if the season is a factor, but a trough must not magnify it.
    rest = (swings - profile[:, None]) * gains / np.maximum(1 + ratios[:, None], 0.6)
    adjusted = np.where(seen, trend + rest, np.nan).reshape(n, -1)[:, -length:]
    reach = max(1, period // 24)
    around = np.pad(usual, ((0, 0), (reach, reach)), "wrap")
    smoothed = _moving_sum(around, 2 * reach + 1)[:, reach:-reach] / (2 * reach + 1)
    return Season(
        profile,
        ratios,
        np.stack([usual, recent, latest, smoothed], 2),
        mean_of(np.abs(swings - profile[:, None]), weights),
        counts,
        trust,
        scales_with_level,
        trend[:, -1, -1:],
        adjusted,
    )


def _trend(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A moving mean over one cycle. A rough season goes first, so ends and gaps do not bend it."""
    n, _, period = shape = values.shape
    pairs = (seen[:, 1:] * seen[:, :-1]).reshape(n, -1)
    slope = mean_of(np.diff(values, axis=1).reshape(n, -1), pairs) / period
    line = slope[:, None, None] * np.arange(-values[0].size, 0, dtype=values.dtype).reshape(
        shape[1:]
    )
    rough = mean_of(values - line, seen)
    rough -= mean_of(rough, seen.max(1))[:, None]
    rest = (values - line - rough[:, None]) * seen
    sums, counts = (_moving_sum(part.reshape(n, -1), period) for part in (rest, seen))
    return line + (sums / np.maximum(counts, 1)).reshape(shape)


def _moving_sum(x: np.ndarray, width: int) -> np.ndarray:
    sums = np.pad(x, ((0, 0), (width // 2 + 1, (width - 1) // 2))).cumsum(1)
    return sums[:, width:] - sums[:, :-width]


def _from_other_cycles(swings: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = swings * weights
    others = weights.sum(1, keepdims=True) - weights
    return (weighted.sum(1, keepdims=True) - weighted) / np.maximum(others, 1e-4)


def _trust(swings: np.ndarray, weights: np.ndarray, n_cycles: np.ndarray) -> np.ndarray:
    """Regress each cycle on the others; then allow for the one more cycle that a profile has."""
    others = _from_other_cycles(swings, weights)
    weighted = others * weights
    slope = ((weighted * swings).sum((1, 2)) / ((weighted * others).sum((1, 2)) + TINY)).clip(0, 1)
    n_cycles = np.maximum(n_cycles, 2)
    # A few repeated phases agree by chance.
    n_repeats = np.maximum((weights > 0).sum(1) - 1, 0).sum(1)
    return (slope * n_cycles / (n_cycles - 1 + slope) * (n_repeats / 6).clip(0, 1)).astype(
        swings.dtype
    )
