"""The CPU's kernels for the backward pass. Input gradients reuse the forward convolution."""

import numpy as np

from skts2vec.model.kernels import TAIL, TAIL_END, TILE_ROWS, store_tile
from skts2vec.model.vectors import (
    WIDTH,
    absolute,
    full,
    if_positive,
    kernel,
    load,
    multiply_add,
    repeat,
    smaller,
    store,
)

CHUNK_ROWS = 96  # of both operands, which then stay in the first-level cache


@kernel("void(f4[:, ::1], f4[:, ::1], f4[::1], f4[:, ::1])")
def through_gelu(grad: np.ndarray, x: np.ndarray, valid: np.ndarray, base: np.ndarray) -> None:
    """Set `grad = base + grad * valid * gelu'(x)`. Empty `valid` and `base` are left out."""
    n_rows, width = x.shape
    for row in range(n_rows):
        for offset in range(row * width, (row + 1) * width, WIDTH):
            value = load(x, offset)
            size, root, root_slope = smaller(absolute(value), TAIL_END), full(TAIL[0]), full(0.0)
            for power in range(1, len(TAIL)):
                root_slope = multiply_add(root_slope, size, root)
                root = multiply_add(root, size, TAIL[power])
            tail = root * root * root * multiply_add(4.0 * size, root_slope, root)
            value = load(grad, offset) * if_positive(value, 1.0 - tail, tail)
            if len(valid):
                value = value * repeat(valid, row)
            store(grad, offset, value + load(base, offset) if len(base) else value)


@kernel("void(f4[:, ::1], f4[:, ::1], i8, f4[:, :, ::1], f4[::1])")
def accumulate(
    x: np.ndarray, grad: np.ndarray, shift: int, taps: np.ndarray, bias: np.ndarray
) -> None:
    """Add to the gradients `taps` and `bias` of a convolution of `x`, given its output's."""
    n_rows, (n_taps, n_in, n_out) = len(grad), taps.shape
    tile = np.empty((TILE_ROWS, WIDTH), np.float32)
    for chunk in range(0, n_rows, CHUNK_ROWS):
        end = min(chunk + CHUNK_ROWS, n_rows)
        for column in range(0, n_out, WIDTH):
            total = load(bias, column)
            for row in range(chunk, end):
                total = total + load(grad, row * n_out + column)
            store(bias, column, total)
            for tap in range(n_taps):
                lag = (tap - n_taps // 2) * shift
                first, stop = max(chunk, -lag), min(end, n_rows - lag)
                for k in range(0, n_in if first < stop else 0, TILE_ROWS):
                    spare = n_in - 1 - k  # a last, short tile repeats its last input
                    a = b = c = d = e = f = full(0.0)
                    for row in range(first, stop):
                        own, at = load(grad, row * n_out + column), (row + lag) * n_in + k
                        a = multiply_add(repeat(x, at), own, a)
                        b = multiply_add(repeat(x, at + min(1, spare)), own, b)
                        c = multiply_add(repeat(x, at + min(2, spare)), own, c)
                        d = multiply_add(repeat(x, at + min(3, spare)), own, d)
                        e = multiply_add(repeat(x, at + min(4, spare)), own, e)
                        f = multiply_add(repeat(x, at + min(5, spare)), own, f)
                    store_tile(tile, a, b, c, d, e, f)
                    for number in range(min(TILE_ROWS, spare + 1)):
                        offset = (tap * n_in + k + number) * n_out + column
                        store(taps, offset, load(taps, offset) + load(tile, number * WIDTH))
