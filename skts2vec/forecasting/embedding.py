"""The TS2Vec embedding of each window's last step."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np

from skts2vec.core.calibration import fit_scaler
from skts2vec.core.fitted import FittedModel, Scaler
from skts2vec.data.panel import Panel
from skts2vec.data.records import record
from skts2vec.data.spans import Spans
from skts2vec.forecasting.windows import centre_and_scale

FitEncoder = Callable[[np.ndarray], FittedModel]  # from `(series, 1, time)`


@record("window_embedding")
class Embedding:
    model: FittedModel
    scaler: Scaler | None = None

    @classmethod
    def fit(cls, windows: np.ndarray, fit_encoder: FitEncoder) -> Self:
        raw = cls(fit_encoder(_scaled(windows)[:, None]))
        return replace(raw, scaler=fit_scaler(raw(windows)))

    def on(self, device: str) -> Self:
        return replace(self, model=self.model.with_options(device=device))

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        x = _scaled(windows[:, -1 - self.model.history :])
        ends = np.full(len(x), x.shape[1])
        last_steps = Spans(np.arange(len(x)), ends - 1, ends)
        out = np.empty((len(x), self.model.width), np.float32)
        for row, _, features in self.model.causal_chunks(Panel(x[..., None], ends, 1), last_steps):
            out[row] = features[0, 0]
        return out if self.scaler is None else self.scaler.apply_(out).clip(-5, 5)


def _scaled(windows: np.ndarray) -> np.ndarray:
    centre, scale = centre_and_scale(windows)
    return (windows - centre) / scale
