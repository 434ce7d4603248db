"""Anomaly scores from causal features, under `skts2vec.TS2VecAnomalyDetector`."""
