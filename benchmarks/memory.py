"""Peak memory of large jobs, each in a fresh process, with Python and torch counted.

The peak is of resident memory that no file backs, sampled every 5 ms. The memory-mapped
case writes an 8 GB temporary file.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import Results, random_walks, show
from skts2vec import TS2VecClassifier, TS2VecTransformer


def model(**params: object) -> TS2VecTransformer:
    return TS2VecTransformer(device="cpu", random_state=0).set_params(**params)


def imports_alone(_: Path) -> None:
    time.sleep(0.1)


def paper_fit_length_3000(_: Path) -> None:
    """This seed draws an overlap of 2,994 steps early on, near the largest of any fit."""
    model(init="random", max_iter=4, random_state=74).fit(random_walks(8, 3000))


def one_series_of_3_million(_: Path) -> None:
    model(max_iter=2, pooling="rich").fit_transform(random_walks(1, 3_000_000))


def causal_1_million(_: Path) -> None:
    model(level="timestamp", max_iter=0).fit_transform(random_walks(1, 1_000_000)[0].T)


def memory_map_of_8_gb(folder: Path) -> None:
    block = random_walks(1000, 250, 4)
    with (folder / "X").open("wb") as file:
        for _ in range(2000):
            block.tofile(file)
    X = np.memmap(folder / "X", np.float32, "r", shape=(2_000_000, 4, 250))
    model(max_iter=50).fit(X).transform(X[:2000])


def classify(*shape: int) -> None:
    TS2VecClassifier(random_state=0).fit(random_walks(*shape), np.arange(shape[0]) % 2)


def classify_100_000_series(_: Path) -> None:
    classify(100_000, 100)


def classify_200_series_of_20_000(_: Path) -> None:
    classify(200, 20_000)


def classify_500_channels(_: Path) -> None:
    classify(100, 500, 500)


def peak(job: Callable[[Path], None]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        child = multiprocessing.get_context("spawn").Process(target=job, args=(Path(folder),))
        child.start()
        watched, start, highest = psutil.Process(child.pid), time.perf_counter(), 0
        while child.is_alive():
            info = watched.memory_info()
            highest = max(highest, info.rss - info.shared)
            time.sleep(0.005)
    if child.exitcode:
        raise RuntimeError(f"{job.__name__} failed")
    return {"GiB": highest / 2**30, "seconds": time.perf_counter() - start}


def main() -> None:
    results = Results("memory")
    jobs = (
        imports_alone,
        paper_fit_length_3000,
        one_series_of_3_million,
        causal_1_million,
        memory_map_of_8_gb,
        classify_100_000_series,
        classify_200_series_of_20_000,
        classify_500_channels,
    )
    for job in jobs:
        results.measure(partial(peak, job), job=job.__name__)
    show("Peak memory", results.frame().set_index("job"), 2)


if __name__ == "__main__":
    main()
