"""Generated series of the kinds that people forecast: sales, visits, loads and prices."""

import numpy as np
from numpy.random import Generator

# Seasonal periods, the share of draws, the longest history, and the usual horizon.
CALENDARS = [
    ((), 5, 128, 8),
    ((), 1.5, 128, 200),
    ((4,), 5, 128, 10),
    ((12,), 9, 128, 24),
    ((7,), 2, 128, 42),
    ((5,), 0.5, 128, 100),
    ((52,), 1.5, 208, 60),
    ((24,), 0.7, 128, 72),
    ((24, 168), 1.2, 672, 300),
    ((7, 365), 0.4, 1460, 120),
    ((48, 336), 0.2, 1344, 400),
    ((96, 672), 0.15, 2688, 800),
]


def draw_calendar(rng: Generator) -> tuple[tuple[int, ...], int, int]:
    """Give the seasons, the longest history and the longest horizon of one batch."""
    if rng.random() < 0.08:  # periods that no calendar has
        short = int(np.exp(rng.uniform(np.log(2), np.log(64))))
        seasons = (short, int(short * rng.uniform(1.5, 5)))[: rng.integers(1, 3)]
        return seasons, max(128, 4 * seasons[-1]), int(rng.integers(8, 200))
    shares = np.array([share for _, share, _, _ in CALENDARS])
    seasons, _, history, horizon = CALENDARS[rng.choice(len(shares), p=shares / shares.sum())]
    return seasons, history, horizon * (3 if rng.random() < 0.1 else 1)


class Draws:
    """Draws `(series, length)` components, each series with parameters of its own."""

    def __init__(self, rng: Generator, n_series: int, length: int) -> None:
        self.rng, self.shape = rng, (n_series, length)

    def size(self, low: float, high: float, chance: float = 1.0) -> np.ndarray:
        """A log-uniform size for each series, or 0 for those that lack the component."""
        sizes = np.exp(self.rng.uniform(np.log(low), np.log(high), (self.shape[0], 1)))
        return sizes * self.some(chance)

    def some(self, chance: float) -> np.ndarray:
        return self.rng.random((self.shape[0], 1)) < chance

    def noise(self) -> np.ndarray:
        return self.rng.standard_normal(self.shape, np.float32)

    def events(self, rate: np.ndarray) -> np.ndarray:
        return self.rng.random(self.shape, np.float32) < rate

    def regimes(self, rate: np.ndarray) -> np.ndarray:
        """Noise that keeps its value between rare events."""
        starts = np.maximum.accumulate(self.events(rate) * np.arange(self.shape[1]), 1)
        return np.take_along_axis(self.noise(), starts, 1)

    def wander(self, memory: np.ndarray, turn: np.ndarray | float = 0.0) -> np.ndarray:
        """A stationary process of unit variance, which oscillates by `turn` radians a step."""
        keep = np.exp(-1 / memory).astype(np.float32)
        x = self.noise() * np.sqrt(1 - keep**2)
        x[:, 0] = self.rng.standard_normal(len(x))
        factor = (keep * np.exp(1j * turn)).astype(np.complex64) if np.any(turn) else keep
        x, lag = x.astype(factor.dtype), 1
        while lag < x.shape[1]:  # the recursion, in doubling strides
            x[:, lag:] += factor * x[:, :-lag]
            factor, lag = factor**2, 2 * lag
        return x.real

    def season(self, period: int) -> np.ndarray:
        """A cycle of about unit size, smooth or peaked, whose shape and size drift."""
        n, length = self.shape
        n_cycles = length // period + 2
        decay = np.arange(1, period // 2 + 1) ** -self.rng.uniform(0, 2.2, (n, 1, 1))
        waves = self.rng.normal(size=(n, n_cycles, period // 2, 2)) @ [1, 1j] * decay
        shapes = np.fft.irfft(np.pad(waves, ((0, 0), (0, 0), (1, 0))), period)
        shapes /= shapes.std((1, 2), keepdims=True)
        peaks = self.rng.exponential(size=(n, period)) ** 3 / 12
        shapes[:, 0] = np.where(self.some(0.2), peaks + 0.2 * shapes[:, 0], shapes[:, 0])
        shapes[:, 0] = np.where(self.some(0.1), np.tanh(4 * shapes[:, 0]), shapes[:, 0])
        shapes[:, 1:] *= self.size(0.02, 0.35, 0.7)[..., None]
        cycles = shapes.cumsum(1).reshape(n, -1)[:, :length]
        return cycles * np.exp(self.size(0.03, 0.4, 0.5) * self.wander(period * self.size(1, 20)))


def draw_series(rng: Generator, n: int, seasons: tuple[int, ...], length: int) -> np.ndarray:
    """Components are in units of the noise. Short seasons mean long steps, with more trend."""
    draw = Draws(rng, n, length)
    pace = 1 / np.sqrt(max(seasons, default=1)) * (0.2 if length > 300 else 1)
    unrest = np.exp(draw.size(0.2, 0.9, 0.75) * draw.wander(draw.size(3, 60)))
    shocks = draw.noise() * (1 + draw.events(draw.size(0.01, 0.1, 0.5)) * draw.size(1, 5))
    walk = draw.size(0.15, 10, 0.85) * pace**0.5
    drift = (walk + 0.5) * pace
    slope = draw.size(0.1, 1.5, 0.75) * rng.normal(0.7, 0.8, (n, 1))
    slope = slope + draw.size(0.1, 1.2, 0.6) * draw.wander(draw.size(1, 25) / pace)
    slope = slope + draw.size(0.4, 2.5, 0.6) * draw.regimes(draw.size(0.03, 0.15) * pace)
    shifts = draw.events(draw.size(0.01, 0.08, 0.5) * pace) * draw.noise() * draw.size(2, 10)
    x = (walk * unrest * shocks + drift * slope * unrest**0.5 + (1 + walk) * shifts).cumsum(1)
    x += (1 + walk) * draw.size(0.3, 4, 0.5) * draw.wander(draw.size(0.7, 12) / pace**0.5)
    x += draw.size(0.5, 6, 0.15) * draw.wander(draw.size(5, 200), draw.size(0.05, 1.2))
    x += unrest * draw.noise() * draw.size(0.7, 1.4, 0.95)
    x += draw.events(draw.size(0.005, 0.06, 0.3)) * (draw.noise() + 0.7) * draw.size(2, 15)
    clean = 1 + draw.size(3, 100, 0.05)
    for period in seasons:
        x += (1 + walk) * clean * draw.size(0.25, 10, 0.75) * draw.season(period)

    x = (x - x.mean(1, keepdims=True)) / (x.std(1, keepdims=True) + 1e-9)
    ratios = np.exp((draw.size(0.1, 1.2) * (1.7 if pace == 1 else 1) * x).clip(-6, 6))
    x = np.where(draw.some(0.5), ratios, x + draw.size(2, 30, 0.85))
    counts = rng.poisson(ratios * draw.size(0.1, 50)) * (
        1 + draw.size(1, 5, 0.3) * rng.random(x.shape)
    )
    x = np.where(draw.some(0.06), counts, x)
    return np.where(draw.some(0.02), np.maximum(x - np.quantile(x, 0.3, 1, keepdims=True), 0), x)


def hide_history(rng: Generator, windows: np.ndarray, seasons: tuple[int, ...]) -> np.ndarray:
    """Make most series young, and some gappy. The last value stays."""
    draw, length = Draws(rng, *windows.shape), windows.shape[1]
    usual = draw.size(max(10, 1.5 * min(seasons, default=1)), 2 * length)
    known = np.where(draw.some(0.12), draw.size(1, length / 4), usual)
    ages = np.arange(length)[::-1]
    outage = np.abs(ages - draw.size(2, length)) < draw.size(1, length / 8, 0.05)
    hidden = (ages >= known.astype(int)) | draw.events(draw.size(0.01, 0.5, 0.1)) | outage
    return np.where(hidden & (ages > 0), np.nan, windows)
