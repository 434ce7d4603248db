"""What the sktime estimators share."""

from typing import Any

from skts2vec.transformer import TS2VecTransformer

AUTHORS = {"authors": "skts2vec developers", "maintainers": "skts2vec developers"}
PANDAS_PANELS = ["pd-multiindex", "pd_multiindex_hier"]


def tiny_transformer(**params: Any) -> TS2VecTransformer:
    """Give a transformer that is quick enough for sktime's hundreds of checks."""
    return TS2VecTransformer(6, hidden_dims=4, depth=1, max_iter=1, random_state=0, **params)
