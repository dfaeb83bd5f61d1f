"""Input past a limit is refused before memory is spent on it."""

import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from sojourn.data import limits
from sojourn.data.diary.read import read_diary
from sojourn.data.formats import workbook
from sojourn.data.visits.read import read
from tests.data.files import refusal, says, write


def cheap_refusal(reader, *arguments, **options):
    tracemalloc.start()
    try:
        message = refusal(reader, *arguments, **options)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
    return message


def test_file_size(tmp_path):
    with (tmp_path / "vast.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    says(cheap_refusal(read, tmp_path / "vast.csv"), "bytes", "limit")


def test_rows():
    column = np.broadcast_to(1.0, (limits.MAX_ROWS + 1, 1))
    says(cheap_refusal(read, pd.DataFrame(column, copy=False)), "20,000,001 rows")


def test_columns_and_outcomes(tmp_path):
    says(cheap_refusal(read, write(tmp_path, "a," * 6000 + "\n1\n")), "6,001 columns")
    says(refusal(read, np.ones((1, limits.MAX_OUTCOMES + 1))), "501 outcomes", "--outcomes")


def test_free_text_is_not_an_outcome():
    frame = pd.DataFrame({"note": [f"note {n}" for n in range(200)]})
    says(refusal(read, frame, outcomes="note"), "200 categories")


@pytest.mark.parametrize("reader", [read, read_diary])
def test_grid_length(reader):
    frame = pd.DataFrame({"t": [1, 2, 3, 4 * 10**12, 5], "count": 0})
    says(cheap_refusal(reader, frame, time="t"), "periods", "row 4")


def test_a_tiny_step():
    frame = pd.DataFrame({"t": [1, 900], "y": 0})
    says(cheap_refusal(read, frame, time="t", step=1e-8), "longer periods")


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "y", 1
    book.save(tmp_path / "book.xlsx")
    says(cheap_refusal(read, tmp_path / "book.xlsx"), "stray cell")


def test_a_workbook_that_unpacks_to_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_DOCUMENT_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 20_000)
    says(refusal(read, tmp_path / "book.xlsx"), "20,000 bytes unpacked")
