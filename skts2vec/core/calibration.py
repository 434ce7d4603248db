"""What a model learns from its own output on a bounded sample of the training data."""

from dataclasses import replace

import numpy as np

from skts2vec.core.fitted import CAUSAL, FittedModel, Scaler
from skts2vec.data.arrays import Array, library
from skts2vec.data.inputs import Inputs
from skts2vec.data.spans import Spans, spread_evenly
from skts2vec.inference.pieces import Encoded, cut_series, encode_pieces
from skts2vec.inference.pooling import SimplePooling
from skts2vec.inference.rich import RichPooling

SIMPLE_POOLINGS = "max", "mean", "last"
# Steps over all lanes, and the fewest series. The small sample serves the thresholds, and the
# poolings that `set_params` may pick later.
FULL_SAMPLE, SMALL_SAMPLE = (2**19, 16), (2**14, 4)
MOST_SERIES, SHORTEST_CROP = 512, 256
CAUSAL_ROWS, CAUSAL_RUN = 2**13, 512
# A column that hardly varied in training is scaled as if by this part of the usual spread.
LEAST_SPREAD = 0.02
# Hundreds of correlated columns of spread 1 keep LogisticRegression() from converging.
OUTPUT_SPREAD = 0.25


def calibrate_series(model: FittedModel, inputs: Inputs) -> FittedModel:
    """Learn rich pooling's thresholds, and each pooling's scaler."""
    config, longest = model.weights.config, int(inputs.lengths.max())
    full, small = (_sample(inputs, model.n_lanes, *size) for size in (FULL_SAMPLE, SMALL_SAMPLE))
    engine = model.engine(longest)
    model = replace(model, rich=RichPooling.fit(engine, small, longest))
    if not model.options.standardize:
        return model

    def summaries(batch: Encoded) -> Array:
        output = batch.output()
        return library(output).stack([pooling.reduce(output, batch) for pooling in simple], 1)

    simple = [SimplePooling(kind, model.width) for kind in SIMPLE_POOLINGS]
    for_rich, for_simple = (full, small) if model.options.pooling == "rich" else (small, full)
    found = encode_pieces(engine, for_simple, cut_series(config, for_simple), summaries)
    rows = np.concatenate([summary for _, summary in found])  # (series, lanes, poolings, width)
    scalers = {p.kind: fit_scaler(p.join(rows[:, :, n])) for n, p in enumerate(simple)}
    raw = model.with_options(pooling="rich", standardize=False)
    scalers["rich"] = fit_scaler(raw.pool(for_rich))
    return replace(
        model, scalers={k: Scaler(s.centre, s.spread / OUTPUT_SPREAD) for k, s in scalers.items()}
    )


def calibrate_timestamps(model: FittedModel, inputs: Inputs) -> FittedModel:
    if not model.options.standardize:
        return model
    chunks = model.causal_chunks(
        inputs.panel, inputs.spans.sample(CAUSAL_ROWS, CAUSAL_RUN), linear=True
    )
    scaler = fit_scaler(np.concatenate([features[:, 0] for _, _, features in chunks]))
    spread = scaler.spread / OUTPUT_SPREAD
    if path := model.linear_path:
        own = scaler.spread[: path.n_columns * model.n_lanes].reshape(path.n_columns, -1)
        spread[: own.size] = path.divisors(own, model.context).ravel()
    return replace(model, scalers={CAUSAL: Scaler(scaler.centre, spread)})


def fit_scaler(rows: np.ndarray) -> Scaler:
    centre = rows.mean(0, dtype=np.float64).astype(np.float32)
    spread = np.sqrt(np.square(rows - centre).mean(0))
    varied = spread > 1e-5 * np.abs(centre).mean()  # by more than rounding
    least = LEAST_SPREAD * np.median(spread[varied]) if varied.any() else 1.0
    return Scaler(centre, np.maximum(spread, least, dtype=np.float32))


def _sample(inputs: Inputs, n_lanes: int, n_steps: int, fewest: int) -> Inputs:
    spans = inputs.spans
    lengths = np.minimum(spans.lengths, max(SHORTEST_CROP, n_steps // n_lanes // fewest))
    count = int(np.clip(n_steps / n_lanes / lengths.mean(), fewest, MOST_SERIES))
    cropped = replace(inputs, spans=Spans(spans.series, spans.start, spans.start + lengths))
    return cropped[spread_evenly(np.arange(len(spans)), count)]
