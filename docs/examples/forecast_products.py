"""Forecast four weeks of sales for many products, with planned promotions and intervals.

Usage: python forecast_products.py [sales.csv]

The file has the columns product, date, promotion and sales. The rows to forecast come last, the
same number for each product, with their planned promotion and no sales. With no file, the script
writes one.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skts2vec.sktime import TS2VecForecaster


def write_example(path: str) -> str:
    """Products of many sizes and ages, with absent rows and one mistyped figure."""
    rng, days = np.random.default_rng(0), pd.date_range("2025-01-06", periods=168)
    week = np.array([0.8, 0.8, 0.9, 1.0, 1.2, 1.7, 0.6])[days.day_of_week]
    tables = []
    for number in range(20):
        promotion = np.repeat(rng.random(42) < 0.15, 4).astype(int)
        level = 400 * 0.8**number * np.exp(rng.normal(0.001, 0.01, len(days)).cumsum())
        sales = rng.poisson(level * (week + 0.6 * promotion)).astype(float)
        sales[-28:] = np.nan
        columns = {"product": f"P{number:02}", "date": days, "promotion": promotion, "sales": sales}
        tables.append(pd.DataFrame(columns)[119 if number % 5 == 4 else 0 :])
    tables[0].loc[120, "sales"] = 99_999
    tables[1] = tables[1].drop(range(105, 112))
    pd.concat(tables).to_csv(path, index=False)
    return path


path = sys.argv[1] if len(sys.argv) > 1 else write_example("sales.csv")
table = pd.read_csv(path)
table["date"] = pd.to_datetime(table.date, format="ISO8601")  # never guess day or month
table = table.set_index(["product", "date"]).sort_index()
dates = table.index.get_level_values("date")
planned = dates > dates[table.sales.notna()].max()
past, plan = table[~planned], table[planned]

forecaster = TS2VecForecaster().fit(past[["sales"]], past[["promotion"]], dates[planned].unique())
quantiles = forecaster.predict_quantiles(X=plan[["promotion"]], alpha=[0.05, 0.5, 0.95])
forecast = quantiles.set_axis(["low", "median", "high"], axis=1)
forecast.round(1).to_csv("forecast.csv")
print(forecast.head().round(1))
print("Extra sales on a day of promotion:", forecaster.effects_.sales.head(3).round(1), sep="\n")

products = forecast.index.unique("product")
shown = products[sorted({0, 1, 4, len(products) - 2} & set(range(len(products))))]
figure, axes = plt.subplots(
    len(shown), squeeze=False, sharex=True, figsize=(10, 8), layout="constrained"
)
for product, ax in zip(shown, axes.flat, strict=True):
    own, ahead = table.loc[product].asfreq("D")[-84:], forecast.loc[product]
    top = 1.15 * max(ahead.high.max(), own.sales.quantile(0.97))
    ax.fill_between(
        own.index, 0, top * own.promotion, step="mid", color="#fde8c8", label="promotion"
    )
    ax.plot(own.sales, color="0.3", linewidth=1, label="sales")
    ax.plot(ahead["median"], label="forecast")
    ax.fill_between(
        ahead.index, ahead.low, ahead.high, color="C0", alpha=0.25, label="90% interval"
    )
    ax.set(ylim=(0, top), ylabel=f"{product}, units a day")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
figure.savefig("forecast_products.png", dpi=80)
