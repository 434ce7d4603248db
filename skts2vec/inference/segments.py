"""Max-pool stretches of series, each encoded in the context of its whole series."""

import numpy as np

from skts2vec.data.spans import Source, Spans, enumerate_repeats
from skts2vec.inference.engine import Engine
from skts2vec.inference.pieces import piece_length, timestamp_features


def pool_segments(engine: Engine, source: Source, segments: Spans) -> np.ndarray:
    """Give a row for each segment; an empty one gives NaN."""
    out = np.full((len(segments), engine.config.output_dims), np.nan, np.float32)
    size = piece_length(engine.config)
    first = segments.start // size
    counts = (-(-segments.stop // size) - first) * (segments.lengths > 0)
    owner, rank = enumerate_repeats(counts)
    touching: dict[tuple[int, int], list[int]] = {}
    places = zip(
        segments.series[owner].tolist(), ((first[owner] + rank) * size).tolist(), strict=True
    )
    for place, index in zip(places, owner.tolist(), strict=True):
        touching.setdefault(place, []).append(index)

    series, starts = np.array(list(touching), np.int64).reshape(-1, 2).T
    pieces = Spans(series, starts, np.minimum(starts + size, source.lengths[series]))
    for number, start, features in timestamp_features(engine, source, pieces):
        own = np.array(touching[number, start])
        ends = np.clip([segments.start[own] - start, segments.stop[own] - start], 0, len(features))
        out[own] = np.fmax(out[own], _range_maxima(features, *ends))
    return out


def _range_maxima(x: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Cover each range with two windows of a power of two, so that overlaps cost nothing more."""
    out, powers = np.empty((len(start), x.shape[1]), x.dtype), np.frexp(stop - start)[1] - 1
    for power in range(powers.max() + 1):
        if power:
            x = np.maximum(x[: -(2 ** (power - 1))], x[2 ** (power - 1) :])
        own = powers == power
        out[own] = np.maximum(x[start[own]], x[stop[own] - 2**power])
    return out
