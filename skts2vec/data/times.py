"""The order of time labels."""

import datetime
import warnings
from typing import TypeVar

import numpy as np
import pandas as pd
from pandas._libs.tslibs.timezones import get_timezone

Labelled = TypeVar("Labelled", pd.Series, pd.DataFrame)


def kind_of(times: pd.Index) -> str | None:
    """Say whether times are "dates", "durations" or "numbers"."""
    if isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        return "dates"
    if isinstance(times, pd.TimedeltaIndex):
        return "durations"
    return "numbers" if times.dtype.kind in "iuf" else None


def zone_name(times: pd.Index) -> str | None:
    """Name the time zone as pandas reads it back."""
    zone = getattr(times, "tz", None)
    if zone is None:
        return None
    fixed = zone.utcoffset(None)
    return str(get_timezone(zone) if fixed is None else datetime.timezone(fixed))


def in_zone(dates: pd.DatetimeIndex, zone: str | None) -> pd.DatetimeIndex:
    """Convert dates to the zone of earlier ones."""
    if (dates.tz is None) != (zone is None):
        raise ValueError(
            f"The earlier dates have {f'the time zone {zone}' if zone else 'no time zone'}, but "
            f"{dates[0]} has {'none' if zone else 'one'}. Use tz_localize to make them alike."
        )
    return dates if zone is None else dates.tz_convert(zone)


def sortable_times(labels: pd.Index) -> pd.Index | None:
    """Give labels that sort in time order, or None for names that are not times."""
    if isinstance(labels, pd.CategoricalIndex):
        if labels.ordered and not labels.hasnans:
            return pd.Index(labels.codes)
        labels = pd.Index(np.asarray(labels))
    if isinstance(labels, pd.MultiIndex):
        raise ValueError("Each series needs a plain time index, not a MultiIndex.")
    if labels.hasnans:
        raise ValueError("Some rows have no time (NaN or NaT). Drop them or fill in their time.")
    if labels.inferred_type != "string" or labels.empty:
        return labels
    numbers = pd.to_numeric(labels, errors="coerce")
    if not numbers.hasnans:
        return numbers
    dates = pd.to_datetime(labels, format="ISO8601", utc=True, errors="coerce")
    if not dates.hasnans:
        return dates
    unread = labels[dates.isna()][0]
    with warnings.catch_warnings(action="ignore"):
        if dates.isna().all() and pd.isna(pd.to_datetime(unread, errors="coerce")):
            return None
    raise ValueError(
        f"The times are text such as {unread!r}, whose order is ambiguous. "
        "Parse them first, with pandas.to_datetime(..., format=...)."
    )


def require_time_order(labels: pd.Index) -> None:
    """Refuse a recording whose index contradicts the order of its rows."""
    times = sortable_times(labels)
    if times is None:
        return
    _require_unique(labels, times)
    if not times.is_monotonic_increasing:
        step = int(np.argmax(times[1:] < times[:-1]))
        raise ValueError(
            f"The time index is not sorted: {labels[step + 1]} follows {labels[step]}. Use "
            "X.sort_index(), or X.reset_index(drop=True) if the rows are in time order already."
        )


def in_time_order(series: Labelled) -> Labelled:
    """Sort one series of a panel by its time index."""
    times = sortable_times(series.index)
    if times is None:
        return series
    _require_unique(series.index, times)
    return series if times.is_monotonic_increasing else series.iloc[times.argsort()]


def _require_unique(labels: pd.Index, times: pd.Index) -> None:
    if not times.is_unique:
        repeated = ", ".join(map(str, labels[times.duplicated()][:5]))
        raise ValueError(
            f"The time index has duplicates: {repeated}. Merge them, as with "
            "X.groupby(level=0).mean(), or use X.reset_index(drop=True) if they are not times."
        )
