"""The last steps of each training series, put in front of the dated rows that follow them."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skts2vec.data.gaps import absent_steps
from skts2vec.data.grid import Grid
from skts2vec.data.panel import Panel
from skts2vec.data.records import record
from skts2vec.data.times import as_stamps, from_instants, in_zone, kind_of, to_instants, zone_name

MOST_VALUES = 2**23  # 64 MB
LONE = ""  # the key of a recording that has no id


class Past(NamedTuple):
    values: np.ndarray  # (steps, channels)
    times: np.ndarray  # (steps,), in UTC if there is a zone, with NaT in gaps


@record("tails")
class Tails:
    """The ends of some series, laid end to end."""

    keys: tuple[str, ...]  # their ids as text
    sizes: np.ndarray
    values: np.ndarray
    times: np.ndarray
    zone: str | None
    longest_wait: float  # in seconds; with no grid, rows that come later than this do not follow

    def by_key(self) -> dict[str, Past]:
        stops = np.cumsum(self.sizes).tolist()
        parts = map(slice, [0, *stops], stops)
        return {
            key: Past(self.values[part], self.times[part])
            for key, part in zip(self.keys, parts, strict=True)
        }


def keep_tails(panel: Panel, steps: int, earlier: Tails | None) -> Tails | None:
    """Keep the last `steps` of each dated series, beside the `earlier` tails of other series."""
    keys = _keys(panel)
    if not keys or steps == 0:
        return None
    zone, kind = zone_name(panel.clock), to_instants(panel.clock[:1]).dtype.kind
    alike = earlier and (earlier.zone is None, earlier.times.dtype.kind) == (zone is None, kind)
    pasts = earlier.by_key() if earlier and alike else {}
    for key, number in keys.items():
        start, size = max(0, panel.sizes[number] - steps), panel.sizes[number]
        times = to_instants(panel.step_times(number)[start:])
        pasts[key] = Past(panel.series[number][start:size], times)
    # The series that ended last are the likeliest to go on.
    newest = sorted(pasts, key=lambda key: (pasts[key].times[-1], key), reverse=True)
    held = np.cumsum([pasts[key].values.size + len(pasts[key].times) for key in newest])
    kept = {key: pasts[key] for key in newest[: max(1, int((held <= MOST_VALUES).sum()))]}
    waits = [np.diff(past.times) / np.timedelta64(1, "s") for past in kept.values()]
    return Tails(
        tuple(kept),
        np.array([len(past.times) for past in kept.values()]),
        np.concatenate([past.values for past in kept.values()], dtype=np.float64),
        np.concatenate([past.times for past in kept.values()]),
        zone,
        float(np.fmax.reduce(np.concatenate(waits), initial=0)),
    )


def with_tails(
    panel: Panel, tails: Tails, grid: Grid | None, reach: int, longest_gap: int
) -> Panel:
    """Put its tail in front of each series that starts less than `reach` steps after it."""
    keys = _keys(panel)
    if not keys or to_instants(panel.clock[:1]).dtype.kind != tails.times.dtype.kind:
        return panel
    pasts = tails.by_key()
    known = [(number, pasts[key]) for key, number in keys.items() if key in pasts]
    if not known:
        return panel
    firsts = as_stamps(panel.clock[panel.first_ticks[[number for number, _ in known]]])
    if kind_of(firsts) == "dates":
        in_zone(firsts, tails.zone)
    lasts = from_instants(np.array([past.times[-1] for _, past in known]), firsts)
    waits = (firsts - lasts).total_seconds().to_numpy()
    if grid is None:
        gaps, near = np.zeros(len(known), np.int64), waits <= 2 * tails.longest_wait
    else:
        pairs = lasts.append(firsts)[np.arange(2 * len(known)).reshape(2, -1).T.ravel()]
        gaps = absent_steps(grid, pairs, reach)[::2]
        gaps, near = gaps.clip(max=longest_gap), gaps < reach
    following = np.flatnonzero((firsts > lasts) & near)
    fronts = {known[i][0]: (known[i][1].values, int(gaps[i])) for i in following}
    times = {known[i][0]: from_instants(known[i][1].times, panel.clock) for i in following}
    return replace(put_in_front(panel, fronts), past_times=times)


def put_in_front(panel: Panel, fronts: dict[int, tuple[np.ndarray, int]]) -> Panel:
    """Put earlier values, and then some missing steps, in front of the numbered series."""
    series, sizes, row_steps = list(panel.series), panel.sizes.copy(), dict(panel.row_steps)
    for number, (values, gap) in fronts.items():
        missing = np.full((gap, panel.n_channels), np.nan)
        series[number] = np.concatenate([values, missing, series[number][: sizes[number]]])
        row_steps[number] = panel.steps_of(number) + len(values) + gap
        sizes[number] = len(series[number])
    return replace(panel, series=series, sizes=sizes, row_steps=row_steps)


def id_as_text(id: Hashable) -> str:
    return repr(tuple(map(str, id if isinstance(id, tuple) else (id,))))


def _keys(panel: Panel) -> dict[str, int]:
    """Number the dated series that can be known again: by their id, or by being the only one."""
    if panel.clock is None or kind_of(panel.clock) == "numbers":
        return {}
    if panel.ids is None:
        return {LONE: 0} if len(panel) == 1 else {}
    known = np.flatnonzero((panel.sizes > 0) & ~panel.ids.duplicated(keep=False)).tolist()
    return dict(zip(map(id_as_text, panel.ids[known]), known, strict=True))
