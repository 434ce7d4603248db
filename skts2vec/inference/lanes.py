"""Lanes: an encoder of one channel serves several by running on each of them.

Inputs hold every lane's value, then every lane's difference. An encoder that takes them all at
once has one lane.
"""

from collections.abc import Iterator

import numpy as np

from skts2vec.data.arrays import Array
from skts2vec.model.network import EncoderConfig


def count_lanes(n_inputs: int, config: EncoderConfig) -> int:
    return n_inputs // config.input_dims


def split_lanes(values: Array, input_dims: int) -> Array:
    """View `(..., inputs)` as `(..., lanes, input_dims)`."""
    return values.reshape(*values.shape[:-1], input_dims, -1).swapaxes(-1, -2)


def lane_groups(
    values: np.ndarray, input_dims: int, max_rows: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield some lanes' numbers and `(time, series x those lanes, input_dims)`, of bounded size."""
    lanes = split_lanes(values, input_dims)
    length, n_series, n_lanes, _ = lanes.shape
    size = max(1, max_rows // (length * n_series))
    for first in range(0, n_lanes, size):
        numbers = np.arange(first, min(first + size, n_lanes))
        yield numbers, lanes[:, :, first : first + size].reshape(length, -1, input_dims)


def lane_share(width: int, n_lanes: int) -> int:
    """Count the leading features that each lane gives. Pretraining puts the best ones first."""
    return -(-width // n_lanes)


def join_lanes(features: Array, width: int) -> Array:
    """Deal `width` columns from `(..., lanes, features)`: column `j` is from lane `j % lanes`."""
    leading = features[..., : lane_share(width, features.shape[-2])]
    return leading.swapaxes(-1, -2).reshape(*features.shape[:-2], -1)[..., :width]
