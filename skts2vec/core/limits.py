"""Stated limits, and the early refusal of work that cannot fit in memory."""

from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

from skts2vec.model.network import EncoderConfig
from skts2vec.model.weights import count_parameters
from skts2vec.training.trainer import workspace_size

LIMITS = {
    "depth": 24,
    "hidden_dims": 16_384,
    "output_dims": 16_384,
    "context": 100_000,
    "batch_size": 65_536,
    "max_train_length": 1_000_000,
    "n_neighbors": 1_000,
    "fh": 100_000,
}
FLOAT_BYTES = 4
NEGLIGIBLE_BYTES = 2**24
CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


class TooLargeError(MemoryError, ValueError):
    """A request that is past a stated limit, or larger than this machine's memory."""


def require_within_limits(**sizes: Any) -> None:
    """Check those of the sizes that have a limit and are numbers."""
    for name, size in sizes.items():
        if name in LIMITS and not isinstance(size, str) and size > LIMITS[name]:
            raise TooLargeError(
                f"{name}={size:,} is past the limit of {LIMITS[name]:,}. Use a smaller {name}."
            )


def require_memory(
    n_floats: int, what: str, way_out: str, device: torch.device | None = None
) -> None:
    """Refuse what exceeds the memory of the card, or of the machine, container or process."""
    n_bytes = FLOAT_BYTES * int(n_floats)
    if n_bytes >= NEGLIGIBLE_BYTES and not _has_room(n_bytes, device):
        raise TooLargeError(
            f"{what} needs {n_bytes / 2**30:,.1f} GiB, more memory than there is. {way_out}"
        )


def allocate(shape: tuple[int, ...], way_out: str) -> np.ndarray:
    """Give an uninitialised float32 result, or refuse it."""
    shape = tuple(map(int, shape))
    require_memory(np.prod(shape, dtype=object), f"A result of shape {shape}", way_out)
    return np.empty(shape, np.float32)


def require_room_to_train(
    config: EncoderConfig, batch_size: int, length: int, device: torch.device
) -> None:
    # Weights, their average, two moments, the gradient, and the fitted copies of those.
    n_parameters = count_parameters(config)
    require_memory(
        10 * n_parameters + workspace_size(config, batch_size, length, device),
        f"Training {n_parameters:,} parameters on {batch_size} x {length:,} steps",
        "Lower output_dims, hidden_dims, depth, batch_size or max_train_length.",
        device,
    )


def require_room_to_encode(config: EncoderConfig, n_steps: int, device: torch.device) -> None:
    require_memory(
        4 * n_steps * (config.input_dims + config.hidden_dims + config.output_dims),
        f"Encoding {n_steps:,} steps at once",
        "Lower depth, context or output_dims, or cut the series into shorter ones.",
        device,
    )


def _has_room(n_bytes: int, device: torch.device | None) -> bool:
    if device is not None and device.type == "cuda":
        return n_bytes <= torch.cuda.get_device_properties(device).total_memory
    caps = [path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.is_file()]
    if n_bytes > min([psutil.virtual_memory().total, *(int(cap) for cap in caps if cap.isdigit())]):
        return False
    try:
        np.empty(n_bytes, np.uint8)  # never touched, so it only tests the address space
    except MemoryError:
        return False
    return True
