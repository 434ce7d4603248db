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

    def __init__(self, weights: Weights, n_outputs: int) -> None:
        """Only the leading `n_outputs` features are computed."""
        self.config, self.n_outputs, layers = weights.config, n_outputs, weights.layers()
        for name in f"blocks.{self.config.depth}.conv2", f"blocks.{self.config.depth}.skip":
            layers[name] = layers[name][0][..., :n_outputs], layers[name][1][:n_outputs]
        self.layers = {name: _padded(*layer) for name, layer in layers.items()}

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
                second, middle = aligned(2, n_rows + 1, len(self.layers[f"{name}.conv1"][1]))
                second[-1] = 0
            convolve(
                first, *self.layers[f"{name}.conv1"], shift, NO_ROWS, middle[:-1], second, valid
            )
            yield middle[kept, :width]
            if is_last:
                h, first = self.add_tap(f"{name}.skip", 0, h, None, True, False), NO_ROWS
            convolve(second, *self.layers[f"{name}.conv2"], shift, h, h, first, valid)
        yield h[kept, : self.n_outputs]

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
    if taps.flags.c_contiguous and not len(bias) % WIDTH:
        return taps, bias
    padded = aligned(*taps.shape[:2], len(bias) + -len(bias) % WIDTH)
    padded[..., : len(bias)], padded[..., len(bias) :] = taps, 0
    return padded, np.pad(bias, (0, -len(bias) % WIDTH))
