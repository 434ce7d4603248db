"""The scikit-learn transformer."""

import os
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions, validate_params
from sklearn.utils.validation import check_is_fitted

from skts2vec import estimator_support as support
from skts2vec import parallel, storage
from skts2vec.data.containers import LAYOUTS, read_panel
from skts2vec.data.panel import Panel
from skts2vec.data.scaling import Scaling
from skts2vec.data.segments import read_segments
from skts2vec.features import Featurizer
from skts2vec.fitting import MAX_SERIES_LENGTH, FitRun
from skts2vec.limits import require_within_limits
from skts2vec.model.devices import resolve_device
from skts2vec.model.encoder import Encoder
from skts2vec.model.optimizer import TrainingState
from skts2vec.model.pooling import Pooling, SimplePooling
from skts2vec.model.reference import import_reference
from skts2vec.model.rich import RichPooling
from skts2vec.model.windows import count_scales, window_extents
from skts2vec.stream import FeatureStream

POSITIVE = Interval(Integral, 1, None, closed="left")
NATURAL = Interval(Integral, 0, None, closed="left")


class TS2VecTransformer(
    CallbackSupportMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Learn features of time series without labels, by TS2Vec (Yue et al., AAAI 2022).

    NaN is a missing value. At the series level, all-NaN steps at either end are padding,
    and an empty series gives a row of NaN.

    Parameters
    ----------
    output_dims : int, default=320
        The width of the representation.
    hidden_dims : int, default=64
        The width of the residual blocks.
    depth : int, default=10
        The number of residual blocks before the last, wider one.
    level : {"series", "timestamp"}, default="series"
        What a row of `X` is: a whole series, or one timestamp of a recording.
    pooling : {"max", "mean", "last", "rich"}, default="max"
        Series level: how timestamps become one row. `"rich"` takes several statistics of
        every block, and is the most accurate ahead of a linear model.
    context : int, default=200
        Timestamp level and causal encoding: how many past steps a row sees.
    max_iter : int or "auto", default="auto"
        Optimiser steps; 0 gives the untrained encoder. `"auto"` is 200, or 600 at the
        series level above 100,000 values.
    batch_size : int, default=8
        Series in each training step.
    learning_rate : float, default=0.001
        AdamW's learning rate.
    max_train_length : int or "auto", default="auto"
        Longer series are cut into sections for training. `"auto"` is 3,000 at the series
        level, and `context` rounded up to a power of two (64 to 1,024) at the timestamp level.
    temporal_unit : int, default=0
        How many of the finest levels of the loss have no temporal term.
    mask_probability : float, default=0.5
        The share of timestamps hidden in training.
    dropout : float, default=0.1
        Dropout on the representation in training.
    instance_weight : float, default=0.5
        The weight of the instance term; the temporal term has the rest.
    scale : {"channel", "series"} or None, default="channel"
        Standardise each channel with statistics from `fit`, with each series' own, or not.
    differences : bool, default=False
        Also feed each channel's standardised first difference to the encoder.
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
        Maps scaled `(series, time, inputs)` tensors to `(series, time, output_dims)`.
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
        "level": [StrOptions({"series", "timestamp"})],
        "pooling": [StrOptions({"max", "mean", "last", "rich"})],
        "context": [NATURAL],
        "max_iter": [NATURAL, StrOptions({"auto"})],
        "batch_size": [POSITIVE],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "max_train_length": [Interval(Integral, 2, None, closed="left"), StrOptions({"auto"})],
        "temporal_unit": [Interval(Integral, 0, 30, closed="both")],
        "mask_probability": [Interval(Real, 0, 1, closed="left")],
        "dropout": [Interval(Real, 0, 1, closed="left")],
        "instance_weight": [Interval(Real, 0, 1, closed="both")],
        "scale": [StrOptions({"channel", "series"}), None],
        "differences": ["boolean"],
        "layout": [StrOptions(set(LAYOUTS))],
        "device": [str],
        "n_jobs": [POSITIVE, Interval(Integral, None, -1, closed="right"), None],
        "warm_start": ["boolean"],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    encoder_: Encoder
    scaling_: Scaling
    thresholds_: np.ndarray | None
    training_state_: TrainingState
    loss_curve_: list[float]
    channel_names_in_: tuple[str, ...] | None

    def __init__(
        self,
        output_dims: int = 320,
        *,
        hidden_dims: int = 64,
        depth: int = 10,
        level: str = "series",
        pooling: str = "max",
        context: int = 200,
        max_iter: int | str = "auto",
        batch_size: int = 8,
        learning_rate: float = 1e-3,
        max_train_length: int | str = "auto",
        temporal_unit: int = 0,
        mask_probability: float = 0.5,
        dropout: float = 0.1,
        instance_weight: float = 0.5,
        scale: str | None = "channel",
        differences: bool = False,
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
        self.level = level
        self.pooling = pooling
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
        self.layout = layout
        self.device = device
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    @with_callbacks
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the encoder. If this fails or is interrupted, the estimator is unchanged.

        Parameters
        ----------
        X : panel or recording
            Series level: `(series, time)`, `(series, channels, time)`, a list of series,
            or an sktime panel. Timestamp level: `(time, channels)`, a Series, or a panel.
        y : ignored
        """
        self._validate_params()
        support.refuse_sktime_adaptor(self.level)
        resumed = self.warm_start and self.__sklearn_is_fitted__()
        panel = self._read(X) if resumed else read_panel(X, self.level, self.layout)
        columns = support.seen_columns(self, panel, self.level, resumed)
        support.commit(self, FitRun(self, panel, resumed, columns).train(X, y))
        return self

    def transform(self, X: Any) -> Any:
        """Give one float32 row of features for each series, or for each timestamp.

        Timestamp rows are causal: each sees its own step and `context` earlier ones.
        A Dask array gives a lazy Dask array.
        """
        support.refuse_sktime_adaptor(self.level)
        panel, featurizer = self._read(X), self._featurizer()
        by_series = self.level == "series"
        if hasattr(X, "to_delayed") and (by_series or X.ndim == 2):
            return parallel.transform_dask(featurizer, X, self._pooling() if by_series else None)
        if by_series:
            rows = parallel.transform_series(featurizer, panel, self._pooling(), self.n_jobs)
        else:
            rows = parallel.transform_timestamps(featurizer, panel, self.n_jobs)
        return support.with_index(self, rows, panel.ids if by_series else panel.rows)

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
        """Give a representation of every timestamp.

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
        panel = self._read(X, any_length=True)
        n_scales = count_scales(self.training_state_.longest or MAX_SERIES_LENGTH)
        extents = window_extents(window, causal, n_scales)
        return self._featurizer().encode(panel, extents, causal, mask_last, self.level == "series")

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
        panel = self._read(X, any_length=True)
        spans = read_segments(segments, panel.sizes)
        return self._featurizer().segments(panel, spans, self.level == "series")

    def stream(self) -> FeatureStream:
        """Start a live recording, whose `update` gives the causal rows of new points."""
        return FeatureStream(self._featurizer())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns; rich pooling gives names such as `block3_unit17_max`."""
        names = super().get_feature_names_out(input_features)
        pooling = self._pooling() if self.level == "series" else None
        return np.array(pooling.names(), object) if isinstance(pooling, RichPooling) else names

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole fitted model to one safetensors file, atomically."""
        self._featurizer()
        storage.save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto") -> Self:
        """Read a file that `save` wrote. No code in it can run."""
        resolve_device(device)
        return storage.load(cls, path).set_params(device=device)

    @classmethod
    def from_reference(
        cls, checkpoint: str | os.PathLike[str] | Mapping[str, torch.Tensor], **params: Any
    ) -> Self:
        """Import a file or state dict of the authors' code as a fitted model with no scaling.

        `params` sets anything that the checkpoint leaves open, such as `level` or `layout`.
        """
        encoder = import_reference(checkpoint)
        config = encoder.config
        model = cls(
            config.output_dims,
            hidden_dims=config.hidden_dims,
            depth=config.depth,
            scale=None,
            differences=False,
            **params,
        )
        model._validate_params()
        fitted = {
            "encoder_": encoder,
            "scaling_": Scaling.identity(config.input_dims),
            "thresholds_": None,
            "training_state_": TrainingState(support.draw_seed(model.random_state)),
            "loss_curve_": [],
            "channel_names_in_": None,
        }
        support.commit(model, fitted)
        return model

    def export_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write a series-level model, with its scaling and pooling, as ONNX.

        The graph maps float64 3D `X`, in the axis order of `layout`, to `features`, for
        any number of series and any length. It needs the `onnx` extra.
        """
        from skts2vec.export import export_onnx

        if self.level != "series":
            raise ValueError("Only a model with level='series' can be exported to ONNX.")
        export_onnx(self._featurizer(), self._pooling(), path)

    @property
    def n_iter_(self) -> int:
        return self.training_state_.n_steps

    @property
    def n_channels_in_(self) -> int:
        return self.scaling_.n_channels

    @property
    def _n_features_out(self) -> int:
        return self._pooling().width if self.level == "series" else self.encoder_.config.output_dims

    def _validate_params(self) -> None:
        super()._validate_params()
        require_within_limits(
            depth=self.depth,
            hidden_dims=self.hidden_dims,
            output_dims=self.output_dims,
            context=self.context,
        )

    def _featurizer(self) -> Featurizer:
        check_is_fitted(self)
        return Featurizer(
            self.encoder_,
            self.scaling_,
            self.channel_names_in_,
            self.layout,
            int(self.context),
            self.device,
        )

    def _pooling(self) -> Pooling:
        if self.pooling != "rich":
            return SimplePooling(self.pooling, self.encoder_.config.output_dims)
        if self.thresholds_ is None:
            raise ValueError(
                "pooling='rich' learns thresholds in fit. To keep the trained encoder, use "
                "set_params(warm_start=True, max_iter=0).fit(X)."
            )
        return RichPooling(self.thresholds_, self.encoder_.config.block_widths)

    def _read(self, X: Any, any_length: bool = False) -> Panel:
        self._validate_params()  # set_params may have changed them since fit
        featurizer = self._featurizer()
        panel = featurizer.read(X, self.level)
        if not (any_length and self.level == "series"):
            support.check_columns(self, panel, self.level)
        featurizer.check_channels(panel)
        return panel

    def __mul__(self, other: Any) -> Any:
        # sktime's composition operator, which its make_pipeline uses too.
        if self.level == "series":
            raise TypeError(support.USE_THE_ADAPTER)
        return NotImplemented

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "encoder_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
