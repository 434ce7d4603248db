"""How these fixtures were made, in this folder with release 0.2.0. They never change."""

from pathlib import Path

import numpy as np
import pandas as pd

from skts2vec import TS2VecAnomalyDetector, TS2VecClassifier, TS2VecRegressor, TS2VecTransformer
from skts2vec.sktime import TS2VecForecaster
from tests.helpers import small
from tests.test_migrations import FORMAT_2, X, recording

folder, y = Path(__file__).parent, np.arange(len(X)) % 2
small(differences=True).fit(X[:, :1]).save(folder / "start")
timestamps = TS2VecTransformer(init="start", level="timestamp", context=8, max_iter=0)
models = {
    "transformer": small(pooling="rich", multiview=True, standardize=True).fit(X),
    "timestamps": timestamps.fit(recording[["a"]][:150]),
    "classifier": TS2VecClassifier(small()).fit(X, np.array(["no", "yes"])[y]),
    "regressor": TS2VecRegressor(small()).fit(X, y),
    "detector": TS2VecAnomalyDetector(small(context=8)).fit(recording[:150]),
    "forecaster": TS2VecForecaster().fit(
        recording, pd.DataFrame({"on": np.arange(200) % 9 == 0}, recording.index) * 1.0
    ),
}
(folder / "start").unlink()
for name, model in models.items():
    model.save(folder / f"{name}.safetensors")
np.savez(folder / "expected.npz", **{name: FORMAT_2[name][1](m) for name, m in models.items()})
