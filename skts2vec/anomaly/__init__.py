"""Anomaly scores and incidents, under `skts2vec.TS2VecAnomalyDetector`.

`recipes` says which views of the recent past make a score, and `views` computes them. A `Normal`
judges one series by them; `learning` makes it from a `Memory`. The `Scorer` holds one for each
series of a panel, and `events` turns its scores into incidents.
"""
