"""Plain statistics of each channel: level, size and length often hold the answer."""

from dataclasses import replace

import numpy as np

from skts2vec.data.inputs import Inputs, Preparation, training_survey
from skts2vec.data.panel import Panel
from skts2vec.data.spans import PADDING_ALLOWANCE, Spans, similar_lengths
from skts2vec.data.stages import Despike, expand
from skts2vec.data.views import Views

BATCH_VALUES = 2**18
N_INTERVALS = 4
LINEAR_REACH = 100.0  # in spreads: totals and peaks count values in full up to here
N_STATISTICS = 14 + N_INTERVALS


def summary_width(n_channels: int) -> int:
    return 1 + N_STATISTICS * n_channels


def prepare_summaries(panel: Panel) -> Preparation:
    """Scale as for the encoder, but let a lone peak count unless it is absurd."""
    n = panel.n_channels
    usual = Preparation.fit(panel, training_survey(panel), "channel", False, False, Views((), n, n))
    stages = (
        replace(stage, far=stage.far.clip(LINEAR_REACH)) if isinstance(stage, Despike) else stage
        for stage in usual.stages
    )
    return Preparation(tuple(stages), n)


def summarise(inputs: Inputs) -> np.ndarray:
    """Give each series' length, and statistics of its channels: NaN where they have no value."""
    lengths, whole = inputs.lengths, Spans.whole(inputs.lengths)
    out = np.full((len(lengths), summary_width(inputs.n_inputs)), np.nan, np.float32)
    whole = whole[lengths > 0]
    for members in similar_lengths(
        whole.lengths, BATCH_VALUES // inputs.n_inputs, PADDING_ALLOWANCE
    ):
        spans = whole[members]
        values = np.ascontiguousarray(inputs.read(spans).transpose(1, 2, 0), np.float64)
        with np.errstate(invalid="ignore", divide="ignore"):
            statistics = np.stack(_statistics(values, spans.lengths), axis=2)
        out[spans.series] = np.column_stack(
            [np.log(spans.lengths), statistics.reshape(len(spans), -1)]
        )
    return out


def _statistics(x: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    """Summarise `(series, channels, time)` over time."""
    seen, time = ~np.isnan(x), (np.arange(x.shape[2]) + 0.5) / lengths[:, None, None]
    filled, count = np.where(seen, x, 0), seen.sum(2)
    mean, mean_time = filled.sum(2) / count, (seen * time).sum(2) / count
    deviation, lag = (filled - mean[..., None]) * seen, (time - mean_time[..., None]) * seen
    slope = (deviation * lag).sum(2) / (np.square(lag).sum(2) + 1e-3)
    linear = expand(filled, LINEAR_REACH)
    steps = np.abs(np.diff(x, axis=2))
    ends = np.stack([seen.argmax(2), x.shape[2] - 1 - seen[..., ::-1].argmax(2)], axis=2)
    intervals = (time * N_INTERVALS).astype(int).mT == np.arange(N_INTERVALS)  # (series, time, k)
    by_interval = (filled @ intervals) / (seen @ intervals.astype(float))
    return [
        np.log1p(count),
        linear.sum(2) / count,
        np.sqrt(np.square(linear).sum(2) / count),
        np.abs(linear).max(2),
        mean,
        slope,
        mean + slope * (1 - mean_time),  # where the trend ends
        np.log(np.sqrt(np.square(deviation).sum(2) / count) + 1e-3),
        np.log(np.nansum(steps, axis=2) / (~np.isnan(steps)).sum(2) + 1e-3),
        np.fmin.reduce(x, axis=2),
        np.fmax.reduce(x, axis=2),
        *np.moveaxis(np.take_along_axis(x, ends, 2), 2, 0),
        np.take_along_axis(np.sort(x, axis=2), count[..., None] // 2, 2)[..., 0],  # the median
        *np.moveaxis(np.where(np.isnan(by_interval), mean[..., None], by_interval), 2, 0),
    ]
