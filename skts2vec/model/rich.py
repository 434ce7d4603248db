"""Rich pooling: the distribution, over time, of every unit inside every block.

Shares of time beyond a threshold are what makes MiniRocket (Dempster et al., KDD 2021)
accurate. Units are read before each block's inner GELU, where they are local filters,
and not yet mixed into the residual stream.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skts2vec.data.spans import Source
from skts2vec.model.encoder import Encoder
from skts2vec.model.inference import Encoded, cut_series, encode_pieces

QUANTILES = 0.1, 0.5, 0.9
STATISTICS = (
    "max",
    "min",
    "share_above_q50",
    "share_below_q10",
    "share_above_q90",
    "excess_below_q10",
    "excess_above_q90",
    "crossings_of_q50",
    # The rest are relative to the series' own mean and spread.
    "max_z",
    "min_z",
    "skewness",
    "roughness",
)
# A step counts gradually, over this part of its unit's spread. A sharp count would flip
# with rounding wherever a flat stretch lies on a threshold.
RAMP = 0.02
# Tail statistics are skewed, so their square root is used, kept off its steep start.
ROOT_OFFSET = 1e-3
SAMPLED_STEPS, SAMPLED_ROWS = 2**16, 4096


class Summary(NamedTuple):
    """Each is `(pieces, units)`. From `mean` on they are means over time."""

    length: Tensor
    first: Tensor
    last: Tensor
    highest: Tensor
    lowest: Tensor
    mean: Tensor
    variance: Tensor
    skewness: Tensor
    travel: Tensor  # the size of a step
    side: Tensor  # of the median, from -1 to 1
    side_changes: Tensor
    share_below: Tensor
    share_above: Tensor
    excess_below: Tensor
    excess_above: Tensor


class Levels(NamedTuple):
    """Each unit's thresholds, and the width of its ramp."""

    low: Tensor
    middle: Tensor
    high: Tensor
    ramp: Tensor

    def by_block(self, widths: list[int]) -> list["Levels"]:
        return [Levels(*own) for own in zip(*(field.split(widths) for field in self), strict=True)]

    def side(self, x: Tensor) -> Tensor:
        return (x - self.middle).div_(self.ramp).clamp_(-1, 1)

    def own_spread(self, variance: Tensor) -> Tensor:
        # With a floor, so that a flat series' rounding is not magnified.
        return variance.sqrt() + self.ramp


@dataclass
class RichPooling:
    thresholds: np.ndarray  # (quantiles, units of all blocks)
    block_widths: list[int]

    @property
    def width(self) -> int:
        return len(STATISTICS) * sum(self.block_widths)

    def names(self) -> list[str]:
        return [
            f"block{block}_unit{unit}_{statistic}"
            for statistic in STATISTICS
            for block, width in enumerate(self.block_widths)
            for unit in range(width)
        ]

    def summarise(self, batch: Encoded) -> Tensor:
        """Give `(pieces, fields of Summary, units)`."""
        levels = self._levels(batch.lengths.device).by_block(self.block_widths)
        # The activations end with the encoder's output, which is never computed here.
        blocks = zip(levels, batch.activations, strict=False)
        summaries = [_summarise_block(x, own, batch) for own, x in blocks]
        return torch.cat([torch.stack(summary, dim=1) for summary in summaries], dim=2)

    def merge(self, earlier: Tensor, later: Tensor, share: float) -> Tensor:
        levels = self._levels(earlier.device)
        a, b, both = (Summary(*s.unbind(1)) for s in (earlier, later, earlier.lerp(later, share)))
        length = a.length + b.length
        variance = both.variance + share * (1 - share) * (b.mean - a.mean) ** 2
        spread = levels.own_spread(variance)

        def skewness(part: Summary) -> Tensor:
            shift, ratio = (
                (part.mean - both.mean) / spread,
                levels.own_spread(part.variance) / spread,
            )
            return part.skewness * ratio**3 + 3 * shift * (part.variance / spread**2) + shift**3

        side_change = levels.side(b.first) - levels.side(a.last)
        merged = both._replace(
            length=length,
            first=a.first,
            last=b.last,
            highest=a.highest.maximum(b.highest),
            lowest=a.lowest.minimum(b.lowest),
            variance=variance,
            skewness=skewness(a).lerp(skewness(b), share),
            travel=both.travel + (b.first - a.last).abs() / length,
            side_changes=both.side_changes + side_change.abs() / length,
        )
        return torch.stack(merged, dim=1)

    def finish(self, summaries: Tensor) -> Tensor:
        levels = self._levels(summaries.device)
        s = Summary(*summaries.unbind(1))
        spread, usual_spread = levels.own_spread(s.variance), levels.ramp / RAMP
        tails = (
            s.share_below / levels.ramp,
            s.share_above / levels.ramp,
            s.excess_below / usual_spread,
            s.excess_above / usual_spread,
            s.side_changes / 2,
        )
        statistics = (
            s.highest,
            s.lowest,
            (s.side + 1) / 2,
            *((tail + ROOT_OFFSET).sqrt() for tail in tails),
            (s.highest - s.mean) / spread,
            (s.lowest - s.mean) / spread,
            s.skewness.asinh(),
            (s.travel / spread + ROOT_OFFSET).log(),
        )
        return torch.cat(statistics, dim=1)

    def _levels(self, device: torch.device) -> Levels:
        spread = self.thresholds[2] - self.thresholds[0]
        # A unit that was flat in training has no spread of its own.
        ramp = RAMP * np.maximum(spread, 0.01)
        return Levels(*torch.from_numpy(np.vstack([self.thresholds, ramp])).to(device).unbind())


def _summarise_block(x: Tensor, levels: Levels, batch: Encoded) -> Summary:
    previous = (torch.arange(x.shape[0], device=x.device) - 1).clamp_(min=0)

    def mean_step(values: Tensor) -> Tensor:
        return batch.mean_(values.index_select(0, previous).sub_(values).abs_())

    highest = batch.fill_padding_(x, -torch.inf).amax(0)
    lowest = batch.fill_padding_(x, torch.inf).amin(0)
    mean = batch.mean_(x)
    centred, side = x - mean, levels.side(x)
    variance = batch.mean_(centred.square())
    below, above = (levels.low - x).relu_(), (x - levels.high).relu_()
    return Summary(
        length=batch.lengths[:, None].to(x.dtype).expand_as(mean),
        first=x[0].clone(),  # the next block overwrites x
        last=batch.last(x),
        highest=highest,
        lowest=lowest,
        mean=mean,
        variance=variance,
        skewness=batch.mean_(centred.div_(levels.own_spread(variance)).pow_(3)),
        travel=mean_step(x),
        side=batch.mean_(side),
        side_changes=mean_step(side),
        excess_below=batch.mean_(below),
        excess_above=batch.mean_(above),
        # These clamp in place, so they come after the excesses.
        share_below=batch.mean_(below.clamp_(max=levels.ramp)),
        share_above=batch.mean_(above.clamp_(max=levels.ramp)),
    )


@torch.inference_mode()
def fit_thresholds(encoder: Encoder, source: Source, seed: int) -> np.ndarray:
    """Estimate each unit's quantiles on a sample of the training data, of bounded size."""
    rng = np.random.default_rng(seed)
    pieces = cut_series(encoder, source)
    pieces = pieces[rng.permutation(len(pieces))]
    pieces = pieces[: 1 + np.searchsorted(np.cumsum(pieces.lengths), SAMPLED_STEPS)]
    rate = SAMPLED_ROWS / pieces.lengths.sum()
    samples = []
    for batch in encode_pieces(encoder, source, pieces):
        lengths = batch.pieces.lengths
        real = np.arange(lengths.max())[:, None] < lengths
        first = np.isin(
            np.arange(len(lengths)), np.unique(batch.pieces.series, return_index=True)[1]
        )
        chosen = torch.from_numpy(real & first & (rng.random(real.shape) < rate)).to(encoder.device)
        blocks = zip(encoder.stack, batch.activations, strict=False)
        samples.append(torch.cat([x[chosen] for _, x in blocks], dim=1).cpu().numpy())
    return np.quantile(np.concatenate(samples), QUANTILES, axis=0).astype(np.float32)
