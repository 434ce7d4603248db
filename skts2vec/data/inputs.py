"""A panel as the encoder reads it: through the stages, in float64, a stretch at a time."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skts2vec.data.panel import Panel
from skts2vec.data.records import record
from skts2vec.data.robust import fit_stages
from skts2vec.data.spans import PADDING_ALLOWANCE, Spans, similar_lengths, spread_evenly
from skts2vec.data.stages import Differences, OwnScale, Stage, Standardize
from skts2vec.data.survey import Survey, measure, read_staged
from skts2vec.data.views import Views

# Squares of the encoder's activations must stay within float32.
LARGEST_INPUT = 1e15
SAMPLED_VALUES, FEWEST_SAMPLED_STEPS, SAMPLE_RUN = 2**17, 4096, 256
MOST_SAMPLED_SERIES = 2048
SPARSEST = 8  # the sample grows by up to this factor where most values are missing


@dataclass(frozen=True)
class Inputs:
    """Series `i` is span `i` of the panel, with time 0 where that starts."""

    panel: Panel
    spans: Spans
    n_inputs: int
    stages: tuple[Stage, ...]
    own_scales: tuple[np.ndarray, np.ndarray] | None = None  # (series of the panel, 1, inputs)

    @property
    def lengths(self) -> np.ndarray:
        return self.spans.lengths

    def __getitem__(self, index: Any) -> Self:
        return replace(self, spans=self.spans[index])

    def read(self, spans: Spans) -> np.ndarray:
        own, stages = self.spans[spans.series], self.stages
        if self.own_scales is not None:
            measured = Standardize(*(scales[own.series] for scales in self.own_scales))
            stages = tuple(measured if isinstance(stage, OwnScale) else stage for stage in stages)
        raw = Spans(own.series, spans.start + own.start, spans.stop + own.start)
        values = read_staged(self.panel, raw, stages, self.panel.sizes[own.series])
        if (np.abs(values) > LARGEST_INPUT).any():
            raise ValueError(
                f"X has values of {np.nanmax(np.abs(values)):.3g} after scaling, too large for "
                "float32. Replace fill values with NaN, and fit with scale='channel' on like data."
            )
        return values.transpose(1, 0, 2).astype(np.float32, order="C")


@record("preparation")
class Preparation:
    stages: tuple[Stage, ...]
    n_inputs: int  # the columns that they give

    @classmethod
    def fit(
        cls,
        panel: Panel,
        survey: Survey,
        scale: str | None,
        differences: bool,
        causal: bool,
        views: Views,
    ) -> Self:
        stages = fit_stages(sample_values(panel, survey), scale, differences, causal, views)
        preparation = cls(stages, views.n_columns * (1 + differences))
        if causal:
            preparation.require_causal()
        return preparation

    @property
    def differences(self) -> bool:
        return any(isinstance(stage, Differences) for stage in self.stages)

    @property
    def back(self) -> int:
        """How many earlier raw steps a causal input depends on."""
        return sum(stage.back for stage in self._causal_stages)

    def trimmed(self, panel: Panel, survey: Survey | None = None) -> Inputs:
        """Give the prepared panel without the padding at either end of each series."""
        inputs = Inputs(panel, (survey or Survey(panel)).observed, self.n_inputs, self.stages)
        for position, stage in enumerate(self.stages):
            if isinstance(stage, OwnScale):
                n, mean, squares = measure(panel, self.stages[:position], self.n_inputs)
                if not np.isfinite(squares).all():
                    raise ValueError(
                        "X has values too large to standardise. Replace fill values with NaN."
                    )
                spread = np.sqrt(squares / np.maximum(n, 1))
                return replace(inputs, own_scales=stage.scales(mean[:, None], spread[:, None]))
        return inputs

    def causal(self, panel: Panel) -> Inputs:
        """Give every step of the prepared panel, such that none depends on a later one."""
        self.require_causal()
        return Inputs(panel, Spans.whole(panel.sizes), self.n_inputs, self._causal_stages)

    def require_causal(self) -> None:
        if any(isinstance(stage, OwnScale) for stage in self.stages):
            raise ValueError(
                "scale='series' and multiview=True use each series' future, so they cannot give "
                "causal or timestamp-level features. Fit with scale='channel' and multiview=False."
            )

    @property
    def _causal_stages(self) -> tuple[Stage, ...]:
        return tuple(stage for stage in self.stages if not stage.ahead)


def training_survey(panel: Panel) -> Survey:
    survey = Survey(panel, for_fit=True)
    if not survey.observed.lengths.any():
        raise ValueError("X has no observed value to train on: everything is NaN or empty.")
    return survey


def sample_values(panel: Panel, survey: Survey) -> np.ndarray:
    """Give `(1, time, channels)`: runs from all over the panel, with NaN between them."""
    sparseness = min(SPARSEST, panel.n_channels * survey.observed.lengths.sum() / survey.n_observed)
    size = int(sparseness * max(FEWEST_SAMPLED_STEPS, SAMPLED_VALUES // panel.n_channels))
    runs = survey.observed[spread_evenly(survey.order, MOST_SAMPLED_SERIES)].sample(
        size, SAMPLE_RUN
    )
    sample = _joined(panel, runs)
    # A channel that is seldom read may have slipped through.
    series, time = survey.sightings[:, np.isnan(sample).all(0) & (survey.sightings[0] >= 0)]
    rare = Spans(series, time, np.minimum(time + SAMPLE_RUN, panel.sizes[series]))
    return np.concatenate([sample, _joined(panel, rare)])[None]


def _joined(panel: Panel, runs: Spans) -> np.ndarray:
    parts = [np.empty((0, panel.n_channels))]
    for members in similar_lengths(runs.lengths, SAMPLED_VALUES, PADDING_ALLOWANCE):
        values = np.pad(panel.read(runs[members]), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        parts.append(values.reshape(-1, panel.n_channels))
    return np.concatenate(parts)
