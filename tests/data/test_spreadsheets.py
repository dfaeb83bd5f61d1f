"""Workbooks and column names as clinics really make them."""

import datetime as dt
import zipfile

import openpyxl
import pandas as pd
import pyreadstat
import pytest

from sojourn.data.diary.read import read_diary
from sojourn.data.visits.read import read
from tests.data.files import assert_counts, days, nan, refusal, says, write

WEEKS = [dt.date(2025, 1, 6) + dt.timedelta(7 * week) for week in range(8)]
COUNTS = [3, 0, 5, 2, 1, 0, 7, 4]
OTHERS = [1, 0, 2, 1, 0, 0, 1, 1]


def workbook(folder, dates=WEEKS, counts=COUNTS):
    book = openpyxl.Workbook()
    for row in [("Date", "Seizures"), *zip(dates, counts, strict=True)]:
        book.active.append(row)
    book.save(folder / "diary.xlsx")
    return folder / "diary.xlsx"


def table(*names):
    return pd.DataFrame({"Date": WEEKS} | dict(zip(names, (COUNTS, OTHERS), strict=False)))


def test_error_cells_and_formulas(tmp_path):
    path = workbook(tmp_path, counts=["#DIV/0!", *COUNTS[1:]])
    says(refusal(read_diary, path), "Row 2", "'Seizures'", "#DIV/0!")
    assert_counts(read_diary(workbook(tmp_path, counts=["#N/A", *COUNTS[1:]])), [nan, *COUNTS[1:]])
    says(read_diary(workbook(tmp_path, counts=["=1+2", *COUNTS[1:]])).notes, "cell B2", "blank")


def test_dates_that_a_spreadsheet_half_converted(tmp_path):
    saved = [dt.date(2025, d.day, d.month) if d.day <= 12 else f"{d:%d/%m/%Y}" for d in WEEKS]
    diary = read_diary(workbook(tmp_path, saved))
    assert days(diary) == list(map(str, WEEKS))
    assert_counts(diary, COUNTS)
    says(diary.notes, "exchanged day and month in 3 dates")
    shuffled = [saved[at] for at in (1, 4, 2, 6, 3, 5, 7, 0)]
    says(refusal(read_diary, workbook(tmp_path, shuffled)), "Row 3", "day and month")
    right = [d if d.day <= 12 else f"{d:%d/%m/%Y}" for d in WEEKS]
    assert days(read_diary(workbook(tmp_path, right))) == list(map(str, WEEKS))


@pytest.mark.parametrize(
    "names",
    [
        ("Focal seizures", "GTC"),
        ("Seizures (day time)", "Seizures (night)"),
        ("Seizures awake", "Seizures in sleep"),
        ("Day", "Night"),
        ("Absences", "Number of tablets"),
        ("How many times", "Mood"),
    ],
)
def test_a_column_that_may_hold_seizures_is_never_passed_over(names):
    says(refusal(read_diary, table(*names)), *names, "--count")
    assert_counts(read_diary(table(*names), count=names), [4, 0, 7, 3, 1, 0, 8, 5])


@pytest.mark.parametrize(
    "names", [("Sz", "Number of rescue doses"), ("Seizures", "Hours of sleep"), ("Total", "GTC")]
)
def test_other_numbers_do_not_hide_the_counts(names):
    assert_counts(read_diary(table(*names)), COUNTS)


@pytest.mark.parametrize("name", ["MRN", "Hospital number", "NHS number", "record_id"])
def test_file_numbers_are_neither_counts_nor_pooled(name):
    log = pd.DataFrame({name: [123456, 456789] * 2, "Date": [WEEKS[at] for at in (0, 1, 3, 7)]})
    says(refusal(read_diary, log), name, "--id")
    assert read_diary(log, id=name).patients == 2
    assert read_diary(log.assign(**{name: 123456})).values.sum() == 4


@pytest.mark.parametrize("name", ["Seizure", "Any fits today?"])
def test_a_row_that_answers_no_is_not_a_seizure(name):
    log = pd.DataFrame({"Date": [WEEKS[at] for at in (0, 1, 3, 7)], name: list("YNYN")})
    says(refusal(read_diary, log), name, "--types Y")
    assert_counts(read_diary(log, types="Y"), [1, 0, 0, 1, 0, 0, 0, 0])


def test_dates_still_to_come_are_pointed_out(tmp_path):
    diary = read_diary(workbook(tmp_path, counts=[*COUNTS[:5], None, None, None]))
    says(diary.notes, "last 3 periods", "--end")


def test_a_patient_called_max_is_no_summary(tmp_path):
    path = write(tmp_path, "id,month,y\nAl,0,1\nAl,6,2\nMax,0,3\nTotal,,6\n")
    assert read(path, id="id", time="month").ids.tolist() == ["Al", "Max"]


def test_spss_portable(tmp_path):
    pyreadstat.write_por(pd.DataFrame({"id": ["007", "7"], "y": [1.5, nan]}), tmp_path / "a.por")
    cohort = read(tmp_path / "a.por", id="id")
    assert cohort.ids.tolist() == ["007", "7"]
    assert_counts(cohort, [1.5, nan])


def test_open_document(tmp_path):
    rows = "".join(
        f'<table:table-row><table:table-cell office:value-type="date" office:date-value="{day}"/>'
        f'<table:table-cell office:value-type="float" office:value="{count}"/></table:table-row>'
        for day, count in zip(WEEKS, COUNTS, strict=True)
    )
    names = "".join(
        f'<table:table-cell office:value-type="string"><text:p>{name}</text:p></table:table-cell>'
        for name in ("Date", "Seizures")
    )
    sheet = f'<table:table table:name="a"><table:table-row>{names}</table:table-row>{rows}'
    with zipfile.ZipFile(tmp_path / "diary.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", sheet + "</table:table>")
    assert_counts(read_diary(tmp_path / "diary.ods"), COUNTS)


@pytest.mark.parametrize("name", ["Initials", "Name", "Surname", "Child's name", "Pt initials"])
def test_people_are_never_pooled_nor_quoted(name):
    log = pd.DataFrame({name: ["Zeb", "Quin"] * 2, "Date": [WEEKS[at] for at in (0, 1, 3, 7)]})
    message = refusal(read_diary, log)
    says(message, name, "--id")
    assert "Zeb" not in message
    assert read_diary(log, id=name).patients == 2
    assert read_diary(log.assign(**{name: "Zeb"})).values.sum() == 4
    assert read_diary(log.rename(columns={name: "Drug name"})).values.sum() == 4


@pytest.mark.parametrize("reader", [read, read_diary])
@pytest.mark.parametrize(("foot", "row"), [("22", 10), ("\n22\n", 11)])
def test_a_bare_total_under_a_lone_column_is_not_a_count(tmp_path, reader, foot, row):
    column = "\n".join(map(str, ["seizures", *COUNTS, ""]))
    says(refusal(reader, write(tmp_path, column + foot)), f"Row {row}", "sum of the rows above")
    assert_counts(reader(write(tmp_path, column + "21")), [*COUNTS, 21])
    assert_counts(read_diary({"week": range(9), "seizures": [*COUNTS, 22]}), [*COUNTS, 22])


def test_a_code_for_a_missing_count_is_not_a_count():
    coded = table("Seizures", "Dose").replace({0: 999})
    says(refusal(read_diary, coded), "Row 2", "--missing 999")
    diary = read_diary(coded, missing=999)
    assert_counts(diary, [3, nan, 5, 2, 1, nan, 7, 4])
    assert diary.covariates["Dose"].max() == 2
    assert read_diary(coded, missing="NA").values.sum() == 22 + 2 * 999
    assert_counts(read_diary(coded.replace({999: "?"}), missing="?"), diary.values[:, 0])


def test_a_frame_s_last_row_is_a_total_only_if_it_dwarfs_the_rest():
    assert len(read(pd.DataFrame({"y": [0, 1, 0, 1, 2]}))) == 5
    message = refusal(read, pd.DataFrame({"y": [3, 4, 2, 5, 3, 17]}))
    says(message, "sum of the rows above")
