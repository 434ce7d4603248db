"""The transformer's features ahead of scikit-learn's heads, on UCR and UEA sets."""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from benchmarks.archive import Split, load, minirocket, published, ridge, suites
from benchmarks.common import Results, show
from skts2vec import TS2VecTransformer

ENCODERS: dict[str, dict[str, Any]] = {
    "default": {},
    "not adapted": {"max_iter": 0},
    "not standardised": {"standardize": False},
    "untrained": {"init": "random", "max_iter": 0, "differences": True},
    "paper": {"init": "random", "standardize": False},
    "rich": {"pooling": "rich"},
    "rich, untrained": {"pooling": "rich", "init": "random", "max_iter": 0, "differences": True},
}
METHODS = *ENCODERS, "minirocket", "glitches", "rich, glitches"
SHOTS, DRAWS = 5, 10
GLITCHES = 0.001


def tuned_svm(y: np.ndarray) -> Any:
    """The paper's head: C by 5-fold search, or a hard margin where the data is too small."""
    model = SVC(C=np.inf, max_iter=10**6)
    if len(y) < 50 or len(y) // len(set(y)) < 5:
        return model
    return GridSearchCV(model, {"C": [*np.logspace(-1, 4, 6), np.inf]}, cv=5)


def with_glitches(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Replace some values by ones of either sign, from 100 to 1e30 times the data's spread."""
    sizes = np.nanstd(X) * 10 ** rng.uniform(2, 30, X.shape) * rng.choice([-1, 1], X.shape)
    return np.where((rng.random(X.shape) < GLITCHES) & ~np.isnan(X), sizes, X)


def few_labels(data: Split, seed: int) -> float:
    """The features saw every training series, but the head sees few labels."""
    rng, scores = np.random.default_rng(seed), []
    for _ in range(DRAWS):
        members = (np.flatnonzero(data.y == label) for label in np.unique(data.y))
        few = np.concatenate([rng.permutation(own)[:SHOTS] for own in members])
        scores.append(ridge().fit(data.X[few], data.y[few]).score(data.X_test, data.y_test))
    return float(np.mean(scores))


def evaluate(name: str, method: str, seed: int) -> dict[str, float]:
    X, y, X_test, y_test = load(name)
    if method.endswith("glitches"):
        rng, method = np.random.default_rng(seed), "rich" if "rich" in method else "default"
        X, X_test = with_glitches(X, rng), with_glitches(X_test, rng)
    if method == "minirocket":
        features = minirocket(X.shape[1], seed)
    else:
        features = TS2VecTransformer(**ENCODERS[method], random_state=seed)
    data = Split(features.fit_transform(X), y, features.transform(X_test), y_test)

    if method.startswith(("rich", "minirocket")):
        row = {"ridge": ridge().fit(data.X, y).score(data.X_test, y_test)}
        if np.unique(y, return_counts=True)[1].min() >= 2 * SHOTS:
            row[f"{SHOTS} labels"] = few_labels(data, seed)
        return row
    with warnings.catch_warnings(record=True, action="always") as caught:
        row = {"logistic": LogisticRegression().fit(data.X, y).score(data.X_test, y_test)}
    row["not converged"] = any(w.category is ConvergenceWarning for w in caught)
    with warnings.catch_warnings(action="ignore"):
        for head, model in {"SVC()": SVC(), "tuned SVM": tuned_svm(y)}.items():
            row[head] = model.fit(data.X, y).score(data.X_test, y_test)
    if name in published("clustering").index:
        clusters = KMeans(len(set(y)), n_init=10, random_state=seed).fit(data.X)
        row["k-means"] = adjusted_rand_score(y_test, clusters.predict(data.X_test))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=suites(), default="quick")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["default", "rich"])
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    names, results = suites()[args.suite], Results("accuracy")
    for seed in range(args.seeds):
        for method in args.methods:
            for name in names:
                run = partial(evaluate, name, method, seed)
                results.measure(run, dataset=name, method=method, seed=seed)

    rows = results.frame().drop(columns="seed")
    for suite, own in suites().items():
        if own.isin(names).all():
            chosen = rows[rows.dataset.isin(own)].set_index("dataset")
            show(
                f"Means over the {len(own)} sets of {suite}",
                chosen.groupby("method", sort=False).mean(),
                4,
            )
            figures = published("classification").join(published("clustering")).reindex(own)
            show("Published, and for how many", figures.iloc[:, 1:].agg(["mean", "count"]), 4)


if __name__ == "__main__":
    main()
