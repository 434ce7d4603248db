"""TS2Vec features for time series, as scikit-learn estimators."""

from skts2vec.classifier import TS2VecClassifier
from skts2vec.detector import TS2VecAnomalyDetector
from skts2vec.regressor import TS2VecRegressor
from skts2vec.storage.migrations import retired as _retired
from skts2vec.tables import SeriesArray, as_panel, as_windows
from skts2vec.transformer import TS2VecTransformer

__version__ = "0.2.0"
__all__ = [
    "SeriesArray",
    "TS2VecAnomalyDetector",
    "TS2VecClassifier",
    "TS2VecRegressor",
    "TS2VecTransformer",
    "as_panel",
    "as_windows",
]

_retired.install()
