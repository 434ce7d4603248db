"""The display of a detector's verdict."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skts2vec.anomaly.events import row_labels
from skts2vec.data.containers import read_panel
from skts2vec.detector import TS2VecAnomalyDetector
from skts2vec.displays.axes import one_series, series_above

MOST_NAMES = 12  # of channels, over the worst events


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
        frame = one_series(replace(panel, rows=labels), number)
        events = events[np.array([id == ids[number] for id in events.series], bool)]
        events = events.assign(**{n: _places(events[n], labels, frame) for n in ("start", "end")})
        return cls(frame, scores[rows], estimator.offset_, events).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a pair of axes, or on a new figure."""
        self.ax_ = _, below = series_above(self.series, ax)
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
