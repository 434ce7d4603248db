"""Causal features of live data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from skts2vec.data.frames import as_pandas, column_names
from skts2vec.data.numeric import as_numbers
from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans
from skts2vec.data.times import require_time_order
from skts2vec.features import Featurizer


class History:
    """The last raw steps of one recording: all that a stream needs to keep."""

    def __init__(self, featurizer: Featurizer, length: int) -> None:
        featurizer.scaling.require_causal()
        self.featurizer, self.length = featurizer, length
        self.values = np.empty((0, featurizer.n_channels))
        self.last_time: pd.Index | None = None

    def extend(self, points: Any, compute: Callable[[Panel, int], np.ndarray]) -> np.ndarray:
        """Give `compute(history and points, rows of history)`. Points count only if it works."""
        new, times = self._read(points)
        values = np.concatenate([self.values, new])
        result = compute(Panel.of([values]), len(self.values))
        self.values = values[max(0, len(values) - self.length) :].copy()
        if times is not None:
            self.last_time = times[-1:]
        return result

    def _read(self, points: Any) -> tuple[np.ndarray, pd.Index | None]:
        points, n_channels = as_pandas(points), self.featurizer.n_channels
        if isinstance(points, pd.Series) and (n_channels > 1 or self._is_row(points)):
            points = points.to_frame().T.infer_objects()  # one row of a frame
        if not isinstance(points, pd.Series | pd.DataFrame):
            points = as_numbers(points)
            if points.ndim < 2:
                points = points.reshape((-1, 1) if n_channels == 1 else (1, -1))
        if len(points) == 0 or points.size == 0:
            return self.values[:0], None
        panel = self.featurizer.read(points, "timestamp")
        self.featurizer.check_channels(panel)
        if len(panel) > 1:
            raise ValueError("A stream follows one recording. Start a stream for each series.")
        times = panel.rows
        if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
            times = None  # row numbers may restart with every batch of points
        elif self.last_time is not None:
            require_time_order(self.last_time.append(times[:1]))
        return panel.read(Spans.whole(panel.sizes))[0], times

    def _is_row(self, points: pd.Series) -> bool:
        return (
            len(points) == 1 and column_names(points.to_frame().T) == self.featurizer.channel_names
        )


class FeatureStream:
    """Encode a recording as it arrives. Made by `TS2VecTransformer.stream`.

    Its state is bounded, and it can be pickled. Refitting the transformer does not affect it.
    """

    def __init__(self, featurizer: Featurizer) -> None:
        self._history = History(featurizer, featurizer.history)

    def update(self, points: Any) -> np.ndarray:
        """Give the `(points, output_dims)` rows that one batch over the whole recording would.

        `points` is `(time, channels)`. A number or a 1D input is one point for each value
        if there is one channel, and else one point. If it raises, nothing is consumed.
        """
        return self._history.extend(points, self._history.featurizer.causal_rows)
