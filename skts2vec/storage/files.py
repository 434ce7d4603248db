"""A state as one safetensors file, which holds no code."""

import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from skts2vec.core.limits import require_memory

METADATA_KEY = "skts2vec"

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: bytes) -> None:
    """Leave either the old file or the new one, whole, and with the old one's permissions."""
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        if error.filename is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if partial.exists():
            partial.unlink()


def to_bytes(metadata: dict[str, Any], arrays: dict[str, np.ndarray]) -> bytes:
    return safetensors.numpy.save(arrays, {METADATA_KEY: json.dumps(metadata)})


def read_file(path: PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with Path(path).open("rb") as file:
        head = file.read(64)
    require_memory(Path(path).stat().st_size // 2, f"Loading {path}", "Use a larger machine.")
    foreign = ValueError(
        f"{path} is not a skts2vec model, or is damaged. For a checkpoint of the authors' code, "
        "use from_reference; for a pickle, joblib.load."
    )
    try:
        with safe_open(path, "numpy") as stored:
            header = (stored.metadata() or {}).get(METADATA_KEY)
            if header is None:
                raise foreign
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
            return json.loads(header), arrays
    except (SafetensorError, json.JSONDecodeError, TypeError) as error:
        # After the header's length, each of our files starts with these bytes.
        signature = f'{{"__metadata__":{{"{METADATA_KEY}"'.encode()
        short_header = not any(head[4:8])
        if not (short_header and signature.startswith(head[8 : 8 + len(signature)])):
            raise foreign from error
        raise ValueError(f"{path} is truncated or damaged ({error}). Copy it again.") from error
