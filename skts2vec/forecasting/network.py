"""The quantile network, on one flat array of weights."""

from functools import cache
from importlib.resources import files

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from skts2vec.forecasting.features import N_CONTEXT, N_STEP, N_TERMS

LEVELS = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
MEDIAN = len(LEVELS) // 2
WIDE, NARROW = 256, 96
# Inputs and outputs. Each layer is stored as its matrix with its bias as one more row.
LAYERS = {
    "window": (N_CONTEXT, WIDE),
    "deeper": (WIDE, WIDE),
    "summary": (WIDE, NARROW),
    "step": (N_STEP, NARROW),
    "joined": (NARROW, NARROW),
    "output": (NARROW, N_TERMS + len(LEVELS) + 1),
}
N_WEIGHTS = sum((n_in + 1) * n_out for n_in, n_out in LAYERS.values())
FILE = files("skts2vec.storage") / "forecasting.safetensors"


class Network:
    """Weights past `N_WEIGHTS` read an embedding. Gradients add up in `grad`, if it is given."""

    def __init__(self, flat: Tensor, grad: Tensor | None = None) -> None:
        self.parts = _parts(flat)
        if grad is not None:
            for part, own in zip(self.parts.values(), _parts(grad).values(), strict=True):
                part.requires_grad_().grad = own

    def __call__(self, context: Tensor, steps: Tensor) -> Tensor:
        """Give `(windows, steps, LEVELS)`: quantiles, in scales from the base forecast."""
        own, embedding = context[:, :N_CONTEXT], context[:, N_CONTEXT:]
        h = (self._layer("window", _squashed(own)) + embedding @ self.parts["embedding"]).relu()
        h = h + self._layer("deeper", h).relu()  # (windows, WIDE)
        h = (self._layer("summary", h)[:, None] + self._layer("step", _squashed(steps))).relu()
        h = h + self._layer("joined", h).relu()  # (windows, steps, NARROW)
        weights, shift, width, gaps = self._layer("output", h).split([N_TERMS, 1, 1, 2 * MEDIAN], 2)
        width = width.clamp(-7, 9).exp()
        median = 0.3 * (weights * steps[..., :N_TERMS]).sum(2, keepdim=True) + 0.3 * shift * width
        # Positive gaps, added up outward from the median, cannot cross.
        gaps = width * gaps.clamp(-5, 5).exp()
        return median + gaps @ torch.from_numpy(_outward()).to(gaps.device)

    def _layer(self, name: str, x: Tensor) -> Tensor:
        return torch.nn.functional.linear(x, self.parts[name].T, self.parts[f"{name} bias"])


def pinball(quantiles: Tensor, targets: Tensor) -> Tensor:
    """Give each level's loss, and 0 where the target is missing."""
    errors = torch.where(
        targets.isnan()[..., None], 0.0, targets.nan_to_num()[..., None] - quantiles
    )
    return errors * (errors.new_tensor(LEVELS) - (errors < 0).to(errors.dtype))


@cache
def pretrained_weights() -> np.ndarray:
    weights = safetensors.numpy.load(FILE.read_bytes())["flat"].astype(np.float32)
    weights.flags.writeable = False
    return weights


def _squashed(x: Tensor) -> Tensor:
    return x.sign() * x.abs().log1p()


@cache
def _outward() -> np.ndarray:
    sums = np.tri(MEDIAN, dtype=np.float32)
    out = np.zeros((2 * MEDIAN, len(LEVELS)), np.float32)
    out[:MEDIAN, :MEDIAN], out[MEDIAN:, MEDIAN + 1 :] = -sums, sums.T
    return out


def _parts(flat: Tensor) -> dict[str, Tensor]:
    parts, start = {}, 0
    for name, (n_in, n_out) in LAYERS.items():
        layer = flat[start : start + (n_in + 1) * n_out].view(-1, n_out)
        parts[name], parts[f"{name} bias"] = layer[:-1].detach(), layer[-1].detach()
        start += layer.numel()
    return parts | {"embedding": flat[start:].view(-1, WIDE).detach()}
