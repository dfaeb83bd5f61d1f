"""Excel and OpenDocument workbooks."""

import re
import zipfile
from dataclasses import replace
from typing import BinaryIO

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from sojourn.data.cells.appearance import kind
from sojourn.data.cells.table import Table
from sojourn.data.formats.header import HEAD, VALUES, Rows, find_header, under_header
from sojourn.data.formats.upload import File
from sojourn.data.limits import MAX_DOCUMENT_BYTES, MAX_SHEET_CELLS, within
from sojourn.errors import DataError
from sojourn.wording import Option, listed, shown

AS_CSV = "Save the sheet as CSV."
# A formula whose result is empty text has the type "str", and so does not match.
UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read_workbook(path: File, sheet: str | int | None) -> Table:
    """The table on the named sheet, or on the only sheet that has one."""
    try:
        with path.open("rb") as stream:
            uncalculated = _inspect(stream)
        # From a stream, the content decides the format. Many an .xls is really an .xlsx.
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets: dict[str, Rows] = {
                name: _cells(book.get_sheet_by_name(name, load_merged_cells=False))
                for name in _candidates(book, sheet)
            }
            alone = len(book.sheet_names) == 1
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(
            f"{path.name} is damaged, locked by a password or not a workbook ({error}). "
            "If it is text, end its name in .csv. Otherwise open it and save it as .xlsx or .csv."
        ) from None
    name = _choose(sheets)
    rows = sheets[name]
    at = find_header(rows[:HEAD])
    body = pd.DataFrame(rows[at + 1 :], columns=range(len(rows[at])), dtype=object)
    table = under_header(rows[at], body, at)
    if not alone:
        table.notes.insert(0, f"The sheet {shown(name)} was read.")
    if uncalculated:
        table.notes.append(
            f"Formulas with no saved value, as in cell {uncalculated[0]}, were read as blank. "
            "If they hold data, open the workbook in a spreadsheet program and save it."
        )
    return replace(table, comma_locale=True)


def _cells(sheet: CalamineSheet) -> Rows:
    """A cell such as #DIV/0! keeps its text, as it would in a CSV file."""
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [[cell.value if type(cell) is CellError else cell for cell in row] for row in rows]


def _inspect(stream: BinaryIO) -> list[str]:
    """Check the size, and find the formulas that were never calculated.

    A small file can unpack to a vast one, and one stray cell makes a vast sheet.
    """
    uncalculated: list[str] = []
    if not zipfile.is_zipfile(stream):
        return uncalculated
    with zipfile.ZipFile(stream) as archive:
        parts = archive.infolist()
        within(sum(part.file_size for part in parts), MAX_DOCUMENT_BYTES, "bytes unpacked", AS_CSV)
        for part in parts:
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part.filename):
                xml = archive.read(part)
                filled = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', xml)
                width = max(map(_column_number, {letters for letters, _ in filled}), default=0)
                cells = width * int(filled[-1][1]) if filled else 0
                remedy = "Clear any stray cell far from the table, or save it as CSV."
                within(cells, MAX_SHEET_CELLS, "cells on a sheet", remedy)
                uncalculated += map(
                    bytes.decode, UNCALCULATED.findall(xml) if b"<f>" in xml else ()
                )
    return uncalculated


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _candidates(book: CalamineWorkbook, wanted: str | int | None) -> list[str]:
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if wanted is None:
        return [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible] or names
    key = str(wanted).strip().casefold()
    found = [name for name in names if name.strip().casefold() == key]
    found = found or [name for place, name in enumerate(names, 1) if str(place) == key]
    if not found:
        raise DataError(f"There is no sheet {shown(wanted)}. The sheets are {listed(names)}.")
    return found[:1]


def _choose(sheets: dict[str, Rows]) -> str:
    """The one sheet with rows of values: taking the first of several might lose a year."""
    if not sheets:
        raise DataError("The workbook has no sheet of cells. Export it again.")
    sizes = {name: _rows_of_values(rows) for name, rows in sheets.items()}
    best = max(sheets, key=lambda name: (sizes[name], len(sheets[name])))
    alike = {name for name, rows in sheets.items() if rows[:1] == sheets[best][:1]}
    tables = [name for name, size in sizes.items() if size > (0 if name in alike else 1)]
    if len(tables) > 1:
        raise DataError(
            "The sheets {sheets:and} each hold a table. Choose one, as in {option}, or join them "
            "on one sheet.",
            code="which-sheet",
            sheets=tables,
            option=Option.among("sheet", tables),
        )
    return best


def _rows_of_values(rows: Rows) -> int:
    return sum(any(kind(cell) in VALUES for cell in row) for row in rows[:HEAD])
