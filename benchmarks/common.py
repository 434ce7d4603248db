"""What the benchmarks share: the data folder, timing, and results that resume."""

import hashlib
import json
import os
import sys
import time
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import skts2vec

ROOT = Path(__file__).resolve().parent
DATA = Path(os.environ.get("SKTS2VEC_DATA", ROOT.parents[1] / "shared" / "data"))
RESULTS = Path(os.environ.get("SKTS2VEC_RESULTS", ROOT / "results"))


@cache
def fingerprint() -> str:
    """Hash all that a result depends on: code, weights, libraries, data folder and threads."""
    versions = [version(name) for name in ("torch", "numpy", "numba", "scikit-learn", "sktime")]
    digest = hashlib.sha256(repr([sys.version, versions, DATA, torch.get_num_threads()]).encode())
    for folder in Path(skts2vec.__file__).parent, ROOT:
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.safetensors")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


class Results:
    """Rows in `results/FINGERPRINT/NAME.jsonl`: a run resumes only while nothing has changed."""

    def __init__(self, name: str) -> None:
        self.path = RESULTS / fingerprint() / f"{name}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self.rows: list[dict[str, Any]] = []

    def measure(self, run: Callable[[], dict[str, Any]], **key: Any) -> dict[str, Any]:
        """Give the stored row for `key`, which holds every setting; or run, store and print it."""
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


def show(title: str, table: pd.DataFrame | pd.Series, digits: int = 3) -> None:
    print(f"\n{title}\n{table.round(digits).to_string()}")


def random_walks(n_series: int, length: int, n_channels: int = 1) -> np.ndarray:
    """Give float32 `(series, channels, time)` of about unit spread."""
    steps = np.random.default_rng(0).standard_normal((n_series, n_channels, length), np.float32)
    return steps.cumsum(2) / length**0.5
