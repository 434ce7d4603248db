"""The recent past of a live recording."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skts2vec.core.fitted import FittedModel
from skts2vec.data.frames import as_pandas, column_names
from skts2vec.data.numeric import as_numbers
from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans
from skts2vec.data.times import require_time_order


@dataclass
class Feed:
    """The last raw steps of one recording: all that a stream needs to keep."""

    length: int
    values: np.ndarray
    last_time: pd.Index | None = None

    @classmethod
    def start(cls, model: FittedModel, length: int) -> "Feed":
        model.preparation.require_causal()
        return cls(length, np.empty((0, model.schema.n_channels)))

    def extend(
        self, model: FittedModel, points: Any, compute: Callable[[Panel, int], np.ndarray]
    ) -> np.ndarray:
        """Give `compute(history and points, rows of history)`. Points count only if it works."""
        new, times = self._read(model, points)
        values = np.concatenate([self.values, new])
        result = compute(Panel.of([values]), len(self.values))
        self.values = values[max(0, len(values) - self.length) :].copy()
        if times is not None:
            self.last_time = times[-1:]
        return result

    def _read(self, model: FittedModel, points: Any) -> tuple[np.ndarray, pd.Index | None]:
        points, n_channels = as_pandas(points), model.schema.n_channels
        if isinstance(points, pd.Series) and (n_channels > 1 or self._is_row(model, points)):
            points = points.to_frame().T.infer_objects()  # one row of a frame
        if not isinstance(points, pd.Series | pd.DataFrame):
            points = as_numbers(points)
            if points.ndim < 2:
                points = points.reshape((-1, 1) if n_channels == 1 else (1, -1))
        if len(points) == 0 or points.size == 0:
            return self.values[:0], None
        panel = model.read(points, "timestamp", history=False, lone_rows=True)
        if len(panel) > 1:
            raise ValueError("A stream follows one recording. Start a stream for each series.")
        times = panel.rows
        if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
            times = None  # row numbers may restart with every batch of points
        elif self.last_time is not None:
            require_time_order(self.last_time.append(times[:1]))
        return panel.read(Spans.whole(panel.sizes))[0], times

    def _is_row(self, model: FittedModel, points: pd.Series) -> bool:
        return len(points) == 1 and column_names(points.to_frame().T) == model.schema.channel_names
