"""A bounded memory of training embeddings, and the distance to the nearest of them."""

import numpy as np
import torch
from torch import Tensor

COMPONENTS = 64
QUERY_ROWS = 128
SIEVE = 32
# Distances below this part of an embedding's norm are rounding, and count as equal.
RESOLUTION = 1e-3


class Bank:
    """Embeddings in time order, as leading principal components and the norm of the rest.

    A training step never counts itself or the steps within `radius` of it as neighbours,
    so that training data scores as new data would.
    """

    def __init__(self, embeddings: np.ndarray, n_neighbors: int, radius: int) -> None:
        self.radius = min(radius, len(embeddings) // 4)
        self.n_neighbors = min(n_neighbors, len(embeddings) - 2 * self.radius - 1)
        self.floor = RESOLUTION * float(np.linalg.norm(embeddings, axis=1).mean()) + 1e-12
        self.centre = embeddings.mean(0, dtype=np.float64).astype(np.float32)
        centred = torch.from_numpy(embeddings - self.centre).double()
        axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -COMPONENTS:]
        self.axes = axes.float().contiguous().numpy()
        self.size, spare = len(embeddings), -len(embeddings) % SIEVE
        self.points = np.pad(self._project(embeddings).numpy(), ((0, spare), (0, 0)))
        self.norms = np.square(self.points).sum(1)
        self.norms[self.size :] = np.inf

    def distances(self, embeddings: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        """Give each row's mean distance to its neighbours.

        `own` is each row's place in the bank; without it, an exact match reveals the place.
        """
        points, norms = _shared(self.points), _shared(self.norms)
        queries = self._project(embeddings)
        out = np.empty(len(queries))
        for start in range(0, len(queries), QUERY_ROWS):
            rows = slice(start, start + QUERY_ROWS)
            ranks = torch.addmm(norms, queries[rows], points.T, alpha=-2)
            if own is None:
                nearest, distances = self._nearest(ranks, queries[rows], points)
                known = (distances[:, 0] < self.floor).nonzero()[:, 0]
                others = self._without(ranks[known], nearest[known, 0])
                distances[known] = self._nearest(others, queries[rows][known], points)[1]
            else:
                others = self._without(ranks, torch.from_numpy(own[rows]))
                distances = self._nearest(others, queries[rows], points)[1]
            out[rows] = distances.mean(1).numpy()
        return np.maximum(out, self.floor)

    def _project(self, embeddings: np.ndarray) -> Tensor:
        centred, axes = torch.from_numpy(embeddings - self.centre), _shared(self.axes)
        leading = centred @ axes
        rest = centred.addmm_(leading, axes.T, alpha=-1).norm(dim=1, keepdim=True)
        return torch.cat([leading, rest], dim=1)

    def _nearest(self, ranks: Tensor, queries: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        # topk is slow and amin is quick. The k lowest lie in the k columns of lowest minimum.
        n_columns = ranks.shape[1] // SIEVE
        lowest = ranks.unflatten(1, (SIEVE, n_columns)).amin(1)
        columns = lowest.topk(min(self.n_neighbors, n_columns), largest=False).indices
        candidates = (columns[:, :, None] + n_columns * torch.arange(SIEVE)).flatten(1)
        best = ranks.gather(1, candidates).topk(self.n_neighbors, largest=False).indices
        nearest = candidates.gather(1, best)
        # The product that ranks them is too coarse to measure short distances.
        return nearest, (points[nearest] - queries[:, None]).norm(dim=2)

    def _without(self, ranks: Tensor, places: Tensor) -> Tensor:
        around = places[:, None] + torch.arange(-self.radius, self.radius + 1)
        return ranks.scatter_(1, around.clamp_(0, self.size - 1), torch.inf)


def _shared(array: np.ndarray) -> Tensor:
    # joblib gives its workers read-only arrays, which torch warns about.
    return torch.from_numpy(np.require(array, requirements="W"))
