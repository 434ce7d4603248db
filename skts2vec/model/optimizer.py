"""AdamW and the running average of its iterates, on flat buffers."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from skts2vec.model.encoder import Encoder

BETA1, BETA2, EPSILON, WEIGHT_DECAY = 0.9, 0.999, 1e-8, 0.01  # torch's defaults


@dataclass
class TrainingState:
    """What a warm start needs beside the averaged encoder."""

    seed: int
    n_steps: int = 0
    longest: int = 0  # the longest section trained on
    buffers: np.ndarray | None = None  # (latest weights | both Adam moments, parameters)


class AveragedAdamW:
    """Trains a copy of an encoder, `self.encoder`, and averages all of its iterates.

    Parameters lie in order of the series length at which they first meet data. The taps
    that no series reaches are then a suffix, which only decays.
    """

    def __init__(
        self, average: Encoder, state: TrainingState, longest: int, learning_rate: float
    ) -> None:
        self.learning_rate = learning_rate
        self.seed, self.n_steps = state.seed, state.n_steps
        self.longest = max(longest, state.longest)
        self.encoder = copy.deepcopy(average).requires_grad_(False)
        parameters = _by_reach(self.encoder)
        self.n_live = sum(p.numel() for reach, p in parameters if reach < self.longest)

        self.average = torch.cat([p.flatten() for _, p in parameters])
        if state.buffers is None:
            self.buffers = self.average.new_zeros(3, len(self.average))
            self.buffers[0] = self.average
        else:
            self.buffers = torch.tensor(state.buffers, device=average.device)
        self.grad = torch.zeros_like(self.average)
        for parameter, weight in _carve(self.encoder, self.buffers[0]):
            parameter.data = weight
        for parameter, grad in _carve(self.encoder, self.grad):
            parameter.grad = grad

    def step(self) -> None:
        """Apply the accumulated gradient, then clear it."""
        self.n_steps += 1
        weights, mean, square = self.buffers[:, : self.n_live]
        grad = self.grad[: self.n_live]
        mean.lerp_(grad, 1 - BETA1)
        square.mul_(BETA2).addcmul_(grad, grad, value=1 - BETA2)
        correction = (1 - BETA2**self.n_steps) ** 0.5
        spread = torch.sqrt(square, out=grad).add_(EPSILON * correction)
        self.buffers[0].mul_(1 - self.learning_rate * WEIGHT_DECAY)
        rate = self.learning_rate * correction / (1 - BETA1**self.n_steps)
        weights.addcdiv_(mean, spread, value=-rate)
        self.average.lerp_(self.buffers[0], 1 / (self.n_steps + 1))
        grad.zero_()

    def snapshot(self) -> tuple[Encoder, TrainingState]:
        """Copy out the averaged encoder and the state to go on from."""
        average = Encoder(self.encoder.config).to(self.encoder.device)
        for parameter, weight in _carve(average, self.average):
            parameter.data = weight.clone()
        buffers = self.buffers.to("cpu", copy=True).numpy()
        return average.eval(), TrainingState(self.seed, self.n_steps, self.longest, buffers)


def _by_reach(encoder: Encoder) -> list[tuple[int, nn.Parameter]]:
    """Order the parameters by how far they look. Saved training states rely on this order."""
    parameters = [(0, parameter) for parameter in encoder.projection.parameters()]
    for block in encoder.stack:
        for name, parameter in block.named_parameters():
            parameters.append((block.dilation * name.endswith(("past", "future")), parameter))
    return sorted(parameters, key=lambda pair: pair[0])


def _carve(encoder: Encoder, flat: Tensor) -> list[tuple[nn.Parameter, Tensor]]:
    parameters = [parameter for _, parameter in _by_reach(encoder)]
    pieces = flat.split([parameter.numel() for parameter in parameters])
    return [(p, piece.view_as(p)) for p, piece in zip(parameters, pieces, strict=True)]
