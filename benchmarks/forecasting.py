"""TS2VecForecaster's test MSE from every origin, fitted on the training part alone."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.common import DATA, Results, seconds, show
from benchmarks.forecasting_data import load_task
from skts2vec.sktime import TS2VecForecaster

HORIZONS = {
    "ETTh1": (24, 48, 96, 168, 192, 336, 720),
    "ETTm1": (24, 48, 96, 192, 288, 336, 672, 720),
    "exchange_rate": (96, 192, 336, 720),
    "national_illness": (24, 36, 48, 60),
}
SEASONS = {"ETTh1": 24, "ETTm1": 96, "exchange_rate": 1, "national_illness": 52}
TASKS = [(name, "multivariate") for name in HORIZONS] + [
    ("ETTh1", "univariate"),
    ("ETTm1", "univariate"),
]
TRANSFORMERS = {"default": "drop", "with the encoder": None}


def evaluate(name: str, setting: str, method: str) -> dict[str, float]:
    frame, train_end, test_start = load_task(name, setting)
    series, longest = list(frame.to_numpy().T), max(HORIZONS[name])
    row = {}
    if method in TRANSFORMERS:
        forecaster = TS2VecForecaster(TRANSFORMERS[method], random_state=0)
        row["seconds"] = seconds(
            lambda: forecaster.fit(frame.iloc[:train_end], fh=np.arange(1, longest + 1))
        )

    errors = dict.fromkeys(HORIZONS[name], 0.0)
    for values in series:
        if method in TRANSFORMERS:  # what update and predict give, for all origins at once
            pasts = [values[:end] for end in range(test_start, len(values))]
            paths = forecaster.model_.forecast(pasts, longest, [0.5])[..., 0]
        else:
            season = SEASONS[name]
            paths = sliding_window_view(values[test_start - season : -1], season)[
                :, np.arange(longest) % season
            ]
        for horizon in errors:
            truth = sliding_window_view(values[test_start:], horizon)
            errors[horizon] += np.mean((paths[: len(truth), :horizon] - truth) ** 2) / len(series)
    return row | {str(horizon): error for horizon, error in errors.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", action="store_true", help="also with the embedding")
    methods = ["seasonal naive", *TRANSFORMERS][: 3 if parser.parse_args().encoder else 2]
    results = Results("forecasting")
    for name, setting in TASKS:
        for method in methods:
            results.measure(
                partial(evaluate, name, setting, method),
                dataset=name,
                setting=setting,
                method=method,
            )

    keys = ["dataset", "setting", "horizon"]
    rows = results.frame().drop(columns="seconds")
    rows = rows.melt(
        ["dataset", "setting", "method"], var_name="horizon", value_name="mse"
    ).dropna()
    table = rows.astype({"horizon": int}).pivot_table("mse", keys, "method")
    published = pd.read_csv(DATA.parent / "published" / "forecasting.csv")
    table = table.join(published.pivot_table("mse", keys, "method")[["TS2Vec", "PatchTST/64"]])
    show("Test MSE", table)
    show("Mean over horizons", table.iloc[:, :-2].groupby(keys[:2]).mean(), 4)
    for other in "TS2Vec", "PatchTST/64":
        show(
            f"Mean over the horizons of {other}",
            table[["default", other]].dropna().groupby(keys[:2]).mean(),
            4,
        )


if __name__ == "__main__":
    main()
