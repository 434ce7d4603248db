"""The forecaster of 0.1.0. Its model has no counterpart today, so its history goes to a refit."""

from typing import Any

import pandas as pd

RETIRED_ATTRIBUTES = "model_", "_effects"


def from_pickle(state: dict[str, Any]) -> dict[str, Any]:
    state = {name: value for name, value in state.items() if name not in RETIRED_ATTRIBUTES}
    if "_tracks" not in state:
        return state
    tracks, names = state.pop("_tracks"), list(state.pop("_index_names"))
    columns, variables = state.pop("_y_columns"), state.pop("_X_columns")

    def joined(frames: dict[Any, pd.DataFrame]) -> pd.DataFrame:
        return (frames[()] if () in frames else pd.concat(frames)).rename_axis(names)

    y = joined(
        {key: pd.DataFrame(t.y, t.times, columns).iloc[: t.end] for key, t in tracks.items()}
    )
    X = None
    if variables is not None:
        X = joined({key: pd.DataFrame(t.X, t.times, variables) for key, t in tracks.items()})
    return state | {"history": (y, X)}
