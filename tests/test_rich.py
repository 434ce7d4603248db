import numpy as np
import pytest
import torch
from torch.nn.functional import gelu

from tests.helpers import assert_close, noise, small


def test_each_name_describes_its_column():
    X = noise(30, 1, 100)
    model = small(pooling="rich", scale=None).set_output(transform="pandas")
    frame = model.fit_transform(X)

    conv = model.encoder_.blocks[0].conv1
    inputs = gelu(model.encoder_.projection(torch.tensor(X, dtype=torch.float32).view(-1, 1)))
    kernel = torch.stack([conv.past, conv.weight, conv.future]).permute(2, 1, 0)
    unit = (
        torch.conv1d(inputs.view(30, 100, -1).mT, kernel, conv.bias, padding=1)[:, 5]
        .detach()
        .numpy()
    )
    low, middle, high = np.quantile(unit, [0.1, 0.5, 0.9])

    def column(statistic):
        return frame[f"block0_unit5_{statistic}"]

    for statistic in "max", "min":
        assert_close(column(statistic), getattr(unit, statistic)(1))
    assert_close(column("share_above_q50"), (unit > middle).mean(1), 0.03)
    assert_close(column("share_below_q10") ** 2, (unit < low).mean(1), 0.04)
    assert_close(column("share_above_q90") ** 2, (unit > high).mean(1), 0.04)
    for name, excess in ("below_q10", low - unit), ("above_q90", unit - high):
        assert_close(
            column(f"excess_{name}") ** 2 - 1e-3, excess.clip(0).mean(1) / (high - low), 1e-4
        )
    crossings = np.diff(unit > middle).sum(1) / 100
    assert_close(column("crossings_of_q50") ** 2, crossings, 0.06)

    spread = unit.std(1, keepdims=True) + 0.02 * (high - low)
    z = (unit - unit.mean(1, keepdims=True)) / spread
    assert_close(column("max_z"), z.max(1), 1e-4)
    assert_close(column("min_z"), z.min(1), 1e-4)
    assert_close(np.sinh(column("skewness")), (z**3).mean(1), 1e-4)
    assert_close(np.exp(column("roughness")) - 1e-3, np.abs(np.diff(z)).sum(1) / 100, 1e-4)


def test_flat_stretches_on_a_threshold_survive_rounding():
    X = np.zeros((6, 1, 200))
    X[np.arange(6), 0, np.arange(6) * 20] = 1
    model = small(pooling="rich").fit(X)
    assert_close(model.transform(X + 1e-8), model.transform(X), 1e-2)


def test_thresholds_can_be_added_to_a_trained_encoder():
    X = noise(8, 30)
    model = small().fit(X).set_params(pooling="rich")
    with pytest.raises(ValueError, match="warm_start=True, max_iter=0"):
        model.transform(X)
    model.set_params(warm_start=True, max_iter=0).fit(X)
    assert_close(model.transform(X), small(pooling="rich").fit_transform(X), 0)
