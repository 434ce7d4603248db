"""The default detector's processor time. Run it with `OMP_NUM_THREADS=1`."""

import pickle
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import show
from skts2vec import TS2VecAnomalyDetector


def cpu_seconds(run: Callable[[], Any]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def recording(n_steps: int, n_channels: int, step: str, seed: int = 0) -> pd.DataFrame:
    noise = np.random.default_rng(seed).normal(0, 0.1, (n_steps, n_channels))
    values = np.sin(np.arange(n_steps)[:, None] * np.pi / 12) + noise
    return pd.DataFrame(values, pd.date_range("2024", periods=n_steps, freq=step))


def measure(train: Any, test: Any) -> dict[str, float]:
    detector = TS2VecAnomalyDetector()
    return {
        "fit, s": cpu_seconds(partial(detector.fit, train)),
        "events, s": cpu_seconds(partial(detector.events, test)),
        "stored, MB": len(pickle.dumps(detector)) / 1e6,
    }


def streamed_point(X: Any) -> float:
    stream = TS2VecAnomalyDetector().fit(X[:20_000]).stream()
    stream.update(X[20_000:20_300])
    points = [X[step : step + 1] for step in range(20_300, 20_800)]
    return 1000 * cpu_seconds(lambda: [stream.update(point) for point in points]) / len(points)


def main() -> None:
    long, wide = recording(40_000, 1, "min"), recording(1060, 500, "min")
    TS2VecAnomalyDetector().fit(long[:500])  # loads the kernels
    hosts = pd.concat({seed: recording(673, 1, "h", seed) for seed in range(1000)}).groupby(level=0)
    jobs = {
        "20,000 steps, then 20,000": (long[:20_000], long[20_000:]),
        "500 channels of 1,000 steps, then 60": (wide[:1000], wide[1000:]),
        "1,000 hosts of 672 hours, then 1": (hosts.head(672), hosts.tail(1)),
    }
    show("Batches", pd.DataFrame({name: measure(*job) for name, job in jobs.items()}).T, 2)
    points = {"undated": streamed_point(long.to_numpy()), "dated": streamed_point(long)}
    show("One streamed point, ms", pd.Series(points), 2)


if __name__ == "__main__":
    main()
