"""The kernel that finds a row's nearest remembered rows, by brute force."""

from typing import Any

import numba
import numpy as np

from skts2vec.model.vectors import WIDTH, full, kernel, load, multiply_add, repeat, smaller, store

TILE_ROWS = 4


@numba.njit
def _measure(queries: Any, first: int, points: Any, squares: Any) -> None:
    """Fill `squares` for a tile of queries, which share each load of the points."""
    (n_dims, size), last = points.shape, len(queries) - 1
    at_a, at_b = n_dims * first, n_dims * min(first + 1, last)
    at_c, at_d = n_dims * min(first + 2, last), n_dims * min(first + 3, last)
    for column in range(0, size, WIDTH):
        a = b = c = d = full(0.0)
        for dim in range(n_dims):
            known = load(points, dim * size + column)
            gap = known - repeat(queries, at_a + dim)
            a = multiply_add(gap, gap, a)
            gap = known - repeat(queries, at_b + dim)
            b = multiply_add(gap, gap, b)
            gap = known - repeat(queries, at_c + dim)
            c = multiply_add(gap, gap, c)
            gap = known - repeat(queries, at_d + dim)
            d = multiply_add(gap, gap, d)
        store(squares, column, a)
        store(squares, size + column, b)
        store(squares, 2 * size + column, c)
        store(squares, 3 * size + column, d)


@numba.njit
def _lowest(squares: Any, minima: Any) -> int:
    """Find the lowest entry that is no NaN, by way of each vector place's minimum; or give -1."""
    least = full(np.inf)
    for column in range(0, len(squares), WIDTH):
        least = smaller(load(squares, column), least)
    store(minima, 0, least)
    best = 0
    for place in range(WIDTH):
        best = place if minima[place] < minima[best] else best
    if minima[best] == np.inf:
        return -1
    found = best
    while squares[found] != minima[best]:
        found += WIDTH
    return found


@numba.njit
def _mean_distance(squares: Any, minima: Any, radii: Any, n_neighbors: int, match: float) -> float:
    place, passed_over = _lowest(squares, minima), 0.0
    if place >= 0 and squares[place] < match**2:
        passed_over = np.sqrt(squares[place])
        squares[max(place - radii[place], 0) : place + radii[place] + 1] = np.inf
    count, total, first, last = 0, 0.0, 0.0, 0.0
    for _ in range(n_neighbors):
        place = _lowest(squares, minima)
        if place < 0:
            break
        last, squares[place] = np.sqrt(squares[place]), np.inf
        count, total, first = count + 1, total + last, first if count else last
    if passed_over > 0 and count:
        total -= passed_over / first * (last - passed_over)
    return total / count if count else np.nan


@kernel("void(f4[:, ::1], f4[:, ::1], i4[::1], i8, f8, f8[::1])")
def mean_distances(
    queries: np.ndarray,
    points: np.ndarray,
    radii: np.ndarray,
    n_neighbors: int,
    match: float,
    out: np.ndarray,
) -> None:
    """Set `out` to each query's mean distance to its neighbours, or to NaN if it has none.

    `points` is `(dims, size)`, with a size that is a multiple of `WIDTH`. If the nearest point
    is closer than `match`, it and the points within its radius are passed over. It then takes
    the last neighbour's place only as far as the others bear it out: in full if the next is as
    near, and not at all if it is an exact match.
    """
    tile, minima = np.empty((TILE_ROWS, points.shape[1]), np.float32), np.empty(WIDTH, np.float32)
    for row in range(len(queries)):
        if row % TILE_ROWS == 0:
            _measure(queries, row, points, tile)
        out[row] = _mean_distance(tile[row % TILE_ROWS], minima, radii, n_neighbors, match)
