"""What a training step descends: a loss of the two views' representations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from skts2vec.model.workspace import Workspace
from skts2vec.training.batches import Batch
from skts2vec.training.loss import HierarchicalLoss


class Objective(Protocol):
    def __call__(self, z: Tensor, batch: Batch, workspace: Workspace) -> tuple[Tensor, Tensor]:
        """Give a loss and its gradient with respect to the overlap, `z[: batch.length]`.

        `z` is `(steps, 2 views, series, features)`. Its later steps are scratch space.
        """


@dataclass(frozen=True)
class Contrastive:
    """TS2Vec's loss."""

    instance_weight: float = 0.5
    temporal_unit: int = 0

    def __call__(self, z: Tensor, batch: Batch, workspace: Workspace) -> tuple[Tensor, Tensor]:
        return HierarchicalLoss(self.instance_weight, self.temporal_unit, workspace)(
            z, batch.pyramid
        )


@dataclass(frozen=True)
class Autograd:
    """Make an objective of any differentiable function of the overlap and its batch."""

    loss: Callable[[Tensor, Batch], Tensor]

    def __call__(self, z: Tensor, batch: Batch, workspace: Workspace) -> tuple[Tensor, Tensor]:
        with torch.inference_mode(False), torch.enable_grad():
            overlap = z[: batch.length].clone().requires_grad_()
            loss = self.loss(overlap, batch)
            return loss.detach(), torch.autograd.grad(loss, overlap)[0]
