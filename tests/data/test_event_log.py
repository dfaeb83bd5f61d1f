"""Diaries with a row for each seizure."""

import json
from collections import Counter
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from sojourn.data.diary.read import read_diary
from tests.data.files import assert_counts, days, nan, refusal, says, write

LOG = pd.DataFrame({"when": ["2026-03-04 09:30", "2026-03-04 09:30", "2026-03-20 22:00"]})
PRIVATE = ("Quill", "Marrow", "Elm Road", "51.5", "Auckland")
MIXED = """\ufeffIcon,Action,UTC Time,Time Zone,City Name,Address,Coordinates,Note
⚡,Seizure,2026-03-01 12:30:00,Pacific/Auckland,Marrow,"1 Elm Road, Marrow","51.5,0.1",with Quill
💊,Rescue dose,2026-03-01 12:40:00,Pacific/Auckland,Marrow,,,
⚡,Seizure at Quill's,2026-03-02 20:00:00,America/New_York,Marrow,,,
💊,No seizure,2026-03-04 01:00:00,Europe/London,Marrow,,,Quill
"""


def assert_private(*things):
    assert not [word for word in PRIVATE if word in str(things)]


def test_periods_with_no_entry_are_zero_inside_the_span():
    diary = read_diary(LOG, start="2026-02-26", end="2026-03-31")
    assert days(diary)[::5] == ["2026-02-23", "2026-03-30"]
    assert_counts(diary, [0, 2, 0, 1, 0, 0])
    np.testing.assert_allclose(diary.exposure * 7, [4, 7, 7, 7, 7, 2])
    assert diary.end_known
    says(diary.notes, "saved twice")


def test_without_an_end_the_present_is_not_known():
    diary = read_diary(LOG)
    assert_counts(diary, [2, 0, 1])
    assert not diary.end_known
    says(diary.notes, "--end")


def test_an_end_given_as_a_month_is_its_last_day():
    diary = read_diary(LOG, start="2026-03", end="2026-04", period="month")
    np.testing.assert_allclose(diary.exposure * 365.25 / 12, [31, 30])


def test_stretches_with_no_diary_are_missing():
    diary = read_diary(LOG, end="2026-03-22", not_kept=["2026-03-08..2026-03-17"])
    assert_counts(diary, [2, nan, 1])
    np.testing.assert_allclose(diary.exposure * 7, [4, 7, 5])


def test_a_gap_too_long_to_believe_is_pointed_out():
    dates = [*pd.date_range("2025-01-01", "2025-03-01", freq="2D"), *["2025-08-01"] * 2]
    log = pd.DataFrame({"date": dates})
    says(read_diary(log).notes, "--not-kept 2025-03-01..2025-07-31")
    assert "gap" not in str(read_diary(log, not_kept="2025-03-01..2025-07-31").notes)
    sparse = pd.DataFrame({"date": ["2025-01-01", "2025-03-09", "2025-04-01", "2025-09-01"]})
    assert "gap" not in str(read_diary(sparse).notes)


def test_numbers_beside_the_entries_are_not_taken_for_counts():
    assert_counts(read_diary(LOG.assign(id=[1, 2, 3], duration=[30, 40, 9])), [2, 0, 1])
    says(refusal(read_diary, LOG.assign(pulse=[90, 95, 99])), "--count pulse", "--layout events")
    assert_counts(read_diary(LOG.assign(pulse=[90, 95, 99]), layout="events"), [2, 0, 1])


def test_the_blank_days_of_a_calendar_are_not_seizures():
    kinds = ["tonic", None, None, "absence", None, None]
    calendar = pd.DataFrame({"date": pd.date_range("2026-03-02", periods=6), "type": kinds})
    says(refusal(read_diary, calendar), "--types")
    assert_counts(read_diary(calendar, types="*"), [2])


def test_a_serial_number_is_not_a_count():
    log = pd.concat([LOG, LOG]).assign(**{"Seizure #": range(1, 7)})
    assert_counts(read_diary(log), [4, 0, 2])


def test_several_people_are_never_pooled():
    says(refusal(read_diary, LOG.assign(name=["Quill", "Marrow", "Quill"])), "--id name")
    assert read_diary(LOG.assign(patient=["b", "a", "b"])).lengths.tolist() == [1, 3]
    alone = read_diary(LOG.assign(patient="Quill"))
    assert_private(alone.to_frame().to_csv(), alone.notes, alone.ids)


def test_a_mixed_log_asks_which_entries_count(tmp_path):
    path = write(tmp_path, MIXED)
    message = refusal(read_diary, path)
    says(message, "'Seizure'", "'Rescue dose'", "--types")
    assert_private(message, refusal(read_diary, path, types="tonic"))
    exact = read_diary(path, types="seizure", period="day")
    assert days(exact) == ["2026-03-02", "2026-03-03", "2026-03-04"]  # in local time
    assert_counts(exact, [1, 0, 0])
    says(exact.notes, "2 mention a seizure")
    assert_counts(read_diary(path, types="seizure*", period="day"), [2, 0, 0])
    assert_private(exact.to_frame().to_csv(), exact.notes, exact.levels)


def test_a_note_in_the_date_column_is_not_repeated(tmp_path):
    message = refusal(read_diary, write(tmp_path, "date\n2026-03-01\nsaw Quill\n2026-03-04\n"))
    says(message, "Row 3")
    assert_private(message)


def test_entries_under_any_column_name_are_told_apart():
    log = LOG.assign(description=["seizure", "medication", "seizure"])
    says(refusal(read_diary, log), "'description'", "--types")
    assert_counts(read_diary(log, types="seizure"), [1, 0, 1])


@pytest.fixture
def export():
    seizures = [
        {"Date_Time": time, "type": kind, "length_min": "2", "EventLocationLAT": "51.5"}
        for time, kind in [
            ("2026-03-10 23:59:00", "Tonic Clonic"),
            ("2026-03-03 08:00:00", "Tonic"),
            ("2026-03-03 08:00:00", "Other"),
        ]
    ]
    info = {"First Name": "Quill", "Last Name": "Marrow", "Download date": "2026-03-29 10:00:00"}
    return {"Info": [info], "Medications": [{"Notes": "Elm Road"}], "Seizures": seizures}


def test_seizure_tracker_ends_at_its_export(tmp_path, export):
    path = write(tmp_path, json.dumps(export), "export.json")
    diary = read_diary(path)
    assert_counts(diary, [2, 1, 0, 0])
    assert diary.end_known
    assert_private(diary.to_frame().to_csv(), diary.notes)
    assert_counts(read_diary(path, types="tonic", end="2026-03-15"), [1, 0])


@pytest.mark.parametrize("downloaded", [None, "04/05/2026", "2026-03-01"])
def test_seizure_tracker_without_a_usable_date_has_no_end(tmp_path, export, downloaded):
    export["Info"] = {"Download date": downloaded}
    diary = read_diary(write(tmp_path, json.dumps(export), "export.json"))
    assert_counts(diary, [2, 1])
    assert not diary.end_known


DAY = st.dates(date(2023, 11, 1), date(2024, 4, 1))
PERIOD_OF = {
    "day": lambda day: day,
    "week": lambda day: day - timedelta(day.weekday()),
    "month": lambda day: day.replace(day=1),
}


@given(
    st.lists(st.tuples(st.sampled_from("AB"), DAY), min_size=1, max_size=30),
    st.tuples(DAY, DAY).map(sorted),
    st.lists(st.tuples(DAY, DAY).map(sorted), max_size=3),
    st.sampled_from(list(PERIOD_OF)),
)
def test_any_log_agrees_with_counting_day_by_day(entries, span, breaks, period):
    every = [span[0] + timedelta(n) for n in range((span[1] - span[0]).days + 1)]
    kept = [day for day in every if not any(low <= day <= high for low, high in breaks)]
    assume(kept)
    log = pd.DataFrame(entries, columns=["who", "date"])
    options = {"start": span[0], "end": span[1], "not_kept": breaks, "period": period}
    diary = read_diary(log, id="who", layout="events", **options)

    within = PERIOD_OF[period]
    watched = Counter(map(within, kept))
    seen = Counter((who, within(day)) for who, day in entries if day in kept)
    standard = {"day": 1, "week": 7, "month": 365.25 / 12}[period]
    rows = [(who, p) for who in sorted(set(log["who"])) for p in sorted(set(map(within, every)))]
    assert days(diary) == [str(p) for _, p in rows]
    assert_counts(diary, [seen[row] if watched[row[1]] else nan for row in rows])
    np.testing.assert_allclose(diary.exposure, [watched[p] / standard or 1 for _, p in rows])


def test_a_diary_is_said_to_run_between_its_own_dates():
    diary = read_diary(LOG, start="2026-02-25", end="2026-03-26")
    says(diary.notes[0], "2026-02-25 to 2026-03-26")
    weekly = read_diary({"date": ["2026-03-02", "2026-03-09"], "seizures": [1, 0]})
    says(weekly.notes[0], "2026-03-02 to 2026-03-15")
