"""Memory that is reused from one training step to the next."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

GROWTH = 1.25


class Workspace:
    """A stack of uninitialised tensors, which stay valid until their `scope` ends.

    Freed activations go back to the operating system, and faulting their pages in again
    takes a tenth of a step.
    """

    def __init__(self, like: Tensor, size: int = 0) -> None:
        self._buffer = like.new_empty(0)
        self._buffer = self._allocate(size)
        self._used = 0

    def take(self, *shape: int) -> Tensor:
        start, size = self._used, math.prod(shape)
        self._used += -(-size // 16) * 16  # whole cache lines
        if self._used > self._buffer.numel():
            # Tensors taken so far keep the old buffer alive.
            self._buffer = self._allocate(int(GROWTH * self._used))
        return self._buffer[start : start + size].view(shape)

    @contextmanager
    def scope(self) -> Iterator[None]:
        start = self._used
        try:
            yield
        finally:
            self._used = start

    def _allocate(self, size: int) -> Tensor:
        if self._buffer.is_cpu and self._buffer.dtype == torch.float32:
            return torch.from_numpy(aligned(size))  # NumPy asks for huge pages, which fault rarely
        return self._buffer.new_empty(size)


def aligned(*shape: int) -> np.ndarray:
    """Give uninitialised float32 memory that starts on a cache line."""
    size = math.prod(shape)
    memory = np.empty(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)
