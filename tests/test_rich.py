import numpy as np
import pytest
import torch
from sklearn.utils import estimator_html_repr

from tests.helpers import assert_close, noise, small


def test_each_name_describes_its_column():
    X = noise(30, 1, 100)
    model = small(pooling="rich", scale=None).set_output(transform="pandas")
    frame = model.fit_transform(X)

    inner = model.encoder_.trace(torch.tensor(X, dtype=torch.float32).mT)[0]
    unit = inner[:, :, 5].detach().numpy()
    thresholds = model.model_.rich.thresholds[:, 0, 5]
    assert_close([(unit < level).mean() for level in thresholds], [0.1, 0.5, 0.9], 0.02)
    low, middle, high = thresholds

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


@pytest.mark.parametrize("pooling", ["rich", "mean", "last"])
def test_any_pooling_can_be_chosen_after_fit(pooling):
    X = noise(8, 30)
    model = small(standardize=True).fit(X).set_params(pooling=pooling)
    assert_close(model.transform(X), small(pooling=pooling, standardize=True).fit_transform(X), 0)
    assert "TS2VecTransformer" in estimator_html_repr(model)


def test_blocks_that_reach_past_the_series_give_no_columns():
    names = small(pooling="rich", depth=6).fit(noise(8, 8)).get_feature_names_out()
    assert {name.split("_")[0] for name in names} == {"block0", "block1", "block2"}
