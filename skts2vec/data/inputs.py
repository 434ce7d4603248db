"""A panel as the encoder reads it: through the stages, in float64, a stretch at a time."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skts2vec.data.arrays import Array, library
from skts2vec.data.panel import Panel
from skts2vec.data.records import record
from skts2vec.data.robust import fit_stages
from skts2vec.data.spans import PADDING_ALLOWANCE, Spans, similar_lengths
from skts2vec.data.stages import ROUNDING, Differences, Mix, Stage, Standardize
from skts2vec.data.survey import Moments, Survey, read_staged

# Squares of the encoder's activations must stay within float32.
LARGEST_INPUT = 1e15
SAMPLED_VALUES, FEWEST_SAMPLED_STEPS, SAMPLE_RUN = 2**17, 4096, 256
MOST_SAMPLED_SERIES = 2048


@dataclass(frozen=True)
class Inputs:
    """Series `i` is span `i` of the panel, with time 0 where that starts."""

    panel: Panel
    spans: Spans
    preparation: "Preparation"
    stages: tuple[Stage, ...]
    own_scales: Standardize | None = None  # of each series of the panel

    @property
    def lengths(self) -> np.ndarray:
        return self.spans.lengths

    @property
    def n_inputs(self) -> int:
        return self.preparation.n_inputs(self.panel.n_channels)

    def __getitem__(self, index: Any) -> Self:
        return replace(self, spans=self.spans[index])

    def read(self, spans: Spans) -> np.ndarray:
        own, stages = self.spans[spans.series], self.stages
        if (scales := self.own_scales) is not None:
            stages += (
                Standardize(scales.centre[own.series, None], scales.spread[own.series, None]),
            )
        if self.preparation.mix is not None:
            stages += (self.preparation.mix,)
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
    """The stages, then each series' own scaling if `scale` is "series", then any mixing."""

    scale: str | None
    differences: bool
    stages: tuple[Stage, ...]
    mix: Mix | None = None

    @classmethod
    def fit(
        cls,
        panel: Panel,
        scale: str | None,
        differences: bool,
        causal: bool,
        mix: Mix | None = None,
    ) -> tuple[Self, Inputs, np.ndarray]:
        """Also give what `for_training` does, from the same pass."""
        stages: tuple[Stage, ...] = (Differences(),) if differences else ()
        survey = _training_survey(panel, stages if scale == "series" else None)
        if scale == "channel" or (scale is None and differences):
            stages = fit_stages(_sample(panel, survey), bool(scale), differences, causal)
        preparation = cls(scale, differences, stages, mix)
        if causal:
            preparation.require_causal()
        return preparation, preparation._trimmed(panel, survey), survey.order

    @property
    def back(self) -> int:
        """How many earlier raw steps a causal input depends on."""
        return sum(stage.back for stage in self._causal_stages)

    def n_inputs(self, n_channels: int) -> int:
        return n_channels * (1 + self.differences) if self.mix is None else self.mix.matrix.shape[1]

    def trimmed(self, panel: Panel) -> Inputs:
        """Give the prepared panel without the padding at either end of each series."""
        return self._trimmed(panel, Survey(panel, measured=self._measured))

    def for_training(self, panel: Panel) -> tuple[Inputs, np.ndarray]:
        """Give the trimmed panel, and an order of its series that their values decide."""
        survey = _training_survey(panel, self._measured)
        return self._trimmed(panel, survey), survey.order

    def causal(self, panel: Panel) -> Inputs:
        """Give every step of the prepared panel, such that none depends on a later one."""
        self.require_causal()
        return Inputs(panel, Spans.whole(panel.sizes), self, self._causal_stages)

    def require_causal(self) -> None:
        if self.scale == "series":
            raise ValueError(
                "scale='series' uses each series' future, so it cannot give causal or "
                "timestamp-level features. Fit with scale='channel'."
            )

    @property
    def _measured(self) -> tuple[Stage, ...] | None:
        return self.stages if self.scale == "series" else None

    @property
    def _causal_stages(self) -> tuple[Stage, ...]:
        return tuple(stage for stage in self.stages if not stage.ahead)

    def _trimmed(self, panel: Panel, survey: Survey) -> Inputs:
        scales = _own_scales(survey.moments, self.differences) if self.scale == "series" else None
        return Inputs(panel, survey.observed, self, self.stages, scales)


def spread_evenly(items: np.ndarray, count: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).astype(np.intp)]


def _training_survey(panel: Panel, measured: tuple[Stage, ...] | None) -> Survey:
    survey = Survey(panel, for_fit=True, measured=measured)
    if not survey.observed.lengths.any():
        raise ValueError("X has no observed value to train on: everything is NaN or empty.")
    return survey


def _sample(panel: Panel, survey: Survey) -> np.ndarray:
    """Give `(1, time, channels)`: runs from all over the panel, with NaN between them."""
    size = max(FEWEST_SAMPLED_STEPS, SAMPLED_VALUES // panel.n_channels)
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


def _own_scales(moments: Moments, differences: bool) -> Standardize:
    spread = np.sqrt(moments.squares / np.maximum(moments.n, 1))
    if not np.isfinite(spread).all():
        raise ValueError("X has values too large to standardise. Replace fill values with NaN.")
    return Standardize(moments.mean, floored_spreads(moments.mean, spread, differences))


def floored_spreads(mean: Array, spread: Array, differences: bool) -> Array:
    """Give 1 for a flat channel, and its own spread for the steps of a straight line."""
    xp, n_channels = library(spread), spread.shape[-1] // (1 + differences)
    levels, steps = spread[..., :n_channels], spread[..., n_channels:]
    noise = ROUNDING * (xp.abs(mean[..., :n_channels]) + levels)
    levels = xp.where(levels > noise, levels, 1.0)
    return (
        xp.concat([levels, xp.where(steps > noise, steps, levels)], axis=-1)
        if differences
        else levels
    )
