"""Max-pooling over a moving window of timestamps."""

import numpy as np

Extent = tuple[int, int]  # steps back, steps ahead
TILE_ROWS = 1024


def window_extents(window: int | str | None, causal: bool, n_scales: int) -> list[Extent]:
    """List a window's extents, growing. Causal ones end at their step; others centre on it."""
    if isinstance(window, str):
        widths = [2 ** (scale + 1) + 1 for scale in range(n_scales)]
    else:
        widths = [int(window or 1)]
    return [(width - 1, 0) if causal else (width // 2, (width - 1) // 2) for width in widths]


def count_scales(length: int) -> int:
    """Count the paper's scales: radii 1, 2, 4, ... while `radius + 1 < length`, at least one."""
    return max(1, (length - 2).bit_length() if length > 2 else 0)


def pool_windows_(features: np.ndarray, extents: list[Extent]) -> None:
    """Pool `(time, extents, width)` in place, from the features held in `[:, 0]`."""
    covered, previous = (0, 0), features[:, 0]
    for scale, (back, ahead) in enumerate(extents):
        pooled = features[:, scale]
        if scale:
            pooled[:] = previous
        _widen_(pooled, covered[0], back)
        _widen_(pooled[::-1], covered[1], ahead)
        covered, previous = (back, ahead), pooled


def _widen_(x: np.ndarray, covered: int, target: int) -> None:
    """Extend maxima that look `covered` rows back to `target` rows, by doubling."""
    while covered < min(target, len(x) - 1):
        shift = min(covered + 1, target - covered)
        # From the end, in tiles: rows are read before they are written, in bounded memory.
        for stop in range(len(x), shift, -TILE_ROWS):
            start = max(shift, stop - TILE_ROWS)
            np.maximum(x[start:stop], x[start - shift : stop - shift].copy(), out=x[start:stop])
        covered += shift
