"""A band of horizons: its regression, and the errors that it made on held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from skts2vec.forecasting.ridge import RidgeHead, Rows, fit_ridge

COVERAGES = np.linspace(0, 1, 201)
SHRINKAGE_ROWS = 10  # a series' own error size is mixed with this many rows of everyone's


@dataclass
class RegressorHead:
    regressor: Any

    def predict(self, X: np.ndarray, series: np.ndarray) -> np.ndarray:
        return np.reshape(self.regressor.predict(X), (len(X), -1))


@dataclass
class Band:
    head: RidgeHead | RegressorHead
    error_sizes: np.ndarray  # (series,)
    error_quantiles: np.ndarray  # (COVERAGES, horizons): of absolute errors over their size

    @classmethod
    def fit(cls, rows: Rows, regressor: Any, n_lags: int, n_series: int) -> "Band":
        late = rows.fold == rows.fold[-1]
        early: RidgeHead | RegressorHead
        final: RidgeHead | RegressorHead
        if regressor is None:
            early, final = fit_ridge(rows, n_lags, n_series)
        else:
            early = _fit_regressor(regressor, rows.X[~late], rows.Y[~late])
            final = _fit_regressor(regressor, rows.X, rows.Y)

        series = rows.series[late]
        errors = np.abs(rows.Y[late] - early.predict(rows.X[late], series))
        sums = np.bincount(series, errors.mean(1), n_series) + SHRINKAGE_ROWS * errors.mean()
        sizes = sums / (np.bincount(series, minlength=n_series) + SHRINKAGE_ROWS) + 1e-12
        # Weibull's positions give the stated coverage even with few held-out rows.
        quantiles = np.quantile(errors / sizes[series, None], COVERAGES, axis=0, method="weibull")
        return cls(final, sizes, quantiles)

    def half_widths(self, coverage: float) -> np.ndarray:
        """Give `(series, horizons)`."""
        relative = [np.interp(coverage, COVERAGES, column) for column in self.error_quantiles.T]
        return np.outer(self.error_sizes, relative)


def band_edges(horizon: int) -> list[int]:
    """Split horizons into bands four times as long each: far ones need stronger penalties."""
    edges = [0]
    while edges[-1] < horizon:
        edges.append(min(horizon, max(4, 4 * edges[-1])))
    return edges


def _fit_regressor(regressor: Any, X: np.ndarray, Y: np.ndarray) -> RegressorHead:
    if Y.shape[1] == 1:
        Y = Y[:, 0]
    elif not get_tags(regressor).target_tags.multi_output:
        regressor = MultiOutputRegressor(regressor)
    return RegressorHead(clone(regressor).fit(X, Y))
