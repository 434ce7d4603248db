"""Plan the work that all causal windows share.

Each output is the encoder's last step on a window of its own. Yet a layer's value at a
position depends on the window only through the room left on each side, and only as far
as that layer sees. So a few streams a layer, each computed once over the whole
recording, hold the values of every window, exactly.
"""

from functools import cache, lru_cache
from typing import Any, NamedTuple

from skts2vec.data.arrays import Array
from skts2vec.model.layout import CENTRE, FUTURE, PAST


class Operation(NamedTuple):
    """One stream. `source` and `base` are the positions of earlier operations."""

    kind: str  # "latent", "masked", "gelu", or the name of the layer that it is a tap of
    source: int | None = None
    tap: int = 0
    lag: int = 0  # how far back in time `source` is read
    base: int | None = None  # what a tap adds to: a residual, or the taps before it
    opens: bool = False  # whether this is the first tap of its sum, which adds the bias


class Step(NamedTuple):
    operation: Operation
    newest: int  # the stream is needed from this lag behind an output...
    oldest: int  # ...to this one
    releases: tuple[int, ...]  # the streams that no later step reads


class Plan(NamedTuple):
    steps: list[Step]
    outputs: list[int]


@lru_cache(maxsize=32)
def plan_streams(depth: int, context: int, masks: tuple[bool, ...]) -> Plan:
    """Plan one output for each entry of `masks`: whether the newest point is masked."""
    operations: dict[Operation, int] = {}

    def stream(operation: Operation) -> int:
        return operations.setdefault(operation, len(operations))

    def convolved(layer: int, left: int, right: int, masked: bool) -> int:
        """Give the output of convolution `layer` (-1: the latents), with this much room."""
        reach = sum(2 ** (earlier // 2) for earlier in range(layer + 1))
        return within_reach(layer, min(left, reach), min(right, reach), masked and right <= reach)

    @cache
    def within_reach(layer: int, left: int, right: int, masked: bool) -> int:
        if layer < 0:
            return stream(Operation("masked" if masked else "latent"))
        block, second = divmod(layer, 2)
        total = convolved(layer - 2, left, right, masked) if second else None
        if second and block == depth:
            total = stream(Operation(f"blocks.{block}.skip", total, opens=True))
        taps = [(PAST, 2**block), (CENTRE, 0), (FUTURE, -(2**block))]
        # The tap furthest from the window's edge goes first, so partial sums are shared too.
        taps = [tap for tap in (taps if left >= right else taps[::-1]) if -right <= tap[1] <= left]
        for number, (tap, lag) in enumerate(taps):
            below = convolved(layer - 1, left - lag, right + lag, masked)
            source, conv = stream(Operation("gelu", below)), f"blocks.{block}.conv{1 + second}"
            total = stream(Operation(conv, source, tap, lag, total, opens=number == 0))
        assert total is not None
        return total

    outputs = [convolved(2 * depth + 1, context, 0, masked) for masked in masks]
    return Plan(_schedule(list(operations), outputs), outputs)


def _schedule(operations: list[Operation], outputs: list[int]) -> list[Step]:
    """Walk back from the outputs, to find the lags each stream serves and its last reader."""
    lags = dict.fromkeys(outputs, (0, 0))
    steps = []
    for position, operation in reversed(list(enumerate(operations))):
        newest, oldest = lags[position]
        releases = []
        for read, lag in (operation.source, operation.lag), (operation.base, 0):
            if read is not None:
                if read not in lags:
                    releases.append(read)
                known = lags.get(read, (newest + lag, oldest + lag))
                lags[read] = min(known[0], newest + lag), max(known[1], oldest + lag)
        steps.append(Step(operation, newest, oldest, tuple(releases)))
    return steps[::-1]


def run_plan(plan: Plan, encoder: Any, latents: Array, length: int, batch: int) -> list[Array]:
    """Compute the plan's outputs for the last `length` timestamps of time-major `latents`."""
    streams: dict[int, Array] = {}

    def read(position: int, oldest: int, n_rows: int) -> Array:
        stream, first = streams[position], (plan.steps[position].oldest - oldest) * batch
        return stream if n_rows == stream.shape[0] else stream[first : first + n_rows]

    for position, (operation, newest, oldest, releases) in enumerate(plan.steps):
        n_rows = (length + oldest - newest) * batch
        if operation.source is None:
            value = latents[len(latents) - (length + oldest) * batch :][:n_rows]
            value = value * 0 if operation.kind == "masked" else value
        elif operation.kind == "gelu":
            value = encoder.gelu(read(operation.source, oldest, n_rows))
        else:
            x = read(operation.source, oldest + operation.lag, n_rows)
            base = None if operation.base is None else read(operation.base, oldest, n_rows)
            # A residual may be a view of the latents, which other streams share.
            spent = operation.base in releases and not operation.opens
            value = encoder.add_tap(operation.kind, operation.tap, x, base, operation.opens, spent)
        streams[position] = value
        for released in releases:
            del streams[released]
    return [streams[position] for position in plan.outputs]
