"""Dates that recur by the month.

An anchor says where in its month a date lies: a day's number, or a pandas offset such as "BME".
"""

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

Anchors = tuple[str, ...]  # one, or two for dates twice a month

WEEKDAYS = "MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"
TWICE_A_MONTH = [("1", "15"), ("15", "ME"), ("1", "16")]


def likely_anchors(wall: pd.DatetimeIndex) -> list[Anchors]:
    """List the anchors that the dates could have, the plainest first."""
    weekday, week = WEEKDAYS[wall[0].day_of_week], min((wall[0].day + 6) // 7, 4)
    plain = ["ME", str(wall.day.max()), "BMS", "BME"]
    # Every fourth Friday is the third of its month for a while, but is no monthly date.
    every_few_weeks = len(np.unique(np.diff(wall.normalize().asi8))) == 1
    by_weekday = [] if every_few_weeks else [f"WOM-{week}{weekday}", f"LWOM-{weekday}"]
    return [*((anchor,) for anchor in plain + by_weekday), *TWICE_A_MONTH]


def month_ticks(wall: pd.DatetimeIndex, anchors: Anchors) -> np.ndarray:
    """Count the months since 1970, or the half months if there are two anchors."""
    months = wall.to_numpy().astype("M8[M]").astype(np.int64)
    if len(anchors) < 2:
        return months
    return 2 * months + (wall.to_numpy() >= _days(months, anchors[1]))


def month_dates(ticks: np.ndarray, anchors: Anchors) -> pd.DatetimeIndex:
    """Undo `month_ticks`, to the day."""
    months, half = np.divmod(ticks, len(anchors))
    days = np.choose(half, [_days(months, anchor) for anchor in anchors])
    return pd.DatetimeIndex(days.astype("M8[s]"))


def _days(months: np.ndarray, anchor: str) -> np.ndarray:
    places, distinct = pd.factorize(months)
    firsts = distinct.astype("M8[M]").astype("M8[D]")
    if anchor.isdigit():
        lasts = (distinct + 1).astype("M8[M]").astype("M8[D]") - 1
        return np.minimum(firsts + int(anchor) - 1, lasts)[places]
    offset = to_offset(anchor)
    days = [offset.rollforward(pd.Timestamp(first)).to_datetime64() for first in firsts]
    return np.array(days, "M8[D]")[places]
