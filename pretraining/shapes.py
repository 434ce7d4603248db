"""Random curves on [0, 1], and random processes: what tasks and recordings are made of."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

GRID = np.linspace(0, 1, 1024)

Process = Callable[[int, int], np.ndarray]  # (series, length) -> standardised draws


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def standard(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(-1, keepdims=True)) / (x.std(-1, keepdims=True) + 1e-9)


def coloured(
    rng: Generator, gain: Callable[[np.ndarray], np.ndarray], n: int, length: int
) -> np.ndarray:
    """Draw noise whose amplitude at each number of cycles a series is `gain`."""
    amplitude = gain(np.arange(length + 1) / 2) + 1e-9  # drawn twice as long, so as not to wrap
    phases = rng.normal(size=(n, length + 1)) + 1j * rng.normal(size=(n, length + 1))
    return standard(np.fft.irfft(amplitude * phases)[:, :length])


def smooth(rng: Generator, cycles: float, n: int, length: int) -> np.ndarray:
    return coloured(rng, lambda f: np.exp(-0.5 * (f / cycles) ** 2), n, length)


def spectrum(rng: Generator, highest: float) -> Callable[[np.ndarray], np.ndarray]:
    """Draw a low-pass, power-law or peaked gain, with detail up to `highest` cycles."""
    kind, corner = rng.integers(3), log_uniform(rng, 1.5, max(highest, 2))
    if kind == 0:
        return lambda f: np.exp(-0.5 * (f / corner) ** 2)
    if kind == 1:
        power = rng.uniform(0.1, 2)
        return lambda f: (f + corner**0.4) ** -power
    centres = [log_uniform(rng, 1.5, max(highest, 2)) for _ in range(rng.integers(1, 4))]
    peaks = [(centre, log_uniform(rng, 0.4, 0.6 + centre / 3)) for centre in centres]
    return lambda f: 0.03 / (f + 1) + sum(np.exp(-0.5 * ((f - c) / w) ** 2) for c, w in peaks)


def wander(rng: Generator, memory: float, length: int) -> np.ndarray:
    """Draw an autoregression that forgets in about `memory` steps."""
    return standard(lfilter([1], [1, -np.exp(-1 / memory)], rng.normal(size=length)))


def pulse(kind: int, u: np.ndarray) -> np.ndarray:
    """Give one of six local shapes, of width about 1 round `u = 0`."""
    u = u.clip(-50, 50)
    if kind == 0:
        return np.exp(-u * u)
    if kind == 1:
        return 1 / (1 + u * u)
    if kind == 2:
        return 2.3 * u * np.exp(-u * u)
    if kind == 3:
        return (u > 0) * np.exp(-np.abs(u))
    return 1.0 * (np.abs(u) < 1) if kind == 4 else (1 - np.abs(u)).clip(0)


def _bumps(rng: Generator) -> np.ndarray:
    return sum(
        rng.normal(0.5)
        * pulse(rng.integers(6), (GRID - rng.random()) / log_uniform(rng, 0.005, 0.2))
        for _ in range(rng.integers(1, 9))
    )


def _pieces(rng: Generator) -> np.ndarray:
    knots = np.sort(rng.random(int(log_uniform(rng, 2, 24))))
    levels = rng.normal(size=len(knots))
    if rng.random() < 0.5:
        levels = np.abs(levels) * (np.arange(len(knots)) % 2)
    if rng.random() < 0.5:
        return np.interp(GRID, knots, levels)
    return levels[np.searchsorted(knots, GRID) - 1]


def _repeats(rng: Generator) -> np.ndarray:
    phase = GRID ** log_uniform(rng, 0.8, 1.25) * log_uniform(rng, 1.5, 12) + rng.random()
    return np.interp(phase % 1, GRID, element(rng))


def _outline(rng: Generator) -> np.ndarray:
    """The radius of a closed contour: a few harmonics, often with cusps."""
    harmonics = np.arange(1, rng.integers(3, 14))[:, None]
    sizes = rng.normal(size=harmonics.shape) / harmonics ** rng.uniform(0.5, 2)
    radius = (sizes * np.sin(2 * np.pi * (harmonics * GRID + rng.random(harmonics.shape)))).sum(0)
    return np.abs(radius) * rng.choice([-1, 1]) if rng.random() < 0.4 else radius


def _noise(rng: Generator) -> np.ndarray:
    return coloured(rng, spectrum(rng, 100), 1, len(GRID))[0]


def _burst(rng: Generator) -> np.ndarray:
    return pulse(rng.integers(4), (GRID - rng.random()) / log_uniform(rng, 0.03, 0.4)) * _noise(rng)


def _saturated(rng: Generator) -> np.ndarray:
    return np.tanh(log_uniform(rng, 0.5, 6) * (element(rng) + rng.normal()))


ELEMENTS = _noise, _bumps, _pieces, _repeats, _outline, _burst, _saturated


def element(rng: Generator) -> np.ndarray:
    return standard(ELEMENTS[rng.choice(7, p=[0.22, 0.22, 0.12, 0.12, 0.17, 0.08, 0.07])](rng))


def curve(rng: Generator) -> np.ndarray:
    """Draw a standardised curve on `GRID`."""
    return standard(sum(log_uniform(rng, 0.1, 1) * element(rng) for _ in range(rng.integers(1, 4))))
