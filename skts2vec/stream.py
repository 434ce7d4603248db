"""Causal features of live data."""

from typing import Any

import numpy as np

from skts2vec.core.feed import Feed
from skts2vec.core.fitted import FittedModel
from skts2vec.storage.stored import Stored


class FeatureStream(Stored):
    """Encode a recording as it arrives. Made by `TS2VecTransformer.stream`.

    Dated points that follow the training data start with its last steps as their history.
    Its state is bounded, and it can be pickled. Refitting the transformer does not affect it.
    """

    def __init__(self, model: FittedModel) -> None:
        self._model, self._feed = model, Feed.start(model, model.history)

    def update(self, points: Any) -> np.ndarray:
        """Give the `(points, output_dims)` rows that one batch over the whole recording would.

        `points` is `(time, channels)`. A number or a 1D input is one point for each value
        if there is one channel, and else one point. If it raises, nothing is consumed.
        """
        rows, self._feed = self._feed.extend(self._model, points, self._model.causal_rows)
        return rows
