"""The scikit-learn anomaly detector, and its stream."""

from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from skts2vec.anomaly.events import as_table, find_events, step_label
from skts2vec.anomaly.learning import FEWEST_STEPS
from skts2vec.anomaly.live import Live
from skts2vec.anomaly.recipes import MARGIN, RECIPES
from skts2vec.anomaly.scorer import Scorer
from skts2vec.core import conventions
from skts2vec.core.limits import require_within_limits
from skts2vec.data.panel import Panel
from skts2vec.storage import stored
from skts2vec.storage.files import PathLike
from skts2vec.transformer import TS2VecTransformer, Wrapper, fit_wrapped

# The parameters that `fit` builds into the scorer.
BOUND = "method", "n_neighbors", "memory_size", "contamination"


class TS2VecAnomalyDetector(Wrapper, OutlierMixin, BaseEstimator):
    """Score each timestamp by how unlike normal data it is, and list the incidents.

    Scores are causal. Each series of a panel, and each channel, is judged against its own past,
    at several time scales, and with dates for the time of day and week too. A few faults in the
    training data do no harm. A counter or a steady trend is judged by its rate.

    Parameters
    ----------
    transformer : TS2VecTransformer or FrozenEstimator, optional
        Cloned and fitted at the timestamp level; a frozen one keeps its encoder. The default is
        the shipped encoder with `context=32`, and trains nothing.
    method : {"combined", "windows", "neighbors", "masked"}, default="combined"
        `"combined"` compares embeddings, and statistics of windows of 1 to 192 steps, with the
        nearest normal ones. `"windows"` is that without the encoder, and `"neighbors"` the
        embedding of each step alone. `"masked"` is the paper's: the change in the embedding when
        its newest point is hidden, relative to the last 21 steps.
    n_neighbors : int, default=3
        How many distances are averaged, up to 1,000.
    memory_size : int, default=20000
        The most steps of each series that are remembered, and that set its threshold.
    contamination : float or "auto", default="auto"
        The share of each series' training steps that raise an alarm. `"auto"` alarms well beyond
        what is usual, so that clean data raises none.
    random_state : int or RandomState, optional
        Seeds the transformer's training, in place of its own seed. Nothing else is random.

    Attributes
    ----------
    transformer_ : TS2VecTransformer
        The fitted transformer.
    offset_ : float
        Steps whose `score_samples` is below this are anomalies, in every series.
    n_features_in_ : int
        The number of channels.
    feature_names_in_ : ndarray of str
        Their names, if they are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from skts2vec import TS2VecAnomalyDetector
    >>> X = np.sin(np.arange(900)[:, None] / 5)
    >>> X[800] += 3
    >>> TS2VecAnomalyDetector().fit(X[:600]).events(X)["start"].tolist()
    [800]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "transformer": [BaseEstimator, None],
        "method": [StrOptions(set(RECIPES))],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "memory_size": [Interval(Integral, FEWEST_STEPS, None, closed="left")],
        "contamination": [StrOptions({"auto"}), Interval(Real, 0, 0.5, closed="right")],
        "random_state": ["random_state"],
    }

    transformer_: TS2VecTransformer
    scorer_: Scorer
    offset_: float
    _fitted_params_: dict[str, Any]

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
        """Learn what is normal. If this fails, the detector is unchanged.

        Parameters
        ----------
        X : recording or panel
            Mostly normal data: `(time, channels)`, a Series, or a panel such as a frame indexed
            by `(id, time)`.
        y : None
            Ignored.
        """
        self._validate_params()
        require_within_limits(n_neighbors=self.n_neighbors)
        given = self.default_transformer() if self.transformer is None else self.transformer
        transformer = fit_wrapped(
            given, X, self.random_state, level="timestamp", scale="channel", standardize=False
        )
        model = transformer.fitted_model()
        panel = model.read(X, "timestamp", history=False, lone_rows=True)
        if isinstance(given, FrozenEstimator):
            _refuse_reordered(given.estimator, panel)
        contamination = None if self.contamination == "auto" else float(self.contamination)
        sizes = int(self.n_neighbors), int(self.memory_size)
        fitted = {
            "transformer_": transformer,
            "scorer_": Scorer(model, RECIPES[self.method], {}, *sizes, contamination).learn(panel),
            "offset_": -MARGIN,
            "_fitted_params_": {name: getattr(self, name) for name in BOUND},
        }
        conventions.commit(self, fitted | conventions.seen_columns(self, panel, "timestamp"))
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take `X` as normal too, such as a level that has changed for good.

        The encoder is not trained, and each series' memory stays within `memory_size`, of which
        `X` may take half. A new id becomes a new series. On an unfitted detector this is `fit`.

        Parameters
        ----------
        X : recording or panel
            As for `fit`. Only the series in it change.
        y : None
            Ignored.
        """
        if not hasattr(self, "scorer_"):
            return self.fit(X)
        scorer = self._scorer()
        self.scorer_ = scorer.learn(self._read(scorer, X))
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """Give one score for each row of `X`; lower is more abnormal.

        Dated rows that follow the training data have its last steps as their history. Other
        input is judged on the history that it holds.
        """
        scorer = self._scorer()
        return -scorer.score(self._read(scorer, X))

    def decision_function(self, X: Any) -> np.ndarray:
        """Give the scores less `offset_`, so that anomalies are negative."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Give -1 for each anomalous row, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def events(self, X: Any) -> pd.DataFrame:
        """List the incidents in `X`: alarms at most 16 steps apart, and gaps of 4 or more steps.

        Parameters
        ----------
        X : recording or panel
            As for `score_samples`.

        Returns
        -------
        pandas.DataFrame
            A row for each incident, by series and then by time. `series` is its id or number,
            and `kind` is `"anomaly"` or `"gap"`. `start` and `end` are the labels of its first
            and last step, or their positions, and `steps` is its length. An anomaly has its
            lowest `score`, and the name or number of the `channel` most to blame for that.
        """
        scorer = self._scorer()
        panel, schema = self._read(scorer, X), scorer.model.schema
        starts = np.array([len(panel.past_times.get(n, ())) for n in range(len(panel))])
        ids = range(len(panel)) if panel.ids is None else panel.ids
        found = []
        for number, verdict in enumerate(scorer.verdicts(panel, starts)):
            label = partial(step_label, panel, number, schema.grid, starts[number])
            found += [(ids[number], event) for event in find_events(verdict, -self.offset_, label)]
        return as_table(found, panel.channel_names or schema.channel_names)

    def stream(self, series: Any = None) -> "ScoreStream":
        """Start a live recording, whose `update` scores new points.

        Parameters
        ----------
        series : hashable, optional
            After a fit on a panel: the id of the series that the points belong to.
        """
        return ScoreStream(Live.start(self._scorer(), series), self.offset_)

    def save(self, path: PathLike) -> None:
        """Write the fitted detector to one safetensors file, atomically."""
        check_is_fitted(self)
        stored.save(self, path, **self._fitted_params_)

    @staticmethod
    def default_transformer() -> TS2VecTransformer:
        """Give the transformer that `transformer=None` stands for."""
        return TS2VecTransformer(level="timestamp", context=32, max_iter=0)

    def _scorer(self) -> Scorer:
        check_is_fitted(self)
        # So that `transformer_.set_params(device=...)` moves the detector too.
        own = self.transformer_
        model = self.scorer_.model.with_options(device=own.device, layout=own.layout)
        return replace(self.scorer_, model=model)

    def _read(self, scorer: Scorer, X: Any) -> Panel:
        schema, layout = scorer.model.schema, scorer.model.options.layout
        panel = schema.read(X, "timestamp", layout, lone_rows=True)
        conventions.check_columns(self, panel, "timestamp")
        schema.check_channels(panel, layout)
        return panel

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class ScoreStream(stored.Stored):
    """Score a recording as it arrives. Made by `TS2VecAnomalyDetector.stream`.

    Its state is bounded, and it can be pickled. It and its detector do not affect each other.

    Attributes
    ----------
    offset : float
        Scores below this are anomalies.
    """

    def __init__(self, live: Live, offset: float) -> None:
        self._live, self.offset = live, offset

    def update(self, points: Any) -> np.ndarray:
        """Give what one `score_samples` of the whole recording would for these points.

        `points` is `(time, channels)`. A number or a 1D input is one point for each value
        if there is one channel, and else one point. If it raises, nothing is consumed.
        """
        scores, self._live = self._live.extend(points, -self.offset)
        return -scores

    def events(self) -> pd.DataFrame:
        """List the last 1,000 incidents, as the detector's `events` would. The newest may go on.

        Points without times are labelled by their position in the stream.
        """
        return self._live.table()

    def partial_fit(self, X: Any) -> Self:
        """Take the rows `X` as normal too, as the detector's `partial_fit` does.

        They are not scored, and the stream stays where it is.
        """
        self._live = self._live.accept(X)
        return self


def _refuse_reordered(frozen: TS2VecTransformer, panel: Panel) -> None:
    schema = frozen.fitted_model().schema
    if schema.channel_names and sorted(schema.channel_names) == sorted(panel.channel_names or ()):
        schema.check_channels(panel, frozen.layout)
