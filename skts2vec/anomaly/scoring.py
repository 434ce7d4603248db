"""Causal abnormality of each step, from two signals.

One is the distance to the nearest training embeddings. The other is the paper's: how far
the embedding moves when its newest point is masked.
"""

from collections.abc import Iterator

import numpy as np

from skts2vec.anomaly.bank import Bank
from skts2vec.anomaly.history import ages, trailing_sums, trust_by_age
from skts2vec.data.panel import Panel
from skts2vec.features import Featurizer
from skts2vec.model.source import Spans

NEIGHBORS, MASKED = 0, 1
SIGNALS = {"combined": (NEIGHBORS, MASKED), "neighbors": (NEIGHBORS,), "masked": (MASKED,)}
RECENT_STEPS = 8  # "combined" adds the mean distance of these: some faults build up slowly
BASELINE_STEPS = 21  # the paper's
SAMPLE_RUN = 500  # a long training set is sampled in runs of this many steps
COLD_STARTS = 48
FEWEST_STEPS = 4


class Scorer:
    """Learns what is usual from a bounded sample of the training data."""

    def __init__(
        self, featurizer: Featurizer, panel: Panel, method: str, n_neighbors: int, memory_size: int
    ) -> None:
        self.featurizer, self.method = featurizer, method
        runs = Spans.whole(panel.sizes).sample(memory_size, SAMPLE_RUN)
        skips = np.minimum(runs.start, self.history)
        sample = _stretches(panel, Spans(runs.series, runs.start - skips, runs.stop))
        observed, age = self._presence(sample)
        rows = np.concatenate(
            [np.arange(size) >= skip for size, skip in zip(sample.sizes, skips, strict=True)]
        )
        rows &= observed
        if rows.sum() < FEWEST_STEPS:
            raise ValueError(
                f"Found {rows.sum()} sample(s) with values, but at least {FEWEST_STEPS} "
                "timestamps are needed to learn what is normal."
            )
        places = np.cumsum(rows) - 1  # of each of the sample's steps, in the bank

        self.bank = None
        if NEIGHBORS in SIGNALS[method]:
            embeddings = featurizer.causal_rows(sample)[rows]
            self.bank = Bank(embeddings, n_neighbors, radius=featurizer.history)
        signals = self._signals(sample, np.zeros_like(skips), places)
        usual = signals[rows & (age >= np.median(age[rows]))]
        self.means = usual.mean(0)

        starts = np.linspace(0, rows.sum() - 1, COLD_STARTS).astype(np.intp)
        starts = np.unique(np.flatnonzero(rows)[starts])
        run = np.searchsorted(sample.offsets, starts, side="right") - 1
        first = starts - sample.offsets[run]
        spans = Spans(run, first, np.minimum(first + featurizer.history + 1, sample.sizes[run]))
        cold = _stretches(sample, spans)
        own = np.concatenate(
            [places[at : at + size] for at, size in zip(starts, cold.sizes, strict=True)]
        )
        present, cold_age = self._presence(cold)
        deviations = self._signals(cold, np.zeros_like(starts), own) / self.means - 1
        self.trust = trust_by_age(
            deviations[present], cold_age[present], usual / self.means - 1, featurizer.history
        )
        self.training_scores = self._combine(sample, signals)[rows]

    @property
    def history(self) -> int:
        """How many earlier raw steps a score depends on."""
        return self.featurizer.history + BASELINE_STEPS

    def score(self, panel: Panel, skip: int = 0) -> np.ndarray:
        """Score each row, higher for stranger; the first `skip` of a lone series are history."""
        starts = np.full(len(panel), max(0, skip - BASELINE_STEPS))
        scores = self._combine(panel, self._signals(panel, starts))
        if panel.row_order is not None:
            scores[panel.row_order] = scores.copy()
        return scores[skip:]

    def _signals(
        self, panel: Panel, starts: np.ndarray, own: np.ndarray | None = None
    ) -> np.ndarray:
        """Give `(steps, signals)` with the series end to end; 1 where not asked for."""
        signals = np.ones((panel.sizes.sum(), 2))
        masks = (False, True) if MASKED in SIGNALS[self.method] else (False,)
        spans = Spans(np.arange(len(panel)), starts, panel.sizes)
        for series, start, features in self.featurizer.causal_chunks(panel, spans, masks):
            first = panel.offsets[series] + start
            rows = slice(first, first + len(features))
            if self.bank is not None:
                places = None if own is None else own[rows]
                signals[rows, NEIGHBORS] = self.bank.distances(features[:, 0], places)
            if len(masks) > 1:
                signals[rows, MASKED] = np.abs(features[:, 0] - features[:, 1]).sum(1) + 1e-6
        return signals

    def _combine(self, panel: Panel, signals: np.ndarray) -> np.ndarray:
        """Give scores in which 1 is usual (0 for "masked"). A missing step counts as usual."""
        observed, age = self._presence(panel)
        deviations = (signals / self.means - 1) * self.trust[age] * observed[:, None]
        scores = []
        for own in np.split(deviations, panel.offsets[1:]):
            distance, movement = own.T
            if self.method == "masked":
                baseline = trailing_sums(movement, BASELINE_STEPS) / BASELINE_STEPS
                scores.append((movement - baseline) / np.maximum(1 + baseline, 1e-3))
            elif self.method == "neighbors":
                scores.append(1 + distance)
            else:
                recent = (distance + trailing_sums(distance, RECENT_STEPS - 1)) / RECENT_STEPS
                scores.append(1 + 0.4 * distance + 0.4 * recent + 0.2 * movement)
        return np.concatenate(scores)

    def _presence(self, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
        """Give whether each step was observed, and its age, with the series end to end."""
        observed = np.concatenate([np.zeros(0, bool), *_observed(panel)])
        by_series = np.split(observed, panel.offsets[1:])
        return observed, np.concatenate([ages(own, self.featurizer.history) for own in by_series])


def _observed(panel: Panel) -> Iterator[np.ndarray]:
    _, pieces = Spans.whole(panel.sizes).cut(2**14)
    for index in range(len(pieces)):
        yield ~np.isnan(panel.read(pieces[index : index + 1])[0]).all(1)


def _stretches(panel: Panel, spans: Spans) -> Panel:
    return Panel.of([panel.read(spans[index : index + 1])[0] for index in range(len(spans))])
