"""Finds the table among titles, export details, units and totals."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from sojourn.data.cells.appearance import as_text, kind, readings
from sojourn.data.cells.table import Table, is_empty
from sojourn.data.limits import check_shape
from sojourn.data.options import counted
from sojourn.errors import DataError
from sojourn.wording import shown

Rows: TypeAlias = Sequence[Sequence[Any]]

HEAD = 60  # rows searched for the header
VALUES = ("number", "date")
UNIT = re.compile(
    r"[(\[].*[)\]]|[-%#n]|(count|unit|point|min)s?|(day|week|month|year|hour)s"
    r"|[mk]?g(/\w+)?|[hs]|ms|[cm]?m|ml|[dmy]+([-/.][dmy]+)+",
    re.IGNORECASE,
)
SUMMARY = re.compile(
    r"(grand |overall )?(totals?|sum|mean|average|median)\b[\w ()/.]{0,30}:?", re.IGNORECASE
)
# These might be a patient's name or initials, so they count only below a SUMMARY.
SPREAD = re.compile(
    r"(s\.?[de]\.?m?|st(d|andard)?\.? ?dev(iation)?|std|variance|min(imum)?|max(imum)?|range|iqr"
    r"|n|count):?",
    re.IGNORECASE,
)


def find_header(head: Rows) -> int:
    """Which of a file's first rows names the columns."""
    check_shape(len(head), max(map(len, head), default=0))
    kinds = {at: [kind(cell) for cell in row] for at, row in enumerate(head) if _has_content(row)}
    if not kinds:
        raise DataError("The file is empty. Export or save it again.")
    data = _first_data_row(kinds)
    if data is None:
        return max(kinds, key=lambda at: _filled(kinds[at]))
    above = [
        at
        for at in kinds
        if at < data and 2 * _filled(kinds[at]) > _filled(kinds[data]) and "text" in kinds[at]
    ]
    named = [at for at in above if not (at - 1 in above and _is_units(head[at], head[at - 1]))]
    if named:
        return max(named, key=lambda at: (kinds[at].count("text"), _filled(kinds[at]), at))
    if _is_timeline(head[data]):
        return data
    if data - 1 in kinds and "text" in kinds[data - 1]:
        return data - 1
    raise DataError(
        f"Row {data + 1} holds data, but no row above it names the columns. "
        "Add a header row, such as date,seizures."
    )


def under_header(header: Sequence[Any], body: pd.DataFrame, at: int) -> Table:
    """The table whose header is row `at` of its file, counted from 0."""
    table = named(header, body, first_row=at + 2)
    if at:
        table.notes.append(f"The column names are in row {at + 1}; the rows above were skipped.")
    if (
        len(body) > 1
        and len(header) > 1
        and _is_units(list(body.iloc[0]), header)
        and _mostly_values(table)
    ):
        table.notes.append(f"Row {at + 2} gives units, and was skipped.")
        return table.take(slice(1, None))
    return table


def named(header: Sequence[Any], body: pd.DataFrame, first_row: int) -> Table:
    """A table with clean, distinct names, and without columns that have neither name nor cells."""
    columns: dict[str, pd.Series[Any]] = {}
    unnamed = set()
    for place, cell in enumerate(header):
        name, column = " ".join(as_text(cell).split()), body.iloc[:, place]
        if not name or re.fullmatch(r"Unnamed: \d+", name):
            if is_empty(column).all():
                continue
            name = f"column {place + 1}"
            unnamed.add(name)
        if name == "Complete?" and name in columns:  # REDCap's label for every form's status
            continue
        if name in columns:
            raise DataError(f"Two columns are named {shown(name)}. Rename or remove one of them.")
        columns[name] = column.reset_index(drop=True)
    rows = np.arange(first_row, first_row + len(body))
    return Table(pd.DataFrame(columns, copy=False), rows, unnamed=frozenset(unnamed))


def without_footer(table: Table) -> Table:
    """The table without the totals at its foot, nor (in a file) the empty rows there."""
    end = len(table)
    if table.from_file and end and not any(map(as_text, _row(table, end - 1))):
        filled = np.delete(np.arange(end), table.empty_rows())
        end = int(filled[-1]) + 1 if len(filled) else 0
    top = end - 1
    while top > 0 and _is_labelled(table, top, SPREAD):
        top -= 1
    if top > 0 and _is_labelled(table, top, SUMMARY):
        above = without_footer(table.take(slice(top)))
        table.notes.extend(
            f"Row {row} sums up the others, and was skipped." for row in table.rows[top:end]
        )
        return above
    return table if end == len(table) else table.take(slice(end))


def too_long(row: int, cells: int, names: int) -> DataError:
    """The error for a row that runs past the header."""
    return DataError(
        f"Row {row} has {cells} cells, but the header names {counted(names, 'column')}. Put "
        "quotes around any value that contains the separator, or name the extra column."
    )


def _row(table: Table, position: int) -> list[Any]:
    return list(table.frame.iloc[position].dropna())


def _has_content(row: Sequence[Any]) -> bool:
    """False for an empty row, a comment, and a detail such as "Exported:" with its date."""
    cells = [text for text in map(as_text, row) if text]
    if len(cells) == 2 and cells[0].endswith(":") and not cells[1].endswith(":"):
        return False
    return bool(cells) and not (cells[0].startswith("# ") and len(cells) == 1)


def _filled(kinds: Sequence[str]) -> int:
    return len(kinds) - kinds.count("blank")


def _first_data_row(kinds: dict[int, list[Any]]) -> int | None:
    """The first row with values, and no words, in the columns where values are the rule."""
    lower = list(kinds.values())[len(kinds) // 2 :]
    columns = [
        place
        for place in range(max(map(len, lower)))
        if (seen := [row[place] for row in lower if place < len(row) and row[place] != "blank"])
        and 2 * seen.count("text") <= len(seen) > seen.count("text")
    ]
    widest = max(map(_filled, kinds.values()))
    names = next((at for at, row in kinds.items() if row.count("text") == widest > 2), 0)
    details = all(_filled(row) <= 2 for at, row in kinds.items() if at < names)
    for at, row in kinds.items():
        found = {row[place] for place in columns if place < len(row)} - {"blank"}
        title = at == min(kinds) and _filled(row) == 1 < widest
        if found and "text" not in found and not title and not (details and at < names):
            return at
    return None


def _is_units(row: Sequence[Any], header: Sequence[Any]) -> bool:
    cells = [text for text in map(as_text, row) if text]
    bracketed = any(text[0] in "([" for text in cells)
    plain_names = all(UNIT.fullmatch(text) for text in map(as_text, header) if text)
    below_names = _filled([kind(cell) for cell in header]) >= len(cells)
    is_units = bool(cells) and all(map(UNIT.fullmatch, cells))
    return is_units and below_names and (bracketed or not plain_names or len(cells) < len(header))


def _mostly_values(table: Table) -> bool:
    return any(table.holds(name) in VALUES for name in table.names)


def _is_timeline(row: Sequence[Any]) -> bool:
    """Whether the row is the header of a wide table: dates, or rising numbers."""
    numbers = [readings(cell)[0] for cell in row if kind(cell) == "number"]
    dates = [cell for cell in row if kind(cell) == "date"]
    rising = len(numbers) > 2 and all(a < b for a, b in pairwise(numbers))
    return (rising and not dates) or (len(dates) > 2 and not numbers)


def _is_labelled(table: Table, position: int, wording: re.Pattern[str]) -> bool:
    """Whether a row is numbers under a label such as Total, which the rows above do not use."""
    row = table.frame.iloc[position].dropna()
    labels = [(name, cell) for name, cell in row.items() if kind(cell) in ("text", "date")]
    if not labels or not wording.fullmatch(as_text(labels[0][1])):
        return False
    name, label = labels[0]
    leads = name == table.names[0] and "total" in as_text(label).lower()
    if len(labels) > 1 and not (leads and all(kind(cell) == "text" for _, cell in labels)):
        return False
    return bool((table.frame[name] == label).sum() == 1)
