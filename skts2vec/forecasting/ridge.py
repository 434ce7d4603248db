"""Ridge regression on `[lags, embedding]`, with penalties chosen on blocks of time."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Relative to the mean sum of squares of a block's columns.
LAG_PENALTIES = 1e3, 10.0, 1.0, 1e-1, 1e-2, 1e-3, 1e-5, 1e-8
EMBEDDING_PENALTIES = 10.0, 1.0, 1e-1, 1e-2
SERIES_PENALTIES = 10.0, 1.0, 1e-1
NEWEST_LAG_PENALTY = 1 / 60  # of the oldest's: recent values deserve more freedom
MOST_OWN_FITS = 16
SEARCHED_HORIZONS = 16
CHUNK_ROWS = 4096


class Rows(NamedTuple):
    """Training rows, in time order."""

    X: np.ndarray
    Y: np.ndarray
    series: np.ndarray
    fold: np.ndarray  # blocks of time, numbered from 0
    reach: int  # the furthest horizon in Y


@dataclass
class RidgeHead:
    coef: np.ndarray  # (1 or series, columns used, horizons): the lags come first

    def predict(self, X: np.ndarray, series: np.ndarray) -> np.ndarray:
        X = X[:, : self.coef.shape[1]]
        if len(self.coef) == 1:
            return X @ self.coef[0]
        out = np.empty((len(X), self.coef.shape[2]))
        for number, coef in enumerate(self.coef):
            out[series == number] = X[series == number] @ coef
        return out


class Penalty(NamedTuple):
    lags: float
    persist: bool  # shrink toward the last value, not toward the window's mean
    embedding: float | None = None  # None leaves the embedding out
    series: float | None = None  # pulls each series' own fit to the shared one; None shares it


@dataclass
class Products:
    """All that ridge regression needs to know about each group of rows."""

    xx: np.ndarray  # (groups, columns, columns)
    xy: np.ndarray  # (groups, columns, horizons)

    @classmethod
    def of(cls, rows: Rows, chosen: np.ndarray, group: np.ndarray, n_groups: int) -> "Products":
        n_columns, n_horizons = rows.X.shape[1], rows.Y.shape[1]
        xx, xy = (
            np.zeros((n_groups, n_columns, n_columns)),
            np.zeros((n_groups, n_columns, n_horizons)),
        )
        for number in range(n_groups):
            members = np.flatnonzero(chosen & (group == number))
            for start in range(0, len(members), CHUNK_ROWS):
                part = members[start : start + CHUNK_ROWS]
                x = rows.X[part].astype(np.float64)
                xx[number] += x.T @ x
                xy[number] += x.T @ rows.Y[part]
        return cls(xx, xy)

    def __sub__(self, other: "Products") -> "Products":
        return Products(self.xx - other.xx, self.xy - other.xy)

    def pooled(self) -> "Products":
        return Products(self.xx.sum(0, keepdims=True), self.xy.sum(0, keepdims=True))

    def gain(self, coef: np.ndarray) -> float:
        """Give how much `coef` lowers the squared error of predicting 0."""
        used = slice(coef.shape[1])
        return float((coef * (2 * self.xy[:, used] - self.xx[:, used, used] @ coef)).sum())

    def solve(self, n_lags: int, penalty: Penalty) -> np.ndarray:
        used = slice(n_lags if penalty.embedding is None else None)
        xx, xy = self.xx[:, used, used], self.xy[:, used]
        prior = np.zeros(xy.shape[1:])
        prior[n_lags - 1] = penalty.persist
        shared = _ridge(xx.sum(0), xy.sum(0), prior, n_lags, penalty.lags, penalty.embedding)
        if penalty.series is None:
            return shared[None]
        embedding = max(penalty.series, penalty.embedding or 0)
        own = zip(xx, xy, strict=True)
        return np.stack([_ridge(a, b, shared, n_lags, penalty.series, embedding) for a, b in own])


def fit_ridge(rows: Rows, n_lags: int, n_series: int) -> tuple[RidgeHead, RidgeHead]:
    """Give the fit to all folds but the last, and the fit to all."""
    counts = np.bincount(rows.series, minlength=n_series)
    n_groups = n_series if n_series <= MOST_OWN_FITS and counts.min() >= n_lags else 1
    folds = [
        Products.of(rows, rows.fold == fold, rows.series % n_groups, n_groups)
        for fold in range(rows.fold[-1] + 1)
    ]
    total = Products(np.sum([f.xx for f in folds], 0), np.sum([f.xy for f in folds], 0))
    penalty = _choose_penalty(rows, folds, total, n_lags)
    early, final = (p.solve(n_lags, penalty) for p in (total - folds[-1], total))
    return RidgeHead(early.astype(np.float32)), RidgeHead(final.astype(np.float32))


def _choose_penalty(rows: Rows, folds: list[Products], total: Products, n_lags: int) -> Penalty:
    """Start from lags alone; add the embedding, then each series' own fit, where they win."""
    horizons = slice(None, None, -(-rows.Y.shape[1] // SEARCHED_HORIZONS))
    baseline = np.bincount(rows.fold, np.square(rows.Y[:, horizons], dtype=np.float64).sum(1))
    total, *folds = (Products(p.xx, p.xy[..., horizons]) for p in (total, *folds))

    def best(penalties: Iterable[Penalty], pooled: bool) -> tuple[np.ndarray, Penalty]:
        errors = {penalty: baseline.copy() for penalty in penalties}
        for number, fold in enumerate(folds):
            rest, held = total - fold, fold
            if pooled:
                rest, held = rest.pooled(), held.pooled()
            for penalty, by_fold in errors.items():
                by_fold[number] -= held.gain(rest.solve(n_lags, penalty))
        winner = min(errors, key=lambda penalty: errors[penalty].sum())
        return errors[winner], winner

    errors, chosen = best((Penalty(p, last) for p in LAG_PENALTIES for last in (True, False)), True)
    # Neighbouring rows share their targets, so this counts the rows that say something new.
    if 0 < rows.X.shape[1] - n_lags <= len(rows.X) / rows.reach:
        lower, larger = best((chosen._replace(embedding=p) for p in EMBEDDING_PENALTIES), True)
        if _clearly_lower(lower, errors):
            errors, chosen = lower, larger
    if len(total.xx) > 1:
        lower, larger = best((chosen._replace(series=p) for p in SERIES_PENALTIES), False)
        if _clearly_lower(lower, errors):
            chosen = larger
    return chosen


def _clearly_lower(errors: np.ndarray, others: np.ndarray) -> bool:
    """A larger model must gain more than the standard error of its gain over the folds."""
    gains = others - errors
    return bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))


def _ridge(
    xx: np.ndarray,
    xy: np.ndarray,
    prior: np.ndarray,
    n_lags: int,
    lags: float,
    embedding: float | None,
) -> np.ndarray:
    matrix = xx.copy()
    diagonal = np.einsum("ii->i", matrix)
    by_age = np.linspace(1, NEWEST_LAG_PENALTY, n_lags)
    # The floor serves flat series, whose columns hold nothing but rounding.
    diagonal[:n_lags] += lags * max(diagonal[:n_lags].mean(), 1e-3) * by_age / by_age.mean()
    if len(matrix) > n_lags and embedding is not None:
        diagonal[n_lags:] += embedding * max(diagonal[n_lags:].mean(), 1e-3)
    # SciPy's Cholesky is slower here: it brings a second pool of BLAS threads, which competes.
    return prior + np.linalg.solve(matrix, xy - xx @ prior)
