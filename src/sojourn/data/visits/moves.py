"""A table with a row for each move (from, to, start, stop), as one with a row for each time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray
from sojourn.data.cells.appearance import MISSING
from sojourn.data.cells.numerals import numbers
from sojourn.data.cells.table import Table, labels
from sojourn.data.cells.times import read_times
from sojourn.data.options import counted, several, words
from sojourn.data.visits.causes import NO_EVENT, plainly
from sojourn.data.visits.columns import patients
from sojourn.errors import DataError
from sojourn.wording import listed, shown

# The words that name each column, beside any of those that say what kind of thing it holds.
ROLES = {
    "from": {"from"},
    "to": {"to"},
    "start": {"start", "tstart", "entry", "begin"},
    "stop": {"stop", "tstop", "exit", "end"},
}
KINDS = {"state", "stage", "t", "time", "date", "day", "week", "month", "year", "age"}


def _own_words(name: str) -> set[str]:
    return {word for word in words(name) if word.removesuffix("s") not in KINDS}


def move_columns(table: Table) -> dict[str, str] | None:
    """The column in each role, if there is just one for each."""
    found = {
        role: [x for x in table.names if len(own := _own_words(x)) == 1 and own <= names]
        for role, names in ROLES.items()
    }
    return {role: x[0] for role, x in found.items()} if {*map(len, found.values())} == {1} else None


def _moved(
    table: Table, named: dict[str, str], missing: Sequence[str], censored: object
) -> tuple[BoolArray, list[str]]:
    """Whether each row ends in a move, and any columns of status that say so."""
    blank = plainly([*MISSING, *missing])
    source, target = (
        np.append(plainly(texts), "")[codes]
        for codes, texts in (labels(table, named[role]) for role in ("from", "to"))
    )
    table.refuse(named["from"], np.isin(source, blank), "but a stay has a state.")
    moved, flags = ~np.isin(target, blank) & (target != source), []
    for name in table.matches("status"):
        if table.holds(name) == "number" and np.isin(status := numbers(table, name), (0, 1)).all():
            moved &= status == 1
            flags.append(name)
            table.notes.append(f"Rows whose {shown(name)} is 0 are stays that ended in no move.")
    # Where the table has another way to mark an unfinished stay, a final 0 or "none" is a state.
    final = set(target[moved]) - set(source)
    usual = [x for x in final & NO_EVENT if moved.all() or x.startswith("cens")]
    if marks := sorted(set(plainly(several(censored) or usual)) & set(target)):
        table.notes.append(
            f"Rows whose {shown(named['to'])} is {listed(marks)} are stays that ended in no move."
        )
    return moved & ~np.isin(target, marks), flags


def one_row_a_time(
    table: Table, id: str | None, missing: Sequence[str], censored: object
) -> tuple[Table, str, str]:
    """The table with a row for each entry, move and last contact, and its time and state columns.

    A stay that ends with no move has `to` blank, `censored` or the same as `from`. Where each stay
    has a row for every move that could have ended it, `status` is 1 for the one that did.
    """
    if (named := move_columns(table)) is None:
        raise DataError(
            "A table of moves needs the columns from, to, start and stop, and this has "
            "{columns:and}. Rename them.",
            code="no-move-columns",
            columns=table.names,
        )
    table = table.without_empty_rows()
    frame, count = table.frame, len(table)
    moved, flags = _moved(table, named, missing, censored)
    rest = frame.drop(columns=[*named.values(), *flags])
    unit = sorted(set(words(named["start"])) - _own_words(named["start"]) - {"t", "time"})
    time, state = (_free(name, rest) for name in ((unit or ["time"])[0], "state"))
    both = pd.concat([rest, rest], ignore_index=True)
    both[time] = pd.concat([frame[named["start"]], frame[named["stop"]]], ignore_index=True)
    ends = pd.concat([frame[named["from"]], frame[named["to"]]], ignore_index=True)
    both[state] = ends.take(np.r_[:count, np.arange(count) + count * moved]).array
    long = replace(table, frame=both, rows=np.tile(table.rows, 2))
    either = f"{named['start']} or {named['stop']}"  # so that an error names the user's columns
    times, clock = read_times(
        replace(long, frame=both[[time]].set_axis([either], axis=1), notes=[]), either
    )
    start, stop = np.split(clock.numbers(times), 2)
    table.refuse(named["stop"], stop <= start, "which is not after its start. Correct one of them.")
    codes = labels(long, state, MISSING)[0]
    if long.holds(state) == "number":  # so that 2 and 2.0 are one state
        codes = pd.factorize(numbers(long, state))[0]
    source, target = np.split(codes, 2)
    patient = patients(table, id)[0]
    order = np.lexsort([~moved, stop, start, patient])
    before, same = np.roll(order, 1), np.diff(patient[order], prepend=-1) == 0
    twin = same & np.all([x[order] == x[before] for x in (start, stop, source)], axis=0)
    twice = np.isin(np.arange(count), order[twin & moved[order]])
    table.refuse(named["to"], twice, "but another row ends the same stay. Remove one of them.")
    order, same = order[~twin], same[~twin]
    before = np.roll(order, 1)
    problem = "but the patient's last stay ended otherwise. Correct it, or add the stay between."
    problem += "".join(f" If {shown(name)} does not mark moves, rename it." for name in flags)
    for role, wrong in (
        ("start", start[order] != stop[before]),
        ("from", source[order] != target[before]),
    ):
        table.refuse(named[role], np.isin(np.arange(count), order[same & wrong]), problem)
    table.notes.append(
        f"Each row is a stay and its move, at exact times: {counted(len(order), 'stay')} were read."
    )
    last = order[~np.append(same[1:], False)]
    return long.take(np.sort(np.append(order, count + last))), time, state


def _free(name: str, frame: pd.DataFrame) -> str:
    while name in frame:
        name += "_"
    return name
