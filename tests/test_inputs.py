"""Arrays and lists, as users really have them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skts2vec.data import panel, survey
from skts2vec.inference import pieces
from tests.helpers import POOLINGS, assert_close, noise, small


def padded(series, before, length):
    return np.stack(
        [np.pad(s, ((0, 0), (before, length - s.shape[1])), constant_values=np.nan) for s in series]
    )


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize("scale", ["channel", "series", None])
def test_neither_batch_mates_nor_padding_matter(pooling, scale):
    series = [noise(2, length, seed=length) for length in (5, 17, 40)]
    model = small(pooling=pooling, scale=scale, differences=True)
    together = model.fit_transform(series)
    assert_close(together, np.vstack([model.transform([one]) for one in series]), 1e-4)
    assert_close(model.fit_transform(padded(series, 3, 60)), together)


@given(
    st.lists(st.integers(0, 70), min_size=1, max_size=5),
    st.integers(1, 3),
    st.sampled_from(POOLINGS),
    st.sampled_from([0, 0.2, 0.7]),
    st.sampled_from(["list", "padded", "frames", "objects"]),
)
def test_any_container_of_any_series_gives_each_its_own_row(
    lengths, channels, pooling, gaps, container
):
    rng = np.random.default_rng(0)
    series = [
        np.where(rng.random((channels, n)) < gaps, np.nan, rng.normal(size=(channels, n)))
        for n in lengths
    ]
    model = small(pooling=pooling, max_iter=1).fit(noise(4, channels, 20))
    X = {
        "list": series,
        "padded": padded(series, 2, 75),
        "frames": [pd.DataFrame(s.T) for s in series],
        "objects": pd.Series([*series, None]).iloc[:-1],
    }[container]
    rows = model.transform(X)
    assert rows.dtype == np.float32
    for row, one in zip(rows, series, strict=True):
        assert np.isnan(row).all() if np.isnan(one).all() else np.isfinite(row).all()
        assert_close(row, model.transform([one])[0], 1e-4)


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize("length", [1, 2, 200])
def test_any_length_after_fit(pooling, length):
    model = small(pooling=pooling).fit(noise(8, 3, 50))
    rows = model.transform(noise(4, 3, length))
    assert rows.shape == (4, len(model.get_feature_names_out()))
    assert np.isfinite(rows).all()


@pytest.mark.parametrize("differences", [False, True])
@pytest.mark.parametrize("scale", ["channel", "series"])
@pytest.mark.parametrize(
    ("place", "value"), [(np.s_[:, :, 10:20], np.nan), (np.s_[:, 0], 0.1), (np.s_[:, 0], np.nan)]
)
def test_gaps_and_dead_channels_still_tell_series_apart(place, value, scale, differences):
    X = noise(6, 2, 40)
    X[place] = value
    rows = small(scale=scale, differences=differences).fit_transform(X)
    assert np.isfinite(rows).all()
    assert np.abs(np.diff(rows, axis=0)).max(1).min() > 1e-3


def test_a_channel_never_seen_in_fit_is_ignored():
    X = noise(6, 2, 40)
    blind = np.where([[True], [False]], np.nan, X)
    model = small().fit(blind)
    assert_close(model.transform(X * [[1e6], [1]]), model.transform(blind), 0)


def read_only_memmap(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize(
    "convert",
    [
        lambda X, _: X.astype(np.float32),
        lambda X, _: X.astype(np.uint8),
        lambda X, _: X.astype(">i4"),
        lambda X, _: X.astype(object),
        lambda X, _: pd.DataFrame(X).astype("Int64"),
        lambda X, _: pl.DataFrame(X),
        lambda X, _: np.asfortranarray(X),
        lambda X, _: X[::-1, ::-1].copy()[::-1, ::-1],
        lambda X, _: X.tolist(),
        read_only_memmap,
    ],
)
def test_storage_does_not_matter_and_is_untouched(convert, tmp_path):
    X = np.random.default_rng(0).integers(0, 200, (8, 30)).astype(float)
    given_X = convert(X.copy(), tmp_path)
    assert_close(
        small(differences=True).fit_transform(given_X), small(differences=True).fit_transform(X)
    )
    assert (np.array(given_X, float) == X).all()


def test_every_spelling_of_missing_is_a_gap():
    X = noise(8, 30)
    X[2, 4:9] = np.nan
    expected = small().fit_transform(X)
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=-999), -999)
    for spelt in pd.DataFrame(X).astype("Float64"), masked, np.where(np.isnan(X), None, X):
        assert_close(small().fit_transform(spelt), expected)


@pytest.mark.parametrize("scale", ["channel", "series"])
@pytest.mark.parametrize(("factor", "offset"), [(1, 1e9), (1e-30, 0), (1e30, 0)])
def test_scaling_comes_before_float32(scale, factor, offset):
    X, model = noise(8, 2, 30), small(scale=scale, differences=True, max_iter=0)
    assert_close(model.fit_transform(X * factor + offset), model.fit_transform(X))


@pytest.mark.parametrize("scale", ["channel", "series"])
def test_scaling_does_not_depend_on_chunks(monkeypatch, scale):
    X = noise(7, 2, 700) * [[3], [0.1]] + 50
    X[0, 0, 100:400] = np.nan
    model = small(max_iter=0, differences=True, scale=scale)
    expected = model.fit_transform(X)
    monkeypatch.setattr(panel, "BLOCK_VALUES", 3000)
    monkeypatch.setattr(survey, "PIECE_VALUES", 1)
    assert_close(model.fit_transform(X), expected)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_long_series_in_pieces_equals_it_whole(monkeypatch, pooling):
    X = [noise(1, 700).cumsum(1), noise(1, 30), noise(1, 241)]
    model = small(pooling=pooling, differences=True).fit(X)

    def results():
        segments = model.encode_segments(X, [(0, 100, 500), (2, 240, 241)])
        return model.transform(X), np.vstack(model.encode(X, window=4, mask_last=True)), segments

    whole = results()
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 1)
    assert pieces.piece_length(model.encoder_.config) == 120
    for pieced, expected in zip(results(), whole, strict=True):
        assert_close(pieced, expected, 1e-4)


def test_layouts():
    X = noise(8, 3, 100)
    expected = small().fit_transform(X)
    for last in X.swapaxes(1, 2), list(X.swapaxes(1, 2)):
        assert_close(small(layout="channels_last").fit_transform(last), expected)
    assert small(layout="channels_first").fit(noise(8, 30, 3)).n_channels_in_ == 30


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (noise(8, 100, 3), r"\(8, 100, 3\).*channels_last.*channels_first"),
        (list(noise(8, 100, 3)), "channels_last.*channels_first"),
        ([noise(20, 3), noise(30, 3)], "different channel counts.*channels_last"),
        (np.array([[1, np.inf, 2]]), "infinity.*NaN"),
        (np.array([["1", "b"]]), "text"),
        ([[1, 2, "three"], [1, 2, 3]], "text"),
        (pd.DataFrame({"t0": [1, 2], "label": ["a", "b"]}), "'label' is not numeric"),
        (np.full((3, 9), np.nan), "no observed value"),
        (noise(9), "Reshape your data"),
        (noise(2, 2, 2, 9), r"\(series, channels, time\)"),
        ([], "0 sample"),
    ],
)
def test_bad_input_names_its_cause(X, message):
    with pytest.raises(ValueError, match=message):
        small().fit(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (noise(4, 2, 20), "2 channels, but.*fitted on 1"),
        (noise(4, 21), r"(?s)21 features.*\(series, 1, time\)"),
        (np.full((4, 20), -np.inf), "infinity"),
    ],
)
def test_bad_input_after_fit(X, message):
    with pytest.raises(ValueError, match=message):
        small().fit(noise(8, 20)).transform(X)


def test_unscaled_values_have_a_limit():
    with pytest.raises(ValueError, match="too large"):
        small(scale=None).fit(noise(8, 20)).transform(np.full((4, 20), 1e30))


def test_only_2d_input_fixes_the_length():
    model = small().fit(noise(8, 20))
    assert model.n_features_in_ == 20
    assert not hasattr(model.fit(list(noise(8, 20))), "n_features_in_")
