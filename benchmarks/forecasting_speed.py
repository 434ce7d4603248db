"""The forecaster's CPU time on random walks, 12 steps ahead."""

import resource
import time
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import Results, random_walks, show
from skts2vec.sktime import TS2VecForecaster

CASES = [(1, 60, "MS"), (1, 1000, "h"), (1, 100_000, "h"), (1000, 60, "MS"), (10_000, 60, "MS")]


def evaluate(n_series: int, length: int, freq: str) -> dict[str, float]:
    times = pd.date_range("2000", periods=length + 1, freq=freq)
    index = pd.MultiIndex.from_product([range(n_series), times])
    y = pd.DataFrame({"y": random_walks(n_series, length + 1).ravel()}, index)
    is_new, forecaster = index.codes[1] == length, TS2VecForecaster()
    calls = {
        "fit": partial(forecaster.fit, y[~is_new], fh=np.arange(1, 13)),
        "predict": forecaster.predict,
        "update one": partial(forecaster.update, y[is_new][:1], update_params=False),
        "update all": partial(forecaster.update, y[is_new], update_params=False),
    }
    elapsed = {}
    for name, call in calls.items():
        started = time.process_time()
        call()
        elapsed[name] = time.process_time() - started
    return elapsed | {"peak MB so far": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def main() -> None:
    results = Results("forecasting_speed")
    for n_series, length, freq in CASES:
        results.measure(partial(evaluate, n_series, length, freq), series=n_series, length=length)
    show("CPU seconds", results.frame().set_index(["series", "length"]))


if __name__ == "__main__":
    main()
