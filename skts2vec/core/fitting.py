"""From a panel to a fitted model. No estimator is needed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from skts2vec.core.fitted import FittedModel, Options
from skts2vec.core.levels import LEVELS, Level
from skts2vec.core.limits import require_room_to_train
from skts2vec.data.inputs import Inputs, Preparation, training_survey
from skts2vec.data.panel import Panel
from skts2vec.data.schema import Schema
from skts2vec.data.spans import Spans
from skts2vec.data.survey import Survey
from skts2vec.data.views import choose_views
from skts2vec.inference.lanes import lane_share
from skts2vec.inference.linear_path import LinearPath
from skts2vec.model.devices import resolve_device
from skts2vec.model.network import EncoderConfig
from skts2vec.model.weights import Weights
from skts2vec.training.batches import training_sections
from skts2vec.training.objectives import Contrastive, Objective
from skts2vec.training.trainer import Progress, StepSettings, Trainer, random_weights

PAPER_RATE = 1e-3
# Trained weights are adapted gently: a step for so many values, within bounds.
ADAPTING_RATE, ADAPTING_LENGTH = 2e-5, 128
ADAPTING_STEPS, VALUES_A_STEP = (4, 100), 10_000


@dataclass(frozen=True)
class Settings:
    """None is automatic: the paper's from random weights, and brief from trained ones."""

    level: Level = LEVELS["series"]
    options: Options = field(default_factory=Options)
    scale: str | None = "channel"
    differences: bool | None = None
    multiview: bool = False
    max_iter: int | None = None
    max_train_length: int | None = None
    learning_rate: float | None = None
    step: StepSettings = field(default_factory=StepSettings)
    objectives: tuple[Objective, ...] = (Contrastive(),)
    keeps_checkpoint: bool = False  # after adapting; training from random weights always does
    verbose: bool = False


class Fit(NamedTuple):
    model: FittedModel
    progress: Progress


class Sizes(NamedTuple):
    hidden_dims: int
    output_dims: int
    depth: int


@dataclass(frozen=True)
class Trained:
    """Weights to start from, and whether they take differences."""

    weights: Weights
    differences: bool
    channel_names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, model: FittedModel) -> "Trained":
        return cls(model.weights, model.preparation.differences, model.schema.channel_names)

    @property
    def n_columns(self) -> int:
        return self.weights.config.input_dims // (1 + self.differences)


Start = Sizes | Trained | Fit  # random weights, trained ones, or a fit to go on with
# Given the number of steps and a way to see the fit so far, yields once before each step.
Schedule = Callable[[int, Callable[[], Fit]], Iterable[object]]


def fit_model(
    schema: Schema,
    panel: Panel,
    settings: Settings,
    start: Start,
    seed: int = 0,
    schedule: Schedule = lambda n_steps, _: range(n_steps),
) -> Fit:
    survey = training_survey(panel)
    model, progress = _begin(schema, panel, survey, settings, start, seed)
    inputs, order = model.preparation.trimmed(panel, survey), survey.order
    # The paper draws series as they come. Adapting does not depend on their order.
    source = inputs[order] if progress.adapts else inputs
    n_steps, length, rate = _plan(settings, source, progress.adapts)
    # `encode` pools up to the length that the paper's schedule would have trained on.
    paper_sections = _sections(inputs, _plan(settings, inputs, adapts=False)[1], settings)
    progress = replace(progress, longest=max(progress.longest, int(paper_sections.lengths.max())))
    trainer = _trainer(Fit(model, progress), source, length, settings) if n_steps else None

    def result() -> Fit:
        weights, reached = (model.weights, progress) if trainer is None else trainer.result()
        if reached.adapts and not settings.keeps_checkpoint:
            reached = replace(reached, checkpoint=None)
        trained = replace(model, weights=weights)
        return Fit(settings.level.calibrate(trained, inputs[order]), reached)

    with tqdm(total=n_steps, desc="TS2Vec", unit="step", disable=not settings.verbose) as bar:
        for _ in schedule(n_steps, result):
            assert trainer is not None
            loss = trainer.step(rate)
            if settings.verbose:
                bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update()
    return result()


def _sections(inputs: Inputs, length: int, settings: Settings) -> Spans:
    return training_sections(Spans.whole(inputs.lengths), length, settings.step.batch_size)


def _trainer(start: Fit, inputs: Inputs, length: int, settings: Settings) -> Trainer:
    weights, sections = start.model.weights, _sections(inputs, length, settings)
    device, step = resolve_device(settings.options.device), settings.step
    batch_size = min(step.batch_size, len(sections))
    require_room_to_train(weights.config, batch_size, int(sections.lengths.max()), device)
    return Trainer(weights, start.progress, inputs, sections, step, settings.objectives, device)


def _begin(
    schema: Schema, panel: Panel, survey: Survey, settings: Settings, start: Start, seed: int
) -> Fit:
    """Give the model before training."""
    if isinstance(start, Fit):
        model = replace(start.model, options=settings.options, rich=None, scalers={})
        return Fit(model, start.progress)
    adapts = isinstance(start, Trained)
    differences = settings.differences
    if differences is None:
        differences = isinstance(start, Trained) and start.differences
    views = choose_views(
        panel.n_channels, settings.multiview, isinstance(start, Trained) and start.n_columns == 1
    )
    preparation = Preparation.fit(
        panel, survey, settings.scale, differences, settings.level.causal, views
    )
    if isinstance(start, Trained):
        weights = _suited(start, panel, views.n_columns, differences)
    else:
        config = EncoderConfig(preparation.n_inputs, *start)
        require_room_to_train(config, 1, 1, resolve_device("cpu"))
        weights = random_weights(config, seed)
    model = FittedModel(weights, schema, preparation, settings.options)
    if adapts and settings.level.causal:
        lane_width, compressed = lane_share(model.width, model.n_lanes), settings.scale == "channel"
        model = replace(
            model, linear_path=LinearPath.suited_to(lane_width, model.context, compressed)
        )
    return Fit(model, Progress(seed, np.empty(0), adapts=adapts))


def _plan(settings: Settings, inputs: Inputs, adapts: bool) -> tuple[int, int, float]:
    """Give the number of steps, the longest section and the learning rate."""
    n_values = int(inputs.lengths.sum()) * inputs.panel.n_channels
    if adapts:
        n_steps = int(np.clip(n_values // VALUES_A_STEP, *ADAPTING_STEPS))
        length, rate = ADAPTING_LENGTH, ADAPTING_RATE
    else:
        n_steps = settings.level.paper_steps(n_values)
        length, rate = settings.level.section_length(settings.options.context), PAPER_RATE
    n_steps = n_steps if settings.max_iter is None else settings.max_iter
    return n_steps, settings.max_train_length or length, settings.learning_rate or rate


def _suited(start: Trained, panel: Panel, n_columns: int, differences: bool) -> Weights:
    """Copy trained weights, with or without an input for differences."""
    if start.n_columns not in (1, n_columns):
        raise ValueError(
            f"The model to start from takes {start.n_columns} channels, but X has {n_columns}. "
            "Only a model of one channel, or one that began with the shipped encoder, takes any."
        )
    if start.n_columns > 1:
        Schema(panel.n_channels, start.channel_names).check_channels(panel, "auto")
    config = replace(start.weights.config, input_dims=start.n_columns * (1 + differences))
    layers = start.weights.layers()
    taps, bias = layers["projection"]
    taps = np.pad(taps, ((0, 0), (0, start.n_columns), (0, 0)))[:, : config.input_dims]
    return Weights.from_layers(config, layers | {"projection": (taps, bias)})
