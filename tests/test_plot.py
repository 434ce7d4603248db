import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from skts2vec import TS2VecAnomalyDetector, TS2VecClassifier
from skts2vec.plot import (
    AnomalyDisplay,
    EmbeddingDisplay,
    ExplanationDisplay,
    LossCurveDisplay,
    RepresentationDisplay,
)
from tests.helpers import assert_close, noise, small, waves


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def test_the_loss_curve():
    model, ax = small().fit(noise(4, 9)), plt.subplots()[1]
    assert LossCurveDisplay.from_estimator(model, ax=ax).ax_ is ax
    assert_close(ax.lines[0].get_ydata(), model.loss_curve_)


def test_the_map_has_a_group_for_each_label_and_skips_empty_series():
    X, y = waves()
    X[0] = np.nan
    display = EmbeddingDisplay.from_estimator(small().fit(X), X, np.array(["_slow", "$fast^$"])[y])
    names = [text.get_text() for text in display.ax_.get_legend().get_texts()]
    assert names == ["$fast^$", "_slow"]
    assert [len(group.get_offsets()) for group in display.ax_.collections] == [12, 11]
    display.figure_.canvas.draw()
    assert (
        len(EmbeddingDisplay(display.features, noise(24)).plot().figure_.axes) == 2
    )  # a colour bar


def test_the_heat_map_shows_the_chosen_series():
    X = [noise(2, 9), noise(2, 30)]
    model = small().fit(X)
    display = RepresentationDisplay.from_estimator(model, X, series=1, n_features=5)
    assert_close(display.representation, model.encode(X)[1])
    assert_close(display.ax_[0].lines[1].get_ydata(), X[1][1])
    assert display.ax_[1].collections[0].get_array().shape == (5, 30)


def test_alarms_are_marked_at_their_times():
    X = pd.Series(noise(200), pd.date_range("2024", periods=200))
    detector = TS2VecAnomalyDetector(small(context=4), contamination=0.05).fit(X)
    _, threshold, alarms = AnomalyDisplay.from_estimator(detector, X).ax_[1].lines
    assert threshold.get_ydata()[0] == -detector.offset_
    assert list(alarms.get_xdata()) == list(X.index[detector.predict(X) < 0])


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(400),
        pd.date_range("2024", periods=400, freq="h", tz="Asia/Tokyo"),
        pd.period_range("2024-01-01", periods=400, freq="D"),
        pd.timedelta_range("0s", periods=400, freq="s"),
    ],
)
def test_events_of_one_host_are_shaded_and_named_as_plain_text(index):
    names = ["_load", r"$\cost$"]
    frames = {
        host: pd.DataFrame(noise(400, 2, seed=n), index, names) for n, host in enumerate("ab")
    }
    detector = TS2VecAnomalyDetector().fit(pd.concat(frames))
    frames["b"].iloc[300, 1] += 30
    frames["b"].iloc[100:120] = np.nan
    display = AnomalyDisplay.from_estimator(detector, pd.concat(frames), series="b")
    display.figure_.canvas.draw()
    above, below = display.ax_
    assert display.events.start.tolist() == list(display.series.index[[100, 300]])
    assert len(above.patches) == 2
    assert [text.get_text() for text in below.texts] == names[1:]
    assert [text.get_text() for text in above.get_legend().get_texts()] == names
    with pytest.raises(ValueError, match="Pass series"):
        AnomalyDisplay.from_estimator(detector, pd.concat(frames))


def test_an_explanation_puts_the_telling_channel_first():
    X, y = waves()
    hours = pd.date_range("2026", periods=40, freq="h")
    frames = [
        pd.DataFrame({"idle": noise(40, seed=n), "$cost_^$": x[0]}, hours) for n, x in enumerate(X)
    ]
    model = TS2VecClassifier(random_state=0).fit(frames, y)
    display = ExplanationDisplay.from_estimator(model, frames, series=3)
    assert [ax.get_ylabel() for ax in display.ax_] == ["$cost_^$", "idle"]
    assert list(display.ax_[0].lines[0].get_xdata()) == list(hours)
    assert_close(display.parts, model.explain(frames[3:4])[0])
    display.figure_.canvas.draw()
