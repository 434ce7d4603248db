"""From series to a `ForecastModel`: learn from the early part, judge on the late, then use all."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from skts2vec.data.spans import spread_evenly
from skts2vec.forecasting.embedding import Embedding, FitEncoder
from skts2vec.forecasting.features import FARTHEST_STEP
from skts2vec.forecasting.lags import MOST_LAGS, fit_lag_regressions
from skts2vec.forecasting.model import Blend, ForecastModel
from skts2vec.forecasting.network import WIDE, pretrained_weights
from skts2vec.forecasting.spikes import without_spikes
from skts2vec.forecasting.training import BATCH_SIZE, Examples, Training
from skts2vec.forecasting.trials import Trials
from skts2vec.forecasting.windows import Corpus, draw_steps, usual_size

LATE_SHARE = 0.2
# The network is adapted by a step for so many origins, within bounds. With fewer it is left.
ORIGINS_A_STEP, FEWEST_STEPS, MOST_STEPS = 15, 30, 1500
MOST_STEPS_A_SERIES = 80  # its windows overlap, so more would learn it by heart
LEARNING_RATE, WARM_UP_STEPS = 5e-4, 20
STEPS_A_WINDOW = 8
WINDOWS_A_STEP, VALUES_A_STEP = 40, 2**14  # new ones: describing costs more than training
ENCODER_WINDOWS = 512


def fit_forecast_model(
    series: list[np.ndarray],
    seasons: tuple[int, ...],
    horizon: int | None,
    fit_encoder: FitEncoder | None = None,
    regressor: Any = None,
    seed: int = 0,
) -> ForecastModel:
    corpus = Corpus.of([without_spikes(values, seasons) for values in series])
    horizon = horizon or int(np.clip(corpus.typical_length // 3, 1, MOST_LAGS))
    late = corpus.after < (LATE_SHARE * (corpus.before + corpus.after + 1)).astype(int)
    model, rng = _pretrained(corpus, seasons, fit_encoder), np.random.default_rng(seed)
    early_lags, lags = fit_lag_regressions(
        corpus, late, horizon, seasons, model.window, regressor, model.embedding
    )
    model, horizon = replace(model, lags=early_lags), min(horizon, FARTHEST_STEP)
    origins = corpus.origins[late[corpus.origins + 1]]
    if not len(origins):
        return replace(model, lags=lags, blend=Blend(*np.ones((3, 1))))
    trials = Trials.draw(model, corpus, origins, horizon, rng)

    start = weights = model.weights
    early, n_steps = corpus.without(late), len(corpus.origins) // ORIGINS_A_STEP
    n_steps = min(n_steps, MOST_STEPS, MOST_STEPS_A_SERIES * len(series))
    if n_steps >= FEWEST_STEPS and len(early.origins):
        adapted = _adapted(model, early, horizon, n_steps, rng)
        trust = trials.trust_in(adapted - start, model)
        final = _adapted(replace(model, weights=adapted), corpus, horizon, n_steps, rng)
        model = replace(model, weights=start + trust * (adapted - start))
        weights = start + trust * (final - start)
    blend = trials.blend(model, lags_alone=regressor is not None)
    return replace(model, weights=weights, lags=lags, blend=blend)


def _pretrained(
    corpus: Corpus, seasons: tuple[int, ...], fit_encoder: FitEncoder | None
) -> ForecastModel:
    model = ForecastModel(seasons, pretrained_weights().copy(), usual_size(corpus.values))
    if fit_encoder is None:
        return model
    origins = spread_evenly(np.flatnonzero(~np.isnan(corpus.values)), ENCODER_WINDOWS)
    embedding = Embedding.fit(corpus.windows(origins, model.window), fit_encoder)
    # The embedding starts with no say, so the pretrained network is unchanged.
    weights = np.pad(model.weights, (0, embedding.model.width * WIDE))
    return replace(model, weights=weights, embedding=embedding)


@torch.inference_mode(False)  # whatever the caller is in
def _adapted(
    model: ForecastModel, corpus: Corpus, horizon: int, n_steps: int, rng: np.random.Generator
) -> np.ndarray:
    """Train the network on windows from all series. Recent ones, and short series, count more."""
    origins = corpus.origins
    lengths, after = corpus.before[origins] + corpus.after[origins], corpus.after[origins]
    room = np.minimum(after, horizon)
    odds = np.exp(-after / lengths) * room / np.sqrt(lengths)
    count = n_steps * min(WINDOWS_A_STEP, VALUES_A_STEP // model.window)
    drawn = rng.choice(len(origins), count, p=odds / odds.sum())
    origins, steps = origins[drawn], draw_steps(room[drawn], STEPS_A_WINDOW, rng)
    examples = Examples.of(model.describe_at(corpus, origins, steps), corpus.read(origins, steps))
    training = Training(model.weights, n_steps / 4, model.device)
    for step in range(n_steps):
        pace = min((step + 1) / WARM_UP_STEPS, 1.2 - step / n_steps)
        training.step(examples.take(rng.integers(count, size=BATCH_SIZE)), LEARNING_RATE * pace)
    return training.weights()
