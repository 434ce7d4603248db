"""The scikit-learn transformer."""

import os
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils._param_validation import (
    Interval,
    StrOptions,
    validate_parameter_constraints,
    validate_params,
)
from sklearn.utils.validation import check_is_fitted

from skts2vec.core import conventions
from skts2vec.core.fitted import FittedModel, Options
from skts2vec.core.fitting import Fit, Settings, Sizes, Start, Trained, fit_model
from skts2vec.core.levels import LEVELS, MAX_SERIES_LENGTH, Level
from skts2vec.core.limits import require_within_limits
from skts2vec.data.containers import LAYOUTS
from skts2vec.data.inputs import Preparation
from skts2vec.data.panel import Panel
from skts2vec.data.schema import Schema
from skts2vec.data.segments import read_segments
from skts2vec.inference.windows import count_scales, window_extents
from skts2vec.model.devices import check_device_name
from skts2vec.model.network import Encoder
from skts2vec.model.weights import Weights
from skts2vec.storage import pretrained, stored
from skts2vec.storage.files import PathLike
from skts2vec.storage.reference import import_reference
from skts2vec.stream import FeatureStream
from skts2vec.training.objectives import Contrastive
from skts2vec.training.trainer import Progress, StepSettings

AUTO = StrOptions({"auto"})
# The parameters that shape the fitted model, and those that may change after `fit`.
SHAPING = "output_dims", "hidden_dims", "depth", "scale", "differences", "multiview"
CHANGEABLE = "level", "pooling", "context", "standardize", "layout", "device", "n_jobs"
POSITIVE = Interval(Integral, 1, None, closed="left")
NATURAL = Interval(Integral, 0, None, closed="left")


class TS2VecTransformer(
    stored.Stored,
    CallbackSupportMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    BaseEstimator,
):
    """Learn features of time series without labels, by TS2Vec (Yue et al., AAAI 2022).

    By default it starts from a pretrained encoder and adapts it briefly. `init="random",
    standardize=False` is the paper's recipe. NaN is a missing value. At the series level,
    all-NaN steps at either end are padding, and an empty series gives a row of NaN.

    Parameters
    ----------
    output_dims : int, default=320
        The width of the representation.
    hidden_dims : int, default=64
        The width of the residual blocks.
    depth : int, default=10
        The number of residual blocks before the last, wider one.
    init : {"auto", "pretrained", "random"} or path, default="auto"
        The weights that `fit` starts from: the shipped ones, random ones, or those of a saved
        model, whose sizes then apply. `"auto"` is pretrained at the default sizes, else random.
    level : {"series", "timestamp"}, default="series"
        What a row of `X` is: a whole series, or one timestamp of a recording.
    pooling : {"max", "mean", "last", "rich"}, default="max"
        Series level: how timestamps become one row. `"rich"` takes several statistics of
        every block, and is the most accurate ahead of a linear model.
    standardize : bool, default=True
        Centre and scale the output of `transform`, streams and ONNX with statistics from
        `fit`, so that scikit-learn's default heads need no scaler.
    context : int, default=200
        Timestamp level and causal encoding: how many past steps a row sees.
    max_iter : int or "auto", default="auto"
        Optimiser steps; 0 keeps the weights as they start. From trained weights, `"auto"` is
        one for every 10,000 values, from 4 to 100. From random ones it is 200, or 600 at the
        series level above 100,000 values.
    batch_size : int, default=8
        Series in each training step.
    learning_rate : float or "auto", default="auto"
        AdamW's learning rate. `"auto"` is 0.00002 from trained weights, and else 0.001.
    max_train_length : int or "auto", default="auto"
        Longer series are cut into sections for training. From trained weights `"auto"` is 128.
        From random ones it is 3,000 at the series level, and `context` rounded up to a power
        of two (64 to 1,024) at the timestamp level.
    temporal_unit : int, default=0
        How many of the finest levels of the loss have no temporal term.
    mask_probability : float, default=0.5
        The share of timestamps hidden in training.
    dropout : float, default=0.1
        Dropout on the representation in training.
    instance_weight : float, default=0.5
        The weight of the instance term; the temporal term has the rest.
    scale : {"channel", "series"} or None, default="channel"
        Standardise each channel with robust statistics from `fit`, compressing far tails; or
        with each series' own mean and deviation; or not at all.
    differences : bool or "auto", default="auto"
        Also feed each channel's standardised first difference to the encoder. `"auto"` does
        so if the starting weights take it, as the shipped ones do.
    multiview : bool, default=False
        Series level: also encode each series in its own scale, negated and smoothed, and
        mixtures of its channels. With rich pooling, that is what the classifier uses.
    layout : {"auto", "channels_first", "channels_last"}, default="auto"
        The axis order of a panel of arrays. `"auto"` is channels first, but `fit` refuses
        more channels than timestamps.
    device : str, default="auto"
        `"cpu"`, `"cuda"`, `"cuda:N"` or `"mps"`. `"auto"` is CUDA where there is one.
    n_jobs : int, optional
        joblib workers for `transform`. None stays in this process, on all of torch's threads.
    warm_start : bool, default=False
        Make `fit` train `max_iter` more steps, keeping the encoder and the scaling.
    random_state : int or RandomState, optional
        Seeds the weights and the training. None draws a fresh seed.
    verbose : int, default=0
        Show a progress bar with the loss.

    Attributes
    ----------
    encoder_ : torch.nn.Module
        The plain model, on the CPU. It maps scaled `(series, time, inputs)` tensors to
        `(series, time, output_dims)`, and a change to its weights changes the features.
    n_iter_ : int
        Optimiser steps taken, over all warm starts.
    loss_curve_ : list of float
        The loss of each step.
    n_channels_in_ : int
        The number of channels.
    channel_names_in_ : tuple of str or None
        Their names, if the input had any.
    n_features_in_ : int
        The columns of 2D input. Panels may have any length, and do not set it.
    feature_names_in_ : ndarray of str
        The names of those columns, if they are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from skts2vec import TS2VecTransformer
    >>> X = np.random.default_rng(0).normal(size=(12, 3, 40))  # series, channels, time
    >>> TS2VecTransformer(max_iter=5).fit_transform(X).shape
    (12, 320)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "output_dims": [POSITIVE],
        "hidden_dims": [POSITIVE],
        "depth": [NATURAL],
        "init": [str, os.PathLike],
        "level": [StrOptions({"series", "timestamp"})],
        "pooling": [StrOptions({"max", "mean", "last", "rich"})],
        "standardize": ["boolean"],
        "context": [NATURAL],
        "max_iter": [NATURAL, AUTO],
        "batch_size": [POSITIVE],
        "learning_rate": [Interval(Real, 0, None, closed="neither"), AUTO],
        "max_train_length": [Interval(Integral, 2, None, closed="left"), AUTO],
        "temporal_unit": [Interval(Integral, 0, 30, closed="both")],
        "mask_probability": [Interval(Real, 0, 1, closed="left")],
        "dropout": [Interval(Real, 0, 1, closed="left")],
        "instance_weight": [Interval(Real, 0, 1, closed="both")],
        "scale": [StrOptions({"channel", "series"}), None],
        "differences": ["boolean", AUTO],
        "multiview": ["boolean"],
        "layout": [StrOptions(set(LAYOUTS))],
        "device": [str],
        "n_jobs": [POSITIVE, Interval(Integral, None, -1, closed="right"), None],
        "warm_start": ["boolean"],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    model_: FittedModel
    progress_: Progress
    _fitted_params_: dict[str, Any]

    def __init__(
        self,
        output_dims: int = 320,
        *,
        hidden_dims: int = 64,
        depth: int = 10,
        init: PathLike = "auto",
        level: str = "series",
        pooling: str = "max",
        standardize: bool = True,
        context: int = 200,
        max_iter: int | str = "auto",
        batch_size: int = 8,
        learning_rate: float | str = "auto",
        max_train_length: int | str = "auto",
        temporal_unit: int = 0,
        mask_probability: float = 0.5,
        dropout: float = 0.1,
        instance_weight: float = 0.5,
        scale: str | None = "channel",
        differences: bool | str = "auto",
        multiview: bool = False,
        layout: str = "auto",
        device: str = "auto",
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.output_dims = output_dims
        self.hidden_dims = hidden_dims
        self.depth = depth
        self.init = init
        self.level = level
        self.pooling = pooling
        self.standardize = standardize
        self.context = context
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.max_train_length = max_train_length
        self.temporal_unit = temporal_unit
        self.mask_probability = mask_probability
        self.dropout = dropout
        self.instance_weight = instance_weight
        self.scale = scale
        self.differences = differences
        self.multiview = multiview
        self.layout = layout
        self.device = device
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the encoder. If this fails or is interrupted, the estimator is unchanged.

        Parameters
        ----------
        X : panel or recording
            Series level: `(series, time)`, `(series, channels, time)`, a list of series,
            or an sktime panel. Timestamp level: `(time, channels)`, a Series, or a panel.
        y : optional
            Never learnt from. If it has an index, that is checked against the ids of `X`.
        """
        self._validate_params()
        return self._fit(X, y, self._start())

    def transform(self, X: Any) -> Any:
        """Give one float32 row of features for each series, or for each timestamp.

        Timestamp rows are causal: each sees its own step and `context` earlier ones.
        A Dask array gives a lazy Dask array.
        """
        model, level = self.fitted_model(), self._level(X)
        panel = self._read(model, X)
        rows = level.transform(model, X, panel, self.n_jobs)
        return conventions.with_index(self, rows, level.index(panel))

    @validate_params(
        {
            "window": [POSITIVE, StrOptions({"multiscale"}), None],
            "causal": ["boolean"],
            "mask_last": ["boolean"],
        },
        prefer_skip_nested_validation=False,
    )
    def encode(
        self,
        X: Any,
        *,
        window: int | str | None = None,
        causal: bool = False,
        mask_last: bool = False,
    ) -> np.ndarray | list[np.ndarray]:
        """Give a representation of every timestamp. It is never standardised.

        Parameters
        ----------
        X : panel or recording
            As for `transform`, of any length.
        window : int or "multiscale", optional
            Max-pool over this many steps, or over 3, 5, 9, ... steps side by side, up to
            the length of the training sections. A causal window ends at its step; any
            other is centred on it.
        causal : bool, default=False
            Let each step see only itself and `context` earlier steps.
        mask_last : bool, default=False
            Hide the newest point: of each step's window if causal, else of each series.

        Returns
        -------
        ndarray of shape (series, time, features), or a list for unequal lengths
            In time order, with NaN at padding. One recording gives `(1, time, features)`.
        """
        model, padded = self.fitted_model(), not self._level().causal
        panel = self._read(model, X, any_length=True)
        extents = window_extents(
            window, causal, count_scales(self.progress_.longest or MAX_SERIES_LENGTH)
        )
        return model.encode(panel, extents, causal, mask_last, padded)

    def encode_segments(self, X: Any, segments: Any) -> np.ndarray:
        """Max-pool sub-series, each encoded in the context of its whole series.

        Parameters
        ----------
        X : panel or recording
            As for `transform`, of any length.
        segments : array-like of shape (n_segments, 3)
            Positions `(series, start, stop)`, with `stop` excluded.

        Returns
        -------
        ndarray of shape (n_segments, output_dims)
            A segment that holds only padding gives NaN.
        """
        model, padded = self.fitted_model(), not self._level().causal
        panel = self._read(model, X, any_length=True)
        return model.segments(panel, read_segments(segments, panel), padded)

    def stream(self) -> FeatureStream:
        """Start a live recording, whose `update` gives the causal rows of new points."""
        model = self.fitted_model()
        if not self._level().causal:  # it has no rows of timestamps to standardise by
            model = model.with_options(standardize=False)
        return FeatureStream(model)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns; rich pooling gives names such as `block3_unit17_max`."""
        names, model = super().get_feature_names_out(input_features), self.fitted_model()
        return np.array(self._level().names(model) or names, object)

    def fitted_model(self) -> FittedModel:
        """Give the frozen model that computes the features, with today's settings.

        The package's other estimators are built on it. Its type is not a stable interface.
        """
        check_is_fitted(self)
        changeable = {name: getattr(self, name) for name in CHANGEABLE}
        validate_parameter_constraints(self._parameter_constraints, changeable, type(self).__name__)
        require_within_limits(**changeable)
        return replace(self._current_model(), options=self._options())

    def save(self, path: PathLike, *, training_state: bool = True) -> None:
        """Write the fitted model to one safetensors file, atomically.

        `training_state=False` leaves out the optimiser's state, which is three times the size
        of the weights. A warm start then begins with a new optimiser.
        """
        self._validate_params()
        self.fitted_model()
        progress = self.progress_ if training_state else replace(self.progress_, checkpoint=None)
        stored.save(self, path, **self._fitted_params_, progress_=progress)

    @classmethod
    def load(cls, path: PathLike, device: str = "auto") -> Self:
        """Read a file that `save` wrote. No code in it can run."""
        check_device_name(device)
        loaded = stored.load(cls, path).set_params(device=device)
        loaded._validate_params()
        return loaded

    @classmethod
    def from_reference(
        cls, checkpoint: PathLike | Mapping[str, torch.Tensor], **params: Any
    ) -> Self:
        """Import a file or state dict of the authors' code as a fitted model with no scaling.

        `params` sets anything that the checkpoint leaves open, such as `level` or `layout`.
        """
        weights = import_reference(checkpoint)
        config, params = weights.config, {"init": "random", "standardize": False, **params}
        sizes = {name: getattr(config, name) for name in Sizes._fields}
        imported = cls(**sizes, scale=None, differences=False, **params)
        imported._validate_params()
        model = FittedModel(
            weights,
            Schema(config.input_dims),
            Preparation((), config.input_dims),
            imported._options(),
        )
        progress = Progress(conventions.draw_seed(imported.random_state), np.empty(0))
        conventions.commit(imported, imported._attributes(Fit(model, progress)))
        return imported

    def export_onnx(self, path: PathLike) -> None:
        """Write a series-level model, with its scaling and pooling, as ONNX.

        The graph maps float64 3D `X`, in the axis order of `layout`, to `features`, for
        any number of series and any length. It needs the `onnx` extra.
        """
        from skts2vec.storage.export import export_onnx

        model = self.fitted_model()
        if self._level().causal:
            raise ValueError("Only a model with level='series' can be exported to ONNX.")
        export_onnx(model, path)

    @property
    def encoder_(self) -> Encoder:
        if "_encoder_" not in vars(self):  # kept, so that hooks and training on it last
            self._encoder_ = self.model_.weights.encoder()
        return self._encoder_

    @property
    def n_iter_(self) -> int:
        return len(self.progress_.losses)

    @property
    def loss_curve_(self) -> list[float]:
        return self.progress_.losses.tolist()

    @property
    def n_channels_in_(self) -> int:
        return self.model_.schema.n_channels

    @property
    def channel_names_in_(self) -> tuple[str, ...] | None:
        return self.model_.schema.channel_names

    @property
    def _n_features_out(self) -> int:
        return self._level().width(self.fitted_model())

    @with_callbacks
    def _fit(self, X: Any, y: Any, start: Start) -> Self:
        level, resumed = self._level(X), isinstance(start, Fit)
        if resumed:
            schema = self.model_.schema
            panel = self._read(self.fitted_model(), X, y=y, history=False)
        else:
            schema, panel = Schema.learn(X, y, level.name, self.layout)
        columns = conventions.seen_columns(self, panel, level.name, resumed)
        schedule = conventions.with_fit_callbacks(
            self, X, y, lambda fit: columns | self._attributes(fit)
        )
        seed = 0 if resumed else conventions.draw_seed(self.random_state)
        fit = fit_model(schema, panel, self._settings(), start, seed, schedule)
        conventions.commit(self, columns | self._attributes(fit))
        return self

    def _start(self) -> Start:
        if self.warm_start and self.__sklearn_is_fitted__():
            if any(getattr(self, name) != value for name, value in self._fitted_params_.items()):
                raise ValueError(
                    f"warm_start cannot change {', '.join(SHAPING)}. Set them back, or pass "
                    "warm_start=False to start afresh."
                )
            return Fit(self._current_model(), self.progress_)
        sizes = Sizes(*(int(getattr(self, name)) for name in Sizes._fields))
        if self.init == "random" or (self.init == "auto" and sizes != pretrained.SIZES):
            return sizes
        if self.init in ("auto", "pretrained"):
            start = pretrained.pretrained()
        elif os.path.isfile(self.init):
            start = Trained.of(TS2VecTransformer.load(self.init).model_)
        else:
            raise ValueError(
                "init must be 'auto', 'pretrained', 'random' or the path of a saved model, but "
                f"there is no file {os.fspath(self.init)!r}."
            )
        for name, size, default in zip(Sizes._fields, sizes, pretrained.SIZES, strict=True):
            if size not in (default, own := getattr(start.weights.config, name)):
                raise ValueError(
                    f"init={os.fspath(self.init)!r} has {name}={own}, not {size}. Leave {name} at "
                    "its default, or pass init='random'."
                )
        return start

    def _settings(self) -> Settings:
        def chosen(value: Any, kind: type) -> Any:
            return None if value == "auto" else kind(value)

        unit = int(self.temporal_unit)
        return Settings(
            level=self._level(),
            options=self._options(),
            scale=self.scale,
            differences=chosen(self.differences, bool),
            multiview=bool(self.multiview),
            max_iter=chosen(self.max_iter, int),
            max_train_length=chosen(self.max_train_length, int),
            learning_rate=chosen(self.learning_rate, float),
            step=StepSettings(
                int(self.batch_size), unit, float(self.mask_probability), float(self.dropout)
            ),
            objectives=(Contrastive(float(self.instance_weight), unit),),
            keeps_checkpoint=bool(self.warm_start),
            verbose=bool(self.verbose),
        )

    def _options(self) -> Options:
        return Options(
            self.pooling, int(self.context), bool(self.standardize), self.layout, self.device
        )

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        shaping = {name: getattr(self, name) for name in SHAPING}
        return {"model_": fit.model, "progress_": fit.progress, "_fitted_params_": shaping}

    def _level(self, X: Any = None) -> Level:
        level = LEVELS[self.level]
        if not level.causal:
            conventions.refuse_sktime_adaptor(X)
        return level

    def _read(self, model: FittedModel, X: Any, any_length: bool = False, **options: Any) -> Panel:
        if any_length:
            options |= {"history": False, "lone_rows": True}
        panel = model.schema.read(X, self.level, self.layout, **options)
        if self._level().causal or not any_length:
            conventions.check_columns(self, panel, self.level)
        model.schema.check_channels(panel, self.layout)
        return panel

    def _validate_params(self) -> None:
        super()._validate_params()
        require_within_limits(**self.get_params())
        check_device_name(self.device)

    def _stored(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        if attributes.pop("_encoder_", None) is not None:
            attributes["model_"] = self._current_model()
        return attributes

    def _current_model(self) -> FittedModel:
        if "_encoder_" not in vars(self):
            return self.model_
        return replace(self.model_, weights=Weights.of(self._encoder_))

    def __mul__(self, other: Any) -> Any:
        # sktime's composition operator, which its make_pipeline uses too.
        if not self._level().causal:
            raise TypeError(conventions.USE_THE_ADAPTER)
        return NotImplemented

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class Wrapper(stored.Stored):
    """For estimators whose `transformer=None` stands for their `default_transformer()`."""

    transformer: Any
    transformer_: TS2VecTransformer

    @classmethod
    def load(cls, path: PathLike, device: str = "auto") -> Self:
        """Read a file that `save` wrote. No code in it can run."""
        check_device_name(device)
        loaded = stored.load(cls, path)
        loaded.transformer_.set_params(device=device)
        return loaded

    @staticmethod
    def default_transformer() -> TS2VecTransformer:
        raise NotImplementedError

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those such as `transformer__max_iter` apply to the default too."""
        is_nested = any(name.startswith("transformer__") for name in params)
        if is_nested and params.get("transformer", self.transformer) is None:
            params["transformer"] = self.default_transformer()
        return super().set_params(**params)  # type: ignore[misc]


def unwrap(given: Any) -> TS2VecTransformer:
    inner = given.estimator if isinstance(given, FrozenEstimator) else given
    if not isinstance(inner, TS2VecTransformer):
        raise TypeError(
            f"transformer must be a TS2VecTransformer, or one in a FrozenEstimator, not {inner!r}."
        )
    return inner


def fit_wrapped(given: Any, X: Any, random_state: Any, **params: Any) -> TS2VecTransformer:
    """Fit a clone of the transformer that another estimator was given, with `params` set.

    A frozen one keeps its weights, and learns only the scaling.
    """
    inner = unwrap(given)
    params |= {} if random_state is None else {"random_state": random_state}
    fresh = clone(inner).set_params(**params)
    if inner is given:
        return fresh.fit(X)
    start = Trained.of(inner.fitted_model())
    fresh.set_params(**inner._fitted_params_ | params, max_iter=0)._validate_params()
    return fresh._fit(X, None, start)
