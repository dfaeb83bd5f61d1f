"""Medication lists as people keep them, and what a log says of single days."""

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.data.diary.days import by_day, marked
from sojourn.data.diary.medication import doses, read_medication
from sojourn.data.diary.menses import read_menses
from tests.diaries import dated

WEEKS = sj.read_diary(dated([1, 2, 0, 3, 1, 2]))


def weekly(*rows, columns=("drug", "dose", "start", "stop"), diary=WEEKS):
    listed = read_medication(pd.DataFrame(rows, columns=columns), diary)
    return doses(diary, listed).table.to_dict("list")


def test_a_titration_needs_no_stops_and_a_midweek_change_is_averaged():
    rows = ("Lacosamide", 70, "2024-01-08", ""), ("lacosamide", 140, "2024-01-17", "2024-01-28")
    assert weekly(*rows) == {"Lacosamide": [0, 70, 120, 140, 0, 0]}


def test_a_short_course_replaces_a_long_one_while_it_runs():
    rows = ("A", 10, "2023-01-01", "2025-01-01"), ("A", 20, "2024-01-15", "2024-01-21")
    assert weekly(*rows, rows[1]) == {"A": [10, 10, 20, 10, 10, 10]}


def test_morning_and_evening_rows_add_up_and_rescue_drugs_are_left_out():
    rows = [("A", dose, "2024-01-08", "ongoing") for dose in (10, 20)]
    assert weekly(*rows, ("Midazolam", "10 mg prn", "", "")) == {"A": [0, 30, 30, 30, 30, 30]}


@pytest.mark.parametrize(
    "dose", ["1000", "1,000 mg", "1 g", "500mg BD", "2 x 500", "250-0-750", "500 mg twice daily"]
)
def test_a_dose_is_read_as_it_is_written(dose):
    columns = ("Medication", "Dose", "Start date")
    assert weekly(("A", dose, "2020-01-01"), columns=columns) == {"A": [1000] * 6}


@pytest.mark.parametrize(
    ("row", "column"),
    [
        (("A", "100-200", "2024-01-15", ""), "dose"),
        (("A", "", "2024-01-15", ""), "dose"),
        (("A", "50", "2024-01-15", "2024-01-02"), "stop"),
        (("A", "50", "spring", ""), "start"),
        (("", "50", "2024-01-15", ""), "drug"),
    ],
)
def test_a_row_that_cannot_be_read_is_named(row, column):
    with pytest.raises(sj.DataError, match=f"Row 2 of column '{column}'"):
        weekly(("A", "25", "2024-01-08", ""), row)


def test_each_patient_gets_their_own_rows_and_a_list_for_several_must_say_whose():
    both = sj.read_diary(pd.concat([dated([1, 2]).assign(id=who) for who in ("07", "7")]))
    listed = pd.DataFrame({"id": ["7", "07"], "drug": ["A", "B"], "start": "2024-01-08"})
    assert doses(both.take(0), read_medication(listed, both)).table.to_dict("list") == {"B": [0, 1]}
    with pytest.raises(sj.DataError, match="needs a column 'id'"):
        read_medication(listed.drop(columns="id"), both)


def test_columns_named_for_drugs_are_doses_and_a_blank_is_never_zero():
    table = dated([1, 2, 0]).assign(
        clobazam=[0, np.nan, 10], treatment=["placebo", "X", "X"], sleep=7, rescue_doses=[0, 1, 0]
    )
    found = doses(sj.read_diary(table), None)
    np.testing.assert_equal(
        found.table.to_dict("list"), {"clobazam": [0, np.nan, 10], "X": [0, 1, 1]}
    )
    assert "blank in 1 week" in found.notes[0]


def test_a_log_keeps_its_days_and_tells_rescue_doses_and_periods_from_seizures():
    kinds = ["Tonic-clonic", "Buccal midazolam 10 mg", "Period started", "Absence", "Absence"]
    log = pd.DataFrame({"date": [f"2024-01-0{day}" for day in (2, 2, 3, 8, 8)], "type": kinds})
    options = {"end": "2024-01-09", "not_kept": "2024-01-05..2024-01-06"}
    diary = sj.read_diary(log, **options)
    np.testing.assert_equal(by_day(diary).counts, [1, 0, 0, np.nan, np.nan, 0, 2, 0])
    first = by_day(diary).first
    assert [list(marked(diary, kind) - first) for kind in ("rescue", "menses")] == [[0], [1]]
    absences = by_day(sj.read_diary(log, types="absence", **options))
    assert (absences.counts[0], absences.every[0]) == (0, 1)


def test_an_entry_that_may_be_a_seizure_with_a_rescue_dose_is_asked_about():
    log = pd.DataFrame({"date": ["2024-01-02", "2024-01-09"], "type": ["Tonic", "Fit, midazolam"]})
    with pytest.raises(sj.DataError, match="may mix seizures"):
        sj.read_diary(log)


def test_the_dates_of_periods_come_as_text_or_in_a_file(tmp_path):
    (path := tmp_path / "periods.csv").write_text("began\n2024-01-03\n2024-01-31\n")
    assert (
        read_menses(str(path), WEEKS)
        == read_menses("2024-01-03,2024-01-31", WEEKS)
        == (19725, 19753)
    )


@pytest.mark.parametrize("name", ["Freq", "How often", "Doses per day", "Tablets per day"])
def test_a_column_of_how_often_is_not_passed_over(name):
    rows = ("A", 500, 1, "2023-01-01"), ("A", 500, 2, "2024-01-22")
    found = weekly(*rows, columns=("Drug", "Dose (mg)", name, "Start"))
    assert found == {"A": [500] * 3 + [1000] * 3}


def test_a_dose_in_several_columns_or_units_is_refused():
    with pytest.raises(sj.DataError, match="Total daily dose"):
        weekly(("A", 5, 10, "2023-01-01"), columns=("Drug", "AM dose", "PM dose", "Start"))
    with pytest.raises(sj.DataError, match="another unit"):
        weekly(("A", "5 ml bd", "2023-01-01", ""), ("A", "500 mg bd", "2024-01-22", ""))


def test_a_new_night_dose_leaves_the_morning_s_alone():
    rows = [("A", f"10 mg {part}", "2024-01-01", "") for part in ("mane", "nocte")]
    assert weekly(*rows, ("A", "30 mg nocte", "2024-01-15", "")) == {"A": [20] * 2 + [40] * 4}
