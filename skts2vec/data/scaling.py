"""Standardisation, done in float64 on each stretch as it is read."""

from dataclasses import dataclass

import numpy as np

from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans
from skts2vec.data.survey import Moments, Survey, read_inputs, survey

ROUNDING = 16 * np.finfo(np.float64).eps
# Squares of the encoder's activations must stay within float32.
LARGEST_INPUT = 1e15


@dataclass(frozen=True)
class Inputs:
    """A panel as the model reads it: scaled, and with time 0 where each span starts."""

    panel: Panel
    spans: Spans
    differences: bool
    mean: np.ndarray  # (1 or series, inputs)
    std: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return self.spans.lengths

    def read(self, spans: Spans) -> np.ndarray:
        shift = self.spans.start[spans.series]
        raw = Spans(spans.series, spans.start + shift, spans.stop + shift)
        values = read_inputs(self.panel, raw, self.differences)
        own = spans.series if len(self.mean) > 1 else slice(None)
        values -= self.mean[own, None]
        values /= self.std[own, None]
        if (np.abs(values) > LARGEST_INPUT).any():
            raise ValueError(
                f"X has values of {np.nanmax(np.abs(values)):.3g} after scaling, too large for "
                "float32. Replace fill values with NaN, and fit with scale='channel' on like data."
            )
        return values.transpose(1, 0, 2).astype(np.float32, order="C")


@dataclass
class Scaling:
    """How `fit` found that inputs are to be scaled."""

    by: str | None  # "channel", "series" or None
    differences: bool
    mean: np.ndarray  # (inputs,): the channels, then any differences; unused by "series"
    std: np.ndarray

    @classmethod
    def identity(cls, n_inputs: int, by: str | None = None, differences: bool = False) -> "Scaling":
        return cls(by, differences, np.zeros(n_inputs), np.ones(n_inputs))

    @classmethod
    def fit(cls, panel: Panel, by: str | None, differences: bool) -> tuple["Scaling", Inputs]:
        """Learn the scaling and give the scaled panel, from one pass over it."""
        scaling = cls.identity(panel.n_channels * (1 + differences), by, differences)
        found = survey(panel, by or ("channel" if differences else None), differences)
        if by != "series" and found.moments is not None:
            (mean,), (std,) = _standardisers(found.moments, differences)
            scaled = slice(0 if by else panel.n_channels, None)
            scaling.mean[scaled], scaling.std[scaled] = mean[scaled], std[scaled]
        return scaling, scaling._inputs(panel, found)

    @property
    def n_channels(self) -> int:
        return len(self.mean) // (1 + self.differences)

    def trimmed(self, panel: Panel) -> Inputs:
        """Give the scaled panel without the padding at either end of each series."""
        by_series = "series" if self.by == "series" else None
        return self._inputs(panel, survey(panel, by_series, self.differences))

    def causal(self, panel: Panel) -> Inputs:
        """Give every step of the scaled panel, such that none depends on a later one."""
        self.require_causal()
        return self._inputs(panel, Survey(Spans.whole(panel.sizes), None))

    def require_causal(self) -> None:
        if self.by == "series":
            raise ValueError(
                "scale='series' uses each series' future, so it cannot give causal or "
                "timestamp-level features. Fit with scale='channel'."
            )

    def _inputs(self, panel: Panel, found: Survey) -> Inputs:
        mean, std = self.mean[None], self.std[None]
        if self.by == "series" and found.moments is not None:
            mean, std = _standardisers(found.moments, self.differences)
        return Inputs(panel, found.observed, self.differences, mean, std)


def _standardisers(moments: Moments, differences: bool) -> tuple[np.ndarray, np.ndarray]:
    """Give means and deviations. A channel never seen has a NaN mean, so stays missing."""
    std = np.sqrt(moments.squares / np.maximum(moments.n, 1))
    if not np.isfinite(std).all():
        raise ValueError("X has values too large to standardise. Replace fill values with NaN.")
    n_channels = std.shape[1] // (1 + differences)
    levels, steps = std[:, :n_channels], std[:, n_channels:]
    noise = ROUNDING * (np.abs(moments.mean[:, :n_channels]) + levels)
    levels[levels <= noise] = 1.0
    if differences:
        np.copyto(steps, levels, where=steps <= noise)  # a straight line's steps are constant
    return np.where(moments.n > 0, moments.mean, np.nan), std
