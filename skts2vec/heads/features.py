"""From series to the rows that a head takes: pooled features and summaries, scaled and weighed."""

from dataclasses import replace
from typing import Self

import numpy as np

from skts2vec.core import parallel
from skts2vec.core.calibration import fit_scaler
from skts2vec.core.fitted import FittedModel, Options, Scaler
from skts2vec.core.fitting import Settings, fit_model
from skts2vec.data.inputs import Preparation
from skts2vec.data.panel import Panel
from skts2vec.data.records import record
from skts2vec.data.schema import Schema
from skts2vec.data.selection import select
from skts2vec.data.spans import spread_evenly
from skts2vec.data.survey import Survey
from skts2vec.data.views import MOST_LANES
from skts2vec.heads.examples import Examples
from skts2vec.heads.ridge import solve_exactly
from skts2vec.heads.summaries import prepare_summaries, summarise, summary_width
from skts2vec.storage.pretrained import pretrained

KEPT_CHANNELS = 16  # of more than MOST_LANES
LUCK = 3.0  # the best of C useless channels explains less than this times log(C) / series
SCREENED_SERIES, WEIGHED_SERIES = 128, 384
# A part's weight is the best part's held-out error over its own, to this power.
SHARPNESS = 4
FURTHEST = 6.0  # in training spreads: a column that hardly varied must not decide alone


@record("head_features")
class Features:
    """The pooled features of `channels` come first, then the summaries of all channels."""

    channels: np.ndarray
    summaries: Preparation
    scaler: Scaler | None = None
    factors: np.ndarray | None = None

    @classmethod
    def start(cls, panel: Panel, examples: Examples, device: str) -> Self:
        """Pick the channels to encode. `learn` does the rest."""
        n = panel.n_channels
        channels = np.arange(n) if n <= MOST_LANES else _screen(panel, examples, device)
        return cls(channels, prepare_summaries(select(panel, examples.rows)))

    @property
    def n_summaries(self) -> int:
        return summary_width(self.summaries.n_inputs)

    def raw(self, model: FittedModel, panel: Panel, n_jobs: int | None) -> np.ndarray:
        pooled = parallel.transform_series(model, select(panel, channels=self.channels), n_jobs)
        return np.hstack([pooled, summarise(self.summaries.trimmed(panel))])

    def learn(self, model: FittedModel, raw: np.ndarray, examples: Examples) -> Self:
        """Standardise the columns, and weigh each lane by how well it predicts alone."""
        summaries = raw[:, -self.n_summaries :]
        known = ~np.isnan(summaries)
        np.copyto(
            summaries, np.where(known, summaries, 0).sum(0) / known.sum(0).clip(1), where=~known
        )
        scaled = replace(self, scaler=fit_scaler(raw), factors=np.ones(raw.shape[1], np.float32))
        parts = np.r_[model.pooling.lanes(model.n_lanes), np.full(self.n_summaries, model.n_lanes)]
        few = examples.sample(WEIGHED_SERIES)
        errors = _errors(scaled.finish_(raw[few]), parts, examples[few])
        weights = (errors.min() / errors) ** SHARPNESS
        variances = (weights / weights.sum() * len(parts) / np.bincount(parts).clip(1))[parts]
        return replace(scaled, factors=np.sqrt(variances, dtype=np.float32))

    def finish_(self, raw: np.ndarray) -> np.ndarray:
        """Scale rows in place. A missing value reads as the training mean."""
        assert self.scaler is not None
        np.copyto(self.scaler.apply_(raw), 0, where=np.isnan(raw))
        np.clip(raw, -FURTHEST, FURTHEST, out=raw)
        raw *= self.factors
        return raw


def _errors(X: np.ndarray, parts: np.ndarray, examples: Examples) -> np.ndarray:
    """Give ridge's held-out error on each part's columns alone."""
    errors = [solve_exactly(X[:, parts == part], examples).error for part in range(parts.max() + 1)]
    return np.array(errors) + 1e-3 * examples.targets.var(0).mean() + 1e-30


def _screen(panel: Panel, examples: Examples, device: str) -> np.ndarray:
    """Find the channels that tell most, so that one does not drown among hundreds."""
    few, errors = examples[examples.sample(SCREENED_SERIES)], np.full(panel.n_channels, np.inf)
    settings = Settings(options=Options("rich", device=device), max_iter=0)
    for channels in np.array_split(
        np.arange(panel.n_channels), -(-panel.n_channels // KEPT_CHANNELS)
    ):
        own = select(panel, few.rows, channels)
        if Survey(own).observed.lengths.any():
            model = fit_model(Schema(len(channels)), own, settings, pretrained()).model
            X = np.nan_to_num(parallel.transform_series(model, own, None))
            errors[channels] = _errors(
                fit_scaler(X).apply_(X), model.pooling.lanes(len(channels)), few
            )
    # Channels that win by luck would make the head sure of itself, so the rest are taken blindly.
    ranked = np.argsort(errors, kind="stable")[: np.isfinite(errors).sum()]
    luck = LUCK * np.log(panel.n_channels) / len(few)
    n_telling = min(KEPT_CHANNELS, int(np.sum(errors < (1 - luck) * np.median(errors[ranked]))))
    others = spread_evenly(np.sort(ranked[n_telling:]), KEPT_CHANNELS - n_telling)
    return np.sort(np.r_[ranked[:n_telling], others])
