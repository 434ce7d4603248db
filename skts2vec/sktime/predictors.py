"""`TS2VecClassifier` and `TS2VecRegressor` as sktime estimators."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sktime.classification.base import BaseClassifier
from sktime.regression.base import BaseRegressor

from skts2vec.classifier import TS2VecClassifier
from skts2vec.regressor import TS2VecRegressor
from skts2vec.sktime.common import AUTHORS, as_series, require_aligned, tiny_transformer

TAGS = AUTHORS | {
    "X_inner_mtype": ["pd-multiindex", "numpy3D"],
    "y_inner_mtype": ["numpy1D", "pd_Series_Table"],  # a Series keeps its index, to be checked
    "capability:multivariate": True,
    "capability:unequal_length": True,
    "capability:missing_values": True,
}


class _Adapter:
    plain: ClassVar[Any]

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator
        super().__init__()

    def _internal_convert(self, X: Any, y: Any = None) -> Any:
        require_aligned(X, y)
        return super()._internal_convert(X, y)  # type: ignore[misc]

    def _fit(self, X: Any, y: np.ndarray) -> Self:
        estimator = self.plain() if self.estimator is None else clone(self.estimator)
        self.estimator_ = estimator.fit(as_series(X), y)
        return self

    def _predict(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(as_series(X))

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Give the settings for sktime's checks."""
        transformers = tiny_transformer(), tiny_transformer(pooling="rich")
        return [{"estimator": cls.plain(own, random_state=0)} for own in transformers]


class TS2VecPanelClassifier(_Adapter, BaseClassifier):
    """Classify the series of an sktime panel with a `TS2VecClassifier`.

    Parameters
    ----------
    estimator : TS2VecClassifier, optional
        The classifier to clone and fit.

    Attributes
    ----------
    estimator_ : TS2VecClassifier
        The fitted classifier.

    Examples
    --------
    >>> from sktime.datasets import load_unit_test
    >>> from skts2vec.sktime import TS2VecPanelClassifier
    >>> X, y = load_unit_test(split="train")
    >>> TS2VecPanelClassifier().fit(X, y).predict_proba(X).shape
    (20, 2)
    """

    plain = TS2VecClassifier
    _tags: ClassVar[dict[str, Any]] = TAGS | {"capability:predict_proba": True}

    def _predict_proba(self, X: Any) -> np.ndarray:
        if not hasattr(self.estimator_, "predict_proba"):
            return super()._predict_proba(X)
        return self.estimator_.predict_proba(as_series(X))


class TS2VecPanelRegressor(_Adapter, BaseRegressor):
    """Predict a number for each series of an sktime panel with a `TS2VecRegressor`.

    Parameters
    ----------
    estimator : TS2VecRegressor, optional
        The regressor to clone and fit.

    Attributes
    ----------
    estimator_ : TS2VecRegressor
        The fitted regressor.

    Examples
    --------
    >>> from sktime.datasets import load_tecator
    >>> from skts2vec.sktime import TS2VecPanelRegressor
    >>> X, y = load_tecator(split="test")
    >>> TS2VecPanelRegressor().fit(X, y).predict(X).shape
    (43,)
    """

    plain = TS2VecRegressor
    _tags: ClassVar[dict[str, Any]] = dict(TAGS)
