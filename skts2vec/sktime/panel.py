"""`TS2VecTransformer` as an sktime panel transformer."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sktime.transformations.base import BaseTransformer

from skts2vec.sktime.common import (
    AUTHORS,
    PANDAS_PANELS,
    as_series,
    require_aligned,
    tiny_transformer,
)
from skts2vec.transformer import TS2VecTransformer


class TS2VecPanelTransformer(BaseTransformer):
    """Turn each series of an sktime panel into one row of TS2Vec features.

    A 3D array is `(series, channels, time)` whatever the transformer's `layout`. A 2D array of
    several columns is refused: sktime reads it as one series, and scikit-learn as many.

    Parameters
    ----------
    transformer : TS2VecTransformer or FrozenEstimator, optional
        The series-level transformer to clone and fit. A frozen one is used as it is.

    Attributes
    ----------
    transformer_ : TS2VecTransformer or FrozenEstimator
        The fitted transformer.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from sktime.datasets import load_unit_test
    >>> from skts2vec import TS2VecTransformer
    >>> from skts2vec.sktime import TS2VecPanelTransformer
    >>> X, y = load_unit_test(split="train")
    >>> classifier = TS2VecPanelTransformer(TS2VecTransformer(max_iter=5)) * SVC()
    >>> classifier.fit(X, y).predict(X).shape
    (20,)
    """

    _tags: ClassVar[dict[str, Any]] = AUTHORS | {
        "scitype:transform-input": "Series",
        "scitype:transform-output": "Primitives",
        "scitype:instancewise": False,
        "X_inner_mtype": [*PANDAS_PANELS, "numpy3D"],
        "y_inner_mtype": "None",
        "fit_is_empty": False,
        "capability:multivariate": True,
        "capability:unequal_length": True,
        "capability:missing_values": True,
        "capability:categorical_in_X": False,
    }

    def __init__(self, transformer: Any = None) -> None:
        self.transformer = transformer
        super().__init__()

    def reset(self) -> Self:
        """Reset as sktime does, but keep what a scikit-learn `Pipeline` removes after `fit`."""
        context = getattr(self, "_parent_callback_ctx", None)
        super().reset()
        if context is not None:
            self._parent_callback_ctx = context
        return self

    def _check_X_y(self, X: Any = None, y: Any = None, return_metadata: bool = False) -> Any:
        """Check the input here, before sktime converts `X` and drops `y`."""
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] > 1:
            raise ValueError(
                f"A 2D array of shape {X.shape} is ambiguous in sktime. Pass X[:, None] if each "
                "row is a series, or X.T[None] if it is one series of (time, channels)."
            )
        require_aligned(X, y)
        return super()._check_X_y(X, y, return_metadata)

    def _fit(self, X: Any, y: Any = None) -> Self:
        transformer = TS2VecTransformer() if self.transformer is None else clone(self.transformer)
        if transformer.level != "series":
            raise ValueError("TS2VecPanelTransformer needs a transformer with level='series'.")
        self.transformer_ = transformer.fit(as_series(X), None)
        return self

    def _transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        panel = as_series(X)
        features = np.asarray(self.transformer_.transform(panel))
        names = self.transformer_.get_feature_names_out()
        return pd.DataFrame(features, index=panel.index, columns=names, copy=False)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Give the settings for sktime's checks."""
        return [
            {"transformer": tiny_transformer()},
            {"transformer": tiny_transformer(pooling="rich", differences=True)},
        ]
