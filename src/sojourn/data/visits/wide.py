"""Wide tables, which have a column for each week or visit."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sojourn.data.cells.appearance import kind, month_named
from sojourn.data.cells.table import Table, labels
from sojourn.data.cells.times import BASELINE, UNITS
from sojourn.data.limits import check_shape
from sojourn.data.options import counted, words
from sojourn.errors import DataError
from sojourn.wording import Message, Option, listed

WORD = r"(?P<word>(?:day|week|wk|month|mo|year|yr|visit|period|time)s?|[dwmvty])"
TIME = r"(?P<time>\d+(?:\.\d+)?)"
LABELS = [
    re.compile(rf"(?:(?P<stem>.+?)[ _.-]+)??{WORD}[ _.]*{TIME}", re.IGNORECASE),
    re.compile(rf"{WORD}[ _.]*{TIME}[ _.-]+(?P<stem>.+)", re.IGNORECASE),
    re.compile(rf"(?P<stem>.+?)[ _.-]+{TIME}[ _]*{WORD}", re.IGNORECASE),
    re.compile(rf"{TIME}[ _]*{WORD}(?:[ _.-]+(?P<stem>.+))?", re.IGNORECASE),
    re.compile(rf"(?P<word>)(?P<stem>.*?)[ _.]*{TIME}"),
]
LETTERS = {"d": "day", "w": "week", "m": "month", "y": "year", "v": "visit", "t": "time"} | UNITS


@dataclass(frozen=True)
class Timeline:
    """A wide table's columns, by what they measure ("" if unsaid) and then by time."""

    columns: dict[str, dict[str, str]]
    time: str
    evident: bool  # the names speak of time, as "week 1" does and "V1" does not
    likely: bool  # there are many of them
    staged: bool  # they name what they measure and a unit, as "score.2m" does

    @property
    def names(self) -> list[str]:
        """All the columns."""
        return [name for found in self.columns.values() for name in found.values()]


def find_timeline(table: Table) -> Timeline | None:
    """The columns whose names hold a time, if there are any."""
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    spoken: dict[str, set[str]] = defaultdict(set)
    for name in table.names:
        if name not in table.unnamed and (label := _label(name)):
            stem, word, time = label
            if columns[stem].setdefault(time, name) != name:
                return None
            spoken[stem].add(word)
    repeated = {stem: found for stem, found in columns.items() if len(found) > 1}
    timed = {stem: found for stem, found in repeated.items() if spoken[stem] != {""} or not stem}
    chosen = timed or repeated
    said = {word for stem in chosen for word in spoken[stem]}
    if len(said) != 1:
        return None
    word = said.pop()
    likely = max(map(len, chosen.values())) > (3 if timed else 5)
    staged = bool(word) and all(chosen) and max(map(len, chosen.values())) > 2
    return Timeline(chosen, LETTERS.get(word, word) or "time", len(word) > 1, likely, staged)


def lengthen(
    table: Table, time: str | None, value: str, baseline: bool = False
) -> tuple[Table, str, list[str]]:
    """The long form of a wide table, with the names of its time and its measured columns.

    With `baseline`, a column such as "score.pre" is time 0 of "score".
    """
    timeline = find_timeline(table)
    if timeline is None:
        raise DataError(
            "A wide table needs a column for each time, all named in one way, such as 'week 1', "
            f"'tremor_6' or a date. The columns are {listed(table.names)}."
        )
    for stem, found in timeline.columns.items() if baseline else ():
        for name in table.names:
            said = words(name)
            if (
                stem
                and BASELINE & set(said)
                and [w for w in said if w not in BASELINE] == words(stem)
            ):
                timeline.columns[stem] = {"0": name} | found
    times = list(dict.fromkeys(at for found in timeline.columns.values() for at in found))
    fixed = table.frame.drop(columns=timeline.names)
    time, measured = time or timeline.time, [stem or value for stem in timeline.columns]
    if clash := [name for name in (time, *measured) if name in fixed.columns]:
        raise DataError(f"Column {listed(clash)} has the name of the repeated columns. Rename it.")
    check_shape(len(table) * len(times), fixed.shape[1] + len(measured) + 1)
    rows = np.tile(np.arange(len(table)), len(times))
    long = fixed.take(rows).reset_index(drop=True)
    long[time] = pd.array(times, dtype="str").repeat(len(table))
    blank = pd.Series(np.nan, index=table.frame.index)
    headings = {}
    for name, found in zip(measured, timeline.columns.values(), strict=True):
        parts = [table.frame[found[at]] if at in found else blank for at in times]
        long[name] = pd.concat(parts, ignore_index=True)
        headings[name] = np.array([found.get(at, name) for at in times], object).repeat(len(table))
    table.notes.append(f"The table is wide, with columns for {counted(len(times), 'time')}.")
    return replace(table, frame=long, rows=table.rows[rows], headings=headings), time, measured


def with_patients(long: Table, taken: list[str], stated: bool) -> tuple[Table, str | None]:
    """A lengthened table that was given no patients: numbered by row, if it was `stated` wide."""
    rows = len(np.unique(long.rows))
    if rows == 1:
        return long, None
    if stated:
        name = next(name for name in ("row", "row_", "row__") if name not in long.names)
        long.notes.append("Each row is one patient's, who is named by its number.")
        return long.with_column(name, long.rows), name
    own = [n for n in long.names if n not in taken and len(labels(long, n)[1]) == rows]
    raise DataError(
        "The table seems to have a row for each patient and a column for each time. If so, give "
        "{id}{--layout=wide} to number them. If each row is a time, name that column "
        "with {--time}.",
        code="wide-without-id",
        id=Message("{option} to name them, or ", option=Option.among("id", own)) if own else "",
    )


def _label(name: str) -> tuple[str, str, str] | None:
    """What a column measures, its word for time, and its time."""
    if kind(name) == "date":
        return "", "date", name
    if month := month_named(name):
        return "", "month", str(month)
    for pattern in LABELS:
        if len(name) < 100 and (parts := pattern.fullmatch(name)):
            word = parts["word"].lower().removesuffix("s")
            if word == "y" and not parts["stem"]:  # y1 to y4 are outcomes, not years
                continue
            return parts["stem"] or "", word, f"{float(parts['time']):.12g}"
    return None
