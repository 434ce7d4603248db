"""The recent past of a live recording."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skts2vec.core.fitted import FittedModel
from skts2vec.data.gaps import absent_steps, grid_for, require_step
from skts2vec.data.grid import SAME_STEP
from skts2vec.data.history import id_as_text, put_in_front
from skts2vec.data.panel import Panel
from skts2vec.data.points import as_rows
from skts2vec.data.records import record
from skts2vec.data.schema import Schema
from skts2vec.data.times import from_instants, kind_of, require_time_order, to_instants, zone_name


@record("feed")
class Feed:
    """The last `length` raw steps of one recording: all that a stream needs to keep."""

    length: int
    values: np.ndarray | None = None  # None until the first rows arrive
    times: np.ndarray | None = None  # of those steps, where they are known
    last_time: np.ndarray | None = None  # holds the newest time that was given
    zoned: bool = False
    undated: int = 0  # how many rows came after that time
    id: str | None = None

    @classmethod
    def start(cls, model: FittedModel, length: int) -> Self:
        model.preparation.require_causal()
        return cls(length)

    def extend(
        self, model: FittedModel, points: Any, compute: Callable[[Panel], np.ndarray]
    ) -> tuple[np.ndarray, Self]:
        """Give `compute` of the points behind their history, and the feed that follows them.

        The first points have the training tail as their history, if they follow it.
        """
        rows = as_rows(points, model.schema)
        if 0 in rows.shape:
            return compute(Panel.of([np.empty((0, model.schema.n_channels))])), self
        panel = model.read(rows, "timestamp", history=self.values is None, lone_rows=True)
        id = self.id if panel.ids is None else id_as_text(panel.ids[0])
        if len(panel) > 1 or self.id not in (None, id):
            raise ValueError("A stream follows one recording. Start a stream for each series.")
        if self.values is not None:
            panel = put_in_front(panel, {0: (self.values, self._gap(model.schema, panel.clock))})
        if self.times is not None and panel.clock is not None:
            panel = replace(panel, past_times={0: from_instants(self.times, panel.clock)})
        return compute(panel), self._after(panel, id)

    def _after(self, panel: Panel, id: str | None) -> Self:
        start = max(0, panel.sizes[0] - self.length)
        values = np.array(panel.series[0][start : panel.sizes[0]], np.float64)
        if panel.clock is None:
            undated = self.undated + panel.n_rows
            return replace(self, values=values, times=None, undated=undated, id=id)
        times, newest = to_instants(panel.step_times(0)[start:]), to_instants(panel.clock[-1:])
        zoned = zone_name(panel.clock) is not None
        return type(self)(self.length, values, times.copy(), newest.copy(), zoned, 0, id)

    def _gap(self, schema: Schema, clock: pd.Index | None) -> int:
        """Count the steps that are absent before the new rows, which must come later."""
        if clock is None or self.last_time is None:
            return 0
        if (kind_of(pd.Index(self.last_time)), self.zoned) != (
            kind_of(clock),
            zone_name(clock) is not None,
        ):
            raise ValueError(
                f"The time {clock[0]} cannot be compared with the stream's last, "
                f"{self.last_time[0]}. Give all times one type, and all or none a time zone."
            )
        pair = from_instants(self.last_time, clock).append(clock[:1])
        require_time_order(pair)
        grid = grid_for(pair, schema.grid)
        if grid is None or abs(grid.moves(pair)[0] - 1) <= SAME_STEP:
            return 0
        # Rows that come one by one show another rate only beside the earlier ones.
        earlier = self.last_time if self.times is None or not self.length else self.times
        recent = from_instants(earlier, clock).dropna().append(clock)
        require_step(Panel([], np.array([len(recent)]), 0, clock=recent), grid)
        absent = int(absent_steps(grid, pair, schema.longest_gap + self.undated)[0])
        return max(0, absent - self.undated)
