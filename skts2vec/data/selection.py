"""Some of a panel's series or channels, as a panel, with no copy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skts2vec.data.panel import Panel


def select(
    panel: Panel, rows: np.ndarray | None = None, channels: np.ndarray | None = None
) -> Panel:
    """`channels` must be sorted. Ids and times are dropped: the steps are on their grid already."""
    rows = np.arange(len(panel)) if rows is None else rows
    names, n_channels = panel.channel_names, panel.n_channels
    if channels is None or len(channels) == n_channels:
        channels = None
    else:
        names, n_channels = names and tuple(names[channel] for channel in channels), len(channels)
    series = _Rows(panel.series, rows, channels)
    return Panel(series, panel.sizes[rows], n_channels, channel_names=names)


@dataclass(frozen=True)
class _Rows:
    series: Any
    rows: np.ndarray
    channels: np.ndarray | None

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._narrowed(self.series[int(self.rows[index])])
        rows = self.rows[index]
        if (np.diff(rows) == 1).all():  # one read serves a run of a stored array
            return [self._narrowed(series) for series in self.series[rows[0] : rows[-1] + 1]]
        return [self[number] for number in range(*index.indices(len(self.rows)))]

    def _narrowed(self, series: Any) -> Any:
        return series if self.channels is None else _Channels(series, self.channels)


@dataclass(frozen=True)
class _Channels:
    series: Any
    channels: np.ndarray

    def __getitem__(self, time: slice) -> np.ndarray:
        return self.series[time][:, self.channels]
