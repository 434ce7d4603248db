"""A trending channel leaves the levels seen in training, which is no anomaly."""

from dataclasses import replace

import numpy as np
import pandas as pd

from skts2vec.data.panel import Panel
from skts2vec.data.scaling import Scaling
from skts2vec.model.source import Spans, enumerate_repeats

N_BLOCKS = 8
LEAST_CORRELATION = 0.9  # of block medians with time: noise passes 1 time in 400, a step never
LEAST_RISE = 0.25  # from the first block to the last, in standard deviations


def without_trending_levels(scaling: Scaling, panel: Panel, runs: Spans) -> Scaling:
    """Hide the level of each channel that trends over `runs`, leaving its differences."""
    if not scaling.differences:
        return scaling
    values = pd.DataFrame(np.concatenate([panel.read(runs[[i]])[0] for i in range(len(runs))]))
    run, time = enumerate_repeats(runs.lengths)
    blocks = N_BLOCKS * (runs.start[run] + time) // panel.sizes[runs.series[run]]
    medians = values.groupby(blocks).median().reindex(range(N_BLOCKS)).to_numpy()

    centred, times = medians - medians.mean(0), np.arange(N_BLOCKS) - (N_BLOCKS - 1) / 2
    bound = np.linalg.norm(times) * np.linalg.norm(centred, axis=0)
    steady = np.abs(times @ centred) > LEAST_CORRELATION * bound
    large = np.abs(medians[-1] - medians[0]) > LEAST_RISE * values.std().to_numpy()
    has_differences = (2 * values.diff().count() > values.count()).to_numpy()

    mean = scaling.mean.copy()
    mean[np.flatnonzero(steady & large & has_differences)] = np.nan  # as if never observed
    return replace(scaling, mean=mean)
