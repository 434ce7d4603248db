"""scikit-learn's conventions, as the estimators keep them."""

import inspect
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import validate_data

from skts2vec.core.fitting import Fit, Schedule
from skts2vec.data.panel import Panel

COLUMN_ATTRIBUTES = "n_features_in_", "feature_names_in_"
USE_THE_ADAPTER = (
    "sktime would fit one TS2VecTransformer to each series, with timepoints as samples. "
    "In sktime, use skts2vec.sktime.TS2VecPanelTransformer(transformer)."
)


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    if random_state is None:  # scikit-learn would advance NumPy's global generator
        return secrets.randbits(31)
    return int(check_random_state(random_state).randint(2**31 - 1))


def commit(estimator: BaseEstimator, fitted: dict[str, Any]) -> None:
    """Replace all fitted attributes in one assignment, so no interrupt can split it."""
    settings = {name: value for name, value in vars(estimator).items() if not name.endswith("_")}
    estimator.__dict__ = settings | fitted


def seen_columns(
    estimator: BaseEstimator, panel: Panel, level: str, resumed: bool = False
) -> dict[str, Any]:
    """Give scikit-learn's record of the input's columns, without setting it yet."""
    record = estimator if resumed else BaseEstimator()
    if not resumed and panel.table is not None:
        validate_data(record, panel.table, skip_check_array=True)
    elif not resumed and level == "timestamp":
        record.n_features_in_ = panel.n_channels
    return {name: getattr(record, name) for name in COLUMN_ATTRIBUTES if hasattr(record, name)}


def check_columns(estimator: BaseEstimator, panel: Panel, level: str) -> None:
    """Hold 2D input to the columns of the 2D input in `fit`, as scikit-learn does."""
    if panel.table is None or not hasattr(estimator, "n_features_in_"):
        return
    try:
        validate_data(estimator, panel.table, skip_check_array=True, reset=False)
    except ValueError as error:
        if level == "timestamp":
            raise
        raise ValueError(
            f"{error}\nFor series of another length, pass a (series, 1, time) array or a list."
        ) from None


def with_index(estimator: BaseEstimator, rows: np.ndarray, index: pd.Index | None) -> Any:
    """Label pandas output here: `set_output` would reuse a panel's own rows."""
    if _get_output_config("transform", estimator)["dense"] != "pandas":
        return rows
    return pd.DataFrame(rows, index=index, copy=False)


def refuse_sktime_adaptor(X: Any) -> None:
    """sktime wraps plain transformers unasked, and passes each series as if it were a table.

    Nothing in that call tells it from a user's, and its result would be wrong without a sign.
    """
    frame = inspect.currentframe() if getattr(X, "ndim", None) == 2 else None
    while frame is not None:
        if frame.f_code.co_qualname.startswith("TabularToSeriesAdaptor."):
            raise TypeError(USE_THE_ADAPTER)
        frame = frame.f_back


def with_fit_callbacks(
    estimator: Any, X: Any, y: Any, attributes: Callable[[Fit], dict[str, Any]]
) -> Schedule:
    """Give a schedule that calls scikit-learn's callbacks round each step, which may stop it."""

    def schedule(n_steps: int, so_far: Callable[[], Fit]) -> Iterator[None]:
        task = {"estimator": estimator, "X": X, "y": y}
        task["reconstruction_attributes"] = lambda: attributes(so_far())
        whole = estimator._init_callback_context(max_subtasks=n_steps)
        whole.call_on_fit_task_begin(**task)
        for _ in range(n_steps):
            step = whole.subcontext(task_name="step").call_on_fit_task_begin(**task)
            yield
            if step.call_on_fit_task_end(**task):
                break
        whole.call_on_fit_task_end(**task)

    return schedule
