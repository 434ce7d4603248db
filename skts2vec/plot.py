"""Plots, in the style of scikit-learn's displays. They need the `plot` extra.

Each display draws with `plot` or `from_estimator`, and then has `ax_` and `figure_`.
"""

from skts2vec.displays.anomalies import AnomalyDisplay
from skts2vec.displays.explanations import ExplanationDisplay
from skts2vec.displays.features import EmbeddingDisplay, LossCurveDisplay, RepresentationDisplay

__all__ = [
    "AnomalyDisplay",
    "EmbeddingDisplay",
    "ExplanationDisplay",
    "LossCurveDisplay",
    "RepresentationDisplay",
]
