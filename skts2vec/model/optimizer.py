"""AdamW, and the running average of its iterates, on flat buffers."""

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from skts2vec.data.records import record

BETA1, BETA2, EPSILON, WEIGHT_DECAY = 0.9, 0.999, 1e-8, 0.01  # torch's defaults


@record("checkpoint")
class Checkpoint:
    """What training needs, beside the averaged weights, to go on exactly as it would have."""

    n_steps: int
    buffers: np.ndarray  # (latest weights | both Adam moments, parameters)


class AveragedAdamW:
    """Trains `self.weights`, a copy of `start`, by what is added to `self.grad`.

    The average is the plain mean of all iterates or, with `memory`, of about that many.
    """

    def __init__(
        self, start: Tensor, checkpoint: Checkpoint | None = None, memory: float = np.inf
    ) -> None:
        self.average, self.grad, self.memory = start.clone(), torch.zeros_like(start), memory
        if checkpoint is None:
            self.n_steps, self.buffers = 0, start.new_zeros(3, len(start))
            self.buffers[0] = start
        else:
            self.n_steps = checkpoint.n_steps
            self.buffers = torch.from_numpy(checkpoint.buffers).to(start.device, copy=True)
        self.weights, self._mean, self._square = self.buffers.unbind()
        self._count = start.new_full((), self.n_steps)

    def step(self, learning_rate: float) -> None:
        """Apply the accumulated gradient, then clear it."""
        self.n_steps += 1
        adamw(
            [self.weights],
            [self.grad],
            [self._mean],
            [self._square],
            [],
            [self._count],
            fused=True,
            amsgrad=False,
            beta1=BETA1,
            beta2=BETA2,
            lr=learning_rate,
            weight_decay=WEIGHT_DECAY,
            eps=EPSILON,
            maximize=False,
        )
        self.average.lerp_(self.weights, 1 / min(self.n_steps + 1, self.memory))
        self.grad.zero_()

    def snapshot(self) -> tuple[np.ndarray, Checkpoint]:
        """Copy out the averaged weights and the state to go on from."""
        average, buffers = (x.to("cpu", copy=True).numpy() for x in (self.average, self.buffers))
        return average, Checkpoint(self.n_steps, buffers)
