"""What the quantile network reads: each window, scaled by itself, and each step after it.

Nothing here depends on a series' unit, period or length, so one network serves them all.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from skts2vec.forecasting.decomposition import TINY, Season, decompose, mean_of, split_gaps
from skts2vec.forecasting.windows import held

MOST_SEASONS = 2
SHORTEST_WINDOW, FEWEST_CYCLES = 128, 4
N_LAGS = 24
LEVEL_HALF_LIVES = 1.0, 0.1, 2.5, 6.0, 16.0, 50.0, 400.0  # the first gives the base forecast
SLOPE_HALF_LIVES = 1.5, 4.0, 12.0, 60.0
CHANGE_HALF_LIVES = 60.0, 3.0, 12.0  # the first gives the scale
CHANGE_LAGS = 2, 3, 4, 6, 12, 24, 64
FARTHEST_STEP = 1024  # the network has seen no later one
TALLEST = 1000.0  # in scales above zero; it has seen few levels farther from it
N_CONTEXT, N_TERMS, N_STEP = 2 * N_LAGS + 46, 24, 34


class Features(NamedTuple):
    """A forecast is `base + scale * (a weighted sum of terms)`."""

    context: np.ndarray  # (windows, N_CONTEXT)
    steps: np.ndarray  # (windows, steps, N_STEP): the terms come first
    base: np.ndarray  # (windows, steps)
    scale: np.ndarray  # (windows, 1)


def window_length(seasons: tuple[int, ...]) -> int:
    return max(SHORTEST_WINDOW, FEWEST_CYCLES * max(seasons, default=0))


def describe(
    windows: np.ndarray, seasons: tuple[int, ...], steps: np.ndarray, usual_size: float = 0.0
) -> Features:
    """Describe windows that end in an observed value, and `steps` after each, counted from 1."""
    size = np.where(windows[:, -1:] == 0, usual_size, np.abs(windows[:, -1:]))
    x, unit, zero = _normalised(windows, size)
    adjusted, parts = x, []
    for period in seasons:
        parts.append(decompose(adjusted, period, zero))
        adjusted = parts[-1].adjusted
    values, seen = split_gaps(adjusted)
    count = seen.sum(1, keepdims=True)

    levels, slopes = _smoothed(values, seen, LEVEL_HALF_LIVES), _slopes(values, seen)
    changes = _smoothed(*split_gaps(np.abs(_steps(adjusted))), CHANGE_HALF_LIVES)
    level, scale = levels[:, :1], changes[:, :1] + 1e-3
    # A few values say little of how much a series moves, so its size stands in.
    scale = scale + (0.2 * size / unit * 0.1 ** (count - 1.0)).astype(x.dtype)
    levels, slopes = (levels[:, 1:] - level) / scale, slopes / scale
    height = np.nan_to_num(np.maximum(level - zero[:, None], 1e-3) / scale, nan=0.0)

    context = [
        (values[:, -N_LAGS:] - level) / scale * seen[:, -N_LAGS:],
        1 - seen[:, -N_LAGS:],
        levels,
        3 * slopes,
        changes / scale,
        _variogram(adjusted) / scale,
        (np.stack([np.fmin.reduce(adjusted, 1), np.fmax.reduce(adjusted, 1)], 1) - level) / scale,
        np.log(count) - 3,
        3 / count,
        np.log1p(np.minimum(height, TALLEST)) / 2,
        height > 0,
        3 * (windows == 0).sum(1, keepdims=True) / count,
        3 * (1 - count / (x.shape[1] - seen.argmax(1)[:, None])),
        *(_season_summary(part, scale) for part in parts),
    ]
    ahead = np.minimum(steps, FARTHEST_STEP).astype(x.dtype)
    reaches = 4 * np.array(SLOPE_HALF_LIVES, x.dtype)
    drifts = slopes[:, None] * reaches * -np.expm1(-ahead[..., None] / reaches)
    growth = (drifts[..., 2] / np.maximum(height, 1)).clip(-1, 1)

    described = np.zeros((*steps.shape, N_STEP), np.float32)
    terms, facts = described[..., :N_TERMS], described[..., N_TERMS:]
    terms[..., :6], terms[..., 6:10] = levels[:, None], drifts
    facts[..., :4] = np.stack([np.log(ahead) - 2, 2 / ahead, ahead / 16, ahead / count], 2)
    rows = np.arange(len(x))[:, None]
    phases = [(steps - 1) % period for period in seasons]
    base = level
    for part, own in zip(parts[::-1], phases[::-1], strict=True):
        ratios = part.ratios[rows, own]
        base = base + part.profile[rows, own] + ratios * (base - part.level)
        terms[..., :10] *= 1 + ratios[..., None]
    for n, (part, own) in enumerate(zip(parts, phases, strict=True)):
        by_phase = _by_phase(part, x, scale)[rows, own]
        by_phase[..., 5] *= growth
        by_phase[..., 6] = np.nan_to_num(by_phase[..., 6] - base / scale)
        terms[..., 10 + 7 * n : 17 + 7 * n] = by_phase[..., :7]
        facts[..., 4 + 3 * n : 7 + 3 * n] = by_phase[..., 7:]

    joined = np.concatenate(context, 1, dtype=np.float32)
    joined = np.pad(joined, ((0, 0), (0, N_CONTEXT - joined.shape[1])))
    base = np.broadcast_to(windows[:, -1:] + unit * base, steps.shape)
    return Features(joined, described, base, unit * scale)


def _normalised(windows: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give float32 windows that end at 0, their unit, and their true zero if they keep above it."""
    last = windows[:, -1:]
    values, seen = split_gaps(windows - last)
    unit = np.maximum(mean_of(np.abs(values), seen)[:, None], 1e-9 * size + 1e-200)
    zero = np.where((windows < 0).any(1), np.nan, -(last / unit)[:, 0])
    return ((windows - last) / unit).astype(np.float32), unit, zero.astype(np.float32)


def _steps(x: np.ndarray) -> np.ndarray:
    """Give each observed value's change from the observed one before it."""
    seen = ~np.isnan(x)
    follows = seen[:, 1:] & np.logical_or.accumulate(seen, 1)[:, :-1]
    return np.where(follows, np.diff(held(x)), np.nan)


@cache
def _decays(length: int, half_lives: tuple[float, ...]) -> np.ndarray:
    ages = np.arange(length)[::-1, None]
    return np.maximum(0.5 ** (ages / np.array(half_lives)), 1e-12).astype(np.float32)


def _smoothed(values: np.ndarray, seen: np.ndarray, half_lives: tuple[float, ...]) -> np.ndarray:
    weights = _decays(values.shape[1], half_lives)
    return values @ weights / (seen @ weights + TINY)


def _slopes(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Fit lines in which older values count less."""
    t = np.arange(1 - values.shape[1], 1, dtype=values.dtype)
    x, xt, mean_t, tt = (
        _smoothed(part, seen, SLOPE_HALF_LIVES)
        for part in (values, values * t, seen * t, seen * t**2)
    )
    return (xt - x * mean_t) / (np.maximum(tt - mean_t**2, 0) + 1e-2)


def _variogram(x: np.ndarray) -> np.ndarray:
    """Give the mean change over each of some lags, which tells noise from wandering."""
    changes = (split_gaps(np.abs(x[:, lag:] - x[:, :-lag])) for lag in CHANGE_LAGS)
    return np.hstack([_smoothed(*pair, LEVEL_HALF_LIVES[-1:]) for pair in changes])


def _season_summary(season: Season, scale: np.ndarray) -> np.ndarray:
    usual, recent, _, smoothed = np.moveaxis(season.rivals, 2, 0)
    sizes = season.profile, season.scatter, recent - usual, smoothed - usual
    return np.column_stack(
        [
            np.full(len(scale), np.log(season.profile.shape[1]) / 2),
            2 * season.trust,
            season.scales_with_level,
            np.log1p(season.counts.mean(1)),
            usual[:, -1] / scale[:, 0],
            *(np.abs(size).mean(1) / scale[:, 0] for size in sizes),
        ]
    )


def _by_phase(season: Season, x: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Give `(windows, period, 10)`: seven terms, then three facts."""
    profile, period = season.profile / scale, season.profile.shape[1]
    rivals = season.rivals / scale[..., None] - profile[..., None]
    others = [
        np.arcsinh(profile),
        profile,  # to grow with the trend
        x[:, -period:] / scale,  # last cycle's value
        season.scatter / scale,
        np.minimum(season.counts, 3),
        np.broadcast_to(np.cos(2 * np.pi * np.arange(1, period + 1) / period), profile.shape),
    ]
    return np.concatenate([rivals, np.stack(others, 2)], 2, dtype=np.float32)
