"""However a file was saved or typed, it gives the clean result or a message with the cause."""

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from sojourn.data.cells.dates import parse_date
from sojourn.data.diary.read import read_diary
from sojourn.data.visits.read import read
from tests.data.files import assert_counts, assert_same, days, refusal, says, write

CLEAN = "id,date,y\nZoë,2026-03-02,1.5\nZoë,2026-03-16,1200\nAl,2026-03-09,-2.25\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "title": "Clinic visits, spring\n\n" + CLEAN,
    "details": "Exported:,2026-04-01\nBy:,the clinic\n" + CLEAN,
    "group names": "who and when,,score\n" + CLEAN,
    "units": CLEAN.replace("y\n", "y\n,,(points)\n"),
    "totals": CLEAN + "\nTotal,,1199.25\nMean,,399.75\n,,\n",
    "spreads": CLEAN + "Mean,,399.75\nSD,,693\nMax,,1200\n",
    "annotated total": CLEAN + "Total (3 visits),checked,1199.25\n",
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "semicolons": SEMICOLONS,
    "declared separator": "sep=;\n" + SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "typographic minus": CLEAN.replace("-2.25", "\u22122.25"),
    "split accent": CLEAN.replace("ë", "e\u0308", 1),
    "padding": CLEAN.replace("Al", "Al\0"),
}


def visits(source, **options):
    return read(source, id="id", time="date", **options)


@pytest.fixture
def clean(tmp_path):
    cohort = visits(write(tmp_path, CLEAN))
    assert_counts(cohort, [-2.25, 1.5, 1200])
    assert cohort.ids.tolist() == ["Al", "Zoë"]
    return cohort


@pytest.fixture
def frame():
    dates = pd.to_datetime(["2026-03-02", "2026-03-16", "2026-03-09"])
    return pd.DataFrame({"id": ["Zoë", "Zoë", "Al"], "date": dates, "y": [1.5, 1200, -2.25]})


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(tmp_path, clean, form):
    assert_same(visits(write(tmp_path, FORMS[form])), clean)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(tmp_path, clean, encoding):
    assert_same(visits(write(tmp_path, CLEAN, encoding=encoding)), clean)


@pytest.mark.parametrize("name", ["Seë Râtö-Taçrétâ", "愧筋苛痕", "Beve 👨\u200d💻 ✅"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, name):
    assert name in visits(write(tmp_path, CLEAN.replace("Zoë", name))).ids


def test_another_encoding_can_be_named(tmp_path):
    path = write(tmp_path, CLEAN.replace("Zoë", "Зоя"), encoding="cp1251")
    says(visits(path).notes, "--encoding")
    assert "Зоя" in visits(path, encoding="windows-1251").ids
    says(refusal(visits, path, encoding="utf-8"), "not utf-8 text")
    says(refusal(visits, path, encoding="klingon"), "no encoding")


@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("named", ["utf-8", "utf-8-sig"])
def test_a_named_encoding_may_or_may_not_have_its_mark(tmp_path, clean, saved, named):
    assert_same(visits(write(tmp_path, CLEAN, encoding=saved), encoding=named), clean)


def test_a_transport_file_in_latin_1_says_so(tmp_path, clean, frame):
    path = tmp_path / "visits.xpt"
    pyreadstat.write_xport(frame, path)
    path.write_bytes(path.read_bytes().replace("ë".encode(), b"\xeb "))
    says(refusal(visits, path), "--encoding windows-1252")
    assert_same(visits(path, encoding="windows-1252"), clean)


def test_a_workbook_is_known_by_its_content(tmp_path, clean, frame):
    frame.to_excel(tmp_path / "visits.xlsx", index=False)
    assert_same(visits((tmp_path / "visits.xlsx").rename(tmp_path / "visits.xls")), clean)
    says(refusal(visits, write(tmp_path, CLEAN, "text.xls")), "end its name in .csv")


WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "parquet": pd.DataFrame.to_parquet,
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_binary_formats_whole_and_cut_short(tmp_path, clean, frame, ending):
    path = tmp_path / f"visits.{ending}"
    WRITERS[ending](frame, path)
    assert_same(visits(path), clean)
    path.write_bytes(path.read_bytes()[:150])
    says(refusal(visits, path), "damaged")


def test_frames(clean, frame):
    for source in pl.from_pandas(frame), frame.set_index(["id", "date"]), frame.astype(object):
        assert_same(visits(source), clean)
    frame["date"] = frame["date"].dt.tz_localize("Pacific/Auckland")
    assert_same(visits(frame), clean)


def test_a_second_sheet(tmp_path, clean, frame):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="2026", index=False)
    assert_same(visits(path), clean)
    with pd.ExcelWriter(path, mode="a") as book:
        frame[:1].to_excel(book, sheet_name="2027", index=False)
    says(refusal(visits, path), "'2026' and '2027'", "--sheet")
    assert_same(visits(path, sheet="2026"), clean)


def test_a_count_that_a_spreadsheet_turned_into_a_date_is_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in ["week", "seizures"], [1, 4], [2, pd.Timestamp("2026-02-03")], [3, 0]:
        book.active.append(row)
    book.save(tmp_path / "diary.xlsx")
    says(refusal(read_diary, tmp_path / "diary.xlsx"), "Row 3", "2026-02-03")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("", ["empty"]),
        ("id,date,y\n", ["no rows"]),
        (CLEAN.split("\n", 1)[1], ["Row 1", "header"]),
        (CLEAN.replace("1.5", "1,5"), ["Row 2", "4 cells"]),
        (CLEAN.replace("Zoë", '"Zoë', 1), ["Row 2", "quotation mark"]),
        (CLEAN.replace("id,", "y,"), ["Two columns", "'y'"]),
        (CLEAN + ",,1199.25\n", ["Row 5", "remove the row"]),
        (CLEAN.replace("03-16", "02-30"), ["Row 3", "2026-02-30"]),
        (CLEAN.replace("2026-03-16", "16 March"), ["Row 3", "full date"]),
        ("id;date;y\na;2026-03-02;1.200\n", ["Row 2", "1.2 or 1200", "--decimal"]),
        ('id,date,y\na,2026-03-02,"1,200"\n', ["Row 2", "--decimal"]),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, text, parts):
    says(refusal(visits, write(tmp_path, text)), *parts)


def test_files_that_are_not_tables(tmp_path):
    says(refusal(read, tmp_path / "absent.csv"), "does not exist")
    says(refusal(read, tmp_path), "folder")
    says(refusal(read, write(tmp_path, "[1, 2]", "a.json")), "Seizure Tracker")
    says(refusal(read, write(tmp_path, '{"Seizures": [', "a.json")), "not valid JSON")
    openpyxl.Workbook().save(tmp_path / "book.csv")
    says(refusal(read, tmp_path / "book.csv"), ".xlsx")


def test_a_thousands_point_far_down_a_long_file(tmp_path):
    rows = "".join(f"{day};2\n" for day in range(1, 1500))
    path = write(tmp_path, f"day;seizures\n{rows}1500;1.000\n")
    says(refusal(read_diary, path), "Row 1501", "--decimal")
    assert read_diary(path, decimal=",").values[-1, 0] == 1000


def dated(*cells, **options):
    return days(read(pd.DataFrame({"date": cells, "y": 1}), time="date", **options))


def test_the_column_decides_which_number_is_the_day():
    assert dated("03/04/2026", "13/04/2026")[0] == "2026-04-03"
    assert dated("03/04/2026", "03/14/2026")[0] == "2026-03-04"
    says(refusal(dated, "03/04/2026", "05/04/2026"), "Row 1", "--date-order dmy", "order mdy")
    assert dated("03/04/2026", date_order="mdy") == ["2026-03-04"]
    says(refusal(dated, "13/04/2026", "14/04/2026", "04/15/2026"), "Row 3")
    says(refusal(dated, "26-03-02", "26-03-09", "26-03-16"), "--date-order ymd")
    says(refusal(parse_date, "03/04/2026", "change"), "--change", "two ways")


@pytest.mark.parametrize(
    "cell",
    [
        "14.3.26",
        "3/14/2026 9:05 PM",
        "2026/03/14",
        "2026-03-14T23:30:00-05:00",
        "14-Mar-26",
        "Saturday, 14 March 2026",
        "March 14th, 2026",
        "14MAR2026",
        "20260314",
        46095,
    ],
)
def test_spellings_of_a_date(cell):
    assert dated(cell) == ["2026-03-14"]
    assert parse_date(cell, "end") == np.datetime64("2026-03-14")
