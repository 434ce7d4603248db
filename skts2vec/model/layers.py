"""The encoder's layers as matrix products on rows, each with its own gradient.

`backward` methods add to the parameters' `.grad`, which the optimiser provides. Autograd
gives the same gradients, but copies a whole activation for every tap.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from skts2vec.model.layout import Tap
from skts2vec.model.workspace import Workspace

gelu: Any = torch.nn.functional.gelu  # its type stub lacks `out`

ROW_PARTS, ROWS_PER_COLUMN = 8, 16


def _parameter(*shape: int) -> nn.Parameter:
    # Left empty: torch's initialisers would draw from the global generator.
    return nn.Parameter(torch.empty(shape, dtype=torch.float32, device="cpu"))


def _grad(parameter: Tensor) -> Any:
    return parameter.grad


def _add_weight_gradient(weight: Tensor, x: Tensor, grad: Tensor) -> None:
    if len(x) < ROWS_PER_COLUMN * grad.shape[1]:
        _grad(weight).addmm_(x.T, grad)
        return
    # BLAS would divide the small result among the cores, and each would read every row.
    parts = math.gcd(len(x), ROW_PARTS), -1
    _grad(weight).add_(torch.bmm(x.unflatten(0, parts).mT, grad.unflatten(0, parts)).sum(0))


class Places(NamedTuple):
    """Where a block writes. With None it allocates as it goes, and autograd can follow."""

    first: Tensor | None = None  # gelu(h)
    middle: Tensor | None = None  # conv1 of that
    second: Tensor | None = None  # gelu(middle)
    out: Tensor | None = None


class Tape:
    """Keeps the activations of a forward pass, in a workspace, for the backward pass."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.blocks: list[tuple[Tensor, ...]] = []

    def places(self, block: "Block", h: Tensor) -> Places:
        first = self.workspace.take(*h.shape)
        middle, second, out = self.workspace.take(3, h.shape[0], block.conv1.n_out).unbind()
        self.blocks.append((h, first, middle, second))
        return Places(first, middle, second, out)


class Scratch:
    """Keeps nothing: each block overwrites its input, so activations stay in the cache."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def places(self, block: "Block", h: Tensor) -> Places:
        out = h if block.skip is None else self.workspace.take(h.shape[0], block.conv1.n_out)
        with self.workspace.scope():  # the next block takes the same memory again
            first, middle = self.workspace.take(*h.shape), self.workspace.take(*out.shape)
        return Places(first, middle, middle, out)


class Pointwise(nn.Module):
    """A linear map of each timestamp."""

    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__()
        self.fan_in, self.n_out = n_in, n_out
        self.weight = _parameter(n_in, n_out)
        self.bias = _parameter(n_out)

    def forward(
        self, x: Tensor, residual: Tensor | None = None, out: Tensor | None = None
    ) -> Tensor:
        if residual is None:
            return torch.addmm(self.bias, x, self.weight, out=out)
        return torch.add(residual, self.bias, out=out).addmm_(x, self.weight)

    def accumulate_gradients(self, x: Tensor, grad: Tensor) -> None:
        _add_weight_gradient(self.weight, x, grad)
        _grad(self.bias).add_(grad.sum(0))


class DilatedConv(Pointwise):
    """A kernel of 3 with zero padding: the centre tap, plus one product a live side tap."""

    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__(n_in, n_out)
        self.fan_in = 3 * n_in
        self.past = _parameter(n_in, n_out)
        self.future = _parameter(n_in, n_out)

    def convolve(
        self, x: Tensor, taps: list[Tap], residual: Tensor | None = None, out: Tensor | None = None
    ) -> Tensor:
        out = self.forward(x, residual, out)
        sides = self.past, self.future
        for side, written, read in taps:
            out[written].addmm_(x[read], sides[side])
        return out

    def backward_(self, x: Tensor, taps: list[Tap], grad: Tensor) -> Tensor:
        """Overwrite the input `x` with its gradient."""
        self.accumulate_gradients(x, grad)
        sides = self.past, self.future
        pieces = [(sides[side], x[read], grad[written]) for side, written, read in taps]
        for weight, x_piece, grad_piece in pieces:
            _add_weight_gradient(weight, x_piece, grad_piece)
        torch.mm(grad, self.weight.T, out=x)
        for weight, x_piece, grad_piece in pieces:
            x_piece.addmm_(grad_piece, weight.T)
        return x


class Block(nn.Module):
    """`skip(h) + conv2(gelu(conv1(gelu(h))))`."""

    def __init__(self, n_in: int, n_out: int, dilation: int, project: bool) -> None:
        super().__init__()
        self.dilation = dilation
        self.conv1 = DilatedConv(n_in, n_out)
        self.conv2 = DilatedConv(n_out, n_out)
        self.skip = Pointwise(n_in, n_out) if project else None

    def residual(self, h: Tensor, out: Tensor | None = None) -> Tensor:
        return h if self.skip is None else self.skip(h, out=out)

    def inner(self, h: Tensor, taps: list[Tap], valid: Tensor | None, places: Places) -> Tensor:
        activated = _masked(gelu(h, out=places.first), valid)
        return self.conv1.convolve(activated, taps, out=places.middle)

    def outer(
        self, h: Tensor, middle: Tensor, taps: list[Tap], valid: Tensor | None, places: Places
    ) -> Tensor:
        activated = _masked(gelu(middle, out=places.second), valid)
        return self.conv2.convolve(activated, taps, self.residual(h, places.out), places.out)

    def backward(self, tape: Tape, taps: list[Tap], valid: Tensor | None, grad: Tensor) -> Tensor:
        h, first, middle, second = tape.blocks.pop()
        inner = _through_gelu(_masked(self.conv2.backward_(second, taps, grad), valid), middle)
        inner = _through_gelu(_masked(self.conv1.backward_(first, taps, inner), valid), h)
        if self.skip is None:
            return inner.add_(grad)
        self.skip.accumulate_gradients(h, grad)
        return inner.addmm_(grad, self.skip.weight.T)


def _masked(x: Tensor, valid: Tensor | None) -> Tensor:
    return x if valid is None else x.mul_(valid)


def _through_gelu(grad: Tensor, x: Tensor) -> Tensor:
    return torch.ops.aten.gelu_backward.grad_input(grad, x, grad_input=grad)
