"""A trending channel leaves the levels seen in training, which is no anomaly."""

from dataclasses import replace

import numpy as np
import pandas as pd

from skts2vec.data.inputs import Preparation
from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans, enumerate_repeats
from skts2vec.data.stages import Standardize

N_BLOCKS, FEWEST_BLOCKS = 8, 5
# Of block means with time. A hidden level can hide a fault, so the trend must be plain.
LEAST_CORRELATION = 0.95
LEAST_RISE = 0.25  # from the lowest block to the highest, in standard deviations


def without_trending_levels(scaling: Preparation, panel: Panel, runs: Spans) -> Preparation:
    """Hide the level of each channel that trends over `runs`, leaving its differences."""
    if not scaling.differences:
        return scaling
    values = pd.DataFrame(np.concatenate(list(panel.read_each(runs))))
    run, time = enumerate_repeats(runs.lengths)
    blocks = N_BLOCKS * (runs.start[run] + time) // panel.sizes[runs.series[run]]
    tamed = values.clip(values.quantile(0.01), values.quantile(0.99), axis=1)
    means = tamed.groupby(blocks).mean()  # (blocks, channels), NaN within a long gap
    times = means.mul(0).add(means.index, axis=0)

    centred, times = means - means.mean(), times - times.mean()
    bound = np.sqrt((centred**2).sum() * (times**2).sum())
    steady = (centred * times).sum().abs() > LEAST_CORRELATION * bound
    steady &= means.count() >= FEWEST_BLOCKS
    large = means.max() - means.min() > LEAST_RISE * tamed.std()
    has_differences = 2 * values.diff().count() > values.count()

    centre = np.zeros(2 * panel.n_channels)
    centre[np.flatnonzero(steady & large & has_differences)] = np.nan  # as if never observed
    return replace(scaling, stages=(*scaling.stages, Standardize(centre, np.ones_like(centre))))
