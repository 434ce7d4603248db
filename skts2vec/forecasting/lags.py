"""The path beside the network: a regression from a window's lags straight to the next steps."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from skts2vec.data.records import record
from skts2vec.data.spans import spread_evenly
from skts2vec.forecasting.embedding import Embedding
from skts2vec.forecasting.linear import fit_linear
from skts2vec.forecasting.windows import Corpus, batches, centre_and_scale, held

MOST_LAGS = 512
MOST_ROWS, MOST_REGRESSOR_ROWS, MOST_VALUES = 2**16, 2**14, 2**26
EARLY_FOLDS = 3
SHORTEST_FOR_RIDGE, FEWEST_RIDGE_ROWS = 192, 12  # less is left to the network
SHORTEST_FILL = 24  # gaps are filled in strides of whole seasons, at least this long
LARGEST_TARGET = 100  # in a window's scales


@record("lag_regression")
class LagRegression:
    n_lags: int
    horizon: int
    period: int  # gaps are filled from so many steps before
    is_ridge: bool  # which reads no embedding
    head: Any = None  # a `LinearMap`, or the user's regressor

    def forecast(
        self, windows: np.ndarray, n_steps: int, embedding: Embedding | None
    ) -> np.ndarray:
        """Past its horizon, it feeds its forecasts back."""
        parts = []
        for _ in range(0, n_steps, self.horizon):
            X, centre, scale = self._design(windows, embedding)
            parts.append(centre + scale * np.reshape(self.head.predict(X), (len(X), -1)))
            windows = np.hstack([windows, parts[-1]])[:, -windows.shape[1] :]
        return np.hstack(parts)[:, :n_steps]

    def readiness(self, windows: np.ndarray) -> np.ndarray:
        """Give a column from 0 to 1: ridge has no say in a series that lacks most of its lags."""
        seen = 1 - np.isnan(windows[:, -self.n_lags :]).mean(1, keepdims=True)
        return np.interp(seen, [0.5, 0.9], [0, 1]) if self.is_ridge else np.ones_like(seen)

    def rows(
        self, corpus: Corpus, origins: np.ndarray, window: int, embedding: Embedding | None
    ) -> list[np.ndarray]:
        """Give the inputs, targets and scales of the windows at some origins."""
        known = np.flatnonzero(~np.isnan(corpus.values))
        filled = np.interp(np.arange(len(corpus.values)), known, corpus.values[known])
        parts, length = [], self.n_lags if self.is_ridge else max(window, self.n_lags)
        for rows in batches(len(origins), length + self.horizon):
            X, centre, scale = self._design(corpus.windows(origins[rows], length), embedding)
            Y = (filled[origins[rows, None] + np.arange(1, self.horizon + 1)] - centre) / scale
            parts.append((X, Y.clip(-LARGEST_TARGET, LARGEST_TARGET).astype(np.float32), scale))
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    def _design(
        self, windows: np.ndarray, embedding: Embedding | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give `[lags, embedding]`, and the centre and scale of the lags."""
        lags = _filled(windows[:, -self.n_lags :], self.period)
        centre, scale = centre_and_scale(lags)
        embedded = [] if embedding is None or self.is_ridge else [embedding(windows)]
        return np.hstack([(lags - centre) / scale, *embedded], dtype=np.float32), centre, scale


def fit_lag_regressions(
    corpus: Corpus,
    late: np.ndarray,
    horizon: int,
    seasons: tuple[int, ...],
    window: int,
    regressor: Any,
    embedding: Embedding | None,
) -> tuple[LagRegression, LagRegression] | tuple[None, None]:
    """Give a fit that has seen no `late` place, and a fit to everything."""
    third = max(1, corpus.typical_length // 3)
    n_lags, horizon, is_ridge = min(MOST_LAGS, third), min(horizon, third), regressor is None
    season = min(seasons, default=n_lags)
    plan = LagRegression(n_lags, horizon, season * -(-SHORTEST_FILL // season), is_ridge)
    origins = corpus.origins
    origins = origins[(corpus.before[origins] >= n_lags - 1) & (corpus.after[origins] >= horizon)]
    most = min(MOST_ROWS if is_ridge else MOST_REGRESSOR_ROWS, MOST_VALUES // (n_lags + horizon))
    origins = spread_evenly(origins, most)
    early = ~late[origins + horizon]
    if is_ridge and (corpus.typical_length < SHORTEST_FOR_RIDGE or early.sum() < FEWEST_RIDGE_ROWS):
        return None, None
    if early.sum() < 2:
        raise ValueError(
            "y is too short to train a regressor on. Leave `regressor` at None, which needs no "
            "more than one value."
        )
    X, Y, scales = plan.rows(corpus, origins, window, embedding)
    if is_ridge:
        # A calm window's errors count for less than a wild one's, as they do for the user.
        weights = scales / (corpus.spreads[corpus.owner[origins], None] + 0.01 * scales)
        X *= weights
        Y *= weights
        first, final = fit_linear(X, Y, _folds(corpus, origins, early))
    else:
        first, final = _fitted(regressor, X[early], Y[early]), _fitted(regressor, X, Y)
    return replace(plan, head=first), replace(plan, head=final)


def _filled(lags: np.ndarray, period: int) -> np.ndarray:
    """Bridge each gap with the shape of the cycle before, or else with the last value."""
    filled = held(lags)
    if filled is not lags:
        for start in range(period, lags.shape[1], period):
            now, before = slice(start, start + period), slice(start - period, start)
            shape = filled[:, before][:, : lags[:, now].shape[1]]
            lead = filled[:, [start - 1]] - filled[:, [max(0, start - period - 1)]]
            filled[:, now] = shape + held(np.hstack([lead, lags[:, now] - shape]))[:, 1:]
    return filled


def _folds(corpus: Corpus, origins: np.ndarray, early: np.ndarray) -> np.ndarray:
    age = corpus.before[origins] / (corpus.before[origins] + corpus.after[origins])
    edges = np.quantile(age[early], np.arange(1, EARLY_FOLDS) / EARLY_FOLDS)
    return np.where(early, np.searchsorted(edges, age), EARLY_FOLDS)


def _fitted(regressor: Any, X: np.ndarray, Y: np.ndarray) -> Any:
    if Y.shape[1] == 1:
        Y = Y[:, 0]
    elif not get_tags(regressor).target_tags.multi_output:
        regressor = MultiOutputRegressor(regressor)
    return clone(regressor).fit(X, Y)
