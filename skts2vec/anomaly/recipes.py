"""What each method's score is made of, and how its parts are put together."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skts2vec.anomaly.history import trailing_mean
from skts2vec.data.records import record

MARGIN = 0.55  # how far an alarm lies above the top tenth of normal scores
MAKING_UP = 0.5  # a power: 1 would take the mean of the views that are heard, and 0 their sum
# How many times as strange as usual the last few values are, at a loud step and at a calm one.
LOUD, CALM = 10.0, 4.0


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

    def sight(self, context: int) -> int:
        """Count the steps that it depends on, with an encoder that sees `context` earlier ones."""
        return self.steps + context * self.is_encoded


# These two say whether a step is loud.
JUMP, PRESENT = View("jump", 6), View("statistics", 4)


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
        if self.alone:
            return self.weight * x[-n_rows:]
        return self.weight * trailing_mean(x, self.mean_over, n_rows)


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
    echo: int = 192  # for how many steps a loud one may mute the views that hold it

    @cached_property
    def backs(self) -> dict[View, int]:
        """The views, and how many earlier deviations of each a score depends on."""
        backs = dict.fromkeys([JUMP, PRESENT] if self.echo else [], self.echo)
        for term in self.terms:
            backs[term.view] = max(term.back, backs.get(term.view, 0))
        return backs

    @cached_property
    def encoded_back(self) -> int:
        """How many earlier embeddings a score depends on."""
        return max((back + view.steps - 1) * view.is_encoded for view, back in self.backs.items())

    def combine(self, deviations: dict[str, np.ndarray], n_rows: int, context: int) -> Evidence:
        """Weigh `(time, lanes)` deviations, where NaN means that a view has nothing to say."""
        terms = [term for term in self.terms if term.view.name in deviations]
        parts = {term: term(deviations[term.view.name], n_rows) for term in terms}
        heard = {term.view: ~np.isnan(deviations[term.view.name][-n_rows:]) for term in terms}
        total, blame = _added(parts, heard)
        if not self.echo or np.isinf(since := _since_loud(deviations, self.echo)[-n_rows:]).all():
            return Evidence(total, total, blame)
        for term in terms:  # that look strange only because a loud step is still in their past
            parts[term] = np.where(since < term.view.sight(context) + term.back, 0, parts[term])
            heard[term.view] = heard[term.view] & (since >= term.view.sight(context))
        return Evidence(total, _added(parts, heard)[0], blame)


def _since_loud(deviations: dict[str, np.ndarray], longest: int) -> np.ndarray:
    """Count the steps from the last loud one to each calm one. The others give infinity."""

    def by(view: View) -> np.ndarray:
        ratios = deviations[view.name] + 1
        time = np.arange(len(ratios))[:, None]
        since = time - np.maximum.accumulate(np.where(ratios > LOUD, time, -np.inf))
        return np.where((ratios >= CALM) | (since > longest), np.inf, since)

    # The last few values still hold a spike when the value itself is back in line.
    jump = by(JUMP)
    return np.minimum(by(PRESENT), np.where(jump < PRESENT.steps, jump, np.inf))


def _added(
    parts: dict[Term, np.ndarray], heard: dict[View, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Give the score, and the blame. The views that are heard make up for the others."""
    together = [term for term in parts if not term.alone]
    share = sum(t.weight * heard[t.view] for t in together) / sum(t.weight for t in together)
    blame = score = sum(parts[term] for term in together) * np.where(share, share, 1) ** -MAKING_UP
    for term in (term for term in parts if term.alone):
        speaks = heard[term.view] & (True if term.unless is None else ~heard[term.unless])
        part = np.where(speaks, parts[term], -np.inf)
        score, blame = np.maximum(score, part), blame + np.maximum(part, 0)
    return score, blame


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
