"""Columns of numbers, however they were typed."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sojourn.arrays import FloatArray
from sojourn.data.cells.appearance import MISSING, kind, readings
from sojourn.data.cells.table import Table
from sojourn.wording import Message

LARGEST = 1e100  # its square must still be a number
NOT_A_NUMBER = "which is not a number. Correct it, or leave it empty if it is not known."


def numbers(table: Table, name: str) -> FloatArray:
    """A column as numbers, NaN where it is blank. Any other cell is an error."""
    column = table.frame[name]
    values = None
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
    elif isinstance(column.dtype, pd.StringDtype):
        values = _cast(table, pa.chunked_array(pa.array(column)))
    if values is None:
        values = _parse_each(table, name)
    if np.fmax.reduce(values, initial=0) > LARGEST or np.fmin.reduce(values, initial=0) < -LARGEST:
        table.refuse(name, np.abs(values) > LARGEST, "which is too large to be a measurement.")
    return values


def _cast(table: Table, cells: Any) -> FloatArray | None:
    """The fast way, for a column of plainly written numbers."""
    head = cells[:1000]
    if table.comma_locale or table.decimal == ",":
        if _any_match(head, r"^\s*[+-]?\d*,(\d\d?|\d{4,})\s*$") and not _any_match(cells, r"\."):
            cells = pc.replace_substring(cells, ",", ".")
        elif not _any_match(head, r"\.(\d\d?|\d{4,})$|^-?0\.") and _any_match(cells, r"\.\d{3}"):
            return None
    plain = _as_floats(cells)
    return _as_floats(_blank_missing(cells)) if plain is None else plain


def _as_floats(cells: Any) -> FloatArray | None:
    try:
        pc.cast(cells[:1000], pa.float64())  # failing is slow, so fail on a few
        return np.asarray(pc.cast(cells, pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        return None


def _any_match(cells: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _blank_missing(cells: Any) -> Any:
    trimmed = pc.ascii_trim_whitespace(cells)
    return pc.if_else(pc.is_in(trimmed, pa.array(MISSING, trimmed.type)), None, trimmed)


def _parse_each(table: Table, name: str) -> FloatArray:
    codes, distinct = table.distinct(name)
    cells = [*distinct.tolist(), None]
    point, comma = np.array([readings(cell) for cell in cells]).T
    unread = np.isnan(point) & np.isnan(comma)
    unread[unread] = [kind(cells[at]) != "blank" for at in np.flatnonzero(unread)]
    table.refuse(name, unread[codes], NOT_A_NUMBER)
    twofold = ~np.isnan(point) & ~np.isnan(comma) & (point != comma)
    mark = _decimal_mark(table, cells) if twofold.any() else "."
    if mark is None:
        position = twofold[codes].argmax()
        one, other = point[codes[position]], comma[codes[position]]
        raise table.fault(
            name,
            position,
            Message(
                "which may be {one:g} or {other:g}. Name the decimal mark with {--decimal=.} or "
                "{--decimal=,}.",
                one=one,
                other=other,
            ),
            "decimal-mark",
        )
    first, second = (point, comma) if mark == "." else (comma, point)
    return np.asarray(np.where(np.isnan(first), second, first)[codes])


def _decimal_mark(table: Table, cells: list[Any]) -> str | None:
    """The mark that the user names, or that the column shows, or else the rest of the table."""
    if table.decimal is not None:
        return table.decimal
    others = (table.sample(name) for name in table.names if table.holds(name) == "number")
    marks = _marks_shown(cells) or _marks_shown(cell for sample in others for cell in sample)
    if not marks and not table.comma_locale and not any("," in str(cell) for cell in cells):
        return "."
    return marks.pop() if len(marks) == 1 else None


def _marks_shown(cells: Iterable[Any]) -> set[str]:
    pairs = np.isnan([readings(cell) for cell in cells]).reshape(-1, 2)
    return {".,"[int(no_point)] for no_point, no_comma in pairs if no_point != no_comma}
