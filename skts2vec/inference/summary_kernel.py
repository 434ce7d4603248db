"""`summary.summarise_block` on the CPU, while the block is still in the cache."""

import numpy as np

from skts2vec.inference.pieces import Encoded
from skts2vec.inference.summary import Summary
from skts2vec.model.vectors import (
    WIDTH,
    absolute,
    full,
    kernel,
    larger,
    load,
    multiply_add,
    smaller,
    sqrt,
    store,
)


def summarise_block(x: np.ndarray, levels: np.ndarray, batch: Encoded) -> np.ndarray:
    """`levels` is `(4, lanes, units)`."""
    n_units = x.shape[2]
    if spare := -n_units % WIDTH:
        x, levels = (np.pad(a, ((0, 0), (0, 0), (0, spare)), "edge") for a in (x, levels))
    out = np.empty((x.shape[1], len(Summary._fields), x.shape[2]), np.float32)
    _summarise(x, np.ascontiguousarray(levels), batch.lengths, batch.lanes, out)
    return out[..., :n_units]


@kernel("void(f4[:, :, ::1], f4[:, :, ::1], i8[::1], i8[::1], f4[:, :, ::1])")
def _summarise(
    x: np.ndarray,
    levels: np.ndarray,
    lengths: np.ndarray,
    lanes: np.ndarray,
    out: np.ndarray,
) -> None:
    """The rows of `out` are in the order of `Summary`'s fields."""
    _, n_columns, n_units = x.shape
    stride, level_stride = n_columns * n_units, levels.shape[1] * n_units
    for column in range(n_columns):
        length, each = lengths[column], 1 / lengths[column]
        for unit in range(0, n_units, WIDTH):
            at = lanes[column] * n_units + unit
            low, middle = load(levels, at), load(levels, at + level_stride)
            high, ramp = load(levels, at + 2 * level_stride), load(levels, at + 3 * level_stride)
            start = column * n_units + unit
            stop, to = start + length * stride, column * out.shape[1] * n_units + unit

            # Several passes, since the registers hold few sums at a time.
            first = last = highest = lowest = load(x, start)
            total = travel = full(0.0)
            for place in range(start, stop, stride):
                value = load(x, place)
                highest, lowest = larger(highest, value), smaller(lowest, value)
                total, travel, last = (
                    total + (value - first),
                    travel + absolute(value - last),
                    value,
                )
            mean = first + total * each
            store(out, to, full(length))
            store(out, to + n_units, first)
            store(out, to + 2 * n_units, last)
            store(out, to + 3 * n_units, highest)
            store(out, to + 4 * n_units, lowest)
            store(out, to + 5 * n_units, mean)
            store(out, to + 8 * n_units, travel * each)

            squares = cubes = full(0.0)
            for place in range(start, stop, stride):
                centred = load(x, place) - mean
                square = centred * centred
                squares, cubes = squares + square, multiply_add(square, centred, cubes)
            spread = sqrt(squares * each) + ramp
            store(out, to + 6 * n_units, squares * each)
            store(out, to + 7 * n_units, cubes * each / (spread * spread * spread))

            sides = changes = full(0.0)
            previous = smaller(larger(first - middle, 0.0 - ramp), ramp)
            for place in range(start, stop, stride):
                side = smaller(larger(load(x, place) - middle, 0.0 - ramp), ramp)
                sides, changes, previous = sides + side, changes + absolute(side - previous), side
            store(out, to + 9 * n_units, sides * each / ramp)
            store(out, to + 10 * n_units, changes * each / ramp)

            share_below = share_above = excess_below = excess_above = full(0.0)
            for place in range(start, stop, stride):
                value = load(x, place)
                below, above = larger(low - value, 0.0), larger(value - high, 0.0)
                share_below, excess_below = share_below + smaller(below, ramp), excess_below + below
                share_above, excess_above = share_above + smaller(above, ramp), excess_above + above
            store(out, to + 11 * n_units, share_below * each)
            store(out, to + 12 * n_units, share_above * each)
            store(out, to + 13 * n_units, excess_below * each)
            store(out, to + 14 * n_units, excess_above * each)
