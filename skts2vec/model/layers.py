"""The encoder as matrix products on time-major rows, with its gradient written by hand.

Autograd gives the same gradients, but copies a whole activation for every tap.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from skts2vec.model.layout import CENTRE, Layout, Tap
from skts2vec.model.network import EncoderConfig
from skts2vec.model.weights import slots
from skts2vec.model.workspace import Workspace

gelu: Any = torch.nn.functional.gelu  # its type stub lacks `out`

ROW_PARTS, ROWS_PER_COLUMN = 8, 16


class Layer(NamedTuple):
    """A convolution's past, centre and future taps, each `(in, out)`, or a lone tap."""

    taps: tuple[Tensor, ...]
    bias: Tensor

    @property
    def centre(self) -> Tensor:
        return self.taps[len(self.taps) // 2]

    def __call__(
        self,
        x: Tensor,
        sides: list[Tap] | None = None,
        residual: Tensor | None = None,
        out: Tensor | None = None,
    ) -> Tensor:
        if residual is None:
            out = torch.addmm(self.bias, x, self.centre, out=out)
        else:
            out = torch.add(residual, self.bias, out=out).addmm_(x, self.centre)
        for side, written, read in sides or ():
            out[written].addmm_(x[read], self.taps[side])
        return out

    def accumulate(self, x: Tensor, grad: Tensor, sides: list[Tap] | None = None) -> None:
        """Add, to this layer of a gradient buffer, what input `x` and output `grad` give."""
        _add_weight_gradient(self.centre, x, grad)
        self.bias.add_(grad.sum(0))
        for side, written, read in sides or ():
            _add_weight_gradient(self.taps[side], x[read], grad[written])

    def input_gradient(self, grad: Tensor, sides: list[Tap], out: Tensor) -> Tensor:
        torch.mm(grad, self.taps[CENTRE].T, out=out)
        for side, written, read in sides:
            out[read].addmm_(grad[written], self.taps[side].T)
        return out


class Convolutions(NamedTuple):
    """One block's layers."""

    conv1: Layer
    conv2: Layer
    skip: Layer | None


class Places(NamedTuple):
    """Where a block writes. With None it allocates as it goes."""

    first: Tensor | None = None  # gelu(h)
    middle: Tensor | None = None  # conv1 of that
    second: Tensor | None = None  # gelu(middle)
    out: Tensor | None = None


class Tape:
    """Keeps the activations of a forward pass, in a workspace, for the backward pass."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.blocks: list[tuple[Tensor, ...]] = []

    def places(self, block: Convolutions, h: Tensor) -> Places:
        first = self.workspace.take(*h.shape)
        middle, second, out = self.workspace.take(3, len(h), len(block.conv1.bias)).unbind()
        self.blocks.append((h, first, middle, second))
        return Places(first, middle, second, out)


class RowEncoder:
    """Views of a flat buffer of weights, or of their gradients."""

    def __init__(self, config: EncoderConfig, flat: Tensor) -> None:
        self.config, self.flat = config, flat
        views = {name: slot.views(flat) for name, slot in slots(config).items()}
        layers = {name: Layer(tuple(taps), bias) for name, (taps, bias) in views.items()}
        self.layers, self.projection = layers, layers["projection"]
        self.blocks = [
            Convolutions(*(layers.get(f"blocks.{level}.{name}") for name in Convolutions._fields))  # type: ignore[arg-type]
            for level in range(config.depth + 1)
        ]

    def parts(self) -> list[Tensor]:
        return [part for layer in self.layers.values() for part in (*layer.taps, layer.bias)]

    def embed(self, values: Tensor, visible: Tensor) -> Tensor:
        """Project rows to latents, which are zero where a timestamp is missing or masked."""
        return self.projection(values).mul_(visible)

    def encode(self, h: Tensor, layout: Layout, tape: Tape | None = None) -> Tensor:
        """Give the last block's output on the kept rows."""
        *_, output = self.activations(h, layout, tape)
        return output

    def activations(self, h: Tensor, layout: Layout, tape: Tape | None = None) -> Iterator[Tensor]:
        """Yield, on the kept rows, each block's inner activation and then the final output."""
        kept, valid = layout.kept, layout.valid
        for level, block in enumerate(self.blocks):
            sides = layout.taps(2**level)
            if not sides:  # pointwise from here on, so neither context nor padding matters
                h, kept, valid = h[kept], slice(None), None
            places = tape.places(block, h) if tape else Places()
            first = _masked(gelu(h, out=places.first), valid)
            middle = block.conv1(first, sides, out=places.middle)
            yield middle[kept]
            second = _masked(gelu(middle, out=places.second), valid)
            residual = h if block.skip is None else block.skip(h, out=places.out)
            h = block.conv2(second, sides, residual, places.out)
        yield h[kept]

    def gelu(self, x: Tensor) -> Tensor:
        return gelu(x)

    def add_tap(
        self, name: str, tap: int, x: Tensor, base: Tensor | None, opens: bool, spent: bool
    ) -> Tensor:
        """Add one tap's product to `base`, in place if that is `spent`. The first adds the bias."""
        taps, bias = self.layers[name]
        if base is None:
            return torch.addmm(bias, x, taps[tap])
        if opens:
            return (base + bias).addmm_(x, taps[tap])
        return (
            base.addmm_(x, taps[tap]) if spent and not x.requires_grad else base.addmm(x, taps[tap])
        )

    def backward(
        self,
        values: Tensor,
        visible: Tensor,
        layout: Layout,
        tape: Tape,
        grad: Tensor,
        total: "RowEncoder",
    ) -> None:
        """Add to `total`, given the gradient of `encode(embed(values, visible))`."""
        for level in reversed(range(len(self.blocks))):
            block, sums, sides = self.blocks[level], total.blocks[level], layout.taps(2**level)
            if sides:
                grad = _with_context(grad, layout, len(values))
            h, first, middle, second = tape.blocks.pop()
            inner = grad
            for conv, own, x, before_gelu in (
                (block.conv2, sums.conv2, second, middle),
                (block.conv1, sums.conv1, first, h),
            ):
                own.accumulate(x, inner, sides)
                inner = conv.input_gradient(inner, sides, out=x)
                inner = _through_gelu(_masked(inner, layout.valid if sides else None), before_gelu)
            if block.skip is None or sums.skip is None:
                grad = inner.add_(grad)
            else:
                sums.skip.accumulate(h, grad)
                grad = inner.addmm_(grad, block.skip.centre.T)
        total.projection.accumulate(values, _with_context(grad, layout, len(values)).mul_(visible))


def _add_weight_gradient(total: Tensor, x: Tensor, grad: Tensor) -> None:
    if not x.is_cpu or len(x) < ROWS_PER_COLUMN * grad.shape[1]:
        total.addmm_(x.T, grad)
        return
    # BLAS would divide the small result among the cores, and each would read every row.
    parts = math.gcd(len(x), ROW_PARTS), -1
    total.add_(torch.bmm(x.unflatten(0, parts).mT, grad.unflatten(0, parts)).sum(0))


def _masked(x: Tensor, valid: Tensor | None) -> Tensor:
    return x if valid is None else x.mul_(valid)


def _through_gelu(grad: Tensor, x: Tensor) -> Tensor:
    return torch.ops.aten.gelu_backward.grad_input(grad, x, grad_input=grad)


def _with_context(grad: Tensor, layout: Layout, n_rows: int) -> Tensor:
    if len(grad) == n_rows:
        return grad
    return torch.nn.functional.pad(grad, (0, 0, layout.kept.start, n_rows - layout.kept.stop))
