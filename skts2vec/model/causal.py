"""Causal features: each timestamp as the last step of a window of its own past."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu, pad

from skts2vec.data.spans import Source, Spans, similar_lengths
from skts2vec.model.causal_plan import Plan, plan_streams
from skts2vec.model.devices import work_factor
from skts2vec.model.encoder import Encoder
from skts2vec.model.inference import read_latents, unbatch
from skts2vec.model.layout import Layout

CHUNK_ROWS = 4096


def effective_context(encoder: Encoder, context: int) -> int:
    return min(int(context), encoder.config.reach)


@torch.inference_mode()
def causal_features(
    encoder: Encoder, source: Source, spans: Spans, context: int, masks: tuple[bool, ...]
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Yield `(series, start, features)` for chunks of `spans`, in no particular order.

    Features are `(time, masks, width)`; a true mask hides each window's newest point.
    """
    context = effective_context(encoder, context)
    plan = plan_streams(encoder.config.depth, context, masks)
    rows = max(CHUNK_ROWS * work_factor(encoder.device), 4 * context)
    _, chunks = spans.cut(rows - context)
    for members in similar_lengths(chunks.lengths + context, rows):
        batch = chunks[members]
        values = source.read(Spans(batch.series, batch.start - context, batch.stop))
        length = len(values) - context
        latents = read_latents(encoder, values)
        if length == 1:  # lone windows share nothing, and the plain encoder makes fewer calls
            layout = Layout(len(batch), (len(values),), before=context)
            hidden = pad(latents[: -len(batch)], (0, 0, 0, len(batch)))
            outputs = [encoder.encode_rows(hidden if mask else latents, layout) for mask in masks]
        else:
            outputs = _run(plan, encoder, latents, length, len(batch))
        stacked = torch.stack(outputs, 1) if len(masks) > 1 else outputs[0]
        yield from unbatch(batch, stacked.view(length, len(batch), len(masks), -1).cpu().numpy())


def _run(plan: Plan, encoder: Encoder, latents: Tensor, length: int, batch: int) -> list[Tensor]:
    """Compute the plan's streams for the last `length` timestamps of time-major `latents`."""
    blocks = encoder.stack
    streams: dict[int, Tensor] = {}

    def read(position: int, oldest: int, n_rows: int) -> Tensor:
        stream, first = streams[position], (plan.steps[position].oldest - oldest) * batch
        return stream if n_rows == stream.shape[0] else stream[first : first + n_rows]

    for position, (operation, newest, oldest, releases) in enumerate(plan.steps):
        n_rows = (length + oldest - newest) * batch
        if operation.source is None:
            value = latents[len(latents) - (length + oldest) * batch :][:n_rows]
            value = torch.zeros_like(value) if operation.kind == "masked" else value
        else:
            x = read(operation.source, oldest + operation.lag, n_rows)
            if operation.kind == "gelu":
                value = gelu(x)
            elif operation.kind == "skip":
                value = blocks[operation.block].residual(x)
            else:
                conv = getattr(blocks[operation.block], operation.conv)
                weight = getattr(conv, operation.kind)
                if operation.base is None:
                    value = torch.addmm(conv.bias, x, weight)
                else:
                    base = read(operation.base, oldest, n_rows)
                    spent = operation.base in releases
                    if operation.opens:
                        base, spent = base + conv.bias, True
                    value = base.addmm_(x, weight) if spent else base.addmm(x, weight)
        streams[position] = value
        for released in releases:
            del streams[released]
    return [streams[position] for position in plan.outputs]
