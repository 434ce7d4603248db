"""From a memory of raw steps to what is normal, in ways that a few faults in it do not move."""

from dataclasses import dataclass, replace

import numpy as np

from skts2vec.anomaly.expectations import LEARNERS
from skts2vec.anomaly.history import bridged
from skts2vec.anomaly.memory import Memory
from skts2vec.anomaly.neighbors import Neighbors
from skts2vec.anomaly.normal import Normal, Reader, Signal, strangeness
from skts2vec.anomaly.recipes import MARGIN, Recipe, View
from skts2vec.anomaly.trend import Rates
from skts2vec.anomaly.views import Stretch, describe, with_embeddings
from skts2vec.core.fitted import FittedModel
from skts2vec.data.robust import fit_stages
from skts2vec.data.views import choose_views

FEWEST_STEPS = 4
USUAL = 0.9  # the quantile of normal data that deviations are measured from
# The least that counts as usual, in spreads of a view. One number always has near neighbours, so
# these say how far beyond the range seen it may go.
LEAST_USUAL = {"value": 0.28, "calendar": 0.8, "peers": 0.8, "masked": 0.0}
RESOLUTION = 0.03
NOISE_SHARE = 0.3  # of a large step: a noisy value may go that much farther
# Steps this close in time are one occurrence: a share of the memory, and at least so many.
OCCURRENCE_SHARE, OCCURRENCE_STEPS = 0.03, 32
OCCURRENCES_A_BATCH = 10
COLD_STARTS, COLD_TOLERANCE = 24, 0.5
# What would page this often in training is a habit: some blocks of steps, and one in so many more.
BLOCK, ALARMING_BLOCKS, BLOCKS_AN_ALARM = 250, 3, 4
CROWD_MARGIN = 0.48  # above the usual worst channel, which among hundreds is high by chance
TIE = 1e-6  # a score that equals the threshold stays below it despite rounding
SMALL_TABLE = 300  # rows


@dataclass(frozen=True)
class Learner:
    model: FittedModel
    recipe: Recipe
    n_neighbors: int
    n_points: int  # the most descriptions that a lane keeps for each view
    contamination: float | None

    def learn(self, memory: Memory, rates: Rates) -> Normal:
        if (count := memory.n_observed) < FEWEST_STEPS:
            raise ValueError(
                f"Found {count} sample(s) with values, but at least {FEWEST_STEPS} "
                "timestamps are needed to learn what is normal."
            )
        sample = rates(bridged(memory.values, self.recipe.bridge)[None])
        views = choose_views(sample.shape[2], multiview=False, in_lanes=False)
        stages = rates, *fit_stages(sample, "channel", differences=True, causal=True, views=views)
        reader = Reader(stages, 2 * (~np.isnan(memory.values)).sum(0) > count)
        stretch = self._read(reader, memory)
        signals, deviations = {}, {}
        for view in self.recipe.backs:
            if learnt := self._signal(view, stretch, memory):
                signal, strange = learnt
                if view.is_encoded and view.steps == 1 and self.model.history:
                    warm = signal.weigh(strange, stretch)
                    signal = replace(signal, trust=self._trust(signal, view, reader, memory, warm))
                signals[view.name], deviations[view.name] = signal, signal.weigh(strange, stretch)
        evidence = self.recipe.combine(deviations, len(memory), stretch.context)
        threshold = self._threshold(evidence.fresh[memory.observed], memory)
        return Normal(reader, signals, threshold - MARGIN, memory)

    def _read(self, reader: Reader, memory: Memory) -> Stretch:
        stretch = reader.read(memory.values, memory.seconds, self.model, self.recipe.bridge)
        return with_embeddings(stretch, self.model, self.recipe, len(memory))

    def _signal(
        self, view: View, stretch: Stretch, memory: Memory
    ) -> tuple[Signal, np.ndarray] | None:
        """Also give the strangeness of the training steps; or nothing, if nothing is expected."""
        expectation = neighbors = None
        if view.kind in LEARNERS:
            expectation = LEARNERS[view.kind](stretch.observed_z, stretch.seconds)
            if expectation is None:
                return None
        rows = describe(view, stretch, len(memory), expectation)
        if not memory.observed.all():
            rows = np.where(memory.observed[:, None, None], rows, np.nan)
        # A short batch that is accepted as normal counts as several occurrences.
        radius = max(OCCURRENCE_SHARE * memory.n_observed, OCCURRENCE_STEPS)
        radii = np.clip((memory.batch_sizes - view.steps) / OCCURRENCES_A_BATCH, 0, radius)
        if view.kind != "masked":
            neighbors = tuple(
                Neighbors.learn(lane, radii, self.n_neighbors, self.n_points)
                for lane in rows.swapaxes(0, 1)
            )
        strange = strangeness(rows, neighbors)
        usual = np.maximum([_usual(lane) for lane in strange.T], _least_usual(view, stretch))
        return Signal(usual, neighbors, expectation), strange

    def _trust(
        self, signal: Signal, view: View, reader: Reader, memory: Memory, warm: np.ndarray
    ) -> np.ndarray:
        """Give a factor for each age, which makes a cold start harmless.

        The history is cut off at some training steps, to see how much that adds to `warm`.
        """
        full = min(self.model.history, len(memory))
        count = int(np.clip(len(memory) // (2 * full + 1), 1, COLD_STARTS))
        starts = np.linspace(0, len(memory) - full, count + 1)[1:].astype(np.intp)
        steps = starts[:, None] + np.arange(full)
        cuts = Memory.joined([memory[start : start + full] for start in starts], full)
        cold = self._read(reader, cuts)
        rows = 2 * full * np.arange(count)[:, None] + np.arange(full)
        added = signal.deviations(view, cold, len(cuts))[rows] - warm[steps]
        worst = np.array([_usual(added[:, age]) for age in range(full)] + [0.0])
        return COLD_TOLERANCE / np.fmax(np.fmax.accumulate(worst[::-1])[::-1], COLD_TOLERANCE)

    def _threshold(self, lanes: np.ndarray, memory: Memory) -> float:
        scores = lanes.max(1)
        if self.contamination is not None:
            return float(np.quantile(scores, 1 - self.contamination)) + TIE
        if _is_small_table(memory):
            return float(np.sort(scores)[-2]) + TIE
        peaks = np.sort(np.maximum.reduceat(scores, np.arange(0, len(scores), BLOCK)))[::-1]
        habit = peaks[ALARMING_BLOCKS + len(peaks) // BLOCKS_AN_ALARM :].max(initial=-np.inf)
        return float(max(_usual(lanes) + MARGIN, _usual(scores) + CROWD_MARGIN, habit))


def _least_usual(view: View, stretch: Stretch) -> np.ndarray | float:
    least = LEAST_USUAL.get(view.kind, RESOLUTION)
    if view.kind != "value":
        return least
    steps = np.abs(np.diff(stretch.z, axis=0))
    return np.fmax(least, NOISE_SHARE * np.array([_usual(own) for own in steps.T]))


def _is_small_table(memory: Memory) -> bool:
    """Tell few, undated rows of several columns in no order from a recording.

    scikit-learn expects a detector to flag the most outlying row of such a table.
    """
    values = memory.values.clip(-1e100, 1e100)
    if values.shape[1] < 2 or len(values) > SMALL_TABLE or not np.isnan(memory.seconds).all():
        return False
    centred = values - values.mean(0)
    lagged, squares = (centred[1:] * centred[:-1]).sum(0), np.square(centred).sum(0)
    return bool((np.abs(lagged) < 3 * squares / np.sqrt(len(values))).all())


def _usual(values: np.ndarray) -> float:
    known = np.sort(values[~np.isnan(values)])
    return float(known[int(USUAL * len(known))]) if len(known) else np.nan
