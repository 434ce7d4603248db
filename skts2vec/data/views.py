"""Which columns the encoder sees: the channels, further views of them, or fewer mixtures."""

from typing import NamedTuple

import numpy as np

from skts2vec.data.stages import Mix, Smooth, Stage

MOST_LANES = 32
N_MIXTURES = 4
MOST_SHAPE_VIEWS = 12


class Views(NamedTuple):
    """The first `n_plain` columns keep the channels' scale; the rest take each series' own."""

    stages: tuple[Stage, ...]
    n_columns: int
    n_plain: int


def choose_views(n_channels: int, multiview: bool, in_lanes: bool) -> Views:
    """`in_lanes` says that each column costs a pass of the encoder."""
    rng, identity = np.random.default_rng(0), np.eye(n_channels)
    if in_lanes and n_channels > MOST_LANES:
        # Channels take turns in the lanes, with signs that keep like ones from adding up.
        turns = np.eye(MOST_LANES)[np.arange(n_channels) % MOST_LANES]
        matrix = turns * rng.choice([-1, 1], (n_channels, 1))
        return Views((Mix(matrix / np.linalg.norm(matrix, axis=0)),), MOST_LANES, MOST_LANES)
    if not multiview:
        return Views((), n_channels, n_channels)
    # The encoder is not symmetric, so a negated series shows it something new.
    if n_channels == 1:
        return Views((Mix(np.array([[1.0, -1.0, 1.0]])), Smooth(first=2)), 3, 1)
    mixtures = rng.normal(size=(n_channels, N_MIXTURES))
    plain = np.hstack([identity, mixtures / np.linalg.norm(mixtures, axis=0)])
    matrix = np.hstack([plain, -identity]) if n_channels <= MOST_SHAPE_VIEWS else plain
    return Views((Mix(matrix),), matrix.shape[1], plain.shape[1])
