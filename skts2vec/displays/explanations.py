"""The display of why a series got its prediction."""

from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skts2vec.displays.axes import one_series
from skts2vec.supervised import TS2VecPredictor


class ExplanationDisplay:
    """The channels that matter most to a prediction, each shaded by its values' parts in it.

    Parameters
    ----------
    series : pandas.DataFrame
        A row for each timestamp, and a column for each channel.
    parts : ndarray of shape (channels, time)
        From `explain`. Red supports the prediction, or raises it; blue does the opposite.
    n_channels : int, default=3
        How many channels to show.
    """

    def __init__(self, series: pd.DataFrame, parts: np.ndarray, n_channels: int = 3) -> None:
        self.series, self.parts, self.n_channels = series, parts, n_channels

    @classmethod
    def from_estimator(
        cls,
        estimator: TS2VecPredictor,
        X: Any,
        *,
        series: int = 0,
        n_channels: int = 3,
        ax: Any = None,
    ) -> Self:
        """Explain a fitted classifier's or regressor's prediction for series number `series`."""
        check_is_fitted(estimator)
        frame = one_series(
            estimator.schema_.read(X, "series", estimator.transformer_.layout), series
        )
        return cls(frame, estimator.explain([frame])[0], n_channels).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on one axes for each channel shown, or on a new figure."""
        shown = np.argsort(-np.abs(self.parts).sum(1))[: self.n_channels]
        if ax is None:
            size = 8, 1 + 1.3 * len(shown)
            ax = plt.subplots(len(shown), sharex=True, figsize=size, layout="constrained")[1]
        self.ax_ = np.ravel(ax)
        self.figure_ = self.ax_[0].figure
        time, limit = self.series.index, 1.5 * np.abs(self.parts).max() or 1.0
        for own, channel in zip(self.ax_, shown, strict=False):
            own.plot(time, self.series.iloc[:, channel], color="0.15", linewidth=1)
            heights, shades = own.get_ylim(), self.parts[[channel, channel]]
            own.pcolormesh(time, heights, shades, cmap="RdBu_r", vmin=-limit, vmax=limit, zorder=0)
            own.set_ylim(heights)
            own.set_ylabel(str(self.series.columns[channel]), parse_math=False)
        own.set_xlabel(time.name or "Time", parse_math=False)
        return self
