"""Weights made ready to run on one device, for the length of one call."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import torch

from skts2vec.data.arrays import Array
from skts2vec.data.spans import PADDING_ALLOWANCE
from skts2vec.inference.lanes import lane_share
from skts2vec.model.devices import full_precision
from skts2vec.model.layers import RowEncoder
from skts2vec.model.network import split_missing
from skts2vec.model.weights import Weights

Task = TypeVar("Task")
Result = TypeVar("Result")


class Engine:
    """Torch's operations, in few large batches. It serves any device."""

    batch_rows = 2**15
    padding_allowance = 32 * PADDING_ALLOWANCE  # a launch costs more than padded rows do

    def __init__(self, weights: Weights, device: torch.device) -> None:
        self.config, self.device = weights.config, device
        self.encoder: Any = RowEncoder(weights.config, weights.tensor(device))

    def move(self, values: np.ndarray) -> Array:
        return torch.from_numpy(values).to(self.device)

    def latents(self, values: np.ndarray) -> Array:
        """Embed `(time, series, inputs)` as time-major rows."""
        rows = np.ascontiguousarray(values).reshape(-1, values.shape[2])
        return self.encoder.embed(*map(self.move, split_missing(rows, self.config)))

    def map(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        for task in tasks:
            with torch.no_grad(), full_precision(self.device):
                result = work(task)
            yield result


class FusedEngine(Engine):
    """The CPU's kernels. Each core takes whole batches, of a size that stays in its cache."""

    batch_rows = 2**12
    padding_allowance = PADDING_ALLOWANCE // 4

    def __init__(self, weights: Weights, n_lanes: int = 1) -> None:
        from skts2vec.model.fused import FusedEncoder  # Numba takes a while to import

        self.config = weights.config
        self.encoder = FusedEncoder(weights, lane_share(self.config.output_dims, n_lanes))

    def move(self, values: np.ndarray) -> Array:
        return values

    def map(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        return map_in_threads(work, tasks)


def start_engine(weights: Weights, device: torch.device, n_lanes: int) -> Engine:
    return FusedEngine(weights, n_lanes) if device.type == "cpu" else Engine(weights, device)


def map_in_threads(work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """Yield results in order, with few waiting. No thread outlives the call, so forks are safe."""
    tasks, n_threads = iter(tasks), torch.get_num_threads()
    first = list(islice(tasks, 2))
    if min(len(first), n_threads) < 2:
        yield from map(work, chain(first, tasks))
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for task in chain(first, tasks):
            pending.append(pool.submit(work, task))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
