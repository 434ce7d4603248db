"""What each method's score is made of, and how its parts are put together."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skts2vec.anomaly.history import trailing_mean, windows
from skts2vec.data.records import record

MARGIN = 0.55  # how far an alarm lies above the top tenth of normal scores
MAKING_UP = 0.5  # a power: 1 would take the mean of the views that are heard, and 0 their sum
# A step is loud if its last few values are this many times as strange as usual. A later one is
# calm if they are less than CALM times as strange, and have faded by a factor since the peak.
LOUD, CALM, FADED = 10.0, 4.0, 3.0


@record("anomaly_view")
class View:
    """A description of the last `steps`. `views.describe` knows the kinds."""

    kind: str
    steps: int = 1

    @property
    def name(self) -> str:
        return f"{self.kind} {self.steps}"

    @property
    def is_encoded(self) -> bool:
        return self.kind in ("embedding", "pooled", "masked")


PRESENT = View("statistics", 4)


@record("anomaly_term")
class Term:
    """A part of the score. It reads a view's deviation: its strangeness over the usual, less 1."""

    view: View
    weight: float
    mean_over: int = 1
    baseline: int = 0  # if any, the deviation is relative to the mean of this many before it
    curve: float = 0.5  # 0 is linear; more is logarithmic sooner, so that no one view decides
    alone: bool = False  # it can raise an alarm by itself, and is not added to the others
    unless: View | None = None  # it only stands in where this view is cut short or holds an echo

    @property
    def back(self) -> int:
        return self.mean_over - 1 + self.baseline

    def __call__(self, deviations: np.ndarray, n_rows: int) -> np.ndarray:
        x = deviations[-(n_rows + self.back) :]
        if self.baseline:
            before = trailing_mean(x[:-1], self.baseline, len(x))
            x = (np.nan_to_num(x) - before) / np.maximum(1 + before, 1e-3)
        if self.curve:
            x = np.log1p(self.curve * x) / self.curve
        return self.weight * (
            x[-n_rows:] if self.alone else trailing_mean(x, self.mean_over, n_rows)
        )


class Evidence(NamedTuple):
    """Each is `(rows, lanes)`."""

    total: np.ndarray
    fresh: np.ndarray  # the same, without echoes
    blame: np.ndarray


@record("anomaly_recipe")
class Recipe:
    terms: tuple[Term, ...]
    width: int = 64  # of the encoder's leading features, which are its best
    bridge: int = 3  # gaps of up to this many steps do not interrupt a window
    echo: int = 192  # for this many steps after a loud one, a calm step raises no alarm

    @cached_property
    def backs(self) -> dict[View, int]:
        """The views, and how many earlier deviations of each a score depends on."""
        backs = {PRESENT: self.echo} if self.echo else {}
        for term in self.terms:
            backs[term.view] = max(term.back, backs.get(term.view, 0))
        return backs

    def combine(self, deviations: dict[str, np.ndarray], n_rows: int) -> Evidence:
        """Weigh `(time, lanes)` deviations, where NaN means that a view has nothing to say."""
        parts = [
            (term, term(deviations[term.view.name], n_rows))
            for term in self.terms
            if term.view.name in deviations
        ]
        added = sum(part for term, part in parts if not term.alone)
        blame = total = added * self._boost(deviations, n_rows)
        echoes = self._echoes(deviations, n_rows)
        fresh = np.where(echoes, -MARGIN, total)
        for term, part in parts:
            if not term.alone:
                continue
            if term.unless is not None:
                part = np.where(
                    echoes | np.isnan(deviations[term.unless.name][-n_rows:]), part, np.nan
                )
            total, fresh = np.fmax(total, part), np.fmax(fresh, part)
            blame = blame + np.fmax(part, 0)
        return Evidence(np.asarray(total), fresh, np.asarray(blame))

    def _boost(self, deviations: dict[str, np.ndarray], n_rows: int) -> np.ndarray:
        """Let the views that have their history make up for the others.

        Not in full, since a few views are noisier than many.
        """
        terms = [term for term in self.terms if not term.alone]
        heard = sum(term.weight * ~np.isnan(deviations[term.view.name][-n_rows:]) for term in terms)
        share = heard / sum(term.weight for term in terms)
        return np.where(share > 0, share, 1) ** -MAKING_UP

    def _echoes(self, deviations: dict[str, np.ndarray], n_rows: int) -> np.ndarray | bool:
        """Mark the calm steps that look strange only since a loud one is still in their past."""
        if not self.echo:
            return False
        present = deviations[PRESENT.name] + 1
        peak = np.fmax.reduce(windows(present, self.echo + 1, n_rows), -1)
        return (peak > LOUD) & ~(present[-n_rows:] >= np.minimum(CALM, peak / FADED))


STEP, LEVELS = View("embedding"), View("levels", 64)
ENCODED = (
    Term(STEP, 0.1),
    Term(STEP, 0.025, mean_over=8),
    Term(View("pooled", 32), 0.1),
    Term(View("pooled", 96), 0.075),
)
WINDOWS = tuple(
    Term(view, 0.05) for view in (PRESENT, View("statistics", 64), LEVELS, View("shape", 192))
)
# Each of these says whether one number is far outside its range.
RANGES = (
    Term(View("value"), 0.5, curve=0.9, alone=True, unless=LEVELS),
    Term(View("calendar", 4), 0.5, curve=0.9, alone=True),
    Term(View("peers", 4), 0.5, curve=0.9, alone=True),
)
RECIPES = {
    "combined": Recipe(ENCODED + WINDOWS + RANGES),
    "windows": Recipe((*(replace(term, weight=0.08) for term in WINDOWS), *RANGES)),
    "neighbors": Recipe((Term(STEP, 0.4),)),
    "masked": Recipe((Term(View("masked"), 0.5, baseline=21),)),  # the paper's baseline
}
