"""The plain encoder. It defines the mathematics, and every fast path is tested against it."""

from typing import cast

from torch import Tensor, nn
from torch.nn.functional import gelu

from skts2vec.data.arrays import Array, library
from skts2vec.data.records import record


@record("encoder_config")
class EncoderConfig:
    input_dims: int
    hidden_dims: int
    output_dims: int
    depth: int
    # Whether a step that lacks some inputs is dimmed, or reads as if they were at their mean.
    dims_partial_steps: bool = True

    @property
    def block_widths(self) -> list[int]:
        return [self.hidden_dims] * self.depth + [self.output_dims]

    @property
    def reach(self) -> int:
        """How many timestamps an output sees on each side."""
        return 2 * (2 ** (self.depth + 1) - 1)


class Block(nn.Module):
    """A residual block on `(series, features, time)`."""

    def __init__(self, n_in: int, n_out: int, dilation: int, project: bool) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(n_in, n_out, 3, padding=dilation, dilation=dilation)
        self.conv2 = nn.Conv1d(n_out, n_out, 3, padding=dilation, dilation=dilation)
        self.skip = nn.Conv1d(n_in, n_out, 1) if project else nn.Identity()

    def forward(self, h: Tensor, valid: Tensor | None = None) -> Tensor:
        """`valid`, `(series, 1, time)`, is 0 at padding, which must act as the edge does."""
        inner = self.conv1(masked(gelu(h), valid))
        return self.skip(h) + self.conv2(masked(gelu(inner), valid))


class Encoder(nn.Module):
    """Map float32 `(series, time, inputs)`, NaN where missing, to `(series, time, features)`."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        self.projection = nn.Linear(config.input_dims, config.hidden_dims)
        self.blocks = nn.ModuleList(
            Block(config.hidden_dims, width, 2**level, project=level == config.depth)
            for level, width in enumerate(config.block_widths)
        )

    def forward(self, x: Tensor, valid: Tensor | None = None) -> Tensor:
        values, visible = split_missing(x, self.config)
        h = (self.projection(values) * visible).mT  # (series, hidden, time)
        for block in self.blocks:
            h = block(h, valid)
        return h.mT

    def trace(self, x: Tensor, valid: Tensor | None = None) -> list[Tensor]:
        """Give each block's inner activation and then the output, as `(series, time, width)`."""
        found: list[Tensor] = []
        hooks = [
            block.conv1.register_forward_hook(lambda _, __, inner: found.append(inner.mT))
            for block in cast(list[Block], self.blocks)
        ]
        try:
            output = self(x, valid)
        finally:
            for hook in hooks:
                hook.remove()
        return [*found, output]


def split_missing(x: Array, config: EncoderConfig) -> tuple[Array, Array]:
    """Give `x` with zeros for NaN, and `(..., 1)`: the weight of each step's latent vector."""
    xp = library(x)
    missing = xp.isnan(x)
    count = xp.asarray(~missing, dtype=x.dtype).sum(-1)[..., None]
    visible = count / config.input_dims if config.dims_partial_steps else count.clip(0, 1)
    return xp.where(missing, 0.0, x), visible


def masked(x: Tensor, valid: Tensor | None) -> Tensor:
    return x if valid is None else x * valid
