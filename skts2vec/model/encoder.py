"""The dilated residual CNN that maps each timestamp to a vector."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from skts2vec.model.layers import Block, Places, Pointwise, Scratch, Tape
from skts2vec.model.layout import Layout


@dataclass(frozen=True)
class EncoderConfig:
    input_dims: int
    hidden_dims: int
    output_dims: int
    depth: int

    @property
    def block_widths(self) -> list[int]:
        return [self.hidden_dims] * self.depth + [self.output_dims]

    @property
    def n_parameters(self) -> int:
        hidden, output = self.hidden_dims, self.output_dims
        narrow_blocks = self.depth * 2 * (3 * hidden + 1) * hidden
        last_block = (4 * hidden + 3 * output + 3) * output
        return (self.input_dims + 1) * hidden + narrow_blocks + last_block

    @property
    def reach(self) -> int:
        """How many timestamps an output sees on each side."""
        return 2 * (2 ** (self.depth + 1) - 1)


class Encoder(nn.Module):
    """Map float32 `(series, time, inputs)`, NaN where missing, to `(series, time, features)`."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        self.projection = Pointwise(config.input_dims, config.hidden_dims)
        self.blocks = nn.ModuleList(
            Block(config.hidden_dims, width, 2**level, project=level == config.depth)
            for level, width in enumerate(config.block_widths)
        )

    @classmethod
    def initial(cls, config: EncoderConfig, rng: np.random.Generator) -> Self:
        """Draw weights from torch's default distribution for linear and convolution layers."""
        encoder = cls(config)
        for layer in encoder.modules():
            if isinstance(layer, Pointwise):
                for parameter in layer.parameters():
                    uniform = rng.random(parameter.shape, dtype=np.float32)
                    parameter.data = torch.from_numpy((2 * uniform - 1) * layer.fan_in**-0.5)
        return encoder

    @classmethod
    def from_arrays(cls, config: EncoderConfig, arrays: Mapping[str, np.ndarray]) -> Self:
        if sum(array.size for array in arrays.values()) != config.n_parameters:
            raise ValueError(f"the weights do not add up to {config.n_parameters:,} parameters")
        encoder = cls(config)
        for name, parameter in encoder.named_parameters():
            if arrays[name].shape != parameter.shape:
                raise ValueError(f"{name} has shape {arrays[name].shape}")
            parameter.data = torch.from_numpy(np.array(arrays[name], np.float32, order="C"))
        return encoder.eval()

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    # Pickles hold NumPy arrays: they open with no GPU, suit skops, and hash the same each time.
    def __getstate__(self) -> dict[str, Any]:
        return {"config": asdict(self.config), "arrays": self.to_arrays()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.from_arrays(EncoderConfig(**state["config"]), state["arrays"])))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = type(self)(self.config).to(self.projection.weight)  # stays on its device
        twin.load_state_dict(self.state_dict())
        return twin.train(self.training)

    @property
    def device(self) -> torch.device:
        return self.projection.weight.device

    @property
    def stack(self) -> list[Block]:
        return cast(list[Block], list(self.blocks))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, _ = x.shape
        latents = self.embed(*split_missing(x.transpose(0, 1).flatten(0, 1)))
        rows = self.encode_rows(latents, Layout(batch, (length,)))
        return rows.view(length, batch, -1).transpose(0, 1)

    def embed(self, values: Tensor, visible: Tensor) -> Tensor:
        """Project rows to latents, which are zero where a timestamp is missing or masked."""
        return self.projection(values).mul_(visible)

    def encode_rows(self, h: Tensor, layout: Layout, tape: Tape | None = None) -> Tensor:
        """Give the last block's output on the kept rows."""
        *_, output = self.activations(h, layout, tape)
        return output

    def activations(
        self, h: Tensor, layout: Layout, memory: Tape | Scratch | None = None
    ) -> Iterator[Tensor]:
        """Yield, on the kept rows, each block's inner activation and then the final output."""
        kept, valid = layout.kept, layout.valid
        for block in self.stack:
            taps = layout.taps(block.dilation)
            if not taps:  # pointwise from here on, so neither context nor padding matters
                h, kept, valid = h[kept], slice(None), None
            places = memory.places(block, h) if memory else Places()
            middle = block.inner(h, taps, valid, places)
            yield middle[kept]
            h = block.outer(h, middle, taps, valid, places)
        yield h[kept]

    def backward(
        self, values: Tensor, visible: Tensor, layout: Layout, tape: Tape, grad: Tensor
    ) -> None:
        """Add to every `.grad`, given the gradient of `encode_rows(embed(values, visible))`."""
        for block in reversed(self.stack):
            taps = layout.taps(block.dilation)
            if taps:
                grad = _with_context(grad, layout, len(values))
            grad = block.backward(tape, taps, layout.valid if taps else None, grad)
        grad = _with_context(grad, layout, len(values))
        self.projection.accumulate_gradients(values, grad.mul_(visible))


def split_missing(x: Tensor) -> tuple[Tensor, Tensor]:
    """Give `x` with zeros for NaN, and `(..., 1)`: whether any channel was observed."""
    return x.nan_to_num(0.0), (~x.isnan()).any(-1, keepdim=True).to(x.dtype)


def _with_context(grad: Tensor, layout: Layout, n_rows: int) -> Tensor:
    if len(grad) == n_rows:
        return grad
    return nn.functional.pad(grad, (0, 0, layout.kept.start, n_rows - layout.kept.stop))
