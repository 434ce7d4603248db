"""Find values so far from their neighbours that they are glitches, not history."""

import numpy as np
from scipy.ndimage import median_filter

FAR = 4.0  # times the largest ordinary change
RARE, FEWEST_ORDINARY = 0.04, 5  # the largest ordinary change has this share, or count, above it
NEIGHBOURHOODS = 7, 49  # a run of half as many values is a new level
NEW_LEVEL = 3  # and so is a run this long that has not ended
FEWEST_VALUES = 10


def without_spikes(
    values: np.ndarray, seasons: tuple[int, ...] = (), has_events: bool = False
) -> np.ndarray:
    """Give `values` with NaN for each spike. A peak that comes back with a season is none.

    If it `has_events`, as a promotion flag does, a spike must stand out from those too.
    """
    places = np.flatnonzero(~np.isnan(values))
    if len(places) < FEWEST_VALUES:
        return values
    known = values[places]
    changes = np.abs(np.diff(known))
    moves = changes[changes > 0] if has_events else changes
    rank = max(FEWEST_ORDINARY, int(RARE * len(moves)))
    if len(moves) < rank or changes.max() <= (limit := FAR * np.partition(moves, -rank)[-rank]):
        return values
    neighbourhood = int(np.clip(len(known) // 4 | 1, *NEIGHBOURHOODS))
    bumps = known - median_filter(known, neighbourhood, mode="mirror")
    low, high = np.quantile(known, [0.1, 0.9], method="nearest")
    far = np.abs(bumps) > max(limit, high - low)
    run = int(far[::-1].argmin())
    if run >= NEW_LEVEL or (run and changes[-run] <= FAR * changes[-run - 1]):  # or fast growth
        far[-run:] = False

    everywhere = np.zeros(len(values))
    everywhere[places] = bumps
    spikes = places[far]
    for shift in (sign * period for period in seasons for sign in (-1, 1)):
        inside = (spikes + shift >= 0) & (spikes + shift < len(values))
        echo = everywhere.take(spikes + shift, mode="clip") / everywhere[spikes]
        spikes = spikes[~(inside & (echo > 1 / FAR))]
    cleaned = values.copy()
    cleaned[spikes] = np.nan
    return cleaned


def kept_above_zero(quantiles: np.ndarray, history: np.ndarray) -> np.ndarray:
    """Keep forecasts of a series that was never negative so, and of a positive one positive."""
    lowest = np.nanmin(history)
    if lowest < 0:
        lowest = np.nanmin(without_spikes(history))
    if lowest <= 0:
        return quantiles if lowest < 0 else np.maximum(quantiles, 0)
    knee = lowest / 4  # below it quantiles bend toward zero, and so stay in order
    return np.where(quantiles < knee, knee / (2 - np.minimum(quantiles / knee, 1)), quantiles)
