"""Extremely randomised trees, for what ridge cannot see: thresholds and interactions.

scikit-learn grows them. They are kept as flat arrays, which can be saved without code, and
which predict one row in a fraction of the time.
"""

from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from skts2vec.data.records import record
from skts2vec.heads.examples import Examples
from skts2vec.inference.engine import map_in_threads

N_TREES, SHARE_OF_GROUPS, MOST_EXAMPLES = 96, 0.7, 4096  # the last two for each tree
SHARE_OF_COLUMNS = 0.3
PREDICTED_ROWS = 1024


@record("forest")
class Forest:
    roots: np.ndarray
    columns: np.ndarray  # of every node
    thresholds: np.ndarray
    children: np.ndarray  # (nodes, 2); a leaf is its own child
    values: np.ndarray  # (nodes, targets)
    depth: int

    @classmethod
    def fit(
        cls, X: np.ndarray, examples: Examples, held: np.ndarray, seed: int
    ) -> tuple[Self, np.ndarray]:
        """Also predict the examples at `held`, each by the trees that never saw its group."""
        rng, n_groups = np.random.default_rng(seed), examples.groups[-1] + 1
        ranks = rng.permuted(np.tile(np.arange(N_TREES, dtype=np.int16), (n_groups, 1)), axis=1)
        sees = ranks < SHARE_OF_GROUPS * N_TREES  # (groups, trees)
        smallest_leaf = int(np.clip(np.sqrt(len(examples)) / 12, 1, 5))

        def grow(number: int) -> Any:
            rows = np.flatnonzero(sees[examples.groups, number])
            rows = np.random.default_rng([seed, number]).permutation(rows)[:MOST_EXAMPLES]
            own = examples[rows if len(rows) else [0]]
            tree = ExtraTreeRegressor(
                max_features=SHARE_OF_COLUMNS,
                min_samples_leaf=smallest_leaf,
                random_state=seed % 2**30 + number,
            )
            with config_context(skip_parameter_validation=True):
                return tree.fit(
                    X[rows if len(rows) else [0]], own.targets, own.weights, check_input=False
                ).tree_

        forest = cls._flattened(list(map_in_threads(grow, range(N_TREES))))
        unseen = ~sees[examples.groups[held], :, None]
        return forest, (forest._each_tree(X[held]) * unseen).sum(1) / unseen.sum(1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        parts = np.split(X, range(PREDICTED_ROWS, len(X), PREDICTED_ROWS))
        return np.concatenate([self._each_tree(part).mean(1, dtype=np.float64) for part in parts])

    def _each_tree(self, X: np.ndarray) -> np.ndarray:
        """Give `(rows, trees, targets)`."""
        nodes, row = np.tile(self.roots, (len(X), 1)), np.arange(len(X))[:, None]
        for _ in range(self.depth):
            goes_right = X[row, self.columns[nodes]] > self.thresholds[nodes]
            nodes = self.children[nodes, goes_right.view(np.uint8)]
        return self.values[nodes]

    @classmethod
    def _flattened(cls, trees: list[Any]) -> Self:
        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        sizes = np.array([tree.node_count for tree in trees])
        roots = np.cumsum(sizes) - sizes
        children = np.column_stack([joined("children_left"), joined("children_right")])
        own = np.arange(len(children))[:, None]
        children = np.where(children < 0, own, children + roots.repeat(sizes)[:, None])
        return cls(
            roots.astype(np.int32),
            joined("feature").clip(0).astype(np.int32),
            joined("threshold"),
            children.astype(np.int32),
            joined("value")[:, :, 0].astype(np.float32),
            max(tree.max_depth for tree in trees),
        )
