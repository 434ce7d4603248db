"""A trending channel leaves the levels seen in training, which is no anomaly."""

from dataclasses import replace

import numpy as np
import pandas as pd

from skts2vec.data.panel import Panel
from skts2vec.data.scaling import Scaling
from skts2vec.model.source import Spans, enumerate_repeats

N_BLOCKS = 8
# Of block means with time. A hidden level can hide a fault, so the trend must be plain.
LEAST_CORRELATION = 0.95
LEAST_RISE = 0.25  # from the first block to the last, in standard deviations


def without_trending_levels(scaling: Scaling, panel: Panel, runs: Spans) -> Scaling:
    """Hide the level of each channel that trends over `runs`, leaving its differences."""
    if not scaling.differences:
        return scaling
    values = pd.DataFrame(np.concatenate([panel.read(runs[[i]])[0] for i in range(len(runs))]))
    run, time = enumerate_repeats(runs.lengths)
    blocks = N_BLOCKS * (runs.start[run] + time) // panel.sizes[runs.series[run]]
    tamed = values.clip(values.quantile(0.01), values.quantile(0.99), axis=1)
    means = tamed.groupby(blocks).mean().reindex(range(N_BLOCKS)).to_numpy()

    centred, times = means - means.mean(0), np.arange(N_BLOCKS) - (N_BLOCKS - 1) / 2
    bound = np.linalg.norm(times) * np.linalg.norm(centred, axis=0)
    steady = np.abs(times @ centred) > LEAST_CORRELATION * bound
    large = np.abs(means[-1] - means[0]) > LEAST_RISE * tamed.std().to_numpy()
    has_differences = (2 * values.diff().count() > values.count()).to_numpy()

    mean = scaling.mean.copy()
    mean[np.flatnonzero(steady & large & has_differences)] = np.nan  # as if never observed
    return replace(scaling, mean=mean)
