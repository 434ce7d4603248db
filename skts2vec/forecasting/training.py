"""Train the quantile network on the pinball loss."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch

from skts2vec.forecasting.features import Features
from skts2vec.forecasting.network import MEDIAN, Network, pinball
from skts2vec.model.devices import full_precision
from skts2vec.model.optimizer import AveragedAdamW

BATCH_SIZE = 128
LEVEL_WEIGHTS = 1.0, 1.0, 1.0, 3.0, 1.0, 1.0, 1.0  # the median is the forecast
LARGEST_TARGET = 1e4  # in scales


class Examples(NamedTuple):
    context: np.ndarray
    steps: np.ndarray
    targets: np.ndarray  # (windows, steps), in scales from the base forecast; NaN if unknown

    @classmethod
    def of(cls, features: Features, future: np.ndarray) -> "Examples":
        targets = ((future - features.base) / features.scale).clip(-LARGEST_TARGET, LARGEST_TARGET)
        return cls(features.context, features.steps, targets.astype(np.float32))

    @classmethod
    def joined(cls, parts: Iterable["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(part[rows] for part in self))


class Training:
    """Holds the weights while they change. `memory` is how many steps their average spans."""

    def __init__(self, weights: np.ndarray, memory: float, device: torch.device) -> None:
        self.device = device
        self.optimizer = AveragedAdamW(torch.tensor(weights, device=device), memory=memory)
        self.network = Network(self.optimizer.weights, self.optimizer.grad)

    def step(self, batch: Examples, learning_rate: float) -> float:
        context, steps, targets = (torch.from_numpy(part).to(self.device) for part in batch)
        with torch.enable_grad(), full_precision(self.device):
            quantiles = self.network(context, steps)
            # Errors count against their expected size, so that no series or step drowns the rest.
            spread = (quantiles[..., MEDIAN + 2] - quantiles[..., MEDIAN - 2]).detach()
            losses = pinball(quantiles, targets) @ targets.new_tensor(LEVEL_WEIGHTS)
            loss = (losses / (spread + 0.5)).mean()
            loss.backward()
        self.optimizer.grad.div_(self.optimizer.grad.norm().clamp(min=1))
        self.optimizer.step(learning_rate)
        return float((losses.detach().mean(1) + 0.1).log().mean())

    def weights(self) -> np.ndarray:
        return self.optimizer.snapshot()[0]
