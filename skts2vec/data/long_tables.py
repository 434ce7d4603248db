"""Long tables, whose columns say which series, time and channel each value belongs to."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skts2vec.data.frames import read_long, require_keys
from skts2vec.data.numeric import as_numbers
from skts2vec.data.panel import Panel
from skts2vec.data.suspects import is_blank_column, refuse_labels_as_channels, refuse_lookalike_ids

MERGES = "raise", "mean", "sum", "first", "last"


@dataclass(frozen=True)
class Columns:
    """The part that each column plays, as `as_panel` describes it."""

    ids: list[Hashable]
    time: Hashable | None
    channels: list[Hashable] | None
    target: Hashable | None
    variable: Hashable | None
    value: Hashable | None
    duplicates: str

    def __post_init__(self) -> None:
        if self.duplicates not in MERGES:
            raise ValueError(f"duplicates must be one of {MERGES}, not {self.duplicates!r}.")
        if (self.variable is None) != (self.value is None):
            raise ValueError("A table of single readings needs both variable= and value=.")
        if not all(isinstance(name, Hashable) for name in self.named):
            raise ValueError("time, target, variable and value each name one column.")
        if len(set(self.named)) < len(self.named):
            raise ValueError(f"Each of the columns {self.named} can play only one part.")
        if self.channels is not None and len(set(self.channels)) < max(1, len(self.channels)):
            raise ValueError(f"channels must name some columns, each once, not {self.channels}.")
        if self.target is not None and self.target in (self.channels or ()):
            raise ValueError(f"The target {self.target!r} cannot be a channel too.")

    @property
    def keys(self) -> list[Hashable]:
        return self.ids if self.time is None else [*self.ids, self.time]

    @property
    def named(self) -> list[Hashable]:
        parts = self.target, self.variable, self.value
        return self.keys + [name for name in parts if name is not None]

    def split(self, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series | None]:
        """Give the columns that hold values, and the target."""
        wanted = self.named + ([] if self.variable is not None else self.channels or [])
        for name in wanted:
            if name not in table:
                hint = " Check read_csv's sep= and skiprows=." if table.shape[1] == 1 else ""
                raise ValueError(
                    f"The table has no column {name!r}, only {_few(table.columns)}.{hint}"
                )
        if self.variable is not None:
            values = table[[self.variable, self.value]]
        else:
            values = (
                table.drop(columns=self.named) if self.channels is None else table[self.channels]
            )
        twice = set(table.columns[table.columns.duplicated()]) & {*wanted, *values.columns}
        if twice and self.keys:
            raise ValueError(f"The table has several columns named {twice.pop()!r}. Rename them.")
        if values.shape[1] == 0:
            raise ValueError(f"The table has no column for a channel, only {_few(table.columns)}.")
        return values, None if self.target is None else table[self.target]


def as_names(names: Any) -> list[Hashable]:
    """Read one column's name, or several."""
    if names is None:
        return []
    return list(names) if pd.api.types.is_list_like(names) else [names]


def read_long_table(table: pd.DataFrame, columns: Columns) -> tuple[Panel, pd.Series | None]:
    """Give the series, and the target of each of `panel.rows`."""
    table = _indexed(table, columns)
    refuse_lookalike_ids(table.index)
    values, target = columns.split(table)
    if columns.variable is not None:
        values = _widened(values, columns)
    elif columns.channels is None:
        values = values.loc[:, [not is_blank_column(column) for _, column in values.items()]]
    if columns.variable is None and columns.duplicates != "raise":
        numbers = pd.DataFrame(as_numbers(values), values.index, values.columns)
        values = _merged(numbers, columns.duplicates)
    if target is not None and not target.index.equals(values.index):
        target = _merged(target, "last").reindex(values.index)
    panel = read_long(values)
    if columns.channels is None and columns.variable is None:
        refuse_labels_as_channels(panel)
    return panel, target


def series_targets(panel: Panel, target: pd.Series) -> pd.Series:
    """Give each series' one value of a target, which some of its rows may lack."""
    ordered = target if panel.row_order is None else target.iloc[panel.row_order]
    by_series = ordered.groupby(np.repeat(np.arange(len(panel)), panel.sizes))
    if (varies := by_series.nunique().to_numpy() > 1).any():
        number = int(varies.argmax())
        found = by_series.get_group(number).dropna().drop_duplicates()[:2].tolist()
        raise ValueError(
            f"The target {target.name!r} changes within {panel.name_of(number)}, from {found[0]!r} "
            f"to {found[1]!r}. Give each series one value, or cut it up with as_windows."
        )
    return by_series.first().set_axis(panel.ids)


def _indexed(table: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """Index the rows by `(*ids, time)`; with no ids they are all one series, numbered 0."""
    if not columns.keys and isinstance(table.index, pd.MultiIndex):
        require_keys(table.index)
        return table
    in_index = [key for key in columns.keys if key in table.index.names and key not in table]
    table = table.reset_index(in_index) if in_index else table
    columns.split(table[:0])  # so that an absent column is named
    if columns.keys and (blank := table[columns.keys[0]].isna()).any():
        table = table[~(blank & table.isna().all(axis=1))]  # a spreadsheet's empty lines
    if table.empty:
        raise ValueError("The table has no rows.")
    ids = [table[name] for name in columns.ids] or [np.zeros(len(table), np.int64)]
    time = table.index.get_level_values(-1) if columns.time is None else table[columns.time]
    index = pd.MultiIndex.from_arrays([*ids, time])
    require_keys(index)
    return table.set_axis(index)


def _widened(readings: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """Turn one reading a row into one time a row, with a column for each variable."""
    variables = readings[columns.variable]
    if variables.hasnans:
        raise ValueError(f"Some readings have no {columns.variable!r}. Drop them or fill it in.")
    # Sorted, so that the channels do not depend on the order of the rows.
    names = pd.Index(columns.channels or sorted(variables.unique(), key=str), dtype=object)
    channel = names.get_indexer(variables)
    if (channel < 0).all():
        raise ValueError(f"No reading is of {_few(names)}, only of {_few(variables.unique())}.")
    # A series with none of the channels keeps one empty row, and so its place.
    series = _numbered(readings.index.droplevel(-1))
    unseen = np.bincount(series, channel >= 0) == 0
    kept = (channel >= 0) | (unseen[series] & ~pd.Index(series).duplicated())
    index, channel = readings.index[kept], channel[kept]
    values = as_numbers(readings[columns.value][kept].where(channel >= 0))

    row = _numbered(index)
    cells = pd.Series(values, row * len(names) + channel.clip(0))
    if (again := cells.index.duplicated()).any():
        if columns.duplicates == "raise":
            raise ValueError(
                f"Found {again.sum():,} duplicate readings, such as {names[channel[again][0]]!r} "
                f"at {index[again][:1].tolist()[0]}. Say how to merge them: duplicates='mean'."
            )
        cells = _merged(cells, columns.duplicates)
    wide = np.full((row.max() + 1, len(names)), np.nan)
    wide.flat[cells.index.to_numpy()] = cells.to_numpy()
    return pd.DataFrame(wide, index[~pd.Index(row).duplicated()], names, copy=False)


def _numbered(index: pd.Index) -> np.ndarray:
    """Number distinct labels in their order of first appearance."""
    return _by_label(pd.Series(0, index)).ngroup().to_numpy()


def _merged(rows: Any, how: str) -> Any:
    groups = _by_label(rows)
    return groups.sum(min_count=1) if how == "sum" else groups.agg(how)


def _by_label(rows: Any) -> Any:
    return rows.groupby(level=list(range(rows.index.nlevels)), sort=False, observed=True)


def _few(names: Any) -> str:
    return f"{list(names)[:12]}{' and more' if len(names) > 12 else ''}"
