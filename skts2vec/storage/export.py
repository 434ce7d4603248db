"""Export a series-level model to ONNX, by tracing the plain encoder."""

import warnings

import torch
from torch import Tensor, nn

from skts2vec.core.fitted import FittedModel
from skts2vec.inference.lanes import split_lanes
from skts2vec.inference.pieces import Encoded
from skts2vec.storage.files import PathLike, write_atomically

OPSET = 20


def export_onnx(model: FittedModel, path: PathLike) -> None:
    time_axis = 1 if model.options.layout == "channels_last" else 2
    with (
        warnings.catch_warnings(action="ignore", category=FutureWarning),  # torch's own
        torch.device("cpu"),
        torch.autocast("cpu", enabled=False),
    ):
        example = torch.zeros(3, model.schema.n_channels, 7, dtype=torch.float64)
        program = torch.onnx.export(
            _Graph(model).eval(),
            (example.movedim(2, time_axis).contiguous(),),
            input_names=["X"],
            output_names=["features"],
            dynamic_shapes=({0: "series", time_axis: "time"},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    for part in graph, *graph.node, *graph.input, *graph.output, *graph.value_info:
        part.ClearField("metadata_props")  # stack traces, with this machine's paths
    write_atomically(path, proto.SerializeToString())


class _Graph(nn.Module):
    """`transform` with no branch on lengths or values, which a graph cannot hold."""

    def __init__(self, model: FittedModel) -> None:
        super().__init__()
        self.model, self.config = model, model.weights.config
        self.encoder = model.weights.encoder()
        self.pooling, self.scaler = model.pooling, model.scaler(model.options.pooling)

    def forward(self, X: Tensor) -> Tensor:
        values = X if self.model.options.layout == "channels_last" else X.mT
        n_series, length, _ = values.shape
        time, present = torch.arange(length), (~values.isnan()).any(2)
        start = torch.where(present, time, length).amin(1)
        lengths = torch.where(present, time + 1, 0).amax(1) - start

        for stage in self.model.preparation.stages:
            values = stage(values)

        # Each series moves to time 0, so that all of its padding comes after it.
        shifted = (time + start[:, None]).clamp(max=length - 1)
        inputs = split_lanes(
            values.float().gather(1, shifted[..., None].expand_as(values)), self.config.input_dims
        )
        n_lanes = inputs.shape[2]
        column = torch.arange(n_series * n_lanes)
        own = lengths.clamp(min=1)[column // n_lanes]
        real = time < own[:, None]
        found = self.encoder.trace(inputs.transpose(1, 2).flatten(0, 1), real[:, None].float())
        activations = (x.transpose(0, 1) for x in found)
        batch = Encoded(activations, real.T[..., None], own, column % n_lanes)
        features = self.pooling.finish(self.pooling.summarise(batch), batch.lanes)
        features = self.pooling.join(features.unflatten(0, (-1, n_lanes)))
        features = features if self.scaler is None else self.scaler.apply_(features.clone())
        return torch.where(lengths[:, None] > 0, features, torch.nan)
