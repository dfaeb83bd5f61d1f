"""REDCap's exports, which have a row for each form that repeats and one for all the others."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, IntArray
from sojourn.data.cells.names import names_patients
from sojourn.data.cells.table import Table, is_empty, labels
from sojourn.data.cells.times import label_time
from sojourn.data.options import counted, numbered_rows, words
from sojourn.wording import listed, shown

EVENT, FORM, INSTANCE = "event name", "repeat instrument", "repeat instance"
# A form's status, one choice of a checkbox, and REDCap's own columns, as names or as labels.
BOOKKEEPING = re.compile(
    r".+[_ ]complete|Complete\?|.+___\w+|.+\(choice=.*\)|redcap[_ ].+", re.IGNORECASE
)


def column(table: Table, role: str) -> str | None:
    """REDCap's column of events, forms or instances."""
    spellings = (role, f"redcap {role}")
    return next((name for name in table.names if " ".join(words(name)) in spellings), None)


def recognised(table: Table, id: str | None) -> tuple[Table, str | None]:
    """The table with REDCap's bookkeeping set aside, and its column of records."""
    own = [name for role in (EVENT, FORM, INSTANCE) if (name := column(table, role))]
    stamps = [
        n
        for n in table.names
        if table.matches(n.replace("_timestamp", "_complete")) and n.endswith("_timestamp")
    ]
    aside = {*filter(BOOKKEEPING.fullmatch, table.names), *stamps}
    if id is None and _is_export(table):
        free = [name for name in table.names if name not in {*own, *aside, *table.unnamed}]
        id = next((name for name in free if words(name) == ["record", "id"]), None)
        id = id or next(
            filter(names_patients, free), next(iter(free), None)
        )  # REDCap puts it first
    return replace(table, aside=table.aside | aside | set(own if _is_export(table) else ())), id


def own_time(table: Table) -> str | None:
    """The events or else the instances, for an export in which nothing else is the time."""
    return (column(table, EVENT) or column(table, INSTANCE)) if _is_export(table) else None


def one_row_a_time(table: Table, id: str | None, time: str | None, needed: Sequence[str]) -> Table:
    """The rows of the forms that have this time. What the others say once becomes a covariate."""
    if id is None or time is None or not _is_export(table):
        return table
    table = table.without_empty_rows()
    who, event, form = (_codes(table, n) for n in (id, column(table, EVENT), column(table, FORM)))
    blank = pd.DataFrame({name: is_empty(table.frame[name]) for name in table.names})
    cells = table.frame.reset_index(drop=True).mask(blank)
    own = [name for name in table.names if name not in {id, time, *table.aside}]
    has_data, timed = ~blank[own].all(axis=1).to_numpy(), ~blank[time].to_numpy()
    repeat = cells.groupby([who, event, form]).cumcount().to_numpy()
    if by_event := time == column(table, EVENT):
        timed = np.array([*map(bool, map(label_time, labels(table, time)[1])), False])[event]
        spare = _any(repeat > 0, form) & ~_any(~blank[list(needed)].all(axis=1).to_numpy(), form)
        timed &= ~(spare & (form >= 0) & (timed & has_data & ~spare).any())
    kept = _any(timed, event, form) & (timed | has_data)
    if not kept.any():
        return table
    once = ~kept & (form < 0)
    moved = [n for n in table.names if blank[n][kept].all() and not blank[n][once].all()]
    for name in moved:
        said = cells[name].where(once)
        steady = said.groupby(who).transform("nunique") == 1
        ever = said.groupby(who).transform("first").where(steady)
        cells[name] = said.groupby([who, event]).transform("first").fillna(ever)
    lost = ~kept & ~blank[[name for name in own if name not in moved]].all(axis=1).to_numpy()
    _tell(
        table,
        time,
        [name for name in moved if name in own],
        lost | (~kept & has_data & ~once),
        len(np.setdiff1d(who, who[kept])),
    )
    unused = [name for name in own if blank[name][kept].all() and name not in (*moved, *needed)]
    cells, rows = cells[kept].drop(columns=unused), table.rows[kept]
    if by_event:  # one event's forms are one visit
        visit = [who[kept], event[kept], repeat[kept]]
        rows = pd.Series(rows).groupby(visit, sort=False).first().to_numpy()
        cells = cells.groupby(visit, sort=False).first()
    return replace(
        table, frame=cells.reset_index(drop=True), rows=rows, aside=table.aside | {*moved}
    )


def _is_export(table: Table) -> bool:
    """An app's log may have an "Event name" too."""
    event = column(table, EVENT)
    marked = event and ("redcap" in words(event) or "Complete?" in table.names)
    return bool(marked or column(table, FORM))


def _codes(table: Table, name: str | None) -> IntArray:
    return np.full(len(table), -1) if name is None else labels(table, name)[0]


def _any(truths: BoolArray, *groups: IntArray) -> BoolArray:
    return np.asarray(pd.Series(truths).groupby(list(groups)).transform("any"))


def _tell(table: Table, time: str, moved: list[str], lost: BoolArray, absent: int) -> None:
    if moved:
        table.notes.append(f"{listed(moved)} came from each record's other forms.")
    if lost.any():
        table.notes.append(
            f"Left out {numbered_rows(table.rows[lost])}, from forms or events that have no "
            f"single time in {shown(time)}."
        )
    if absent:
        table.notes.append(f"Left out {counted(absent, 'record')} with no row that has a time.")
