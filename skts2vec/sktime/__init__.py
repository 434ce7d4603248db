"""sktime estimators. Nothing else in the package imports sktime."""

from skts2vec.sktime.detector import TS2VecDetector
from skts2vec.sktime.forecaster import TS2VecForecaster
from skts2vec.sktime.panel import TS2VecPanelTransformer

__all__ = ["TS2VecDetector", "TS2VecForecaster", "TS2VecPanelTransformer"]
