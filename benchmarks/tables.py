"""Regression sets and real long tables, beside boosting on summary statistics."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import StratifiedKFold, cross_val_score

from benchmarks.archive import load, published
from benchmarks.common import DATA, Results, show
from skts2vec import TS2VecClassifier, TS2VecRegressor, as_panel, as_windows

WINDOW, STEP = 30, 5
LONGEST_LIFE = 125  # the usual cap on the target: wear does not show before that


def regression(name: str) -> dict[str, float]:
    X, y, X_test, y_test = load(name, "regression")
    predicted = TS2VecRegressor(random_state=0).fit(X, y).predict(X_test)
    rival = published("regression").FreshPRINCE[name]
    return {"ours": root_mean_squared_error(y_test, predicted), "rival": rival}


def icu() -> dict[str, float]:
    """AUC over 5 folds. Readings of one variable in the same minute are averaged first."""
    readings = pd.read_csv(DATA / "tables" / "icu_readings.csv.gz")
    X = as_panel(
        readings, id="stay", time="minute", variable="variable", value="value", duplicates="mean"
    )
    y = pd.read_csv(DATA / "tables" / "icu_outcomes.csv", index_col="stay").died.loc[X.index]
    statistics = ["count", "mean", "std", "min", "max", "first", "last"]
    score = partial(
        cross_val_score, y=y, cv=StratifiedKFold(5, shuffle=True, random_state=0), scoring="roc_auc"
    )

    def boosted(table: pd.DataFrame) -> float:
        summaries = table.pivot_table("value", "stay", "variable", statistics).loc[X.index]
        return score(HistGradientBoostingClassifier(random_state=0), summaries.to_numpy()).mean()

    return {
        "ours": score(TS2VecClassifier(random_state=0), X).mean(),
        "rival": boosted(readings.groupby(["stay", "variable", "minute"], as_index=False).mean()),
        "rival, on every row": boosted(readings),
    }


def turbofan() -> dict[str, float]:
    """RMSE at the last cycle of each test unit. The rival has each sensor and its rolling means."""
    train, test = (
        pd.read_csv(DATA / "tables" / f"turbofan_{part}.csv.gz") for part in ("train", "test")
    )
    train, test = (
        t.assign(remaining_life=t.remaining_life.clip(upper=LONGEST_LIFE)) for t in (train, test)
    )
    windows = partial(as_windows, length=WINDOW, id="unit", time="cycle", target="remaining_life")
    X, y, _ = windows(train, step=STEP)
    X_test, y_test, _ = windows(test, step=len(test))
    predicted = TS2VecRegressor(random_state=0).fit(X, y).predict(X_test)

    def rolled(table: pd.DataFrame) -> np.ndarray:
        sensors = table.drop(columns=["cycle", "remaining_life"]).groupby("unit")
        return np.hstack([sensors.rolling(size, min_periods=1).mean() for size in (1, 5, WINDOW)])

    boosted = HistGradientBoostingRegressor(random_state=0).fit(rolled(train), train.remaining_life)
    last = ~test.unit.duplicated(keep="last")
    return {
        "ours": root_mean_squared_error(y_test, predicted),
        "rival": root_mean_squared_error(
            test.remaining_life[last], boosted.predict(rolled(test)[last])
        ),
    }


def main() -> None:
    results = Results("tables")
    jobs = {name: partial(regression, name) for name in published("regression").index}
    for name, run in (jobs | {"turbofan": turbofan, "icu": icu}).items():
        results.measure(run, dataset=name)
    show("RMSE, or AUC for icu", results.frame().set_index("dataset"), 4)


if __name__ == "__main__":
    main()
