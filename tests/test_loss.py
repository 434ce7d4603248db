import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from ts2vec.models.losses import hierarchical_contrastive_loss

from skts2vec.model.workspace import Workspace
from skts2vec.training import contrast, loss
from tests.helpers import assert_close, noise
from tests.oracles import loop_loss


def our_loss(z, lengths, instance_weight=0.5, temporal_unit=0, groups=None):
    lengths = np.array(lengths)
    groups = groups or [(slice(0, len(lengths)), len(z))]
    pyramid = loss.Pyramid.of(lengths, groups, bool((lengths < len(z)).any()), like=z)
    steps = torch.cat([z.detach(), torch.full_like(z, torch.nan)])[: len(pyramid.weights)]
    return loss.HierarchicalLoss(instance_weight, temporal_unit, Workspace(steps))(steps, pyramid)


@pytest.mark.parametrize("temporal_unit", [0, 2])
@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("length", [1, 2, 7, 16, 51, 301])
def test_loss_and_gradient_match_the_peer(length, batch, temporal_unit):
    z = torch.tensor(noise(length, 2, batch, 8), dtype=torch.float32, requires_grad=True)
    first, second = z.permute(1, 2, 0, 3)
    expected = (
        hierarchical_contrastive_loss(first, second, temporal_unit=temporal_unit) + 0 * z.sum()
    )
    value, grad = our_loss(z, [length] * batch, temporal_unit=temporal_unit)
    assert_close(value, expected.detach())
    assert_close(grad, torch.autograd.grad(expected, z)[0], atol=1e-6)


def check_against_loops(lengths, weight, unit, scale=1.0, groups=None):
    z = torch.tensor(scale * noise(max(lengths), 2, len(lengths), 3), requires_grad=True)
    views = [[z[:n, view, i] for i, n in enumerate(lengths)] for view in (0, 1)]
    expected = loop_loss(*views, weight, unit)
    value, grad = our_loss(z, lengths, weight, unit, groups)
    assert_close(value, expected.detach(), atol=1e-9)
    assert_close(grad, torch.autograd.grad(expected, z)[0], atol=1e-9)


@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=3),
    st.sampled_from([0.0, 0.3, 1.0]),
    st.integers(0, 2),
    st.sampled_from([1.0, 30.0]),
)
def test_loss_matches_plain_loops_on_unequal_lengths(lengths, weight, unit, scale):
    check_against_loops(lengths, weight, unit, scale)


@pytest.mark.parametrize("elements", [64, 1000])
@pytest.mark.parametrize("kept", [0, 1000])
def test_strips_and_groups_change_nothing(monkeypatch, kept, elements):
    monkeypatch.setattr(contrast, "STRIP_ROWS", 4)
    monkeypatch.setattr(contrast, "STRIP_ELEMENTS", elements)
    monkeypatch.setattr(contrast, "KEPT_ANCHORS", kept)
    monkeypatch.setattr(loss, "SHORT_LEVEL", 2)
    check_against_loops([13, 11, 3], 0.5, 0, groups=[(slice(0, 2), 13), (slice(2, 3), 3)])
