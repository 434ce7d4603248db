"""Displays of a transformer: its training, and its features."""

from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted

from skts2vec.displays.axes import one_axes, one_series, plain_legend, series_above
from skts2vec.transformer import TS2VecTransformer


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
        self.ax_ = ax = one_axes(ax)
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
        self.ax_ = ax = one_axes(ax)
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
            plain_legend(ax, groups, classes, title="Label")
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
        return cls(one_series(panel, series), rows[panel.steps_of(series)], n_features).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a pair of axes, or on a new figure."""
        self.ax_ = _, below = series_above(self.series, ax)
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
