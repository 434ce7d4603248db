"""The weights in the wheel. `pretraining/` makes them."""

from functools import cache
from importlib.resources import files

import safetensors.numpy

from skts2vec.core.fitting import Sizes, Trained
from skts2vec.model.network import EncoderConfig
from skts2vec.model.weights import Weights

SIZES = Sizes(hidden_dims=64, output_dims=320, depth=10)
CONFIG = EncoderConfig(2, *SIZES)  # a channel's value and its difference
FILE = files("skts2vec.storage") / "pretrained.safetensors"


@cache
def pretrained() -> Trained:
    """A fit copies these weights, so no model can change them."""
    weights = Weights(CONFIG, safetensors.numpy.load(FILE.read_bytes())["flat"])
    weights.flat.flags.writeable = False
    return Trained(weights, differences=True)
