"""The path beside the network: a regression from a window's lags straight to the next steps."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from skts2vec.data.inputs import spread_evenly
from skts2vec.data.records import record
from skts2vec.forecasting.embedding import Embedding
from skts2vec.forecasting.linear import LinearMap, fit_linear
from skts2vec.forecasting.windows import Corpus, batches, centre_and_scale, held

MOST_LAGS = 512
MOST_ROWS, MOST_REGRESSOR_ROWS, MOST_VALUES = 2**16, 2**14, 2**26
SHORTEST_FOR_RIDGE = 192  # shorter series are left to the network
EARLY_FOLDS = 3


@record("lag_regression")
class LagRegression:
    head: Any  # a `LinearMap`, or the user's regressor
    n_lags: int
    horizon: int

    def forecast(
        self, windows: np.ndarray, n_steps: int, embedding: Embedding | None
    ) -> np.ndarray:
        """Past its horizon, it feeds its forecasts back."""
        parts, embedding = [], None if isinstance(self.head, LinearMap) else embedding
        for _ in range(0, n_steps, self.horizon):
            X, centre, scale = _design(windows, self.n_lags, embedding)
            parts.append(centre + scale * np.reshape(self.head.predict(X), (len(X), -1)))
            windows = np.hstack([windows, parts[-1]])[:, -windows.shape[1] :]
        return np.hstack(parts)[:, :n_steps]


def fit_lag_regressions(
    corpus: Corpus,
    late: np.ndarray,
    horizon: int,
    length: int,
    regressor: Any,
    embedding: Embedding | None,
) -> tuple[LagRegression, LagRegression] | tuple[None, None]:
    """Give a fit that has seen no `late` place, and a fit to everything."""
    third = max(1, corpus.typical_length // 3)
    n_lags, horizon = min(MOST_LAGS, third), min(horizon, third)
    origins = corpus.origins
    origins = origins[(corpus.before[origins] >= n_lags - 1) & (corpus.after[origins] >= horizon)]
    n_early = np.count_nonzero(~late[origins + horizon])
    if regressor is None:
        if corpus.typical_length < SHORTEST_FOR_RIDGE or n_early < 4 * EARLY_FOLDS:
            return None, None
        embedding, most = None, MOST_ROWS
    elif n_early < 2:
        raise ValueError(
            "y is too short to train a regressor on. Leave `regressor` at None, which needs no "
            "more than one value."
        )
    else:
        most = MOST_REGRESSOR_ROWS
    origins = spread_evenly(origins, min(most, MOST_VALUES // (n_lags + horizon)))
    X, Y, scales = _rows(corpus, origins, max(length, n_lags), n_lags, horizon, embedding)
    is_late = late[origins + horizon]
    if regressor is None:
        # A calm window's errors count for less than a wild one's, as they do for the user.
        weights = (scales / (corpus.spreads[corpus.owner[origins], None] + scales * 1e-3)).clip(
            0, 10
        )
        X *= weights
        Y *= weights
        early, final = fit_linear(X, Y, _folds(corpus, origins, is_late))
    else:
        early, final = (_fitted(regressor, X[rows], Y[rows]) for rows in (~is_late, slice(None)))
    return LagRegression(early, n_lags, horizon), LagRegression(final, n_lags, horizon)


def _design(
    windows: np.ndarray, n_lags: int, embedding: Embedding | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give `[lags, embedding]`, and the centre and scale of the lags."""
    lags = held(windows[:, -n_lags:])
    centre, scale = centre_and_scale(lags)
    parts = [(lags - centre) / scale, *([] if embedding is None else [embedding(windows)])]
    return np.hstack(parts, dtype=np.float32), centre, scale


def _rows(
    corpus: Corpus,
    origins: np.ndarray,
    length: int,
    n_lags: int,
    horizon: int,
    embedding: Embedding | None,
) -> list[np.ndarray]:
    known = np.flatnonzero(~np.isnan(corpus.values))
    filled = np.interp(np.arange(len(corpus.values)), known, corpus.values[known])
    parts, length = [], n_lags if embedding is None else length
    for rows in batches(len(origins), length + horizon):
        X, centre, scale = _design(corpus.windows(origins[rows], length), n_lags, embedding)
        Y = (filled[origins[rows, None] + np.arange(1, horizon + 1)] - centre) / scale
        parts.append((X, Y.clip(-100, 100).astype(np.float32), scale))
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def _folds(corpus: Corpus, origins: np.ndarray, is_late: np.ndarray) -> np.ndarray:
    age = corpus.before[origins] / (corpus.before[origins] + corpus.after[origins])
    edges = np.quantile(age[~is_late], np.arange(1, EARLY_FOLDS) / EARLY_FOLDS)
    return np.where(is_late, EARLY_FOLDS, np.searchsorted(edges, age))


def _fitted(regressor: Any, X: np.ndarray, Y: np.ndarray) -> Any:
    if Y.shape[1] == 1:
        Y = Y[:, 0]
    elif not get_tags(regressor).target_tags.multi_output:
        regressor = MultiOutputRegressor(regressor)
    return clone(regressor).fit(X, Y)
