"""The scikit-learn classifier."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_array
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from skts2vec.data.frames import as_pandas
from skts2vec.data.panel import Panel
from skts2vec.heads.examples import Examples
from skts2vec.heads.head import ClassBlend
from skts2vec.supervised import TS2VecPredictor


def _head_has(method: str) -> Callable[[Any], bool]:
    return lambda self: self.head is None or hasattr(self.head, method)


class TS2VecClassifier(ClassifierMixin, TS2VecPredictor):
    """Classify whole series, with no settings to tune.

    The pretrained encoder runs on a few views of each series, and rich pooling gives the
    features. Plain summaries of each channel join them, and each view is weighed by how well
    it predicts alone.

    Parameters
    ----------
    transformer : TS2VecTransformer or FrozenEstimator, optional
        Cloned and fitted; a frozen one keeps its weights. The default has
        `pooling="rich", multiview=True, max_iter=0`.
    head : scikit-learn classifier, optional
        Takes the standardised, weighed features. The default blends ridge with randomised
        trees, and calibrates its probabilities on held-out scores.
    class_weight : dict, list of dicts or "balanced", optional
        As in scikit-learn. It multiplies `sample_weight`.
    n_jobs : int, optional
        joblib workers for the features. None stays in this process, on all of torch's threads.
    random_state : int or RandomState, optional
        Seeds the trees, and the transformer in place of its own seed.
    verbose : int, default=0
        Show progress.

    Attributes
    ----------
    classes_ : ndarray
        The classes; with several labels, the numbers of their columns.
    transformer_ : TS2VecTransformer
        The fitted transformer. Of more than 32 channels, it takes 16, the telling first.
    head_ : object
        The fitted head.
    n_features_in_ : int
        The columns of 2D input.

    Examples
    --------
    >>> from sktime.datasets import load_gunpoint
    >>> from skts2vec import TS2VecClassifier
    >>> classifier = TS2VecClassifier().fit(*load_gunpoint("train", return_type="numpy3D"))
    >>> classifier.score(*load_gunpoint("test", return_type="numpy3D")) > 0.98
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **TS2VecPredictor._parameter_constraints,
        "class_weight": [dict, list, StrOptions({"balanced"}), None],
    }

    def __init__(
        self,
        transformer: Any = None,
        head: Any = None,
        *,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.transformer = transformer
        self.head = head
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict(self, X: Any) -> np.ndarray:
        """Give each series' most probable class or, with several labels, their indicators."""
        outputs = self._outputs(self._read(X))
        if self.blend_ is None:
            return outputs
        chosen = self._values_[outputs.argmax(2)]
        return chosen if self._multilabel_ else chosen[:, 0]

    @available_if(_head_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the probability of each class, or of each label, in the order of `classes_`."""
        outputs = self._outputs(self._read(X), "predict_proba")
        if outputs.ndim == 2:
            return outputs
        shares = outputs if self.blend_ is None else softmax(outputs, axis=2)
        return shares[:, :, -1] if self._multilabel_ else shares[:, 0]

    @available_if(_head_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Give each class's logit or, for two classes and for labels, the log odds."""
        logits = self._outputs(self._read(X), "decision_function")
        if self.blend_ is None:
            return logits
        scores = logits[:, :, 1] - logits[:, :, 0] if logits.shape[2] == 2 else logits[:, 0]
        return scores if self._multilabel_ or logits.shape[2] != 2 else scores[:, 0]

    def _encode_targets(
        self, y: Any, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        y = np.asarray(as_pandas(y))
        if pd.isna(y).any():
            raise ValueError("Input y contains NaN: some series have no label. Leave those out.")
        if y.dtype == object:  # as nullable and categorical columns give
            y = pd.Series(y.ravel()).infer_objects().to_numpy().reshape(y.shape)
            if pd.api.types.infer_dtype(y.ravel()).startswith("mixed"):
                raise ValueError("Unknown label type: y mixes text and numbers. Use y.astype(str).")
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        y = y[:, 0] if y.shape[1:] == (1,) else y
        check_classification_targets(y)
        self._multilabel_ = y.ndim == 2
        if self._multilabel_ and (type_of_target(y) != "multilabel-indicator" or y.min() < 0):
            raise ValueError(
                "With several columns, y must hold indicators of labels: 0 and 1. For several "
                "columns of classes, wrap the classifier in MultiOutputClassifier."
            )
        self._values_ = np.array([0, 1], y.dtype) if self._multilabel_ else np.unique(y)
        self.classes_ = np.arange(y.shape[1]) if self._multilabel_ else self._values_
        weights = weights * self._class_weights(y, weights)
        return y, (y[..., None] == self._values_).reshape(len(y), -1).astype(np.float64), weights

    def _class_weights(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self._multilabel_:
            return compute_sample_weight(self.class_weight or [{}] * y.shape[1], y)
        with np.errstate(divide="ignore"):  # a class whose members all weigh nothing
            by_class = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=weights
            )
        return np.nan_to_num(by_class, posinf=0)[np.searchsorted(self.classes_, y)]

    def _fit_blend(self, held_out: np.ndarray, kept: Examples, examples: Examples) -> ClassBlend:
        return ClassBlend.fit(held_out, kept, len(self.classes_) if self._multilabel_ else 1)

    def _explained(self, series: Panel, output: int) -> Callable[[Panel], np.ndarray]:
        def scores(panel: Panel) -> np.ndarray:
            """Give `(series, classes)`, less each row's mean."""
            method = "decision_function" if hasattr(self, "decision_function") else "predict_proba"
            found = self._outputs(panel, method)
            found = found[:, output] if found.ndim == 3 or self._multilabel_ else found
            found = np.column_stack([-found, found]) if found.ndim == 1 else found
            return found - found.mean(1, keepdims=True)

        predicted = scores(series).argmax()
        return lambda panel: scores(panel)[:, predicted]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags
