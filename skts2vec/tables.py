"""From tables to one row for each series or window, which scikit-learn can split."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import pandas as pd
from sklearn.utils._param_validation import Interval, StrOptions, validate_params

from skts2vec.data.cells import SeriesArray, as_cells
from skts2vec.data.containers import LAYOUTS, read_panel
from skts2vec.data.frames import as_pandas, is_nested
from skts2vec.data.long_tables import Columns, as_names, read_long_table, series_targets
from skts2vec.data.windows import cut_windows, window_panel

__all__ = ["SeriesArray", "as_panel", "as_windows"]

Names = Hashable | Iterable[Hashable] | None
POSITIVE = Interval(Integral, 1, 2**40, closed="both")


@validate_params({"layout": [StrOptions(set(LAYOUTS))]}, prefer_skip_nested_validation=True)
def as_panel(
    X: Any,
    *,
    id: Names = None,
    time: Hashable | None = None,
    channels: Names = None,
    target: Hashable | None = None,
    variable: Hashable | None = None,
    value: Hashable | None = None,
    duplicates: str = "raise",
    layout: str = "auto",
) -> Any:
    """Convert a panel to one row for each series, so that scikit-learn can split it.

    Parameters
    ----------
    X : panel
        Anything that `TS2VecTransformer` takes at the series level or, with `id` and
        `time`, a long pandas or polars table.
    id : column name or list of names, optional
        The columns of a long table that say which series a row belongs to.
    time : column name, optional
        The column of a long table that orders each series' rows.
    channels : column name or list of names, optional
        The columns to use, or with `variable` the variables. By default all the others, but
        then a column that looks like a label or a row number is refused.
    target : column name, optional
        The column that holds each series' label.
    variable, value : column names, optional
        For a table with one reading a row: what was measured, and the result. Each variable
        becomes a channel, in alphabetical order unless `channels` gives one.
    duplicates : {"raise", "mean", "sum", "first", "last"}, default="raise"
        How to merge the values that one channel of a series has at one time.
    layout : {"auto", "channels_first", "channels_last"}, default="auto"
        The axis order of arrays, as in `TS2VecTransformer`.

    Returns
    -------
    X : pandas.Series
        One `(channels, time)` `SeriesArray` for each series, indexed by the series' ids in
        their order of first appearance.
    y : pandas.Series
        Only with `target`: the labels, with the same index.

    Examples
    --------
    >>> import pandas as pd
    >>> from skts2vec import as_panel
    >>> table = pd.DataFrame(
    ...     {"unit": list("bbaa"), "day": [1, 2, 1, 2], "heat": [5, 7, 6, 4], "worn": [1, 1, 0, 0]}
    ... )
    >>> X, y = as_panel(table, id="unit", time="day", target="worn")
    >>> X["a"].channels, X["a"].tolist(), y.to_dict()
    (('heat',), [[6, 4]], {'b': 1, 'a': 0})
    """
    chosen = None if channels is None else as_names(channels)
    columns = Columns(as_names(id), time, chosen, target, variable, value, duplicates)
    X, y = as_pandas(X), None
    indexed = isinstance(X, pd.DataFrame) and isinstance(X.index, pd.MultiIndex)
    needs_keys = columns.keys or (variable is not None and not indexed)
    if needs_keys and (not columns.ids or time is None):
        raise ValueError("A long table needs both id= and time=: the names of those columns.")
    if columns.named or chosen is not None:
        _require_table(X)
    if columns.keys or (indexed and not is_nested(X)):
        panel, labels = read_long_table(X, columns)
        y = None if labels is None else series_targets(panel, labels)
    else:
        if isinstance(X, pd.DataFrame):
            X, y = columns.split(X)
        panel = read_panel(X, "series", layout)
    return as_cells(panel) if y is None else (as_cells(panel), y)


@validate_params(
    {
        "length": [POSITIVE],
        "step": [POSITIVE, None],
        "min_length": [POSITIVE, None],
        "max_gap": [Interval(Integral, 0, None, closed="left"), None],
    },
    prefer_skip_nested_validation=True,
)
def as_windows(
    table: Any,
    length: int,
    *,
    step: int | None = None,
    id: Names = None,
    time: Hashable | None = None,
    channels: Names = None,
    target: Hashable | None = None,
    variable: Hashable | None = None,
    value: Hashable | None = None,
    duplicates: str = "raise",
    min_length: int | None = None,
    max_gap: int | None = None,
) -> tuple[pd.Series, pd.Series | None, pd.Series]:
    """Cut labelled recordings into windows that cross neither a series' end nor a long gap.

    Windows are counted back from the end, so a series' last row always ends a window.

    Parameters
    ----------
    table : pandas or polars DataFrame
        A long table.
    length : int
        The rows in a window.
    step : int, optional
        The rows from one window to the next. By default `length`, so that none overlap.
    id : column name or list of names, optional
        The columns that say which series a row belongs to. By default there is one series,
        or one for each id of a MultiIndex.
    time : column name, optional
        The column that orders each series' rows. By default the index.
    channels, variable, value, duplicates
        As for `as_panel`.
    target : column name, optional
        The column that holds each row's label.
    min_length : int, optional
        A series, or a run between long gaps, with fewer than `length` rows gives one short
        window if it has this many. By default it gives none.
    max_gap : int, optional
        The most absent time steps in a row that a window may cross. By default `length // 2`.

    Returns
    -------
    X : pandas.Series
        One `(channels, time)` `SeriesArray` for each window, indexed by the id and time of
        its last row. Overlapping windows share their memory.
    y : pandas.Series or None
        The target at each window's last row.
    groups : pandas.Series
        The id of each window's series, for `GroupKFold`.

    Examples
    --------
    >>> import pandas as pd
    >>> from skts2vec import as_windows
    >>> table = pd.DataFrame({"speed": [1, 2, 2, 7, 9], "running": [0, 0, 0, 1, 1]})
    >>> X, y, groups = as_windows(table, 2, target="running")
    >>> [window.tolist() for window in X], y.tolist()
    ([[[2, 2]], [[7, 9]]], [0, 1])
    """
    table = as_pandas(table)
    table = table.to_frame() if isinstance(table, pd.Series) else table
    _require_table(table)
    if id is None and table.index.nlevels > 1 and time == table.index.names[-1]:
        time = None  # the other levels of the index name the series
    chosen = None if channels is None else as_names(channels)
    columns = Columns(as_names(id), time, chosen, target, variable, value, duplicates)
    panel, labels = read_long_table(table, columns)
    max_gap = length // 2 if max_gap is None else max_gap
    windows = cut_windows(panel, length, step or length, min_length or length, max_gap)

    last = panel.offsets[windows.series] + windows.stop - 1
    last = last if panel.row_order is None else panel.row_order[last]
    ends = panel.rows[last]
    groups = ends.droplevel(-1).to_flat_index()
    if not columns.ids and (columns.keys or table.index.nlevels == 1):
        ends = ends.droplevel(0)
    X = as_cells(window_panel(panel, windows)).set_axis(ends)
    y = None if labels is None else labels.iloc[last].set_axis(ends)
    return X, y, pd.Series(groups, ends, name="group")


def _require_table(X: Any) -> None:
    if not isinstance(X, pd.DataFrame):
        raise TypeError(f"Expected a pandas or polars table with named columns, not {type(X)}.")
