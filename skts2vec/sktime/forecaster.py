"""The sktime forecaster."""

from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon
from sktime.utils.validation.forecasting import check_fh

from skts2vec.core.conventions import draw_seed
from skts2vec.core.fitted import FittedModel
from skts2vec.core.limits import require_memory, require_within_limits
from skts2vec.forecasting.effects import Effect, fit_effects
from skts2vec.forecasting.fitting import fit_forecast_model
from skts2vec.forecasting.seasons import find_seasons
from skts2vec.forecasting.spikes import kept_above_zero
from skts2vec.model.devices import check_device_name
from skts2vec.sktime.common import AUTHORS, PANDAS_PANELS, tiny_transformer
from skts2vec.sktime.histories import Histories
from skts2vec.sktime.plain import from_plain, to_plain, with_freq
from skts2vec.sktime.rows import require_sound_index
from skts2vec.storage import stored
from skts2vec.storage.files import PathLike
from skts2vec.transformer import TS2VecTransformer, Wrapper, fit_wrapped


class TS2VecForecaster(Wrapper, BaseForecaster):
    """Forecast quantiles of one series or many, with one pretrained network for all.

    Each channel of each instance is a series of its own, and may have any length. The network
    reads each series' last window, scaled by itself. Where there is enough data, `fit` adapts it
    on the pinball loss and adds a linear path on the lags; the last fifth of each series
    decides how far to trust both, and how wide the intervals are. `predict` gives the median.

    Parameters
    ----------
    transformer : "drop", TS2VecTransformer, FrozenEstimator or None, default="drop"
        Adds the causal embedding of each window to the inputs. None is the pretrained encoder,
        and a frozen one must be univariate. It is left out by default, since it is slower and
        no more accurate on our benchmarks. The network runs on its `device`, else on the CPU.
    regressor : scikit-learn regressor, optional
        Maps each window's scaled `[lags, embedding]` to the next values, and gives the point
        forecast in place of the network, which still shapes the intervals.
    random_state : int or RandomState, optional
        Seeds the training, and the transformer and the regressor in place of their own seeds.
        With None the network's training is still the same in every `fit`.

    Attributes
    ----------
    seasons_ : tuple of int
        The seasonal periods in steps, from the calendar and the data: at most two.
    effects_ : pandas.DataFrame
        The change in each column of `y` for one unit of each variable of `X`, by instance.
    model_ : ForecastModel
        The fitted model. Its type is not a stable interface.

    Examples
    --------
    >>> from sktime.datasets import load_airline
    >>> from skts2vec.sktime import TS2VecForecaster
    >>> forecaster = TS2VecForecaster().fit(load_airline())
    >>> forecaster.predict(fh=[1, 2]).index.astype(str).tolist(), forecaster.seasons_
    (['1961-01', '1961-02'], (12,))
    """

    _tags: ClassVar[dict[str, Any]] = AUTHORS | {
        "capability:multivariate": True,
        "capability:exogenous": True,
        "capability:insample": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:missing_values": True,
        "capability:categorical_in_X": False,
        "capability:update": True,
        "capability:random_state": True,
        "property:randomness": "derandomized",
        "requires-fh-in-fit": False,
        "X-y-must-have-same-index": False,
        "y_inner_mtype": ["pd.DataFrame", *PANDAS_PANELS],
        "X_inner_mtype": ["pd.DataFrame", *PANDAS_PANELS],
    }

    _fh: ForecastingHorizon | None
    _converter_store_y: dict[str, Any]

    def __init__(
        self, transformer: Any = "drop", regressor: Any = None, random_state: Any = None
    ) -> None:
        self.transformer = transformer
        self.regressor = regressor
        self.random_state = random_state
        super().__init__()

    @staticmethod
    def default_transformer() -> TS2VecTransformer:
        """Give the transformer that `transformer=None` stands for."""
        return TS2VecTransformer(level="timestamp", context=63, max_iter=0)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those such as `transformer__context` need a transformer, or None."""
        nested = [name for name in params if name.startswith("transformer__")]
        if nested and params.get("transformer", self.transformer) == "drop":
            raise ValueError(f"{nested[0]} needs an encoder. Set transformer=None with it.")
        return super().set_params(**params)

    @property
    def seasons_(self) -> tuple[int, ...]:
        return self.model_.seasons

    @property
    def effects_(self) -> pd.DataFrame:
        histories = self._histories
        coefs = np.concatenate([effect.coef for effect in self._effects])
        return pd.DataFrame(
            coefs, histories.index([histories.variables] * len(self._effects)), histories.columns
        )

    def update(self, y: Any, X: Any = None, update_params: bool = True) -> Self:
        """Add new rows, or correct old ones. If this fails, the forecaster is unchanged.

        Parameters
        ----------
        y : series or panel
            Rows of any of the fitted instances. Each one's origin moves to its last new row.
        X : series or panel, optional
            The exogenous variables of the new rows.
        update_params : bool, default=True
            Refit on all the data so far. False trains nothing, and takes milliseconds.
        """
        before = vars(self) | {"_converter_store_y": dict(self._converter_store_y)}
        try:
            return super().update(y, X, update_params)
        except BaseException:
            self.__dict__.update(before)  # sktime has already noted the form of `y`
            raise

    def save(self, path: PathLike | None = None, serialization_format: str = "pickle") -> Any:
        """Write the fitted forecaster and its history to one safetensors file, atomically.

        Parameters
        ----------
        path : path, optional
            A name with a suffix, such as `"sales.safetensors"`. With no suffix, or no path, this
            is sktime's own `save`, which pickles.
        serialization_format : str, default="pickle"
            For sktime's own `save`.
        """
        if path is None or not Path(path).suffix:
            return super().save(path, serialization_format)
        self.check_is_fitted()
        return stored.save(self, path)

    @classmethod
    def load(cls, path: PathLike, device: str = "auto") -> Self:
        """Read a file that `save` wrote, with any encoder on `device`. No code in it can run."""
        check_device_name(device)
        if not Path(path).suffix and not Path(path).exists():
            raise ValueError(
                f"There is no file {path}. With no suffix, save writes sktime's pickle: open it "
                "with sktime.base.load, or save to a name that ends in .safetensors."
            )
        loaded = stored.load(cls, path)
        if (embedding := loaded.model_.embedding) is not None:
            loaded.model_ = replace(loaded.model_, embedding=embedding.on(device))
        return loaded

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> Self:
        histories = Histories.of(y, X)
        futures = [] if fh is None else histories.futures(fh.to_pandas(), fh.is_relative)
        self._horizon = max((int(steps[-1]) for steps, _ in futures), default=None)
        self._train(histories)
        self._freq = getattr(y.index, "freqstr", None) or histories.freq()
        self._keep(histories)
        return self

    def _update(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> Self:
        before = self._histories.until(self.cutoff)
        self._y_metadata["feature_names"] = list(before.columns)  # sktime names quantiles by it
        histories = before.with_X(X).with_y(y)
        for number in np.flatnonzero(histories.ends != before.ends).tolist():
            histories.X_at(number, np.zeros(1, int), self._effects[number].needed)
        if update_params:
            self._train(histories)
        self._keep(histories)
        return self

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.DataFrame:
        return self._quantiles(fh, X, [0.5], self._histories.columns)

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: list[float]
    ) -> pd.DataFrame:
        columns = self._get_columns(method="predict_quantiles", alpha=alpha)
        return self._quantiles(fh, X, alpha, columns)

    def _train(self, histories: Histories) -> None:
        if isinstance(self.transformer, str) and self.transformer != "drop":
            raise ValueError(
                f"transformer must be an estimator, 'drop' or None, not {self.transformer!r}."
            )
        seasons = find_seasons(histories.series(histories.y), histories.grid.seasons)
        effects = fit_effects(histories.y, histories.X, seasons)
        series = _unexplained(histories, effects)
        if not histories.variables.empty:
            seasons = find_seasons(series, histories.grid.seasons)
        seed = None if self.random_state is None else draw_seed(self.random_state)
        regressor = self.regressor
        if regressor is not None and seed is not None:
            names = [name for name in regressor.get_params() if name.endswith("random_state")]
            regressor = clone(regressor).set_params(**dict.fromkeys(names, seed))

        def fit_encoder(windows: np.ndarray) -> FittedModel:
            given = self.default_transformer() if self.transformer is None else self.transformer
            settings = {"level": "timestamp", "layout": "channels_first", "standardize": False}
            return fit_wrapped(given, windows, seed, **settings).fitted_model()

        encoder = None if self.transformer == "drop" else fit_encoder
        model = fit_forecast_model(series, seasons, self._horizon, encoder, regressor, seed or 0)
        self.model_, self._effects = model, effects

    def _quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, levels: list[float], columns: pd.Index
    ) -> pd.DataFrame:
        histories = self._histories.until(self.cutoff).with_X(X)
        futures = histories.futures(fh.to_pandas(), fh.is_relative)
        explained, places = [], []
        for number, (effect, (steps, _)) in enumerate(zip(self._effects, futures, strict=True)):
            explained.append(effect(histories.X_at(number, steps, effect.needed)))
            places.append(histories.on_wall_clock(number, steps).clip(1) - 1)
        n_steps = int(np.max(places)) + 1
        size = 2 * len(futures) * len(columns) * n_steps
        require_memory(size, f"A forecast of {n_steps:,} steps", "Shorten fh.")

        paths = self.model_.forecast(_unexplained(histories, self._effects), n_steps, levels)
        parts = []
        for own, history, added, wanted in zip(
            np.split(paths, len(futures)), histories.y, explained, places, strict=True
        ):
            channels = own[:, wanted] + added.T[..., None]  # (channels, steps, levels)
            parts.append(np.hstack(list(map(kept_above_zero, channels, history.T))))
        index = histories.index([times for _, times in futures])
        return pd.DataFrame(np.concatenate(parts), index, columns)

    def _keep(self, histories: Histories) -> None:
        self._histories = histories
        self._set_cutoff(with_freq(histories.ends[[histories.ends.argmax()]], self._freq))

    def _set_cutoff_from_y(self, y: Any) -> None:
        """Leave the cutoff to `_keep`: sktime would move it back to a corrected old row."""

    def _check_X_y(self, X: Any = None, y: Any = None, **options: Any) -> Any:
        require_sound_index(y, "y")
        require_sound_index(X, "X")
        return super()._check_X_y(X, y, **options)

    def _check_fh(self, fh: Any, pred_int: bool = False) -> ForecastingHorizon | None:
        """Leave the placing of times to the grid, which knows steps that pandas has no name for."""
        if fh is None:
            return super()._check_fh(fh, pred_int) if self._fh is None else self._fh
        if isinstance(fh, Integral | range):  # before sktime lists every step
            require_within_limits(fh=len(fh) if isinstance(fh, range) else fh)
        self._fh = check_fh(fh)
        return self._fh

    def _stored(self) -> dict[str, Any]:
        return to_plain(vars(self))

    def _restore(self, attributes: dict[str, Any]) -> None:
        history = attributes.pop("history", None)  # from a release whose model cannot be carried
        self.__dict__.update(from_plain(attributes))
        if history is not None:
            y, X = history
            self._fit(y, X, self._horizon and ForecastingHorizon([self._horizon]))

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Give the settings for sktime's checks."""
        return [{}, {"transformer": tiny_transformer(context=4), "regressor": Ridge()}]


def _unexplained(histories: Histories, effects: list[Effect]) -> list[np.ndarray]:
    """List each channel of each instance, less its exogenous effect."""
    own = zip(effects, histories.y, histories.X, strict=True)
    return histories.series([effect.removed(y, X) for effect, y, X in own])
