"""What rich pooling gathers about each unit over time. This is its plain definition."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skts2vec.data.arrays import Array, library
from skts2vec.inference.pieces import Encoded


class Summary(NamedTuple):
    """Each is `(columns, units)`. From `mean` on they are means over time."""

    length: Array
    first: Array
    last: Array
    highest: Array
    lowest: Array
    mean: Array
    variance: Array
    skewness: Array
    travel: Array  # the size of a step
    side: Array  # of the median, from -1 to 1
    side_changes: Array
    share_below: Array
    share_above: Array
    excess_below: Array
    excess_above: Array


class Levels(NamedTuple):
    """Each unit's thresholds, and the width of the ramp over which a step comes to count."""

    low: Array
    middle: Array
    high: Array
    ramp: Array

    def side(self, x: Array) -> Array:
        return ((x - self.middle) / self.ramp).clip(-1, 1)

    def own_spread(self, variance: Array) -> Array:
        # With a floor, so that a flat series' rounding is not magnified.
        return library(variance).sqrt(variance) + self.ramp


def summarise_block(x: Tensor, levels: Levels, batch: Encoded) -> Tensor:
    """Give the fields of a `Summary` of `(time, columns, units)`, as `(columns, fields, units)`."""
    previous = (torch.arange(x.shape[0], device=x.device) - 1).clamp(min=0)
    mean, side = batch.mean(x), levels.side(x)
    centred = x - mean
    variance = batch.mean(centred.square())
    below, above = (levels.low - x).relu(), (x - levels.high).relu()
    summary = Summary(
        length=batch.lengths[:, None].to(x.dtype).expand_as(mean),
        first=x[0],
        last=batch.last(x),
        highest=batch.filled(x, -torch.inf).amax(0),
        lowest=batch.filled(x, torch.inf).amin(0),
        mean=mean,
        variance=variance,
        skewness=batch.mean((centred / levels.own_spread(variance)) ** 3),
        travel=batch.mean((x - x[previous]).abs()),
        side=batch.mean(side),
        side_changes=batch.mean((side - side[previous]).abs()),
        share_below=batch.mean(below.minimum(levels.ramp)),
        share_above=batch.mean(above.minimum(levels.ramp)),
        excess_below=batch.mean(below),
        excess_above=batch.mean(above),
    )
    return torch.stack(summary, dim=1)


def merge_summaries(
    earlier: np.ndarray, later: np.ndarray, share: float, levels: Levels
) -> np.ndarray:
    """Join the summaries of two consecutive pieces."""
    mixed = earlier + share * (later - earlier)
    a, b, both = (Summary(*s.swapaxes(0, 1)) for s in (earlier, later, mixed))
    length = a.length + b.length
    variance = both.variance + share * (1 - share) * (b.mean - a.mean) ** 2
    spread = levels.own_spread(variance)

    def skewness(part: Summary) -> np.ndarray:
        shift, ratio = (part.mean - both.mean) / spread, levels.own_spread(part.variance) / spread
        return part.skewness * ratio**3 + 3 * shift * (part.variance / spread**2) + shift**3

    merged = both._replace(
        length=length,
        first=a.first,
        last=b.last,
        highest=np.maximum(a.highest, b.highest),
        lowest=np.minimum(a.lowest, b.lowest),
        variance=variance,
        skewness=(1 - share) * skewness(a) + share * skewness(b),
        travel=both.travel + np.abs(b.first - a.last) / length,
        side_changes=both.side_changes
        + np.abs(levels.side(b.first) - levels.side(a.last)) / length,
    )
    return np.stack(merged, axis=1)
