"""Remembered descriptions of one lane, and the distance to the nearest of them."""

from dataclasses import replace
from typing import Self

import numpy as np

from skts2vec.data.records import record
from skts2vec.inference.engine import map_in_threads

COMPONENTS = 16
LEAST_SPREAD = 0.01  # of a column, so that rounding in a calm one is not blown up
PADDING = 64  # a multiple of every processor's vector width
QUERY_ROWS = 4096


@record("neighbors")
class Neighbors:
    """Descriptions in time order, as leading principal components and the norm of the rest.

    What was seen only once is not normal: the nearest point, with those within its radius in time,
    counts only as far as others bear it out. So a fault in the training data hides no later one,
    and training data scores as new data does.
    """

    centre: np.ndarray
    spread: np.ndarray
    axes: np.ndarray | None  # (dims, components), unless there are few dims
    points: np.ndarray  # (dims, size), padded with NaN
    radii: np.ndarray  # in points
    n_neighbors: int
    floor: float = 0.0  # shorter distances count as this
    match: float = np.inf  # the nearest point is passed over only if it is closer than this

    @classmethod
    def learn(cls, rows: np.ndarray, radii: np.ndarray, n_neighbors: int, size: int) -> Self | None:
        """Remember up to `size` of the complete rows. `radii` are in rows."""
        known = np.flatnonzero(~np.isnan(rows).any(1))
        if len(known) < 2:
            return None
        stride = max(1.0, len(known) / size)
        # A regular stride could meet a cycle at the same few phases every time.
        edges = np.rint(np.linspace(0, len(known), min(size, len(known)) + 1)).astype(np.intp)
        kept = known[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
        rows, ordered = rows[kept], np.sort(rows[kept], 0)
        tamed = rows.clip(ordered[len(rows) // 100], ordered[-1 - len(rows) // 100])
        centre = tamed.mean(0, dtype=np.float64).astype(np.float32)
        spread = np.maximum(tamed.std(0), LEAST_SPREAD) * np.sqrt(len(centre))
        axes = None
        if len(centre) > COMPONENTS:
            scaled = ((tamed - centre) / spread).astype(np.float64)
            axes = np.linalg.eigh(scaled.T @ scaled)[1][:, 1 - COMPONENTS :].astype(np.float32)
        empty = cls(centre, spread.astype(np.float32), axes, rows, radii, n_neighbors)
        points = np.pad(
            empty._project(rows), ((0, -len(rows) % PADDING), (0, 0)), constant_values=np.nan
        )
        radii = np.minimum(radii[kept] / stride, len(rows) // 4).astype(np.int32)
        return replace(empty, points=np.ascontiguousarray(points.T), radii=radii)

    def distances(self, rows: np.ndarray) -> np.ndarray:
        """Give each row's mean distance to its neighbours, or NaN for an incomplete row."""
        from skts2vec.anomaly.search import mean_distances  # Numba takes a while to import

        out = np.empty(len(rows))

        def search(start: int) -> None:
            part = slice(start, start + QUERY_ROWS)
            queries = self._project(rows[part])
            mean_distances(
                queries, self.points, self.radii, self.n_neighbors, self.match, out[part]
            )

        list(map_in_threads(search, range(0, len(rows), QUERY_ROWS)))
        return np.maximum(out, self.floor)

    def _project(self, rows: np.ndarray) -> np.ndarray:
        scaled = ((rows - self.centre) / self.spread).astype(np.float32, order="C")
        if self.axes is None:
            return scaled
        leading = scaled @ self.axes
        rest = np.linalg.norm(scaled - leading @ self.axes.T, axis=1, keepdims=True)
        return np.concatenate([leading, rest], 1)
