"""Tables of counts."""

import numpy as np
import pandas as pd
import pytest

from sojourn.data.diary.read import read_diary
from tests.data.files import assert_counts, assert_same, days, nan, refusal, says, write


def table(dates, counts, **others):
    return pd.DataFrame({"date": dates, "seizures": counts} | others)


def daily(first, counts, **others):
    return table(pd.date_range(first, periods=len(counts)), counts, **others)


def test_a_blank_count_and_an_absent_period_are_missing(tmp_path):
    diary = read_diary(write(tmp_path, "week,seizures\n1,4\n2,\n3,0\n6,2\n7\n"))
    assert_counts(diary, [4, nan, 0, nan, nan, 2, nan])
    assert diary.source_rows.tolist() == [2, 3, 4, -1, -1, 5, 6]
    assert (diary.clock.period, diary.exposure.tolist()) == ("week", [1] * 7)


def test_a_table_of_only_the_bad_days_asks_what_the_others_mean():
    bad = table(["2026-03-02", "2026-03-03", "2026-03-05", "2026-03-15"], [2, 1, nan, 4])
    says(refusal(read_diary, bad), "10 days", "--absent zero", "--absent missing")
    zero, missing = (read_diary(bad, absent=each, period="week") for each in ("zero", "missing"))
    assert_counts(zero, [3, 4])
    assert_counts(missing, [3, 4])
    np.testing.assert_allclose(zero.exposure * 7, [6, 7])
    np.testing.assert_allclose(missing.exposure * 7, [2, 1])


def test_a_few_bad_weeks_are_not_mistaken_for_a_rhythm():
    bad = pd.DataFrame({"week": [1, 3, 5], "seizures": [2, 2, 1]})
    says(refusal(read_diary, bad), "2 weeks", "--absent")
    fortnightly = pd.DataFrame({"week": range(2, 14, 2), "seizures": 1})
    assert read_diary(fortnightly).clock.period == "2-week period"


def test_choosing_a_type_does_not_hide_that_only_bad_days_are_listed():
    bad = table(["2026-03-02", "2026-03-03", "2026-03-09"], [2, 1, 4], type=["a", "b", "a"])
    says(refusal(read_diary, bad, types="a"), "--absent")


def test_partial_weeks_and_blank_days_become_exposure():
    counts = [1.0] * 12
    counts[5] = nan
    diary = read_diary(daily("2026-03-06", counts), period="week")  # from a Friday
    assert days(diary) == ["2026-03-02", "2026-03-09", "2026-03-16"]
    assert_counts(diary, [3, 6, 2])
    np.testing.assert_allclose(diary.values[:, 0] / diary.exposure, 7)


def test_months_count_for_their_length():
    pooled = read_diary(daily("2024-01-01", [1] * 91), period="month")
    assert_counts(pooled, [31, 29, 31])
    np.testing.assert_allclose(pooled.values[:, 0] / pooled.exposure, 365.25 / 12)
    for dates in (
        ["2024-01", "2024-02", "2024-03"],
        ["Jan 2024", "Feb 2024", "March 2024"],
        ["2024-01-31", "2024-02-29", "2024-03-31"],
    ):
        assert_same(read_diary(table(dates, [31, 29, 31])), pooled)


def test_a_weekly_row_written_a_day_late_is_snapped():
    dates = ["2026-03-03", "2026-03-09", "2026-03-16", "2026-03-23", "2026-04-06", "2026-04-13"]
    diary = read_diary(table(dates, [0, 1, 2, 3, 4, 5]))
    assert_counts(diary, [0, 1, 2, 3, nan, 4, 5])
    assert days(diary)[0] == "2026-03-02"
    says(diary.notes, "1 row", "snapped")


def test_counts_at_irregular_visits_are_not_taken_for_single_days():
    visits = ["2026-01-05", "2026-01-20", "2026-03-11", "2026-05-30", "2026-06-19"]
    says(refusal(read_diary, table(visits, [4, 0, 9, 12, 3])), "no steady rhythm", "exposure")


def test_week_ending_dates_are_last_days():
    frame = pd.DataFrame({"Week ending": ["2026-03-08", "2026-03-15"], "Seizures": [1, 2]})
    assert days(read_diary(frame)) == ["2026-03-02", "2026-03-09"]


def test_weeks_cannot_be_regrouped_into_months():
    weekly = table(pd.date_range("2026-01-05", periods=9, freq="7D"), range(9))
    says(refusal(read_diary, weekly, period="month"), "by week", "--period")


def test_the_span_cuts_and_extends_a_table():
    weekly = table(pd.date_range("2026-03-02", periods=4, freq="7D"), [0, 1, 2, 3])
    cut = read_diary(weekly, start="2026-03-11", end="2026-03-17")
    assert_counts(cut, [1, 2])
    assert cut.exposure.tolist() == [1, 1]  # a row's count cannot be split
    assert read_diary(weekly, end="2026-03-24").exposure[-1] == pytest.approx(2 / 7)
    assert_counts(read_diary(weekly, end="2026-04-05"), [0, 1, 2, 3, nan])
    assert_counts(read_diary(weekly, not_kept=("2026-03-09", "2026-03-15")), [0, nan, 2, 3])


def test_exposure_is_summed_and_an_unwatched_day_is_missing():
    frame = daily("2026-03-07", [2, 0, 3, 1], hours=[8, 0, 6, 4])
    assert_counts(read_diary(frame, exposure="hours"), [2, nan, 3, 1])
    assert read_diary(frame, exposure="hours", period="week").exposure.tolist() == [8, 10]
    frame.loc[1, "seizures"] = 1
    says(refusal(read_diary, frame, exposure="hours"), "Row 2", "'hours'")


def test_a_pooled_covariate_is_its_mean_or_its_commonest_text():
    frame = daily("2026-03-02", [0] * 21, dose=[10] * 10 + [20] * 11, notes="seen by Dr Quill")
    frame["drug"] = [None] * 7 + ["a"] * 3 + ["b"] * 10 + [None]
    covariates = read_diary(frame, period="week").covariates
    np.testing.assert_equal(
        covariates.to_dict("list"), {"dose": [10, 110 / 7, 20], "drug": [nan, "b", "b"]}
    )


def test_two_rows_for_a_period_are_named():
    frame = table(["2026-03-02", "2026-03-03", "2026-03-02"], [1, 0, 2], patient="A")
    says(refusal(read_diary, frame), "Rows 1 and 3", "'A'", "2026-03-02")
    assert_counts(read_diary(frame, layout="events", period="day"), [3, 0])


def test_counts_of_other_things_are_not_taken_for_seizures():
    frame = daily("2026-03-02", [2, 5, 0], event=["seizure", "missed dose", "seizure"])
    says(refusal(read_diary, frame), "'event'", "--types")
    assert_counts(read_diary(frame, types="seizure"), [2, 0, 0])


@pytest.mark.parametrize(
    ("name", "times", "period"),
    [
        ("month", [202511, 202512, 202601], "month"),
        ("day", [20251230, 20251231, 20260101], "day"),
        ("Week starting", [46083, 46090, 46097], "week"),
        ("week", ["2025-W51", "2025-W52", "2026-W01"], "week"),
        ("time", ["Week 9", "Week 10", "week 11"], "week"),
    ],
)
def test_times_in_disguise(name, times, period):
    diary = read_diary(pd.DataFrame({name: times, "seizures": [4, 0, 1]}))
    assert_counts(diary, [4, 0, 1])
    assert diary.clock.period == period


def test_a_year_and_a_week_run_together_are_refused():
    says(refusal(read_diary, pd.DataFrame({"week": [202552, 202601], "n": 0})), "2026-W05")


def test_rows_by_type_add_up_or_are_selected():
    dates = ["2026-03-02", "2026-03-03"] * 2
    frame = table(dates, [1, 0, 5, nan], type=["Tonic", "Tonic", "Absence", "Absence"])
    assert_counts(read_diary(frame, types="all"), [6, nan])
    assert_counts(read_diary(frame, types="tonic"), [1, 0])


@pytest.mark.parametrize("cell", ["-1", "2.5", "2-3", "lots", "none", "-", "1e12", "inf"])
def test_a_bad_count_gives_its_row_and_value(tmp_path, cell):
    path = write(tmp_path, f"My diary\n\nweek,seizures\n1,4\n\n2,{cell}\n3,0\n")
    says(refusal(read_diary, path), "Row 6", f"'{cell}'", "'seizures'")


def test_a_bad_first_row_is_not_taken_for_a_title(tmp_path):
    says(refusal(read_diary, write(tmp_path, "week,seizures\n1,lots\n2,3\n3,0\n")), "Row 2", "lots")


@pytest.mark.parametrize("year", [2206, 1026, 2062, 2016])
@pytest.mark.parametrize("spelling", ["{}-03-20", "20/03/{}"])
def test_a_mistyped_year_names_its_row(year, spelling):
    dates = [f"2026-03-{day}" for day in range(14, 24)]
    dates[6] = spelling.format(year)
    says(refusal(read_diary, table(dates, 0)), "Row 7", str(year))


def test_a_mistyped_year_in_an_option_or_a_numbered_table_is_refused():
    says(refusal(read_diary, daily("2026-03-02", [0, 1]), end="2206-03-03"), "--end", "years")
    years = pd.DataFrame({"year": [2001, 2002, 2203, 2004, 2005], "count": 0})
    says(refusal(read_diary, years), "Row 3", "2203")


@pytest.mark.parametrize(
    ("header", "time", "count"),
    [
        ("Woche,Anfälle,Notiz", "Woche", "Anfälle"),
        ("Week number,Number of seizures,Dose (mg)", "Week number", "Number of seizures"),
        ("t,y,age", "t", "y"),
    ],
)
def test_columns_are_found(tmp_path, header, time, count):
    last = "x" if "Notiz" in header else 9
    rows = "".join(f"{week},{week % 3},{last}\n" for week in range(1, 7))
    diary = read_diary(write(tmp_path, f"{header}\n{rows}"))
    assert (diary.clock.name, diary.outcomes) == (time, (count,))
    says(diary.notes[0], repr(time), repr(count))


def test_rival_columns_are_listed_with_the_option():
    frame = pd.DataFrame({"day": [1, 2], "tonic": [1, 0], "absence": [4, 2]})
    says(refusal(read_diary, frame), "'tonic' or 'absence'", "--count")
    assert_counts(read_diary(frame, count="Tonic, Absence"), [5, 2])
    frame = daily("2026-03-02", [1, 2], reviewed=["2026-04-01", "2026-04-09"])
    says(refusal(read_diary, frame), "'date' or 'reviewed'", "--time")


def test_a_table_whose_counts_were_not_found_is_not_a_log():
    frame = daily("2026-03-02", [0] * 9).rename(columns={"seizures": "severity"})
    says(refusal(read_diary, frame), "--count", "--layout events")


def test_one_column_keeps_its_blank_lines(tmp_path):
    diary = read_diary(write(tmp_path, "seizures\n3\n\n0\n\n"), period="week")
    assert_counts(diary, [3, nan, 0])
    assert diary.clock.period == "week"


def test_many_patients_and_one_of_them():
    frame = pd.DataFrame({"patient": ["P10", "P2", "P2"], "week": [5, 2, 1], "n": [7, 0, 3]})
    diary = read_diary(frame)
    assert (diary.ids.tolist(), diary.ends.tolist()) == (["P2", "P10"], [2, 3])
    assert_counts(read_diary(frame, patient="P2"), [3, 0])
    says(refusal(read_diary, frame, patient="P3"), "'P2' and 'P10'")


def test_its_own_frame_reads_back():
    diary = read_diary(daily("2026-03-06", [1] * 12), period="week")
    pd.testing.assert_frame_equal(read_diary(diary.to_frame()).to_frame(), diary.to_frame())


@pytest.mark.parametrize(
    ("name", "patients", "periods", "total"),
    [("seizures_daily_204", 1, 204, 135), ("fetal_lamb", 1, 240, 86), ("ms_lesions", 3, 89, 397)],
)
def test_published_series_need_no_options(shared, name, patients, periods, total):
    diary = read_diary(shared / "data" / "counts" / f"{name}.csv")
    assert (diary.patients, len(diary), diary.values.sum()) == (patients, periods, total)
