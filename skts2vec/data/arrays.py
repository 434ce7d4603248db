"""Code that serves both NumPy arrays and torch tensors calls the library of its input."""

from typing import Any

import numpy as np
import torch

Array = Any  # of either library


def library(x: Array) -> Any:
    return torch if isinstance(x, torch.Tensor) else np


def like(values: np.ndarray, x: Array) -> Array:
    """Put `values` in the library, and on the device, of `x`."""
    return torch.tensor(values, device=x.device) if isinstance(x, torch.Tensor) else values


def on_host(x: Array) -> np.ndarray:
    return x.cpu().numpy() if isinstance(x, torch.Tensor) else x
