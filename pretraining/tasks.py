"""Small labelled tasks. Each family hides the class in another kind of difference.

A family takes each series' group and a length, and gives `(series, time)`.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from pretraining.shapes import (
    GRID,
    coloured,
    curve,
    element,
    log_uniform,
    pulse,
    smooth,
    spectrum,
    standard,
)

Family = Callable[[Generator, np.ndarray, int], np.ndarray]


def _clock(rng: Generator, n: int, length: int, warp: float, shift: float) -> np.ndarray:
    """Give each series' own uneven time."""
    drift = warp * smooth(rng, log_uniform(rng, 1, 5), n, length)
    return np.linspace(0, 1, length) + drift + shift * rng.normal(size=(n, 1))


def _sampled(curves: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(t, GRID, own) for t, own in zip(times, curves, strict=True)])


def _background(rng: Generator, n: int, length: int) -> np.ndarray:
    return coloured(rng, spectrum(rng, length / 2.5), n, length)


def _local(rng: Generator) -> np.ndarray:
    return pulse(0, (GRID - rng.random()) / log_uniform(rng, 0.02, 0.3)) * element(rng)


def templates(rng: Generator, group: np.ndarray, length: int) -> np.ndarray:
    """Variants of one curve, warped, shifted and noisy."""
    n, base, apart = len(group), curve(rng), log_uniform(rng, 0.08, 1.5)
    bend = log_uniform(rng, 0.002, 0.04) * smooth(rng, 4, group.max() + 1, len(GRID))
    change = curve if rng.random() < 0.6 else _local
    variants = np.stack(
        [standard(np.interp(GRID + b, GRID, base) + apart * change(rng)) for b in bend]
    )
    times = _clock(rng, n, length, log_uniform(rng, 0.003, 0.06), log_uniform(rng, 0.003, 0.3))
    X = _sampled(variants[group], times % 1 if rng.random() < 0.5 else times)
    X *= 1 + log_uniform(rng, 0.02, 0.4) * smooth(rng, 3, n, length)
    X += apart**0.5 * log_uniform(rng, 0.05, 1) * _background(rng, n, length)
    return X + log_uniform(rng, 0.002, 0.4) * rng.normal(size=X.shape)


def subtle(rng: Generator, group: np.ndarray, length: int) -> np.ndarray:
    """Near copies, as spectra and outlines are: broad modes vary more than the classes do."""
    n, size = len(group), log_uniform(rng, 0.01, 0.4)
    modes = np.stack([_local(rng) if rng.random() < 0.6 else element(rng) for _ in range(10)])
    spreads = np.exp(rng.normal(0, 0.8, 10))
    means = (
        rng.normal(size=(group.max() + 1, 10)) * (rng.random(10) < 0.5) * log_uniform(rng, 0.5, 3)
    )
    amounts = (means[group] + rng.normal(size=(n, 10))) * spreads / np.linalg.norm(spreads)
    curves = curve(rng) + size * (amounts @ modes + rng.random() * smooth(rng, 2, n, len(GRID)))
    slack = size * log_uniform(rng, 0.005, 0.1)
    X = _sampled(curves, _clock(rng, n, length, slack, slack))
    return X + size * log_uniform(rng, 0.005, 0.3) * rng.normal(size=X.shape)


def waves(rng: Generator, group: np.ndarray, length: int) -> np.ndarray:
    """A few pulses, as in a heartbeat or a gesture, whose places, widths and heights differ."""
    n, count = len(group), rng.integers(2, 8)
    usual = np.array([log_uniform(rng, 0.004, 0.05), *np.exp(rng.uniform(-3, -1, 2))])[:, None]
    telling = (rng.random((3, count)) < 0.4) * log_uniform(rng, 1, 4)
    means = rng.normal(size=(group.max() + 1, 3, count)) * telling
    place, width, height = ((means[group] + rng.normal(size=(n, 3, count))) * usual).T.swapaxes(
        0, 1
    )
    times, X = _clock(rng, n, length, 0.005, log_uniform(rng, 0.003, 0.15)), np.zeros((n, length))
    for k in range(count):
        scale = max(log_uniform(rng, 0.01, 0.2), 1 / length) * np.exp(width[k, :, None])
        u = (times - rng.uniform(0.1, 0.9) - place[k, :, None]) / scale
        X += rng.normal(0.3) * np.exp(height[k, :, None]) * pulse(rng.integers(6), u)
    noise = log_uniform(rng, 0.01, 0.5) * _background(rng, n, length)
    return X / (X.std() + 1e-9) + noise + log_uniform(rng, 0.003, 0.4) * rng.normal(size=X.shape)


def shapelets(rng: Generator, group: np.ndarray, length: int) -> np.ndarray:
    """Short shapes anywhere in a background: which ones, or in which order."""
    n, n_groups, width = len(group), group.max() + 1, max(log_uniform(rng, 0.04, 0.4), 5 / length)
    shared, apart = element(rng), log_uniform(rng, 0.3, 3)
    taper = np.sin(np.pi * GRID) ** 0.5
    shapes = np.stack(
        [standard(shared + apart * element(rng)) * taper for _ in range(n_groups + 1)]
    )
    count = rng.integers(1, 4)
    script = rng.integers(n_groups + 1, size=(n_groups, count))
    script[:, rng.integers(count)] = np.arange(n_groups)
    starts = np.sort(rng.random((n, count)), 1) * max(1 - width, 0)
    X = log_uniform(rng, 0.1, 1.2) * _background(rng, n, length)
    X += log_uniform(rng, 0.02, 0.8) * rng.normal(size=X.shape)
    for k in range(count):
        own = width * np.exp(rng.normal(0, log_uniform(rng, 0.02, 0.25), (n, 1)))
        times = (np.linspace(0, 1, length) - starts[:, k, None]) / own
        X += _sampled(shapes[script[group, k]], times) * np.exp(rng.normal(0, 0.2, (n, 1)))
    return X


def textures(rng: Generator, group: np.ndarray, length: int) -> np.ndarray:
    """Stationary noise whose spectrum, skew or bursts differ, alone or riding on a curve."""
    n, shared, apart = len(group), spectrum(rng, length / 2), log_uniform(rng, 0.2, 3)
    X, skews, bursts = np.empty((n, length)), rng.random() < 0.4, rng.random() < 0.4
    for label in np.unique(group):
        own = group == label
        x = coloured(rng, shared, own.sum(), length)
        x = standard(x + apart * coloured(rng, spectrum(rng, length / 2), own.sum(), length))
        x += skews * rng.normal(0, 0.3) * x**2
        X[own] = x * np.exp(bursts * rng.random() * smooth(rng, length / 16 + 1, own.sum(), length))
    X *= np.exp(rng.normal(0, log_uniform(rng, 0.05, 0.5), (n, 1)))
    X += log_uniform(rng, 0.1, 1.5) * _background(rng, n, length)
    carrier = log_uniform(rng, 1, 30) * smooth(rng, log_uniform(rng, 1, 6), n, length)
    return X + carrier * (rng.random() < 0.5)


def cycles(rng: Generator, group: np.ndarray, length: int) -> np.ndarray:
    """A repeating motif at any phase, whose waveform or period differs."""
    n, n_groups, base, apart = len(group), group.max() + 1, element(rng), log_uniform(rng, 0.05, 1)
    motifs = np.stack([standard(base + apart * element(rng)) for _ in range(n_groups)])
    rates = np.exp(rng.normal(0, log_uniform(rng, 0.01, 0.3), n_groups))[group, None]
    rates *= np.exp(rng.normal(0, log_uniform(rng, 0.005, 0.2), (n, 1)))
    repeats = log_uniform(rng, 1.5, max(2, length / 6))
    times = _clock(rng, n, length, log_uniform(rng, 0.01, 0.2) / repeats, 1) * repeats * rates
    X = _sampled(motifs[group], times % 1)
    X *= np.exp(log_uniform(rng, 0.02, 0.6) * smooth(rng, 2, n, length))
    X += log_uniform(rng, 0.02, 1) * _background(rng, n, length)
    return X + log_uniform(rng, 0.005, 0.5) * rng.normal(size=X.shape)


def appliances(rng: Generator, group: np.ndarray, length: int) -> np.ndarray:
    """Loads that switch on and off, and differ in rate, duration, height and profile."""
    n_groups, apart = group.max() + 1, log_uniform(rng, 0.2, 1)
    usual = np.log([log_uniform(rng, 1.5, 12), log_uniform(rng, 0.005, 0.1), 1])
    means = usual + apart * rng.normal(size=(n_groups, 3))
    profiles = [1 + log_uniform(rng, 0.02, 0.5) * element(rng) for _ in range(n_groups)]
    X, regular = np.zeros((len(group), length)), rng.random() < 0.4
    for x, label in zip(X, group, strict=True):
        count, duration, height = np.exp(means[label] + rng.normal(0, 0.3, 3))
        count = 1 + min(rng.poisson(count), 30)
        starts = (np.arange(count) + rng.random()) / count if regular else rng.random(count)
        for start in (starts * length).astype(int):
            steps = 1 + int(duration * length * np.exp(rng.normal(0, 0.25)))
            on = height * np.interp(np.linspace(0, 1, steps), GRID, profiles[label])
            x[start : start + steps] += on[: length - start]
    return X + log_uniform(rng, 0.001, 0.2) * _background(rng, *X.shape)


def drifts(rng: Generator, group: np.ndarray, length: int) -> np.ndarray:
    """Noisy readings whose level, slope, late rise or spread differs."""
    n, time = len(group), np.linspace(0, 1, length)
    means = rng.normal(size=(group.max() + 1, 5)) * (rng.random(5) < 0.6) * log_uniform(rng, 1, 4)
    level, slope, rise, step, spread = (means[group] + rng.normal(size=(n, 5))).T[:, :, None]
    parts = level + 0 * time, slope * time, rise * time**5, step * (time > rng.random((n, 1)))
    noise = _background(rng, n, length) * rng.random() + rng.normal(size=(n, length))
    return sum(rng.random() * part for part in parts) + log_uniform(rng, 0.1, 2) * noise * np.exp(
        0.15 * spread
    )


FAMILIES: dict[Family, float] = {
    templates: 0.27,
    subtle: 0.17,
    waves: 0.13,
    shapelets: 0.12,
    textures: 0.1,
    cycles: 0.09,
    appliances: 0.07,
    drifts: 0.05,
}


def draw_task(rng: Generator, n: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Give `(series, time)`, dirtied as real data is, and labels. NaN is a gap or padding."""
    family = list(FAMILIES)[rng.choice(len(FAMILIES), p=list(FAMILIES.values()))]
    n_classes = int(log_uniform(rng, 2, n / 3 + 1))
    # In some tasks a class has two unlike kinds of member.
    n_groups = n_classes * (2 if rng.random() < 0.2 and n >= 6 * n_classes else 1)
    group = np.arange(n) % n_groups
    return _dirtied(rng, family(rng, group, length)), group % n_classes


def _dirtied(rng: Generator, X: np.ndarray) -> np.ndarray:
    n, length = X.shape
    X = (X - X.mean()) / (X.std() + 1e-9) * rng.choice([-1, 1], p=[0.3, 0.7])
    if rng.random() < 0.1:
        X = np.exp(rng.uniform(0.4, 1.5) * X.clip(-4, 4))
    if rng.random() < 0.08:
        step = log_uniform(rng, 0.02, 0.4)
        X = np.round(X / step) * step
    if rng.random() < 0.6:
        X = standard(X)
    elif rng.random() < 0.5:
        X = X * np.exp(rng.normal(0, log_uniform(rng, 0.1, 1.5), (n, 1)))
        X += log_uniform(rng, 0.05, 2) * rng.normal(size=(n, 1))
    if rng.random() < 0.08:
        X[rng.random(X.shape) < 0.002] = rng.choice([-1, 1]) * log_uniform(rng, 5, 1e4)
    if rng.random() < 0.1:
        holes = (
            rng.random(X.shape) if rng.random() < 0.6 else smooth(rng, length / 10 + 1, n, length)
        )
        gaps = holes > np.quantile(holes, 1 - log_uniform(rng, 0.005, 0.6))
        X[:, 1:-1][gaps[:, 1:-1]] = np.nan
    if rng.random() < 0.08:
        for x, kept in zip(X, (length * rng.uniform(0.5, 1, n)).astype(int), strict=True):
            x[:kept], x[kept:] = x[np.linspace(0, length - 1, kept).round().astype(int)], np.nan
    return X
