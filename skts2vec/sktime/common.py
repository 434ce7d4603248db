"""What the sktime estimators share."""

from typing import Any

import pandas as pd

from skts2vec.data.alignment import require_same_order
from skts2vec.data.cells import as_cells
from skts2vec.data.containers import read_panel
from skts2vec.transformer import TS2VecTransformer

AUTHORS = {"authors": "skts2vec developers", "maintainers": "skts2vec developers"}
PANDAS_PANELS = ["pd-multiindex", "pd_multiindex_hier"]


def tiny_transformer(**params: Any) -> TS2VecTransformer:
    """Give a transformer that is quick enough for sktime's hundreds of checks."""
    return TS2VecTransformer(6, hidden_dims=4, depth=1, max_iter=1, random_state=0, **params)


def as_series(X: Any) -> pd.Series:
    """Give series that say their own axis order, which the transformer's `layout` then leaves."""
    return as_cells(read_panel(X, "series", "channels_first"))


def require_aligned(X: Any, y: Any) -> None:
    """sktime drops the index of `y`, so its order must be checked before that."""
    if isinstance(getattr(X, "index", None), pd.MultiIndex):
        require_same_order(X.index.droplevel(-1).unique(), y)
