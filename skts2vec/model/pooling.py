"""From a series' timestamps to one row of features."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from skts2vec.data.spans import Source
from skts2vec.model.encoder import Encoder
from skts2vec.model.inference import Encoded, cut_series, encode_pieces


class Pooling(Protocol):
    """A summary that is built piece by piece, so that a long series needs bounded memory."""

    @property
    def width(self) -> int: ...

    def summarise(self, batch: Encoded) -> Tensor:
        """Give a summary of each piece, with the pieces on the first axis."""

    def merge(self, earlier: Tensor, later: Tensor, share: float) -> Tensor:
        """Join two summaries; the later one covers `share` of their timestamps."""

    def finish(self, summaries: Tensor) -> Tensor:
        """Turn summaries of whole series into `(series, width)`."""


@dataclass
class SimplePooling:
    """The max, the mean or the last of the final block's output."""

    kind: str
    width: int

    def summarise(self, batch: Encoded) -> Tensor:
        output = batch.last_output()
        if self.kind == "max":
            return batch.fill_padding_(output, -torch.inf).amax(0)
        if self.kind == "mean":
            return batch.mean_(output)
        return batch.last(output)

    def merge(self, earlier: Tensor, later: Tensor, share: float) -> Tensor:
        if self.kind == "max":
            return torch.maximum(earlier, later)
        return earlier.lerp(later, share) if self.kind == "mean" else later

    def finish(self, summaries: Tensor) -> Tensor:
        return summaries


@torch.inference_mode()
def pool_series(encoder: Encoder, source: Source, pooling: Pooling) -> np.ndarray:
    """Give a row for each series; an empty one gives NaN."""
    lengths = source.lengths
    out = np.full((len(lengths), pooling.width), np.nan, np.float32)
    earlier = torch.empty(0)
    for batch in encode_pieces(encoder, source, cut_series(encoder, source)):
        summary, pieces = pooling.summarise(batch), batch.pieces
        if pieces.start[0] > 0:  # a long series' pieces come alone, and in order
            summary = pooling.merge(earlier, summary, float(pieces.lengths[0] / pieces.stop[0]))
        if pieces.stop[0] == lengths[pieces.series[0]]:
            out[pieces.series] = pooling.finish(summary).cpu().numpy()
        earlier = summary
    return out
