"""Diaries with a row for each seizure, in which a time with no row had none."""

from dataclasses import replace

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.data.diary import doubts
from sojourn.data.diary.counts import Counts
from sojourn.data.diary.days import daily
from sojourn.data.diary.periods import for_log
from sojourn.data.diary.roles import Roles
from sojourn.data.diary.span import Span
from sojourn.data.diary.tally import Tally
from sojourn.data.visits.records import Records
from sojourn.errors import DataError
from sojourn.wording import Message, listed


def read_log(
    records: Records,
    roles: Roles,
    counts: Counts,
    span: Span,
    period: str | None,
    absent: str | None,
) -> Cohort:
    """The diary in these sorted entries, each of which stands for its number in `counts`."""
    if absent == "missing":
        raise DataError(
            "In an event log a day with no entry had no seizure. Give the times when it was not "
            "kept with {--not-kept}.",
            code="absent-in-log",
        )
    if roles.guessed and counts.total.all():
        _refuse_table_without_counts(records, roles)
    tally = Tally.of(records, records.days, for_log(records, period, span.start), span)
    notes = [
        *doubts.open_ends(span, len(records.ids)),
        *doubts.long_gaps(tally.records, span),
        *doubts.repeated_entries(tally.records, counts.total),
    ]
    if unused := [name for name in records.table.names if name not in roles.taken]:
        notes.append(f"Nothing was kept from the column{'s' * (len(unused) > 1)} {listed(unused)}.")
    kept = tally.kept > 0
    values = np.where(kept, tally.total(counts.total), np.nan)
    exposure = np.where(kept, tally.kept / tally.periods.standard, 1.0)
    diary = tally.diary(roles, counts, values, exposure, {}, notes)
    days = daily(tally.records, counts, roles.type, span, 0.0)
    return replace(diary, end_known=span.stop is not None, daily=days)


def _refuse_table_without_counts(records: Records, roles: Roles) -> None:
    """One row for every day, week or month is a table whose counts were not found."""
    if records.clock.dated:
        if (records.days * 86400 != records.ticks).any():
            return
        gaps = np.diff(records.days)[records.follows]
        if len(gaps) < 4 or gaps.min() == 0 or np.mean(gaps <= gaps.min() * 31 / 28) < 0.9:
            return
    typed = Message(", or {--types=*} if only those with a type are") if roles.type else ""
    raise DataError(
        "No column of counts was found among {columns:and}. Name it with {--count}, or give "
        "{--layout=events} if each row is one seizure{typed}.",
        code="no-count",
        columns=records.table.names,
        typed=typed,
    )
