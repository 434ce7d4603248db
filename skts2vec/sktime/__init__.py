"""sktime estimators. Nothing else in the package imports sktime."""

from skts2vec.sktime.detector import TS2VecDetector
from skts2vec.sktime.forecaster import TS2VecForecaster
from skts2vec.sktime.panel import TS2VecPanelTransformer
from skts2vec.sktime.predictors import TS2VecPanelClassifier, TS2VecPanelRegressor

__all__ = [
    "TS2VecDetector",
    "TS2VecForecaster",
    "TS2VecPanelClassifier",
    "TS2VecPanelRegressor",
    "TS2VecPanelTransformer",
]
