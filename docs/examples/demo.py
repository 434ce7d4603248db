"""Classify, forecast and detect anomalies on data that ships with sktime."""

from importlib.resources import files

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sktime.datasets import load_airline, load_gunpoint

from skts2vec import TS2VecAnomalyDetector, TS2VecClassifier, TS2VecTransformer
from skts2vec.plot import AnomalyDisplay, EmbeddingDisplay
from skts2vec.sktime import TS2VecForecaster

figure, axes = plt.subplot_mosaic("ab;ab;cc;dd", figsize=(10, 7), layout="constrained")

print("Classifying GunPoint", flush=True)
X, y = load_gunpoint("train", return_type="numpy3D")
X_test, y_test = load_gunpoint("test", return_type="numpy3D")
pipeline = make_pipeline(TS2VecTransformer(random_state=0), SVC()).fit(X, y)
raw = SVC().fit(X[:, 0], y).score(X_test[:, 0], y_test)
print(f"  accuracy {pipeline.score(X_test, y_test):.3f}; the same SVM on raw values {raw:.3f}")
print(
    f"  TS2VecClassifier {TS2VecClassifier(random_state=0).fit(X, y).score(X_test, y_test):.3f}\n"
)
EmbeddingDisplay.from_estimator(pipeline[0], X_test, y_test, ax=axes["a"])
axes["a"].set_title("GunPoint: features of the test series")

print("Forecasting two years of airline passengers", flush=True)
passengers = load_airline()
past, future = passengers[:120], passengers[120:]
forecaster = TS2VecForecaster(random_state=0).fit(past, fh=np.arange(1, 25))
forecast, interval = forecaster.predict(), forecaster.predict_interval(coverage=0.9)
naive = mean_absolute_error(future, np.tile(past[-12:], 2))
print(
    f"  mean error {mean_absolute_error(future, forecast):.1f}; repeating last year {naive:.1f}\n"
)
months = forecast.index.to_timestamp()
axes["b"].plot(passengers.to_timestamp()[60:], color="0.3", linewidth=1, label="actual")
axes["b"].plot(months, forecast, label="forecast")
axes["b"].fill_between(months, *interval.to_numpy().T, alpha=0.2, label="90% interval")
axes["b"].set(title="Airline passengers", ylabel="Thousands")
axes["b"].legend()

print("Finding anomalies in web traffic", flush=True)
table = pd.read_csv(files("sktime.datasets") / "data" / "yahoo" / "yahoo.csv")
traffic, labels = table["data"], table["label"]
detector = TS2VecAnomalyDetector(random_state=0).fit(traffic[:400])
events, faults = detector.events(traffic), np.flatnonzero(labels)
within = (events[["start"]].to_numpy() <= faults) & (faults <= events[["end"]].to_numpy())
print(
    f"  {len(events)} events hold {within.any(0).sum()} of the {len(faults)} labelled faults; "
    f"{(~within.any(1)).sum()} hold none\n"
)
AnomalyDisplay.from_estimator(detector, traffic, ax=(axes["c"], axes["d"]))
axes["c"].set_title("Web traffic: trained on the first 400 steps")

figure.savefig("demo.png", dpi=100)
print("Wrote demo.png")
