"""From a long CSV of sensor readings to a tuned, saved pipeline.

Usage: python long_csv.py [readings.csv]. The file has the columns id, date, state (the
label) and one for each sensor. With no file, the script writes a simulated one.
"""

import sys

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skts2vec import TS2VecTransformer, as_panel


def simulate(path: str) -> str:
    """Write 40 pumps, watched for 30 to 60 days each. Worn ones shake faster."""
    rng, pumps = np.random.default_rng(0), []
    for number in range(40):
        days, worn = np.arange(rng.integers(30, 61)), number % 2
        pump = {
            "id": f"pump{number}",
            "date": pd.date_range("2026-01-01", periods=len(days)),
            "state": "worn" if worn else "sound",
            "vibration": np.sin(days * (0.4 + 0.6 * worn) + rng.uniform(0, 6)),
            "heat": np.where(rng.random(len(days)) < 0.1, np.nan, rng.normal(60, 2, len(days))),
        }
        pumps.append(pd.DataFrame(pump).round({"vibration": 2, "heat": 1}))
    pd.concat(pumps).to_csv(path, index=False)
    return path


table = pd.read_csv(sys.argv[1] if len(sys.argv) > 1 else simulate("readings.csv"))
X, y = as_panel(table, id="id", time="date", target="state")  # one row for each pump
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

# With `memory`, each fold trains one encoder, however many values of C are tried.
pipeline = make_pipeline(TS2VecTransformer(max_iter=40, random_state=0), SVC(), memory="cache")
search = GridSearchCV(pipeline, {"svc__C": [1, 10, 100]}, cv=3).fit(X_train, y_train)
joblib.dump(search.best_estimator_, "pipeline.joblib")

print(f"{len(X)} series of {sum(series.shape[1] for series in X)} readings, {search.best_params_}")
print(f"Test accuracy: {joblib.load('pipeline.joblib').score(X_test, y_test):.2f}")
