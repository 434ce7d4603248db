"""What the benchmarks share: the data folder, timing, and results that resume."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skts2vec import TS2VecTransformer

ROOT = Path(__file__).resolve().parent
DATA = Path(os.environ.get("SKTS2VEC_DATA", ROOT.parents[1] / "shared" / "data"))
RESULTS = Path(os.environ.get("SKTS2VEC_RESULTS", ROOT / "results"))


class Results:
    """Rows in `results/NAME.jsonl`. Delete the folder to measure afresh."""

    def __init__(self, name: str) -> None:
        RESULTS.mkdir(parents=True, exist_ok=True)
        self.path = RESULTS / f"{name}.jsonl"
        self.path.touch()
        self.rows: list[dict[str, Any]] = []

    def measure(self, run: Callable[[], dict[str, Any]], **key: Any) -> dict[str, Any]:
        """Give the stored row for `key`, or else run, store and print it."""
        stored = map(json.loads, self.path.read_text().splitlines())
        row = next((row for row in stored if key.items() <= row.items()), None)
        if row is None:
            row = key | run()
            line = json.dumps(row, default=float)
            with self.path.open("a") as file:
                print(line, file=file)
            print(line, flush=True)
        self.rows.append(row)
        return row

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)


def seconds(run: Callable[[], Any], repeats: int = 1) -> float:
    """Time the fastest of some whole calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def fitted_once(key: str, model: TS2VecTransformer, X: Any) -> tuple[TS2VecTransformer, float]:
    """Fit `model`, or load it from an earlier run; also give the seconds that the fit took."""
    path = RESULTS / "models" / f"{key}.safetensors"

    def fit() -> dict[str, float]:
        elapsed = seconds(lambda: model.fit(X))
        path.parent.mkdir(exist_ok=True)
        model.save(path)
        return {"seconds": elapsed}

    elapsed = Results("fits").measure(fit, model=key)["seconds"]
    return TS2VecTransformer.load(path), elapsed


def show(title: str, table: pd.DataFrame | pd.Series, digits: int = 3) -> None:
    print(f"\n{title}\n{table.round(digits).to_string()}")


def random_walks(n_series: int, length: int, n_channels: int = 1) -> np.ndarray:
    """Give float32 `(series, channels, time)` of about unit spread."""
    steps = np.random.default_rng(0).standard_normal((n_series, n_channels, length), np.float32)
    return steps.cumsum(2) / length**0.5
