"""Monitor many hosts from a long CSV: hourly calls, incidents, and a new normal.

Usage: python monitor_hosts.py [metrics.csv]. The file has the columns host, time and one for
each metric. With no file, the script writes a simulated one. The last two days are watched, and
all before them is taken as normal.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skts2vec import TS2VecAnomalyDetector
from skts2vec.plot import AnomalyDisplay

HOUR = pd.Timedelta(hours=1)
WATCHED, HISTORY, LASTING = 48 * HOUR, 50 * HOUR, 24 * HOUR


def simulate(path: str) -> str:
    """Write ten days of six hosts of very different sizes, a row every 15 minutes."""
    rng, times = np.random.default_rng(0), pd.date_range("2026-03-02", periods=960, freq="15min")
    daily = 1.5 - np.cos(2 * np.pi * (times.hour + times.minute / 60 - 2) / 24)
    hosts = {}
    for number, size in enumerate(np.geomspace(10, 1000, 6), 1):
        requests = size * daily * rng.normal(1, 0.03, len(times))
        latency = 40 + 5 * daily + rng.normal(0, 1, len(times))
        hosts[f"web{number}"] = pd.DataFrame({"requests": requests, "latency": latency}, times)
    hosts["web1"].loc["2026-03-10 13:00":"2026-03-10 15:00", "requests"] *= 0.3  # an outage
    hosts["web2"].loc["2026-03-10 04:00":, "latency"] += 25  # a release, which is here to stay
    hosts["web2"].loc["2026-03-11 16:00", "latency"] += 40  # a spike after it
    hosts["web5"] = hosts["web5"].drop(times[880:892])  # the agent was down
    pd.concat(hosts, names=["host", "time"]).to_csv(path)
    return path


path = sys.argv[1] if len(sys.argv) > 1 else simulate("metrics.csv")
metrics = pd.read_csv(path)
metrics["time"] = pd.to_datetime(metrics.time, format="ISO8601")  # never guess day or month
metrics = metrics.set_index(["host", "time"])
time, host = (metrics.index.get_level_values(name) for name in ("time", "host"))
start = time.max().ceil("h") - WATCHED

TS2VecAnomalyDetector().fit(metrics[time < start]).save("monitor.safetensors")
detector = TS2VecAnomalyDetector.load("monitor.safetensors")

last_seen = {}  # for each host and kind of incident, so that one incident pages once
for now in pd.date_range(start + HOUR, start + WATCHED, freq="h"):
    # The call keeps no state, so it is given the recent past too.
    events = detector.events(metrics[(time >= now - HISTORY) & (time < now)])
    for event in events[events.end >= start].itertuples():
        key = event.series, event.kind
        if key not in last_seen or event.start > last_seen[key]:
            where = f" in {event.channel}" if event.kind == "anomaly" else ""
            print(f"{now}  page: {event.series}, {event.kind}{where} since {event.start}")
        elif event.end <= last_seen[key]:
            continue
        last_seen[key] = event.end
        # Here a person would decide. The script takes what has lasted a whole day as meant.
        if event.kind == "anomaly" and event.end - event.start >= LASTING:
            since = (host == event.series) & (time >= event.start) & (time < now)
            detector.partial_fit(metrics[since])
            print(f"{now}  accepted: the new normal of {event.series}")

watched = metrics[time >= start]
first = TS2VecAnomalyDetector.load("monitor.safetensors")
worst = first.events(watched).groupby("series").steps.sum()
shown = worst.idxmax() if len(worst) else host[0]
figure, axes = plt.subplots(2, 2, figsize=(12, 4.5), layout="constrained")
for column, (title, model) in enumerate({"as fitted": first, "at the end": detector}.items()):
    AnomalyDisplay.from_estimator(model, watched, series=shown, ax=axes[:, column])
    axes[0, column].set_title(f"{shown}, by the detector {title}", parse_math=False)
figure.autofmt_xdate()
figure.savefig("monitor_hosts.png", dpi=90)
