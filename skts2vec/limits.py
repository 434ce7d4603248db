"""Stated limits, and the early refusal of work that cannot fit in memory."""

import numpy as np
import psutil

from skts2vec.model.encoder import EncoderConfig
from skts2vec.model.training import workspace_size

MAX_DEPTH = 24
MAX_DIMS = 16_384
MAX_CONTEXT = 100_000
FLOAT_BYTES = 4
NEGLIGIBLE_BYTES = 2**24


class TooLargeError(MemoryError, ValueError):
    """A request that is past a stated limit, or larger than this machine's memory."""


def require_within_limits(**sizes: int) -> None:
    limits = {
        "depth": MAX_DEPTH,
        "hidden_dims": MAX_DIMS,
        "output_dims": MAX_DIMS,
        "context": MAX_CONTEXT,
    }
    for name, size in sizes.items():
        if size > limits[name]:
            raise TooLargeError(
                f"{name}={size:,} is past the limit of {limits[name]:,}. Use a smaller {name}."
            )


def require_memory(n_floats: int, what: str, way_out: str) -> None:
    """Refuse what exceeds the machine's memory, or this process's cap on it."""
    n_bytes = FLOAT_BYTES * int(n_floats)
    if n_bytes < NEGLIGIBLE_BYTES:
        return
    try:
        if n_bytes > psutil.virtual_memory().total:
            raise MemoryError
        np.empty(n_bytes, np.uint8)  # never touched, so it costs nothing
    except MemoryError:
        raise TooLargeError(
            f"{what} needs {n_bytes / 2**30:,.1f} GiB, more memory than there is. {way_out}"
        ) from None


def allocate(shape: tuple[int, ...], way_out: str) -> np.ndarray:
    """Give an uninitialised float32 result, or refuse it."""
    shape = tuple(map(int, shape))
    require_memory(np.prod(shape, dtype=object), f"A result of shape {shape}", way_out)
    return np.empty(shape, np.float32)


def require_room_to_train(config: EncoderConfig, batch_size: int, length: int) -> None:
    # Weights, their average, two moments, the gradient, and the fitted copies of those.
    weights = 10 * config.n_parameters
    require_memory(
        weights + workspace_size(config, batch_size, length),
        f"Training {config.n_parameters:,} parameters on {batch_size} x {length:,} steps",
        "Lower output_dims, hidden_dims, depth, batch_size or max_train_length.",
    )


def require_room_to_encode(config: EncoderConfig, n_steps: int) -> None:
    require_memory(
        4 * n_steps * (config.input_dims + config.hidden_dims + config.output_dims),
        f"Encoding {n_steps:,} steps at once",
        "Lower depth, context or output_dims, or cut the series into shorter ones.",
    )
