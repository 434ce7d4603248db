"""MASE and coverage on M3, Tourism and M4 hourly. The baselines need the `benchmarks` extra.

Each set is fitted as one panel, and a sample of its series one by one. `--validation` scores
the last steps of the training part, and never reads the test part.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from benchmarks.common import DATA, Results, show
from skts2vec.sktime import TS2VecForecaster

FREQUENCIES = {
    "m3_monthly": "M",
    "m3_quarterly": "Q",
    "m3_yearly": "Y",
    "tourism_monthly": "M",
    "tourism_quarterly": "Q",
    "m4_hourly": "h",
}
LEVELS = [0.05, 0.5, 0.95]
SAMPLE = 100


class Task(NamedTuple):
    past: list[np.ndarray]
    future: np.ndarray  # (series, horizon)
    season: int
    freq: str


def load_task(name: str, validation: bool, sampled: bool) -> Task:
    with np.load(DATA / "competitions" / f"{name}.npz") as file:
        past = [row[~np.isnan(row)].astype(float) for row in file["train"]]
        future, season = file["test"], int(file["season"])
    if validation:
        horizon = future.shape[1]
        past, future = [x[:-horizon] for x in past], np.array([x[-horizon:] for x in past])
    chosen = np.linspace(0, len(past) - 1, SAMPLE if sampled else len(past)).astype(int)
    return Task([past[n] for n in chosen], future[chosen], season, FREQUENCIES[name])


def as_panel(task: Task, transformer: Any = "drop") -> np.ndarray:
    """Give `(series, horizon, LEVELS)`, as every method does. The dates are nominal."""
    periods = pd.period_range("1980", periods=max(map(len, task.past)), freq=task.freq)
    y = pd.concat({n: pd.DataFrame({"y": x}, periods[: len(x)]) for n, x in enumerate(task.past)})
    forecaster = TS2VecForecaster(transformer, random_state=0)
    forecaster.fit(y, fh=np.arange(1, task.future.shape[1] + 1))
    return forecaster.predict_quantiles(alpha=LEVELS).to_numpy().reshape(*task.future.shape, -1)


def one_by_one(task: Task) -> np.ndarray:
    alone = (task._replace(past=[x], future=task.future[:1]) for x in task.past)
    return np.concatenate([as_panel(own) for own in alone])


def seasonal_naive(task: Task) -> np.ndarray:
    paths = np.array([np.resize(x[-task.season :], task.future.shape[1]) for x in task.past])
    return paths[..., None] * [np.nan, 1, np.nan]


def statistical(name: str, task: Task) -> np.ndarray:
    from statsforecast import models

    model, horizon = getattr(models, name)(season_length=task.season), task.future.shape[1]
    found = (model.forecast(x, horizon, level=[90]) for x in task.past)
    return np.array([np.c_[own["lo-90"], own["mean"], own["hi-90"]] for own in found])


def chronos(task: Task) -> np.ndarray:
    """It gives no quantiles beyond 0.1 and 0.9, so it has no 90% interval."""
    from chronos import BaseChronosPipeline

    pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-bolt-tiny", use_kernels=False)
    past, horizon = [torch.tensor(x) for x in task.past], task.future.shape[1]
    parts = (past[start : start + 64] for start in range(0, len(past), 64))
    medians = [pipeline.predict_quantiles(part, horizon, [0.5])[0] for part in parts]
    return np.concatenate(medians) * [np.nan, 1, np.nan]


Method = Callable[[Task], np.ndarray]
WHOLE: dict[str, Method] = {
    "panel": as_panel,
    "panel, with the encoder": partial(as_panel, transformer=None),
    "seasonal naive": seasonal_naive,
    "Theta": partial(statistical, "Theta"),
    "chronos-bolt-tiny": chronos,
}
SAMPLED: dict[str, Method] = {
    "one by one": one_by_one,
    "Theta": partial(statistical, "Theta"),
    "AutoETS": partial(statistical, "AutoETS"),
}


def evaluate(method: Method, task: Task) -> dict[str, float]:
    started = time.process_time()
    low, median, high = np.moveaxis(method(task), 2, 0)
    elapsed = time.process_time() - started
    scales = [np.abs(x[task.season :] - x[: -task.season]).mean() for x in task.past]
    inside = np.where(np.isnan(low), np.nan, (low <= task.future) & (task.future <= high))
    mase = np.mean(np.abs(median - task.future).mean(1) / scales)
    return {"MASE": mase, "90% coverage": inside.mean(), "CPU seconds": elapsed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--methods", nargs="+", choices=[*(WHOLE | SAMPLED)])
    args = parser.parse_args()
    for title, methods in ("All series", WHOLE), (f"{SAMPLE} series", SAMPLED):
        results = Results("competitions")
        chosen = [method for method in methods if method in (args.methods or methods)]
        for name in FREQUENCIES:
            task = load_task(name, args.validation, methods is SAMPLED)
            for method in chosen:
                key = {"dataset": name, "method": method, "series": len(task.past)}
                run = partial(evaluate, methods[method], task)
                results.measure(run, **key, validation=args.validation)
        for score in ("MASE", "90% coverage", "CPU seconds") if chosen else ():
            table = results.frame().pivot_table(score, "method", "dataset", sort=False)
            show(f"{title}: {score}", table)


if __name__ == "__main__":
    main()
