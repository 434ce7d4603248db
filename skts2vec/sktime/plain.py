"""pandas and sktime objects as records, so that a forecaster is stored without pickle."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sktime.datatypes._dtypekind import DtypeKind
from sktime.forecasting.base import ForecastingHorizon

from skts2vec.data.records import record
from skts2vec.data.times import to_instants, zone_name
from skts2vec.sktime.histories import Histories


@record("labelled")
class Plain:
    """The arguments from which `BUILDERS[kind]` makes an object."""

    kind: str
    parts: dict[str, Any]


def with_freq(times: pd.Index, freq: Any) -> pd.Index:
    """Give dates a pandas frequency, if they keep to it."""
    if isinstance(times, pd.DatetimeIndex):
        with suppress(ValueError):
            return pd.DatetimeIndex(times, freq=freq)
    return times


def to_plain(value: Any) -> Any:
    if type(value) is dict:
        return {key: to_plain(item) for key, item in value.items()}
    if type(value) is list:
        return [to_plain(item) for item in value]
    found = _parts(value)
    return value if found is None else Plain(found[0], to_plain(found[1]))


def from_plain(value: Any) -> Any:
    if type(value) is dict:
        return {key: from_plain(item) for key, item in value.items()}
    if type(value) is list:
        return [from_plain(item) for item in value]
    return BUILDERS[value.kind](**from_plain(value.parts)) if type(value) is Plain else value


def _parts(value: Any) -> tuple[str, dict[str, Any]] | None:
    match value:
        case Histories():
            return "histories", vars(value)
        case ForecastingHorizon():
            return "horizon", {"values": value.to_pandas(), "is_relative": value.is_relative}
        case DtypeKind():
            return "dtype_kind", {"value": int(value)}
        case pd.DataFrame():
            return "frame", {
                "data": value.to_numpy(),
                "index": value.index,
                "columns": value.columns,
            }
        case pd.MultiIndex():
            return "levels", {"arrays": [value.get_level_values(n) for n in range(value.nlevels)]}
        case pd.CategoricalIndex():
            parts = {"categories": value.categories, "ordered": value.ordered, "name": value.name}
            return "categories", parts | {"data": value.astype(value.categories.dtype)}
        case pd.DatetimeIndex():
            parts = {"zone": zone_name(value), "freq": value.freqstr, "name": value.name}
            return "dates", parts | {"instants": to_instants(value)}
        case pd.PeriodIndex():
            return "periods", {"ordinals": value.asi8, "freq": value.freqstr, "name": value.name}
        case pd.Index():
            return "index", {
                "data": value.to_numpy(),
                "dtype": str(value.dtype),
                "name": value.name,
            }
    return None


def _dates(instants: np.ndarray, zone: str | None, freq: str | None, name: Any) -> pd.Index:
    dates = pd.DatetimeIndex(instants, name=name)
    return with_freq(dates.tz_localize("UTC").tz_convert(zone), freq)


BUILDERS: dict[str, Any] = {
    "histories": Histories,
    "horizon": ForecastingHorizon,
    "dtype_kind": DtypeKind,
    "frame": pd.DataFrame,
    "levels": pd.MultiIndex.from_arrays,
    "categories": pd.CategoricalIndex,
    "dates": _dates,
    "periods": pd.PeriodIndex.from_ordinals,
    "index": lambda **parts: pd.Index(**parts, tupleize_cols=False),
}
