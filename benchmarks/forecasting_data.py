"""The forecasting files, with their standard splits."""

from typing import NamedTuple

import pandas as pd

from benchmarks.common import DATA

MONTH = 30 * 24
FILES = {
    "ETTh1": "ETTh1.csv",
    "ETTm1": "ETTm1.csv.gz",
    "exchange_rate": "exchange_rate.csv",
    "national_illness": "national_illness.csv",
}


class Task(NamedTuple):
    frame: pd.DataFrame  # z-scored with the training part, and cut where the test part ends
    train_end: int
    test_start: int


def load_task(name: str, setting: str) -> Task:
    frame = pd.read_csv(DATA / "forecasting" / FILES[name], index_col=0, parse_dates=True)
    if name.startswith("ETT"):
        month = MONTH * (4 if name == "ETTm1" else 1)
        frame, train_end, test_start = frame.iloc[: 20 * month], 12 * month, 16 * month
    else:
        train_end, test_start = int(0.7 * len(frame)), len(frame) - int(0.2 * len(frame))
    frame = frame[["OT"]] if setting == "univariate" else frame
    train = frame.iloc[:train_end]
    return Task((frame - train.mean()) / train.std(ddof=0), train_end, test_start)
