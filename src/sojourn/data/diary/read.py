"""Reads a seizure diary: a table of counts, or an event log."""

from dataclasses import replace
from numbers import Real

import numpy as np

from sojourn import progress
from sojourn.data.cohort import Cohort
from sojourn.data.diary import entries, false_entries
from sojourn.data.diary.count_table import read_counts
from sojourn.data.diary.counts import Counts
from sojourn.data.diary.event_log import read_log
from sojourn.data.diary.roles import assign
from sojourn.data.diary.span import Span, Stretches
from sojourn.data.formats.sources import Source, load
from sojourn.data.options import Names, choice, several
from sojourn.data.visits.columns import one_patient
from sojourn.data.visits.records import Records
from sojourn.errors import DataError

STRAY_YEARS, STRAY_YEARS_OUTSIDE_SPAN = 5, 75


@progress.task("Reading")
def read_diary(
    source: Source,
    *,
    period: str | None = None,
    start: object = None,
    end: object = None,
    absent: str | None = None,
    missing: object = None,
    exposure: str | None = None,
    id: str | None = None,
    time: str | None = None,
    count: Names | None = None,
    patient: object = None,
    types: Names | None = None,
    type_column: str | None = None,
    not_kept: Stretches | None = None,
    same_within: float | None = None,
    layout: str | None = None,
    sheet: str | int | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Cohort:
    """Read a diary of one patient or many. `Cohort.notes` says what was understood.

    Args:
        source: Anything that `read` takes, or Seizure Tracker's JSON export.
        period: "day", "week" or "month". By default a table of counts keeps its own spacing, and
            an event log is counted by week.
        start: The first day on which the diary was kept, or the number of its first period.
        end: The last. An event log without one has no present, and so no forecast.
        absent: "zero" or "missing": what a period with no row in a table of counts means.
        missing: Codes that stand for a count or other value that is not known, such as 999.
        exposure: The column of time observed for each count.
        id: The column of patients. This and the next two are found when only one column fits.
        time: The column of dates or of numbered periods.
        count: The column of counts, or several to add up.
        patient: The one patient to read.
        types: The entries to count, where * stands for any text; or "all".
        type_column: The column that says what each entry is.
        not_kept: Stretches with no diary, each as "FROM..TO" or a pair, both ends included.
        same_within: Seconds within which a log's next entry is the same seizure, as when an
            alarm repeats. 0 counts every entry.
        layout: "events", "counts", or "wide" for a column for each period.
        sheet: The sheet of a workbook, by name or counted from 1.
        date_order: "dmy", "mdy" or "ymd", for dates that do not show it.
        decimal: "." or ",", for numbers that do not show it.
        encoding: The encoding of a text file, if the one detected is wrong.

    Raises:
        DataError: The input is wrong or ambiguous. The message gives the row and the remedy.
    """
    if isinstance(source, Cohort):
        return source
    period = choice("period", period, ("day", "week", "month"))
    absent = choice("absent", absent, ("zero", "missing"))
    layout = choice("layout", layout, ("events", "counts", "wide"))
    if same_within is not None and not (isinstance(same_within, Real) and same_within >= 0):
        raise DataError(
            "{--same-within} must be a number of seconds, 0 or more.", code="bad-seconds"
        )
    table = load(source, sheet=sheet, encoding=encoding, date_order=date_order, decimal=decimal)
    table, roles = assign(table, layout, id, time, count, exposure, type_column)
    if roles.type is None and (roles.log or types):
        roles = replace(roles, type=entries.find_type(table, roles.taken))
    table = entries.in_local_time(one_patient(table, roles.id, patient), roles.time)
    codes = several(missing)
    counts = Counts.of(table, roles, codes)
    if roles.type is None and not roles.log:
        roles = replace(roles, type=entries.find_mixed(table, roles.taken, counts.total))
    asked = several(types)
    wanted = entries.select(table, roles.type, asked, roles.log)
    kinds = entries.by_type(table, roles.taken, roles.type, asked)
    records = Records.of(table, roles.id, roles.time, by_month=period == "month")
    lists_zeros = bool((counts.total == 0).any())
    counts = counts.net_of_parts(records, roles.type, wanted)
    if roles.log:
        seizures = wanted & (counts.total > 0)
        free = [name for name in table.names if name not in (roles.id, roles.time)]
        seizures &= ~false_entries.denied(table, free, kinds, ask=seizures & (not asked))
        seizures &= ~false_entries.echoes(records, seizures, same_within)
        counts = replace(counts, total=counts.total * (seizures | ~wanted))
    counts = counts.chosen(wanted, kinds)

    if roles.log and id is None and len(records.ids) == 1:  # it may well be the patient's name
        records = replace(records, ids=np.array([1]), id_name=None)
    span = Span.given(records.clock, start, end, not_kept, table.date_order)
    _refuse_strays(records, span)
    if end is None and table.exported is not None:
        span = _until_export(records, span, table.exported)
    if roles.log:
        return read_log(records.sorted(), roles, counts, span, period, absent)
    return read_counts(records.sorted(), roles, counts, lists_zeros, span, period, absent, codes)


def _refuse_strays(records: Records, span: Span) -> None:
    """An old entry that the span leaves out is no error, unless nobody could live so long."""
    if span.start is None and span.stop is None:
        records.refuse_strays(STRAY_YEARS)
        return
    records.refuse_strays(STRAY_YEARS_OUTSIDE_SPAN)
    span.refuse_far(records.numbers, records.clock)
    if span.start is None or span.stop is None:
        inside = replace(span, breaks=()).kept(records.days, records.days + 1) > 0
        records.take(inside).refuse_strays(STRAY_YEARS)


def _until_export(records: Records, span: Span, exported: str) -> Span:
    """The span up to the day of the export, if that day is plain and no entry comes after it."""
    try:
        stop = Span.given(records.clock, None, exported, None, records.table.date_order).stop
    except DataError:
        stop = None
    if stop is None or records.days.max() > stop:  # a day's grace, for the server's time zone
        records.table.notes.append("The export's own date is unclear or too early to be its end.")
        return span
    records.table.notes.append("The diary is taken to end on the day of the export.")
    return replace(span, stop=max(stop, int(records.days.max()) + 1))
