"""The CPU's kernels: a dilated convolution fused with its bias, residual sum and GELU."""

import math
from typing import Any

import numba
import numpy as np

from skts2vec.model.vectors import (
    WIDTH,
    absolute,
    full,
    kernel,
    larger,
    load,
    multiply_add,
    repeat,
    smaller,
    store,
)

TILE_ROWS = 6
TAIL_END = 5.6  # past this, gelu(x) is max(x, 0) to float32's precision


def _tail_polynomial(degree: int = 9) -> tuple[np.float32, ...]:
    """Fit the fourth root of the normal tail Q, since `gelu(x) = max(x, 0) - |x| Q(|x|)`."""
    x = np.linspace(0, TAIL_END, 400)
    root = np.array([math.erfc(value / math.sqrt(2)) / 2 for value in x]) ** 0.25
    return tuple(np.polyfit(x, root, degree, w=(x + 0.3) * root**3 + 1e-4).astype(np.float32))


TAIL = _tail_polynomial()


@numba.njit
def _gelu(x: Any) -> Any:
    size, root = smaller(absolute(x), TAIL_END), full(TAIL[0])
    for power in range(1, len(TAIL)):
        root = multiply_add(root, size, TAIL[power])
    root = root * root
    return larger(x, 0.0) - size * (root * root)


@kernel("void(f4[:, ::1], f4[:, ::1])")
def gelu(x: np.ndarray, out: np.ndarray) -> None:
    for offset in range(0, x.size, WIDTH):
        store(out, offset, _gelu(load(x, offset)))


@numba.njit(inline="always")
def store_tile(tile: np.ndarray, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> None:
    store(tile, 0, a)
    store(tile, WIDTH, b)
    store(tile, 2 * WIDTH, c)
    store(tile, 3 * WIDTH, d)
    store(tile, 4 * WIDTH, e)
    store(tile, 5 * WIDTH, f)


@numba.njit
def _place(row: int, lag: int, n_rows: int) -> int:
    return row + lag if row < n_rows and 0 <= row + lag < n_rows else n_rows * (lag != 0)


@kernel("void(f4[:, ::1], f4[:, :, ::1], f4[::1], i8, f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[::1])")
def convolve(
    x: np.ndarray,
    taps: np.ndarray,
    bias: np.ndarray,
    shift: int,
    base: np.ndarray,
    out: np.ndarray,
    activated: np.ndarray,
    valid: np.ndarray,
) -> None:
    """Set `out = base + bias + x * taps`, and `activated = gelu(out) * valid`.

    Side taps read `shift` rows away; `x` then has one more row than `out`, of zeros, which
    stands for all rows past either end. Empty `bias`, `base`, `activated` and `valid` are left
    out. Output widths are multiples of `WIDTH`. A row's result depends on no other row's.
    """
    n_rows, (n_taps, n_in, n_out), stride = len(out), taps.shape, x.shape[1]
    tile = np.empty((TILE_ROWS, WIDTH), np.float32)
    for column in range(0, n_out, WIDTH):
        for row in range(0, n_rows, TILE_ROWS):
            a = b = c = d = e = f = load(bias, column) if len(bias) else full(0.0)
            for tap in range(n_taps):
                lag = (tap - n_taps // 2) * shift
                if row + lag >= n_rows or row + lag + TILE_ROWS <= 0:
                    continue
                at_a = stride * _place(row, lag, n_rows)
                at_b = stride * _place(row + 1, lag, n_rows)
                at_c = stride * _place(row + 2, lag, n_rows)
                at_d = stride * _place(row + 3, lag, n_rows)
                at_e = stride * _place(row + 4, lag, n_rows)
                at_f = stride * _place(row + 5, lag, n_rows)
                for k in range(n_in):
                    weights = load(taps, (tap * n_in + k) * n_out + column)
                    a = multiply_add(repeat(x, at_a + k), weights, a)
                    b = multiply_add(repeat(x, at_b + k), weights, b)
                    c = multiply_add(repeat(x, at_c + k), weights, c)
                    d = multiply_add(repeat(x, at_d + k), weights, d)
                    e = multiply_add(repeat(x, at_e + k), weights, e)
                    f = multiply_add(repeat(x, at_f + k), weights, f)
            store_tile(tile, a, b, c, d, e, f)
            for number in range(min(TILE_ROWS, n_rows - row)):
                value, offset = load(tile, number * WIDTH), (row + number) * n_out + column
                if len(base):
                    value = value + load(base, offset)
                store(out, offset, value)
                if len(activated):
                    value = _gelu(value)
                    if len(valid):
                        value = value * repeat(valid, row + number)
                    store(activated, offset, value)
