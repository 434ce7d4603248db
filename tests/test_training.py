import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from skts2vec.core.fitting import Settings, Sizes, fit_model
from skts2vec.data.containers import read_panel
from skts2vec.data.inputs import Preparation
from skts2vec.data.schema import Schema
from skts2vec.data.spans import Spans
from skts2vec.model import layers
from skts2vec.model.network import EncoderConfig
from skts2vec.model.optimizer import AveragedAdamW
from skts2vec.model.weights import plain_encoder
from skts2vec.training import batches, fused_passes
from skts2vec.training.batches import build_batch, draw_crops, training_sections
from skts2vec.training.objectives import Autograd, Contrastive
from skts2vec.training.passes import TorchPasses
from skts2vec.training.trainer import Progress, StepSettings, Trainer, random_weights
from tests.helpers import assert_close, noise, small, waves
from tests.oracles import loop_loss

CONFIG = EncoderConfig(input_dims=2, hidden_dims=4, output_dims=6, depth=4)
FUSED, SHALLOW = EncoderConfig(2, 64, 128, 5), EncoderConfig(2, 64, 64, 1)  # these suit the kernels


def make_trainer(lengths, objectives=(Contrastive(),), config=CONFIG, **settings):  # noqa: B008
    series = [noise(2, length, seed=i) for i, length in enumerate(lengths)]
    series[0][0, 3:6] = np.nan
    inputs = Preparation((), 2).trimmed(read_panel(series, "series", "channels_first"))
    start = random_weights(config, 0), Progress(0, np.empty(0))
    data = inputs, Spans.whole(inputs.lengths)
    return Trainer(*start, *data, StepSettings(**settings), objectives, torch.device("cpu"))


@pytest.mark.parametrize("mask_probability", [0, 0.5])
@pytest.mark.parametrize("allowance", [0, 1000])
@pytest.mark.parametrize("lengths", [[14, 14, 14], [20, 5, 11, 1]])
@pytest.mark.parametrize(
    ("seed", "rows_per_column", "config"),
    [
        (0, 0, CONFIG),
        (1, 0, CONFIG),
        (1, 1000, CONFIG),
        (0, 0, FUSED),
        (1, 0, FUSED),
        (2, 0, SHALLOW),
    ],
)
def test_a_step_is_autograd_on_the_plain_model(
    monkeypatch, lengths, allowance, seed, rows_per_column, config, mask_probability
):
    monkeypatch.setattr(batches, "PADDING_ALLOWANCE", allowance)
    monkeypatch.setattr(layers, "ROWS_PER_COLUMN", rows_per_column)
    monkeypatch.setattr(fused_passes, "PAYING_WIDTH", 0)
    trainer = make_trainer(lengths, config=config, dropout=0.3)
    assert isinstance(trainer.passes, TorchPasses) == (config is CONFIG)
    crops = draw_crops(trainer.sections, 0, np.random.default_rng(seed))
    rng = np.random.default_rng(9)
    batch = build_batch(trainer.source, crops, mask_probability, rng, trainer.encoder)
    value = trainer.accumulate_gradients(batch)

    expected_grad = torch.zeros_like(trainer.optimizer.grad)
    encoder = plain_encoder(config, random_weights(config, 0).tensor(), expected_grad)
    shape = 2, crops.spans.lengths.max(), len(lengths)
    hidden = np.random.default_rng(9).random(shape) < mask_probability
    masks, firsts, seconds = trainer.dropout_masks[batch.dropout_offsets], [], []
    for column, i in enumerate(batch.series):
        before, overlap, _ = crops.parts[:, i]
        x = trainer.source.read(crops.spans[i : i + 1])[:, 0]
        one, two = torch.tensor(np.where(hidden[:, : len(x), i, None], np.nan, x))[:, None]
        firsts.append(encoder(one[:, : before + overlap])[0, before:] * masks[:overlap, 0, column])
        seconds.append(encoder(two[:, before:])[0, :overlap] * masks[:overlap, 1, column])
    expected = loop_loss(firsts, seconds, 0.5, 0)
    expected.backward()
    assert_close(value, expected.detach())
    assert_close(trainer.optimizer.grad, expected_grad)
    assert expected_grad.abs().max() > 0.01


def test_a_new_loss_term_takes_ten_lines():
    X, y = waves()
    signs = torch.tensor(2.0 * y - 1)

    def first_feature_tells_the_class(z, batch):
        return (z[..., 0].mean((0, 1)) - signs[batch.series]).square().mean()

    objectives = Contrastive(), Autograd(first_feature_tells_the_class)
    settings = Settings(objectives=objectives, max_iter=150, learning_rate=0.01)
    schema, panel = Schema.learn(X, None, "series", "auto")
    model = fit_model(schema, panel, settings, Sizes(8, 12, 2)).model
    features = model.encode(panel, [(0, 0)], causal=False, mask_last=False, padded=True)
    assert (np.sign(features[..., 0].mean(1)) == 2 * y - 1).all()


def test_the_gradients_of_several_objectives_add_up():
    shrink, found = Autograd(lambda z, batch: z.square().mean()), []
    for objectives in (Contrastive(),), (shrink,), (Contrastive(), shrink):
        trainer = make_trainer([14, 14], objectives)
        trainer.accumulate_gradients(trainer.next_batch())
        found.append(trainer.optimizer.grad)
    assert_close(found[0] + found[1], found[2])


def test_the_optimiser_is_adamw_and_averages_all_iterates():
    plain = torch.tensor(noise(50), dtype=torch.float32, requires_grad=True)
    ours = AveragedAdamW(plain.detach())
    adamw, iterates = torch.optim.AdamW([plain], lr=0.01), [plain.detach().clone()]
    for step in range(4):
        plain.grad = torch.tensor(noise(50, seed=step + 1), dtype=torch.float32)
        ours.grad.copy_(plain.grad)
        ours.step(0.01)
        adamw.step()
        iterates.append(plain.detach().clone())
    assert_close(ours.snapshot()[0], torch.stack(iterates).mean(0), atol=1e-6)


def test_masks_and_dropout_have_their_rates():
    trainer = make_trainer([500] * 8, mask_probability=0.3, dropout=0.2)
    batch = trainer.next_batch()
    masks = trainer.dropout_masks[batch.dropout_offsets]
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


def test_training_makes_a_held_out_task_more_accurate():
    def task(seed):
        rng, y = np.random.default_rng(seed), np.arange(200) % 4
        phase = np.arange(64) * (0.25 + 0.15 * y[:, None]) + rng.uniform(0, 6, (200, 1))
        return np.sin(phase) + 0.7 * rng.normal(size=phase.shape), y

    def accuracy(steps):
        features = small(output_dims=32, hidden_dims=16, max_iter=steps, learning_rate=0.01)
        pipeline = make_pipeline(features.set_params(standardize=True), RidgeClassifier())
        return pipeline.fit(*task(0)).score(*task(1))

    assert accuracy(200) > accuracy(0) + 0.1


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
