"""Where the model runs."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch

DEVICE_PATTERN = r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?"
USE_THE_CPU = "Use device='cpu' or 'auto' (set_params(device=...) needs no refit)."


def check_device_name(name: str) -> None:
    """This starts no device, so a process may still fork."""
    if not re.fullmatch(DEVICE_PATTERN, name):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda', 'cuda:N' or 'mps', not {name!r}.")


def resolve_device(name: str) -> torch.device:
    """Turn a `device` parameter into a torch device that works on this machine."""
    check_device_name(name)
    _keep_forks_safe()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and _has_kernels(None) else "cpu"
    device = torch.device(name)
    if device.type == "cuda":
        count = torch.cuda.device_count()
        if (device.index or 0) >= count or not _has_kernels(device.index):
            raise ValueError(
                f"device={name!r} is not available: torch sees {count} CUDA devices, and has "
                f"kernels for {torch.cuda.get_arch_list()}. {USE_THE_CPU}"
            )
    if device.type == "mps":
        if not torch.backends.mps.is_available():
            raise ValueError(f"device='mps' is not available here. {USE_THE_CPU}")
        if platform.mac_ver()[0].startswith("14") and torch.__version__ < "2.14":
            raise ValueError(
                "device='mps' drops products into sliced tensors on macOS 14 with torch before "
                f"2.14. Upgrade either of them. {USE_THE_CPU}"
            )
    return device


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Undo any `torch.autocast` of the caller's."""
    with torch.autocast(device.type if device.type in ("cuda", "mps") else "cpu", enabled=False):
        yield


def on_device(array: np.ndarray, like: torch.Tensor, integers: bool = False) -> torch.Tensor:
    """Copy to the device of `like`, and to its dtype unless `integers`, with no waiting."""
    tensor = torch.from_numpy(array).to(torch.int64 if integers else like.dtype)
    return tensor.to(like.device, non_blocking=like.is_cuda)


def work_factor(device: torch.device) -> int:
    """Scale pieces of work: a CPU wants them to fit its cache, a GPU wants few launches."""
    return 1 if device.type == "cpu" else 16


def _has_kernels(index: int | None) -> bool:
    """A binary serves later cards of its own generation, and PTX serves all later cards."""
    card = torch.cuda.get_device_capability(index)
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not builds or any(  # ROCm lists none
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in builds
    )


@cache
def _keep_forks_safe() -> None:
    """OpenMP's threads do not survive a fork, and a child that asks for them waits for ever."""
    if os.name == "posix":
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
