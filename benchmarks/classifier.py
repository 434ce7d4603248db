"""TS2VecClassifier beside MiniRocket with ridge: accuracy, log loss and time, in one run."""

import argparse
import time
import warnings
from functools import partial

import numpy as np
from scipy.stats import gmean
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.archive import compile_kernels, load, minirocket, ridge, suites
from benchmarks.common import Results, show
from skts2vec import TS2VecClassifier


def ours(name: str) -> dict[str, float]:
    X, y, X_test, y_test = load(name)
    start = time.perf_counter()
    model = TS2VecClassifier(random_state=0).fit(X, y)
    shares = model.predict_proba(X_test)
    return {
        "seconds": time.perf_counter() - start,
        "accuracy": np.mean(model.classes_[shares.argmax(1)] == y_test),
        "log loss": log_loss(y_test, shares, labels=model.classes_),
    }


def rival(name: str) -> dict[str, float]:
    """Only ridge is timed. Its scores are then calibrated in two ways, by cross-validation."""
    X, y, X_test, y_test = load(name)
    start, features = time.perf_counter(), minirocket(X.shape[1])
    train, test = features.fit_transform(X), features.transform(X_test)
    head = ridge().fit(train, y)
    row = {"accuracy": head.score(test, y_test), "seconds": time.perf_counter() - start}

    folds = StratifiedKFold(
        min(5, np.unique(y, return_counts=True)[1].min()), shuffle=True, random_state=0
    )
    chosen = make_pipeline(StandardScaler(), RidgeClassifier(head[-1].alpha_))
    for method in "sigmoid", "temperature":
        with warnings.catch_warnings(action="ignore"):
            model = CalibratedClassifierCV(chosen, method=method, cv=folds, ensemble=False)
            shares = model.fit(train, y).predict_proba(test)
        row[f"log loss, {method}"] = log_loss(y_test, shares, labels=model.classes_)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=suites(), default="quick")
    names, results = suites()[parser.parse_args().suite], Results("classifier")
    compile_kernels()
    for name in names:
        for method, run in {"classifier": ours, "minirocket": rival}.items():
            results.measure(partial(run, name), dataset=name, method=method)

    rows = results.frame().set_index("dataset")
    for suite, own in suites().items():
        if own.isin(names).all():
            show(
                f"Means over the {len(own)} sets of {suite}",
                rows.loc[own].groupby("method").mean(),
                4,
            )
    times = rows.pivot_table("seconds", "dataset", "method")
    ratios = times.classifier / times.minirocket
    show("Total seconds", times.sum(), 1)
    print(
        f"Our time over MiniRocket's: geometric mean {gmean(ratios):.2f}, worst {ratios.max():.1f}"
    )


if __name__ == "__main__":
    main()
