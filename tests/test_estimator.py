import pickle
import random

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from sktime.datasets import load_basic_motions, load_italy_power_demand

from skts2vec import TS2VecAnomalyDetector, TS2VecTransformer
from tests.helpers import assert_close, noise, run_python, small, waves


def checks_of_independent_rows(estimator):
    if getattr(estimator, "level", "timestamp") == "series":
        return {}
    names = "check_methods_sample_order_invariance", "check_methods_subset_invariance"
    return dict.fromkeys(names, "a row depends on the rows before it")


@parametrize_with_checks(
    [
        TS2VecTransformer(max_iter=1, device="cpu"),
        small(pooling="rich", differences=True, standardize=True),
        small(level="timestamp", context=5, standardize=True),
        TS2VecAnomalyDetector(small(context=5)),
    ],
    expected_failed_checks=checks_of_independent_rows,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_papers_recipe_classifies_ucr_data():
    train, test = (
        load_italy_power_demand(split, return_type="numpy3D") for split in ("train", "test")
    )
    paper = TS2VecTransformer(init="random", standardize=False, random_state=0)
    pipeline = make_pipeline(paper, SVC(C=100)).fit(*train)
    assert pipeline[0].n_iter_ == len(pipeline[0].loss_curve_) == 200
    assert pipeline.score(*test) > 0.9


def test_the_rich_recipe_classifies_uea_data():
    train, test = (load_basic_motions(split, return_type="numpy3D") for split in ("train", "test"))
    features = TS2VecTransformer(pooling="rich", differences=True, max_iter=10, random_state=0)
    assert (
        make_pipeline(features, StandardScaler(), RidgeClassifierCV()).fit(*train).score(*test)
        > 0.9
    )


def test_automatic_steps_count_real_values():
    X = noise(2600, 40)
    tiny = small(max_iter="auto", depth=0, batch_size=2)
    assert tiny.fit(X).n_iter_ == 600
    X[:, 30:] = np.nan
    assert tiny.fit(X).n_iter_ == 200


def test_grid_search_is_the_same_in_parallel():
    X, y = waves()
    grid = {"ts2vectransformer__pooling": ["max", "mean"]}
    serial, parallel = (
        GridSearchCV(make_pipeline(small(), SVC()), grid, cv=2, n_jobs=n).fit(X, y)
        for n in (None, 2)
    )
    assert_close(parallel.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"])
    assert serial.best_score_ > 0.9


@pytest.mark.parametrize("backend", ["threading", "loky"])
@pytest.mark.parametrize("seed", [lambda: 3, lambda: np.random.RandomState(3)])
def test_a_seed_gives_the_same_features_everywhere(backend, seed):
    X = noise(10, 2, 60)
    model = TS2VecTransformer(max_iter=4, learning_rate=1e-3, random_state=seed(), device="cpu")
    fits = (joblib.delayed(clone(model).fit_transform)(X) for _ in range(2))
    expected = clone(model).fit_transform(X)
    for features in joblib.Parallel(2, backend=backend)(fits):
        assert_close(features, expected)
    assert np.abs(model.set_params(random_state=4).fit_transform(X) - expected).max() > 0.01


@pytest.mark.parametrize("level", ["series", "timestamp"])
def test_n_jobs_changes_nothing(level):
    X = [noise(2, n, seed=n) for n in (90, 7, 31)]
    model = small(level=level, context=9, differences=True).fit(X)
    expected = model.transform(X)
    assert_close(model.set_params(n_jobs=2).transform(X), expected)


def test_a_cached_pipeline_fits_its_encoder_once(tmp_path):
    X, y = waves()
    pipeline = make_pipeline(small(random_state=None), SVC(), memory=str(tmp_path))
    first, second = (clone(pipeline).set_params(svc__C=c).fit(X, y)[0] for c in (1, 10))
    assert first.loss_curve_ == second.loss_curve_


def test_a_frozen_encoder_is_not_refitted():
    X, y = waves()
    model = small().fit(noise(8, 1, 30))
    expected = model.transform(X)
    assert_close(
        clone(make_pipeline(FrozenEstimator(model), SVC())).fit(X, y)[0].transform(X), expected, 0
    )


def test_pickles_are_whole_stable_and_free_of_tensors():
    X = noise(8, 20)
    model = small().fit(X)
    before, content = joblib.hash(model), pickle.dumps(model)
    assert_close(pickle.loads(content).transform(X), model.transform(X), 0)
    assert joblib.hash(model) == before
    assert b"torch." not in content


def test_pandas_output_has_names_and_the_index():
    X = pd.DataFrame(noise(4, 20), index=list("dcba"))
    frame = small().set_output(transform="pandas").fit_transform(X)
    assert frame.index.equals(X.index)
    assert list(frame.columns[:2]) == ["ts2vectransformer0", "ts2vectransformer1"]


def test_fit_starts_afresh_unless_warm():
    X = noise(20, 20)
    model = small(max_iter=6).fit(noise(4, 3, 9)).fit(X)
    warm = small(max_iter=3, warm_start=True).fit(X).fit(X)
    assert warm.n_iter_ == model.n_iter_ == 6
    assert warm.loss_curve_ == model.loss_curve_
    assert_close(warm.transform(X), model.transform(X), 0)
    with pytest.raises(ValueError, match="warm_start cannot change"):
        warm.set_params(depth=1).fit(X)


class AtStep:
    def __init__(self, step, action):
        self.step, self.action = step, action

    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_begin = setup

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        if context.task_name == "step" and context.task_id == self.step:
            return self.action(fitted_estimator)
        return False


def test_a_callback_sees_a_fitted_model_and_stops_training():
    X, seen = noise(8, 20), []
    stop = AtStep(2, lambda fitted: seen.append(fitted.transform(X)) or True)
    model = small(max_iter=50).set_callbacks(stop).fit(X)
    assert model.n_iter_ == 3
    assert_close(seen[0], model.transform(X), 0)


@pytest.mark.parametrize("warm_start", [False, True])
def test_an_interrupted_fit_changes_nothing(warm_start):
    def interrupt(_):
        raise KeyboardInterrupt

    X = noise(8, 20)
    fresh, fitted = small(), small(warm_start=warm_start).fit(X)
    before = joblib.hash(fitted)
    for model in fresh, fitted:
        with pytest.raises(KeyboardInterrupt):
            model.set_callbacks(AtStep(1, interrupt)).fit(5 * X)
    assert joblib.hash(fitted.set_callbacks()) == before
    with pytest.raises(NotFittedError):
        fresh.transform(X)


def test_verbose_shows_the_loss(capsys):
    small().fit(noise(8, 20))
    assert capsys.readouterr().err == ""
    model = small(verbose=1).fit(noise(8, 20))
    assert f"loss={model.loss_curve_[-1]:.3f}" in capsys.readouterr().err


def test_numpy_numbers_are_valid_parameters():
    X = noise(8, 300)
    params = {"depth": 3, "output_dims": 100, "batch_size": 4, "max_iter": 2, "temporal_unit": 7}
    typed = {name: np.int8(value) for name, value in params.items()}
    assert_close(small(**typed).fit_transform(X), small(**params).fit_transform(X), 0)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"pooling": "maxx"}, "'pooling'.*'max'"),
        ({"scale": "channels"}, "'scale'.*'channel'"),
        ({"device": "gpu"}, "device must be.*'cuda'"),
        ({"device": "cuda:77"}, "not available.*device='cpu'"),
        ({"level": "timestamp", "scale": "series"}, "future"),
    ],
)
def test_bad_parameters_name_the_way_out(params, message):
    with pytest.raises(ValueError, match=message):
        small(**params).fit(noise(8, 20))


def test_the_process_is_left_as_it_was():
    def state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        flags = torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()
        return joblib.hash([random.getstate(), numpy_state, torch.get_rng_state().numpy()]), flags

    before = state()
    small(random_state=None, pooling="rich").fit_transform(noise(8, 20))
    assert state() == before


def test_import_and_construction_touch_neither_sktime_nor_cuda():
    code = """
        import sys, torch
        torch.cuda.is_available = torch.cuda.device_count = None
        import skts2vec
        skts2vec.TS2VecTransformer(device="cuda")
        print(sorted({"sktime", "matplotlib", "dask", "onnx", "numba"} & set(sys.modules)))
    """
    assert run_python(code).strip() == "[]"
