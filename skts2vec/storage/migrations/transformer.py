"""The transformer of 0.1.0, from a format 1 file or a pickle, and its stream."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from skts2vec.core.feed import Feed
from skts2vec.core.fitted import FittedModel, Options
from skts2vec.core.limits import require_within_limits
from skts2vec.data.inputs import Preparation
from skts2vec.data.schema import Schema
from skts2vec.data.stages import Differences, OwnScale, Stage, Standardize
from skts2vec.data.times import to_instants, zone_name
from skts2vec.inference.rich import RichPooling
from skts2vec.model.network import EncoderConfig
from skts2vec.model.optimizer import Checkpoint
from skts2vec.model.weights import Weights, centre_first, count_parameters, slots
from skts2vec.storage.state import random_state_from
from skts2vec.training.trainer import Progress

NEW_PARAMETERS: dict[str, Any] = {"init": "random", "standardize": False, "multiview": False}


def from_format_1(file: dict[str, Any]) -> dict[str, Any]:
    """Rebuild the attributes that a pickle would hold, and migrate those."""
    arrays, state = file["arrays"], dict(file["params"])
    if isinstance(state["random_state"], dict):
        state["random_state"] = random_state_from(state["random_state"])
    weights = {name.removeprefix("encoder."): array for name, array in arrays.items()}
    state |= {
        "encoder_": SimpleNamespace(config=file["encoder"], arrays=weights),
        "scaling_": SimpleNamespace(**file["scaling"], mean=arrays["mean"], std=arrays["std"]),
        "thresholds_": arrays.get("thresholds"),
        "training_state_": SimpleNamespace(**file["training"], buffers=arrays.get("optimizer")),
        "loss_curve_": arrays["loss_curve"],
        "channel_names_in_": file["channel_names"],
    }
    if file["n_features_in"] is not None:
        state["n_features_in_"] = file["n_features_in"]
    if file["feature_names_in"] is not None:
        state["feature_names_in_"] = np.array(file["feature_names_in"], object)
    if file["output"] is not None:
        state["_sklearn_output_config"] = {"transform": file["output"]}
    return from_pickle(state)


def from_pickle(state: dict[str, Any]) -> dict[str, Any]:
    state = NEW_PARAMETERS | state
    if "encoder_" not in state:
        return state
    options = Options(
        state["pooling"], int(state["context"]), False, state["layout"], state["device"]
    )
    old = state.pop("encoder_"), state.pop("scaling_"), state.pop("channel_names_in_")
    model = _model(*old, options, state.pop("thresholds_"))
    training, losses = state.pop("training_state_"), np.array(state.pop("loss_curve_"), float)
    checkpoint = None
    if training.buffers is not None:
        checkpoint = Checkpoint(
            training.n_steps, _reordered(training.buffers, model.weights.config)
        )
    progress = Progress(training.seed, losses, training.longest, False, checkpoint)
    return state | {"model_": model, "progress_": progress, "_fitted_params_": _bound(*old[:2])}


def from_featurizer(old: Any) -> FittedModel:
    options = Options(context=old.context, layout=old.layout, device=old.device)
    return _model(old.encoder, old.scaling, old.channel_names, options)


def stream_from_pickle(state: dict[str, Any]) -> dict[str, Any]:
    history = state["_history"]
    model = from_featurizer(history.featurizer)
    return {"_model": model, "_feed": feed_from_pickle(history)}


def feed_from_pickle(history: Any) -> Feed:
    feed, last = Feed(history.length, history.values), history.last_time
    if last is None:
        return feed
    return replace(feed, last_time=to_instants(last), zoned=zone_name(last) is not None)


def _model(
    encoder: Any, scaling: Any, names: Any, options: Options, thresholds: np.ndarray | None = None
) -> FittedModel:
    require_within_limits(**encoder.config)
    config, arrays = EncoderConfig(**encoder.config, dims_partial_steps=False), encoder.arrays
    layers = {}
    for name, slot in slots(config).items():
        taps = ("past", "weight", "future") if slot.shape[0] == 3 else ("weight",)
        layers[name] = np.stack([arrays[f"{name}.{tap}"] for tap in taps]), arrays[f"{name}.bias"]

    if {scaling.mean.shape, scaling.std.shape} != {(config.input_dims,)}:
        raise ValueError(f"the scaling does not have {config.input_dims} inputs")
    stages: tuple[Stage, ...] = (Differences(),) if scaling.differences else ()
    if scaling.by == "series":
        stages += (OwnScale(np.ones(config.input_dims, bool), scaling.differences),)
    else:
        stages += (Standardize(np.array(scaling.mean), np.array(scaling.std)),)
    schema = Schema(config.input_dims // (1 + scaling.differences), names and tuple(names))
    rich = None
    if thresholds is not None:
        rich = RichPooling(np.array(thresholds)[:, None], tuple(config.block_widths))
    preparation = Preparation(stages, config.input_dims)
    return FittedModel(Weights.from_layers(config, layers), schema, preparation, options, rich)


def _bound(encoder: Any, scaling: Any) -> dict[str, Any]:
    """Give the parameters as they were in `fit`, whatever `set_params` did later."""
    sizes = {name: encoder.config[name] for name in ("hidden_dims", "output_dims", "depth")}
    return sizes | {"scale": scaling.by, "differences": scaling.differences, "multiview": False}


def _reordered(buffers: np.ndarray, config: EncoderConfig) -> np.ndarray:
    """The optimiser held centre taps and biases first, and then the side taps."""
    places = np.arange(count_parameters(config))
    layers = [list(centre_first(*slot.views(places))) for slot in slots(config).values()]
    parts = [part for own in layers for part in own[:2]] + [
        part for own in layers for part in own[2:]
    ]
    if buffers.shape != (3, len(places)):
        raise ValueError(f"the optimiser's state has shape {buffers.shape}")
    reordered = np.empty(buffers.shape, np.float32)
    reordered[:, np.concatenate([part.ravel() for part in parts])] = buffers
    return reordered
