import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from skts2vec.data import spans
from skts2vec.data.containers import read_panel
from skts2vec.data.scaling import Scaling
from skts2vec.data.spans import Spans
from skts2vec.model import layers
from skts2vec.model.encoder import EncoderConfig
from skts2vec.model.optimizer import AveragedAdamW, TrainingState
from skts2vec.model.training import Trainer, TrainingConfig, initial_encoder
from skts2vec.model.views import build_batch, draw_crops, training_sections
from tests.helpers import assert_close, noise, small, waves
from tests.oracles import loop_loss

CONFIG = EncoderConfig(input_dims=2, hidden_dims=4, output_dims=6, depth=4)


def make_trainer(lengths, device="cpu", **settings):
    series = [noise(2, length, seed=i) for i, length in enumerate(lengths)]
    _, inputs = Scaling.fit(read_panel(series, "series", "channels_first"), None, False)
    encoder = initial_encoder(CONFIG, 0).to(device)
    return Trainer(
        encoder, TrainingState(0), inputs, Spans.whole(inputs.lengths), TrainingConfig(**settings)
    )


def gradients(trainer, batch):
    trainer.optimizer.grad.zero_()
    return trainer.accumulate_gradients(batch), trainer.optimizer.grad.clone()


@pytest.mark.parametrize("allowance", [0, 1000])
@pytest.mark.parametrize("lengths", [[14, 14, 14], [20, 5, 11, 1]])
@pytest.mark.parametrize(("seed", "rows_per_column"), [(0, 0), (1, 0), (1, 1000)])
def test_a_step_is_autograd_on_each_view_alone(
    monkeypatch, lengths, allowance, seed, rows_per_column
):
    monkeypatch.setattr(spans, "PADDING_ALLOWANCE", allowance)
    monkeypatch.setattr(layers, "ROWS_PER_COLUMN", rows_per_column)
    trainer, rng = make_trainer(lengths, dropout=0.3), np.random.default_rng(seed)
    crops = draw_crops(trainer.sections, 0, rng)
    batch = build_batch(trainer.source, crops, 0.0, rng, like=torch.ones(1))
    value, _ = gradients(trainer, batch)

    encoder, firsts, seconds = initial_encoder(CONFIG, 0), [], []
    masks = trainer._dropout_masks[batch.dropout_offsets]
    for column, i in enumerate(np.argsort(-crops.spans.lengths, kind="stable")):
        before, overlap, _ = crops.parts[:, i]
        x = torch.tensor(trainer.source.read(crops.spans[i : i + 1])).transpose(0, 1)
        firsts.append(encoder(x[:, : before + overlap])[0, before:] * masks[:overlap, 0, column])
        seconds.append(encoder(x[:, before:])[0, :overlap] * masks[:overlap, 1, column])
    expected = loop_loss(firsts, seconds, 0.5, 0)
    expected.backward()
    assert_close(value, expected.detach())
    for ours, plain in zip(
        trainer.optimizer.encoder.parameters(), encoder.parameters(), strict=True
    ):
        assert_close(ours.grad, 0 if plain.grad is None else plain.grad)


def test_the_optimiser_is_adamw_and_averages_all_iterates():
    plain = initial_encoder(CONFIG, 0)
    ours = AveragedAdamW(plain, TrainingState(0), longest=4, learning_rate=0.01)
    adamw, iterates = torch.optim.AdamW(plain.parameters(), lr=0.01), [copy.deepcopy(plain)]
    for step in range(4):
        for parameter in plain.parameters():  # dead taps get zeros, as in the authors' code
            parameter.grad = torch.zeros_like(parameter)
        plain(
            torch.tensor(noise(2, 4, 2, seed=step), dtype=torch.float32)
        ).square().sum().backward()
        for own, parameter in zip(ours.encoder.parameters(), plain.parameters(), strict=True):
            own.grad.copy_(parameter.grad)
        ours.step()
        adamw.step()
        iterates.append(copy.deepcopy(plain))
    for name, average in ours.snapshot()[0].to_arrays().items():
        assert_close(average, np.mean([e.to_arrays()[name] for e in iterates], 0), atol=1e-6)


def test_masks_and_dropout_have_their_rates():
    trainer = make_trainer([500] * 8, mask_probability=0.3, dropout=0.2)
    batch = trainer.next_batch()
    masks = trainer._dropout_masks[batch.dropout_offsets]
    assert batch.views[0].visible.mean() == pytest.approx(0.7, abs=0.04)
    assert (masks == 0).float().mean() == pytest.approx(0.2, abs=0.02)
    assert masks.max() == 1.25


def test_overlaps_are_uniform_and_crops_stay_inside():
    sections, rng = (
        Spans(np.arange(2), np.array([3, 0]), np.array([11, 3])),
        np.random.default_rng(0),
    )
    draws = [draw_crops(sections, 1, rng) for _ in range(2000)]
    counts = np.bincount([crops.parts[1, 0] for crops in draws])
    assert_close(counts / 2000, [0, 0, 0, 0, 0.2, 0.2, 0.2, 0.2, 0.2], atol=0.03)
    assert all(
        (c.spans.start >= sections.start).all() and (c.spans.stop <= sections.stop).all()
        for c in draws
    )


@given(st.lists(st.integers(1, 300), min_size=1, max_size=4), st.integers(2, 100))
def test_sections_cover_every_step_and_give_negatives(lengths, longest):
    sections = training_sections(Spans.whole(np.array(lengths)), longest, 8)
    covered = {
        (i, t)
        for i, a, b in zip(sections.series, sections.start, sections.stop, strict=True)
        for t in range(a, b)
    }
    assert covered == {(i, t) for i, n in enumerate(lengths) for t in range(n)}
    assert sections.lengths.max() <= longest
    assert len(sections) > 1 or sum(lengths) <= 2


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        shapes = [tuple(a.shape) for a in args if isinstance(a, torch.Tensor)]
        self.calls.append((str(function), shapes))
        return function(*args, **kwargs or {})


def test_a_bucket_gives_the_same_step_with_static_shapes():
    trainer, calls, parts = make_trainer([30, 17, 9]), {}, set()
    for seed in range(8):
        crops = draw_crops(trainer.sections, 0, np.random.default_rng(seed))
        exact, padded = (
            build_batch(trainer.source, crops, 0.5, np.random.default_rng(9), torch.ones(1), bucket)
            for bucket in (None, 30)
        )
        with trainer._workspace.scope():  # gives the workspace its size
            gradients(trainer, padded)
        with trainer._workspace.scope(), Recorder() as recorder:
            value, grad = gradients(trainer, padded)
        with trainer._workspace.scope():
            expected_value, expected_grad = gradients(trainer, exact)
        assert_close(value, expected_value)
        assert_close(grad, expected_grad)
        assert calls.setdefault(padded.views[0].layout.segments, recorder.calls) == recorder.calls
        parts.add(crops.parts.tobytes())
    assert len(calls) <= 2 < len(parts)


def test_a_step_reads_nothing_back_from_the_device():
    trainer = make_trainer([30, 17, 9], device="meta")  # whose tensors have no values to read
    assert [trainer.step().device.type for _ in range(2)] == ["meta", "meta"]


def test_training_lowers_the_loss():
    curve = small(max_iter=120, learning_rate=0.01).fit(waves()[0]).loss_curve_
    assert np.mean(curve[-20:]) < 0.9 * np.mean(curve[:20])


def test_a_short_series_trains_on_its_own_values():
    long = [noise(1, 200, seed=i) for i in range(3)]
    first, second = (
        small(scale=None).fit([*long, noise(1, 4, seed=s)]).loss_curve_ for s in (5, 6)
    )
    assert (np.abs(np.subtract(first, second)) > 1e-6).all()


def test_a_lone_series_has_instance_negatives():
    assert min(small(instance_weight=1.0).fit(noise(1, 100)).loss_curve_) > 0.5


def test_a_non_finite_loss_raises():
    with pytest.raises(FloatingPointError, match="learning_rate"):
        small(learning_rate=1e12, max_iter=10).fit(noise(8, 20))
