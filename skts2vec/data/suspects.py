"""Tables that read without error, but cannot be what was meant."""

import re
from itertools import permutations

import numpy as np
import pandas as pd

from skts2vec.data.grid import within_series
from skts2vec.data.panel import Panel

SAVED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|index|level_0|")
FEWEST_ROWS = 16  # fewer count upwards by chance
LONG_TABLE = "If it is a long table, use as_panel(table, id=..., time=...)."


def refuse_labels_as_channels(panel: Panel) -> None:
    """Refuse columns that would tell the series apart without being signals."""
    if panel.sizes.max() < 2:
        return
    static, counting, within = [], [], within_series(panel.sizes)
    for channel, name in enumerate(panel.channel_names or ()):
        column = np.concatenate([values[:, channel] for values in panel.series], dtype=np.float64)
        if _is_static(column, panel.offsets):
            static.append(name)
        elif _counts_rows(name, column, within):
            counting.append(name)
    if static:
        raise ValueError(
            f"The columns {static} are constant within each series, like labels, which would leak "
            "into the features. Pass a label as target=, or list the signals in channels=."
        )
    if counting:
        raise ValueError(
            f"The columns {counting} only number the rows, as a saved index does. "
            "Drop them, or list the signals in channels=."
        )


def refuse_lookalike_ids(index: pd.MultiIndex) -> None:
    """Refuse ids that print alike, which would cut one series in two."""
    for ids in index.remove_unused_levels().levels[:-1]:
        if ids.inferred_type != "string":
            continue
        printed = ids.str.strip().str.normalize("NFC")
        if not printed.is_unique:
            first, second = ids[printed == printed[printed.duplicated()][0]][:2]
            raise ValueError(
                f"The ids {first!a} and {second!a} differ only in spaces or in how accents are "
                "encoded. Tidy them, as with str.strip() and str.normalize('NFC')."
            )


def is_blank_column(column: pd.Series) -> bool:
    """Tell whether `read_csv` made a column out of separators at the ends of the lines."""
    return str(column.name).startswith("Unnamed: ") and bool(column.isna().all())


def refuse_long_table(table: pd.DataFrame) -> None:
    """Refuse a table whose rows are timestamps, where each row was to be a series."""
    if len(table) < FEWEST_ROWS:
        return
    for id, time in permutations(worded_columns(table)[:4], 2):
        if table[id].nunique() * 4 > len(table) or table[time].dtype.kind == "b":
            continue
        moves = table[time].astype(float).groupby(table[id].to_numpy()).diff().dropna()
        if (
            table[id].nunique() > 1
            and moves.min() > 0
            and np.isclose(moves, moves.min()).mean() > 0.8
        ):
            raise ValueError(
                f"X looks like a long table, in which {id!r} names the series and {time!r} is the "
                f"time, but each row would be read as a series. Use as_panel(X, id={id!r}, "
                f"time={time!r}), or X.to_numpy() if each row is a series."
            )


def refuse_single_series(table: np.ndarray | pd.DataFrame, n_channels: int, shortest: int) -> None:
    """Refuse 2D input, read as a series a row, that a model fitted on a panel cannot have meant."""
    framed, width = isinstance(table, pd.DataFrame), table.shape[1]
    worded = len(worded_columns(table)) if framed else 0
    if n_channels == 1 and not (width < shortest and (width == 1 or worded > 1)):
        return
    one = "[frame]" if framed else "X[None] if it is (channels, time), else X.T[None]"
    raise ValueError(
        f"X has shape {table.shape}, which reads as {table.shape[0]} series of 1 channel and "
        f"length {width}, but the model was fitted on {n_channels}-channel series of length "
        f"{shortest} or more. For one series, pass {one}. {LONG_TABLE if framed else ''}".rstrip()
    )


def worded_columns(table: pd.DataFrame) -> list[str]:
    """List the columns whose names have no digit, as those of a series' steps would."""
    names = table.columns[~table.columns.duplicated(keep=False)]
    return [name for name in names if isinstance(name, str) and not re.search(r"\d", name)]


def _is_static(column: np.ndarray, starts: np.ndarray) -> bool:
    low, high = np.fmin.reduceat(column, starts), np.fmax.reduceat(column, starts)
    return not (low < high).any() and len(np.unique(low[~np.isnan(low)])) > 1


def _counts_rows(name: str, column: np.ndarray, within: np.ndarray) -> bool:
    if not (np.isfinite(column).all() and (column == np.rint(column)).all()):
        return False
    if SAVED_INDEX.fullmatch(name) and (np.diff(column)[within] != 0).all():
        return name != "index" or pd.Index(column).is_unique or (np.diff(column)[within] > 0).all()
    each_once = np.ptp(column) == len(column) - 1 and pd.Index(column).is_unique
    return len(column) >= FEWEST_ROWS and bool(each_once or (np.diff(column)[within] == 1).all())
