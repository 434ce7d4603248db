"""A panel's series, each judged against its own normal."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from skts2vec.anomaly.history import bridged
from skts2vec.anomaly.learning import Learner
from skts2vec.anomaly.memory import Memory, sample_runs
from skts2vec.anomaly.normal import Normal, Recent, Verdict
from skts2vec.anomaly.recipes import Recipe
from skts2vec.anomaly.trend import Rates, find_trends
from skts2vec.core.fitted import FittedModel
from skts2vec.data.history import LONE, id_as_text
from skts2vec.data.panel import Panel
from skts2vec.data.records import record
from skts2vec.data.spans import Spans, spread_evenly
from skts2vec.data.times import as_stamps, kind_of, zone_name

# A series with fewer steps is judged against all series. One that only its place in an array
# names is more likely one sample of many, so it needs more.
FEWEST_OWN_STEPS, FEWEST_UNNAMED_STEPS = 64, 256
# Bounds on time and memory. Each is a total over the channels, and the least for any one.
REMEMBERED_STEPS, SCORED_STEPS = (2**19, 1024), (2**15, 256)
POINTS, MOST_POINTS = (2**18, 512), 4096
TREND_STEPS, TREND_SERIES = 4096, 9


@record("scorer")
class Scorer:
    model: FittedModel  # its schema reads the input; each normal scales for itself
    recipe: Recipe
    normals: dict[str, Normal]  # by id. That of `LONE` serves every series without its own.
    n_neighbors: int
    memory_size: int
    contamination: float | None
    zone: str | None = None  # of the wall clock

    @cached_property
    def reach(self) -> int:
        """How many earlier raw steps a score depends on."""
        sights = {view: view.sight(self.model.context) for view in self.recipe.backs}
        # How far an embedding is trusted may depend on as many steps as any encoded view sees.
        encoded = max(sight * view.is_encoded for view, sight in sights.items())
        reaches = (
            back + max(sights[view], encoded * view.is_encoded)
            for view, back in self.recipe.backs.items()
        )
        return max(reaches) + self.recipe.bridge + 2  # a rate, and its difference

    def learn(self, panel: Panel) -> Self:
        """Take the panel as normal, beside whatever is known already."""
        if any(normal.memory is None for normal in self.normals.values()):
            raise ValueError(
                "This detector was fitted by skts2vec 0.1.0, which kept no raw steps to add to. "
                "Fit it again, on the old data and the new."
            )
        scorer = self if self.normals else replace(self, zone=zone_name(panel.clock))
        schema = self.model.schema.with_history(panel, self.reach)
        schema = replace(schema, tails=schema.tails or self.model.schema.tails)
        normals = scorer._normals_with(panel)
        return replace(scorer, model=replace(self.model, schema=schema), normals=normals)

    def verdicts(self, panel: Panel, starts: np.ndarray) -> Iterator[Verdict]:
        """Judge each series from its step in `starts` on."""
        for number, key in enumerate(keys_of(panel)):
            yield self.judge(panel, number, key, starts[number])[0]

    def judge(
        self, panel: Panel, number: int, key: str, start: int, recent: Recent | None = None
    ) -> tuple[Verdict, Recent | None]:
        """Judge one series from `start` on, a piece at a time. `recent` ends at `start`."""
        normal, size = self.normals.get(key, self.normals[LONE]), panel.sizes[number]
        expects = any(signal.expectation for signal in normal.signals.values())
        seconds = self._seconds(panel, number) if expects else np.broadcast_to(np.nan, size)
        length = _share(SCORED_STEPS, panel.n_channels)
        parts = [Verdict(np.empty(0), np.empty(0, np.intp), np.empty(0, bool))]
        for piece in range(start, size, length):
            first, stop = max(0, piece - self.reach), min(piece + length, size)
            values = panel.read(Spans(*np.array([[number], [first], [stop]])))[0]
            stretch = normal.reader.read(
                values, seconds[first:stop], self.model, self.recipe.bridge
            )
            verdict, recent = normal.judge(self.model, self.recipe, stretch, stop - piece, recent)
            parts.append(verdict)
        return Verdict(*map(np.concatenate, zip(*parts, strict=True))), recent

    def score(self, panel: Panel) -> np.ndarray:
        """Give a score for each of the input's rows, in its order; higher is stranger."""
        out, starts = np.empty(panel.n_rows), panel.wanted.start
        for number, verdict in enumerate(self.verdicts(panel, starts)):
            panel.write_rows(out, number, starts[number], verdict.scores)
        return out

    def _normals_with(self, panel: Panel) -> dict[str, Normal]:
        keys, normals, spans, others = keys_of(panel), dict(self.normals), panel.wanted, []
        n_series = len({*keys, *normals})
        for number in np.flatnonzero(spans.lengths):
            key, own = keys[number], spans[[number]]
            if key != LONE and (key in normals or self._has_enough_steps(panel, own)):
                normals[key] = self._normal(panel, own, normals.get(key), n_series)
            else:
                others.append(number)
        if not self.normals:
            is_lone = len(panel) == len(normals) == 1
            normals[LONE] = normals[keys[0]] if is_lone else self._normal(panel, spans, None, 1)
        elif others:
            normals[LONE] = self._normal(panel, spans[others], normals[LONE], 1)
        return normals

    def _normal(self, panel: Panel, spans: Spans, known: Normal | None, n_series: int) -> Normal:
        n_points = min(_share(POINTS, n_series * panel.n_channels), MOST_POINTS)
        learner = Learner(self.model, self.recipe, self.n_neighbors, n_points, self.contamination)
        size = min(self.memory_size, _share(REMEMBERED_STEPS, panel.n_channels))
        if known is None or known.memory is None:
            return learner.learn(self._recall(panel, spans, size), self._rates(panel, spans))
        new, rates = self._recall(panel, spans, size), known.reader.stages[0]
        assert isinstance(rates, Rates)
        if not new.n_observed:
            return known
        return learner.learn(known.memory.extended(new, size, self.reach), rates)

    def _rates(self, panel: Panel, spans: Spans) -> Rates:
        """Find the channels that trend in most of the series."""
        samples = (
            self._recall(panel, spans[[number]], TREND_STEPS).values
            for number in spread_evenly(np.flatnonzero(spans.lengths), TREND_SERIES)
        )
        votes = [find_trends(bridged(values, self.recipe.bridge)) for values in samples]
        return Rates(np.mean(votes, 0) > 0.5)

    def _has_enough_steps(self, panel: Panel, span: Spans) -> bool:
        fewest = FEWEST_UNNAMED_STEPS if panel.ids is None else FEWEST_OWN_STEPS
        if span.lengths[0] < fewest:
            return False
        return self._recall(panel, span, TREND_STEPS).n_observed >= fewest

    def _recall(self, panel: Panel, spans: Spans, size: int) -> Memory:
        runs, total = sample_runs(spans, size), min(int(spans.lengths.sum()), 2**30)
        seconds = {number: self._seconds(panel, number) for number in set(runs.series.tolist())}
        parts = []
        for run, values in enumerate(panel.read_each(runs)):
            times = seconds[runs.series[run]][runs.start[run] : runs.stop[run]]
            parts.append(Memory(values, times, np.full(len(values), total, np.int32)))
        return Memory.joined(parts)

    def _seconds(self, panel: Panel, number: int) -> np.ndarray:
        """Give the time on the training data's wall clock at each step, or NaN."""
        if panel.clock is None or kind_of(panel.clock) != "dates":
            return np.broadcast_to(np.nan, panel.sizes[number])
        times: pd.DatetimeIndex = as_stamps(panel.step_times(number))
        if times.tz is not None:
            times = times.tz_convert(self.zone or times.tz).tz_localize(None)
        return (times.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def keys_of(panel: Panel) -> list[str]:
    """Name each series as later input will: by its id, or by its place among as many."""
    if panel.clock_starts is not None or (panel.ids is None and len(panel) == 1):
        return [LONE] * len(panel)  # windows are samples of their recordings
    if panel.ids is None:
        return [f"{number} of {len(panel)}" for number in range(len(panel))]
    return [id_as_text(id) for id in panel.ids]


def _share(bounds: tuple[int, int], n_lanes: int) -> int:
    total, least = bounds
    return max(total // n_lanes, least)
