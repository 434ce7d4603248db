"""The scikit-learn regressor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from skts2vec.data.frames import as_pandas
from skts2vec.data.panel import Panel
from skts2vec.heads.examples import Examples
from skts2vec.heads.head import ValueBlend
from skts2vec.supervised import TS2VecPredictor


class TS2VecRegressor(RegressorMixin, TS2VecPredictor):
    """Predict one or several numbers for each whole series, with no settings to tune.

    It has the features of `TS2VecClassifier`.

    Parameters
    ----------
    transformer : TS2VecTransformer or FrozenEstimator, optional
        Cloned and fitted; a frozen one keeps its weights. The default has
        `pooling="rich", multiview=True, max_iter=0`.
    head : scikit-learn regressor, optional
        Takes the standardised, weighed features. The default blends ridge with randomised
        trees, and stays within a tenth of the training targets' range beyond it.
    n_jobs : int, optional
        joblib workers for the features. None stays in this process, on all of torch's threads.
    random_state : int or RandomState, optional
        Seeds the trees, and the transformer in place of its own seed.
    verbose : int, default=0
        Show progress.

    Attributes
    ----------
    transformer_ : TS2VecTransformer
        The fitted transformer. Of more than 32 channels, it takes 16, the telling first.
    head_ : object
        The fitted head.
    n_features_in_ : int
        The columns of 2D input.

    Examples
    --------
    >>> from sktime.datasets import load_tecator
    >>> from skts2vec import TS2VecRegressor
    >>> regressor = TS2VecRegressor().fit(*load_tecator("train", return_type="numpy3D"))
    >>> regressor.score(*load_tecator("test", return_type="numpy3D")) > 0.95
    True
    """

    def __init__(
        self,
        transformer: Any = None,
        head: Any = None,
        *,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.transformer = transformer
        self.head = head
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict(self, X: Any) -> np.ndarray:
        """Give `(series,)`, or `(series, targets)` if `y` was 2D."""
        return self._predict(self._read(X))

    def _predict(self, panel: Panel) -> np.ndarray:
        outputs = self._outputs(panel)
        if self.blend_ is None:
            return outputs
        return (outputs * self._spread_.ravel() + self._centre_.ravel()).reshape(
            -1, *self._centre_.shape[1:]
        )

    def _encode_targets(
        self, y: Any, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        y = check_array(as_pandas(y), ensure_2d=False, dtype=np.float64, input_name="y")
        counted = y[weights > 0]
        self._centre_, ranges = (
            counted.min(0, keepdims=True),
            np.ptp(counted, axis=0, keepdims=True),
        )
        self._spread_ = np.where(ranges > 0, ranges, 1.0)
        return y, ((y - self._centre_) / self._spread_).reshape(len(y), -1), weights

    def _fit_blend(self, held_out: np.ndarray, kept: Examples, examples: Examples) -> ValueBlend:
        return ValueBlend.fit(held_out, kept, examples.targets)

    def _explained(self, series: Panel, output: int) -> Callable[[Panel], np.ndarray]:
        return lambda panel: self._predict(panel).reshape(len(panel), -1)[:, output]
