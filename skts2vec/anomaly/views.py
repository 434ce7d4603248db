"""Descriptions of each step's recent past, for each channel: by the encoder, and by windows."""

from dataclasses import dataclass, field, replace

import numpy as np

from skts2vec.anomaly.expectations import Expectation
from skts2vec.anomaly.history import trailing_mean, windows
from skts2vec.anomaly.recipes import Recipe, View
from skts2vec.core.fitted import FittedModel
from skts2vec.data.inputs import Preparation
from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans
from skts2vec.inference.windows import pool_windows_

SHAPE_POINTS = 16
LEAST_ROUGHNESS = 0.02  # what a stuck sensor reads, in usual steps


@dataclass(frozen=True)
class Stretch:
    """Consecutive steps of one series. A lane is a channel, or all if they are encoded as one."""

    inputs: np.ndarray  # (time, columns): the scaled channels, then their differences
    observed: np.ndarray  # (time, channels)
    seconds: np.ndarray  # (time,): the time on the wall, or NaN
    context: int  # how many earlier steps an embedding sees
    lane_observed: np.ndarray  # (time, lanes)
    lane_present: np.ndarray  # observed, or in a bridged gap
    # (the last steps, lanes, masks, width)
    embeddings: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def z(self) -> np.ndarray:
        return self.inputs[:, : self.observed.shape[1]]

    @property
    def observed_z(self) -> np.ndarray:
        """Without the bridged steps, which depend on later ones."""
        return np.where(self.observed, self.z, np.nan)


def describe(
    view: View, stretch: Stretch, n_rows: int, expectation: Expectation | None = None
) -> np.ndarray:
    """Give `(last rows, lanes, dims)`, with NaN where a step or some of its window is missing."""
    if expectation is None:
        rows = DESCRIPTIONS[view.kind](stretch, view.steps, n_rows)
    else:
        z = stretch.observed_z
        residuals = z - expectation(z, stretch.seconds)
        rows = (trailing_mean(residuals, view.steps, n_rows) + 0 * residuals[-n_rows:])[..., None]
    observed = (stretch.lane_observed if view.is_encoded else stretch.observed)[-n_rows:]
    return rows if observed.all() else np.where(observed[..., None], rows, np.nan)


def count_lanes(model: FittedModel) -> int:
    columns = model.schema.n_channels * (1 + model.preparation.differences)
    return columns // model.weights.config.input_dims


def with_embeddings(
    stretch: Stretch,
    model: FittedModel,
    recipe: Recipe,
    n_rows: int,
    earlier: np.ndarray | None = None,
) -> Stretch:
    """Encode the last `n_rows`, and those that they look back on unless `earlier` holds them."""
    kinds = {view.kind for view in recipe.backs if view.is_encoded}
    if not kinds:
        return stretch
    masks = (False, True) if "masked" in kinds else (False,)
    needed = n_rows + recipe.encoded_back * (earlier is None)
    new = _embed(model, stretch.inputs, max(0, len(stretch.inputs) - needed), masks, recipe.width)
    return replace(stretch, embeddings=new if earlier is None else np.concatenate([earlier, new]))


def _embed(
    model: FittedModel, inputs: np.ndarray, first: int, masks: tuple[bool, ...], width: int
) -> np.ndarray:
    n_lanes, input_dims = count_lanes(model), model.weights.config.input_dims
    out = np.empty((len(inputs) - first, n_lanes, len(masks), min(width, model.width)), np.float32)
    lanes = Panel.of([inputs[:, lane::n_lanes][:, :input_dims] for lane in range(n_lanes)])
    spans = Spans(np.arange(n_lanes), np.full(n_lanes, first), lanes.sizes)
    bare = replace(model, preparation=Preparation((), input_dims))
    for lane, start, features in bare.causal_chunks(lanes, spans, masks):
        out[start - first :][: len(features), lane] = features[..., :width]
    return out


def _embedding(stretch: Stretch, steps: int, n_rows: int) -> np.ndarray:
    features = stretch.embeddings[-(n_rows + steps - 1) :, :, 0]
    if steps > 1:
        features = features.copy()
        pool_windows_(features.reshape(len(features), 1, -1), [(steps - 1, 0)])
    return features[-n_rows:]


def _pooled(stretch: Stretch, steps: int, n_rows: int) -> np.ndarray:
    """Only for windows whose embeddings saw no gap, since those would set the maxima."""
    gaps = np.where(stretch.lane_present, 0, np.float32(np.nan))
    whole = windows(gaps, steps + stretch.context, n_rows).sum(-1)
    return _embedding(stretch, steps, n_rows) + whole[..., None]


def _masked(stretch: Stretch, steps: int, n_rows: int) -> np.ndarray:
    """The paper's score: how far the embedding moves when its newest point is hidden."""
    features = stretch.embeddings[-n_rows:]
    return np.abs(features[:, :, 0] - features[:, :, 1]).sum(-1, keepdims=True) + 1e-6


def _statistics(stretch: Stretch, steps: int, n_rows: int) -> np.ndarray:
    z, moves = stretch.z, np.abs(stretch.inputs[:, stretch.z.shape[1] :])
    window = windows(z, steps, n_rows)
    mean = window.mean(-1)
    spread = np.sqrt(np.maximum(windows(z * z, steps, n_rows).mean(-1) - mean * mean, 0))
    roughness = np.log(windows(moves, steps - 1, n_rows).mean(-1) + LEAST_ROUGHNESS)
    offsets = window.min(-1) - mean, window.max(-1) - mean, z[-n_rows:] - mean
    return np.stack([mean, spread, *offsets, roughness], -1)


def _levels(stretch: Stretch, steps: int, n_rows: int) -> np.ndarray:
    """The means of ever shorter windows, down to the value itself."""
    widths = [steps // 4**power for power in range((steps.bit_length() + 1) // 2)]
    return np.stack([windows(stretch.z, width, n_rows).mean(-1) for width in widths], -1)


def _jump(stretch: Stretch, steps: int, n_rows: int) -> np.ndarray:
    """The value, and its distance from the median before it: a spike marks its own step alone."""
    window = windows(stretch.z, steps, n_rows)
    return np.stack([window[..., -1], window[..., -1] - np.median(window[..., :-1], -1)], -1)


def _shape(stretch: Stretch, steps: int, n_rows: int) -> np.ndarray:
    block = steps // SHAPE_POINTS
    means = windows(stretch.z, block, n_rows + steps - block).mean(-1)
    points = windows(means, steps - block + 1, n_rows)[..., ::block]
    return points - points.mean(-1, keepdims=True)


DESCRIPTIONS = {
    "embedding": _embedding,
    "pooled": _pooled,
    "masked": _masked,
    "statistics": _statistics,
    "jump": _jump,
    "levels": _levels,
    "value": _levels,
    "shape": _shape,
}
