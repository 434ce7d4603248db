"""The fitted quantile model of a panel. It keeps no series: each forecast reads a window."""

import numpy as np
import torch

from skts2vec.data.records import record
from skts2vec.forecasting.embedding import Embedding
from skts2vec.forecasting.features import Features, describe, window_length
from skts2vec.forecasting.lags import MOST_LAGS, LagRegression
from skts2vec.forecasting.network import LEVELS, MEDIAN, Network
from skts2vec.forecasting.spikes import without_spikes
from skts2vec.forecasting.windows import Corpus, batches
from skts2vec.model.devices import full_precision, resolve_device


@record("forecast_blend")
class Blend:
    """What held-out errors said at some `steps`. Other steps are interpolated."""

    steps: np.ndarray
    shares: np.ndarray  # of the lag regression in the median
    widenings: np.ndarray  # of the network's intervals

    def __call__(self, quantiles: np.ndarray, pulls: np.ndarray) -> np.ndarray:
        steps = np.log(np.arange(1, quantiles.shape[1] + 1))
        share, widening = (
            np.interp(steps, np.log(self.steps), known)[:, None]
            for known in (self.shares, self.widenings)
        )
        median = quantiles[..., MEDIAN, None]
        return median + share * pulls[..., None] + widening * (quantiles - median)


@record("forecast_model")
class ForecastModel:
    seasons: tuple[int, ...]
    weights: np.ndarray  # of the network
    usual_size: float  # of the panel's values, for a new series that has only zeros
    embedding: Embedding | None = None
    lags: LagRegression | None = None
    blend: Blend | None = None

    @property
    def window(self) -> int:
        """How many of a series' last steps a forecast reads."""
        history = 0 if self.embedding is None else self.embedding.model.history + 1
        n_lags = 0 if self.lags is None else self.lags.n_lags
        return max(window_length(self.seasons), min(history, MOST_LAGS), n_lags)

    @property
    def device(self) -> torch.device:
        return resolve_device(self.embedding.model.options.device if self.embedding else "cpu")

    def forecast(self, series: list[np.ndarray], n_steps: int, levels: list[float]) -> np.ndarray:
        """Give `(series, steps, levels)`: quantiles of the steps that follow each series."""
        tails, gaps = zip(*map(self._tail, series), strict=True)
        out, mixing = np.empty((len(series), n_steps, len(levels))), _interpolation(levels)
        for rows in batches(len(series), self.window + 4 * (n_steps + max(gaps))):
            corpus, late = Corpus.of(list(tails[rows])), np.array(gaps[rows])
            windows = corpus.windows(np.flatnonzero(corpus.after == 0), self.window)
            quantiles = self.quantiles(windows, n_steps + late.max())
            median = quantiles[..., MEDIAN, None]  # apart, so that rounding cannot cross them
            quantiles = median + (quantiles - median) @ mixing
            out[rows] = quantiles[np.arange(len(late))[:, None], late[:, None] + np.arange(n_steps)]
        return out

    def quantiles(self, windows: np.ndarray, n_steps: int) -> np.ndarray:
        """Give `(windows, steps, LEVELS)`, for windows that end in an observed value."""
        steps = np.broadcast_to(np.arange(1, n_steps + 1), (len(windows), n_steps))
        quantiles = self.network_quantiles(self.describe(windows, steps))
        if self.blend is None:
            return quantiles
        return self.blend(quantiles, self.pulls(windows, steps, quantiles[..., MEDIAN]))

    def pulls(self, windows: np.ndarray, steps: np.ndarray, medians: np.ndarray) -> np.ndarray:
        """Give how far the lag regression would move the network's medians."""
        if self.lags is None:
            return np.zeros_like(medians)
        paths = self.lags.forecast(windows, int(steps.max()), self.embedding)
        return (np.take_along_axis(paths, steps - 1, 1) - medians) * self.lags.readiness(windows)

    def describe(self, windows: np.ndarray, steps: np.ndarray) -> Features:
        features = describe(
            windows[:, -window_length(self.seasons) :], self.seasons, steps, self.usual_size
        )
        if self.embedding is None:
            return features
        embedded = self.embedding(windows) * self.embedding.model.width**-0.5
        return features._replace(context=np.hstack([features.context, embedded]))

    def describe_at(self, corpus: Corpus, origins: np.ndarray, steps: np.ndarray) -> Features:
        parts = (
            self.describe(corpus.windows(origins[rows], self.window), steps[rows])
            for rows in batches(len(origins), self.window)
        )
        return Features(*map(np.concatenate, zip(*parts, strict=True)))

    def network_quantiles(self, features: Features) -> np.ndarray:
        device = self.device
        weights, context, steps = (
            torch.from_numpy(part).to(device) for part in (self.weights, *features[:2])
        )
        with torch.no_grad(), full_precision(device):
            scaled = Network(weights)(context, steps).cpu().numpy()
        return features.base[..., None] + features.scale[..., None] * scaled

    def _tail(self, values: np.ndarray) -> tuple[np.ndarray, int]:
        """Give the window up to the last sound value, and how many steps lie after that."""
        seen_until = _seen_until(values)
        tail = without_spikes(values[max(0, seen_until - self.window) : seen_until], self.seasons)
        sound_until = _seen_until(tail)
        return tail[:sound_until], len(values) - seen_until + len(tail) - sound_until


def _seen_until(values: np.ndarray) -> int:
    return len(values) - (int(np.isnan(values[::-1]).argmin()) if np.isnan(values[-1]) else 0)


def _interpolation(levels: list[float]) -> np.ndarray:
    """Give the matrix from `LEVELS` to `levels`. Straight lines in log odds continue the tails."""
    known, wanted = (np.log(p / (1 - p)) for p in (LEVELS, np.clip(levels, 1e-9, 1 - 1e-9)))
    left = (np.searchsorted(known, wanted) - 1).clip(0, len(known) - 2)
    share = (wanted - known[left]) / (known[left + 1] - known[left])
    identity = np.eye(len(known))
    return identity[:, left] * (1 - share) + identity[:, left + 1] * share
