"""The state of one live recording: its recent steps, its normal and its incidents."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skts2vec.anomaly.events import Event, as_table, continued, find_events, step_label
from skts2vec.anomaly.normal import Recent
from skts2vec.anomaly.scorer import Scorer, keys_of
from skts2vec.core.feed import Feed
from skts2vec.data.history import LONE, Tails, id_as_text
from skts2vec.data.panel import Panel
from skts2vec.data.points import as_rows
from skts2vec.data.records import record
from skts2vec.data.times import to_instants, zone_name

MOST_EVENTS = 1000


@record("live")
class Live:
    scorer: Scorer
    feed: Feed
    series: Any = None  # its id, once that is known; its normal is then that of `LONE`
    elapsed: int = 0
    events: tuple[Event, ...] = ()  # their times are in UTC if there is a zone
    zone: str | None = None
    recent: Recent | None = None

    @classmethod
    def start(cls, scorer: Scorer, series: Any) -> Self:
        live = cls(scorer, Feed(scorer.reach))
        if series is None:
            return live
        placed = (key for key in scorer.normals if key.startswith(f"{series} of "))
        if (key := next(placed, id_as_text(series))) not in scorer.normals:
            raise ValueError(
                f"No series {series!r} was learnt. Pass its rows to partial_fit first, or call "
                "stream() without it, to judge it against all series."
            )
        return live._following(series, key)

    def extend(self, points: Any, threshold: float) -> tuple[np.ndarray, Self]:
        """Give the points' scores, and the state that follows them."""
        after = self

        def score(panel: Panel) -> np.ndarray:
            nonlocal after
            out = np.empty(panel.n_rows)
            if len(out):
                after = self._named_by(panel)._judged(panel, threshold, out)
            return out

        scores, feed = self.feed.extend(self.scorer.model, points, score)
        return scores, replace(after, feed=feed)

    def accept(self, X: Any) -> Self:
        model = self.scorer.model
        panel = model.read(as_rows(X, model.schema), "timestamp", history=False, lone_rows=True)
        live = self._named_by(panel)
        learnt = live.scorer.learn(replace(panel, ids=None))
        return replace(live, scorer=replace(learnt, model=live.scorer.model), recent=None)

    def table(self) -> pd.DataFrame:
        series, names = (
            0 if self.series is None else self.series,
            self.scorer.model.schema.channel_names,
        )
        table = as_table(((series, event) for event in self.events), names)
        for name in "start", "end":
            if self.zone is not None and table[name].dtype.kind == "M":
                table[name] = table[name].dt.tz_localize("UTC").dt.tz_convert(self.zone)
        return table

    def _named_by(self, panel: Panel) -> Self:
        other = panel.ids is not None and self.series is not None
        if len(panel) > 1 or (other and keys_of(panel) != [id_as_text(self.series)]):
            raise ValueError("A stream follows one recording. Start a stream for each series.")
        if panel.ids is None or self.series is not None:
            return self
        return self._following(panel.ids[0], keys_of(panel)[0])

    def _following(self, series: Any, key: str) -> Self:
        """Keep only one series' normal and tail, for points with or without its id."""
        scorer, schema = self.scorer, self.scorer.model.schema
        tails: Tails | None = None
        if schema.tails is not None and (past := schema.tails.by_key().get(key)):
            values, times = (np.concatenate([part, part]) for part in past)
            sizes = np.full(2, len(past.times))
            tails = replace(schema.tails, keys=(LONE, key), sizes=sizes, values=values, times=times)
        model = replace(scorer.model, schema=replace(schema, tails=tails))
        normals = {LONE: scorer.normals.get(key, scorer.normals[LONE])}
        return replace(
            self, scorer=replace(scorer, model=model, normals=normals), series=series, recent=None
        )

    def _judged(self, panel: Panel, threshold: float, out: np.ndarray) -> Self:
        past = panel.past_times.get(0, ()) if self.feed.values is None else self.feed.values
        verdict, recent = self.scorer.judge(panel, 0, LONE, len(past), self.recent)
        panel.write_rows(out, 0, len(past), verdict.scores)

        def label(step: int) -> Any:
            if panel.clock is None:
                return self.elapsed + step
            time = step_label(panel, 0, self.scorer.model.schema.grid, len(past), step)
            return to_instants(pd.Index([time]))[0]

        elapsed = self.elapsed + len(verdict.scores)
        found = find_events(verdict, threshold, label, self.elapsed)
        events = tuple(continued(self.events, found, elapsed)[-MOST_EVENTS:])
        zone = zone_name(panel.clock) or self.zone
        return replace(self, elapsed=elapsed, events=events, zone=zone, recent=recent)
