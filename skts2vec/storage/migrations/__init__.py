"""Turns what earlier releases stored into today's records: format 1 files, and pickles of 0.1.0."""

from collections.abc import Callable
from typing import Any

from skts2vec.storage.migrations import detector, forecaster, transformer
from skts2vec.storage.migrations.transformer import from_format_1

__all__ = ["from_format_1", "from_pickle"]

# From the attributes that each public class pickled to those that it has today.
FROM_PICKLE: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {
    "TS2VecTransformer": transformer.from_pickle,
    "TS2VecForecaster": forecaster.from_pickle,
    "FeatureStream": transformer.stream_from_pickle,
    "TS2VecAnomalyDetector": detector.from_pickle,
    "ScoreStream": detector.stream_from_pickle,
}


def from_pickle(name: str, state: dict[str, Any]) -> dict[str, Any]:
    return FROM_PICKLE[name](
        {key: value for key, value in state.items() if key != "_sklearn_version"}
    )
