"""The encoder on the CPU's fused kernels. It has `RowEncoder`'s methods, on NumPy arrays."""

from collections.abc import Iterator

import numpy as np

from skts2vec.model.kernels import convolve, gelu
from skts2vec.model.layout import Layout
from skts2vec.model.vectors import WIDTH
from skts2vec.model.weights import Weights
from skts2vec.model.workspace import aligned

NO_ROWS, NO_VALUES = np.empty((0, 0), np.float32), np.empty(0, np.float32)


class FusedEncoder:
    """Widths are padded with zeros to whole vectors. Threads may share one."""

    def __init__(self, weights: Weights) -> None:
        self.config = weights.config
        self.layers = {name: _padded(*layer) for name, layer in weights.layers().items()}

    def embed(self, values: np.ndarray, visible: np.ndarray) -> np.ndarray:
        taps, bias = self.layers["projection"]
        h = aligned(len(values), len(bias))
        convolve(values, taps, bias, 0, NO_ROWS, h, NO_ROWS, NO_VALUES)
        h *= visible
        return h

    def activations(self, h: np.ndarray, layout: Layout) -> Iterator[np.ndarray]:
        """Each activation overwrites the one before, and `h`, so that all stay in the cache."""
        n_rows, kept = len(h), layout.kept
        valid = NO_VALUES if layout.valid is None else layout.valid.ravel()
        first, second, middle = aligned(3, n_rows + 1, h.shape[1])
        gelu(h, first)
        if len(valid):
            first[:-1] *= layout.valid
        first[-1] = second[-1] = 0
        for level, width in enumerate(self.config.block_widths):
            name, shift = f"blocks.{level}", 2**level * layout.batch
            is_last = level == self.config.depth
            if is_last:
                taps, bias = self.layers[f"{name}.skip"]
                second, middle = aligned(2, n_rows + 1, len(bias))
                second[-1] = 0
            convolve(
                first, *self.layers[f"{name}.conv1"], shift, NO_ROWS, middle[:-1], second, valid
            )
            yield middle[kept, :width]
            if is_last:
                convolve(h, taps, bias, 0, NO_ROWS, middle[:-1], NO_ROWS, NO_VALUES)
                h, first = middle[:-1], NO_ROWS
            convolve(second, *self.layers[f"{name}.conv2"], shift, h, h, first, valid)
        yield h[kept, :width]

    def gelu(self, x: np.ndarray) -> np.ndarray:
        out = aligned(*x.shape)
        gelu(x, out)
        return out

    def add_tap(
        self, name: str, tap: int, x: np.ndarray, base: np.ndarray | None, opens: bool, spent: bool
    ) -> np.ndarray:
        taps, bias = self.layers[name]
        out = base if spent and base is not None else aligned(len(x), len(bias))
        added = NO_ROWS if base is None else base
        convolve(
            x, taps[tap : tap + 1], bias if opens else NO_VALUES, 0, added, out, NO_ROWS, NO_VALUES
        )
        return out


def _padded(taps: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if spare := -len(bias) % WIDTH:
        return np.pad(taps, ((0, 0), (0, 0), (0, spare))), np.pad(bias, (0, spare))
    return taps, bias
