"""What is normal for one series, and the scores that follow from it."""

from typing import NamedTuple

import numpy as np

from skts2vec.anomaly.expectations import Expectation
from skts2vec.anomaly.history import ages, bridged
from skts2vec.anomaly.memory import Memory
from skts2vec.anomaly.neighbors import Neighbors
from skts2vec.anomaly.recipes import MARGIN, Recipe, View
from skts2vec.anomaly.views import Stretch, count_lanes, describe, with_embeddings
from skts2vec.core.fitted import FittedModel
from skts2vec.data.records import record
from skts2vec.data.stages import Stage

WORST_SHARE = 0.1  # of the worst channel's excess, in an alarm's severity
ECHO_ROOM = 0.01  # echoes keep their order within this much below the threshold


class Verdict(NamedTuple):
    """One entry for each step."""

    scores: np.ndarray  # higher is stranger
    channels: np.ndarray  # the one most to blame
    missing: np.ndarray


@record("anomaly_recent")
class Recent:
    """What was computed for the last steps, as far back as the next scores look."""

    embeddings: np.ndarray
    deviations: dict[str, np.ndarray]


@record("anomaly_signal")
class Signal:
    """How strange a view is, against how strange it usually is."""

    usual: np.ndarray  # (lanes,)
    neighbors: tuple[Neighbors | None, ...] | None  # None if the view is a strangeness already
    expectation: Expectation | None = None
    trust: np.ndarray | None = None  # by age: the encoder finds steps with little history strange

    def deviations(self, view: View, stretch: Stretch, n_rows: int) -> np.ndarray:
        """Give `(last rows, lanes)`, in which 0 is usual and NaN is unknown."""
        rows = describe(view, stretch, n_rows, self.expectation)
        return self.weigh(strangeness(rows, self.neighbors), stretch)

    def weigh(self, strange: np.ndarray, stretch: Stretch) -> np.ndarray:
        deviations = strange / self.usual - 1
        if self.trust is None:
            return deviations
        age = ages(stretch.lane_present, len(self.trust) - 1)
        return deviations * self.trust[age[-len(strange) :]]


def strangeness(rows: np.ndarray, neighbors: tuple[Neighbors | None, ...] | None) -> np.ndarray:
    if neighbors is None:
        return rows[..., 0].astype(np.float64)
    out = np.full(rows.shape[:2], np.nan)
    for lane, own in enumerate(neighbors):
        if own is not None:
            out[:, lane] = own.distances(rows[:, lane])
    return out


@record("anomaly_reader")
class Reader:
    """Prepares a series' raw steps."""

    stages: tuple[Stage, ...]
    required: np.ndarray  # the channels without which an encoder of several says nothing

    def read(
        self, values: np.ndarray, seconds: np.ndarray, model: FittedModel, bridge: int
    ) -> Stretch:
        """Give the stretch, with nothing encoded yet."""
        filled = bridged(values, bridge)
        inputs = filled[None]
        for stage in self.stages:
            inputs = stage(inputs)
        observed = ~np.isnan(values)
        lanes = observed, ~np.isnan(filled)
        if count_lanes(model) < values.shape[1]:
            lanes = self._as_one(lanes[0]), self._as_one(lanes[1])
        return Stretch(inputs[0], observed, seconds, model.context, *lanes)

    def _as_one(self, there: np.ndarray) -> np.ndarray:
        return np.reshape(there.any(1) & there[:, self.required].all(1), (-1, 1))


@record("normal")
class Normal:
    reader: Reader
    signals: dict[str, Signal]  # by their views' names
    centre: float  # taken from every score, so that all series share one threshold
    memory: Memory | None  # what it was learnt from

    def judge(
        self,
        model: FittedModel,
        recipe: Recipe,
        stretch: Stretch,
        n_rows: int,
        recent: Recent | None,
    ) -> tuple[Verdict, Recent | None]:
        """Score the last `n_rows`. `recent` spares computing the steps before them again."""
        earlier = None if recent is None else recent.embeddings
        stretch = with_embeddings(stretch, model, recipe, n_rows, earlier)
        deviations, kept = {}, {}
        for view, back in recipe.backs.items():
            if signal := self.signals.get(view.name):
                needed = n_rows if recent else min(n_rows + back, len(stretch.inputs))
                own = signal.deviations(view, stretch, needed)
                own = np.concatenate([recent.deviations[view.name], own]) if recent else own
                deviations[view.name], kept[view.name] = own, _last(own, back)
        verdict = self._verdict(recipe, stretch, deviations, n_rows)
        if not stretch.observed[-1].all():  # the next value may bridge the gap, which changes it
            return verdict, None
        return verdict, Recent(_last(stretch.embeddings, recipe.encoded_back), kept)

    def _verdict(
        self, recipe: Recipe, stretch: Stretch, deviations: dict[str, np.ndarray], n_rows: int
    ) -> Verdict:
        total, fresh, blame = recipe.combine(deviations, n_rows, stretch.context)
        scores = _score(total - self.centre, fresh - self.centre)
        observed = stretch.observed[-n_rows:]
        # Among channels that are encoded as one, the one farthest out is blamed.
        blame = blame + 1e-6 * np.abs(np.nan_to_num(stretch.z[-n_rows:]))
        missing = observed.sum(1) == 0
        if recipe.echo:  # at a missing step, all that is heard is an echo
            scores[missing] = np.minimum(scores[missing], 0)
        return Verdict(scores, np.where(observed, blame, -np.inf).argmax(1), missing)


def _score(total: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    """The worst channel decides on an alarm, and all the channels say how severe it is."""
    worst = total.max(1)
    echo = np.minimum(worst, MARGIN - ECHO_ROOM / (1 + np.maximum(worst, 0)))
    severity = MARGIN + np.maximum(total, 0).mean(1) + WORST_SHARE * np.maximum(worst - MARGIN, 0)
    return np.minimum(np.maximum(fresh.max(1), echo), severity)


def _last(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[max(0, len(rows) - count) :].copy()
