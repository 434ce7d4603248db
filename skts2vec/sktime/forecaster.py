"""The sktime forecaster."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from skts2vec.forecasting.direct import DirectForecaster
from skts2vec.forecasting.exogenous import ExogenousEffect
from skts2vec.sktime.common import AUTHORS, PANDAS_PANELS, tiny_transformer
from skts2vec.sktime.tracks import Track, by_instance, time_step
from skts2vec.transformer import TS2VecTransformer, fit_wrapped

Future = tuple[Track, np.ndarray]  # a track that covers the horizon, and the places in it


class TS2VecForecaster(BaseForecaster):
    """Forecast from a window of lags and its causal TS2Vec embedding.

    Each channel of each instance is a series of its own, and all share one encoder. The
    window is a third of the median series, up to 512 steps. Horizons up to the `fh` given
    to `fit` (else up to the window, and at most a third of the series) are forecast
    directly; later ones by feeding forecasts back. Intervals come from errors on the last
    quarter of the training rows. Exogenous variables have a linear, same-step effect.

    Parameters
    ----------
    transformer : TS2VecTransformer, FrozenEstimator or "drop", optional
        Embeds each series' deviation from its window's mean. A frozen one must be
        univariate. `"drop"` forecasts from lags alone. The default has
        `context=100, differences=True`.
    regressor : scikit-learn regressor, optional
        Maps `[lags, embedding]` to the next values. The default is a ridge regression
        that uses the embedding only where it lowers the held-out error.
    random_state : int or RandomState, optional
        Seeds the transformer and the regressor, in place of their own seeds.

    Attributes
    ----------
    model_ : DirectForecaster
        Holds the fitted `transformer`, the `window` and the direct `horizon`.

    Examples
    --------
    >>> from sktime.datasets import load_airline
    >>> from skts2vec import TS2VecTransformer
    >>> from skts2vec.sktime import TS2VecForecaster
    >>> forecaster = TS2VecForecaster(TS2VecTransformer(max_iter=5)).fit(load_airline())
    >>> forecaster.predict(fh=[1, 2]).index.astype(str).tolist()
    ['1961-01', '1961-02']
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
        "y_inner_mtype": ["pd.DataFrame", *PANDAS_PANELS],
        "X_inner_mtype": ["pd.DataFrame", *PANDAS_PANELS],
    }

    def __init__(
        self, transformer: Any = None, regressor: Any = None, random_state: Any = None
    ) -> None:
        self.transformer = transformer
        self.regressor = regressor
        self.random_state = random_state
        super().__init__()

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> Self:
        series, exogenous = by_instance(y), by_instance(X)
        step = time_step(max(series.values(), key=len).index)
        self._y_columns, self._X_columns = y.columns, None if X is None else X.columns
        self._index_names = y.index.names
        self._tracks = {
            key: Track.start(own, exogenous.get(key), step) for key, own in series.items()
        }
        self._date_cutoff()
        self._train(self._tracks, None if fh is None else max(1, _longest(self._futures(fh))))
        return self

    def _update(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> Self:
        try:
            tracks = self._with_X(X)
            for key, own in by_instance(_same_columns(y, self._y_columns, "y")).items():
                if key not in tracks:
                    raise ValueError(
                        f"Instance {key} was not seen in fit. Fit again to add series."
                    )
                tracks[key] = tracks[key].with_y(own)
                self._require_X(tracks[key], tracks[key].times.get_indexer(own.index[-1:]))
            if update_params:
                self._train(tracks, self._horizon)
            self._tracks = tracks
        finally:
            self._date_cutoff()
        return self

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.DataFrame:
        futures = self._futures(fh, X)
        return pd.DataFrame(self._forecasts(futures), self._index(futures), self._y_columns)

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: list[float]
    ) -> pd.DataFrame:
        futures = self._futures(fh, X)
        centre, quantiles = self._forecasts(futures), []
        for level in alpha:
            widths = self.model_.half_widths(abs(2 * level - 1), _longest(futures))
            quantiles.append(centre + np.sign(level - 0.5) * _at_steps(widths, futures))
        columns = self._get_columns(method="predict_quantiles", alpha=alpha)
        return pd.DataFrame(
            np.stack(quantiles, 2).reshape(len(centre), -1), self._index(futures), columns
        )

    def _train(self, tracks: dict[Hashable, Track], horizon: int | None) -> None:
        if isinstance(self.transformer, str) and self.transformer != "drop":
            raise ValueError(
                f"transformer must be an estimator, 'drop' or None, not {self.transformer!r}."
            )
        effects = {
            key: ExogenousEffect.fit(t.y[: t.end], t.X[: t.end]) for key, t in tracks.items()
        }
        transformer = default_transformer() if self.transformer is None else self.transformer
        series = _unexplained(tracks, effects)
        fit = partial(fit_wrapped, transformer, random_state=self.random_state, level="timestamp")
        self.model_ = DirectForecaster(
            series,
            horizon,
            None if transformer == "drop" else fit,
            self.regressor,
            self.random_state,
        )
        self._effects, self._horizon = effects, horizon

    def _forecasts(self, futures: dict[Hashable, Future]) -> np.ndarray:
        """Give `(rows of all instances, channels)`."""
        explained = []
        for key, (track, places) in futures.items():
            self._require_X(track, places)
            explained.append(self._effects[key](track.X)[places])
        tracks = {key: track for key, (track, _) in futures.items()}
        paths = self.model_.forecast(_unexplained(tracks, self._effects), _longest(futures))
        return _at_steps(paths, futures) + np.concatenate(explained)

    def _futures(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None = None
    ) -> dict[Hashable, Future]:
        futures = {}
        for key, track in self._with_X(X).items():
            if len(self._tracks) == 1:  # sktime's rolling evaluation may set the cutoff back
                track = replace(track, end=int(track.times.searchsorted(self.cutoff[0], "right")))
            if fh.is_relative:
                places = track.end - 1 + self._steps(fh, track)
                futures[key] = track.of_length(int(places.max()) + 1), places
            else:
                futures[key] = track.covering(fh.to_pandas())
        return futures

    def _steps(self, fh: ForecastingHorizon, track: Track) -> np.ndarray:
        steps = fh.to_pandas()
        if not isinstance(steps, pd.TimedeltaIndex):
            return steps.to_numpy(np.int64)
        return track.covering(track.times[track.end - 1] + steps)[1] + 1 - track.end

    def _with_X(self, X: pd.DataFrame | None) -> dict[Hashable, Track]:
        known = X is not None and self._X_columns is not None
        exogenous = by_instance(_same_columns(X, self._X_columns, "X") if known else None)
        return {key: track.with_X(exogenous.get(key)) for key, track in self._tracks.items()}

    def _require_X(self, track: Track, places: np.ndarray) -> None:
        if self._X_columns is not None and not track.given[places].all():
            raise ValueError(
                "The forecaster was fitted with exogenous X, so it needs X at "
                f"{track.times[places[track.given[places].argmin()]]} too."
            )

    def _index(self, futures: dict[Hashable, Future]) -> pd.Index:
        parts = {key: pd.Series(0, track.times[places]) for key, (track, places) in futures.items()}
        return (parts[()] if () in parts else pd.concat(parts)).index.set_names(self._index_names)

    def _date_cutoff(self) -> None:
        """Take the cutoff from the grid: sktime's has no frequency where rows are absent."""
        ends = [track.times[track.end - 1 : track.end] for track in self._tracks.values()]
        self._set_cutoff(max(ends, key=lambda end: end[0]).rename(self._index_names[-1]))

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Give the settings for sktime's checks."""
        return [
            {"transformer": tiny_transformer(context=4)},
            {"transformer": "drop", "regressor": Ridge()},
        ]


def default_transformer() -> TS2VecTransformer:
    return TS2VecTransformer(level="timestamp", context=100, differences=True)


def _same_columns(frame: pd.DataFrame, columns: pd.Index, name: str) -> pd.DataFrame:
    if frame.columns.equals(columns) or frame.shape[1] == len(columns) == 1:
        return frame
    if set(frame.columns) != set(columns):
        raise ValueError(
            f"{name} has columns {list(frame.columns)}, but had {list(columns)} in fit."
        )
    return frame[columns]


def _unexplained(
    tracks: dict[Hashable, Track], effects: dict[Hashable, ExogenousEffect]
) -> list[np.ndarray]:
    """List each channel of each instance, less its exogenous effect."""
    rests = (t.y[: t.end] - effects[key](t.X[: t.end]) for key, t in tracks.items())
    return [channel for rest in rests for channel in rest.T]


def _longest(futures: dict[Hashable, Future]) -> int:
    return max(int(places.max()) + 1 - track.end for track, places in futures.values())


def _at_steps(paths: np.ndarray, futures: dict[Hashable, Future]) -> np.ndarray:
    """Pick from `(instances x channels, steps)` the `(rows, channels)` that were asked for."""
    by_series = zip(np.split(paths, len(futures)), futures.values(), strict=True)
    return np.concatenate([own.T[places - track.end] for own, (track, places) in by_series])
