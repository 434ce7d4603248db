"""Time labels: their type, their zone and their order."""

import datetime
import re
import warnings
from typing import TypeVar

import numpy as np
import pandas as pd
from pandas._libs.tslibs.timezones import get_timezone

Labelled = TypeVar("Labelled", pd.Series, pd.DataFrame)

ZONE_SUFFIX = r"[T ]\d.*(?:Z|[+-]\d\d(?::?\d\d)?)$"
# "01.02" and "11.2024" read as numbers, but do not sort as the dates they may be.
DOTTED_DATE = r"(?:0?[1-9]|[12]\d|3[01])\.(?:0[1-9]|[12]\d|3[01]|(?:19|20)\d\d)"
# pandas also reads names such as "T1" and "may" as dates.
DATE_LIKE = r"\d\D+\d|\d{4}|[A-Za-z]{3}.*\d|\d.*[A-Za-z]{3}"
TIME_NAME = re.compile(
    r"time|date|stamp|step|cycle|epoch|frame|year|month|week|day|hour|minute|second"
    r"|(?:^|_)(?:t|ts|s|ms|sec|min)$",
    re.IGNORECASE,
)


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
    """Read labels as times of one type, or give None for names that are not times."""
    if isinstance(labels, pd.MultiIndex):
        raise ValueError("Each series needs a plain time index, not a MultiIndex.")
    if labels.hasnans:
        raise ValueError("Some rows have no time (NaN or NaT). Drop them or fill in their time.")
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("Some rows have an infinite time. Drop them or correct their time.")
    if isinstance(labels, pd.CategoricalIndex):
        known = labels.categories
        if labels.ordered and not (kind_of(known) and known.is_monotonic_increasing):
            return pd.Index(labels.codes)
        labels = labels.astype(known.dtype)
    if labels.dtype.kind in "mM" and kind_of(labels) is None:  # held by Arrow
        labels = labels.astype(object)
    if labels.dtype.kind != "O" or labels.empty or kind_of(labels):
        return labels
    times = _from_text(labels) if labels.inferred_type == "string" else _from_objects(labels)
    return None if times is None else times.rename(labels.name)


def as_clock(times: pd.Index | None) -> pd.Index | None:
    """Keep times whose spacing means something: unnamed integers only number the rows."""
    if times is None or kind_of(times) is None:
        return None
    return None if times.dtype.kind in "iu" and times.name is None else times


def joined_clocks(clocks: list[pd.Index]) -> pd.Index | None:
    """Lay the times of several series end to end, unless they are of different kinds."""
    first = clocks[0]
    if len({(kind_of(clock), zone_name(clock) is None) for clock in clocks}) > 1:
        return None
    if any(clock.dtype != first.dtype for clock in clocks) and kind_of(first) == "dates":
        clocks = [in_zone(as_stamps(clock), zone_name(first)) for clock in clocks]
    return clocks[0].append(clocks[1:]).rename(first.name)


def as_stamps(times: pd.Index) -> pd.Index:
    """Let each period stand for its start."""
    return times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times


def to_instants(times: pd.Index) -> np.ndarray:
    """Give times as an array that can be stored, in UTC if they have a zone."""
    times = as_stamps(times)
    return (times if zone_name(times) is None else times.tz_convert(None)).to_numpy()


def from_instants(instants: np.ndarray, clock: pd.Index) -> pd.Index:
    """Undo `to_instants`, into the type and zone of `clock`."""
    times = pd.Index(instants)
    if isinstance(clock, pd.PeriodIndex):
        return times.to_period(clock.freq)
    return times if zone_name(clock) is None else times.tz_localize("UTC").tz_convert(clock.tz)


def names_series(labels: pd.Index) -> bool:
    """Tell whether a plain index says which series each row is from, and not when it is."""
    if labels.is_unique or labels.dtype.kind not in "iuO":
        return False
    times = sortable_times(labels.unique())
    if times is not None and (times.dtype.kind not in "iu" or len(labels) < 3 * len(times)):
        return False
    # Unnamed labels that come round again may be weekdays, or the row numbers of joined tables.
    in_runs = (labels[1:] != labels[:-1]).sum() < labels.nunique()
    return not TIME_NAME.search(str(labels.name)) and (in_runs or labels.name is not None)


def require_time_order(labels: pd.Index) -> pd.Index | None:
    """Give a recording's times, and refuse an index that contradicts the order of its rows."""
    times = sortable_times(labels)
    _require_unique(labels, labels if times is None else times)
    if times is None:
        return None
    if not times.is_monotonic_increasing:
        step = int(np.argmax(times[1:] < times[:-1]))
        raise ValueError(
            f"The time index is not sorted: {labels[step + 1]} follows {labels[step]}. Use "
            "X.sort_index(), or X.reset_index(drop=True) if the rows are in time order already."
        )
    return times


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
            "X.groupby(level=0).mean(). If the rows are from several series, index them by "
            "both series and time, as with X.set_index([id, time]). If they are one series in "
            "time order, use X.reset_index(drop=True)."
        )


def _from_text(labels: pd.Index) -> pd.Index | None:
    text = labels.str.strip()
    numbers = pd.to_numeric(text, errors="coerce")
    if not numbers.hasnans:
        if not text.str.fullmatch(DOTTED_DATE).all():
            return numbers
        raise _ambiguous(labels[0])
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if not dates.hasnans:
        return _zoned_or_naive(dates, np.asarray(text.str.contains(ZONE_SUFFIX)), labels)
    unread = labels[dates.isna()][0]
    with warnings.catch_warnings(action="ignore"):
        reads_as_date = pd.notna(pd.to_datetime(unread, errors="coerce"))
    if dates.isna().all() and not (reads_as_date and re.search(DATE_LIKE, unread)):
        return None
    raise _ambiguous(unread)


def _from_objects(labels: pd.Index) -> pd.Index:
    kind = labels.inferred_type
    if kind in ("date", "datetime", "datetime64"):
        zoned = np.array([getattr(label, "tzinfo", None) is not None for label in labels])
        return _zoned_or_naive(pd.to_datetime(labels, utc=True), zoned, labels)
    if kind in ("time", "timedelta", "timedelta64"):
        return pd.to_timedelta(labels.astype(str) if kind == "time" else labels)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return pd.to_numeric(labels)
    examples = list({type(label): label for label in labels}.values())
    if len(examples) > 1:
        raise ValueError(
            f"The times are of mixed types, such as {examples[0]!r} and {examples[1]!r}. "
            "Convert them to one, with pandas.to_datetime or pandas.to_numeric."
        )
    return labels.infer_objects()


def _zoned_or_naive(utc: pd.DatetimeIndex, zoned: np.ndarray, labels: pd.Index) -> pd.Index:
    if zoned.any() and not zoned.all():
        raise ValueError(
            f"Some times have a time zone and some do not, such as {labels[zoned][0]} and "
            f"{labels[~zoned][0]}. Give all of them one, or none."
        )
    return utc if zoned.any() else utc.tz_localize(None)


def _ambiguous(text: str) -> ValueError:
    return ValueError(
        f"The times are text such as {text!r}, whose order is ambiguous. "
        "Parse them first, with pandas.to_datetime(..., format=...) or pandas.to_numeric."
    )
