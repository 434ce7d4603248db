"""The hierarchical temporal and instance loss, with its gradient."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

from skts2vec.data.spans import enumerate_repeats
from skts2vec.model.devices import on_device
from skts2vec.model.workspace import Workspace
from skts2vec.training.contrast import log_normalisers

# Levels this short are contrasted in one call, since their cost is all overhead.
SHORT_LEVEL = 24
PADDING = -1


@dataclass(frozen=True)
class Pyramid:
    """The levels of a batch of overlaps, each max-pooled from the last, laid end to end."""

    levels: list[slice]
    groups: list[tuple[slice, int]]  # runs of series, with a length that covers each run
    padded: bool  # whether any series is shorter than the first level
    weights: Tensor  # (steps, 2 views, series): each anchor's share of the loss
    labels: Tensor  # likewise: each anchor's level, or PADDING

    @classmethod
    def of(
        cls, lengths: np.ndarray, groups: list[tuple[slice, int]], padded: bool, like: Tensor
    ) -> Self:
        """Average each series over its own timestamps and levels.

        A short series then weighs as much as a long one. Equal lengths give the paper's loss.
        """
        longest = max(length for _, length in groups)
        sizes = [longest >> level for level in range(longest.bit_length())]
        level, time = (column[:, None, None] for column in enumerate_repeats(np.array(sizes)))
        real = np.repeat(time < lengths >> level, 2, axis=1)
        n_levels = np.frexp(lengths)[1]
        weights = real / np.maximum(2 * len(lengths) * n_levels * (lengths >> level), 1)
        levels = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        labels = np.where(real, level, PADDING)
        return cls(levels, groups, padded, on_device(weights, like), on_device(labels, like))


@dataclass(frozen=True)
class HierarchicalLoss:
    """Both terms are cross-entropies: a log-normaliser, less the logit of the positive."""

    instance_weight: float
    temporal_unit: int
    workspace: Workspace

    def __call__(self, z: Tensor, pyramid: Pyramid) -> tuple[Tensor, Tensor]:
        """Give the loss and its gradient with respect to the first level.

        `z` is `(steps, 2 views, series, features)`, with only its first level filled in.
        """
        for fine, coarse in pairwise(pyramid.levels):
            torch.maximum(*_pairs(z[fine]), out=z[coarse])

        # With no negatives, the instance term of one series is exactly zero.
        instance = pyramid.weights * (self.instance_weight * (z.shape[2] > 1))
        temporal = pyramid.weights * (1 - self.instance_weight)
        for level in pyramid.levels[: self.temporal_unit]:
            temporal[level] = 0

        # Both terms share their positive: the same timestamp in the other view.
        grad = self.workspace.take(*z.shape)
        (first, second), (grad_first, grad_second) = z.unbind(1), grad.unbind(1)
        positives = torch.mul(first, second, out=grad_first).sum(-1)[:, None]
        attraction = -2 * (instance + temporal)[:, 0, :, None]
        torch.mul(second, attraction, out=grad_first)
        torch.mul(first, attraction, out=grad_second)

        labels = pyramid.labels.flatten(1) if pyramid.padded else None
        normalisers = log_normalisers(
            z.flatten(1, 2), instance.flatten(1), labels, grad.flatten(1, 2), self.workspace
        )
        loss = (instance * (normalisers.view_as(instance) - positives)).sum()
        for part, mixed in self._temporal_parts(pyramid):
            weights = temporal[part]
            labels = _by_series(pyramid.labels[part]) if mixed else None
            normalisers = log_normalisers(
                _by_series(z[part]),
                _by_series(weights),
                labels,
                _by_series(grad[part]),
                self.workspace,
            )
            loss += (weights * (normalisers.T.view(weights.shape) - positives[part])).sum()

        for coarse, fine in pairwise(reversed(pyramid.levels)):
            _unpool(z[fine], grad[coarse], grad[fine], scratch=z[coarse])
        return loss, grad[pyramid.levels[0]]

    def _temporal_parts(self, pyramid: Pyramid) -> list[tuple[tuple[slice, ...], bool]]:
        """List the parts to contrast in time, and whether each mixes anchors of unlike label."""
        everything = slice(None)
        parts: list[tuple[tuple[slice, ...], bool]] = []
        for number, level in list(enumerate(pyramid.levels))[self.temporal_unit :]:
            if level.stop - level.start <= SHORT_LEVEL:
                return [*parts, ((slice(level.start, None), everything, everything), True)]
            for series, longest in pyramid.groups:
                if steps := longest >> number:
                    time = slice(level.start, level.start + steps)
                    parts.append(((time, everything, series), pyramid.padded))
        return parts


def _by_series(x: Tensor) -> Tensor:
    """View `(time, 2, series, ...)` as `(series, 2 * time, ...)`."""
    return x.view(-1, *x.shape[2:]).transpose(0, 1)


def _pairs(x: Tensor) -> tuple[Tensor, Tensor]:
    """Split time into even and odd steps; an odd last step is dropped."""
    stop = len(x) // 2 * 2
    return x[0:stop:2], x[1:stop:2]


def _unpool(z: Tensor, coarse_grad: Tensor, grad: Tensor, scratch: Tensor) -> None:
    """Send each pooled gradient to the larger of its two steps, the earlier on a tie."""
    grad_even, grad_odd = _pairs(grad)
    to_even = torch.ge(*_pairs(z), out=scratch).mul_(coarse_grad)
    grad_even.add_(to_even)
    grad_odd.add_(coarse_grad.sub_(to_even))
