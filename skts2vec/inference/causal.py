"""Causal features: each timestamp as the last step of a window of its own past."""

from collections.abc import Iterator

import numpy as np

from skts2vec.data.arrays import Array, on_host
from skts2vec.data.spans import Source, Spans, similar_lengths
from skts2vec.inference.engine import Engine
from skts2vec.inference.lanes import count_lanes, join_lanes, lane_groups, lane_share
from skts2vec.inference.linear_path import LinearPath
from skts2vec.inference.pieces import Chunk, unbatch
from skts2vec.model.causal_plan import plan_streams, run_plan
from skts2vec.model.layout import Layout


def causal_features(
    engine: Engine,
    source: Source,
    spans: Spans,
    context: int,
    masks: tuple[bool, ...],
    linear: LinearPath | None = None,
) -> Iterator[Chunk]:
    """Yield `(series, start, features)` for chunks of `spans`, in no particular order.

    Features are `(time, masks, width)`; a true mask hides each window's newest point.
    """
    config = engine.config
    n_lanes, rows = count_lanes(source.n_inputs, config), max(engine.batch_rows, 4 * context)
    share = lane_share(config.output_dims, n_lanes)
    n_linear = linear.n_columns if linear else 0
    _, chunks = spans.cut(rows - context)

    def work(members: np.ndarray) -> tuple[Spans, np.ndarray]:
        batch = chunks[members]
        values = source.read(Spans(batch.series, batch.start - context, batch.stop))
        out = np.empty((len(values) - context, len(batch), len(masks), n_lanes, share), np.float32)
        for lanes, own in lane_groups(values, config.input_dims, rows):
            for mask, output in enumerate(_outputs(engine, own, context, masks)):
                leading = on_host(output[:, : share - n_linear]).reshape(
                    len(out), len(batch), len(lanes), -1
                )
                out[:, :, mask, lanes[0] : lanes[-1] + 1, n_linear:] = leading
        if linear:
            for mask, hidden in enumerate(masks):
                out[:, :, mask, :, :n_linear] = linear(values[..., :n_lanes], context, hidden)
        return batch, join_lanes(out, config.output_dims)

    batches = similar_lengths(chunks.lengths + context, rows // n_lanes, engine.padding_allowance)
    for batch, features in engine.map(work, batches):
        yield from unbatch(batch, features)


def _outputs(
    engine: Engine, values: np.ndarray, context: int, masks: tuple[bool, ...]
) -> list[Array]:
    length, batch = len(values) - context, values.shape[1]
    if length > 1:
        plan = plan_streams(engine.config.depth, context, masks)
        return run_plan(plan, engine.encoder, engine.latents(values), length, batch)
    outputs = []  # lone windows share nothing, and the whole encoder makes fewer calls
    for mask in masks:
        latents = engine.latents(values)
        latents[-batch:] *= 1 - mask
        *_, output = engine.encoder.activations(latents, Layout(batch, (len(values),), context))
        outputs.append(output)
    return outputs
