"""Plots, in the style of scikit-learn's displays. They need the `plot` extra.

Each display draws with `plot` or `from_estimator`, and then has `ax_` and `figure_`.
"""

from dataclasses import replace
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted

from skts2vec.anomaly.events import row_labels
from skts2vec.data.containers import read_panel
from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans
from skts2vec.detector import TS2VecAnomalyDetector
from skts2vec.supervised import TS2VecPredictor
from skts2vec.transformer import TS2VecTransformer

__all__ = [
    "AnomalyDisplay",
    "EmbeddingDisplay",
    "ExplanationDisplay",
    "LossCurveDisplay",
    "RepresentationDisplay",
]

MOST_NAMES = 12  # of channels, over the worst events


class LossCurveDisplay:
    """The loss of each training step, with its moving average.

    Parameters
    ----------
    losses : sequence of float
    """

    def __init__(self, losses: Any) -> None:
        self.losses = losses

    @classmethod
    def from_estimator(cls, estimator: TS2VecTransformer, *, ax: Axes | None = None) -> Self:
        """Plot a fitted transformer's `loss_curve_`."""
        check_is_fitted(estimator)
        return cls(estimator.loss_curve_).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        self.ax_ = ax = _one_axes(ax)
        self.figure_ = ax.figure
        losses = pd.Series(self.losses, np.arange(1, len(self.losses) + 1), float)
        smooth = losses.rolling(max(1, len(losses) // 10), center=True, min_periods=1).mean()
        ax.plot(losses, color="C0", alpha=0.3, linewidth=1, label="each step")
        ax.plot(smooth, color="C0", label="moving average")
        ax.set(xlabel="Training step", ylabel="Contrastive loss")
        ax.legend()
        return self


class EmbeddingDisplay:
    """Features on their first two principal components, coloured by label.

    Parameters
    ----------
    features : array-like of shape (rows, features)
    labels : array-like of shape (rows,), optional
        Classes, or numbers for a colour scale.
    """

    def __init__(self, features: Any, labels: Any = None) -> None:
        self.features, self.labels = features, labels

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any = None, *, ax: Axes | None = None
    ) -> Self:
        """Plot what a fitted transformer, or a pipeline of them, gives for `X`."""
        return cls(estimator.transform(X), y).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure. Empty series are left out."""
        self.ax_ = ax = _one_axes(ax)
        self.figure_ = ax.figure
        features = np.asarray(self.features)
        known = ~np.isnan(features).any(1)
        pca = PCA(2, random_state=0)
        x, y = pca.fit_transform(features[known]).T
        labels = None if self.labels is None else np.ravel(self.labels)[known]
        style: dict[str, Any] = {"s": 18, "alpha": 0.8, "linewidths": 0}
        if labels is None:
            ax.scatter(x, y, **style)
        elif labels.dtype.kind in "iuf" and len(np.unique(labels)) > 20:
            ax.figure.colorbar(ax.scatter(x, y, c=labels, **style), ax=ax, label="Label")
        else:
            classes = np.unique(labels)
            groups = [
                ax.scatter(
                    x[labels == label], y[labels == label], marker="o^sD"[n // 10 % 4], **style
                )
                for n, label in enumerate(classes)
            ]
            _legend(ax, groups, classes, title="Label")
        first, second = pca.explained_variance_ratio_
        ax.set(xlabel=f"Component 1 ({first:.0%})", ylabel=f"Component 2 ({second:.0%})")
        return self


class RepresentationDisplay:
    """A series above the heat map of its representation's most varying features.

    Parameters
    ----------
    series : pandas.DataFrame
        A row for each timestamp, and a column for each channel.
    representation : ndarray of shape (time, features)
    n_features : int, default=16
        How many features to show.
    """

    def __init__(
        self, series: pd.DataFrame, representation: np.ndarray, n_features: int = 16
    ) -> None:
        self.series, self.representation, self.n_features = series, representation, n_features

    @classmethod
    def from_estimator(
        cls,
        estimator: TS2VecTransformer,
        X: Any,
        *,
        series: int = 0,
        n_features: int = 16,
        ax: Any = None,
    ) -> Self:
        """Plot series number `series` of `X`; causally, for a timestamp-level transformer."""
        panel = estimator.fitted_model().read(X, estimator.level, history=False, lone_rows=True)
        series = range(len(panel))[series]
        steps = pd.DataFrame(panel.read(panel.wanted[[series]])[0], columns=panel.channel_names)
        rows = estimator.encode([steps], causal=estimator.level == "timestamp")[0]
        return cls(_one_series(panel, series), rows[panel.steps_of(series)], n_features).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a pair of axes, or on a new figure."""
        self.ax_ = _, below = _series_above(self.series, ax)
        self.figure_ = below.figure
        centred = self.representation - np.nanmean(self.representation, 0)
        shown = centred[:, np.argsort(-np.nanstd(centred, 0))[: self.n_features]]
        # Features that rise and fall together are put side by side.
        shown = shown[:, np.argsort(np.nan_to_num(shown).T @ np.nan_to_num(shown[:, 0]))]
        limit = np.nanquantile(np.abs(shown), 0.99)
        ranks = np.arange(shown.shape[1])
        below.pcolormesh(
            self.series.index,
            ranks,
            shown.T,
            cmap="RdBu_r",
            vmin=-limit,
            vmax=limit,
            rasterized=True,
        )
        below.set(ylabel="Features\n(red is high)", yticks=[])
        return self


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
        frame = _one_series(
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


class AnomalyDisplay:
    """A recording above its anomaly scores, with the threshold, the alarms and the events.

    Parameters
    ----------
    series : pandas.DataFrame
        A row for each timestamp, and a column for each channel.
    scores : ndarray of shape (time,)
        From `score_samples`. They are drawn negated, so that anomalies point up.
    offset : float
        The detector's `offset_`.
    events : pandas.DataFrame, optional
        From `events`, with `start` and `end` in terms of the index of `series`. Anomalies are
        shaded and named by their channel, and gaps are grey.
    """

    def __init__(
        self,
        series: pd.DataFrame,
        scores: np.ndarray,
        offset: float,
        events: pd.DataFrame | None = None,
    ) -> None:
        self.series, self.scores, self.offset, self.events = series, scores, offset, events

    @classmethod
    def from_estimator(
        cls, estimator: TS2VecAnomalyDetector, X: Any, *, series: Any = None, ax: Any = None
    ) -> Self:
        """Plot a fitted detector's verdict on a recording, or on the `series` of a panel.

        `series` is an id, or a number if the panel has no ids.
        """
        scores, events = estimator.score_samples(X), estimator.events(X)
        panel = read_panel(X, "timestamp", estimator.transformer_.layout)
        ids = list(range(len(panel)) if panel.ids is None else panel.ids)
        if series not in ids and (series is not None or len(ids) > 1):
            raise ValueError(f"AnomalyDisplay shows one recording. Pass series, as in {ids[0]!r}.")
        number = 0 if series is None else ids.index(series)
        rows = panel.row_places(number, 0, panel.sizes[number])
        labels = row_labels(panel, rows)
        frame = _one_series(replace(panel, rows=labels), number)
        events = events[np.array([id == ids[number] for id in events.series], bool)]
        events = events.assign(**{n: _places(events[n], labels, frame) for n in ("start", "end")})
        return cls(frame, scores[rows], estimator.offset_, events).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a pair of axes, or on a new figure."""
        self.ax_ = _, below = _series_above(self.series, ax)
        self.figure_ = below.figure
        time, alarms = self.series.index, self.scores < self.offset
        marks: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 3, "color": "C3"}
        below.plot(time, -self.scores, color="0.3", linewidth=1)
        below.axhline(-self.offset, color="C3", linestyle="--", linewidth=1, label="threshold")
        below.plot(time[alarms], -self.scores[alarms], label="alarm", **marks)
        if self.events is not None:
            self._shade(self.events)
        below.set(ylabel="Abnormality")
        below.margins(y=0.15)
        below.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, borderpad=0)
        return self

    def _shade(self, events: pd.DataFrame) -> None:
        above, below = self.ax_
        for kind, color in ("anomaly", "C3"), ("gap", "0.5"):
            for number, event in enumerate(events[events.kind == kind].itertuples()):
                above.axvspan(event.start, event.end, color=color, alpha=0.2)
                label = None if number else kind
                below.axvspan(event.start, event.end, color=color, alpha=0.2, label=label)
        if self.series.shape[1] > 1:
            for event in events.dropna(subset="score").nsmallest(MOST_NAMES, "score").itertuples():
                middle = event.start + (event.end - event.start) / 2
                place: dict[str, Any] = {
                    "xytext": (0, 3),
                    "textcoords": "offset points",
                    "ha": "center",
                }
                below.annotate(
                    str(event.channel), (middle, -event.score), parse_math=False, **place
                )


def _places(ends: pd.Series, labels: pd.Index | None, frame: pd.DataFrame) -> Any:
    """Find the ends of events on a plot's time axis, which may only number the rows."""
    if isinstance(labels, pd.PeriodIndex):
        return pd.PeriodIndex(ends, dtype=labels.dtype).to_timestamp()
    if labels is None or frame.index.dtype == labels.dtype:
        return ends
    if isinstance(labels, pd.TimedeltaIndex):  # a gap's ends may be absent from it
        return labels.searchsorted(ends)
    return labels.get_indexer_for(ends)


def _one_axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _legend(ax: Axes, artists: list[Any], names: Any, **options: Any) -> None:
    # Names are set afterwards, since a legend would read `$` and a leading `_` as markup.
    legend = ax.legend(artists, ["."] * len(artists), **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), parse_math=False)


def _series_above(series: pd.DataFrame, ax: Any) -> tuple[Axes, Axes]:
    above, below = plt.subplots(2, figsize=(9, 4.5), layout="constrained")[1] if ax is None else ax
    below.sharex(above)
    lines = [above.plot(series.index, channel, linewidth=1)[0] for _, channel in series.items()]
    if 1 < series.shape[1] <= 8:
        _legend(above, lines, series.columns, loc="upper left", ncols=4)
    above.set(ylabel="Value")
    above.tick_params(labelbottom=False)
    above.margins(x=0)
    below.set_xlabel(series.index.name or "Time", parse_math=False)
    return above, below


def _one_series(panel: Panel, number: int) -> pd.DataFrame:
    values = panel.read(Spans.whole(panel.sizes)[[number]])[0][panel.steps_of(number)]
    time = (
        panel.times_of(number)
        if panel.rows is None or len(panel.rows) != len(values)
        else panel.rows
    )
    time = time.to_timestamp() if isinstance(time, pd.PeriodIndex) else time
    drawable = isinstance(time, pd.DatetimeIndex) or (time is not None and time.dtype.kind in "iuf")
    return pd.DataFrame(values, time if drawable else None, panel.channel_names)
