"""Mean average precision of anomaly scores, with no point adjustment.

Each series gives its last 20,000 training steps and its first 20,000 test steps. The
default score was chosen on every other series ("chosen on"); the rest are "held out".
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import average_precision_score
from sklearn.neighbors import NearestNeighbors

from benchmarks.common import DATA, Results, fitted_once, show
from skts2vec import TS2VecAnomalyDetector
from skts2vec.detector import default_transformer

STEPS, RAW_WINDOW, DELAY = 20_000, 64, 7


def baselines(values: np.ndarray, split: int) -> dict[str, np.ndarray]:
    spread = values[:split].std(0)
    scaled = (values - values[:split].mean(0)) / np.where(spread > 0, spread, 1)
    windows = sliding_window_view(scaled, RAW_WINDOW, axis=0)
    train, test = np.split(windows.reshape(len(windows), -1), [split - RAW_WINDOW + 1])
    return {
        "random": np.random.default_rng(0).random(len(test)),
        "difference": np.abs(np.diff(scaled, axis=0)).sum(1)[split - 1 :],
        "raw windows": NearestNeighbors(n_neighbors=3).fit(train).kneighbors(test)[0].mean(1),
    }


def delayed_counts(labels: np.ndarray, alarms: np.ndarray) -> list[int]:
    """Count (true, false, missed) steps; an alarm within DELAY steps finds a whole anomaly."""
    edges = np.flatnonzero(np.diff(labels, prepend=0, append=0)).reshape(-1, 2)
    found = sum(
        stop - start for start, stop in edges if alarms[start : min(stop, start + DELAY + 1)].any()
    )
    return [int(found), int(alarms[labels == 0].sum()), int(labels.sum() - found)]


def evaluate(collection: str, name: str) -> dict[str, Any]:
    data = np.load(DATA / "anomaly" / collection / f"{name}.npz")
    end = int(data["train_end"])
    split, labels = min(end, STEPS), data["labels"][end : end + STEPS].astype(int)
    values = data["values"][end - split : end + STEPS]
    if not labels.any():
        return {}

    transformer = default_transformer().set_params(random_state=0)
    trained = FrozenEstimator(fitted_once(f"anomaly-{name}", transformer, values[:split])[0])
    detectors = {
        "untrained": TS2VecAnomalyDetector(transformer.set_params(max_iter=0)),
        "masked": TS2VecAnomalyDetector(trained, method="masked"),
        "neighbors": TS2VecAnomalyDetector(trained, method="neighbors"),
        "default": TS2VecAnomalyDetector(trained),
    }
    scores, counts = baselines(values, split), {}
    for method, detector in detectors.items():
        scores[method] = -detector.fit(values[:split]).decision_function(values)[split:]
        counts[method] = delayed_counts(labels, scores[method] > 0)
    return {
        "precision": {m: average_precision_score(labels, s) for m, s in scores.items()},
        "counts": counts,
    }


def main() -> None:
    index, results = pd.read_csv(DATA / "anomaly" / "INDEX.csv"), Results("anomaly")
    index["half"] = np.where(index.groupby("collection").cumcount() % 2, "held out", "chosen on")
    for collection, name in zip(index.collection, index.name, strict=True):
        results.measure(partial(evaluate, collection, name), collection=collection, name=name)

    rows = results.frame().assign(half=index.half).dropna()
    table = pd.DataFrame(
        list(rows.precision), pd.MultiIndex.from_frame(rows[["collection", "half"]])
    )
    for keys in ["collection"], ["collection", "half"]:
        groups = table.groupby(keys)
        show("Mean average precision", groups.mean().assign(series=groups.size()))
    true, false, missed = sum(
        pd.DataFrame(c) for c in rows.counts[rows.collection == "KPI"]
    ).T.items()
    show(
        "KPI: F1 with a delay of 7 (published: 0.677)",
        2 * true[1] / (2 * true[1] + false[1] + missed[1]),
    )


if __name__ == "__main__":
    main()
