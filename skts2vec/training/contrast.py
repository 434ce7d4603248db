"""The softmax normaliser of a contrastive term, with its gradient, in linear memory.

The logits `Z Z^T` are symmetric, so only strips of the upper triangle are computed, and
the gradient is the single product `(P + P^T) Z`.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from skts2vec.model.devices import work_factor
from skts2vec.model.workspace import Workspace

STRIP_ROWS = 192
STRIP_ELEMENTS = 2**21
# Up to this many anchors the strips (110 MB or so) are kept; above, computed twice.
KEPT_ANCHORS = 5120
# Smaller probabilities change no float32 sum, and their products are denormal, which is slow.
LOWEST_LOG_PROBABILITY = -30.0
EXCLUDED = -1e30


class Softmax(NamedTuple):
    """A strip's part of some anchors' softmax: `exp(logits) = scaled * exp(top)`."""

    scaled: Tensor
    top: Tensor


def strip_floats(n_groups: int, n_anchors: int, factor: int) -> int:
    """Bound the workspace that the strips of up to `n_anchors` take, at a `work_factor`."""
    kept = min(n_groups * n_anchors**2, factor * KEPT_ANCHORS**2)
    return max(
        kept + min(kept, 2 * factor * STRIP_ELEMENTS),
        2 * min(factor * STRIP_ROWS, n_anchors) * n_anchors,
    )


def log_normalisers(
    z: Tensor, weights: Tensor, labels: Tensor | None, grad: Tensor, workspace: Workspace
) -> Tensor:
    """Give each anchor's log-sum-exp over the other anchors in its group.

    `z` is `(groups, anchors, features)`. The gradient of the result's sum, weighted by
    `weights` `(groups, anchors)`, is added to `grad`. With `labels`, of that shape too,
    an anchor only meets those of its own label.
    """
    n_groups, n_anchors, _ = z.shape
    factor = work_factor(z.device)
    n_strips = max(1, round(n_anchors / (STRIP_ROWS * factor)))
    rows = -(-n_anchors // n_strips)
    fit_cache = STRIP_ELEMENTS * factor // (rows * n_anchors)
    fit_memory = KEPT_ANCHORS**2 * factor // n_anchors**2
    step = max(1, min(fit_cache, fit_memory))
    results = []
    for first in range(0, n_groups, step):
        part = slice(first, first + step)
        own = None if labels is None else labels[part].contiguous()
        with workspace.scope():
            results.append(_in_strips(z[part], weights[part], own, grad[part], rows, workspace))
    return torch.cat(results)


def _in_strips(
    z: Tensor, weights: Tensor, labels: Tensor | None, grad: Tensor, rows: int, workspace: Workspace
) -> Tensor:
    n_groups, n_anchors, _ = z.shape
    starts = range(0, n_anchors, rows)
    keep = n_anchors <= KEPT_ANCHORS

    def memory_from(start: int) -> Tensor:
        return workspace.take(2, n_groups, min(rows, n_anchors - start), n_anchors - start)

    def strip(start: int, memory: Tensor) -> tuple[Softmax, Softmax]:
        """Give the softmax along each row, and along each column, of one strip."""
        logits, spare = memory.unbind()  # (groups, rows, anchors from start on)
        torch.bmm(z[:, start : start + rows], z[:, start:].mT, out=logits)
        if labels is not None:
            torch.ne(labels[:, start : start + rows, None], labels[:, None, start:], out=spare)
            logits.add_(spare, alpha=EXCLUDED)
        logits.diagonal(dim1=1, dim2=2).fill_(EXCLUDED)
        return _softmax(logits, 2, out=spare), _softmax(logits, 1, out=logits)

    # A strip's columns hold those anchors' logits with its rows: together with the rows
    # beyond the diagonal square, every pair of anchors is met once in each direction.
    kept = {}
    top, total = z.new_empty(2, *weights.shape).unbind()
    for start in reversed(starts):
        stop, memory = start + rows, memory_from(start) if keep else None
        with workspace.scope():
            by_row, by_column = strip(start, memory_from(start) if memory is None else memory)
            top[:, start:stop], total[:, start:stop] = by_row.top, by_row.scaled.sum(2)
            if stop < n_anchors:
                sums = by_column.scaled[..., rows:].sum(1)
                _merge(top[:, stop:], total[:, stop:], by_column.top[:, rows:], sums)
            if keep:
                kept[start] = by_row, by_column

    shares = weights / total
    for start in starts:
        stop = start + rows
        with workspace.scope():
            by_row, by_column = kept.get(start) or strip(start, memory_from(start))
            row_factors = _exp_(by_row.top - top[:, start:stop]).mul_(shares[:, start:stop])
            column_factors = _exp_(by_column.top - top[:, start:]).mul_(shares[:, start:])
            pull = by_row.scaled.mul_(row_factors[:, :, None])
            pull.addcmul_(by_column.scaled, column_factors[:, None])
            _add_products(grad[:, start:stop], pull, z[:, start:], workspace)
            if stop < n_anchors:
                _add_products(grad[:, stop:], pull[..., rows:].mT, z[:, start:stop], workspace)
    return total.log_().add_(top)


def _add_products(total: Tensor, a: Tensor, b: Tensor, workspace: Workspace) -> None:
    if total.is_contiguous() or len(total) == 1:
        total.baddbmm_(a, b)
        return
    # Into a strided result, torch takes the groups in turn, not one on each core.
    with workspace.scope():
        total.add_(torch.bmm(a, b, out=workspace.take(*total.shape)))


def _softmax(logits: Tensor, dim: int, out: Tensor) -> Softmax:
    top = logits.amax(dim, keepdim=True)
    return Softmax(_exp_(torch.sub(logits, top, out=out)), top.squeeze(dim))


def _merge(top: Tensor, total: Tensor, other_top: Tensor, other_total: Tensor) -> None:
    """Add `other_total * exp(other_top)` to `total * exp(top)`, in place."""
    highest = torch.maximum(top, other_top)
    total.mul_(_exp_(top - highest)).addcmul_(other_total, _exp_(other_top - highest))
    top.copy_(highest)


def _exp_(log_probabilities: Tensor) -> Tensor:
    return log_probabilities.clamp_(LOWEST_LOG_PROBABILITY, 0.0).exp_()
