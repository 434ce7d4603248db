"""What `fit` learnt about its input, and later input read to match it."""

from dataclasses import replace
from typing import Any, Self

import pandas as pd

from skts2vec.data.alignment import require_aligned, require_rows_in_place
from skts2vec.data.containers import read_panel
from skts2vec.data.frames import column_names
from skts2vec.data.gaps import affordable_gap, grid_for, learn_grid, open_gaps, require_step
from skts2vec.data.grid import Grid
from skts2vec.data.history import Tails, keep_tails, with_tails
from skts2vec.data.panel import Panel
from skts2vec.data.records import record
from skts2vec.data.suspects import LONG_TABLE, refuse_long_table, refuse_single_series


@record("schema")
class Schema:
    """Fields after these two have defaults, which suit a model that never saw its input."""

    n_channels: int
    channel_names: tuple[str, ...] | None = None
    shortest: int | None = None  # of the training series, if they were a panel and no 2D table
    has_target: bool = False
    grid: Grid | None = None
    longest_gap: int = 0  # longer gaps are shortened to this many steps
    reach: int = 0  # how many earlier steps a timestamp's row depends on
    tails: Tails | None = None

    @classmethod
    def learn(cls, X: Any, y: Any, level: str, layout: str) -> tuple[Self, Panel]:
        """Read training input."""
        panel = read_panel(X, level, layout)
        require_aligned(panel, y, level)
        if level == "series" and isinstance(panel.table, pd.DataFrame):
            refuse_long_table(panel.table)
        lengths = panel.sizes[panel.sizes > 0]
        shortest = int(lengths.min()) if panel.table is None and len(lengths) else None
        schema = cls(panel.n_channels, panel.channel_names, shortest, y is not None)
        if (grid := learn_grid(panel)) is None:
            return schema, panel
        schema = replace(schema, grid=grid, longest_gap=affordable_gap(panel, grid))
        return schema, open_gaps(panel, grid, schema.longest_gap)

    def with_history(self, panel: Panel, steps: int) -> Self:
        """Keep the last `steps` of each dated series, for the rows that follow it."""
        return replace(self, reach=steps, tails=keep_tails(panel, steps, self.tails))

    def read(
        self,
        X: Any,
        level: str,
        layout: str,
        *,
        y: Any = None,
        history: bool = True,
        lone_rows: bool = False,
    ) -> Panel:
        """Read later input onto the time grid, with a step of NaN for each absent row.

        At the timestamp level, `history` puts each training tail in front of the rows that
        follow it, and `lone_rows` accepts a single row with nothing before it.
        """
        # The channel count is known by now, so no axis order is doubtful.
        panel = read_panel(X, level, "channels_first" if layout == "auto" else layout)
        require_aligned(panel, y, level)
        if level == "series" and panel.table is not None:
            panel = self._as_meant(panel)
        if (grid := grid_for(panel.clock, self.grid)) is not None:
            require_step(panel, grid)
            panel = open_gaps(panel, grid, self.longest_gap)
        if level == "series":
            return panel
        if self.has_target:
            require_rows_in_place(panel)
        if history and self.tails is not None and panel.n_channels == self.n_channels:
            panel = with_tails(panel, self.tails, grid, self.reach, self.longest_gap)
        if self.reach and not lone_rows and panel.sizes.max() == 1:
            raise ValueError(
                f"A row's features depend on the {self.reach} steps before it, but this one has "
                "none: it is not dated as following the training data. Pass the earlier rows with "
                "it, or feed live rows to the transformer's stream()."
            )
        return panel

    def check_channels(self, panel: Panel, layout: str) -> None:
        if panel.n_channels != self.n_channels:
            raise ValueError(
                f"X has {panel.n_channels} channels, but the model was fitted on "
                f"{self.n_channels}. Pass the same channels, with the axes in the order of "
                f"layout={layout!r} ('auto' is channels first)."
            )
        known, given = self.channel_names, panel.channel_names
        if known is None or given is None or known == given:
            return
        if self._numbered not in (known, given) or sorted(known) == sorted(given):
            raise ValueError(
                "The feature names should match those that were passed during fit. The channels "
                f"were {list(known)}, in that order, but X has {list(given)}."
            )

    @property
    def _numbered(self) -> tuple[str, ...]:
        """pandas' default column labels, which are no real names."""
        return tuple(map(str, range(self.n_channels)))

    def _as_meant(self, panel: Panel) -> Panel:
        """Look again at a 2D table given to a model that was fitted on a panel."""
        table, names = panel.table, self.channel_names
        if self.shortest is None:
            return panel
        if isinstance(table, pd.DataFrame) and names is not None and names != self._numbered:
            columns = set(column_names(table))
            if columns == set(names):
                return read_panel([table], "series", "channels_first")
            if columns > set(names):
                raise ValueError(
                    f"X has the channels {list(names)} among other columns, so its rows are not "
                    f"series. For one series, pass [frame[channels]]. {LONG_TABLE}"
                )
        refuse_single_series(table, self.n_channels, self.shortest)
        return panel
