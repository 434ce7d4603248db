"""The raw steps that were given as normal, or a bounded sample of them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import numpy as np

from skts2vec.data.records import record
from skts2vec.data.spans import Spans

BREAK = 32  # missing steps between runs that do not follow each other
N_RUNS, RUN_LENGTHS = 16, (256, 1024)


@record("memory")
class Memory:
    values: np.ndarray  # (steps, channels)
    seconds: np.ndarray  # (steps,): the time on the wall, or NaN
    batch_sizes: np.ndarray  # (steps,): how many steps came together with each; 0 is history

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, steps: slice) -> Self:
        return type(self)(self.values[steps], self.seconds[steps], self.batch_sizes[steps])

    @property
    def observed(self) -> np.ndarray:
        return ~np.isnan(self.values).all(1) & (self.batch_sizes > 0)

    @property
    def n_observed(self) -> int:
        return int(self.observed.sum())

    @classmethod
    def joined(cls, runs: Iterable[Self], gap: int = BREAK) -> Self:
        def join(parts: Iterable[np.ndarray], fill: float) -> np.ndarray:
            first, *others = parts
            between = np.full((gap, *first.shape[1:]), fill, first.dtype)
            return np.concatenate([first, *(own for part in others for own in (between, part))])

        fields = ((run.values, run.seconds, run.batch_sizes) for run in runs)
        values, seconds, sizes = zip(*fields, strict=True)
        return cls(join(values, np.nan), join(seconds, np.nan), join(sizes, 0))

    def extended(self, new: Self, size: int, reach: int) -> Self:
        """Add `new`, which may take up to half of `size` from what is here."""
        repeated = np.isin(self.seconds, new.seconds)  # twice given is not twice seen
        old = replace(self, values=np.where(repeated[:, None], np.nan, self.values))
        new = new._thinned(max(size // 2, size - len(old)))
        if len(new) < 2 * reach:
            new = new._behind_itself(min(reach, size // 4))
        return self.joined([old._thinned(max(size // 2, size - len(new))), new])

    def _behind_itself(self, steps: int) -> Self:
        """Put repeats in front as history, so that long windows learn from a short batch too."""
        values = self.values[np.arange(-steps, 0) % len(self)]
        past = type(self)(values, np.full(steps, np.nan), np.zeros(steps, self.batch_sizes.dtype))
        return self.joined([past, self], 0)

    def _thinned(self, size: int) -> Self:
        runs = sample_runs(Spans.whole(np.array([len(self)])), size)
        return self.joined(
            self[start:stop] for start, stop in zip(runs.start, runs.stop, strict=True)
        )


def sample_runs(spans: Spans, size: int) -> Spans:
    """Take every step, or evenly spread runs of `size` in all; those that touch become one."""
    runs = spans.sample(size, int(np.clip(size // N_RUNS, *RUN_LENGTHS)))
    apart = (runs.series[1:] != runs.series[:-1]) | (runs.start[1:] != runs.stop[:-1])
    opens, closes = np.r_[True, apart], np.r_[apart, True]
    return Spans(runs.series[opens], runs.start[opens], runs.stop[closes])
