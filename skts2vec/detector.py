"""The scikit-learn anomaly detector."""

import copy
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from skts2vec.anomaly.scoring import FEWEST_STEPS, METHODS, Scorer
from skts2vec.core import conventions as support
from skts2vec.core.feed import Feed
from skts2vec.data.panel import Panel
from skts2vec.transformer import TS2VecTransformer, fit_wrapped

DEVIATIONS = 4  # the paper's alarm level
TOP_SHARE = 0.001
LEAST_MARGIN = 0.02  # above the median, so that rounding on a calm signal raises no alarm


class TS2VecAnomalyDetector(OutlierMixin, BaseEstimator):
    """Score each timestamp of a recording by how unlike the training data it is.

    Scores are causal. Missing steps score as usual ones, and steps with little history
    (at the start, or after a gap) must deviate more to stand out. A channel that trends
    steadily in training is judged by its differences alone.

    Parameters
    ----------
    transformer : TS2VecTransformer or FrozenEstimator, optional
        Cloned and fitted at the timestamp level. A frozen one keeps its encoder, and only
        its scaling is learnt again. The default has `context=64, differences=True`.
    method : {"combined", "neighbors", "masked"}, default="combined"
        `"neighbors"` is the distance to the nearest training embeddings. `"masked"` is the
        paper's: the change when the newest point is hidden, relative to the last 21 steps.
        `"combined"` adds that change, the distance, its mean over 8 steps, and the distance
        of the last 32 steps as a whole.
    n_neighbors : int, default=3
        How many distances are averaged.
    memory_size : int, default=20000
        The most training steps that are remembered, and that set the threshold.
    contamination : float or "auto", default="auto"
        The share of training steps that raise an alarm. `"auto"` alarms 4 standard
        deviations from the mean training score, or on the top 0.1% if that is more.
    random_state : int or RandomState, optional
        Seeds the transformer, in place of its own seed.

    Attributes
    ----------
    transformer_ : TS2VecTransformer
        The fitted transformer.
    offset_ : float
        Steps whose `score_samples` is below this are anomalies.
    n_features_in_ : int
        The number of channels.
    feature_names_in_ : ndarray of str
        Their names, if they are all strings.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "transformer": [BaseEstimator, None],
        "method": [StrOptions(set(METHODS))],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "memory_size": [Interval(Integral, FEWEST_STEPS, None, closed="left")],
        "contamination": [StrOptions({"auto"}), Interval(Real, 0, 0.5, closed="right")],
        "random_state": ["random_state"],
    }

    transformer_: TS2VecTransformer
    scorer_: Scorer
    offset_: float

    def __init__(
        self,
        transformer: Any = None,
        *,
        method: str = "combined",
        n_neighbors: int = 3,
        memory_size: int = 20_000,
        contamination: float | str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.transformer = transformer
        self.method = method
        self.n_neighbors = n_neighbors
        self.memory_size = memory_size
        self.contamination = contamination
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is normal from a `(time, channels)` recording, a Series, or a panel."""
        self._validate_params()
        given = default_transformer() if self.transformer is None else self.transformer
        transformer = fit_wrapped(given, X, self.random_state, level="timestamp", standardize=False)
        featurizer = transformer.fitted_model()
        panel = featurizer.read(X, "timestamp", history=False, lone_rows=True)
        scorer = Scorer(
            featurizer, panel, self.method, int(self.n_neighbors), int(self.memory_size)
        )
        fitted = {
            "transformer_": transformer,
            "scorer_": scorer,
            "offset_": -self._threshold(scorer.training_scores),
        }
        support.commit(self, fitted | support.seen_columns(self, panel, "timestamp"))
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """Give one score for each row of `X`; lower is more abnormal."""
        scorer = self._scorer()
        schema, layout = scorer.signals.featurizer.schema, self.transformer_.layout
        panel = schema.read(X, "timestamp", layout, history=False, lone_rows=True)
        support.check_columns(self, panel, "timestamp")
        schema.check_channels(panel, layout)
        return -scorer.score(panel)

    def decision_function(self, X: Any) -> np.ndarray:
        """Give the scores less `offset_`, so that anomalies are negative."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Give -1 for each anomalous row, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def stream(self) -> "ScoreStream":
        """Start a live recording, whose `update` scores new points."""
        return ScoreStream(self._scorer(), self.offset_)

    def _scorer(self) -> Scorer:
        check_is_fitted(self)
        scorer = copy.copy(self.scorer_)
        # So that `transformer_.set_params(device=...)` moves the detector too.
        featurizer = replace(
            scorer.signals.featurizer, options=self.transformer_.fitted_model().options
        )
        scorer.signals = replace(scorer.signals, featurizer=featurizer)
        return scorer

    def _threshold(self, scores: np.ndarray) -> float:
        if self.contamination != "auto":
            return float(np.quantile(scores, 1 - float(self.contamination)))
        level = min(scores.mean() + DEVIATIONS * scores.std(), np.quantile(scores, 1 - TOP_SHARE))
        return float(max(level, np.median(scores) + LEAST_MARGIN))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class ScoreStream:
    """Score a recording as it arrives. Made by `TS2VecAnomalyDetector.stream`.

    Its state is bounded, and it can be pickled.

    Attributes
    ----------
    offset : float
        Scores below this are anomalies.
    """

    def __init__(self, scorer: Scorer, offset: float) -> None:
        self._scorer, self.offset = scorer, offset
        self._history = Feed.start(scorer.signals.featurizer, scorer.history)

    def update(self, points: Any) -> np.ndarray:
        """Give what `score_samples` would for these points. Input is as for `FeatureStream`."""
        model = self._scorer.signals.featurizer
        scores, self._history = self._history.extend(model, points, self._score)
        return -scores

    def _score(self, panel: Panel) -> np.ndarray:
        skip = int(panel.wanted.start[0])
        return self._scorer.score(panel, skip)[panel.steps_of(0) - skip]


def default_transformer() -> TS2VecTransformer:
    return TS2VecTransformer(level="timestamp", context=64, differences=True)
