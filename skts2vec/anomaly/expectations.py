"""What a channel should read, going by the clock or by another channel."""

import numpy as np
import pandas as pd

from skts2vec.data.records import record

DAY, SHORTEST_SLOT = 86_400, 900  # in seconds
# Ways to group the days from Monday on: all alike, a weekend, its two days apart, each its own.
WEEKS = np.array([[0] * 7, [0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 0, 1, 2], [0, 1, 2, 3, 4, 5, 6]])
FEWEST_DAYS = 3  # so that one odd day does not move a median
MOST_ERROR = 0.8  # of a profile, over that of one level for all times
LEAST_CORRELATION, FEWEST_PAIRS = 0.8, 64


@record("calendar")
class Calendar:
    profile: np.ndarray  # (weekdays, slots of the day, channels), NaN where nothing is expected

    def __call__(self, z: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        day, slot = _day_and_slot(np.nan_to_num(seconds), self.profile.shape[1])
        return np.where(np.isnan(seconds)[:, None], np.nan, self.profile[_weekday(day), slot])


@record("peers")
class Peers:
    """Each channel as a straight line in the one that it follows most closely."""

    peer: np.ndarray
    slope: np.ndarray  # NaN for a channel that follows none
    intercept: np.ndarray

    def __call__(self, z: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * z[:, self.peer]


Expectation = Calendar | Peers


def learn_calendar(z: np.ndarray, seconds: np.ndarray) -> Calendar | None:
    """Give each channel the grouping of weekdays that would best predict a day left out."""
    dated = ~np.isnan(seconds)
    if dated.sum() < FEWEST_DAYS or np.ptp(seconds[dated]) < (FEWEST_DAYS - 1) * DAY:
        return None
    step = np.median(np.abs(np.diff(seconds[dated])))
    n_slots = max(1, round(DAY / max(step, SHORTEST_SLOT)))
    cells = pd.DataFrame(z[dated]).groupby(list(_day_and_slot(seconds[dated], n_slots))).median()
    day, slot = (cells.index.get_level_values(level).to_numpy() for level in (0, 1))
    least = MOST_ERROR * (cells - cells.median()).abs().mean().to_numpy()
    best = np.full((7, n_slots, z.shape[1]), np.nan)
    for week in WEEKS:
        groups = cells.groupby(keys := week[_weekday(day)] * n_slots + slot)
        counts = groups.count().where(lambda count: count >= FEWEST_DAYS)
        medians, n = groups.median().where(counts.notna()), counts.loc[keys].to_numpy()
        errors = np.abs(cells.to_numpy() - medians.loc[keys].to_numpy()) * (n + 1) / (n - 1)
        n_known = (~np.isnan(errors)).sum(0)
        error = np.nansum(errors, 0) / np.maximum(n_known, 1)
        better = (error < least) & (2 * n_known > cells.count().to_numpy())
        profile = medians.reindex(range(7 * n_slots)).to_numpy().reshape(best.shape)[week]
        best, least = np.where(better, profile, best), np.where(better, error, least)
    return None if np.isnan(best).all() else Calendar(best)


def learn_peers(z: np.ndarray, seconds: np.ndarray) -> Peers | None:
    seen = ~np.isnan(z)
    if z.shape[1] == 1 or seen.any(1).sum() < FEWEST_PAIRS:
        return None
    tamed = np.nan_to_num(z).clip(-3, 3)  # an outage of two channels does not make them peers
    centre = tamed.sum(0) / np.maximum(seen.sum(0), 1)
    centred = np.where(seen, tamed - centre, 0)
    products, squares = centred.T @ centred, seen.T @ centred**2 + 1e-9  # [a, b]: of b, where a is
    correlation = np.abs(products) / np.sqrt(squares * squares.T)
    correlation *= seen.T.astype(float) @ seen >= FEWEST_PAIRS
    np.fill_diagonal(correlation, 0)
    own, peer = np.arange(z.shape[1]), correlation.argmax(1)
    slope = np.where(
        correlation[own, peer] > LEAST_CORRELATION, (products / squares)[own, peer], np.nan
    )
    return None if np.isnan(slope).all() else Peers(peer, slope, centre - slope * centre[peer])


LEARNERS = {"calendar": learn_calendar, "peers": learn_peers}


def _day_and_slot(seconds: np.ndarray, n_slots: int) -> tuple[np.ndarray, np.ndarray]:
    # Slots start a little early, so that jitter round the hour does not change the slot.
    return np.divmod(np.floor((seconds + 150) * n_slots / DAY).astype(np.int64), n_slots)


def _weekday(day: np.ndarray) -> np.ndarray:
    return (day + 3) % 7  # 1970 began on a Thursday
