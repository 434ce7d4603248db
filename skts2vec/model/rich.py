"""Rich pooling: the distribution, over time, of every unit inside every block.

Shares of time beyond a threshold are what makes MiniRocket (Dempster et al., KDD 2021)
accurate. Units are read before each block's inner GELU, where they are local filters,
and not yet mixed into the residual stream.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from skts2vec.model.encoder import Encoder
from skts2vec.model.inference import Encoded, cut_series, encode_pieces
from skts2vec.model.source import Source

QUANTILES = 0.1, 0.5, 0.9
STATISTICS = (
    "max",
    "min",
    "std",
    "share_above_q50",
    "share_below_q10",
    "share_above_q90",
    "excess_below_q10",
    "excess_above_q90",
)
# A step counts gradually, over this part of its unit's spread. A sharp count would flip
# with rounding wherever a flat stretch lies on a threshold.
RAMP = 0.02
# Tail statistics are skewed, so their square root is used, kept off its steep start.
ROOT_OFFSET = 1e-3
SAMPLED_STEPS, SAMPLED_ROWS = 2**16, 4096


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
        """Give `(pieces, the mean and then STATISTICS, units)`, with variance for std."""
        levels = self._levels(batch.lengths.device).split(self.block_widths, dim=1)
        # The activations end with the encoder's output, which is never computed here.
        blocks = zip(levels, batch.activations, strict=False)
        return torch.cat([_summarise_block(x, own, batch) for own, x in blocks], dim=2)

    def merge(self, earlier: Tensor, later: Tensor, share: float) -> Tensor:
        merged = earlier.lerp(later, share)
        merged[:, 1] = torch.maximum(earlier[:, 1], later[:, 1])
        merged[:, 2] = torch.minimum(earlier[:, 2], later[:, 2])
        merged[:, 3] += share * (1 - share) * (later[:, 0] - earlier[:, 0]) ** 2
        return merged

    def finish(self, summaries: Tensor) -> Tensor:
        ramp = self._levels(summaries.device)[3]
        statistics = [
            summaries[:, 1:3],
            summaries[:, 3:4].sqrt(),
            summaries[:, 4:5] / (2 * ramp) + 0.5,
            (summaries[:, 5:7] / ramp + ROOT_OFFSET).sqrt(),
            (summaries[:, 7:] / (ramp / RAMP) + ROOT_OFFSET).sqrt(),
        ]
        return torch.cat(statistics, dim=1).flatten(1)

    def _levels(self, device: torch.device) -> Tensor:
        """Give each unit's three thresholds, and the width of its ramp."""
        spread = self.thresholds[2] - self.thresholds[0]
        # A unit that was flat in training has no spread of its own.
        ramp = RAMP * np.maximum(spread, 0.01)
        return torch.from_numpy(np.vstack([self.thresholds, ramp])).to(device)


def _summarise_block(x: Tensor, levels: Tensor, batch: Encoded) -> Tensor:
    low, middle, high, ramp = levels
    highest = batch.fill_padding_(x, -torch.inf).amax(0)
    lowest = batch.fill_padding_(x, torch.inf).amin(0)
    mean = batch.mean_(x)
    variance = batch.mean_((x - mean).square_())
    above = batch.mean_((x - middle).clamp_(-ramp, ramp))
    tails = (low - x).relu_(), (x - high).relu_()
    excesses = [batch.mean_(tail) for tail in tails]
    shares = [batch.mean_(tail.clamp_(max=ramp)) for tail in tails]
    return torch.stack([mean, highest, lowest, variance, above, *shares, *excesses], dim=1)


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
