"""Saved models: one safetensors file, with JSON metadata and no pickle."""

import json
import os
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from skts2vec.data.scaling import Scaling
from skts2vec.estimator_support import commit
from skts2vec.limits import require_memory, require_within_limits
from skts2vec.model.encoder import Encoder, EncoderConfig
from skts2vec.model.optimizer import TrainingState
from skts2vec.model.rich import QUANTILES

if TYPE_CHECKING:
    from skts2vec.transformer import TS2VecTransformer

FORMAT_VERSION = 1
METADATA_KEY = "skts2vec"
WEIGHTS = "encoder."

Model = TypeVar("Model", bound="TS2VecTransformer")


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Leave either the old file or the new one, whole."""
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def save(model: "TS2VecTransformer", path: str | os.PathLike[str]) -> None:
    state, scaling = model.training_state_, model.scaling_
    arrays = {WEIGHTS + name: array for name, array in model.encoder_.to_arrays().items()} | {
        "mean": scaling.mean,
        "std": scaling.std,
        "loss_curve": np.array(model.loss_curve_, np.float64),
        "thresholds": model.thresholds_,
        "optimizer": state.buffers,
    }
    metadata = {
        "format_version": FORMAT_VERSION,
        "params": model.get_params(),
        "encoder": asdict(model.encoder_.config),
        "scaling": {"by": scaling.by, "differences": scaling.differences},
        "training": {"seed": state.seed, "n_steps": state.n_steps, "longest": state.longest},
        "channel_names": model.channel_names_in_,
        "n_features_in": getattr(model, "n_features_in_", None),
        "feature_names_in": getattr(model, "feature_names_in_", None),
        "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
    }
    present = {name: np.ascontiguousarray(a) for name, a in arrays.items() if a is not None}
    header = {METADATA_KEY: json.dumps(metadata, default=_as_json)}
    write_atomically(path, safetensors.numpy.save(present, header))


def load(cls: type[Model], path: str | os.PathLike[str]) -> Model:
    with Path(path).open("rb") as file:
        head = file.read(64)
    require_memory(Path(path).stat().st_size // 2, f"Loading {path}", "Use a larger machine.")
    foreign = ValueError(
        f"{path} is not a skts2vec model. For a checkpoint of the authors' code, use "
        "from_reference; for a pickle, joblib.load."
    )
    try:
        with safe_open(path, "numpy") as stored:
            header = (stored.metadata() or {}).get(METADATA_KEY)
            if header is None:
                raise foreign
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except SafetensorError as error:
        # After the header's length, each of our files starts with these bytes.
        signature = f'{{"__metadata__":{{"{METADATA_KEY}"'.encode()
        short_header = not any(head[4:8])
        if not (short_header and signature.startswith(head[8 : 8 + len(signature)])):
            raise foreign from error
        raise ValueError(f"{path} is truncated or damaged ({error}). Copy it again.") from error

    try:
        metadata = json.loads(header)
        version = metadata["format_version"]
        if version <= FORMAT_VERSION:
            return _restore(cls, metadata, arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, and cannot be loaded: {error}") from error
    raise ValueError(
        f"{path} has format version {version}, which is newer than this skts2vec reads "
        f"({FORMAT_VERSION}). Upgrade skts2vec."
    )


def _restore(cls: type[Model], metadata: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    params = metadata["params"]
    if isinstance(params["random_state"], dict):
        generator = np.random.RandomState(0)
        generator.set_state(params["random_state"])
        params["random_state"] = generator
    model = cls(**params).set_output(transform=metadata["output"])
    model._validate_params()

    config = EncoderConfig(**metadata["encoder"])
    require_within_limits(
        depth=config.depth, hidden_dims=config.hidden_dims, output_dims=config.output_dims
    )
    shapes = {
        "mean": (config.input_dims,),
        "std": (config.input_dims,),
        "thresholds": (len(QUANTILES), sum(config.block_widths)),
        "optimizer": (3, config.n_parameters),
    }
    for name, shape in shapes.items():
        if name in arrays and arrays[name].shape != shape:
            raise ValueError(f"{name} has shape {arrays[name].shape}, not {shape}")
    weights = {n.removeprefix(WEIGHTS): a for n, a in arrays.items() if n.startswith(WEIGHTS)}
    names = metadata["channel_names"]
    fitted = {
        "encoder_": Encoder.from_arrays(config, weights),
        "scaling_": Scaling(**metadata["scaling"], mean=arrays["mean"], std=arrays["std"]),
        "thresholds_": arrays.get("thresholds"),
        "training_state_": TrainingState(**metadata["training"], buffers=arrays.get("optimizer")),
        "loss_curve_": arrays["loss_curve"].tolist(),
        "channel_names_in_": None if names is None else tuple(names),
    }
    if metadata["n_features_in"] is not None:
        fitted["n_features_in_"] = metadata["n_features_in"]
    if metadata["feature_names_in"] is not None:
        fitted["feature_names_in_"] = np.array(metadata["feature_names_in"], object)
    commit(model, fitted)
    return model


def _as_json(value: Any) -> Any:
    if isinstance(value, np.random.RandomState):
        return value.get_state(legacy=False)
    return value.tolist()  # NumPy arrays and scalars
