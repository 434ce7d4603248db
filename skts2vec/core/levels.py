"""All that differs between the two meanings of a row: a series, or a timestamp."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from skts2vec.core import parallel
from skts2vec.core.calibration import calibrate_series, calibrate_timestamps
from skts2vec.core.fitted import FittedModel
from skts2vec.data.inputs import Inputs
from skts2vec.data.panel import Panel

# The paper's schedule.
FEW_STEPS, MANY_STEPS, MANY_VALUES = 200, 600, 100_000
MAX_SERIES_LENGTH = 3000
RECORDING_WINDOWS = 64, 1024


class Level(Protocol):
    name: str
    causal: bool  # else rows are whole series, whose NaN ends are padding

    def paper_steps(self, n_values: int) -> int: ...

    def section_length(self, context: int) -> int: ...

    def calibrate(self, model: FittedModel, inputs: Inputs) -> FittedModel: ...

    def width(self, model: FittedModel) -> int: ...

    def names(self, model: FittedModel) -> list[str] | None:
        """Name the columns, unless they are only numbered."""

    def transform(self, model: FittedModel, X: Any, panel: Panel, n_jobs: int | None) -> Any: ...

    def index(self, panel: Panel) -> pd.Index | None: ...


class SeriesLevel:
    name, causal = "series", False

    def paper_steps(self, n_values: int) -> int:
        return MANY_STEPS if n_values > MANY_VALUES else FEW_STEPS

    def section_length(self, context: int) -> int:
        return MAX_SERIES_LENGTH

    def calibrate(self, model: FittedModel, inputs: Inputs) -> FittedModel:
        return calibrate_series(model, inputs)

    def width(self, model: FittedModel) -> int:
        return model.pooling.width

    def names(self, model: FittedModel) -> list[str] | None:
        return model.pooling.names()

    def transform(self, model: FittedModel, X: Any, panel: Panel, n_jobs: int | None) -> Any:
        if hasattr(X, "to_delayed"):
            return parallel.transform_dask(model, X, causal=False)
        return parallel.transform_series(model, panel, n_jobs)

    def index(self, panel: Panel) -> pd.Index | None:
        return panel.ids


class TimestampLevel:
    name, causal = "timestamp", True

    def paper_steps(self, n_values: int) -> int:
        return FEW_STEPS

    def section_length(self, context: int) -> int:
        return int(np.clip(2 ** context.bit_length(), *RECORDING_WINDOWS))

    def calibrate(self, model: FittedModel, inputs: Inputs) -> FittedModel:
        schema = model.schema.with_history(inputs.panel, model.history)
        return calibrate_timestamps(replace(model, schema=schema), inputs)

    def width(self, model: FittedModel) -> int:
        return model.width

    def names(self, model: FittedModel) -> list[str] | None:
        return None

    def transform(self, model: FittedModel, X: Any, panel: Panel, n_jobs: int | None) -> Any:
        if hasattr(X, "to_delayed") and X.ndim == 2:
            return parallel.transform_dask(model, X, causal=True)
        return parallel.transform_timestamps(model, panel, n_jobs)

    def index(self, panel: Panel) -> pd.Index | None:
        return panel.rows


LEVELS: dict[str, Level] = {"series": SeriesLevel(), "timestamp": TimestampLevel()}
