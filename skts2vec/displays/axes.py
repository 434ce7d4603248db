"""What the displays share."""

from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes

from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans


def one_axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def plain_legend(ax: Axes, artists: list[Any], names: Any, **options: Any) -> None:
    # Names are set afterwards, since a legend would read `$` and a leading `_` as markup.
    legend = ax.legend(artists, ["."] * len(artists), **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), parse_math=False)


def series_above(series: pd.DataFrame, ax: Any) -> tuple[Axes, Axes]:
    above, below = plt.subplots(2, figsize=(9, 4.5), layout="constrained")[1] if ax is None else ax
    below.sharex(above)
    lines = [above.plot(series.index, channel, linewidth=1)[0] for _, channel in series.items()]
    if 1 < series.shape[1] <= 8:
        plain_legend(above, lines, series.columns, loc="upper left", ncols=4)
    above.set(ylabel="Value")
    above.tick_params(labelbottom=False)
    above.margins(x=0)
    below.set_xlabel(series.index.name or "Time", parse_math=False)
    return above, below


def one_series(panel: Panel, number: int) -> pd.DataFrame:
    values = panel.read(Spans.whole(panel.sizes)[[number]])[0][panel.steps_of(number)]
    time = (
        panel.times_of(number)
        if panel.rows is None or len(panel.rows) != len(values)
        else panel.rows
    )
    time = time.to_timestamp() if isinstance(time, pd.PeriodIndex) else time
    drawable = isinstance(time, pd.DatetimeIndex) or (time is not None and time.dtype.kind in "iuf")
    return pd.DataFrame(values, time if drawable else None, panel.channel_names)
