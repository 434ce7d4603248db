"""The training step, and the schedule that feeds it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from skts2vec.data.spans import Source, Spans
from skts2vec.model.contrast import strip_floats
from skts2vec.model.encoder import Encoder, EncoderConfig
from skts2vec.model.layers import Tape
from skts2vec.model.loss import HierarchicalLoss
from skts2vec.model.optimizer import AveragedAdamW, TrainingState
from skts2vec.model.views import (
    BUCKETS_PER_LENGTH,
    DROPOUT_POOL,
    Batch,
    build_batch,
    draw_crops,
)
from skts2vec.model.workspace import Workspace

# Reading a loss makes the host wait for a GPU, so it is done this rarely.
STEPS_BETWEEN_CHECKS = 50

# Every draw is keyed by (seed, purpose, number), so the seed and the step count are the
# whole random state.
WEIGHTS, DROPOUT, EPOCH, STEP = range(4)


@dataclass(frozen=True)
class TrainingConfig:
    batch_size: int = 8
    learning_rate: float = 1e-3
    temporal_unit: int = 0
    mask_probability: float = 0.5
    dropout: float = 0.1
    instance_weight: float = 0.5


def initial_encoder(config: EncoderConfig, seed: int) -> Encoder:
    return Encoder.initial(config, np.random.default_rng([seed, WEIGHTS]))


def workspace_size(config: EncoderConfig, batch_size: int, length: int) -> int:
    """Count the floats that the largest step holds: both views at full length."""
    tape = (4 * config.depth + 1) * config.hidden_dims + 3 * config.output_dims
    pyramid_and_gradient = 4 * config.output_dims
    strips = strip_floats(batch_size, 2 * length)
    return 2 * batch_size * length * (tape + pyramid_and_gradient) + strips


class Trainer:
    """Trains on `sections` of `source`, leaving the given encoder and state untouched."""

    def __init__(
        self,
        encoder: Encoder,
        state: TrainingState,
        source: Source,
        sections: Spans,
        config: TrainingConfig,
    ) -> None:
        self.source, self.sections, self.config = source, sections, config
        self.seed, self.device = state.seed, encoder.device
        longest = int(sections.lengths.max())
        # A CPU pays for every padded row; an accelerator pays for every new shape.
        self.bucket = None if self.device.type == "cpu" else -(-longest // BUCKETS_PER_LENGTH)
        self.optimizer = AveragedAdamW(encoder, state, longest, config.learning_rate)
        self.losses: list[float] = []
        self._unread_losses: list[Tensor] = []
        self._epoch, self._order = -1, np.arange(0)

        # A row's dropout mask is a random window of one pool of draws: one random number
        # a row, in place of one an element.
        width = encoder.config.output_dims
        kept = self._rng(DROPOUT).random(DROPOUT_POOL + width) >= config.dropout
        pool = torch.from_numpy(kept / (1 - config.dropout)).to(encoder.projection.weight.dtype)
        self._dropout_masks = pool.to(self.device).unfold(0, width, 1)
        size = workspace_size(encoder.config, min(config.batch_size, len(sections)), longest)
        self._workspace = Workspace(self._dropout_masks, size)
        self._loss = HierarchicalLoss(config.instance_weight, config.temporal_unit, self._workspace)

    def step(self) -> Tensor:
        """Take one optimiser step and give its loss."""
        with self._workspace.scope():
            loss = self.accumulate_gradients(self.next_batch())
        self.optimizer.step()
        self._unread_losses.append(loss)
        if len(self._unread_losses) == STEPS_BETWEEN_CHECKS:
            self._read_losses()
        return loss

    def result(self) -> tuple[Encoder, TrainingState, list[float]]:
        """Give the averaged encoder, the state and the losses so far."""
        self._read_losses()
        _check_finite(self.optimizer.average)
        return *self.optimizer.snapshot(), list(self.losses)

    def next_batch(self) -> Batch:
        step, size = self.optimizer.n_steps, min(self.config.batch_size, len(self.sections))
        epoch, turn = divmod(step, len(self.sections) // size)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = self._rng(EPOCH, epoch).permutation(len(self.sections))
        sections = self.sections[self._order[turn * size : (turn + 1) * size]]
        rng = self._rng(STEP, step)
        crops = draw_crops(sections, self.config.temporal_unit, rng)
        return build_batch(
            self.source, crops, self.config.mask_probability, rng, self._dropout_masks, self.bucket
        )

    @torch.inference_mode()
    def accumulate_gradients(self, batch: Batch) -> Tensor:
        """Run forward and backward. Nothing here reads a value back from the device."""
        encoder, pyramid, workspace = self.optimizer.encoder, batch.pyramid, self._workspace
        z = workspace.take(*pyramid.weights.shape, encoder.config.output_dims)
        self._fill_dropout_masks(z, batch)

        passes = []
        for views, (series, length) in zip(batch.views, pyramid.groups, strict=True):
            tape = Tape(workspace)
            rows = encoder.encode_rows(
                encoder.embed(views.values, views.visible), views.layout, tape
            )
            part = slice(length), slice(None), series
            output = rows.view(2, length, -1, z.shape[-1]).transpose(0, 1)  # as z[part]
            z[part].mul_(output)
            passes.append((views, tape, part, rows, output))

        loss, grad = self._loss(z, pyramid)
        self._fill_dropout_masks(z, batch)
        for views, tape, part, rows, output in passes:
            torch.mul(grad[part], z[part], out=output)  # so `rows` now holds its own gradient
            encoder.backward(views.values, views.visible, views.layout, tape, rows)
        return loss

    def _fill_dropout_masks(self, out: Tensor, batch: Batch) -> None:
        offsets = batch.dropout_offsets.flatten()
        torch.index_select(self._dropout_masks, 0, offsets, out=out.flatten(0, 2)[: len(offsets)])

    def _rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *key])

    def _read_losses(self) -> None:
        if self._unread_losses:
            losses = torch.stack(self._unread_losses)
            _check_finite(losses)
            self.losses += losses.tolist()
            self._unread_losses.clear()


def _check_finite(values: Tensor) -> None:
    if not values.isfinite().all():
        raise FloatingPointError(
            "Training diverged: the loss or the weights are not finite. Lower learning_rate, "
            "or standardise the input with scale='channel'."
        )
