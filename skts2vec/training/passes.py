"""The encoder's part of a step: forward to the overlaps, and back from their gradient."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor

from skts2vec.model.layers import RowEncoder, Tape
from skts2vec.model.workspace import Workspace
from skts2vec.training.batches import Views

Backward = Callable[[], None]


class Passes(Protocol):
    def forward(self, views: Views, workspace: Workspace) -> tuple[Tensor, Backward]:
        """Give `(2 views, time, series, features)`, and a call for once that holds its gradient."""


class TorchPasses:
    """Serves any device and any widths."""

    def __init__(self, encoder: RowEncoder, gradients: RowEncoder) -> None:
        self.encoder, self.gradients = encoder, gradients

    def forward(self, views: Views, workspace: Workspace) -> tuple[Tensor, Backward]:
        encoder, tape = self.encoder, Tape(workspace)
        rows = encoder.encode(encoder.embed(views.values, views.visible), views.layout, tape)

        def backward() -> None:
            encoder.backward(views.values, views.visible, views.layout, tape, rows, self.gradients)

        return rows.view(2, -1, views.layout.batch, rows.shape[1]), backward
