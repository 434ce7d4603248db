"""From scores to incidents: alarms that lie close together, and gaps in the data."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skts2vec.anomaly.normal import Verdict
from skts2vec.data.gaps import grid_for
from skts2vec.data.grid import Grid
from skts2vec.data.panel import Panel
from skts2vec.data.records import record

# An incident is over after this many steps without an alarm, and a gap at the first value.
PATIENCE = {"anomaly": 16, "gap": 0}
SHORTEST_GAP = 4
COLUMNS = ["series", "kind", "start", "end", "steps", "score", "channel"]


@record("event")
class Event:
    kind: str
    first: int  # steps, both included
    last: int
    start: Any  # their labels
    end: Any
    peak: float = np.nan
    channel: int | None = None

    @property
    def counts(self) -> bool:
        return self.kind != "gap" or self.last - self.first + 1 >= SHORTEST_GAP

    def followed_by(self, later: "Event") -> "Event":
        worst = later if later.peak > self.peak else self
        return replace(worst, first=self.first, start=self.start, last=later.last, end=later.end)


def find_events(
    verdict: Verdict, threshold: float, label: Callable[[int], Any], elapsed: int = 0
) -> list[Event]:
    """List a verdict's events. `label` names its steps, and `elapsed` steps came before it."""
    events = []
    for kind, flags in ("anomaly", verdict.scores > threshold), ("gap", verdict.missing):
        for first, last in _runs(flags, PATIENCE[kind]):
            event = Event(kind, elapsed + first, elapsed + last, None, None)
            if kind == "anomaly":
                worst = first + int(verdict.scores[first : last + 1].argmax())
                peak, channel = float(verdict.scores[worst]), int(verdict.channels[worst])
                event = replace(event, peak=peak, channel=channel)
            if event.counts or first == 0 or last == len(flags) - 1:  # it may be part of more
                events.append(replace(event, start=label(first), end=label(last)))
    return sorted(events, key=lambda event: event.first)


def continued(events: Iterable[Event], later: Iterable[Event], elapsed: int) -> list[Event]:
    """Add later events, joining those that go on. Short gaps that ended before `elapsed` go."""
    joined = list(events)
    for event in later:
        alike = (n for n in reversed(range(len(joined))) if joined[n].kind == event.kind)
        place = next(alike, None)
        if place is not None and event.first - joined[place].last <= PATIENCE[event.kind] + 1:
            joined[place] = joined[place].followed_by(event)
        else:
            joined.append(event)
    return [event for event in joined if event.counts or event.last == elapsed - 1]


def step_label(panel: Panel, number: int, grid: Grid | None, first: int, step: int) -> Any:
    """Label the step that is `step` after `first`: by its time, its row's label or its place."""
    step += first
    if panel.clock is None:
        labels = row_labels(panel, panel.row_places(number, step, 1))
        return step if labels is None else labels[0]
    times, steps = panel.times_of(number), panel.steps_of(number)
    assert times is not None
    row = int(np.searchsorted(steps, step))
    if steps[row] == step:
        return times[row]
    grid, past = grid_for(times, grid), panel.past_times.get(number, times[:0])
    assert grid is not None
    # Long gaps are shortened, so each end is counted from its own side.
    before = times[:row] if row else past
    if step == (steps[row - 1] + 1 if row else len(past)) and before[-1:].notna().any():
        return grid.times([1], before)[0]
    return grid.times([step - steps[row]], times[: row + 1])[0]


def row_labels(panel: Panel, rows: slice | np.ndarray) -> pd.Index | None:
    """Give the labels that tell rows of one series apart, if there are any."""
    if panel.rows is None or (panel.ids is not None and panel.rows.nlevels == 1):
        return None
    return panel.rows[rows].get_level_values(-1)


def as_table(events: Iterable[tuple[Any, Event]], names: tuple[str, ...] | None) -> pd.DataFrame:
    """Give a row for each event that counts. Each comes with its series' id."""
    rows = [
        (id, e.kind, e.start, e.end, e.last - e.first + 1, -e.peak, _name(e.channel, names))
        for id, e in events
        if e.counts
    ]
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"steps": int, "score": float})
    return table.assign(channel=pd.Series([row[-1] for row in rows], dtype=object))


def _name(channel: int | None, names: tuple[str, ...] | None) -> str | int | None:
    return channel if channel is None or names is None else names[channel]


def _runs(flags: np.ndarray, patience: int) -> list[tuple[int, int]]:
    steps = np.flatnonzero(flags)
    runs = np.split(steps, np.flatnonzero(np.diff(steps) > patience + 1) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]
