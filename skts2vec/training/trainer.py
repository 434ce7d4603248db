"""The training step, and the schedule that feeds it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from skts2vec.data.records import record
from skts2vec.data.spans import Source, Spans
from skts2vec.model.devices import full_precision, on_device, work_factor
from skts2vec.model.layers import RowEncoder
from skts2vec.model.network import EncoderConfig
from skts2vec.model.optimizer import AveragedAdamW, Checkpoint
from skts2vec.model.weights import Weights
from skts2vec.model.workspace import Workspace
from skts2vec.training.batches import DROPOUT_POOL, Batch, build_batch, draw_crops
from skts2vec.training.contrast import strip_floats
from skts2vec.training.objectives import Objective
from skts2vec.training.passes import Passes, TorchPasses

# Reading a loss makes the host wait for a GPU, so it is done this rarely.
STEPS_BETWEEN_CHECKS = 50

# Every draw is keyed by (seed, purpose, number), so the seed and the step count are the
# whole random state.
WEIGHTS, DROPOUT, EPOCH, STEP = range(4)


@dataclass(frozen=True)
class StepSettings:
    batch_size: int = 8
    temporal_unit: int = 0
    mask_probability: float = 0.5
    dropout: float = 0.1


@record("progress")
class Progress:
    """How far training has come."""

    seed: int
    losses: np.ndarray  # one for each step so far
    longest: int = 0  # the longest section trained on
    adapts: bool = False  # whether it began with trained weights
    checkpoint: Checkpoint | None = None  # with none, a warm start takes a new optimiser


def random_weights(config: EncoderConfig, seed: int) -> Weights:
    return Weights.random(config, np.random.default_rng([seed, WEIGHTS]))


def workspace_size(
    config: EncoderConfig, batch_size: int, length: int, device: torch.device
) -> int:
    """Count the floats that the largest step holds: both views at full length."""
    tape = (4 * config.depth + 2) * config.hidden_dims + 4 * config.output_dims
    pyramid_and_gradient = 4 * config.output_dims
    strips = strip_floats(batch_size, 2 * length, work_factor(device))
    return 2 * batch_size * (length + 1) * (tape + pyramid_and_gradient) + strips


class Trainer:
    """Descends the sum of `objectives` on `sections` of `source`. It changes none of its inputs."""

    def __init__(
        self,
        weights: Weights,
        progress: Progress,
        source: Source,
        sections: Spans,
        settings: StepSettings,
        objectives: Sequence[Objective],
        device: torch.device,
    ) -> None:
        self.source, self.sections, self.settings = source, sections, settings
        self.objectives, self.device, self.began = objectives, device, progress
        self.optimizer = AveragedAdamW(weights.tensor(device), progress.checkpoint)
        self.encoder = RowEncoder(weights.config, self.optimizer.weights)
        self.passes = _choose_passes(self.encoder, RowEncoder(weights.config, self.optimizer.grad))
        self._losses: list[float] = progress.losses.tolist()
        self._unread_losses: list[Tensor] = []
        self._epoch, self._order = -1, np.arange(0)

        # A row's dropout mask is a random window of one pool of draws: one random number
        # a row, in place of one an element.
        width = weights.config.output_dims
        kept = self._rng(DROPOUT).random(DROPOUT_POOL + width) >= settings.dropout
        pool = on_device(kept / (1 - settings.dropout), like=self.optimizer.weights)
        self.dropout_masks = pool.unfold(0, width, 1)
        self._batch_size, self._longest = (
            min(settings.batch_size, len(sections)),
            int(sections.lengths.max()),
        )
        self._workspace = Workspace(
            pool, workspace_size(weights.config, self._batch_size, self._longest, device)
        )

    def step(self, learning_rate: float) -> Tensor:
        """Take one optimiser step and give its loss."""
        loss = self.accumulate_gradients(self.next_batch())
        self.optimizer.step(learning_rate)
        self._unread_losses.append(loss)
        if len(self._unread_losses) == STEPS_BETWEEN_CHECKS:
            self._read_losses()
        return loss

    def result(self) -> tuple[Weights, Progress]:
        """Give the averaged weights, and what training needs to go on from them."""
        self._read_losses()
        average, checkpoint = self.optimizer.snapshot()
        _check_finite(average)
        longest, losses = max(self._longest, self.began.longest), np.array(self._losses)
        progress = Progress(self.began.seed, losses, longest, self.began.adapts, checkpoint)
        return Weights(self.encoder.config, average), progress

    def next_batch(self) -> Batch:
        step, size = len(self._losses) + len(self._unread_losses), self._batch_size
        epoch, turn = divmod(step, len(self.sections) // size)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = self._rng(EPOCH, epoch).permutation(len(self.sections))
        sections = self.sections[self._order[turn * size : (turn + 1) * size]]
        rng = self._rng(STEP, step)
        crops = draw_crops(sections, self.settings.temporal_unit, rng)
        return build_batch(self.source, crops, self.settings.mask_probability, rng, self.encoder)

    def accumulate_gradients(self, batch: Batch) -> Tensor:
        """Run forward and backward. Nothing here reads a value back from the device."""
        with torch.inference_mode(), full_precision(self.device), self._workspace.scope():
            return self._accumulate(batch)

    def _accumulate(self, batch: Batch) -> Tensor:
        encoder, pyramid, workspace = self.encoder, batch.pyramid, self._workspace
        z = workspace.take(*pyramid.weights.shape, encoder.config.output_dims)
        self._fill_dropout_masks(z, batch)

        passes = []
        for views, (series, length) in zip(batch.views, pyramid.groups, strict=True):
            output, backward = self.passes.forward(views, workspace)
            part, output = (slice(length), slice(None), series), output.transpose(0, 1)
            z[part].mul_(output)
            passes.append((part, output, backward))

        (loss, grad), *others = (objective(z, batch, workspace) for objective in self.objectives)
        for other_loss, other_grad in others:
            loss, grad = loss + other_loss, grad.add_(other_grad)
        self._fill_dropout_masks(z, batch)
        for part, output, backward in passes:
            torch.mul(grad[part], z[part], out=output)  # which now holds its own gradient
            backward()
        return loss

    def _fill_dropout_masks(self, out: Tensor, batch: Batch) -> None:
        offsets = batch.dropout_offsets.flatten()
        torch.index_select(self.dropout_masks, 0, offsets, out=out.flatten(0, 2)[: len(offsets)])

    def _rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self.began.seed, *key])

    def _read_losses(self) -> None:
        if self._unread_losses:
            losses = torch.stack(self._unread_losses).tolist()
            _check_finite(losses)
            self._losses += losses
            self._unread_losses.clear()


def _choose_passes(encoder: RowEncoder, gradients: RowEncoder) -> Passes:
    if encoder.flat.is_cpu:
        from skts2vec.training.fused_passes import FusedPasses  # Numba takes a while to import

        if FusedPasses.suits(encoder.config):
            return FusedPasses(encoder, gradients)
    return TorchPasses(encoder, gradients)


def _check_finite(values: np.ndarray | list[float]) -> None:
    if not np.isfinite(values).all():
        raise FloatingPointError(
            "Training diverged: the loss or the weights are not finite. Lower learning_rate, "
            "or standardise the input with scale='channel'."
        )
