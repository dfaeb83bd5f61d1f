"""Coming values that the user states."""

import pandas as pd
import pytest

from sojourn.data.ahead import extend
from sojourn.data.diary.read import read_diary
from sojourn.data.visits.read import read
from tests.data.files import days, refusal, says

MONTHS = [0, 6, 12, 18, 24]
DATES = ["2026-01-05", "2026-01-12", "2026-01-19", "2026-01-26", "2026-02-02"]


def visits(times):
    return read({"t": times[:2], "y": [1, 2], "dose": [0, 0]}, time="t", outcomes="y")


@pytest.mark.parametrize("times", [MONTHS, DATES])
def test_values_are_used_at_their_own_times_only(times):
    future = pd.DataFrame({"t": [times[3], times[2]], "dose": [200, 100]})
    assert extend(visits(times), 2, future).future().covariates["dose"].tolist() == [100, 200]
    says(refusal(extend, visits(times), 2, future.assign(t=times[3:])), "`t`", str(times[3]))


@pytest.mark.parametrize("future", [2.0, [1, 2], "dose"])
def test_values_need_the_names_of_their_columns(future):
    says(refusal(extend, visits(MONTHS), 2, future), "dict")


def test_a_diarys_coming_months_have_their_own_lengths():
    months = {"date": ["2027-10", "2027-11", "2027-12"], "seizures": [3, 0, 5]}
    coming = extend(read_diary(months), 4).future()
    assert coming.exposure * 365.25 / 12 == pytest.approx([31, 29, 31, 30])
    assert extend(read(months, time="date"), 4).future().exposure.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("period", "end", "starts", "lengths"),
    [
        ("week", "2024-12-30", ["2024-12-31", "2025-01-07"], [7, 7]),
        ("week", "2025-01-05", ["2025-01-06", "2025-01-13"], [7, 7]),
        ("month", "2025-01-30", ["2025-01-31", "2025-02-28"], [28, 31]),
    ],
)
def test_coming_periods_start_the_day_after_the_diary_ends(period, end, starts, lengths):
    diary = read_diary({"date": ["2024-11-06", "2024-12-30"]}, end=end, period=period)
    coming = extend(diary, 2).future()
    assert days(coming) == starts
    assert coming.exposure * diary.clock.days == pytest.approx(lengths)
    assert extend(diary.head(1), 1).future().times[0] == diary.times[1]


def test_each_patients_coming_week_follows_their_own_last_day():
    rows = [
        (who, day, day % 3) for who, last in (("a", 9), ("b", 14)) for day in range(1, last + 1)
    ]
    diaries = read_diary(pd.DataFrame(rows, columns=["patient", "day", "seizures"]), period="week")
    assert extend(diaries, 2).future().times.tolist() == [10, 17, 15, 22]
