"""The anomaly detector of 0.1.0 and its stream, as one recipe of today's scorer.

The detector's records lie in a layer above this one, so they are built by their tags.
"""

from typing import Any

import numpy as np

from skts2vec.data.history import LONE
from skts2vec.data.records import RECORDS
from skts2vec.storage.migrations.transformer import feed_from_pickle, from_featurizer

# The views, in the order of the old signals.
VIEWS = ("embedding", 1), ("embedding", 32), ("masked", 1)
TERMS: dict[str, list[tuple[int, dict[str, float]]]] = {
    "combined": [
        (0, {"weight": 0.2}),
        (0, {"weight": 0.2, "mean_over": 8}),
        (1, {"weight": 0.4, "curve": 1.0}),
        (2, {"weight": 0.2}),
    ],
    "neighbors": [(0, {"weight": 1.0})],
    "masked": [(2, {"weight": 1.0, "baseline": 21})],
}
PADDING = 64


def from_pickle(state: dict[str, Any]) -> dict[str, Any]:
    if "scorer_" not in state:
        return state
    old = state["scorer_"]
    return state | {"scorer_": _scorer(old), "_fitted_params_": {"method": old.method}}


def stream_from_pickle(state: dict[str, Any]) -> dict[str, Any]:
    live = RECORDS["live"](_scorer(state["_scorer"]), feed_from_pickle(state["_history"]))
    return {"_live": live, "offset": state["offset"]}


def _scorer(old: Any) -> Any:
    model = from_featurizer(old.signals.featurizer)
    views = [RECORDS["anomaly_view"](*view) for view in VIEWS]
    terms = tuple(
        RECORDS["anomaly_term"](views[number], **{"curve": 0.0} | settings)
        for number, settings in TERMS[old.method]
    )
    signals = {views[number].name: _signal(old, number) for number in old.signals.wanted}
    required = np.zeros(model.schema.n_channels, bool)
    reader = RECORDS["anomaly_reader"](model.preparation.stages, required)
    normal = RECORDS["normal"](reader, signals, centre=0.0, memory=None)
    recipe = RECORDS["anomaly_recipe"](terms, model.width, bridge=0, echo=0)
    # The rest is for learning, which needs the raw steps that 0.1.0 did not keep.
    return RECORDS["scorer"](model, recipe, {LONE: normal}, 0, 0, None)


def _signal(old: Any, number: int) -> Any:
    bank = old.signals.banks.get(number)
    neighbors = None if bank is None else (_neighbors(bank),)
    usual, trust = np.array(old.means[[number]]), np.array(old.trust[:, number])
    return RECORDS["anomaly_signal"](usual, neighbors, trust=trust)


def _neighbors(bank: Any) -> Any:
    spare = (0, -bank.size % PADDING), (0, 0)
    return RECORDS["neighbors"](
        centre=np.array(bank.centre),
        spread=np.ones(len(bank.centre), np.float32),
        axes=np.array(bank.axes),
        points=np.pad(bank.points[: bank.size], spare, constant_values=np.nan).T.copy(),
        radii=np.full(bank.size, bank.radius, np.int32),
        n_neighbors=int(bank.n_neighbors),
        floor=bank.floor,
        match=bank.floor,
    )
