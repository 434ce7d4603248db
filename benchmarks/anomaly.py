"""The detector against a control with no network and simple baselines, with no point adjustment.

Each series gives its last 20,000 training steps and its first 20,000 test steps. Settings were
chosen on every other series ("chosen on"); the rest are "held out". VUS-PR is measured if the
package `vus` is installed.
"""

import argparse
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from sklearn.neighbors import NearestNeighbors

from benchmarks.common import DATA, Results, show
from skts2vec import TS2VecAnomalyDetector
from skts2vec.anomaly.history import windows
from skts2vec.anomaly.neighbors import Neighbors

STEPS, RAW_WINDOW, CONTROL_WINDOWS = 20_000, 64, (4, 16, 64, 200)
AFTERMATH, CALL_ROWS, VUS_WINDOW = 100, 60, 100
ON_CALL = "KPI", "UCR", "WSD"  # the labels of the others are wide windows


def baselines(values: np.ndarray, split: int) -> dict[str, np.ndarray]:
    spread = values[:split].std(0)
    z = (values - values[:split].mean(0)) / np.where(spread > 0, spread, 1)
    raw = windows(z, RAW_WINDOW, len(z)).reshape(len(z), -1).astype(np.float32)
    nearest = NearestNeighbors(n_neighbors=3).fit(raw[RAW_WINDOW - 1 : split])
    return {
        "control": control(z, split),
        "raw windows": nearest.kneighbors(raw[split:])[0].mean(1),
        "difference": np.abs(np.diff(z, axis=0)).sum(1)[split - 1 :],
        "random": np.random.default_rng(0).random(len(z) - split),
    }


def control(z: np.ndarray, split: int) -> np.ndarray:
    """Nearest neighbours on six statistics and on the centred shape, at four window lengths."""
    scores = []
    for width in (width for width in CONTROL_WINDOWS if 2 * width <= split):
        window = windows(z, width, len(z))
        mean, moves = window.mean(-1), np.abs(np.diff(window)).mean(-1)
        statistics = np.hstack([mean, window.std(-1), window.min(-1), window.max(-1), z, moves])
        parts = np.array_split(window, min(width, 16), axis=-1)
        shape = np.hstack([part.mean(-1) - mean for part in parts])
        for rows in statistics, shape:
            known = Neighbors.learn(rows[:split], np.full(split, width), 3, STEPS)
            # Only a training row, which finds itself, passes over its surroundings.
            own = known.distances(rows[width : split : -(-split // 4000)])
            distances = replace(known, match=0.0).distances(rows[split:])
            scores.append(np.log1p(distances / max(np.nanquantile(own, 0.95), 1e-6)))
    return np.mean(scores, 0)


def runs(flags: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(flags.astype(int), prepend=0, append=0)).reshape(-1, 2)


def count_found(labels: np.ndarray, alarms: np.ndarray) -> int:
    return sum(bool(alarms[start:stop].any()) for start, stop in runs(labels))


def count_false_pages(labels: np.ndarray, alarms: np.ndarray) -> int:
    """Count runs of alarms that are more than `AFTERMATH` steps after any labelled one."""
    excused = np.convolve(labels, np.ones(AFTERMATH + 1))[: len(labels)] > 0
    return len(runs(alarms & ~excused))


def vus_pr(labels: np.ndarray, scores: np.ndarray) -> float:
    try:
        from vus.utils.metrics import metricor
    except ImportError:
        return np.nan
    return metricor().RangeAUC_volume_opt(labels, scores, VUS_WINDOW)[-1]


def evaluate(collection: str, name: str) -> dict[str, Any]:
    data = np.load(DATA / "anomaly" / collection / f"{name}.npz")
    end = int(data["train_end"])
    split, labels = min(end, STEPS), data["labels"][end : end + STEPS].astype(int)
    values = data["values"][end - split : end + STEPS].astype(float)
    if not labels.any():
        return {}
    methods = {
        "default": "combined",
        "no encoder": "windows",
        "neighbors": "neighbors",
        "masked": "masked",
    }
    detectors = {k: TS2VecAnomalyDetector(method=m).fit(values[:split]) for k, m in methods.items()}
    test = values[-len(labels) - detectors["default"].scorer_.reach :]
    scores = {k: -own.decision_function(test)[-len(labels) :] for k, own in detectors.items()}
    scores |= baselines(values, split)
    result = {
        "precision": {k: average_precision_score(labels, own) for k, own in scores.items()},
        "vus": {k: vus_pr(labels, scores[k]) for k in ("default", "no encoder", "control")},
    }
    if collection not in ON_CALL:
        return result
    alarms, calls = scores["default"] > 0, np.zeros(len(labels), bool)
    for start in range(0, len(labels), CALL_ROWS):
        rows = slice(start, start + CALL_ROWS)
        calls[rows] = detectors["default"].predict(values[split:][rows]) < 0
    pages = {
        "steps": len(labels),
        "incidents": len(runs(labels)),
        "found": count_found(labels, alarms),
        "false pages": count_false_pages(labels, alarms),
        "found by calls": count_found(labels, calls),
        "false pages of calls": count_false_pages(labels, calls),
    }
    return result | {"pages": pages}


def report(rows: pd.DataFrame, title: str) -> None:
    def by_collection(column: str) -> Any:
        own = rows.dropna(subset=column)
        return pd.DataFrame(list(own[column])).groupby(own.collection.to_numpy())

    for column, name in ("precision", "average precision"), ("vus", "VUS-PR"):
        means = by_collection(column).mean().T
        show(f"{title}: {name}", means.assign(mean=means.mean(axis=1)))
    pages = by_collection("pages").sum()
    false = pages.filter(like="false").columns
    pages[false] = 10_000 * pages[false].div(pages.steps, axis=0)
    show(f"{title}: incidents, and false pages in 10,000 steps", pages, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chosen-on", action="store_true", help="leave the held-out half alone")
    index, results = pd.read_csv(DATA / "anomaly" / "INDEX.csv"), Results("anomaly")
    index["half"] = np.where(index.groupby("collection").cumcount() % 2, "held out", "chosen on")
    if parser.parse_args().chosen_on:
        index = index[index.half == "chosen on"]
    for collection, name, half in zip(index.collection, index.name, index.half, strict=True):
        run = partial(evaluate, collection, name)
        results.measure(run, collection=collection, name=name, half=half)
    rows = results.frame()
    for title, own in ("all", rows), *rows.groupby("half"):
        report(own, title)


if __name__ == "__main__":
    main()
