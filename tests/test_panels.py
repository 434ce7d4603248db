import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV, GroupKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sktime.datasets import load_from_tsfile
from sktime.datatypes import convert_to

from skts2vec import as_panel
from tests.helpers import DATA, assert_close, long_frame, noise, small, waves

X = noise(3, 2, 12)
IDS = ["c", "a", "b"]
FRAME = long_frame(X, IDS)


def with_times(times):
    return FRAME.set_axis(pd.MultiIndex.from_arrays([FRAME.index.get_level_values(0), times]))


STEPS = np.tile(np.arange(12), 3)
FORMS = {
    "string ids": FRAME,
    "unused levels": long_frame(np.vstack([X, X]), [*IDS, "A", "B", "d"]).iloc[:36],
    "disjoint times": with_times(pd.date_range("2024", periods=36)),
    "ISO text times": with_times(pd.date_range("2024", periods=36).astype(str)),
    "numbers as text": with_times(STEPS.astype(str)),
    "time-major": FRAME.iloc[np.argsort(STEPS, kind="stable")],
    "out of order": FRAME.iloc[
        np.arange(36).reshape(3, 12)[:, np.random.default_rng(0).permutation(12)].ravel()
    ],
    "nested": pd.DataFrame([[pd.Series(c)[::-1] for c in s] for s in X], IDS, ["x", "y"]),
    "as_panel": as_panel(FRAME),
}


@pytest.mark.parametrize("form", FORMS)
def test_panels_give_the_arrays_features_with_their_ids(form):
    frame = small().set_output(transform="pandas").fit_transform(FORMS[form])
    assert list(frame.index) == IDS
    assert_close(frame, small().fit_transform(X))


def test_hierarchies_and_lists_of_frames():
    model = small().set_output(transform="pandas").fit(X)
    hierarchy = pd.concat({"south": FRAME, "north": 2 * FRAME}, names=["region"])
    frame = model.transform(hierarchy)
    assert frame.index.names == ["region", "unit"]
    assert list(frame.index[2:4]) == [("south", "b"), ("north", "c")]
    assert_close(frame, model.transform(np.vstack([X, 2 * X])))
    assert_close(model.transform(as_panel(hierarchy)), frame)
    assert_close(model.transform([FRAME.loc[i][::-1] for i in IDS]), frame[:3])


@pytest.mark.parametrize("convert", [lambda f: f, as_panel, lambda f: [f.loc[i] for i in IDS]])
@pytest.mark.parametrize("changed", [FRAME[["y", "x"]], FRAME.rename(columns={"x": "z"})])
def test_changed_channels_are_an_error(convert, changed):
    with pytest.raises(ValueError, match="feature names should match"):
        small().fit(convert(FRAME)).transform(convert(changed))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.concat([FRAME, FRAME.iloc[[15]]]), r"duplicate.*\('a', 3\)"),
        (FRAME.swaplevel(), "must be the time"),
        (with_times(pd.date_range("2024", periods=36).strftime("%d/%m/%Y")), "ambiguous"),
        (with_times(np.where(STEPS == 3, np.nan, STEPS)), "no time"),
        ([FRAME.loc["a"], FRAME.loc["b"][["y", "x"]]], "same order"),
    ],
)
def test_doubtful_panels_are_errors(frame, message):
    with pytest.raises(ValueError, match=message):
        small().fit(frame)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_timestamp_rows_keep_their_place_and_their_own_history(n_jobs):
    model = small(level="timestamp", context=5).set_output(transform="pandas").fit(FRAME)
    expected = pd.concat({i: model.transform(FRAME.loc[i]) for i in IDS})
    shuffled = FRAME.sample(frac=1, random_state=0)
    frame = model.set_params(n_jobs=n_jobs).transform(shuffled)
    assert frame.index.equals(shuffled.index)
    assert_close(frame, expected.loc[shuffled.index])


@pytest.mark.parametrize("library", [pd, pl])
def test_long_tables(library):
    rows = FORMS["out of order"].reset_index().assign(note="text")
    table = library.DataFrame(rows.to_dict("list"))
    panel = as_panel(table, id="unit", time="time", channels=["x", "y"])
    assert list(panel.index) == IDS
    assert_close(np.stack(panel), X, 0)
    with pytest.raises(ValueError, match="'note' is not numeric"):
        as_panel(table, id="unit", time="time")
    with pytest.raises(ValueError, match="no column 'date'"):
        as_panel(table, id="unit", time="date")


def test_as_panel_overrides_the_layout_after_a_split():
    wide = noise(6, 5, 3)
    part, _ = train_test_split(as_panel(long_frame(wide)), random_state=0)
    assert small(layout="channels_last").fit(part).n_channels_in_ == 5


def test_as_panel_splits_by_series():
    series, y = waves()
    search = GridSearchCV(make_pipeline(small(), SVC()), {"svc__C": [1, 100]}, cv=GroupKFold(3))
    assert search.fit(as_panel(long_frame(series)), y, groups=np.arange(24) // 4).best_score_ > 0.9


@pytest.mark.skipif(not DATA.exists(), reason="needs the data folder")
@pytest.mark.parametrize(
    "name", ["BasicMotions", "DodgerLoopDay", "GunPoint", "JapaneseVowels", "PickupGestureWiimoteZ"]
)
def test_native_files_in_every_return_type(name):
    path = str(DATA / "native" / f"{name}_TRAIN.ts")
    nested = load_from_tsfile(path, return_y=False, return_data_type="nested_univ")
    model = small().fit(nested)
    expected = model.transform(nested)
    assert_close(
        model.transform(np.load(DATA / "classification" / f"{name}.npz")["X_train"]), expected, 1e-4
    )
    assert_close(model.transform(convert_to(nested, "df-list")), expected)
    types = ["pd-multiindex"]
    if name not in ("JapaneseVowels", "PickupGestureWiimoteZ"):
        types += ["numpy3D"] if name == "BasicMotions" else ["numpy3D", "numpy2D"]
    for kind in types:
        assert_close(
            model.transform(load_from_tsfile(path, return_y=False, return_data_type=kind)), expected
        )
