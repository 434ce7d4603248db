"""The timestamp-level transformer inside the detector and the forecaster."""

import copy
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from skts2vec.data.containers import read_panel
from skts2vec.data.scaling import Scaling
from skts2vec.estimator_support import commit, seen_columns
from skts2vec.transformer import TS2VecTransformer


def fit_inner(transformer: Any, X: Any, random_state: Any) -> TS2VecTransformer:
    """Fit a timestamp-level clone. A frozen one keeps its encoder, and learns only the scaling."""
    frozen = isinstance(transformer, FrozenEstimator)
    inner = transformer.estimator if frozen else transformer
    if not isinstance(inner, TS2VecTransformer):
        raise TypeError(
            f"transformer must be a TS2VecTransformer, or one in a FrozenEstimator, not {inner!r}."
        )
    if not frozen:
        seed = {} if random_state is None else {"random_state": random_state}
        return clone(inner).set_params(level="timestamp", **seed).fit(X)

    panel = read_panel(X, "timestamp", inner.layout)
    if panel.n_channels != inner._featurizer().n_channels:
        raise ValueError(
            f"The frozen transformer takes {inner.n_channels_in_} channels, but is given "
            f"{panel.n_channels}. The forecaster gives it one at a time."
        )
    inner.scaling_.require_causal()
    scaling, _ = Scaling.fit(panel, inner.scaling_.by, inner.scaling_.differences)
    kept = "encoder_", "thresholds_", "training_state_", "loss_curve_"
    fitted = {name: getattr(inner, name) for name in kept} | seen_columns(inner, panel, "timestamp")
    reused = copy.copy(inner).set_params(level="timestamp")
    commit(reused, fitted | {"scaling_": scaling, "channel_names_in_": panel.channel_names})
    return reused
