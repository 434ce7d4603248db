"""The raw signs of an anomaly, read from causal embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from skts2vec.anomaly.bank import Bank
from skts2vec.core.fitted import FittedModel
from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans
from skts2vec.inference.windows import pool_windows_

STEP = 0  # the distance of a step's embedding to the nearest training ones
STRETCH = 1  # the same, for the embeddings max-pooled over the last STRETCH_STEPS
MASKED = 2  # the paper's: how far the embedding moves when its newest point is masked
STRETCH_STEPS = 32
PIECE_STEPS = 8000


@dataclass
class Signals:
    """Rows are timestamps, with a panel's series laid end to end."""

    featurizer: FittedModel
    wanted: tuple[int, ...]
    banks: dict[int, Bank] = field(default_factory=dict)

    @property
    def history(self) -> int:
        """How many earlier raw steps a row depends on."""
        return self.featurizer.history + self._pooled_steps

    @property
    def _pooled_steps(self) -> int:
        return STRETCH_STEPS - 1 if STRETCH in self.wanted else 0

    def remember(self, panel: Panel, rows: np.ndarray, n_neighbors: int) -> None:
        """Fill the banks from the rows that the mask `rows` picks."""
        pieces = self._embeddings(panel, np.zeros(len(panel), int), masks=(False,))
        kept = [{s: e[rows[place]] for s, e in found.items()} for place, found in pieces]
        for signal in set(self.wanted) - {MASKED}:
            embeddings = np.concatenate([found[signal] for found in kept])
            self.banks[signal] = Bank(embeddings, n_neighbors, radius=self.history)

    def measure(
        self, panel: Panel, starts: np.ndarray, own: np.ndarray | None = None
    ) -> np.ndarray:
        """Give `(rows, signals)` from each series' start on, and 1 where not asked for.

        `own` is each row's place in the banks, for rows of the training data.
        """
        signals = np.ones((panel.sizes.sum(), 3))
        masks = (False, True) if MASKED in self.wanted else (False,)
        for place, found in self._embeddings(panel, starts, masks):
            for signal, bank in self.banks.items():
                signals[place, signal] = bank.distances(
                    found[signal], None if own is None else own[place]
                )
            if MASKED in found:
                signals[place, MASKED] = np.abs(found[STEP] - found[MASKED]).sum(1) + 1e-6
        return signals

    def _embeddings(
        self, panel: Panel, starts: np.ndarray, masks: tuple[bool, ...]
    ) -> Iterator[tuple[slice, dict[int, np.ndarray]]]:
        _, pieces = Spans(np.arange(len(panel)), starts, panel.sizes).cut(PIECE_STEPS)
        seen = Spans(pieces.series, np.maximum(pieces.start - self._pooled_steps, 0), pieces.stop)
        for index in range(len(pieces)):
            features = np.empty(
                (seen.lengths[index], len(masks), self.featurizer.width), np.float32
            )
            for _, start, chunk in self.featurizer.causal_chunks(panel, seen[[index]], masks):
                features[start - seen.start[index] :][: len(chunk)] = chunk
            found = dict(zip((STEP, MASKED), features.swapaxes(0, 1), strict=False))
            if STRETCH in self.wanted:
                found[STRETCH] = found[STEP].copy()
                pool_windows_(found[STRETCH][:, None], [(self._pooled_steps, 0)])
            length = pieces.lengths[index]
            first = panel.offsets[pieces.series[index]] + pieces.start[index]
            yield slice(first, first + length), {s: e[-length:] for s, e in found.items()}
