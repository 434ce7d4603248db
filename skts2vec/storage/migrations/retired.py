"""Pickles of 0.1.0 name internal classes that are gone. Each name gives a bag of attributes."""

import sys
from types import ModuleType

RETIRED = {
    "skts2vec.anomaly.bank": ["Bank"],
    "skts2vec.anomaly.scoring": ["Scorer"],
    "skts2vec.anomaly.signals": ["Signals"],
    "skts2vec.data.scaling": ["Scaling"],
    "skts2vec.features": ["Featurizer"],
    "skts2vec.forecasting.bands": ["Band", "RegressorHead"],
    "skts2vec.forecasting.direct": ["DirectForecaster"],
    "skts2vec.forecasting.exogenous": ["ExogenousEffect"],
    "skts2vec.forecasting.ridge": ["RidgeHead"],
    "skts2vec.model.encoder": ["Encoder"],
    "skts2vec.model.optimizer": ["TrainingState"],
    "skts2vec.sktime.tracks": ["Track"],
    "skts2vec.stream": ["History"],
}


class Retired:
    """Holds whatever the old object's state held, until its owner is migrated."""


def install() -> None:
    """Call this last, once the modules that still exist are imported."""
    for module_name, names in RETIRED.items():
        module = sys.modules.setdefault(module_name, ModuleType(module_name))
        for name in names:
            setattr(module, name, Retired)
