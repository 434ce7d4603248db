"""Export a series-level model to ONNX."""

import os
import warnings
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, gelu, pad

from skts2vec.data.scaling import ROUNDING
from skts2vec.data.spans import Spans
from skts2vec.features import Featurizer
from skts2vec.model.encoder import Encoder, split_missing
from skts2vec.model.inference import Encoded
from skts2vec.model.layers import DilatedConv
from skts2vec.model.pooling import Pooling
from skts2vec.storage import write_atomically


def export_onnx(featurizer: Featurizer, pooling: Pooling, path: str | os.PathLike[str]) -> None:
    time_axis = 1 if featurizer.layout == "channels_last" else 2
    example = torch.zeros(3, featurizer.n_channels, 7, dtype=torch.float64, device="cpu")
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch's own
        program = torch.onnx.export(
            _Graph(featurizer, pooling).eval(),
            (example.movedim(2, time_axis).contiguous(),),
            input_names=["X"],
            output_names=["features"],
            dynamic_shapes=({0: "series", time_axis: "time"},),
            verbose=False,
        )
    assert program is not None
    write_atomically(path, program.model_proto.SerializeToString())


class _Graph(nn.Module):
    """`transform` with no branch on lengths or values, which a graph cannot hold."""

    def __init__(self, featurizer: Featurizer, pooling: Pooling) -> None:
        super().__init__()
        self.encoder = Encoder.from_arrays(
            featurizer.encoder.config, featurizer.encoder.to_arrays()
        )
        self.scaling, self.pooling = featurizer.scaling, pooling
        self.channels_last = featurizer.layout == "channels_last"

    def forward(self, X: Tensor) -> Tensor:
        values = (
            X.permute(1, 0, 2) if self.channels_last else X.permute(2, 0, 1)
        )  # (time, series, channels)
        time = torch.arange(values.shape[0])[:, None]
        present = (~values.isnan()).any(2)
        start = torch.where(present, time, values.shape[0]).amin(0)
        lengths = torch.where(present, time + 1, 0).amax(0) - start
        # Each series moves to time 0, so that all of its padding comes after it.
        shifted = (time + start).clamp(max=values.shape[0] - 1)[..., None].expand_as(values)
        inputs = self._scaled(values).gather(0, shifted.repeat(1, 1, 1 + self.scaling.differences))
        padding = time >= lengths
        activations = self._activations(inputs.float(), (~padding)[..., None].float())
        batch = Encoded(Spans.whole(np.arange(0)), activations, lengths.clamp(min=1), padding)
        features = self.pooling.finish(self.pooling.summarise(batch))
        return torch.where(lengths[:, None] > 0, features, torch.nan)

    def _scaled(self, values: Tensor) -> Tensor:
        n_channels = values.shape[2]
        if self.scaling.differences:
            earlier = pad(values, (0, 0, 0, 0, 1, 0), value=torch.nan)[:-1]
            values = torch.cat([values, values - earlier], dim=2)
        if self.scaling.by != "series":
            return (values - torch.tensor(self.scaling.mean)) / torch.tensor(self.scaling.std)

        def mean(x: Tensor) -> Tensor:
            return torch.where(x.isnan(), 0, x).sum(0) / (~x.isnan()).sum(0)

        centre = mean(values)
        centre = centre + mean(values - centre)
        std = mean((values - centre) ** 2).sqrt()
        noise = ROUNDING * (centre.abs() + std)[:, :n_channels]
        scales = [torch.where(std[:, :n_channels] > noise, std[:, :n_channels], 1)]
        if self.scaling.differences:
            scales.append(torch.where(std[:, n_channels:] > noise, std[:, n_channels:], scales[0]))
        return (values - centre) / torch.cat(scales, dim=1)

    def _activations(self, inputs: Tensor, valid: Tensor) -> Iterator[Tensor]:
        values, visible = split_missing(inputs)
        h = self.encoder.embed(values.flatten(0, 1), visible.flatten(0, 1))
        h = h.unflatten(0, inputs.shape[:2])
        for block in self.encoder.stack:
            middle = _convolve(block.conv1, gelu(h) * valid, block.dilation)
            yield middle.clone()
            residual = block.residual(h.flatten(0, 1)).unflatten(0, inputs.shape[:2])
            h = residual + _convolve(block.conv2, gelu(middle) * valid, block.dilation)
        yield h


def _convolve(conv: DilatedConv, x: Tensor, dilation: int) -> Tensor:
    kernel = torch.stack([conv.past, conv.weight, conv.future]).permute(2, 1, 0)
    out = conv1d(x.permute(1, 2, 0), kernel, conv.bias, padding=dilation, dilation=dilation)
    return out.permute(2, 0, 1)
