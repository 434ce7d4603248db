"""Import a checkpoint of the authors' code (`ts2vec==0.1`)."""

import os
import pickle
from collections.abc import Mapping

import numpy as np
import torch

from skts2vec.model.encoder import Encoder, EncoderConfig


def import_reference(checkpoint: str | os.PathLike[str] | Mapping[str, torch.Tensor]) -> Encoder:
    """Build an encoder from the state dict of their averaged network, or of the plain one."""
    try:
        if isinstance(checkpoint, Mapping):
            tensors = checkpoint
        else:
            tensors = torch.load(checkpoint, map_location="cpu", weights_only=True)
        theirs = {name.removeprefix("module."): t.numpy(force=True) for name, t in tensors.items()}
        return Encoder.from_arrays(*_translate(theirs))
    except (
        AttributeError,
        LookupError,
        ValueError,
        EOFError,
        RuntimeError,
        pickle.PickleError,
    ) as error:
        raise ValueError(
            "This is not a checkpoint of ts2vec 0.1. Pass the file that TS2Vec.save wrote, or "
            "model.net.state_dict()."
        ) from error


def _translate(theirs: dict[str, np.ndarray]) -> tuple[EncoderConfig, dict[str, np.ndarray]]:
    ours = {
        "projection.weight": theirs["input_fc.weight"].T,
        "projection.bias": theirs["input_fc.bias"],
    }
    depth = sum(name.endswith("conv1.conv.weight") for name in theirs) - 1
    for level in range(depth + 1):
        for conv in "conv1", "conv2":
            source, target = f"feature_extractor.net.{level}.{conv}.conv", f"blocks.{level}.{conv}"
            taps = theirs[f"{source}.weight"].T  # (kernel, in, out)
            for name, tap in zip(("past", "weight", "future"), taps, strict=True):
                ours[f"{target}.{name}"] = tap
            ours[f"{target}.bias"] = theirs[f"{source}.bias"]
    projector = f"feature_extractor.net.{depth}.projector"
    ours[f"blocks.{depth}.skip.weight"] = theirs[f"{projector}.weight"].T[0]
    ours[f"blocks.{depth}.skip.bias"] = theirs[f"{projector}.bias"]
    input_dims, hidden_dims = ours["projection.weight"].shape
    return EncoderConfig(input_dims, hidden_dims, len(theirs[f"{projector}.bias"]), depth), ours
