"""The same-step linear effect of exogenous variables, estimated beside the level and the season."""

from typing import NamedTuple, Self

import numpy as np

from skts2vec.data.records import record
from skts2vec.forecasting.decomposition import less_phase_means
from skts2vec.forecasting.spikes import without_spikes
from skts2vec.forecasting.windows import held, usual_size

HUBER, MOST_ROUNDS = 2.5, 30  # errors past this many typical ones count for less
FEWEST_SPARE_ROWS = 3
FEWEST_TO_POOL = 3
WIDEST_PRIOR = 10.0  # in a series' sizes for a variable's whole range


class Estimate(NamedTuple):
    """What one series says: least squares as `precision @ coef = evidence`."""

    precision: np.ndarray
    evidence: np.ndarray
    noise: float


@record("exogenous_effect")
class Effect:
    """Of one instance. A variable that it never had has a NaN centre."""

    centre: np.ndarray  # (variables,)
    limits: np.ndarray  # (2, variables): nothing is known of values far outside those seen
    coef: np.ndarray  # (variables, channels)

    @classmethod
    def of(cls, X: np.ndarray, units: np.ndarray, coef: np.ndarray) -> Self:
        low, high = np.fmin.reduce(X), np.fmax.reduce(X)
        centre = [np.nan if np.isnan(x).all() else np.nanmedian(x) for x in X.T]
        return cls(np.array(centre), np.array([low - units, high + units]), coef)

    @property
    def needed(self) -> np.ndarray:
        return ~np.isnan(self.centre)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return np.nan_to_num(X.clip(*self.limits) - self.centre) @ self.coef

    def removed(self, y: np.ndarray, X: np.ndarray) -> np.ndarray:
        """Give what `y` would have been with each variable at its usual value."""
        if not self.coef.any():
            return y
        return y - self(np.column_stack([_filled(column) for column in _sound(X[: len(y)]).T]))


def fit_effects(
    ys: list[np.ndarray], Xs: list[np.ndarray], seasons: tuple[int, ...]
) -> list[Effect]:
    """Each instance has its own effect, drawn toward the panel's as far as its data is weak."""
    if not Xs[0].shape[1]:
        return [Effect(np.empty(0), np.empty((2, 0)), np.empty((0, ys[0].shape[1])))] * len(ys)
    Xs = [_sound(X[: len(y)]) for y, X in zip(ys, Xs, strict=True)]
    units = _units(Xs)
    coefs = np.zeros((len(ys), Xs[0].shape[1], ys[0].shape[1]))
    for channel in range(coefs.shape[2]):
        sizes = np.array([usual_size(y[:, channel]) for y in ys])
        estimates = [
            _estimate(y[:, channel] / size, X / unit, seasons)
            for y, X, size, unit in zip(ys, Xs, sizes, units, strict=True)
        ]
        coefs[..., channel] = _pooled(estimates) * sizes[:, None] / units
    units[np.isinf(units)] = 0
    return [Effect.of(*own) for own in zip(Xs, units, coefs, strict=True)]


def _sound(X: np.ndarray) -> np.ndarray:
    return np.column_stack([without_spikes(x, has_events=True) for x in X.T])


def _filled(x: np.ndarray) -> np.ndarray:
    """A price keeps its last value through a gap, but a promotion goes back to its usual one."""
    known = x[~np.isnan(x)]
    if len(known) in (0, len(x)):
        return x
    usual = np.median(known)
    lasts = np.abs(np.diff(known)).sum() < np.abs(known - usual).sum()
    return held(x[None])[0] if lasts else np.where(np.isnan(x), usual, x)


def _units(Xs: list[np.ndarray]) -> np.ndarray:
    """Give each variable's range in each instance, or else its usual range, or else infinity."""
    low, high = (np.array([extreme.reduce(X) for X in Xs]) for extreme in (np.fmin, np.fmax))
    moves = high - low > 1e-9 * np.abs(high)
    usual = [
        np.median(r[m]) if m.any() else np.inf for r, m in zip((high - low).T, moves.T, strict=True)
    ]
    return np.where(moves, high - low, usual)


def _estimate(y: np.ndarray, X: np.ndarray, seasons: tuple[int, ...]) -> Estimate:
    """Take the level and the season out of `y` and `X` alike, in the way that leaves least noise.

    So neither a shared trend nor a shared weekday passes for an effect.
    """
    table = np.column_stack([np.where(np.isnan(X).all(0), 0, X), y])
    table[np.isnan(table).any(1)] = np.nan
    periods = [period for period in seasons if len(y) >= 1.5 * period]
    seasonal = [table[period:] - table[:-period] for period in periods]
    rests = [np.diff(own, axis=0) for own in (table, *seasonal)] + seasonal
    for period in periods or [1]:  # each phase's mean uses up a row
        rests.append(
            less_phase_means(table.T, period).T * (len(y) / max(len(y) - period, 1)) ** 0.5
        )
    complete = (own[~np.isnan(own[:, 0])] for own in rests)
    estimates = [_robust_fit(own) for own in complete if len(own) >= FEWEST_SPARE_ROWS + 2]
    nothing = Estimate(np.zeros((X.shape[1],) * 2), np.zeros(X.shape[1]), np.inf)
    return min(estimates, key=lambda estimate: estimate.noise, default=nothing)


def _robust_fit(table: np.ndarray) -> Estimate:
    """Huber's regression of the last column on the others and a constant."""
    X, y = np.column_stack([table[:, :-1], np.ones(len(table))]), table[:, -1]
    weights, noise, ridge = np.ones(len(y)), np.inf, 1e-9 * np.eye(X.shape[1])
    for _ in range(MOST_ROUNDS):
        gram, products = (X.T * weights) @ X, (X.T * weights) @ y
        errors = np.abs(y - X @ np.linalg.solve(gram + ridge, products))
        # A spike spoils up to four rows. A season that is left in spoils more, and must show.
        kept = np.sort(errors)[: max(len(y) - 4, 3 * len(y) // 4)]
        noise, before = float(np.sqrt(np.mean(kept**2))) + 1e-9, noise
        if noise > 0.98 * before:
            break
        weights = 1 / np.maximum(errors / (HUBER * noise), 1) ** 2
    noise *= np.sqrt(len(y) / max(len(y) - X.shape[1], 0.5))
    lean = gram[:-1, -1] / gram[-1, -1]  # on the constant, which is solved for and dropped
    precision = gram[:-1, :-1] - np.outer(lean, gram[-1, :-1])
    variance = 2 * noise**2  # neighbouring rows share their noise, so each says half as much
    return Estimate(precision / variance, (products[:-1] - lean * products[-1]) / variance, noise)


def _pooled(estimates: list[Estimate]) -> np.ndarray:
    """Give `(instances, variables)` by empirical Bayes. A lone series is drawn toward no effect."""
    precision, evidence, _ = map(np.array, zip(*estimates, strict=True))
    identity = np.eye(evidence.shape[1])
    covariance = np.linalg.inv(
        precision + identity / WIDEST_PRIOR**2 + 1e-12 * precision * identity
    )
    coef, doubt = np.einsum("nij,nj->ni", covariance, evidence), np.einsum("nii->ni", covariance)
    informed = doubt < 0.5 * WIDEST_PRIOR**2
    # Weights that neither an exact series nor a hopeless one can take over.
    typical = [
        np.median(d[m]) if m.any() else 1.0 for d, m in zip(doubt.T, informed.T, strict=True)
    ]
    weights = informed / (doubt + typical)
    weights /= weights.sum(0) + 1e-300
    common = (weights * coef).sum(0) * (informed.sum(0) >= FEWEST_TO_POOL)
    # Only differences that chance does not explain are believed: the panel's, or one's own.
    squares, by_chance = (coef - common) ** 2, 1 + 3 / np.sqrt(np.maximum(informed.sum(0), 1))
    spread = (weights * (squares - by_chance * doubt)).sum(0)
    spread = np.maximum(spread.clip(1e-12), informed * (squares - 4 * doubt))
    prior = identity / spread[:, None]
    return np.linalg.solve(precision + prior, (evidence + common / spread)[..., None])[..., 0]
