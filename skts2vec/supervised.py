"""What `TS2VecClassifier` and `TS2VecRegressor` share."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils._param_validation import HasMethods
from sklearn.utils.validation import _check_sample_weight, _num_samples, check_is_fitted
from tqdm.auto import tqdm

from skts2vec.core import conventions
from skts2vec.core.fitted import allocate_rows
from skts2vec.data.panel import Panel
from skts2vec.data.schema import Schema
from skts2vec.data.selection import select
from skts2vec.data.spans import Spans
from skts2vec.heads.examples import Examples
from skts2vec.heads.features import Features
from skts2vec.heads.head import Head
from skts2vec.heads.occlusion import explain_series
from skts2vec.heads.ridge import EXACT_SIZE
from skts2vec.storage import stored
from skts2vec.storage.files import PathLike
from skts2vec.transformer import TS2VecTransformer, Wrapper, fit_wrapped, unwrap

BATCH_SERIES, BATCH_VALUES = 512, 2**21


class TS2VecPredictor(Wrapper, BaseEstimator):
    """Features of whole series, then a head. Subclasses say what the targets are."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "transformer": [BaseEstimator, None],
        "head": [HasMethods(["fit", "predict"]), None],
        "n_jobs": TS2VecTransformer._parameter_constraints["n_jobs"],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    transformer: Any
    head: Any
    n_jobs: int | None
    random_state: Any
    verbose: int
    transformer_: TS2VecTransformer
    schema_: Schema
    features_: Features
    head_: Any
    blend_: Any

    @staticmethod
    def default_transformer() -> TS2VecTransformer:
        """Give the transformer that `transformer=None` stands for."""
        return TS2VecTransformer(pooling="rich", multiview=True, standardize=False, max_iter=0)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the features and the head. If this fails, the estimator is unchanged.

        Parameters
        ----------
        X : panel
            Anything that `TS2VecTransformer` takes at the series level.
        y : array-like of shape (series,) or (series, outputs)
        sample_weight : array-like of shape (series,), optional
        """
        self._validate_params()
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        given = self.default_transformer() if self.transformer is None else self.transformer
        schema, panel = Schema.learn(X, y, "series", unwrap(given).layout)
        if isinstance(X, list) and isinstance(X[0], list) and np.ndim(X[0]) == 1:
            # Rows of numbers are a table to scikit-learn, which fixes the number of columns.
            panel = replace(panel, table=None if np.ptp(panel.sizes) else X)
        fitted = type(self)(**self.get_params(deep=False))  # built aside, and committed at the end
        fitted.schema_ = schema
        fitted._fit(panel, y, sample_weight, given)
        attributes = {name: value for name, value in vars(fitted).items() if name.endswith("_")}
        conventions.commit(self, attributes | conventions.seen_columns(self, panel, "series"))
        return self

    def explain(self, X: Any, output: int = 0) -> np.ndarray | list[np.ndarray]:
        """Give each value's part in the prediction: how much is lost when it is smoothed away.

        For a classifier, what is explained is the predicted class's lead over the others. It
        costs about 60 predictions for each channel, up to three, of each series.

        Parameters
        ----------
        X : panel
        output : int, default=0
            Which label or target to explain, where there are several.

        Returns
        -------
        ndarray of shape (series, channels, time), or a list for unequal lengths
            Positive values support the prediction, or raise it. Missing values get 0.
        """
        panel, parts = self._read(X), []
        for number, values in enumerate(panel.read_each(Spans.whole(panel.sizes))):
            found = explain_series(values, self._explained(Panel.of([values]), output))
            parts.append(found[panel.steps_of(number)].T)
        return np.stack(parts) if np.ptp(panel.row_counts) == 0 else parts

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one safetensors file. A head of your own needs joblib."""
        check_is_fitted(self)
        self._validate_params()
        self.transformer_.fitted_model()
        stored.save(self, path)

    def _encode_targets(
        self, y: Any, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Learn about `y`. Give it as an array and as float64 columns, and each series' weight."""
        raise NotImplementedError

    def _fit_blend(self, held_out: np.ndarray, kept: Examples, examples: Examples) -> Any:
        raise NotImplementedError

    def _explained(self, series: Panel, output: int) -> Callable[[Panel], np.ndarray]:
        """Give the score whose change explains this series' prediction."""
        raise NotImplementedError

    def _fit(self, panel: Panel, y: Any, sample_weight: Any, given: Any) -> None:
        if (n_targets := _num_samples(y)) != len(panel):
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: X has {len(panel)} "
                f"series, but y has {n_targets} rows."
            )
        weights = _check_sample_weight(
            sample_weight, panel.sizes, dtype=np.float64, ensure_non_negative=True
        )
        y, targets, weights = self._encode_targets(y, weights)
        examples = Examples.of(panel, np.ascontiguousarray(targets), weights)
        seed = conventions.draw_seed(self.random_state)

        self.features_ = Features.start(panel, examples, unwrap(given).device)
        encoded = select(panel, examples.rows, self.features_.channels)
        own_seed = None if self.random_state is None else seed
        self.transformer_ = fit_wrapped(given, encoded, own_seed, level="series")
        kept = examples.sample(EXACT_SIZE, whole_groups=True)
        X = self._gathered(panel, examples.rows[kept])
        self.features_ = self.features_.learn(self.transformer_.fitted_model(), X, examples[kept])

        if self.head is None:
            self._fit_default_head(panel, examples, kept, self.features_.finish_(X), seed)
            return
        X = X[np.argsort(examples.rows)] if len(kept) == len(panel) else self._gathered(panel)
        weighted = {"sample_weight": weights} if (weights != 1).any() else {}
        self.head_ = clone(self.head).fit(self.features_.finish_(X), y, **weighted)
        self.blend_ = None

    def _fit_default_head(
        self, panel: Panel, examples: Examples, kept: np.ndarray, X: np.ndarray, seed: int
    ) -> None:
        """`X` holds the `kept` examples. The others are encoded as the head asks for them."""
        others = np.setdiff1d(np.arange(len(examples)), kept)
        batches = self._batches(panel, examples.rows[others])
        rest = ((self.features_.finish_(part), others[at]) for at, part in batches)
        self.head_, held_out = Head.fit(X, examples, kept, rest, self.features_.n_summaries, seed)
        self.blend_ = self._fit_blend(held_out, examples[kept], examples)

    def _outputs(self, panel: Panel, method: str = "predict") -> np.ndarray:
        """Give the blend of the default head, or `method` of the user's."""
        batches = (self.features_.finish_(X) for _, X in self._batches(panel))
        if self.blend_ is None:
            return np.concatenate([_by_row(getattr(self.head_, method)(X)) for X in batches])
        return np.concatenate([self.blend_(self.head_.predict(X)) for X in batches])

    def _batches(
        self, panel: Panel, rows: np.ndarray | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the raw features of `rows`, a few at a time, with their positions among those."""
        model = self.transformer_.fitted_model()
        rows = np.arange(len(panel)) if rows is None else rows
        n_values = panel.n_channels * panel.sizes.mean() + 1
        size = int(np.clip(BATCH_VALUES // n_values, 8, BATCH_SERIES))
        with tqdm(total=len(rows), desc="TS2Vec", unit="series", disable=not self.verbose) as bar:
            for first in range(0, len(rows), size):
                at = slice(first, first + size)
                yield at, self.features_.raw(model, select(panel, rows[at]), self.n_jobs)
                bar.update(len(rows[at]))

    def _gathered(self, panel: Panel, rows: np.ndarray | None = None) -> np.ndarray:
        width = self.transformer_.fitted_model().pooling.width + self.features_.n_summaries
        out = allocate_rows(len(panel if rows is None else rows), width)
        for at, X in self._batches(panel, rows):
            out[at] = X
        return out

    def _read(self, X: Any) -> Panel:
        check_is_fitted(self)
        panel = self.schema_.read(X, "series", self.transformer_.layout)
        conventions.check_columns(self, panel, "series")
        self.schema_.check_channels(panel, self.transformer_.layout)
        return panel

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.target_tags.multi_output = (
            self.head is None or get_tags(self.head).target_tags.multi_output
        )
        return tags


def _by_row(outputs: Any) -> np.ndarray:
    """Some heads give a list with an array for each label."""
    return np.stack(outputs, axis=1) if isinstance(outputs, list) else outputs
