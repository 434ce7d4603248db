"""Rebuild the forecaster's shipped weights: `python -m pretraining.train_forecaster`."""

import argparse
import time

import numpy as np
import safetensors.numpy
import torch

from pretraining.business import draw_calendar, draw_series, hide_history
from skts2vec.forecasting.features import describe
from skts2vec.forecasting.network import FILE, LAYERS
from skts2vec.forecasting.training import BATCH_SIZE, Examples, Training
from skts2vec.storage.files import write_atomically

LEARNING_RATE, WARM_UP_STEPS, AVERAGED_STEPS = 2e-3, 200, 500
SERIES_A_CALENDAR, CALENDARS_A_ROUND, PASSES = 128, 256, 2
ORIGINS, STEPS_A_WINDOW = 2, 6


def draw_examples(rng: np.random.Generator) -> Examples:
    seasons, history, horizon = draw_calendar(rng)
    stride = history // 5 + 1
    series = draw_series(rng, SERIES_A_CALENDAR, seasons, history + horizon + ORIGINS * stride)
    cuts = np.concatenate([series[:, n * stride :][:, : history + horizon] for n in range(ORIGINS)])
    steps = 1 + (horizon * rng.random((len(cuts), STEPS_A_WINDOW)) ** 1.7).astype(int)
    features = describe(hide_history(rng, cuts[:, :history], seasons), seasons, steps)
    return Examples.of(features, np.take_along_axis(cuts, history - 1 + steps, 1))


def random_weights(rng: np.random.Generator) -> np.ndarray:
    layers = [
        rng.uniform(-1, 1, (n_in + 1, n_out)) * (0.1 if name == "output" else 1) / np.sqrt(n_in)
        for name, (n_in, n_out) in LAYERS.items()
    ]
    return np.concatenate([layer.ravel() for layer in layers], dtype=np.float32)


def pretrain(n_steps: int, seed: int = 0) -> np.ndarray:
    rng, started = np.random.default_rng(seed), time.process_time()
    training = Training(random_weights(rng), AVERAGED_STEPS, torch.device("cpu"))
    while (done := training.optimizer.n_steps) < n_steps:
        n_calendars = min(CALENDARS_A_ROUND, n_steps - done)
        examples = Examples.joined(draw_examples(rng) for _ in range(n_calendars))
        order = np.concatenate([rng.permutation(len(examples.targets)) for _ in range(PASSES)])
        losses = []
        for step, rows in enumerate(order.reshape(-1, BATCH_SIZE)[: n_steps - done], done):
            pace = min((step + 1) / WARM_UP_STEPS, 1.02 - step / n_steps)
            losses.append(training.step(examples.take(rows), LEARNING_RATE * pace))
        print(f"step {step + 1}, {time.process_time() - started:.0f} s: {np.mean(losses):.4f}")
    return training.weights()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", default=str(FILE))
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    weights = pretrain(args.steps, args.seed).astype(np.float16)
    write_atomically(args.output, safetensors.numpy.save({"flat": weights}))


if __name__ == "__main__":
    main()
