"""The paper's forecasting protocol on ETTh1: causal features, then ridge, 24 steps ahead."""

import argparse
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge

from benchmarks.common import Results, seconds, show
from benchmarks.forecasting_data import load_task
from skts2vec import TS2VecTransformer

HORIZON, WARM_UP = 24, 200
PENALTIES = 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000
PUBLISHED = {"multivariate": 0.599, "univariate": 0.039}


def evaluate(setting: str, length: str, seed: int) -> dict[str, float]:
    frame, train_end, test_start = load_task("ETTh1", setting)
    dates = frame.index
    calendar = [
        dates.minute,
        dates.hour,
        dates.day_of_week,
        dates.day,
        dates.day_of_year,
        dates.month,
    ]
    X = np.column_stack([*calendar, dates.isocalendar().week.to_numpy(float), frame])
    model = TS2VecTransformer(
        init="random",
        standardize=False,
        level="timestamp",
        max_train_length=int(length) if length.isdigit() else length,
        random_state=seed,
    )
    elapsed = seconds(lambda: model.fit(X[:train_end]))
    features = model.transform(X)
    targets = sliding_window_view(frame.to_numpy()[1:], HORIZON, axis=0)

    def part(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(start, stop - HORIZON)
        return features[rows], targets[rows].reshape(stop - HORIZON - start, -1)

    def mse(ridge: Ridge, inputs: np.ndarray, truth: np.ndarray) -> float:
        return float(np.mean((ridge.predict(inputs).reshape(truth.shape) - truth) ** 2))

    validation, test = part(train_end, test_start), part(test_start, len(frame))
    fits = [Ridge(alpha).fit(*part(WARM_UP, train_end)) for alpha in PENALTIES]
    best = min(fits, key=lambda ridge: mse(ridge, *validation))
    return {"validation": mse(best, *validation), "test": mse(best, *test), "fit_seconds": elapsed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lengths", nargs="+", default=["auto"], help="values of max_train_length")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    results = Results("paper_forecast")
    for length in args.lengths:
        for setting in PUBLISHED:
            for seed in range(args.seeds):
                results.measure(
                    partial(evaluate, setting, length, seed),
                    setting=setting,
                    length=length,
                    seed=seed,
                )
    rows = results.frame().drop(columns="seed")
    rows["published"] = rows.setting.map(PUBLISHED)
    show("MSE, mean over seeds", rows.groupby(["setting", "length"], sort=False).mean(), 4)


if __name__ == "__main__":
    main()
