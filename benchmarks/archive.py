"""The classification and regression sets, and MiniRocket as it is run on them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sktime.transformations.rocket import MiniRocket, MiniRocketMultivariate

from benchmarks.common import DATA
from skts2vec import TS2VecTransformer

PENALTIES = np.logspace(-3, 3, 10)  # MiniRocket's published grid


class Split(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def load(name: str, folder: str = "classification") -> Split:
    data = np.load(DATA / folder / f"{name}.npz")
    return Split(*(data[key] for key in ("X_train", "y_train", "X_test", "y_test")))


def published(name: str) -> pd.DataFrame:
    return pd.read_csv(DATA.parent / "published" / f"{name}.csv", index_col="dataset")


def suites() -> dict[str, pd.Index]:
    """`ucr` is the UCR sets on which TS2Vec, MiniRocket and HIVE-COTE 2 are all published."""
    index = pd.read_csv(DATA / "classification" / "INDEX.csv", index_col="name")
    compared = published("classification")[["ts2vec", "minirocket", "hc2"]].dropna().index
    ucr = index.index[index.archive == "UCR"].intersection(compared)
    return {"quick": index.index[index.quick], "ucr": ucr, "all": index.index}


def without_nan(X: np.ndarray) -> np.ndarray:
    """Interpolate gaps, and pad with zeros to MiniRocket's least length of 9."""
    if np.isnan(X).any():
        rows = pd.DataFrame(X.reshape(-1, X.shape[2]).T).interpolate(limit_area="inside").fillna(0)
        X = rows.to_numpy().T.reshape(X.shape)
    return np.pad(X, ((0, 0), (0, 0), (0, max(0, 9 - X.shape[2]))))


def minirocket(n_channels: int, seed: int = 0) -> Pipeline:
    kind = MiniRocket if n_channels == 1 else MiniRocketMultivariate
    rocket = SktimeFeatures(kind(random_state=seed, n_jobs=torch.get_num_threads()))
    return make_pipeline(FunctionTransformer(without_nan), rocket)


class SktimeFeatures(TransformerMixin, BaseEstimator):
    """An sktime transformer as a step of a scikit-learn pipeline."""

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: np.ndarray, y: Any = None) -> "SktimeFeatures":
        self.transformer_ = self.transformer.clone().fit(X)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self.transformer_.transform(X).to_numpy()


def ridge() -> Pipeline:
    return make_pipeline(StandardScaler(), RidgeClassifierCV(PENALTIES))


def compile_kernels() -> None:
    """Keep Numba's compilation, ours and MiniRocket's, out of the timings."""
    for n_channels in 1, 2:
        X = np.random.default_rng(0).normal(size=(4, n_channels, 20)).astype(np.float32)
        minirocket(n_channels).fit_transform(X)
        TS2VecTransformer(pooling="rich").fit_transform(X)
