"""The stages that turn raw values into the encoder's inputs.

Each maps float64 `(series, time, columns)` to the same steps. They take NumPy arrays, or torch
tensors when an ONNX graph is traced.
"""

from typing import ClassVar

import numpy as np

from skts2vec.data.arrays import Array, library, like
from skts2vec.data.records import record

ROUNDING = 16 * np.finfo(np.float64).eps
# In spreads from the centre: values are logarithmic past the first knee, and twice so past
# the second, so that even 1e30 stays within what the encoder knows.
KNEES = 5.0, 20.0
FURTHEST = 1e36  # so that squares stay finite
SPIKE = 1.6  # makes a glitch 3 to 5 times the roughness, as it goes from 10 spreads to 1e30
MOVED = 4.0  # what a channel that was constant in `fit` reads when it moves


class Stage:
    back: ClassVar[int] = 0  # how many earlier steps an output depends on
    ahead: ClassVar[int] = 0  # and later ones

    def __call__(self, x: Array) -> Array:
        raise NotImplementedError


@record("standardize")
class Standardize(Stage):
    """A NaN centre hides its column. With no spread, only the side of the centre counts."""

    centre: np.ndarray  # (columns,), or (series, 1, columns)
    spread: np.ndarray

    def __call__(self, x: Array) -> Array:
        xp = library(x)
        centre, spread = like(self.centre, x), like(self.spread, x)
        with np.errstate(over="ignore"):  # fill values may be the largest floats
            z = ((x - centre) / xp.where(spread > 0, spread, 1.0)).clip(-FURTHEST, FURTHEST)
        if self.spread.all():
            return z
        moved = xp.abs(z) > ROUNDING * xp.abs(centre)
        return xp.where(spread > 0, z, xp.where(moved, MOVED * xp.sign(z), z * 0))


@record("own_scale")
class OwnScale(Stage):
    """Standardise the `chosen` columns of each series by its own mean and deviation.

    Called, it needs whole series. To read a stretch, `Inputs` measures them beforehand.
    """

    chosen: np.ndarray  # (columns,)
    differences: bool  # whether the second half of the columns are the first half's

    def __call__(self, x: Array) -> Array:
        xp = library(x)

        def mean(values: Array) -> Array:
            return xp.nansum(values, axis=1, keepdims=True) / (~xp.isnan(x)).sum(1)[:, None]

        centre = mean(x)
        centre = centre + mean(x - centre)
        centre, spread = self.scales(centre, xp.sqrt(mean((x - centre) ** 2)))
        return (x - centre) / spread

    def scales(self, mean: Array, spread: Array) -> tuple[Array, Array]:
        """A flat channel keeps its unit, and a straight line's steps take that of its values."""
        xp, n = library(spread), spread.shape[-1] // (1 + self.differences)
        noise = ROUNDING * (xp.abs(mean[..., :n]) + spread[..., :n])
        floored = levels = xp.where(spread[..., :n] > noise, spread[..., :n], 1.0)
        if self.differences:
            steps = xp.where(spread[..., n:] > noise, spread[..., n:], levels)
            floored = xp.concat([levels, steps], axis=-1)
        chosen = like(self.chosen, mean)
        return xp.where(chosen, mean, 0.0), xp.where(chosen, floored, 1.0)


@record("compress")
class Compress(Stage):
    """Shrink far tails, keeping their order: in all columns, or in those before `stop`."""

    stop: int | None = None

    def __call__(self, x: Array) -> Array:
        xp = library(x)
        if self.stop is not None:
            return xp.concat([Compress()(x[..., : self.stop]), x[..., self.stop :]], axis=2)
        for knee in KNEES:
            if xp is np and not (np.abs(x) > knee).any():
                break
            excess = xp.clip(xp.abs(x) - knee, 0, None)
            x = xp.clip(x, -knee, knee) + xp.sign(x) * xp.log1p(excess)
        return x


@record("despike")
class Despike(Stage):
    """Draw a lone, far value in to a few times the usual roughness from its neighbours.

    It still stands out as a spike, but no longer sets every maximum of its series.
    """

    back: ClassVar[int] = 1
    ahead: ClassVar[int] = 1

    far: np.ndarray  # (columns,): how many times larger than its neighbours, and than 1
    roughness: np.ndarray

    def __call__(self, x: Array) -> Array:
        xp = library(x)
        size, far = xp.abs(x), like(self.far, x)
        if xp is np and not (size > far).any():
            return x
        before, after = _neighbours(x)
        lone = size > far * xp.clip(xp.maximum(xp.abs(before), xp.abs(after)), 1, None)
        spike = like(self.roughness, x) * SPIKE * xp.sign(x) * xp.log1p(Compress()(size))
        return xp.where(lone, (before + after) / 2 + spike, x)


@record("mix")
class Mix(Stage):
    """Replace the columns by weighted sums of those that are observed."""

    matrix: np.ndarray  # (columns, mixtures)

    def __call__(self, x: Array) -> Array:
        xp = library(x)
        matrix, missing = like(self.matrix, x), xp.isnan(x)
        present = xp.where(missing, 0.0, xp.ones_like(x)) @ xp.abs(matrix) > 0
        return xp.where(present, xp.where(missing, 0.0, x) @ matrix, np.nan)


@record("smooth")
class Smooth(Stage):
    """Blur the columns from `first` on, with weights 1, 4, 6, 4, 1."""

    back: ClassVar[int] = 2
    ahead: ClassVar[int] = 2

    first: int

    def __call__(self, x: Array) -> Array:
        xp, blurred = library(x), x[..., self.first :]
        for _ in range(2):
            pulls = (_shifted(blurred, lag) - blurred for lag in (1, -1))
            blurred = blurred + sum(xp.where(xp.isnan(pull), 0.0, pull) for pull in pulls) / 4
        return xp.concat([x[..., : self.first], blurred], axis=2)


@record("differences")
class Differences(Stage):
    """Put each column's first difference after the columns."""

    back: ClassVar[int] = 1

    def __call__(self, x: Array) -> Array:
        return library(x).concat([x, x - _shifted(x, 1)], axis=2)


def expand(compressed: np.ndarray, reach: float) -> np.ndarray:
    """Undo `Compress` for values within `reach`, which must lie before its second knee."""
    excess = (np.abs(compressed) - KNEES[0]).clip(0, np.log1p(reach - KNEES[0]))
    return compressed + np.sign(compressed) * (np.expm1(excess) - excess)


def bumps(x: np.ndarray) -> np.ndarray:
    """Give how far each value lies from the middle of its neighbours."""
    return x - (_shifted(x, 1) + _shifted(x, -1)) / 2


def _neighbours(x: Array) -> tuple[Array, Array]:
    """Give the values on either side. One stands in for the other where that is missing."""
    xp, before, after = library(x), _shifted(x, 1), _shifted(x, -1)
    return xp.where(xp.isnan(before), after, before), xp.where(xp.isnan(after), before, after)


def _shifted(x: Array, lag: int) -> Array:
    xp = library(x)
    blank = xp.full_like(x[:, :1], np.nan)
    padded = xp.concat([blank, x, blank], axis=1)
    return padded[:, :-2] if lag == 1 else padded[:, 2:]
