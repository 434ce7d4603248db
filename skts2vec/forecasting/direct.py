"""Direct multi-step forecasts of univariate series, from their lags and their embedding."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import clone

from skts2vec.core.limits import require_memory
from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans, enumerate_repeats
from skts2vec.forecasting.bands import Band, band_edges
from skts2vec.forecasting.ridge import Rows

LONGEST_WINDOW = 512
FEWEST_STEPS = 6
MOST_ROWS, SAMPLE_RUN = 2**16, 64
N_FOLDS = 4


class Prepared(NamedTuple):
    """One standardised series."""

    observed: np.ndarray
    filled: np.ndarray  # gaps hold the last value; a window's length of lead-in comes first
    level: np.ndarray  # the mean of the window that ends at each step
    deviation: np.ndarray  # what the encoder sees, so that its embedding is free of the level


class DirectForecaster:
    """Fitted on construction. All series share one encoder."""

    def __init__(
        self,
        series: list[np.ndarray],
        horizon: int | None,
        fit_transformer: Any,
        regressor: Any,
        random_state: Any,
    ) -> None:
        counts = np.array([np.count_nonzero(~np.isnan(values)) for values in series])
        length = int(np.median(counts))
        if length < FEWEST_STEPS or counts.min() == 0:
            raise ValueError(
                f"y is too short to forecast: its series need {FEWEST_STEPS} values and none may "
                f"be empty, but the median has {length} and the shortest {counts.min()}."
            )
        self.window = min(LONGEST_WINDOW, length // 3)
        self.horizon = min(horizon or self.window, length // 3)
        self.means = np.array([np.nanmean(values) for values in series])
        spreads = np.array([np.nanstd(values) for values in series])
        self.flat = spreads <= 1e-14 * np.abs(self.means)
        self.scales = np.where(self.flat, np.maximum(np.abs(self.means), 1.0), spreads)

        prepared = self._prepare(series)
        self.transformer = None
        if fit_transformer is not None:
            self.transformer = fit_transformer([p.deviation for p in prepared])
        if regressor is not None and random_state is not None:
            seeds = [name for name in regressor.get_params() if name.endswith("random_state")]
            regressor = clone(regressor).set_params(**dict.fromkeys(seeds, random_state))
        sizes = np.array([len(values) for values in series])
        first = np.array([p.observed.argmax() for p in prepared]) + self.window - 1
        origins = Spans(np.arange(len(series)), first, np.maximum(first, sizes - 1))
        self.bands = self._fit_bands(prepared, origins.sample(MOST_ROWS, SAMPLE_RUN), regressor)

    def forecast(self, series: list[np.ndarray], horizon: int) -> np.ndarray:
        """Give `(series, horizon)` from each one's end. Past the fitted horizon, it feeds back."""
        require_memory(2 * len(series) * horizon, f"A forecast of {horizon:,} steps", "Shorten fh.")
        memory = self.window + (self.transformer.fitted_model().history if self.transformer else 0)
        parts = []
        for _ in range(0, horizon, self.horizon):
            series = [_recent(values, memory) for values in series]
            ends = np.array([len(values) for values in series])
            parts.append(self.forecast_from(series, Spans(np.arange(len(series)), ends - 1, ends)))
            series = [np.concatenate(pair) for pair in zip(series, parts[-1], strict=True)]
        return np.hstack(parts)[:, :horizon]

    def forecast_from(self, series: list[np.ndarray], origins: Spans) -> np.ndarray:
        """Give the fitted horizons that follow each step of `origins`, one row a step."""
        X, level, number, _ = self._design(self._prepare(series), origins)
        X[:, self.window :] -= self.embedding_mean
        scaled = np.hstack([band.head.predict(X, number) for band in self.bands])
        scaled = np.where(self.flat[number, None], X[:, self.window - 1, None], scaled)
        return (scaled + level[:, None]) * self.scales[number, None] + self.means[number, None]

    def half_widths(self, coverage: float, horizon: int) -> np.ndarray:
        """Give `(series, horizon)`. Past the fitted horizon they grow as a random walk's do."""
        widths = np.hstack([band.half_widths(coverage) for band in self.bands])
        steps = np.arange(1, horizon + 1)
        growth = np.sqrt(np.maximum(steps / self.horizon, 1))
        scales = np.where(self.flat, 0, self.scales)
        return widths[:, np.minimum(steps, self.horizon) - 1] * growth * scales[:, None]

    def _prepare(self, series: list[np.ndarray]) -> list[Prepared]:
        prepared = []
        for raw, mean, scale in zip(series, self.means, self.scales, strict=True):
            values = (raw - mean) / scale
            observed = ~np.isnan(values)
            filled = np.pad(np.nan_to_num(fill_forward(values)), (self.window - 1, 0), "edge")
            sums = np.cumsum(np.append(0, filled))
            level = (sums[self.window :] - sums[: -self.window]) / self.window
            prepared.append(Prepared(observed, filled, level, values - level))
        return prepared

    def _design(
        self, prepared: list[Prepared], origins: Spans
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Give each origin's `[lags, embedding]`, level, series and time."""
        owner, rank = enumerate_repeats(origins.lengths)
        featurizer = self.transformer.fitted_model() if self.transformer else None
        X = np.empty(
            (len(owner), self.window + (featurizer.width if featurizer else 0)), np.float32
        )
        level = np.empty(len(owner))
        first_rows = np.cumsum(origins.lengths) - origins.lengths
        for number, start, stop, row in zip(
            origins.series, origins.start, origins.stop, first_rows, strict=True
        ):
            own, rows = prepared[number], slice(row, row + stop - start)
            level[rows] = own.level[start:stop]
            lags = sliding_window_view(own.filled, self.window)[start:stop]
            X[rows, : self.window] = lags - level[rows, None]
        if featurizer:
            # Each span becomes a series of its own, so that a chunk's number names its span.
            panel = Panel.of([prepared[number].deviation[:, None] for number in origins.series])
            spans = Spans(np.arange(len(origins)), origins.start, origins.stop)
            for span, start, features in featurizer.causal_chunks(panel, spans):
                row = first_rows[span] + start - origins.start[span]
                X[row : row + len(features), self.window :] = features[:, 0]
        return X, level, origins.series[owner], origins.start[owner] + rank

    def _fit_bands(self, prepared: list[Prepared], origins: Spans, regressor: Any) -> list[Band]:
        X, level, number, time = self._design(prepared, origins)
        self.embedding_mean = X[:, self.window :].mean(0)
        X[:, self.window :] -= self.embedding_mean

        sizes = np.array([len(p.observed) for p in prepared])
        place, room = (np.cumsum(sizes) - sizes)[number] + time, sizes[number] - 1 - time
        seen = np.concatenate([p.observed for p in prepared])
        targets = np.concatenate([_interpolated(p) for p in prepared])
        n_seen = np.cumsum(seen)
        by_time = np.argsort(-room, kind="stable")

        bands: list[Band] = []
        for near, far in pairwise(band_edges(self.horizon)):
            rows = by_time[(room[by_time] >= far) & seen[place[by_time]]]
            rows = rows[2 * (n_seen[place[rows] + far] - n_seen[place[rows] + near]) >= far - near]
            if len(rows) < 2:
                if not bands:
                    raise ValueError(
                        "y has too few consecutive values. Resample it to a longer step."
                    )
                self.horizon = near
                break
            Y = sliding_window_view(targets, far - near)[place[rows] + near + 1]
            Y = np.subtract(Y, level[rows, None], out=Y).astype(np.float32)
            fold = np.arange(len(rows)) * min(N_FOLDS, len(rows)) // len(rows)
            bands.append(
                Band.fit(
                    Rows(X[rows], Y, number[rows], fold, far), regressor, self.window, len(prepared)
                )
            )
        return bands


def fill_forward(values: np.ndarray) -> np.ndarray:
    """Fill gaps with the last value before them, and a leading gap with the first value."""
    observed = ~np.isnan(values)
    return values[
        np.maximum.accumulate(np.where(observed, np.arange(len(values)), observed.argmax()))
    ]


def _recent(values: np.ndarray, steps: int) -> np.ndarray:
    """Keep the last `steps`, and back to the value that fills a gap at their start."""
    earlier = np.flatnonzero(~np.isnan(values[: max(0, len(values) - steps)]))
    return values[earlier[-1] :] if len(earlier) else values


def _interpolated(series: Prepared) -> np.ndarray:
    known = np.flatnonzero(series.observed)
    return np.interp(np.arange(len(series.level)), known, (series.deviation + series.level)[known])
