import numpy as np
import pandas as pd
import pytest
import sklearn.pipeline
from sklearn.cluster import KMeans
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import adjusted_rand_score
from sklearn.svm import SVC
from sktime.classification.model_selection import TSCGridSearchCV
from sktime.pipeline import make_pipeline
from sktime.transformations.adapt import TabularToSeriesAdaptor
from sktime.transformations.exponent import ExponentTransformer
from sktime.utils.estimator_checks import check_estimator

from skts2vec import TS2VecClassifier
from skts2vec.sktime import (
    TS2VecDetector,
    TS2VecForecaster,
    TS2VecPanelClassifier,
    TS2VecPanelRegressor,
    TS2VecPanelTransformer,
)
from tests.helpers import assert_close, long_frame, small, waves

X, y = waves()


def adapter():
    return TS2VecPanelTransformer(small())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        TS2VecPanelTransformer,
        TS2VecPanelClassifier,
        TS2VecPanelRegressor,
        TS2VecDetector,
        TS2VecForecaster,
    ],
)
def test_sktime_checks(estimator):
    assert set(check_estimator(estimator, raise_exceptions=True, verbose=False).values()) == {
        "PASSED"
    }


def test_the_adapter_keeps_features_ids_and_order():
    ids = [f"unit{n}" for n in np.random.default_rng(0).permutation(24)]
    frame = adapter().fit_transform(long_frame(X, ids))
    assert list(frame.index) == ids
    assert_close(frame, small().fit_transform(X))


def test_a_2d_array_is_one_series_only_if_it_is_one_column():
    assert_close(adapter().fit(X).transform(X[0].T), small().fit(X).transform(X[:1]))
    for call in adapter().fit, adapter().fit(X).transform:
        with pytest.raises(ValueError, match=r"X\[:, None\]"):
            call(X[:, 0])


def test_labels_in_another_order_are_refused():
    frame = long_frame(X, np.arange(24)[::-1])
    with pytest.raises(ValueError, match="another order"):
        adapter().fit(frame, frame.groupby("unit").x.first())


@pytest.mark.parametrize(
    "build",
    [
        lambda: adapter() * SVC(C=100),
        lambda: make_pipeline(adapter(), SVC(C=100)),
        lambda: ExponentTransformer(1) * adapter() * SVC(C=100),
        lambda: sklearn.pipeline.make_pipeline(adapter(), SVC(C=100)),
    ],
)
@pytest.mark.parametrize(
    "panel", [X, long_frame(X, [f"u{n}" for n in np.random.default_rng(0).permutation(24)])]
)
def test_classifiers(build, panel):
    assert (build().fit(panel, y).predict(panel) == y).all()


def test_regression_and_clustering():
    assert_close((adapter() * Ridge(1e-4)).fit(X, y * 1.0).predict(X), y, 0.3)
    clusterer = adapter() * KMeans(2, random_state=0, n_init=3)
    assert adjusted_rand_score(clusterer.fit(X).predict(X), y) == 1


def test_a_search_over_nested_parameters():
    name = "TS2VecPanelTransformer__transformer__output_dims"
    search = TSCGridSearchCV(adapter() * SVC(C=100), {name: [9, 10]}, cv=2).fit(X, y)
    best = search.best_estimator_.transformers_.transform(X)
    assert best.shape == (24, search.best_params_[name])


def test_frozen_and_default_transformers():
    pretrained = small(layout="channels_last").fit(5 * X.swapaxes(1, 2))
    frozen = TS2VecPanelTransformer(FrozenEstimator(pretrained)).clone()
    assert_close(frozen.fit_transform(X), pretrained.transform(X.swapaxes(1, 2)))
    assert TS2VecPanelTransformer().fit_transform(X[:2, :, :3]).shape == (2, 320)


@pytest.mark.parametrize(
    "plain", [small(), FrozenEstimator(small().fit(X)), sklearn.pipeline.make_pipeline(small())]
)
def test_the_plain_class_in_sktime_names_the_adapter(plain):
    with pytest.raises(TypeError, match="TS2VecPanelTransformer"):
        (ExponentTransformer(1) * TabularToSeriesAdaptor(plain)).fit_transform(X)


@pytest.mark.parametrize(
    "build",
    [lambda: ExponentTransformer(1) * small() * SVC(), lambda: make_pipeline(small(), SVC())],
)
def test_composing_the_plain_class_names_the_adapter(build):
    with pytest.raises(TypeError, match="TS2VecPanelTransformer"):
        build().fit(X, y)


def test_the_predictors_agree_with_the_plain_ones():
    panel, plain = (
        long_frame(X, [f"u{n}" for n in range(24)][::-1]),
        TS2VecClassifier(random_state=0),
    )
    adapted = TS2VecPanelClassifier(plain).fit(panel, y)
    assert_close(adapted.predict_proba(panel), plain.fit(X, y).predict_proba(X))
    with pytest.raises(ValueError, match="another order"):
        adapted.fit(panel, pd.Series(y, [f"u{n}" for n in range(24)]))
    assert_close(TS2VecPanelRegressor().fit(X, 1.0 * y).predict(X), y, 0.1)
