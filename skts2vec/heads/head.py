"""The default head: ridge on every column, and trees on the summaries, blended."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from skts2vec.data.records import record
from skts2vec.heads.examples import Examples
from skts2vec.heads.forest import Forest
from skts2vec.heads.ridge import solve_exactly, solve_in_parts

# Priors, as (centre, spread), so that a few examples cannot make an odd blend.
LOG_SHARPNESS, TREE_LOG_ODDS, BIAS_SPREAD = (2.0, 1.5), (-2.0, 1.5), 0.05
MARGIN = 0.1  # regression goes this part of the targets' range beyond it, and no further


@record("head")
class Head:
    coef: np.ndarray
    intercept: np.ndarray
    forest: Forest
    n_summaries: int

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        examples: Examples,
        kept: np.ndarray,
        rest: Iterable[tuple[np.ndarray, np.ndarray]],
        n_summaries: int,
        seed: int,
    ) -> tuple[Self, np.ndarray]:
        """`X` holds the examples at `kept`, and `rest` yields the others with their positions.

        Also give `(2, kept, targets)`: the held-out predictions of ridge and of the trees.
        """
        summaries = np.empty((len(examples), n_summaries), np.float32)

        def noted(part: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, Examples]:
            summaries[positions] = part[:, -n_summaries:]
            return part, examples[positions]

        if len(kept) == len(examples):
            ridge = solve_exactly(*noted(X, kept))
        else:
            ridge = solve_in_parts(*noted(X, kept), (noted(*part) for part in rest))
        forest, by_trees = Forest.fit(summaries, examples, kept, seed)
        return cls(ridge.coef, ridge.intercept, forest, n_summaries), np.stack(
            [ridge.held_out, by_trees]
        )

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Give `(2, rows, targets)`."""
        # In float64, so that a row's result does not depend on the rows beside it.
        linear = X.astype(np.float64) @ self.coef + self.intercept
        return np.stack([linear, self.forest.predict(X[:, -self.n_summaries :])])


@record("class_blend")
class ClassBlend:
    """Turns both predictions of the class indicators into logits."""

    sharpness: float
    tree_share: float
    bias: np.ndarray  # (labels, classes)

    @classmethod
    def fit(cls, held_out: np.ndarray, examples: Examples, n_labels: int) -> Self:
        """Minimise the log loss of held-out predictions."""
        ridge, trees = held_out.reshape(2, len(examples), n_labels, -1)
        truth = examples.targets.reshape(ridge.shape)
        # The only member of a class cannot be recognised once it is held out.
        weights = examples.weights[:, None, None] * (truth * (truth.sum(0) > 1)).sum(
            2, keepdims=True
        )
        doubt = 1 / (len(examples) + 2)  # no sample proves certainty
        truth = (1 - doubt) * truth + doubt / truth.shape[2]
        centres, spreads = np.array(
            [LOG_SHARPNESS, TREE_LOG_ODDS, *[(0, BIAS_SPREAD)] * truth[0].size]
        ).T

        def blend(standard: np.ndarray) -> Any:
            log_sharpness, log_odds, *bias = centres + spreads * standard
            return cls(
                float(np.exp(log_sharpness)),
                float(expit(log_odds)),
                np.reshape(bias, truth[0].shape),
            )

        def loss(standard: np.ndarray) -> tuple[float, np.ndarray]:
            own = blend(standard)
            logits = own(held_out)
            log_p = log_softmax(logits, axis=2)
            slope = weights * (np.exp(log_p) - truth)
            by_share = (slope * (trees - ridge)).sum() * own.tree_share * (1 - own.tree_share)
            gradient = np.r_[
                (slope * logits).sum(), own.sharpness * np.r_[by_share, slope.sum(0).ravel()]
            ]
            return standard @ standard / 2 - (
                weights * truth * log_p
            ).sum(), standard + spreads * gradient

        bounds = [(-6, 4), (-6, 6)] + [(None, None)] * truth[0].size
        return blend(minimize(loss, np.zeros(len(centres)), jac=True, bounds=bounds).x)

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        """Give `(rows, labels, classes)`."""
        ridge, trees = predictions.reshape(2, -1, *self.bias.shape)
        return self.sharpness * (ridge + self.tree_share * (trees - ridge) + self.bias)


@record("value_blend")
class ValueBlend:
    """Turns both predictions of standardised targets into one."""

    tree_share: np.ndarray  # (targets,)
    bounds: np.ndarray

    @classmethod
    def fit(cls, held_out: np.ndarray, examples: Examples, targets: np.ndarray) -> Self:
        """Minimise the squared error of held-out predictions. `targets` are all of training's."""
        ridge, trees = held_out
        gap, weights = trees - ridge, examples.weights
        share = weights @ (gap * (examples.targets - ridge)) / (weights @ gap**2 + 1e-12)
        margin = MARGIN * np.ptp(targets, axis=0)
        return cls(share.clip(0, 1), np.array([targets.min(0) - margin, targets.max(0) + margin]))

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        ridge, trees = predictions
        return (ridge + self.tree_share * (trees - ridge)).clip(*self.bounds)
