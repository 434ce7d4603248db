"""The steps before a step: windows of them, short gaps in them, and how many there are."""

import numpy as np
from numpy.lib.stride_tricks import as_strided


def windows(x: np.ndarray, steps: int, n_rows: int) -> np.ndarray:
    """View the window that ends at each of the last rows, on a new last axis. NaN precedes `x`."""
    if (short := n_rows + steps - 1 - len(x)) > 0:
        x = np.concatenate([np.full((short, *x.shape[1:]), np.nan), x])
    x = x[len(x) - n_rows - steps + 1 :]
    return as_strided(x, (n_rows, *x.shape[1:], steps), (*x.strides, x.strides[0]), writeable=False)


def trailing_mean(x: np.ndarray, steps: int, n_rows: int) -> np.ndarray:
    """Average each of the last rows with those before it. What is missing counts as 0."""
    return np.nansum(windows(x, steps, n_rows), -1) / steps


def bridged(values: np.ndarray, longest: int) -> np.ndarray:
    """Draw a line through each gap of up to `longest` steps.

    This is causal as long as only observed steps are scored, since they close the gaps before them.
    """
    missing = np.isnan(values)
    if not missing.any():
        return values
    time = np.arange(len(values))[:, None]
    before = np.maximum.accumulate(np.where(missing, 0, time))
    after = np.minimum.accumulate(np.where(missing, len(values) - 1, time)[::-1])[::-1]
    left, right = np.take_along_axis(values, before, 0), np.take_along_axis(values, after, 0)
    line = left + (right - left) * ((time - before) / np.maximum(after - before, 1))
    return np.where(missing & (after - before <= longest + 1), line, values)


def ages(present: np.ndarray, full: int) -> np.ndarray:
    """Count each step's usable history, up to `full`. A stretch that is half missing ends it."""
    if present.all():
        return np.broadcast_to(np.minimum(np.arange(len(present)), full)[:, None], present.shape)
    seen = np.concatenate([np.zeros((full + 1, present.shape[1]), np.intp), present.cumsum(0)])

    def count(width: int) -> np.ndarray:
        return seen[full:-1] - seen[full - width :][: len(present)]

    age = count(full)
    for width in (2**power for power in range(full.bit_length())):
        age = np.where(count(width) <= width / 2, np.minimum(age, count(width)), age)
    return age
