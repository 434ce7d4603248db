"""The time grid, against pandas' own ranges."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skts2vec.data.find_grid import find_grid

BERLIN = "Europe/Berlin"


def dates(freq, n=120, start="2024-03-04", **options):
    return pd.date_range(start, periods=n, freq=freq, name="when", **options)


def without_freq(times):
    return times.repeat(1)


HOURS = dates("h", 24 * 70)
REGULAR = {
    **{
        freq: dates(freq)
        for freq in "20ms 7min h D 3D W-WED 28D B MS ME 2MS 6ME QS-FEB YE BMS BME BQE".split()  # noqa: SIM905
    },
    **{freq: dates(freq) for freq in ("SMS", "SME", "WOM-3FRI", "LWOM-MON")},
    "nanoseconds": dates("250ns", unit="ns"),
    "the 15th": dates("MS") + pd.Timedelta(days=14, hours=6),
    "the 30th": pd.DatetimeIndex(
        [pd.Timestamp("2020-01-30") + pd.DateOffset(months=n) for n in range(120)]
    ),
    "business hours": dates("bh", 400),
    "business hours in a zone": dates("bh", 400, tz=BERLIN),
    "nights absent": HOURS[(HOURS.hour > 5) & (HOURS.hour < 22)],
    "night shifts": HOURS[(HOURS.hour < 5) | (HOURS.hour > 20)],
    "short Saturdays": HOURS[(HOURS.day_of_week * 24 + HOURS.hour) < 5 * 24 + 12],
    "Mondays and Thursdays": dates(pd.offsets.CDay(weekmask="Mon Thu")),
    "hours over a clock change": dates("h", start="2024-10-24", tz=BERLIN),
    "a clock change to come": dates("h", start="2024-03-27", tz=BERLIN),
    "days in a zone": dates("D", 300, tz=BERLIN),
    "days in a dateutil zone": dates("D", 300, tz=f"dateutil/{BERLIN}"),
    "days at a fixed offset": dates("D", start="2024-01-01T00:00+05:30"),
    "24 hours in a zone": dates("24h", tz=BERLIN),
    "six hours on the wall": dates("6h", 200).tz_localize(BERLIN),
    "months in a zone": dates("MS", tz=BERLIN),
    **{
        f"periods {f}": pd.period_range("2001", periods=120, freq=f)
        for f in ("h", "D", "W", "M", "2M", "Q-NOV", "Y")
    },
    "durations": pd.timedelta_range("1s", periods=120, freq="250ms"),
    "odd numbers": pd.Index(np.arange(1, 240, 2)),
    "fractions": pd.Index(np.arange(120) / 4),
}


@pytest.mark.parametrize("name", REGULAR)
@pytest.mark.parametrize("absent", [[], [1], [7, 8, 9, 30]])
def test_a_grid_finds_its_gaps_and_continues(name, absent):
    whole = REGULAR[name]
    kept = np.delete(np.arange(2 * len(whole) // 3), absent)
    seen = without_freq(whole[kept])
    assert isinstance(seen, pd.PeriodIndex) or getattr(seen, "freq", None) is None
    grid = find_grid(seen)
    assert grid.steps(seen, seen[:1]).tolist() == kept.tolist()
    assert (
        grid.steps(whole[::-1], seen).tolist() == (np.arange(len(whole))[::-1] - kept[-1]).tolist()
    )
    continued = grid.times(np.arange(len(whole)) - kept[-1], seen)
    assert continued.equals(whole)
    assert (continued.dtype, continued.name) == (whole.dtype, whole.name)


@pytest.mark.parametrize("freq", ["B", "bh", "ME", "QS-FEB", "h", "SMS"])
def test_one_row_that_knows_its_step(freq):
    whole = dates(freq)
    assert find_grid(whole[:1]).times(range(120), whole[:1]).equals(whole)


@given(st.integers(0, 1000), st.sampled_from(["h", "D"]), st.sampled_from([0.05, 0.2, 0.4]))
def test_rows_lost_at_random_are_gaps(seed, freq, share):
    kept = np.flatnonzero(np.random.default_rng(seed).random(200) > share)
    times = dates(freq, 200)[kept]
    assert find_grid(times).steps(times, times[:1]).tolist() == (kept - kept[0]).tolist()


@pytest.mark.parametrize(
    ("name", "seasons"),
    [
        ("h", (24, 168)),
        ("D", (7, 365)),
        ("B", (5, 261)),
        ("W-WED", (52,)),
        ("MS", (12,)),
        ("SMS", (24,)),
        ("periods Q-NOV", (4,)),
        ("YE", ()),
        ("business hours", (8, 40)),
        ("odd numbers", ()),
    ],
)
def test_seasons(name, seasons):
    assert find_grid(REGULAR[name]).seasons == seasons


@pytest.mark.parametrize("freq", ["1s", "15min", "D"])
@pytest.mark.parametrize("drift", [False, True])
def test_jitter_keeps_the_steps_and_the_gaps(freq, drift):
    kept = np.delete(np.arange(500), [40, 41, 42, 300])
    error = np.random.default_rng(0).uniform(-0.1, 0.1, 500)
    step = dates(freq)[1] - dates(freq)[0]
    times = (dates(freq, 500) + step * (error.cumsum() if drift else error))[kept]
    grid = find_grid(times)
    assert str(grid) == str(find_grid(dates(freq)))
    assert grid.steps(times, times[:1]).tolist() == kept.tolist()


def test_jittered_business_hours_and_monthly_readings():
    rng = np.random.default_rng(0)
    hours = dates("bh", 400) + pd.to_timedelta(rng.integers(-99, 99, 400), "s")
    months = dates("MS", 40) + pd.to_timedelta(rng.integers(0, 5, 40), "D")
    for times in hours, months:
        steps = find_grid(times.delete(20)).steps(times, times[:1])
        assert steps.tolist() == list(range(len(times)))


@pytest.mark.parametrize("unit", ["ms", "s", "min", "D"])
def test_events_at_random_times_have_no_grid(unit):
    waits = 1 + np.random.default_rng(0).exponential(40, 600).astype(int)
    assert find_grid(pd.Timestamp("2024") + pd.to_timedelta(waits.cumsum(), unit)) is None
    assert find_grid(pd.Index(waits.cumsum())) is None


def test_series_share_a_step_but_not_an_origin():
    mondays, fridays, days = dates("W-MON", 20), dates("W-FRI", 20), dates("D", 50)
    grid = find_grid(mondays.append(fridays), np.array([20, 20]))
    assert grid.times([1], fridays)[0] == fridays[-1] + pd.Timedelta(days=7)
    assert grid.other_step(mondays.append(days), np.array([20, 50])) == (1, "1 day")
    mixed, sizes = days.append([mondays, days]), np.array([50, 20, 50])
    assert find_grid(mixed, sizes).other_step(mixed, sizes) == (1, "7 days")


def test_other_zones_and_a_day_across_a_clock_change():
    days = dates("D", 27, tz=BERLIN)  # to the eve of summer time
    grid, following = find_grid(days), dates("D", 30, tz=BERLIN)[27:]
    assert grid.steps(following.tz_convert("Asia/Tokyo"), days).tolist() == [1, 2, 3]
    assert grid.after(pd.to_timedelta([1, 2, 3], "D"), days).equals(following)
    with pytest.raises(ValueError, match="Europe/Berlin.*tz_localize"):
        grid.steps(following.tz_localize(None), days)


@pytest.mark.parametrize("freq", ["s", "h", "MS", "YS"])
@pytest.mark.parametrize("years", [100, -100])
def test_a_date_a_century_off_is_named(freq, years):
    times = dates(freq, 30)
    stray = times[-1:] + pd.DateOffset(years=years)
    with pytest.raises(ValueError, match=f"{stray[0]} lies"):
        find_grid(times).steps(times.append(stray), times)


@pytest.mark.parametrize(
    ("name", "time"),
    [("h", "2024-03-05 10:30"), ("B", "2024-03-09"), ("2MS", "2024-05-01"), ("ME", "2024-05-30")],
)
def test_a_time_off_the_grid_is_named(name, time):
    with pytest.raises(ValueError, match=f"{time}.* is not on the time grid"):
        find_grid(REGULAR[name]).steps(pd.DatetimeIndex([time]), REGULAR[name])
