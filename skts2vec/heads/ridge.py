"""Ridge regression that also gives, exactly, what it would predict for held-out examples."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from skts2vec.heads.examples import Examples

PENALTIES = np.logspace(-4, 3, 15)  # relative to the mean squared norm of a row
# Up to this many examples are solved for exactly. With more, the columns are folded to this many.
EXACT_SIZE = 3072


class Solution(NamedTuple):
    coef: np.ndarray  # (columns, targets)
    intercept: np.ndarray
    held_out: np.ndarray  # each example's prediction by a fit without its group
    error: float  # of those


class Spectrum(NamedTuple):
    """What ridge needs of the singular value decomposition of the weighted, centred design."""

    vectors: np.ndarray  # the left ones, for the examples that are held out
    squares: np.ndarray  # of the singular values
    projected: np.ndarray  # the weighted, centred targets, along each vector
    mean_target: np.ndarray
    total_weight: float


def solve_exactly(X: np.ndarray, examples: Examples) -> Solution:
    """Solve through the products of rows, since there are more columns than examples."""
    weights, root = examples.weights, np.sqrt(examples.weights)[:, None]
    shares = weights / weights.sum()
    kernel = (X @ X.T).astype(np.float64)
    kernel -= shares @ kernel
    kernel -= (kernel @ shares)[:, None]
    squares, vectors = np.linalg.eigh(kernel * root * root.T)
    mean_target = shares @ examples.targets
    projected = vectors.T @ (root * (examples.targets - mean_target))
    spectrum = Spectrum(vectors, squares.clip(0), projected, mean_target, weights.sum())
    penalty, held_out, error = _best_penalty(spectrum, examples)
    dual = root * (vectors @ (projected / (spectrum.squares + penalty)[:, None]))
    coef = X.T @ (dual - shares[:, None] * dual.sum(0)).astype(np.float32)
    return Solution(coef, mean_target - shares.astype(np.float32) @ X @ coef, held_out, error)


def solve_in_parts(
    X: np.ndarray, kept: Examples, rest: Iterable[tuple[np.ndarray, Examples]]
) -> Solution:
    """Solve for any number of examples, of which only the `kept` ones stay in memory.

    Columns are summed with random signs into `EXACT_SIZE`, which keeps the products of rows.
    """
    rng, n_columns = np.random.default_rng(0), X.shape[1]
    width, signs = min(EXACT_SIZE, n_columns), rng.choice(np.array([-1, 1], np.float32), n_columns)

    def folded(part: np.ndarray) -> np.ndarray:
        out = np.zeros((len(part), width), np.float32)
        for first in range(0, n_columns, width):
            block = part[:, first : first + width] * signs[first : first + width]
            out[:, : block.shape[1]] += block
        return out

    xx, xy = np.zeros((width, width)), np.zeros((width, kept.targets.shape[1]))
    sum_x, sum_y, total = np.zeros(width), np.zeros(xy.shape[1]), 0.0
    for part, own in chain([(X, kept)], rest):
        x, root = folded(part), np.sqrt(own.weights)[:, None]
        sum_x, sum_y = sum_x + own.weights @ x, sum_y + own.weights @ own.targets
        x *= root
        xx += x.T @ x
        xy += x.T @ (root * own.targets)
        total += own.weights.sum()
    mean_x, mean_target = sum_x / total, sum_y / total
    xx -= np.outer(sum_x, mean_x)
    squares, axes = np.linalg.eigh(xx)
    real = squares > 1e-7 * squares[-1]  # the others are float32's rounding
    squares, axes = squares[real], axes[:, real] / np.sqrt(squares[real])
    projected = axes.T @ (xy - np.outer(sum_x, mean_target))
    vectors = np.sqrt(kept.weights)[:, None] * (folded(X) - mean_x) @ axes
    penalty, held_out, error = _best_penalty(
        Spectrum(vectors, squares, projected, mean_target, total), kept
    )
    coef = axes @ (projected * (squares / (squares + penalty))[:, None])
    unfolded = (signs[:, None] * coef[np.arange(n_columns) % width]).astype(np.float32)
    return Solution(unfolded, mean_target - mean_x @ coef, held_out, error)


def _best_penalty(spectrum: Spectrum, examples: Examples) -> tuple[float, np.ndarray, float]:
    """A group's held-out residuals are its fitted ones through the inverse of `I - H`."""
    vectors, squares, projected, mean_target, total_weight = spectrum
    root = np.sqrt(examples.weights)
    penalties = PENALTIES * max(squares.sum() / total_weight, 1e-12)
    shrinkage = squares / (squares + penalties[:, None])  # (penalties, components)
    fitted = np.tensordot(shrinkage[:, :, None] * projected, vectors, (1, 1)).swapaxes(1, 2)
    residuals = root[:, None] * (examples.targets - mean_target) - fitted
    edges = np.flatnonzero(np.diff(examples.groups, prepend=-1, append=-1))
    if len(edges) > len(examples):
        leverage = shrinkage @ np.square(vectors).T + examples.weights / total_weight
        residuals /= np.maximum(1 - leverage, 1e-12)[:, :, None]
    else:
        for rows in map(slice, edges[:-1], edges[1:]):
            hat = vectors[rows] * shrinkage[:, None] @ vectors[rows].T
            hat += np.outer(root[rows], root[rows]) / total_weight
            residuals[:, rows] = np.linalg.solve(
                (1 + 1e-12) * np.eye(hat.shape[1]) - hat, residuals[:, rows]
            )
    errors = np.square(residuals).mean((1, 2))
    best = int(errors.argmin())
    return penalties[best], examples.targets - residuals[best] / root[:, None], errors[best]
