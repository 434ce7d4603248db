"""How these fixtures were made, with the package as it was at 3fa9c0d. They never change.

Each file is a joblib dump of `{"model": ..., "X": ..., "expected": ...}`.
"""

import copy
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skts2vec import TS2VecAnomalyDetector, TS2VecTransformer
from skts2vec.sktime import TS2VecDetector, TS2VecForecaster, TS2VecPanelTransformer

rng = np.random.default_rng(0)


def small(**params):
    return TS2VecTransformer(12, hidden_dims=8, depth=3, max_iter=4, random_state=0, **params)


def keep(name, model, X, compute):
    content = {"model": model, "X": X, "expected": compute(copy.deepcopy(model), X)}
    joblib.dump(content, Path(__file__).with_name(f"{name}.joblib"), compress=3)


X, y = rng.normal(size=(10, 2, 30)), rng.normal(size=10)
X[0, 0, 5:9] = X[1, :, 20:] = np.nan
X[2, 1, 7] = 40
for name, params in {
    "pipeline": {},
    "pipeline_rich": {"pooling": "rich", "differences": True},
    "pipeline_series": {"scale": "series", "differences": True, "pooling": "mean"},
    "pipeline_unscaled": {"scale": None, "differences": True, "pooling": "last"},
}.items():
    keep(name, make_pipeline(small(**params), Ridge()).fit(X, y), X, lambda m, X: m.predict(X))
adapter = TS2VecPanelTransformer(FrozenEstimator(small().fit(X))).fit(X)
keep("adapter", adapter, X, lambda m, X: m.transform(X).to_numpy())

t = np.arange(600)
values = np.c_[np.sin(t / 4), np.cos(t / 7) + 0.02 * t] + 0.05 * rng.normal(size=(600, 2))
frame = pd.DataFrame(values, pd.date_range("2024", periods=600, freq="h"), ["a", "b"])
frame.iloc[480, 0] += 3
frame.iloc[530:545] = frame.iloc[560:565, 1] = np.nan
inner = small(level="timestamp", context=16, differences=True)
stream = inner.fit(frame[:400]).stream()
stream.update(frame[:450])
keep("feature_stream", stream, frame[450:], lambda m, X: m.update(X))
for method in "combined", "neighbors", "masked":
    detector = TS2VecAnomalyDetector(inner, method=method).fit(frame[:400])
    keep(f"detector_{method}", detector, frame[400:], lambda m, X: m.decision_function(X))
stream = TS2VecAnomalyDetector(inner).fit(frame[:400]).stream()
stream.update(frame[:450])
keep("score_stream", stream, frame[450:], lambda m, X: m.update(X) - m.offset)
adapter = TS2VecDetector(TS2VecAnomalyDetector(inner)).fit(frame[:400])
keep("detector_adapter", adapter, frame[400:], lambda m, X: m.predict(X)["ilocs"].to_numpy())

fh = np.arange(1, 7)
forecaster = TS2VecForecaster(small(context=12), random_state=0).fit(frame.a[:200], fh=fh)
forecaster.update(frame.a[200:210], update_params=False)
keep("forecaster", forecaster, None, lambda m, X: m.predict())
offer = pd.DataFrame({"offer": 1.0 * (rng.random(600) < 0.2)}, frame.index)
sales = pd.concat({key: (frame[key] + 5 * offer.offer)[:150].to_frame("y") for key in "ba"})
offers = pd.concat(dict.fromkeys("ba", offer[:156]))
forecaster = TS2VecForecaster("drop", Ridge()).fit(sales, offers.loc[sales.index], fh=fh)
keep("forecaster_panel", forecaster, offers.drop(sales.index), lambda m, X: m.predict(X=X))
