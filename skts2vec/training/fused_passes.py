"""`passes.TorchPasses` on the CPU's kernels, with each core taking its own series."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from skts2vec.inference.engine import map_in_threads
from skts2vec.model.fused import NO_ROWS, NO_VALUES
from skts2vec.model.kernels import convolve, gelu
from skts2vec.model.layers import RowEncoder
from skts2vec.model.network import EncoderConfig
from skts2vec.model.vectors import WIDTH
from skts2vec.model.weights import slots
from skts2vec.model.workspace import Workspace, aligned
from skts2vec.training.batches import Views
from skts2vec.training.gradient_kernels import accumulate, through_gelu
from skts2vec.training.passes import Backward

# How a batch is split depends on its size alone, so that no sum depends on the threads.
N_PARTS = 4
FEWEST_PART_ROWS = 128
PAYING_WIDTH = 64  # without AVX-512, torch's own products train faster

Layers = dict[str, tuple[np.ndarray, np.ndarray]]


class FusedPasses:
    def __init__(self, encoder: RowEncoder, gradients: RowEncoder) -> None:
        self.config, self.total = encoder.config, gradients.flat.numpy()
        self.weights = self._layers(encoder.flat.numpy())
        self.sums = [self.total, *aligned(N_PARTS - 1, len(self.total))]
        self.sum_layers = [self._layers(flat) for flat in self.sums]
        self.transposed = {
            name: aligned(*taps.mT.shape) for name, (taps, _) in self.weights.items()
        }

    @staticmethod
    def suits(config: EncoderConfig) -> bool:
        whole_vectors = not (config.hidden_dims % WIDTH or config.output_dims % WIDTH)
        return whole_vectors and WIDTH >= PAYING_WIDTH

    def forward(self, views: Views, workspace: Workspace) -> tuple[Tensor, Backward]:
        layout, config = views.layout, self.config
        overlap, length = layout.segments[0] - layout.before, sum(layout.segments)
        output = workspace.take(2, overlap, layout.batch, config.output_dims)
        n_parts = N_PARTS if layout.batch * length >= N_PARTS * FEWEST_PART_ROWS else 2
        step = -(-layout.batch // n_parts)
        inputs = [
            None if x is None else x.numpy().reshape(length, layout.batch, -1)
            for x in (views.values, views.visible, layout.valid)
        ]
        times, starts = (
            (slice(layout.segments[0]), slice(layout.segments[0], None)),
            (layout.before, 0),
        )

        def one_pass(view: int, series: slice) -> _Pass:
            own: Any = [None if x is None else x[times[view], series] for x in inputs]
            return _Pass(config, output.numpy()[view, :, series], starts[view], workspace, *own)

        def forward_part(part: list[_Pass]) -> None:
            for own in part:
                own.forward(self.weights)

        firsts = range(0, layout.batch, step)
        parts = [[one_pass(view, slice(n, n + step)) for view in (0, 1)] for n in firsts]
        list(map_in_threads(forward_part, parts))

        def backward_part(number: int) -> None:
            if number:
                self.sums[number].fill(0)
            for own in parts[number]:
                own.backward(self.transposed, self.sum_layers[number])

        def backward() -> None:
            self._transpose(max(layout.segments))
            list(map_in_threads(backward_part, range(len(parts))))
            for own in self.sums[1 : len(parts)]:
                self.total += own

        return output, backward

    def _transpose(self, longest: int) -> None:
        """Turn round the taps that meet data, so that convolving with them goes backward."""
        for name, (taps, _) in self.weights.items():
            meets_data = len(taps) == 1 or 2 ** int(name.split(".")[1]) < longest
            live = slice(None) if meets_data else slice(1, 2)
            self.transposed[name][live] = taps[live][::-1].mT

    def _layers(self, flat: np.ndarray) -> Layers:
        return {name: slot.views(flat) for name, slot in slots(self.config).items()}


class _Saved(NamedTuple):
    """What one block's backward pass needs."""

    h: np.ndarray
    first: np.ndarray  # gelu(h)
    middle: np.ndarray
    second: np.ndarray  # gelu(middle)


class _Pass:
    """One view of a few series. `out`, `(overlap, series, features)`, starts at step `start`."""

    def __init__(
        self,
        config: EncoderConfig,
        out: np.ndarray,
        start: int,
        workspace: Workspace,
        values: np.ndarray,
        visible: np.ndarray,
        valid: np.ndarray | None,
    ) -> None:
        self.config, self.out = config, out
        self.saved: list[_Saved] = []
        self.length, self.batch, _ = values.shape
        self.values, self.visible = (
            np.ascontiguousarray(x).reshape(-1, x.shape[2]) for x in (values, visible)
        )
        self.valid = NO_VALUES if valid is None else valid.flatten()
        self.kept = slice(start * self.batch, (start + len(out)) * self.batch)
        rows = len(self.values) + 1
        self.narrow = iter(workspace.take(4 * config.depth + 2, rows, config.hidden_dims).numpy())
        self.wide = workspace.take(3, rows, config.output_dims).numpy()

    def forward(self, weights: Layers) -> None:
        n_rows = len(self.values)
        h, first = next(self.narrow)[:n_rows], next(self.narrow)
        convolve(self.values, *weights["projection"], 0, NO_ROWS, h, NO_ROWS, NO_VALUES)
        h *= self.visible
        gelu(h, first)
        if len(self.valid):
            first[:n_rows] *= self.valid[:, None]
        for level in range(self.config.depth + 1):
            name, (taps, shift, valid) = f"blocks.{level}", self._reach(level)
            if not shift and n_rows == len(self.values):  # the context no longer matters
                h, first, n_rows = h[self.kept], first[self.kept.start :], len(h[self.kept])
            is_last = level == self.config.depth
            middle, second, out = self.wide if is_last else islice(self.narrow, 3)
            middle, out, following = (
                middle[:n_rows],
                out[:n_rows],
                NO_ROWS if is_last else next(self.narrow),
            )
            first[n_rows] = second[n_rows] = 0
            (taps1, bias1), (taps2, bias2) = weights[f"{name}.conv1"], weights[f"{name}.conv2"]
            convolve(first, taps1[taps], bias1, shift, NO_ROWS, middle, second, valid)
            if is_last:
                convolve(h, *weights[f"{name}.skip"], 0, NO_ROWS, out, NO_ROWS, NO_VALUES)
            convolve(
                second, taps2[taps], bias2, shift, out if is_last else h, out, following, valid
            )
            self.saved.append(_Saved(h, first, middle, second))
            h, first = out, following
        self.out[:] = (h[self.kept] if n_rows == len(self.values) else h).reshape(self.out.shape)

    def backward(self, transposed: dict[str, np.ndarray], sums: Layers) -> None:
        """Each gradient overwrites the activation that it is the gradient of."""
        grad = self.wide[2]
        grad[: self.kept.stop - self.kept.start] = self.out.reshape(-1, self.out.shape[2])
        has_context = False
        for level in reversed(range(self.config.depth + 1)):
            name, (taps, shift, valid) = f"blocks.{level}", self._reach(level)
            h, first, middle, second = self.saved.pop()
            if shift and not has_context:
                grad, has_context = self._with_context(grad), True
            n_rows, base, inner = len(h), grad, grad
            for conv, x, before_gelu in ("conv2", second, middle), ("conv1", first, h):
                total, bias = sums[f"{name}.{conv}"]
                accumulate(x, inner[:n_rows], shift, total[taps], bias)
                convolve(
                    inner,
                    transposed[f"{name}.{conv}"][taps],
                    NO_VALUES,
                    shift,
                    NO_ROWS,
                    x[:n_rows],
                    NO_ROWS,
                    NO_VALUES,
                )
                adds = conv == "conv1" and level < self.config.depth
                through_gelu(x, before_gelu, valid, base if adds else NO_ROWS)
                inner = x
            if level == self.config.depth:
                accumulate(h, grad[:n_rows], 0, *sums[f"{name}.skip"])
                convolve(
                    grad,
                    transposed[f"{name}.skip"],
                    NO_VALUES,
                    0,
                    inner,
                    inner[:n_rows],
                    NO_ROWS,
                    NO_VALUES,
                )
            grad = inner
        grad = grad if has_context else self._with_context(grad)
        accumulate(self.values, grad[: len(self.values)] * self.visible, 0, *sums["projection"])

    def _reach(self, level: int) -> tuple[slice, int, np.ndarray]:
        """Give a block's live taps, their shift, and the mask that they need."""
        if 2**level < self.length:
            return slice(None), 2**level * self.batch, self.valid
        return slice(1, 2), 0, NO_VALUES

    def _with_context(self, grad: np.ndarray) -> np.ndarray:
        whole = aligned(len(self.values) + 1, grad.shape[1])
        whole[: self.kept.start] = whole[self.kept.stop :] = 0
        whole[self.kept] = grad[: self.kept.stop - self.kept.start]
        return whole
