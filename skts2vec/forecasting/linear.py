"""Ridge regression from lags to each later step, with penalties chosen on blocks of time."""

from itertools import pairwise, product

import numpy as np

from skts2vec.data.records import record

PENALTIES = 1e3, 10.0, 1.0, 1e-1, 1e-2, 1e-3, 1e-5, 1e-7  # over a lag's mean sum of squares
NEWEST_LAG_PENALTY = 1 / 60  # of the oldest's: recent values deserve more freedom
SEARCHED_STEPS = 16  # of each band
CHUNK_ROWS = 4096


@record("linear_map")
class LinearMap:
    coef: np.ndarray  # (lags, steps)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef


def band_edges(horizon: int) -> list[int]:
    """Split steps into bands, each four times as long as the last: far ones behave differently."""
    edges = [0]
    while edges[-1] < horizon:
        edges.append(min(horizon, max(4, 4 * edges[-1])))
    return edges


def fit_linear(X: np.ndarray, Y: np.ndarray, fold: np.ndarray) -> tuple[LinearMap, LinearMap]:
    """Give the fit to all folds but the last, and the fit to all."""
    n_lags = X.shape[1]
    freedom = np.linspace(1, NEWEST_LAG_PENALTY, n_lags) ** -0.5
    folds = np.stack([_products(X, Y, np.flatnonzero(fold == n), freedom) for n in np.unique(fold)])
    total = folds.sum(0)
    solvers = [_Solver(total - own, freedom) for own in folds]
    early, final = solvers[-1], _Solver(total, freedom)

    bands = []
    for near, far in pairwise(band_edges(Y.shape[1])):
        searched = np.arange(near, far, -((near - far) // SEARCHED_STEPS))
        errors = {
            choice: sum(
                _error(own, solver.solve(searched, *choice), searched)
                for own, solver in zip(folds, solvers, strict=True)
            )
            for choice in product(PENALTIES, (True, False))
        }
        best = min(errors, key=errors.__getitem__)
        bands.append([solver.solve(np.arange(near, far), *best) for solver in (early, final)])
    coefs = (np.concatenate(bands, 2) * freedom[:, None]).astype(np.float32)
    return LinearMap(coefs[0]), LinearMap(coefs[1])


class _Solver:
    """One eigendecomposition serves every penalty and step."""

    def __init__(self, products: np.ndarray, freedom: np.ndarray) -> None:
        self.xx, self.xy = np.hsplit(products, [len(freedom)])
        self.values, self.vectors = np.linalg.eigh(self.xx)
        self.unit = max(np.mean(self.xx.diagonal() / freedom**2), 1e-3) / np.mean(freedom**-2)
        self.last_value = np.eye(len(freedom))[:, -1:] / freedom[-1]

    def solve(self, steps: np.ndarray, penalty: float, persists: bool) -> np.ndarray:
        """Shrink toward the last value if it `persists`, and else toward the window's mean."""
        prior = persists * self.last_value
        rotated = self.vectors.T @ (self.xy[:, steps] - self.xx @ prior)
        return prior + self.vectors @ (rotated / (self.values[:, None] + penalty * self.unit))


def _products(X: np.ndarray, Y: np.ndarray, rows: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Give `X'[X, Y]`, all that ridge regression needs to know about some rows."""
    total = np.zeros((X.shape[1], X.shape[1] + Y.shape[1]))
    for part in np.array_split(rows, len(rows) // CHUNK_ROWS + 1):
        x = X[part] * freedom
        total += np.hstack([x.T @ x, x.T @ Y[part]])
    return total


def _error(products: np.ndarray, coef: np.ndarray, steps: np.ndarray) -> float:
    """Give the squared error, less that of predicting 0."""
    xx, xy = np.hsplit(products, [len(coef)])
    return float((coef * (xx @ coef - 2 * xy[:, steps])).sum())
