"""What a reader of a diary should be told about it."""

from collections.abc import Iterable

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.cells.names import mentions
from sojourn.data.cohort import Cohort
from sojourn.data.diary.span import Span
from sojourn.data.options import counted
from sojourn.data.visits.records import Records, spoken
from sojourn.wording import Message, Option, listed, shown

LONG_GAP = 28  # days
TIMES_USUAL = 10  # evenly spread seizures leave such a gap once in 20,000


def summary(diary: Cohort, log: bool, counts: list[str]) -> str:
    """What was read, in one sentence."""
    what = "an event log" if log else "a table of counts"
    what += f" (column {listed(counts)})" if counts else ""
    who = f" for {counted(diary.patients, 'patient')}" if diary.id_name else ""
    who += f" (column {shown(diary.id_name)})" if diary.id_name else ""
    missing = np.isnan(diary.values)
    last = diary.last_days if diary.clock.dated or diary.covered is not None else diary.times
    return (
        f"Read {what}{who}: {diary.values.sum(where=~missing):,.0f} in all, over "
        f"{counted(len(diary), diary.clock.period)} ({missing.sum() or 'none'} missing), from "
        f"{shown(diary.clock.name)} {spoken(diary.first_days.min())} to {spoken(last.max())}."
    )


def partial_periods(diary: Cohort) -> list[str]:
    """A note on periods that were kept in part, or that differ in length."""
    if diary.exposure_name is not None:
        return [f"Column {shown(diary.exposure_name)} gives the time observed for each count."]
    if diary.clock.dated and diary.clock.unit == "month":
        return ["Each month counts for the number of days on which the diary was kept."]
    if partial := np.count_nonzero(diary.exposure < 1):
        return [f"{counted(partial, diary.clock.period)} kept in part: only those days count."]
    return []


def blank_ending(counts: FloatArray) -> list[str]:
    """A note on blanks at the end, which may be a form's dates that are still to come."""
    blanks = int(np.isnan(counts[::-1]).argmin())
    note = Message(
        "The last {blanks:,} periods have no count, and the forecast starts after them. If they "
        "are still to come, give the last day so far with {--end}.",
        blanks=blanks,
    )
    return [note] * (blanks > 1)


def unused_exposure(names: Iterable[str]) -> list[str]:
    """Notes on columns that look like the time observed."""
    return [
        Message(
            "If {column:shown} is the time observed, give {option}.",
            column=name,
            option=Option("exposure", name),
        )
        for name in names
        if mentions(name, {"hours", "observed", "watched"}) and not mentions(name, {"sleep"})
    ]


def open_ends(span: Span, patients: int) -> list[str]:
    """Notes on where a log starts and ends, if nothing says."""
    notes: list[str] = []
    if span.start is None:
        notes.append(
            Message(
                "The log is taken to start with its first entry. If it began earlier, give "
                "{--start}."
            )
        )
    if span.stop is None:
        notes.append(
            Message(
                "The log has no end date, so it stops at its last entry and any quiet spell since "
                "is unseen. Give the last day on which it was kept with {--end}."
            )
        )
    elif patients > 1:
        notes.append("Every patient's log is taken to have been kept until the same end.")
    return notes


def long_gaps(records: Records, span: Span) -> list[str]:
    """Notes on the stretches with no entry that are too long to take on trust."""
    if records.clock.unit != "day" or not len(records):
        return []
    days, firsts, lasts = records.days, records.firsts, records.lasts
    change = np.diff(days) * records.follows
    inner = np.flatnonzero(change > LONG_GAP)
    opens = days[firsts] if span.start is None else np.full(len(firsts), span.start)
    stops = days[lasts] + 1 if span.stop is None else np.full(len(firsts), span.stop)
    low = np.concatenate([days[inner] + 1, opens, days[lasts] + 1])
    high = np.concatenate([days[inner + 1], days[firsts], stops])
    everyone = np.arange(len(firsts))
    owner = np.concatenate([np.searchsorted(lasts, inner), everyone, everyone])
    quiet = span.kept(low, high)
    marked = np.add.reduceat(np.append(change > 0, False), firsts, dtype=np.int32)[owner] + 1
    usual = (span.kept(opens, stops)[owner] - quiet) / marked
    long = np.flatnonzero((quiet >= LONG_GAP) & (quiet > TIMES_USUAL * usual) & (marked > 3))
    notes = [
        _gap_note(records, records.patient[firsts[owner[at]]], low[at], high[at])
        for at in long[np.argsort(-quiet[long], kind="stable")[:3]]
    ]
    return notes + [f"There are {len(long):,} such stretches in all."] * (len(long) > 3)


def _gap_note(records: Records, patient: int, low: int, high: int) -> str:
    ends = np.array([low, high - 1]).astype("datetime64[D]" if records.clock.dated else np.int64)
    who = f" for {shown(records.ids[patient])}" if records.id_name else ""
    return Message(
        "There is a gap of {days:,} days with no entry{who}, from {first} to {last}, far "
        "longer than usual. It is read as free of seizures; if no diary was kept then, give "
        "{option}.",
        days=high - low,
        who=who,
        first=ends[0],
        last=ends[1],
        option=Option("not_kept", f"{ends[0]}..{ends[1]}"),
    )


def repeated_entries(records: Records, counts: FloatArray) -> list[str]:
    """A note on entries at the very same time, which may be one entry saved twice."""
    twice = np.flatnonzero(records.repeats(records.ticks))
    seizures = (counts[records.index[twice]] > 0) & (counts[records.index[twice + 1]] > 0)
    twice = twice[seizures & (records.clock.numbers(records.times[twice]) % 1 > 0)]
    if not len(twice):
        return []
    row = records.table.rows[records.index[twice[0] + 1]]
    return [
        f"{counted(len(twice), 'entry', 'entries')} (such as row {row}) had the very time of "
        "another. All were counted; remove any that were saved twice."
    ]
