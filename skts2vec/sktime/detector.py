"""`TS2VecAnomalyDetector` as an sktime detector."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sktime.detection.base import BaseDetector

from skts2vec.detector import TS2VecAnomalyDetector
from skts2vec.sktime.common import AUTHORS, tiny_transformer


class TS2VecDetector(BaseDetector):
    """Find anomalous points with a `TS2VecAnomalyDetector`.

    `predict` gives the positions of anomalies. As usual in sktime, the scores from
    `transform_scores` and `predict_scores` are higher for more abnormal points. `update`
    takes its rows as normal too.

    Parameters
    ----------
    detector : TS2VecAnomalyDetector, optional
        The detector to clone and fit.

    Attributes
    ----------
    detector_ : TS2VecAnomalyDetector
        The fitted detector.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skts2vec import TS2VecAnomalyDetector, TS2VecTransformer
    >>> from skts2vec.sktime import TS2VecDetector
    >>> X = pd.DataFrame(np.sin(np.arange(400) / 3))
    >>> inner = TS2VecAnomalyDetector(TS2VecTransformer(context=16, max_iter=5))
    >>> detector = TS2VecDetector(inner).fit(X)
    >>> X.iloc[300] += 5
    >>> 300 in detector.predict(X)["ilocs"].tolist()
    True
    """

    _tags: ClassVar[dict[str, Any]] = AUTHORS | {
        "task": "anomaly_detection",
        "learning_type": "unsupervised",
        "capability:multivariate": True,
        "capability:missing_values": True,
        "capability:update": True,
        "X_inner_mtype": "pd.DataFrame",
        "fit_is_empty": False,
    }

    def __init__(self, detector: Any = None) -> None:
        self.detector = detector
        super().__init__()

    def _fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        detector = TS2VecAnomalyDetector() if self.detector is None else clone(self.detector)
        self.detector_ = detector.fit(X, None)
        return self

    def update(self, X: Any, y: Any = None) -> Self:
        """Take `X` as normal too, by the detector's `partial_fit`. `y` is ignored."""
        # sktime's own would keep every row, and fails on a Series.
        self.check_is_fitted()
        self.detector_.partial_fit(self._check_X(X))
        return self

    def update_predict(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Give the anomalies in `X`, and only then take it as normal."""
        anomalies = self.predict(X)
        self.update(X)
        return anomalies

    def transform(self, X: Any) -> pd.DataFrame:
        """Label each row 1 if it is anomalous and else 0, keeping the index."""
        self.check_is_fitted()
        X = self._check_X(X)
        return pd.DataFrame({"labels": (self.detector_.predict(X) < 0).astype(np.int64)}, X.index)

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Fit, and label the same rows."""
        return self.fit(X, y).transform(X)

    def _predict(self, X: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"ilocs": np.flatnonzero(self.detector_.predict(X) < 0)})

    def _transform_scores(self, X: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"scores": -self.detector_.score_samples(X)}, index=X.index)

    def _predict_scores(self, X: pd.DataFrame) -> pd.DataFrame:
        scores = self._transform_scores(X)
        return scores[scores["scores"] > -self.detector_.offset_].reset_index(drop=True)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Give the settings for sktime's checks."""
        return [
            {"detector": TS2VecAnomalyDetector(tiny_transformer())},
            {"detector": TS2VecAnomalyDetector(tiny_transformer(), method="masked")},
        ]
