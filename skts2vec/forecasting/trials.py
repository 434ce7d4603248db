"""Forecasts of the late part of each series, which judge what was learnt from the rest."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from skts2vec.data.spans import spread_evenly
from skts2vec.forecasting.features import Features
from skts2vec.forecasting.linear import band_edges
from skts2vec.forecasting.model import Blend, ForecastModel
from skts2vec.forecasting.network import LEVELS, MEDIAN
from skts2vec.forecasting.windows import Corpus, batches, draw_steps

MOST_TRIALS, TRIALS_A_SERIES, MOST_VALUES, STEPS_A_TRIAL = 4096, 256, 2**22, 24
SHARES = np.linspace(0, 1, 7)
# The series of a panel share their booms and slumps, so even many trials are worth few.
MOST_EVIDENCE = 60
PRIOR_TRIALS = 10  # independent errors that the network's own intervals are worth
ERRORS = -10, 10  # in interval widths: a flat series that wakes up must not decide alone
LOW, HIGH, COVERAGE = 1, -2, 0.9  # the places in `LEVELS` of the interval that is calibrated


@dataclass(frozen=True)
class Trials:
    corpus: Corpus
    n_origins: int  # that there were to choose from
    origins: np.ndarray
    steps: np.ndarray  # (origins, steps)
    features: Features

    @classmethod
    def draw(
        cls,
        model: ForecastModel,
        corpus: Corpus,
        origins: np.ndarray,
        horizon: int,
        rng: np.random.Generator,
    ) -> Self:
        most = min(MOST_TRIALS, TRIALS_A_SERIES * len(corpus.spreads), MOST_VALUES // model.window)
        chosen = spread_evenly(origins, most)
        steps = draw_steps(np.minimum(corpus.after[chosen], horizon), STEPS_A_TRIAL, rng)
        return cls(corpus, len(origins), chosen, steps, model.describe_at(corpus, chosen, steps))

    def trust_in(self, move: np.ndarray, model: ForecastModel) -> float:
        """Give the share of a move in the network's weights that is worth making."""
        actual, losses = self.corpus.read(self.origins, self.steps)[..., None], []
        widths = _widths(model.network_quantiles(self.features), self.features)[..., None]
        for share in SHARES.tolist():
            moved = replace(model, weights=model.weights + share * move)
            errors = ((actual - moved.network_quantiles(self.features)) / widths).clip(*ERRORS)
            losses.append(np.nansum(errors * (LEVELS - (errors < 0))))
        return _expected_share(np.array(losses), MOST_EVIDENCE)

    def blend(self, model: ForecastModel, lags_alone: bool) -> Blend:
        """For each band of steps, weigh the two paths, and make the interval cover its share."""
        quantiles = model.network_quantiles(self.features)
        median, widths = quantiles[..., MEDIAN], _widths(quantiles, self.features)
        errors = (self.corpus.read(self.origins, self.steps) - median) / widths
        pulls = self._pulls(model, median) / widths
        above = ((quantiles[..., HIGH] - median) / widths).clip(1e-3, 1 - 1e-3)
        bands = []
        for near, far in pairwise(band_edges(int(self.steps.max()))):
            own = (self.steps > near) & (self.steps <= far) & ~np.isnan(errors)
            middle, share, widening = np.sqrt((near + 1) * far), 1.0 if lags_alone else 0.5, 1.0
            if own.any():
                n_trials = self.n_origins / middle  # neighbouring origins share their errors
                if not lags_alone:
                    losses = np.abs((errors[own] - SHARES[:, None] * pulls[own]).clip(*ERRORS)).sum(
                        1
                    )
                    share = _expected_share(losses, min(n_trials / 3, MOST_EVIDENCE))
                widening = _widening((errors - share * pulls)[own], above[own], n_trials)
            bands.append((middle, share, widening))
        return Blend(*np.array(bands).T.copy())

    def _pulls(self, model: ForecastModel, medians: np.ndarray) -> np.ndarray:
        parts = []
        for rows in batches(len(self.origins), model.window + int(self.steps.max())):
            windows = self.corpus.windows(self.origins[rows], model.window)
            parts.append(model.pulls(windows, self.steps[rows], medians[rows]))
        return np.concatenate(parts)


def _widths(quantiles: np.ndarray, features: Features) -> np.ndarray:
    return np.maximum(quantiles[..., HIGH] - quantiles[..., LOW], 1e-3 * features.scale)


def _expected_share(losses: np.ndarray, evidence: float) -> float:
    """Give the posterior mean of `SHARES`: a half if their losses say little, not the best one."""
    odds = ((losses.min() + 1e-30) / (losses + 1e-30)) ** evidence
    return float(SHARES @ odds / odds.sum())


def _widening(errors: np.ndarray, above: np.ndarray, n_trials: float) -> float:
    """Errors are in widths of their interval, of which the share `above` is above the median."""
    needed = np.quantile(np.maximum(errors / above, errors / (above - 1)), COVERAGE)
    return float(np.clip(needed, 0.05, 20) ** (n_trials / (n_trials + PRIOR_TRIALS)))
