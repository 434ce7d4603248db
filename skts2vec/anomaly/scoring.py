"""One causal score for each step, from its signals and what is usual for them."""

from dataclasses import replace

import numpy as np

from skts2vec.anomaly.history import ages, trailing_sums, trust_by_age
from skts2vec.anomaly.signals import MASKED, STEP, STRETCH, Signals
from skts2vec.anomaly.trend import without_trending_levels
from skts2vec.core.fitted import FittedModel
from skts2vec.data.panel import Panel
from skts2vec.data.spans import Spans, enumerate_repeats

METHODS = {"combined": (STEP, STRETCH, MASKED), "neighbors": (STEP,), "masked": (MASKED,)}
RECENT_STEPS = 8
BASELINE_STEPS = 21  # the paper's
SAMPLE_RUN = 500  # a long training set is sampled in runs of this many steps
COLD_STARTS = 48
FEWEST_STEPS = 4


class Scorer:
    """Learns what is usual from a bounded sample of the training data."""

    def __init__(
        self, featurizer: FittedModel, panel: Panel, method: str, n_neighbors: int, memory_size: int
    ) -> None:
        runs = Spans.whole(panel.sizes).sample(memory_size, SAMPLE_RUN)
        preparation = without_trending_levels(featurizer.preparation, panel, runs)
        self.signals = Signals(replace(featurizer, preparation=preparation), METHODS[method])
        self.method = method
        skips = np.minimum(runs.start, self.history)
        sample = _stretches(panel, Spans(runs.series, runs.start - skips, runs.stop))
        observed, age = self._presence(sample)
        run, time = enumerate_repeats(sample.sizes)
        rows = observed & (time >= skips[run])
        if rows.sum() < FEWEST_STEPS:
            raise ValueError(
                f"Found {rows.sum()} sample(s) with values, but at least {FEWEST_STEPS} "
                "timestamps are needed to learn what is normal."
            )
        self.signals.remember(sample, rows, n_neighbors)
        places = np.maximum(np.cumsum(rows) - 1, 0)  # of the sample's steps, in the banks
        signals = self.signals.measure(sample, np.zeros_like(skips), places)
        usual = signals[rows & (age >= np.median(age[rows]))]
        self.means = usual.mean(0)

        # Cut the history off at some training steps, to see how normal data then scores.
        cuts = np.flatnonzero(rows)[np.linspace(0, rows.sum() - 1, COLD_STARTS).astype(np.intp)]
        stops = np.minimum(time[cuts] + self.signals.history + 1, sample.sizes[run[cuts]])
        cold = _stretches(sample, Spans(run[cuts], time[cuts], stops))
        cut, elapsed = enumerate_repeats(cold.sizes)
        cold_signals = self.signals.measure(cold, np.zeros_like(cuts), places[cuts[cut] + elapsed])
        present, cold_age = self._presence(cold)
        self.trust = trust_by_age(
            cold_signals[present] / self.means - 1,
            cold_age[present],
            usual / self.means - 1,
            self.signals.history,
        )
        self.training_scores = self._combine(sample, signals)[rows]

    @property
    def history(self) -> int:
        """How many earlier raw steps a score depends on."""
        return self.signals.history + BASELINE_STEPS

    def score(self, panel: Panel, skip: int = 0) -> np.ndarray:
        """Score each row, higher for stranger; the first `skip` of a lone series are history."""
        lookback = BASELINE_STEPS if self.method == "masked" else RECENT_STEPS
        starts = np.full(len(panel), max(0, skip - lookback))
        scores = self._combine(panel, self.signals.measure(panel, starts))
        if panel.row_order is not None:
            scores[panel.row_order] = scores.copy()
        return scores[skip:]

    def _combine(self, panel: Panel, signals: np.ndarray) -> np.ndarray:
        """Give scores in which 0 is usual. The signals of a missing step count as usual."""
        observed, age = self._presence(panel)
        deviations = (signals / self.means - 1) * self.trust[age] * observed[:, None]
        scores = []
        for own in np.split(deviations, panel.offsets[1:]):
            step, stretch, masked = own.T
            if self.method == "masked":
                baseline = trailing_sums(masked, BASELINE_STEPS) / BASELINE_STEPS
                scores.append((masked - baseline) / np.maximum(1 + baseline, 1e-3))
            elif self.method == "neighbors":
                scores.append(step)
            else:
                recent = (step + trailing_sums(step, RECENT_STEPS - 1)) / RECENT_STEPS
                # A spike stays in its stretch for long, so that signal is compressed.
                scores.append((step + recent + masked + 2 * np.log1p(stretch)) / 5)
        return np.concatenate(scores)

    def _presence(self, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
        """Give whether each step was observed, and its age, with the series end to end."""
        _, pieces = Spans.whole(panel.sizes).cut(2**14)
        by_piece = (~np.isnan(values).all(1) for values in panel.read_each(pieces))
        observed = np.concatenate([np.zeros(0, bool), *by_piece])
        by_series = np.split(observed, panel.offsets[1:])
        return observed, np.concatenate([ages(own, self.signals.history) for own in by_series])


def _stretches(panel: Panel, spans: Spans) -> Panel:
    return Panel.of(list(panel.read_each(spans)))
