"""Causal features ahead of ridge and of an isolation forest, beside their simple rivals."""

import argparse
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import gmean
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score

from benchmarks.common import DATA, Results, show
from skts2vec import TS2VecTransformer

ENCODERS: dict[str, dict[str, Any]] = {
    "default": {},
    "untrained": {"init": "random", "max_iter": 0, "differences": True},
    "paper": {"init": "random", "standardize": False},
}
HORIZONS, LAGS, TESTED = (1, 6, 24), 200, 2000
PENALTIES = np.logspace(-2, 5, 8)
ANOMALY_STEPS = 10_000  # the last of training, and the first of the test


def encoded(method: str, values: np.ndarray, n_train: int) -> np.ndarray:
    model = TS2VecTransformer(level="timestamp", **ENCODERS[method], random_state=0)
    return model.fit(values[:n_train]).transform(values)


def forecast(path: str, column: str, n_rows: int, method: str) -> dict[str, float]:
    """Give the test MSE at each horizon. The last quarter of training chooses each penalty."""
    x = pd.read_csv(DATA / "forecasting" / path, usecols=[column], nrows=7000 + LAGS + TESTED)[
        column
    ]
    start = min(7000, int(0.7 * len(x))) - n_rows  # both sizes are tested on the same rows
    x, split = x.to_numpy()[max(start, 0) :], n_rows + min(start, 0) + LAGS
    x = (x - x[:split].mean()) / x[:split].std()
    if method == "rival":
        features = sliding_window_view(np.pad(x, (LAGS - 1, 0)), LAGS)
    else:
        features = encoded(method, x[:, None], split).astype(float)

    def errors(alpha: float, cut: int, stop: int) -> np.ndarray:
        fitted, tested = np.arange(LAGS, cut - HORIZONS[-1]), np.arange(cut, stop - HORIZONS[-1])
        ridge = Ridge(alpha).fit(features[fitted], x[fitted[:, None] + HORIZONS])
        return np.square(ridge.predict(features[tested]) - x[tested[:, None] + HORIZONS]).mean(0)

    best = np.argmin([errors(alpha, split - (split - LAGS) // 4, split) for alpha in PENALTIES], 0)
    return {str(h): errors(PENALTIES[best[n]], split, len(x))[n] for n, h in enumerate(HORIZONS)}


def rolling_statistics(values: np.ndarray) -> np.ndarray:
    frame = pd.DataFrame(values)
    windows = [frame.rolling(size, min_periods=1) for size in (4, 16, 64)]
    columns = [
        frame,
        frame.diff(),
        *(frame - w.mean() for w in windows),
        *(w.std() for w in windows),
    ]
    return np.nan_to_num(np.hstack(columns))


def isolate(collection: str, name: str, method: str) -> dict[str, float]:
    data = np.load(DATA / "anomaly" / collection / f"{name}.npz")
    end = int(data["train_end"])
    split, labels = min(end, ANOMALY_STEPS), data["labels"][end : end + ANOMALY_STEPS]
    if not labels.any():
        return {}
    values = data["values"][end - split : end + ANOMALY_STEPS]
    features = rolling_statistics(values) if method == "rival" else encoded(method, values, split)
    scores = IsolationForest(random_state=0).fit(features[:split]).score_samples(features[split:])
    return {"precision": average_precision_score(labels, -scores)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=ENCODERS, default=["default", "untrained"])
    parser.add_argument("--every", type=int, default=1, help="take every so many of the series")
    args = parser.parse_args()
    methods, files = ["rival", *args.methods], sorted((DATA / "forecasting").iterdir())
    channels = [(f.name, column) for f in files for column in pd.read_csv(f, index_col=0, nrows=1)]

    results = Results("timestamps-ridge")
    for (path, column), n_rows, method in product(channels[:: args.every], (7000, 1000), methods):
        run = partial(forecast, path, column, n_rows, method)
        results.measure(run, file=path, column=column, rows=n_rows, method=method)
    errors = results.frame().set_index(["method", "rows", "file", "column"]).sort_index()
    ratios = (errors.drop("rival") / errors.loc["rival"]).assign(all=lambda r: gmean(r, axis=1))
    for keys in ["method", "rows", "file"], ["method", "rows"]:
        show("Ridge's MSE over that on raw lags, geometric mean", ratios.groupby(keys).agg(gmean))

    results, index = Results("timestamps-forest"), pd.read_csv(DATA / "anomaly" / "INDEX.csv")
    for (collection, name), method in product(
        index[["collection", "name"]].to_numpy()[:: args.every], methods
    ):
        run = partial(isolate, collection, name, method)
        results.measure(run, collection=collection, name=name, method=method)
    table = results.frame().pivot_table("precision", "collection", "method")
    table.loc["mean"] = table.mean()
    show("An isolation forest's average precision", table)


if __name__ == "__main__":
    main()
