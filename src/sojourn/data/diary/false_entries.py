"""Rows of an event log that are not seizures of their own."""

import re
from collections.abc import Collection

import numpy as np

from sojourn.arrays import BoolArray
from sojourn.data.cells.names import mentions, vocabulary
from sojourn.data.cells.table import Table, labels
from sojourn.data.diary.discover import WITHDRAWN
from sojourn.data.diary.entries import names_a_type
from sojourn.data.options import counted, numbered_rows, words
from sojourn.data.visits.records import Records
from sojourn.errors import DataError
from sojourn.wording import Option

OCCURRED = re.compile(r"..occur|occurred|(is|real|true|genuine) seizure")
YES, NO = ("y", "yes", "true", "1", "x", "checked"), ("n", "no", "false", "0", "unchecked")
DENIAL = re.compile(
    r"\b((no|zero|0|not an?) (seizure|fit|sz|event|episode)s?|(seizure|fit|sz) free"
    r"|false (alarm|positive|alert)s?)\b"
)
# What may stand beside a denial and leave it one: "no seizures today", but not "...until now".
HARMLESS = vocabulary(
    "a all again another at good great it none noted observed overnight recorded reported seen "
    "so far the this today tonight was day night week month morning"
)
# A detector's alarm repeats every 5 to 10 seconds, and nobody logs two seizures that fast by hand.
BURST_SECONDS = 30


def denied(
    table: Table, free: Collection[str], kinds: dict[str, BoolArray], ask: BoolArray
) -> BoolArray:
    """Whether each row says that it is no seizure.

    Those that are unclear are an error, among the rows to `ask` about. One is a row that has a
    type of seizure among its `kinds`, and whose note denies it.
    """
    found, unclear, typed = np.zeros((3, len(table)), bool)
    for kind in filter(names_a_type, kinds):
        typed |= kinds[kind]
    for name in free:
        withdraws = mentions(name, WITHDRAWN)
        is_flag = withdraws or OCCURRED.fullmatch(" ".join(words(name)))
        if not is_flag and table.holds(name) != "text":
            continue
        codes, texts = labels(table, name)
        plain = [*(" ".join(words(text.lower())) for text in texts), ""]
        if is_flag and set(plain) <= {*YES, *NO, ""}:
            found |= np.isin(plain, YES if withdraws else NO)[codes]
            continue
        if not (denials := np.array([_denial(text) for text in plain])).any():
            continue
        hint, clear, alarm = denials[codes].T
        found |= clear & (alarm | ~typed)
        unclear |= clear | (hint & ~typed)
    if (doubtful := unclear & ask & ~found).any():
        raise DataError(
            "The words in {rows} may say that there was no seizure. Remove any such row that "
            "records none, and give {--types=all} to count those that are left.",
            code="maybe-no-seizure",
            rows=numbered_rows(table.rows[doubtful]),
        )
    if found.any():
        table.notes.append(
            f"Not counted, being marked as a false alarm or as no seizure: "
            f"{numbered_rows(table.rows[found])}."
        )
    return found


def _denial(text: str) -> tuple[bool, bool, bool]:
    """Whether the text holds a denial, whether it says no more, and whether it is of an alarm."""
    rest, denials = DENIAL.subn("", text)
    return denials > 0, denials > 0 and set(rest.split()) <= HARMLESS, "false" in text


def echoes(records: Records, seizure: BoolArray, same_within: float | None) -> BoolArray:
    """Whether each row of the table repeats a seizure that was logged just before."""
    repeats = np.zeros(len(records.table), bool)
    if not records.clock.dated or seizure.sum() < 2 or same_within == 0:
        return repeats
    entries = (records if seizure.all() else records.take(seizure[records.index])).sorted()
    gaps = np.diff(entries.ticks)
    if same_within is not None:
        timed = entries.ticks[1:] % 86400 > 0  # dates alone say nothing of seconds
        repeats[entries.index[1:]] = entries.follows & timed & (gaps <= same_within)
        records.table.notes.append(
            f"{counted(repeats.sum(), 'entry', 'entries')} within {same_within:g} seconds of the "
            "one before did not count again."
        )
        return repeats
    quick = entries.follows & (gaps > 0) & (gaps <= BURST_SECONDS)
    # A few quick pairs among many seizures are chance, and three in a row is far less often so.
    by_chance = 0.01 if (quick[1:] & quick[:-1]).any() else 0.1
    if quick.sum() > max(1, by_chance * len(entries)):
        involved = np.append(quick, False) | np.append(False, quick)
        raise DataError(
            "The entries in {rows} come seconds apart, as an alarm's do while one seizure lasts. "
            "Give {once} to count each such burst once, or {each} if every row is a seizure.",
            code="bursts",
            rows=numbered_rows(records.table.rows[entries.index[involved]]),
            once=Option("same_within", 2 * BURST_SECONDS),
            each=Option("same_within", 0),
        )
    return repeats
