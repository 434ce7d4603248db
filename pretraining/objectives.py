"""Losses that resemble what users' heads do with the features."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, hardtanh, one_hot, softplus

from pretraining.recordings import draw_recording, plant_events
from pretraining.shapes import log_uniform
from pretraining.tasks import draw_task
from skts2vec.data.robust import fit_stages
from skts2vec.data.views import Views
from skts2vec.model.causal_plan import plan_streams, run_plan
from skts2vec.model.layers import RowEncoder
from skts2vec.model.network import Encoder, split_missing

HORIZONS = 1, 2, 3, 6, 12, 24
RECORDING, WARM_UP = 1000, 60
CONTEXTS = 200, 200, 200, 200, 100, 64, 64, 32, 16
# With their percentages. They are few, since oneDNN compiles its kernels for each shape.
LENGTHS = {
    8: 2,
    16: 4,
    27: 8,
    45: 12,
    62: 14,
    85: 17,
    120: 18,
    170: 12,
    250: 8,
    450: 3.5,
    1000: 1.2,
    2800: 0.3,
}


def prepared(rng: Generator, X: np.ndarray, n_train: int | None = None) -> np.ndarray:
    """Scale `(series, time)` as `fit` would: a recording, causally, by its first `n_train`."""
    X = X[:, :, None]
    for stage in fit_stages(X[:, :n_train], "channel", True, n_train is not None, Views((), 1, 1)):
        X = stage(X)
    if rng.random() < 0.03:  # as with differences=False
        X[..., 1] *= 0
    return X.astype(np.float32)


def standardised(features: Tensor, rows: slice = slice(None)) -> Tensor:
    known = features[rows]
    return (features - known.mean(0)) / (known.var(0) + 1e-6).sqrt()


def leading(rng: Generator, features: Tensor) -> Tensor:
    """Often keep only the first columns: with several channels, each gets a share of them."""
    return features[:, : int(log_uniform(rng, 10, 160))] if rng.random() < 0.25 else features


class Episodes(nn.Module):
    """Classify a task by leave-one-out ridge on rich and on max-pooled features."""

    def __init__(self) -> None:
        super().__init__()
        self.log_penalties = nn.Parameter(torch.tensor([0.3, 0.2]).log())
        self.log_sharpness = nn.Parameter(torch.tensor([6.0, 6.0, 3.0]).log())

    def forward(self, encoder: Encoder, rng: Generator) -> dict[str, Tensor]:
        length = int(rng.choice(list(LENGTHS), p=np.array(list(LENGTHS.values())) / 100))
        X, y = draw_task(rng, int(np.clip(3200 // length, 12 if length > 600 else 18, 60)), length)
        device = self.log_penalties.device
        x, labels = torch.from_numpy(prepared(rng, X)).to(device), torch.from_numpy(y).to(device)
        real = (~x[..., :1].isnan()).flip(1).cumsum(1).flip(1).clamp(max=1).float()
        valid = None if real.all() else real
        *inner, output = encoder.trace(x, None if valid is None else valid.mT)

        units = slice(int(rng.integers(2)), None, 2)
        live = inner[: min(len(inner) - 1, (length - 1).bit_length())]
        rich = standardised(
            torch.cat([_statistics(h[..., units].contiguous(), valid) for h in live], 1)
        )
        pooled = standardised(leading(rng, _highest(output, valid)))
        targets = one_hot(labels).float()
        guesses = {
            "rich": _left_out(rich, targets, self.log_penalties[0].exp()),
            "max": _left_out(pooled, targets, self.log_penalties[1].exp()),
            "centroids": _nearest_centroid(pooled, targets),
        }
        pairs = zip(guesses.items(), self.log_sharpness.exp(), strict=True)
        return {
            name: cross_entropy(guess * sharpness, labels) for (name, guess), sharpness in pairs
        }


def _highest(x: Tensor, valid: Tensor | None) -> Tensor:
    return (x if valid is None else x + 1e4 * (valid - 1)).max(1).values


def _statistics(x: Tensor, valid: Tensor | None) -> Tensor:
    """Give smooth stand-ins for rich pooling's statistics of `(series, time, units)`."""

    def mean(values: Tensor) -> Tensor:
        if valid is None:
            return values.mean(1)
        weights = valid[:, -values.shape[1] :]
        return (values * weights).sum(1) / weights.sum(1)

    known = x.detach()[:, ::3]
    z = (x - known.mean((0, 1))) * (1 / (known.std((0, 1)) + 1e-4))
    flipped = -z
    tails = mean(z.clamp(min=1.2)) - 1.2, mean(flipped.clamp(min=1.2)) - 1.2
    columns = _highest(z, valid), _highest(flipped, valid), mean(hardtanh(z, -0.3, 0.3))
    roughness = (mean(z.diff(dim=1).abs()) + 0.01).log()
    return torch.cat([*columns, *((tail + 0.01).sqrt() for tail in tails), roughness], 1)


def _left_out(features: Tensor, targets: Tensor, penalty: Tensor) -> Tensor:
    """Give what ridge predicts for each row when fitted on the others."""
    kernel = features @ features.T / features.shape[1] + 3  # the constant is an intercept
    inverse = torch.linalg.inv(kernel + penalty * torch.eye(len(kernel), device=kernel.device))
    return targets - inverse @ targets / inverse.diagonal()[:, None]


def _nearest_centroid(features: Tensor, targets: Tensor) -> Tensor:
    """Score by distance to the mean of each class's other rows, as k-means and kernels do."""
    sums = targets.T @ features - targets[:, :, None] * features[:, None]
    centres = sums / (targets.sum(0) - targets)[:, :, None]
    return -(features[:, None] - centres).square().mean(2)


class Recordings(nn.Module):
    """Forecast a recording by ridge on its causal features, and make its events stand out."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = nn.Parameter(torch.zeros(width, len(HORIZONS)))
        self.log_penalty = nn.Parameter(torch.tensor(20.0).log())
        self.log_sharpness = nn.Parameter(torch.tensor(4.0).log())

    def forward(self, encoder: RowEncoder, rng: Generator) -> dict[str, Tensor]:
        device, context = self.head.device, int(rng.choice(CONTEXTS))
        n_train, n_rows = int(rng.integers(450, 680)), RECORDING - HORIZONS[-1]
        clean = draw_recording(rng, RECORDING)
        values, events = plant_events(rng, clean, n_train + 120, 2)
        if rng.random() < 0.1:
            values[(rng.random(RECORDING) < log_uniform(rng, 0.01, 0.3)) & ~events] = np.nan
        x = prepared(rng, values[None, :n_rows], n_train)[0]
        x = torch.from_numpy(np.pad(x, ((context, 0), (0, 0)), constant_values=np.nan)).to(device)
        plan = plan_streams(encoder.config.depth, context, (False,))
        latents = encoder.embed(*split_missing(x, encoder.config))
        features = run_plan(plan, encoder, latents, n_rows, 1)[0][WARM_UP:]

        train, test = slice(n_train - WARM_UP), slice(n_train - WARM_UP, None)
        clean = (clean - clean[:n_train].mean()) / clean[:n_train].std()
        Y = torch.tensor(np.stack([clean[WARM_UP + h : n_rows + h] for h in HORIZONS], 1)).to(x)
        after_event = np.convolve(events, np.ones(4))[WARM_UP:n_rows] > 0
        calm = torch.from_numpy(~after_event).to(device)
        Z, centred = standardised(leading(rng, features), train), Y - Y[train].mean(0)
        ridge = self.log_penalty.exp() * Z.shape[1] / 320 * torch.eye(Z.shape[1], device=device)
        gram = (Z[train].T @ Z[train] + ridge).double()
        coef = torch.linalg.solve(gram, (Z[train].T @ centred[train]).double()).float()

        # An isolation forest picks out rows that are far out in many columns.
        strangeness = self.log_sharpness.exp() * Z[test].square().log1p().mean(1)
        planted = torch.from_numpy(events[WARM_UP:n_rows][test]).to(device)
        return {
            "ridge": _log_error((Z[test] @ coef - centred[test])[calm[test]]),
            "shared head": _log_error((features @ self.head - Y)[calm]),
            "events": softplus(strangeness[calm[test]].logsumexp(0) - strangeness[planted]).mean(),
        }


def _log_error(errors: Tensor) -> Tensor:
    """Weigh easy and hard recordings, and near and far horizons, alike."""
    return (errors.square().mean(0) + 1e-3).log().mean()
