"""Tell worn pumps from sound ones, from a long CSV, and show why.

Usage: python classify_fleet.py [readings.csv]. The file has the columns pump, time, state (the
label of each row) and one for each sensor. With no file, the script writes a simulated one.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, cross_val_score

from skts2vec import TS2VecClassifier, as_windows
from skts2vec.plot import ExplanationDisplay


def simulate(path: str) -> str:
    """Write 24 pumps, read hourly. Once a pump is worn, its pressure knocks every other day."""
    rng, pumps = np.random.default_rng(0), []
    for number in range(24):
        hours = np.arange(48 * rng.integers(5, 9))
        worn = (hours >= 48 * rng.integers(2, 5)) & (number % 3 > 0)
        knocks = worn * np.sinc((hours % 48 - rng.uniform(10, 38)) / 2)
        day = np.sin(2 * np.pi * hours / 24)
        readings = {
            "flow": rng.uniform(20, 60) + 4 * day + rng.normal(size=len(hours)),
            "pressure": rng.uniform(3, 4) + 0.7 * knocks + 0.1 * rng.normal(size=len(hours)),
            "heat": np.where(rng.random(len(hours)) < 0.05, np.nan, rng.normal(60 + day, 1)),
        }
        time = pd.date_range("2026-01-01", periods=len(hours), freq="h")
        labels = {"pump": f"pump{number}", "time": time, "state": np.where(worn, "worn", "sound")}
        pumps.append(pd.DataFrame(labels).join(pd.DataFrame(readings).round(2)))
    table = pd.concat(pumps, ignore_index=True)
    table.loc[rng.integers(len(table), size=3), "flow"] = -999  # the logger's code for a fault
    table.to_csv(path, index=False)
    return path


table = pd.read_csv(sys.argv[1] if len(sys.argv) > 1 else simulate("readings.csv"))
X, y, pumps = as_windows(table, length=48, id="pump", time="time", target="state")

# Each fold is tested on pumps that it has never seen.
classifier = TS2VecClassifier(random_state=0)
scores = cross_val_score(classifier, X, y, groups=pumps, cv=GroupKFold(4))
print(f"{len(X)} windows of {pumps.nunique()} pumps. Accuracy on unseen pumps: {scores.mean():.2f}")

last = pumps[y == "worn"].iloc[-1]
classifier.fit(X[pumps != last], y[pumps != last]).save("pumps.safetensors")
window = X[pumps == last].tail(1)
shares = dict(zip(classifier.classes_, classifier.predict_proba(window)[0], strict=True))
display = ExplanationDisplay.from_estimator(classifier, window)
title = f"{last}: worn with probability {shares['worn']:.2f}. Red is why."
display.figure_.suptitle(title, parse_math=False)
display.figure_.savefig("classify_fleet.png", dpi=90)
print(f"{title} Mostly {display.ax_[0].get_ylabel()}; see classify_fleet.png")
