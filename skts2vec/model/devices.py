"""Where the model runs."""

import re

import numpy as np
import torch

DEVICE_PATTERN = r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?"


def resolve_device(name: str) -> torch.device:
    """Turn a `device` parameter into a torch device that exists on this machine."""
    if not re.fullmatch(DEVICE_PATTERN, name):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda', 'cuda:N' or 'mps', not {name!r}.")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda":
        count = torch.cuda.device_count()
        if (device.index or 0) >= count:
            raise ValueError(
                f"device={name!r} is not available: torch sees {count} CUDA devices. "
                "Use device='cpu' or 'auto' (set_params(device=...) needs no refit)."
            )
        if device.index is None:
            return torch.device("cuda", torch.cuda.current_device())
    if device.type == "mps":
        if not torch.backends.mps.is_available():
            raise ValueError("device='mps' is not available here. Use device='cpu' or 'auto'.")
        return torch.device("mps", 0)
    return device


def on_device(array: np.ndarray, like: torch.Tensor, integers: bool = False) -> torch.Tensor:
    """Copy to the device of `like`, and to its dtype unless `integers`, with no waiting."""
    tensor = torch.from_numpy(array).to(torch.int64 if integers else like.dtype)
    return tensor.to(like.device, non_blocking=like.is_cuda)


def work_factor(device: torch.device) -> int:
    """Scale pieces of work: a CPU wants them to fit its cache, a GPU wants few launches."""
    return 1 if device.type == "cpu" else 16
