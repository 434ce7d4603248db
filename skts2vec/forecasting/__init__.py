"""Forecasting on plain arrays, under `skts2vec.sktime.TS2VecForecaster`."""
