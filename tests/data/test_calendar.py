"""Times that are written as parts of the calendar, or as a program's own numbers."""

import calendar

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from sojourn.data.diary.read import read_diary
from sojourn.data.visits.read import read
from tests.data.files import INPUTS, assert_counts, days, refusal, says

MONTHS = pd.date_range("2023-07-01", periods=14, freq="MS")


@pytest.mark.parametrize("name", ["week_wrap", "year_month", "mon_yy"])
def test_calendar_tables_are_read_in_the_order_kept(name):
    path = INPUTS / f"{name}.csv"
    assert_counts(read_diary(path), pd.read_csv(path)["seizures"])


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    "times",
    [
        {"month": MONTHS.month},
        {"Month": MONTHS.strftime("%b")},
        {"Week no": [*range(47, 54), *range(1, 8)]},
        {"day": [*range(22, 31), *range(1, 6)]},
        {"Year": MONTHS.year, "Month": MONTHS.month},
        {"year": [2024] * 6 + [2025] * 8, "week": [*range(47, 53), *range(1, 9)]},
        {"year": [1] * 12 + [2] * 2, "month": [*range(1, 13), 1, 2]},
        {
            "year": [2024] * 7 + [2025] * 7,
            "month": [12] * 7 + [1] * 7,
            "day": [*range(25, 32), *range(1, 8)],
        },
        {"period": MONTHS.strftime("%y-%b")},
    ],
)
def test_times_that_start_again_keep_their_order(times, direction):
    table = pd.DataFrame(times).assign(seizures=range(14))[::direction]
    assert_counts(read_diary(table), range(14))
    visits = read(table, time=list(times)[-1], outcomes="seizures")
    assert_counts(visits, range(14))


def test_numbers_that_are_merely_out_of_order_are_sorted():
    as_text = sorted(range(1, 13), key=str)
    assert_counts(read_diary({"month": as_text, "seizures": as_text}), range(1, 13))
    study = {"year": [2024] * 3 + [2025] * 3, "week": range(1, 7), "seizures": range(6)}
    assert read_diary(study, time="week").times.tolist() == [1, 2, 3, 4, 5, 6]


def test_a_year_is_filled_down_only_through_rows_in_order():
    table = {"Year": [2024, None, 2025, None], "Month": [11, 12, 1, 2], "seizures": range(4)}
    assert days(read_diary(table))[1::2] == ["2024-12-01", "2025-02-01"]
    says(refusal(read_diary, table | {"Month": [11, 1, 3, 4]}), "Row 2", "'Year'")


def test_a_block_for_each_type_is_not_another_year():
    months = [*range(7, 13), *range(1, 7)]
    table = {"month": months * 2, "type": ["tonic"] * 12 + ["absence"] * 12, "n": [*range(12)] * 2}
    assert_counts(read_diary(table), range(0, 24, 2))


def test_a_wall_calendar_has_a_row_for_each_year():
    grid = pd.DataFrame(np.arange(24).reshape(2, 12), columns=calendar.month_abbr[1:])
    diary = read_diary(grid.assign(Year=[2024, 2025]))
    assert_counts(diary, range(24))
    assert days(diary)[-1] == "2025-12-01"


def test_parts_that_make_no_date_and_days_with_no_year_are_refused():
    parts = {"year": 2025, "month": 2, "day": [27, 28, 29], "seizures": 0}
    says(refusal(read_diary, parts), "Row 3", "'day'", "no date")
    says(refusal(read_diary, {"date": ["Jan-22", "Jan-23", "Feb-22", "Feb-25"]}), "full date")


def test_seconds_since_1970():
    diary = read_diary(INPUTS / "unix.csv", period="day")
    assert (days(diary)[0], days(diary)[-1], diary.values.sum()) == ("2025-01-07", "2025-02-21", 6)
    millis = {"time": [1736237700000, 1736977200123]}
    assert days(read_diary(millis, period="day"))[-1] == "2025-01-15"


def test_a_month_among_full_dates_names_its_rows():
    says(refusal(read_diary, INPUTS / "sdtm_dtc.csv"), "Row 4", "'2024-02'")
    visits = {"date": ["5 Jan 2024", "March 2024", "9 Apr 2024", "06/2024"], "y": 1}
    says(refusal(read, visits, time="date"), "rows 2, 4")


@pytest.mark.parametrize(
    ("ending", "written", "number", "day"),
    [
        ("dta", "%tdDD/NN/CCYY", 23407, "2024-02-01"),
        ("dta", "%tm", 64 * 12 + 1, "2024-02-01"),
        ("dta", "%tw", 64 * 52 + 2, "2024-01-15"),
        ("dta", "%tcDDmonCCYY_HH:MM", 23407 * 86400e3, "2024-02-01"),
        ("xpt", "WORDDATE18.", 23407, "2024-02-01"),
        ("xpt", "MONYY7.", 23407, "2024-02-01"),
        ("xpt", "DATEAMPM22.", 23407 * 86400, "2024-02-01"),
        ("sav", "MOYR8", (23407 + 137775) * 86400, "2024-02-01"),
    ],
)
def test_a_files_own_date_format_decides(tmp_path, ending, written, number, day):
    path = tmp_path / f"visits.{ending}"
    write = getattr(pyreadstat, "write_xport" if ending == "xpt" else f"write_{ending}")
    write(
        pd.DataFrame({"date": [float(number)], "y": 1.0}), path, variable_format={"date": written}
    )
    assert days(read(path, time="date")) == [day]


def test_days_from_1960_are_never_a_spreadsheets():
    assert days(read_diary(INPUTS / "stata_dates.dta"))[0] == "2024-01-01"
    says(refusal(read_diary, {"date": [23376, 23383], "seizures": 0}), "Row 1", "1960")


def test_a_wild_date_matters_only_where_it_is_used(tmp_path):
    table = pd.DataFrame({"date": [23376.0, 23383], "stop": [23400.0, 9999999], "y": 1.0})
    path = tmp_path / "visits.dta"
    pyreadstat.write_dta(table, path, variable_format={"date": "%td", "stop": "%td"})
    assert read(path, time="date").outcomes == ("y",)
    says(refusal(read, path, time="stop"), "Row 2", "9999999")


def test_a_dose_that_changes_within_a_week_is_its_mean():
    path = INPUTS / "midweek_dose.csv"
    daily = pd.read_csv(path, parse_dates=["date"], index_col="date")["clobazam"]
    weekly = read_diary(path, count="focal", period="week").covariates["clobazam"]
    np.testing.assert_allclose(weekly, daily.resample("W").mean())
