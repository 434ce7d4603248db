"""The training series with their targets, their weights, and which must be held out together."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skts2vec.data.panel import Panel
from skts2vec.data.survey import Survey, read_all

LARGEST_GROUP, FEWEST_GROUPS = 256, 10
MOST_SHUFFLED = 4096  # more are read in their own order, as a stored array needs


@dataclass(frozen=True)
class Examples:
    rows: np.ndarray  # the numbers of the series in the panel
    targets: np.ndarray  # (rows, columns)
    weights: np.ndarray
    groups: np.ndarray  # each group's rows are adjacent

    @classmethod
    def of(cls, panel: Panel, targets: np.ndarray, weights: np.ndarray) -> Self:
        """Leave out empty and weightless series, and merge repeats into one heavier example.

        A repeat would give its twin away when that is held out.
        """
        survey = Survey(panel, for_fit=True)
        rows = np.flatnonzero((survey.observed.lengths > 0) & (weights > 0))
        if not len(rows):
            raise ValueError("X has no observed value to train on: every series is NaN or empty.")
        keys = np.column_stack([_digests(panel), targets.view(np.uint64)])[rows]
        _, first, owner = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        rows, weights = rows[first], np.bincount(owner.ravel(), weights[rows])
        if (windows := _window_ends(panel)) is not None:
            recording, end = windows[0][rows], windows[1][rows]
            order = np.lexsort((end, recording))
            groups = _runs(
                recording[order], int(np.clip(len(rows) // FEWEST_GROUPS, 1, LARGEST_GROUP))
            )
        else:
            key = survey.signatures[rows] if len(rows) <= MOST_SHUFFLED else rows
            order, groups = np.argsort(key, kind="stable"), np.arange(len(rows))
        return cls(rows[order], targets[rows[order]], weights[order] / weights.mean(), groups)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(
            self.rows[index], self.targets[index], self.weights[index], self.groups[index]
        )

    def sample(self, size: int, whole_groups: bool = False) -> np.ndarray:
        """Give the positions of at most `size` examples, in order."""
        units = self.groups if whole_groups else np.arange(len(self))
        counts = np.bincount(units)
        shuffled = np.random.default_rng(0).permutation(len(counts))
        return np.flatnonzero(np.isin(units, shuffled[np.cumsum(counts[shuffled]) <= size]))


def _digests(panel: Panel) -> np.ndarray:
    """Hash each series' observed values and their places."""
    digests = np.zeros(len(panel), np.uint64)
    for spans, values in read_all(panel):
        places = spans.start[:, None, None] * panel.n_channels + np.arange(values[0].size).reshape(
            values[0].shape
        )
        hashed = pd.util.hash_array(
            pd.util.hash_array(values.ravel()) + places.ravel().astype(np.uint64)
        )
        np.add.at(
            digests, spans.series, (hashed.reshape(values.shape) * ~np.isnan(values)).sum((1, 2))
        )
    return digests


def _window_ends(panel: Panel) -> tuple[np.ndarray, np.ndarray] | None:
    """Number each window's recording and end, if the series are windows from `as_windows`."""
    ids = panel.ids
    if ids is None or panel.clock is None or not panel.sizes.all():
        return None
    ends = panel.clock[panel.first_ticks + panel.row_counts - 1]
    if not ids.get_level_values(-1).equals(ends):
        return None
    recordings = ids.droplevel(-1).factorize()[0] if ids.nlevels > 1 else np.zeros(len(ids), int)
    return recordings, ends.factorize(sort=True)[0]


def _runs(labels: np.ndarray, longest: int) -> np.ndarray:
    """Number the runs of sorted labels, cut to at most `longest`."""
    rank = np.arange(len(labels)) - np.searchsorted(labels, labels)
    return np.cumsum(rank % longest == 0) - 1
