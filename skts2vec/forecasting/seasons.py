"""Choose the seasonal periods of a panel, from its calendar and its values."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from skts2vec.data.spans import spread_evenly
from skts2vec.forecasting.decomposition import less_phase_means, mean_of, split_gaps
from skts2vec.forecasting.features import MOST_SEASONS

LONGEST_PERIOD = 2016  # a week of five-minute steps
MOST_SERIES, MOST_STEPS = 256, 8192
LEAST_CORRELATION = 0.04
CALENDAR_BONUS = 1.5  # another period must show this much more clearly than the calendar's


def find_seasons(series: list[np.ndarray], calendar: tuple[int, ...]) -> tuple[int, ...]:
    """A calendar period needs no proof, since each window uses a season only where it repeats."""
    by_length = np.argsort([-len(values) for values in series], kind="stable")
    sample = [series[n][-MOST_STEPS:] for n in spread_evenly(by_length, MOST_SERIES)]
    length = len(sample[0])
    x = np.stack([_surprises(values, length) for values in sample])
    expected = [period for period in calendar if period <= min(LONGEST_PERIOD, length)]
    found: list[int] = []
    for _ in range(MOST_SEASONS):
        evidence = _evidence(x, max([min(LONGEST_PERIOD, length // 2), *expected]))
        for period in found:  # a drifting season leaves traces nearby, so a second one must nest
            others = np.arange(len(evidence)).clip(1)
            nested = ((others % period == 0) | (period % others == 0)) & (others != period)
            evidence[~nested & ~np.isin(others, expected)] = 0
        best, usual = int(evidence.argmax()), max(expected, key=evidence.item, default=0)
        by_chance = np.sqrt(2 * np.log(len(evidence) + 1)) + 0.8
        if evidence[best] <= max(by_chance, CALENDAR_BONUS * evidence[usual]):
            best = usual
        if not best:
            break
        found.append(best)
        expected = [period for period in expected if period != best]
        x = less_phase_means(x, best)
    return tuple(sorted(found))


def _surprises(values: np.ndarray, length: int) -> np.ndarray:
    """Give what the last value does not predict of each one, clipped, padded to `length`."""
    out = np.full(length, np.nan)
    known = values[~np.isnan(values)]
    deviations = np.abs(known - np.median(known))
    if len(known) > 3 and deviations.any():
        x = (values - np.median(known)) / np.quantile(deviations[deviations > 0], 0.8)
        x = x.clip(-4, 4) - np.nanmean(x.clip(-4, 4))
        x = x[1:] - x[:-1] * max(0, np.nansum(x[1:] * x[:-1]) / np.nansum(x**2))
        out[length - len(x) :] = x
    return out


def _evidence(x: np.ndarray, longest: int) -> np.ndarray:
    """Give each period's z-score: how much more alike values are whole cycles apart."""
    values, seen = split_gaps(x)
    values = (values - mean_of(values, seen)[:, None]) * seen
    values = (values / (np.sqrt(mean_of(values**2, seen))[:, None] + 1e-6)).clip(-4, 4)
    size, length = next_fast_len(2 * x.shape[1]), x.shape[1]
    products, pairs = (
        irfft((np.abs(rfft(part, size)) ** 2).sum(0), size)[:length] for part in (values, seen)
    )
    evidence = np.zeros(longest + 1)
    for period in range(2, min(longest + 1, length)):
        n_pairs = pairs[period::period].sum()
        usual = products[1:].sum() / max(pairs[1:].sum(), 1)
        correlation = products[period::period].sum() / max(n_pairs, 1) - max(usual, 0)
        if correlation > LEAST_CORRELATION:
            evidence[period] = correlation * np.sqrt(max(n_pairs, 0))
    return evidence
