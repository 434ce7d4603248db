"""Import a checkpoint of the authors' code (`ts2vec==0.1`)."""

import os
import pickle
from collections.abc import Mapping

import numpy as np
import torch

from skts2vec.model.network import EncoderConfig
from skts2vec.model.weights import Weights


def import_reference(checkpoint: str | os.PathLike[str] | Mapping[str, torch.Tensor]) -> Weights:
    """Take the weights from the state dict of their averaged network, or of the plain one."""
    try:
        if isinstance(checkpoint, Mapping):
            tensors = checkpoint
        else:
            tensors = torch.load(checkpoint, map_location="cpu", weights_only=True)
        theirs = {name.removeprefix("module."): t.numpy(force=True) for name, t in tensors.items()}
        return _translate(theirs)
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


def _translate(theirs: dict[str, np.ndarray]) -> Weights:
    depth = sum(name.endswith("conv1.conv.weight") for name in theirs) - 1
    names = {f"blocks.{depth}.skip": f"feature_extractor.net.{depth}.projector"} | {
        f"blocks.{level}.{conv}": f"feature_extractor.net.{level}.{conv}.conv"
        for level in range(depth + 1)
        for conv in ("conv1", "conv2")
    }
    layers = {ours: (theirs[f"{n}.weight"].T, theirs[f"{n}.bias"]) for ours, n in names.items()}
    layers["projection"] = theirs["input_fc.weight"].T[None], theirs["input_fc.bias"]
    _, input_dims, hidden_dims = layers["projection"][0].shape
    output_dims = len(layers[f"blocks.{depth}.skip"][1])
    config = EncoderConfig(input_dims, hidden_dims, output_dims, depth, dims_partial_steps=False)
    return Weights.from_layers(config, layers)
