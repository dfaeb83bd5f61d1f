"""Reads events: from a table with a row a patient, or from columns beside the visits."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cells.appearance import as_identifier
from sojourn.data.cells.dates import dates
from sojourn.data.cells.names import mentions, names_patients, vocabulary
from sojourn.data.cells.numerals import numbers
from sojourn.data.cells.table import Table
from sojourn.data.cells.times import is_dated, unit_in
from sojourn.data.clock import DAYS, Clock
from sojourn.data.events import CENSORED, Events
from sojourn.data.follow_up import SAME
from sojourn.data.options import counted
from sojourn.data.visits import columns
from sojourn.data.visits.causes import causes_in
from sojourn.data.visits.grid import Grid
from sojourn.data.visits.records import Records
from sojourn.errors import DataError
from sojourn.wording import Message, Option, listed, shown

CAUSE = vocabulary("event status cause outcome endpoint reason")
TIME = vocabulary("time futime date day week month year age exit")
ENTRY = vocabulary("entry entered enter")
# A few patients may have had the event before they were seen. Half cannot be so by design.
MOST_PREVALENT = 0.5
# How many times the visits' length follow-up may be. Weeks and months differ by 4.3, but a registry
# can outlast the visits by that much. It hardly can by the 30 that part days from months.
OTHER_UNIT, SURELY_OTHER = 4.0, 25.0


@dataclass(frozen=True)
class EventColumns:
    """The columns that the user named, and the values that they said mean no event."""

    event: str | None
    time: str | None
    entry: str | None
    censored: object


def beside_visits(records: Records, grid: Grid, named: EventColumns) -> Events:
    """From columns that repeat each patient's event, or that mark the row at which it came."""
    table, patient, count = records.table, records.patient, len(records.ids)
    if named.event is None:
        raise DataError(
            "{--event-time} needs {--event}, the column that says what happened.", code="no-event"
        )
    cause, causes = causes_in(table, named.event, named.censored)
    if named.time is None:
        times = pd.Series(np.where(cause != CENSORED, records.numbers, np.inf))
        first = times.groupby(patient).idxmin().to_numpy()
        marked = np.bincount(patient, cause != CENSORED, count)
        rows = np.bincount(patient)
        if ((marked == rows) & (rows > 1)).sum() > MOST_PREVALENT * (marked > 0).sum():
            free = [name for name in table.names if name not in (named.event, records.id_name)]
            raise DataError(
                "Column {column:shown} marks all of a patient's rows, so it does not say when the "
                "event came. Name the column that does with {option}.",
                code="no-event-time",
                column=named.event,
                option=Option("event_time", choices=tuple(free)),
            )
        cause, time = cause[first], np.where(cause[first] == CENSORED, np.nan, times[first])
    else:
        stated = np.where(cause == CENSORED, np.nan, cause)
        stated = _one_each(table, named.event, stated, patient)
        cause = np.nan_to_num(stated, nan=CENSORED).astype(np.int64)
        time = _one_each(table, named.time, _times(table, named.time, records.clock), patient)
        _require_times(table, named.time, (cause[patient] != CENSORED) & np.isnan(time[patient]))
        _require_same_scale(records, named.time, cause, time)
    entry = np.full(count, np.nan)
    if named.entry is not None:
        entry = _one_each(table, named.entry, _times(table, named.entry, records.clock), patient)
    return _events(records, grid, named.event, causes, cause, time, entry)


def from_table(
    table: Table, records: Records, grid: Grid, named: EventColumns
) -> tuple[Events, list[str]]:
    """From a table with a row for each patient, and the names of the columns that held them."""
    table = table.without_empty_rows()
    id = _patients_column(table, records.id_name)
    free = [name for name in table.names if name != id]
    entry = table.optional(named.entry, "entry") or next((x for x in free if _is_entry(x)), None)
    event, time = table.optional(named.event, "event"), table.optional(named.time, "event_time")
    free = [name for name in free if name not in (entry, event, time)]
    if time is None:
        timed = [x for x in free if mentions(x, TIME)]
        same = [
            x for x in free if x in (*table.matches("time"), *table.matches(records.clock.name))
        ]
        dated = [x for x in free if records.clock.dated and is_dated(table, x)]
        time = _only(same or dated or timed, free, "event_time", "when each event came")
        free.remove(time)
    if event is None:
        likely = [x for x in free if mentions(x, CAUSE)]
        event = _only(likely or free, free, "event", "what happened")
        free.remove(event)
    notes = records.table.notes
    if free:
        notes.append(f"Of the events' columns, {listed(free)} went unused.")
    row = _rows_of_patients(table, id, records)
    cause, causes = causes_in(table, event, named.censored)
    times = _times(table, time, records.clock)
    _require_times(table, time, (cause != CENSORED) & np.isnan(times))
    entries = np.full(len(table), np.nan) if entry is None else _times(table, entry, records.clock)
    notes += table.notes
    _require_same_scale(records, time, cause[row], times[row])
    events = _events(records, grid, event, causes, cause[row], times[row], entries[row])
    return events, list(filter(None, [event, time, entry]))


def dropouts(records: Records, grid: Grid, planned: float) -> Events:
    """Leaving before the `planned` length of follow-up, midway to the first visit missed."""
    gaps = records.sorted().gaps(records.sorted().numbers)
    times, half = grid.clock.numbers(grid.times), np.median(gaps) / 2 if len(gaps) else np.inf
    first, last = times[grid.ends - np.diff(grid.ends, prepend=0)], times[grid.ends - 1]
    left = last + half < first + planned
    if left.all() or not left.any():
        raise DataError(
            "With {--dropout} at {planned:g}, {who} left early: the longest record lasts {most:g}. "
            "Give the planned length of follow-up, in the units of the times.",
            code="bad-dropout",
            planned=planned,
            who="everyone" if left.any() else "nobody",
            most=(last - first).max(),
        )
    cause, time = np.where(left, 0, CENSORED), np.where(left, last + half, np.nan)
    return _events(records, grid, "event", ("drop-out",), cause, time, np.nan * time)


def _is_entry(name: str) -> bool:
    return mentions(name, ENTRY) and not mentions(name, ["age"])


def _only(found: list[str], free: list[str], option: str, what: str) -> str:
    if not free:
        raise DataError(f"The events have no column left to say {what}. Add one.")
    if len(found) != 1:
        raise DataError(
            "It is not clear which of the events' columns says {what}: they have {columns:and}. "
            "Name it with {option}.",
            code="no-event-column",
            what=what,
            columns=free,
            option=Option(option, choices=tuple(free)),
        )
    return found[0]


def _patients_column(table: Table, id: str | None) -> str:
    found = (table.matches(id) if id else []) or [x for x in table.names if names_patients(x)]
    if id is None or len(found) != 1:
        raise DataError(
            "Events are matched to visits by the column of patients. Name it with {--id}, and "
            "give it the same heading in both tables. The events have {columns:and}.",
            code="no-id",
            columns=table.names,
        )
    return found[0]


def _rows_of_patients(table: Table, id: str, records: Records) -> IntArray:
    """Each patient's row among the events."""
    patient, ids = columns.patients(table, id)
    again = pd.Series(patient).duplicated().to_numpy()
    problem = "as an earlier row does. Keep one row for each patient: that of their first event."
    table.refuse(id, again, problem)
    own, wanted = (pd.Index([as_identifier(x) for x in each]) for each in (ids, records.ids))
    if (place := own.get_indexer(wanted)).min() < 0:
        raise DataError(
            "The events have no row for {patients:and}. Add one for each, with no event and the "
            "last time at which that was known.",
            code="no-event-row",
            patients=wanted[place < 0].tolist(),
        )
    if spare := len(own) - len(wanted):
        table.notes.append(f"The events have {counted(spare, 'patient')} with no visit here.")
    return np.asarray(np.argsort(patient)[place])


def _times(table: Table, name: str, clock: Clock) -> FloatArray:
    """In the numbers of the visits' clock, NaN where blank."""
    if table.holds(name) == "blank":
        return np.full(len(table), np.nan)
    if is_dated(table, name) != clock.dated:
        own, theirs = ("numbers", "dates") if clock.dated else ("dates", "numbers")
        raise DataError(
            f"Column {shown(name)} holds {own}, but the visits' times are {theirs}. Give both as "
            "dates, or both as numbers that count from the same moment."
        )
    if clock.dated:
        return clock.numbers(dates(table, name, False))
    values, unit = numbers(table, name), unit_in(name)
    table.refuse(name, np.abs(values) >= 1e15, "which is too large to be a time. Correct it.")
    return values * (DAYS[unit] / DAYS[clock.unit] if unit and clock.unit else 1.0)


def _require_times(table: Table, name: str, lacking: np.ndarray) -> None:
    table.refuse(name, lacking, "but that patient has an event. Give the time at which it came.")


def _require_same_scale(records: Records, name: str, cause: IntArray, time: FloatArray) -> None:
    """Doubt times that seem to be ages or in another unit, unless both headings name theirs."""
    clock, (aged, ages) = records.clock, (mentions(x, ["age"]) for x in (name, records.clock.name))
    if clock.dated or (aged == ages and (aged or (clock.unit and unit_in(name)))):
        return
    seen = pd.Series(records.numbers).groupby(records.patient)
    spans, lasted = (seen.max() - seen.min()).to_numpy(), time - seen.min().to_numpy()
    if not (known := (spans > 0) & (lasted > 0)).any():
        return
    ratios, free = lasted[known] / spans[known], cause[known] == CENSORED
    # Visits may go on long after an event, but not after the last contact.
    longer, shorter = np.median(ratios), 1 / np.median(ratios[free]) if free.any() else 1.0
    doubt = (
        "Follow-up in {column:shown} typically lasts {lasted:.3g}, and the visits in {time:shown} "
        "{span:.3g}, so they may be on different scales. Count both from the same moment, and put "
        "each one's unit in its heading, as in 'days' and 'month'."
    )
    typical = {"lasted": np.median(lasted[known]), "span": np.median(spans[known])}
    if shorter > OTHER_UNIT or longer > (OTHER_UNIT if aged else SURELY_OTHER):
        raise DataError(doubt, code="other-scale", column=name, time=clock.name, **typical)
    if longer > OTHER_UNIT:
        records.table.notes.append(Message(doubt, column=name, time=clock.name, **typical))


def _at_visits(records: Records, time: FloatArray) -> FloatArray:
    """Each time, or that of a visit from which only rounding parts it."""
    gaps = (ordered := records.sorted()).gaps(ordered.numbers)
    apart = pd.Series(np.abs(records.numbers - time[records.patient]))
    nearest = records.numbers[apart.groupby(records.patient).idxmin().to_numpy()]
    close = np.abs(nearest - time) <= SAME * (np.median(gaps) if len(gaps) else 0)
    return np.where(close, nearest, time)


def _one_each(table: Table, name: str, values: FloatArray, patient: IntArray) -> FloatArray:
    """Each patient's one value, which any of their rows may hold."""
    first = pd.Series(values).groupby(patient).first().to_numpy()
    differs = ~np.isnan(values) & (values != first[patient])
    table.refuse(
        name, differs, "but an earlier row of that patient holds another. Make them agree."
    )
    return np.asarray(first, float)


def _events(
    records: Records,
    grid: Grid,
    name: str,
    causes: tuple[str, ...],
    cause: IntArray,
    time: FloatArray,
    entry: FloatArray,
) -> Events:
    seen = pd.Series(records.numbers).groupby(records.patient)
    first, last, notes = seen.min().to_numpy(), seen.max().to_numpy(), records.table.notes
    time, happened = _at_visits(records, np.where(np.isnan(time), last, time)), cause != CENSORED
    early = time < first
    if early.mean() > MOST_PREVALENT:
        at = early.argmax()
        raise DataError(
            f"Most follow-up ends before the first visit, as for {records.id_name} "
            f"{shown(records.ids[at])}. Count the events' times from the same moment as those in "
            f"{shown(records.clock.name)}, and in the same unit."
        )
    lengths, times = np.diff(grid.ends, prepend=0), grid.clock.numbers(grid.times)
    starts, patient = grid.ends - lengths, np.repeat(np.arange(len(lengths)), lengths)
    # A row that stands for several visits is as late as the latest of them.
    latest = records.numbers
    if grid.pooled is not None:
        latest = pd.Series(latest).groupby(grid.pooled).transform("max").to_numpy()
    recorded = np.where(grid.source >= 0, latest[grid.source], np.inf)
    recorded[starts] = -np.inf
    last_visit, last_row = (
        np.where(happened, np.maximum.reduceat(np.where(before, times, -np.inf), starts), np.inf)
        for before in (recorded < time[patient], recorded <= time[patient])
    )
    # A first visit that snapped to a later step is still the start of follow-up.
    begins = np.fmax(entry, np.where(time <= first, first, np.minimum(times[starts], first)))
    events = Events(
        name=name,
        causes=causes,
        entry=begins,
        time=time,
        cause=cause,
        last_visit=last_visit,
        last_row=last_row,
    )
    notes += _summary(events, last > time)
    return replace(events, entry=np.minimum(begins, np.nextafter(time, np.inf)))


def _summary(events: Events, seen_after: BoolArray) -> list[str]:
    pairs = zip(events.counts, events.causes, strict=True)
    counts = ", ".join(f"{count:,} of {shown(cause)}" for count, cause in pairs) or "none"
    free = counted((events.cause == CENSORED).sum(), "patient")
    notes = [f"Events in {shown(events.name)}: {counts}. {free} had none."]
    happened = events.cause != CENSORED
    groups = {
        "already had their event at entry, so it is not counted": happened & ~events.incident,
        "had visits after their event": happened & seen_after,
        "had visits after their last contact, which add no time at risk": ~happened & seen_after,
    }
    told = (f"{counted(x.sum(), 'patient')} {said}." for said, x in groups.items() if x.any())
    return [*notes, *told]
