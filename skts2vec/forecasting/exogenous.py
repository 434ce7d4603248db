"""The same-step linear effect of exogenous variables, taken out before forecasting."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import RidgeCV

from skts2vec.forecasting.direct import fill_forward

PENALTIES = np.logspace(-6, 3, 10)  # for each row


@dataclass
class ExogenousEffect:
    centre: np.ndarray  # (variables,)
    coef: np.ndarray  # (variables, channels)

    @classmethod
    def fit(cls, y: np.ndarray, X: np.ndarray) -> "ExogenousEffect":
        """Regress changes on changes: levels that merely trend together explain nothing."""
        X, coef = _filled(X), np.zeros((X.shape[1], y.shape[1]))
        steps = np.diff(X, axis=0)
        spread = steps.std(0) if len(steps) else np.zeros(X.shape[1])
        moving = spread > 1e-12 * np.abs(X).max(0)
        for channel, changes in enumerate(np.diff(y, axis=0).T):
            known = ~np.isnan(changes)
            if moving.any() and known.sum() > 2:
                ridge = RidgeCV(PENALTIES * known.sum())
                ridge.fit(steps[known][:, moving] / spread[moving], changes[known])
                coef[moving, channel] = ridge.coef_ / spread[moving]
        return cls(X.mean(0), coef)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return (_filled(X) - self.centre) @ self.coef


def _filled(X: np.ndarray) -> np.ndarray:
    return np.nan_to_num([fill_forward(column) for column in X.T]).T.reshape(X.shape)
