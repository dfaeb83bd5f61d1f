"""The tables of a PPMI download, recognised by their columns because their names change."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sojourn.arrays import FloatArray
from sojourn.clinical.updrs import PART_1, PART_2, PART_3
from sojourn.data.cells.dates import dates
from sojourn.data.cells.table import Table, labels
from sojourn.data.cells.times import month_number
from sojourn.data.formats.sources import load
from sojourn.errors import DataError
from sojourn.wording import listed

PARTS = {
    "Part I (rater)": PART_1[:6],
    "Part I (patient)": PART_1[6:],
    "Part II": PART_2,
    "Part III": PART_3,
}
RENAMED = {"PN3RIGRL": "NP3RIGRL", "CLINICAL_EVENT": "EVENT_ID"}
# Each table's telling columns: the current layout's, then the old one's.
SIGNS: dict[str, list[set[str]]] = {
    **{part: [{"EVENT_ID", *items[:3]}] for part, items in PARTS.items()},
    "medication": [{"LEDTRT", "STARTDT"}, {"CMTRT", "DISMED", "STARTDT"}],
    "status": [{"COHORT_DEFINITION", "ENROLL_STATUS"}, {"COHORT_DEFINITION"}, {"ENROLL_CAT"}],
}


def find_tables(folder: Path) -> dict[str, Path]:
    """The file of each table that the folder, or a folder inside it, has."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder. Give the folder of PPMI's unpacked CSV files.")
    files = [path for path in sorted(folder.rglob("*.[cC][sS][vV]")) if path.is_file()]
    headers = {path: _header(path) for path in files}
    found = {}
    for table, layouts in SIGNS.items():
        matches = ([p for p in files if {"PATNO", *signs} <= headers[p]] for signs in layouts)
        paths = next(filter(None, matches), [])
        if len(paths) > 1:
            names = listed(path.relative_to(folder) for path in paths)
            raise DataError(f"{names} each hold the {table} table. Keep one in the folder.")
        if paths:
            found[table] = paths[0]
    if not found.keys() & PARTS.keys():
        raise DataError(
            f"No CSV file in {folder} has the columns of an MDS-UPDRS table (PATNO, EVENT_ID and "
            "items such as NP3SPCH). Download Parts I to III, and unpack them there."
        )
    return found


@contextmanager
def opened(path: Path) -> Iterator[Table]:
    """A table under its current column names. An error about it names its file."""
    try:
        table = load(path).without_empty_rows()
        frame = table.frame.rename(columns=str.upper)
        current = {old: new for old, new in RENAMED.items() if new not in frame.columns}
        yield replace(table, frame=frame.rename(columns=current))
    except DataError as error:
        raise error.within(path.name) from None


def require(table: Table, *names: str) -> None:
    """Refuse a table that lacks any of these columns."""
    if lacking := [name for name in names if name not in table.names]:
        raise DataError(f"There is no column {listed(lacking, 'or')}. Download the whole table.")


def texts(table: Table, name: str) -> NDArray[np.str_]:
    """A column in capitals, with 1.0 as 1, and empty where it or its cell is absent."""
    if name not in table.names:
        return np.full(len(table), "")
    codes, distinct = labels(table, name)
    plain = distinct.str.upper().str.slice(0, 100).str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return np.array([*plain, ""])[codes]


def months(table: Table, name: str) -> FloatArray:
    """A column of dates as months since 1970, NaN where it or its cell is absent."""
    if name not in table.names:
        return np.full(len(table), np.nan)
    days = dates(table, name, by_month=True).astype("datetime64[D]")
    known = ~np.isnat(days)
    return np.where(known, month_number(np.where(known, days.astype(np.int64), 0)), np.nan)


def _header(path: Path) -> set[str]:
    """The names on a file's first line. A download has many large files that are not needed."""
    with path.open("rb") as file:
        names = re.findall(rb"\w+", file.readline(100_000).replace(b"\0", b"").upper())
    return {RENAMED.get(name.decode(), name.decode()) for name in names}
