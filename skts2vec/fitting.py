"""One call of `TS2VecTransformer.fit`: its automatic settings, its loop and its result."""

from typing import TYPE_CHECKING, Any

from tqdm.auto import trange

from skts2vec.data.panel import Panel
from skts2vec.data.scaling import Scaling
from skts2vec.data.spans import Spans
from skts2vec.estimator_support import draw_seed
from skts2vec.limits import require_room_to_train
from skts2vec.model.devices import resolve_device
from skts2vec.model.encoder import EncoderConfig
from skts2vec.model.optimizer import TrainingState
from skts2vec.model.rich import fit_thresholds
from skts2vec.model.training import Trainer, TrainingConfig, initial_encoder
from skts2vec.model.views import training_sections

if TYPE_CHECKING:
    from skts2vec.transformer import TS2VecTransformer

# The paper's schedule.
FEW_STEPS, MANY_STEPS, MANY_VALUES = 200, 600, 100_000
MAX_SERIES_LENGTH = 3000
RECORDING_WINDOWS = 64, 1024


class FitRun:
    """Reads the estimator's parameters, and changes nothing on it."""

    def __init__(
        self, model: "TS2VecTransformer", panel: Panel, resumed: bool, columns: dict[str, Any]
    ) -> None:
        self.model, self.columns = model, columns
        device = resolve_device(model.device)
        n_inputs = panel.n_channels * (2 if model.differences else 1)
        config = EncoderConfig(
            n_inputs, int(model.hidden_dims), int(model.output_dims), int(model.depth)
        )
        if resumed:
            _require_same_model(model, config)
            self.scaling, self.inputs = model.scaling_, model.scaling_.trimmed(panel)
        else:
            self.scaling, self.inputs = Scaling.fit(panel, model.scale, bool(model.differences))
        if model.level == "timestamp":
            self.scaling.require_causal()
        if not self.inputs.lengths.any():
            raise ValueError("X has no observed value to train on: everything is NaN or empty.")

        batch_size = int(model.batch_size)
        self.sections = training_sections(
            Spans.whole(self.inputs.lengths), _max_length(model), batch_size
        )
        longest = int(self.sections.lengths.max())
        require_room_to_train(config, min(batch_size, len(self.sections)), longest)
        self.n_steps = _n_steps(model, int(self.inputs.lengths.sum()) * panel.n_channels)

        state = model.training_state_ if resumed else TrainingState(draw_seed(model.random_state))
        encoder = model.encoder_ if resumed else initial_encoder(config, state.seed)
        self.earlier_losses = model.loss_curve_ if resumed else []
        self.channel_names = model.channel_names_in_ if resumed else panel.channel_names
        settings = TrainingConfig(
            batch_size=batch_size,
            learning_rate=float(model.learning_rate),
            temporal_unit=int(model.temporal_unit),
            mask_probability=float(model.mask_probability),
            dropout=float(model.dropout),
            instance_weight=float(model.instance_weight),
        )
        self.trainer = Trainer(encoder.to(device), state, self.inputs, self.sections, settings)

    def train(self, X: Any, y: Any) -> dict[str, Any]:
        """Take the steps, unless a callback stops them, and give the fitted attributes."""
        task = {"estimator": self.model, "X": X, "y": y, "reconstruction_attributes": self.fitted}
        whole = self.model._init_callback_context(max_subtasks=self.n_steps)
        whole.call_on_fit_task_begin(**task)
        with trange(
            self.n_steps, desc="TS2Vec", unit="step", disable=not self.model.verbose
        ) as bar:
            for _ in bar:
                step = whole.subcontext(task_name="step").call_on_fit_task_begin(**task)
                loss = self.trainer.step()
                if self.model.verbose:
                    bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
                if step.call_on_fit_task_end(**task):
                    break
        fitted = self.fitted()
        whole.call_on_fit_task_end(**task | {"reconstruction_attributes": fitted})
        return fitted

    def fitted(self) -> dict[str, Any]:
        encoder, state, losses = self.trainer.result()
        rich = self.model.pooling == "rich" and self.model.level == "series"
        return self.columns | {
            "encoder_": encoder,
            "scaling_": self.scaling,
            "thresholds_": fit_thresholds(encoder, self.inputs, state.seed) if rich else None,
            "training_state_": state,
            "loss_curve_": self.earlier_losses + losses,
            "channel_names_in_": self.channel_names,
        }


def _n_steps(model: "TS2VecTransformer", n_values: int) -> int:
    if model.max_iter != "auto":
        return int(model.max_iter)
    return MANY_STEPS if model.level == "series" and n_values > MANY_VALUES else FEW_STEPS


def _max_length(model: "TS2VecTransformer") -> int:
    if model.max_train_length != "auto":
        return int(model.max_train_length)
    if model.level == "series":
        return MAX_SERIES_LENGTH
    shortest, longest = RECORDING_WINDOWS
    return min(max(shortest, 2 ** int(model.context).bit_length()), longest)


def _require_same_model(model: "TS2VecTransformer", config: EncoderConfig) -> None:
    fitted = model.encoder_.config, model.scaling_.by, model.scaling_.differences
    if fitted != (config, model.scale, model.differences):
        raise ValueError(
            "warm_start cannot change output_dims, hidden_dims, depth, scale or differences. "
            "Set them back, or pass warm_start=False to start afresh."
        )
