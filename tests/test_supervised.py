"""The classifier and the regressor."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skts2vec import TS2VecClassifier, TS2VecRegressor, TS2VecTransformer, as_windows, supervised
from skts2vec.data.containers import read_panel
from skts2vec.heads import ridge
from skts2vec.heads.examples import Examples
from tests.helpers import assert_close, long_frame, noise, small, waves


@parametrize_with_checks([TS2VecClassifier(), TS2VecRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def held_out_score(model, X, y):
    half = len(y) // 2
    return model.fit(X[:half], y[:half]).score(X[half:], y[half:])


@pytest.mark.parametrize("n_channels", [30, 200])
def test_one_telling_channel_does_not_drown(n_channels):
    X, y = noise(120, n_channels, 48), np.arange(120) % 2
    X[:, 17] = waves(120, 48)[0][:, 0] + 0.5 * X[:, 17]
    model = TS2VecClassifier(random_state=0).set_params(transformer__layout="channels_first")
    assert held_out_score(model, X, y) > 0.9


def test_shapes_at_any_gain_and_classes_of_level_or_size():
    rng, y, t = np.random.default_rng(0), np.arange(120) % 3, np.linspace(0, 4, 64)
    phase = (t + rng.random((120, 1))) % 1
    shapes = np.choose(y[:, None], [np.sin(2 * np.pi * phase), np.sign(phase - 0.5), 2 * phase - 1])
    gains = 10 ** rng.uniform(-2, 2, (120, 1))
    jitter = noise(120, 64)
    for X in (shapes + 0.1 * jitter) * gains, jitter + y[:, None], jitter * 2.0 ** y[:, None]:
        assert held_out_score(TS2VecClassifier(random_state=0), X, y) > 0.9


def test_length_can_be_the_answer():
    lengths = np.random.default_rng(0).integers(20, 60, 80)
    X = [noise(1, length, seed=seed) for seed, length in enumerate(lengths)]
    assert held_out_score(TS2VecRegressor(random_state=0), X, lengths) > 0.95


def test_odd_series_give_predictions_near_the_targets():
    X, y = waves(40)
    model = TS2VecRegressor(random_state=0).fit(X + 5, 2.0 * y)
    odd = np.array([0, 1e30, np.nan])[:, None, None] * np.ones((1, 40))
    assert (np.abs(model.predict(odd) - 1) <= 1.2 + 1e-9).all()


@pytest.mark.parametrize(
    "labels",
    [
        lambda y: np.array(["slow", "<b>fast</b>"])[y],
        lambda y: y == 1,
        lambda y: pd.Series(y).astype("boolean"),
        lambda y: pd.Series(pd.Categorical.from_codes(y, ["z", "a", "unused"])),
        lambda y: pl.Series(np.array(["z", "a"])[y]),
    ],
)
def test_labels_of_any_kind_survive_saving(labels, tmp_path):
    X, y = waves()
    TS2VecClassifier().fit(X, labels(y)).save(tmp_path / "model")
    loaded, (X, y) = TS2VecClassifier.load(tmp_path / "model"), waves(seed=1)
    assert loaded.predict(X).tolist() == list(labels(y))
    assert (loaded.classes_[loaded.predict_proba(X).argmax(1)] == loaded.predict(X)).all()


def test_saved_and_pickled_regressors_are_whole(tmp_path):
    X, y = long_frame(noise(12, 2, 20)), noise(12, 2)
    model = TS2VecRegressor(FrozenEstimator(small().fit(X))).fit(X, y)
    model.save(tmp_path / "model")
    for again in TS2VecRegressor.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_close(again.predict(X), model.predict(X), 0)
        with pytest.raises(ValueError, match="names should match"):
            again.predict(X[["y", "x"]])
    with pytest.raises(ValueError, match="holds a TS2VecRegressor"):
        TS2VecTransformer.load(tmp_path / "model")
    with pytest.raises(ValueError, match="Ridge.*joblib"):
        TS2VecRegressor(small(), Ridge()).fit(X, y).save(tmp_path / "model")


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_class_may_have_one_member():
    X, y = waves()
    X[0], y[0] = np.linspace(-5, 5, 40), 2
    assert TS2VecClassifier().fit(X, y).predict(X[:1] + 0.05 * noise(40)) == 2
    assert list(TS2VecClassifier().fit(X[:3], [7, 8, 9]).predict(X[:3] + 0.01)) == [7, 8, 9]


def test_several_labels():
    X, y = waves(60)
    raised = np.arange(60) % 3 == 0
    X, Y = X + 3 * raised[:, None, None], np.c_[y, raised]
    model = TS2VecClassifier().fit(X[:30], Y[:30])
    assert (model.predict(X[30:]) == Y[30:]).all()
    assert ((model.predict_proba(X[30:]) > 0.5) == Y[30:]).all()


@pytest.mark.parametrize("flipped", [0.2, 0.5])
def test_probabilities_are_calibrated(flipped):
    X, y = waves(600)
    y = y ^ (np.random.default_rng(1).random(600) < flipped)
    shares = TS2VecClassifier(random_state=0).fit(X[:200], y[:200]).predict_proba(X[200:])
    best = -flipped * np.log(flipped) - (1 - flipped) * np.log(1 - flipped)
    assert log_loss(y[200:], shares) < best + 0.06


def test_picking_among_useless_channels_gives_no_confidence():
    X, y = noise(120, 120, 16), np.random.default_rng(1).integers(2, size=120)
    model = TS2VecClassifier(random_state=0).set_params(transformer__layout="channels_first")
    assert log_loss(y[50:], model.fit(X[:50], y[:50]).predict_proba(X[50:])) < 0.78


def test_repeated_series_do_not_vouch_for_each_other():
    X, y = noise(140, 30), np.random.default_rng(1).integers(2, size=140)
    model = TS2VecClassifier(random_state=0).fit(np.tile(X[:40], (3, 1)), np.tile(y[:40], 3))
    assert log_loss(y[40:], model.predict_proba(X[40:])) < 0.8


def test_overlapping_windows_are_held_out_by_recording():
    table = pd.DataFrame({"unit": np.repeat(range(40), 40), "t": np.tile(range(40), 40)})
    table = table.assign(
        x=noise(1600), label=np.random.default_rng(1).integers(2, size=40).repeat(40)
    )
    X, y, groups = as_windows(table, 30, step=1, id="unit", time="t", target="label")
    model = TS2VecClassifier(random_state=0).fit(X[groups < 20], y[groups < 20])
    assert log_loss(y[groups >= 20], model.predict_proba(X[groups >= 20])) < 0.85


def test_class_weights_move_the_decision():
    X, y = noise(200, 20), np.arange(200) % 10 == 0
    shares = [
        TS2VecClassifier(class_weight=weights, random_state=0)
        .fit(X, y)
        .predict_proba(noise(50, 20, seed=1))
        for weights in (None, {True: 50, False: 1})
    ]
    assert shares[0][:, 1].mean() < 0.2
    assert shares[1][:, 1].mean() > 0.4


@pytest.mark.parametrize(
    "head", [LogisticRegression(), RidgeClassifier(), KNeighborsClassifier()], ids=repr
)
def test_a_head_of_ones_own(head):
    (X, y), model = waves(40), TS2VecClassifier(head=head)
    assert held_out_score(model, X, y) == 1
    assert hasattr(model, "predict_proba") == hasattr(head, "predict_proba")
    assert model.explain(X[:1]).shape == (1, 1, 40)


def test_nested_parameters_reach_the_default_transformer():
    search = GridSearchCV(TS2VecClassifier(), {"transformer__max_iter": [2]}, cv=2).fit(*waves())
    transformer = search.best_estimator_.transformer_
    assert (transformer.n_iter_, transformer.pooling) == (2, "rich")


def test_misaligned_or_missing_labels_are_refused():
    X, y = long_frame(noise(4, 1, 9), list("dcba")), pd.Series([0, 1, 0, 1], list("abcd"))
    with pytest.raises(ValueError, match="another order"):
        TS2VecClassifier().fit(X, y)
    with pytest.raises(ValueError, match="no label"):
        TS2VecClassifier().fit(X, ["a", None, "b", "a"])


@pytest.mark.parametrize("model", [TS2VecClassifier(), TS2VecRegressor()], ids=repr)
def test_explain_finds_a_planted_shape_and_its_channel(model):
    X, y = 0.4 * noise(66, 5, 96), np.arange(66) % 2
    starts = np.random.default_rng(0).integers(80, size=66)
    for number in np.flatnonzero(y):
        X[number, 3, starts[number] :][:16] += 2 * np.sin(np.linspace(0, 2 * np.pi, 16))
    parts = model.set_params(random_state=0).fit(X[:60], y[:60]).explain(X[61::2])
    for own, start in zip(parts, starts[61::2], strict=True):
        channel, time = np.unravel_index(own.argmax(), own.shape)
        assert channel == 3
        assert start - 2 <= time < start + 18


def test_many_series_are_solved_in_parts(monkeypatch, capsys):
    monkeypatch.setattr(supervised, "EXACT_SIZE", 100)
    monkeypatch.setattr(ridge, "EXACT_SIZE", 200)
    rates = np.random.default_rng(0).uniform(0.2, 1, 900)
    X = np.sin(rates[:, None] * np.arange(30) + 6 * noise(900, 1)) + 0.1 * noise(900, 30)
    model = TS2VecRegressor(verbose=1).fit(X[:800], rates[:800])
    assert r2_score(rates[800:], model.predict(X[800:])) > 0.98
    assert "700/700" in capsys.readouterr().err


@given(st.integers(1, 4), st.sampled_from([3, 40]), st.booleans())
def test_held_out_predictions_equal_refits(group_size, n_columns, in_parts):
    X, Y = noise(24, n_columns).astype(np.float32) + 1, noise(24, 2, seed=1)
    Y += X[:, :2]
    examples = Examples(np.arange(24), Y, 1 + np.arange(24) % 3.0, np.arange(24) // group_size)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ridge, "PENALTIES", np.array([0.5]))
        if in_parts:
            found = ridge.solve_in_parts(X[:12], examples[:12], [(X[12:], examples[12:])])
        else:
            found = ridge.solve_exactly(X, examples)
    weights = examples.weights
    plain = Ridge(0.5 * np.cov(X.T, aweights=weights, bias=True).trace())
    assert_close(X @ found.coef + found.intercept, plain.fit(X, Y, weights).predict(X), 1e-3)
    for group in np.unique(examples.groups[:12]):
        out = examples.groups == group
        expected = plain.fit(X[~out], Y[~out], weights[~out]).predict(X[out])
        assert_close(found.held_out[:12][out[:12]], expected, 1e-3)


def test_only_true_repeats_are_merged():
    X = np.array([[1, 2, 3], [1, 2, 3], [3, 2, 1], [-1, -2, 3], [1, 2, 3], [np.nan] * 3])
    targets = np.array([[0.0], [0], [0], [0], [1], [0]])
    examples = Examples.of(read_panel(X, "series", "auto"), targets, np.ones(6))
    assert dict(zip(examples.rows, examples.weights, strict=True)) == {
        0: 1.6,
        2: 0.8,
        3: 0.8,
        4: 0.8,
    }
