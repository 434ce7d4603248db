"""Long recordings to forecast, with rare events planted in them."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from pretraining.shapes import GRID, curve, log_uniform, smooth, standard, wander

PERIODS = 4, 7, 12, 24, 24, 24, 48, 52, 96, 96, 144, 168


def _season(rng: Generator, length: int) -> np.ndarray:
    """A cycle whose size drifts, and whose shape is partly carried over from the last one."""
    calendar = rng.random() < 0.7
    period = rng.choice(PERIODS) if calendar else log_uniform(rng, 4, 300)
    clock = np.arange(length) / period
    if not calendar:
        clock += log_uniform(rng, 0.002, 0.2) * smooth(rng, length / period / 3 + 1, 1, length)[0]
    x = np.interp((clock + rng.random()) % 1, GRID, curve(rng))
    x *= 1 + log_uniform(rng, 0.02, 0.6) * wander(rng, log_uniform(rng, 1, 10) * period, length)
    if period == 24 and rng.random() < 0.4:
        x *= np.where((clock + rng.integers(7)) % 7 < 2, rng.uniform(0.2, 1), 1)
    echo = np.r_[1, np.zeros(int(period) - 1), -rng.uniform(0.3, 0.97)]
    carried = standard(lfilter([1], echo, wander(rng, log_uniform(rng, 0.3, 8), length)))
    return x + log_uniform(rng, 0.02, 1) * carried


def draw_recording(rng: Generator, length: int) -> np.ndarray:
    x = np.zeros(length)
    for _ in range(rng.choice(3, p=[0.2, 0.6, 0.2])):
        x += log_uniform(rng, 0.15, 1) * _season(rng, length)
    x += log_uniform(rng, 0.03, 2) * wander(rng, log_uniform(rng, 30, 3000), length)
    unrest = np.exp(rng.uniform(0, 0.7) * wander(rng, log_uniform(rng, 10, 200), length))
    x += log_uniform(rng, 0.02, 0.7) * wander(rng, log_uniform(rng, 0.3, 20), length) * unrest
    x += log_uniform(rng, 0.005, 0.4) * rng.standard_t(log_uniform(rng, 2.5, 30), length)
    if rng.random() < 0.3:
        x += np.cumsum((rng.random(length) < 3 / length) * rng.normal(size=length)) * x.std()
    if rng.random() < 0.15:
        x += log_uniform(rng, 0.1, 1) * smooth(rng, log_uniform(rng, 5, 150), 1, length)[0]
    x = standard(x)
    if rng.random() < 0.2:
        x = np.exp(rng.uniform(0.2, 0.8) * x.clip(-4, 4))
    elif rng.random() < 0.1:
        x = np.maximum(x, rng.uniform(-1.5, 0))
    return standard(x * rng.choice([-1, 1], p=[0.2, 0.8]))


def plant_events(
    rng: Generator, x: np.ndarray, first: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give `x` with events from step `first` on, and which steps they cover."""
    y, labels, jitter = x.copy(), np.zeros(len(x), bool), np.diff(x).std()
    for start in rng.integers(first, len(x) - 30, count):
        kind, steps = rng.integers(6), int(log_uniform(rng, 3, 24))
        span = slice(start, start + (rng.integers(1, 3) if kind == 0 else steps))
        size = rng.choice([-1, 1]) * log_uniform(rng, 3, 10) * jitter
        if kind <= 1:  # a spike, or a shift
            y[span] += size
        elif kind == 2:  # a burst
            y[span] += size / 2 * rng.normal(size=steps)
        elif kind == 3:  # a stuck sensor, or an outage
            y[span] = x[start - 1] if rng.random() < 0.5 else x.min() - rng.random()
        elif kind == 4:  # a swell
            y[span] += 1.5 * size * np.hanning(steps + 2)[1:-1]
        else:  # a piece from elsewhere, backwards
            y[span] = np.roll(x, rng.integers(len(x)))[span][::-1]
        labels[span] = True
    return y, labels
