"""An encoder's parameters: one flat array, and the views of it that code computes with."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from skts2vec.data.records import record
from skts2vec.model.network import Encoder, EncoderConfig
from skts2vec.model.workspace import aligned


class Slot(NamedTuple):
    """One layer's place in the flat array: its taps `(taps, in, out)`, then its bias."""

    name: str  # in the plain encoder
    start: int
    shape: tuple[int, int, int]

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape) + self.shape[2]

    def views(self, flat: Any) -> tuple[Any, Any]:
        split = self.stop - self.shape[2]
        return flat[self.start : split].reshape(self.shape), flat[split : self.stop]


@cache
def slots(config: EncoderConfig) -> dict[str, Slot]:
    """Lay the layers out. Saved models rely on this order."""
    hidden = config.hidden_dims
    shapes = {"projection": (1, config.input_dims, hidden)}
    for level, width in enumerate(config.block_widths):
        shapes[f"blocks.{level}.conv1"] = 3, hidden, width
        shapes[f"blocks.{level}.conv2"] = 3, width, width
    shapes[f"blocks.{config.depth}.skip"] = 1, hidden, config.output_dims
    found, start = {}, 0
    for name, shape in shapes.items():
        found[name] = Slot(name, start, shape)
        start = found[name].stop
    return found


def count_parameters(config: EncoderConfig) -> int:
    return max(slot.stop for slot in slots(config).values())


@record("weights")
class Weights:
    config: EncoderConfig
    flat: np.ndarray  # float32, laid out by `slots`

    def __post_init__(self) -> None:
        if self.flat.shape != (count_parameters(self.config),) or self.flat.dtype != np.float32:
            raise ValueError(f"{self.flat.shape} weights do not suit {self.config}")
        # Kernels read whole cache lines, and torch takes no read-only memory.
        if self.flat.ctypes.data % 64 or not (
            self.flat.flags.writeable and self.flat.flags.c_contiguous
        ):
            own = aligned(len(self.flat))
            own[:] = self.flat
            object.__setattr__(self, "flat", own)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config, self.flat)  # so that workers align it too

    @classmethod
    def random(cls, config: EncoderConfig, rng: np.random.Generator) -> Self:
        """Draw from torch's default distribution for linear and convolution layers."""
        flat = np.empty(count_parameters(config), np.float32)
        for slot in slots(config).values():
            for part in centre_first(*slot.views(flat)):
                uniform = rng.random(part.shape, dtype=np.float32)
                part[:] = (2 * uniform - 1) * (slot.shape[0] * slot.shape[1]) ** -0.5
        return cls(config, flat)

    @classmethod
    def from_layers(
        cls, config: EncoderConfig, layers: Mapping[str, tuple[np.ndarray, np.ndarray]]
    ) -> Self:
        """Gather each layer's taps `(taps, in, out)` and bias."""
        parts = []
        for name, slot in slots(config).items():
            taps, bias = layers[name]
            if (taps.shape, bias.shape) != (slot.shape, slot.shape[2:]):
                raise ValueError(f"{name} has shape {taps.shape}, not {slot.shape}")
            parts += [taps.ravel(), bias]
        return cls(config, np.concatenate(parts, dtype=np.float32))

    @classmethod
    def of(cls, encoder: Encoder) -> Self:
        """Copy the weights of a plain model."""
        flat = aligned(count_parameters(encoder.config))
        for name, slot in slots(encoder.config).items():
            layer: Any = encoder.get_submodule(name)
            places = _as_torch_has_them(layer, slot, torch.from_numpy(flat))
            for place, parameter in zip(places, (layer.weight, layer.bias), strict=True):
                place.copy_(parameter.detach())
        return cls(encoder.config, flat)

    def encoder(self) -> Encoder:
        """Give a plain model with its own copy of the weights."""
        with torch.inference_mode(False):
            encoder = plain_encoder(self.config, self.tensor())
            for parameter in encoder.parameters():
                parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
        return encoder

    def layers(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {name: slot.views(self.flat) for name, slot in slots(self.config).items()}

    def tensor(self, device: torch.device | str = "cpu") -> Tensor:
        """Give the flat array: itself on the CPU, and a copy elsewhere."""
        return torch.from_numpy(self.flat).to(device)


def plain_encoder(config: EncoderConfig, flat: Tensor, grad: Tensor | None = None) -> Encoder:
    """Build the plain model on `flat`, whose memory it shares. Gradients add up in `grad`."""
    with torch.device("meta"):  # torch's initialisers would draw from the global generator
        encoder = Encoder(config)
    for name, slot in slots(config).items():
        layer = encoder.get_submodule(name)
        shaped = _as_torch_has_them(layer, slot, flat)
        layer.weight, layer.bias = weight, bias = [nn.Parameter(part) for part in shaped]
        if grad is not None:
            weight.grad, bias.grad = _as_torch_has_them(layer, slot, grad)
    return encoder.eval()


def centre_first(taps: Any, bias: Any) -> Iterator[Any]:
    """Yield a layer's centre tap, its bias, and then any past and future tap."""
    yield from (taps[len(taps) // 2], bias)
    if len(taps) > 1:
        yield from (taps[0], taps[2])


def _as_torch_has_them(layer: nn.Module, slot: Slot, flat: Tensor) -> tuple[Tensor, Tensor]:
    taps, bias = slot.views(flat)
    return taps[0].T if isinstance(layer, nn.Linear) else taps.permute(2, 1, 0), bias
