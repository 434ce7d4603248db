"""Classification accuracy on UCR and UEA sets, beside published figures."""

import argparse
import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sktime.transformations.rocket import MiniRocketMultivariate
from ts2vec import TS2Vec

from benchmarks.common import DATA, Results, fitted_once, show
from skts2vec import TS2VecTransformer

METHODS = "paper", "paper-untrained", "rich", "rich-untrained", "minirocket", "peer"
SHOTS, DRAWS = 5, 10


def svm(y: np.ndarray) -> Any:
    """The paper's head: C by 5-fold search, or a hard margin where the data is too small."""
    model = SVC(C=np.inf, max_iter=10**7)
    if len(y) < 50 or len(y) // len(set(y)) < 5:
        return model
    return GridSearchCV(model, {"C": [*np.logspace(-4, 4, 9), np.inf]}, cv=5)


def ridge(_: np.ndarray) -> Any:
    return make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-3, 3, 10)))


def without_nan(X: np.ndarray) -> np.ndarray:
    """For MiniRocket: interpolate gaps, and pad with zeros to its least length of 9."""
    rows = pd.DataFrame(X.reshape(-1, X.shape[2]).T).interpolate(limit_area="inside").fillna(0)
    return np.pad(rows.to_numpy().T.reshape(X.shape), ((0, 0), (0, 0), (0, max(0, 9 - X.shape[2]))))


def fit_features(name: str, method: str, seed: int, X: np.ndarray) -> tuple[Any, float]:
    """Give a function from series to features, and the seconds spent on a stored encoder."""
    if method == "minirocket":
        rocket = MiniRocketMultivariate(random_state=seed, n_jobs=-1).fit(without_nan(X))
        return lambda Z: rocket.transform(without_nan(Z)).to_numpy(), 0.0
    if method == "peer":
        mean, std = np.nanmean(X, (0, 2), keepdims=True), np.nanstd(X, (0, 2), keepdims=True)
        peer = TS2Vec(X.shape[1], device="cpu", batch_size=8, max_train_length=3000)
        peer.fit(((X - mean) / std).swapaxes(1, 2))
        return lambda Z: peer.encode(
            ((Z - mean) / std).swapaxes(1, 2), encoding_window="full_series"
        ), 0.0
    rich, stored = method.startswith("rich"), 0.0
    model = TS2VecTransformer(differences=rich, random_state=seed)
    if method.endswith("untrained"):
        model.set_params(max_iter=0).fit(X)
    else:
        start = time.perf_counter()
        model, stored = fitted_once(f"{name}-{'differences' if rich else 'plain'}-{seed}", model, X)
        stored -= time.perf_counter() - start
    if rich:  # the same as fitting with pooling="rich", but from the stored encoder
        model.set_params(pooling="rich", warm_start=True, max_iter=0).fit(X)
    return model.transform, stored


def evaluate(name: str, method: str, seed: int) -> dict[str, float]:
    data = dict(np.load(DATA / "classification" / f"{name}.npz"))
    y, head = data["y_train"], ridge if method.startswith(("rich", "mini")) else svm
    start = time.perf_counter()
    features, stored = fit_features(name, method, seed, data["X_train"])
    train, test = features(data["X_train"]), features(data["X_test"])
    row = {"accuracy": head(y).fit(train, y).score(test, data["y_test"])}
    row["seconds"] = time.perf_counter() - start + stored

    # The features saw every training series, but the head sees few labels.
    counts = np.unique(y, return_counts=True)[1]
    if counts.min() >= 2 * SHOTS:
        rng, scores = np.random.default_rng(seed), []
        for _ in range(DRAWS):
            few = np.concatenate(
                [rng.permutation(np.flatnonzero(y == c))[:SHOTS] for c in np.unique(y)]
            )
            scores.append(ridge(y).fit(train[few], y[few]).score(test, data["y_test"]))
        row["five_labels"] = float(np.mean(scores))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=["quick", "rest", "all"], default="quick")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS[:-1])
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()

    index = pd.read_csv(DATA / "classification" / "INDEX.csv")
    names = index.name[(index.quick == (args.suite == "quick")) | (args.suite == "all")]
    results = Results("accuracy")
    if "minirocket" in args.methods:  # compile it outside the timings
        warm = np.random.default_rng(0).normal(size=(4, 2, 20)).astype(np.float32)
        for X in warm, warm[:, :1]:
            fit_features("", "minirocket", 0, X)[0](X)
    for seed in range(args.seeds):
        for method in args.methods:
            for name in names:
                results.measure(
                    partial(evaluate, name, method, seed), dataset=name, method=method, seed=seed
                )

    rows = results.frame()
    published = pd.read_csv(DATA.parent / "published" / "classification.csv", index_col="dataset")
    table = rows.pivot_table("accuracy", "dataset", "method", sort=False)
    table = table.join(published[["ts2vec", "minirocket", "hc2"]].add_prefix("published "))
    show("Accuracy", table)
    show(f"Mean of {len(table)} sets", table.dropna(axis=1).mean(), 4)
    ucr = table[table.index.isin(index.name[index.archive == "UCR"])].dropna()
    show(f"Mean of the {len(ucr)} UCR sets with every published figure", ucr.mean(), 4)
    show("Seconds for the suite", rows.groupby("method").seconds.sum() / args.seeds, 0)
    few = rows.pivot_table("five_labels", "dataset", "method", sort=False)
    show(f"Mean of {len(few)} sets with {SHOTS} labels a class (ridge head)", few.mean(), 4)


if __name__ == "__main__":
    main()
