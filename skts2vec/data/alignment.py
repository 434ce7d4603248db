"""Refuse targets that would be matched to the wrong series or rows."""

from typing import Any

import pandas as pd

from skts2vec.data.panel import Panel


def require_aligned(panel: Panel, y: Any, level: str) -> None:
    """Check `y` against the rows that the output will have."""
    if y is None:
        return
    if level == "timestamp":
        require_rows_in_place(panel)
    require_same_order(panel.ids if level == "series" else panel.rows, y)


def require_rows_in_place(panel: Panel) -> None:
    if panel.regrouped:
        raise ValueError(
            "as_panel put this table's rows in another order, so timestamp features would not "
            "line up with its other columns. Pass table.set_index([id, time])[channels], which "
            "keeps each row in its place, or sort the table by id and time first."
        )


def require_same_order(labels: pd.Index | None, y: Any) -> None:
    """Refuse a `y` whose index has some of `labels`, in another order."""
    if labels is None or not isinstance(y, pd.Series | pd.DataFrame):
        return
    index = y.index
    if len(index) != len(labels) or index.nlevels != labels.nlevels or index.equals(labels):
        return
    # Only the labels in common are compared, since cross-validation passes a part of each.
    ours, theirs = labels[labels.isin(index)], index[index.isin(labels)]
    row_numbers = index.name is None and index.dtype.kind in "iu"
    if len(ours) != len(theirs) or (row_numbers and len(ours) < len(labels)):
        return
    if (differs := ours.to_numpy(object) != theirs.to_numpy(object)).any():
        raise ValueError(
            f"y has the labels of X in another order: {theirs[differs][:1].tolist()[0]!r} where X "
            f"has {ours[differs][:1].tolist()[0]!r}. Use y.loc[X.index] or as_panel(..., "
            "target=...), or y.to_numpy() if the order is right and the index means nothing."
        )
