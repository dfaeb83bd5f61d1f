"""Diaries with a count for each day, week or month."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cells.names import mentions
from sojourn.data.cells.table import Table, labels
from sojourn.data.cohort import Cohort
from sojourn.data.diary import doubts
from sojourn.data.diary.counts import Counts
from sojourn.data.diary.days import daily
from sojourn.data.diary.discover import EVENT, PERSONAL, TIME
from sojourn.data.diary.periods import for_counts
from sojourn.data.diary.roles import Roles
from sojourn.data.diary.span import Span
from sojourn.data.diary.tally import Tally
from sojourn.data.options import counted
from sojourn.data.visits import columns
from sojourn.data.visits.records import Records
from sojourn.errors import DataError
from sojourn.wording import Message, Option, shown

# Were so few blanks all zeros, the rate would be too high by a ninth at most.
FEW_BLANKS = 0.1


def read_counts(
    records: Records,
    roles: Roles,
    counts: Counts,
    lists_zeros: bool,
    span: Span,
    period: str | None,
    absent: str | None,
    missing: list[str],
) -> Cohort:
    """The diary in these sorted rows. `lists_zeros` is whether any row, of any type, has 0."""
    table = records.table
    _check_times(records, roles, absent)
    if not lists_zeros:
        counts = _with_blanks_settled(records, counts, span, absent)
    periods, days = for_counts(records, period, span.start)
    others = _covariates(table, roles, missing)
    if (repeats := records.repeats(days)).any():
        for name in list(others):  # what differs between a period's types is not about the period
            if np.diff(table.distinct(name)[0][records.index])[repeats].any():
                del others[name]
        _refuse_repeats(records, roles, days)
        firsts = np.flatnonzero(np.append(True, ~repeats))
        counts = counts.merged(records.index, firsts)
        records, days = records.take(firsts), days[firsts]
    hours = None
    if roles.exposure is not None:
        hours, watched = columns.exposures(table, roles.exposure, counts.total[:, None], missing)
        counts = replace(counts, total=np.where(watched, counts.total, np.nan))
    tally = Tally.of(records, days, periods, span)
    zeros = _unlisted_zeros(tally, absent, lists_zeros)
    values, exposure = _add_up(tally, counts.total, hours, zeros)
    others = {name: tally.typical(cells) for name, cells in others.items()}
    notes = doubts.long_gaps(tally.records, span) if absent == "zero" else []
    if hours is None:
        notes += doubts.unused_exposure(others)
    if span.stop is None and len(records.ids) == 1:
        notes += doubts.blank_ending(values)
    diary = tally.diary(roles, counts, values, exposure, others, notes)
    if not periods.pooled or hours is not None:
        return diary
    unlisted = 0.0 if absent == "zero" else np.nan
    return replace(diary, daily=daily(tally.records, counts, None, span, unlisted))


def _check_times(records: Records, roles: Roles, absent: str | None) -> None:
    if records.times.dtype.kind == "f":
        position = records.index[(records.days != records.numbers).argmax()]
        problem = "but a diary's periods have whole numbers. Correct it, or give dates."
        raise records.table.fault(records.clock.name, position, problem)
    if not roles.guessed:
        return
    # An unknown name such as "Anfälle" is vouched for by `absent`. "Seizure trigger" is not.
    doubted = records.clock.dated and (absent is None or mentions(roles.counts[0], EVENT))
    if np.ptp(records.numbers - records.days) > 1e-6 or (doubted and not records.in_rhythm()):
        raise DataError(
            "The rows' times are like a log's, so column {counts:and} may not be a count. Give "
            "{option} if it is, or {--layout=events} if each row is one seizure.",
            code="count-or-log",
            counts=roles.counts,
            option=Option("count", roles.counts[0]),
        )


def _with_blanks_settled(
    records: Records, counts: Counts, span: Span, absent: str | None
) -> Counts:
    """A calendar with many blanks and no 0 may be filled in on the bad days only."""
    blank = np.isnan(counts.total[records.index])
    if span.stop is None and blank.any():  # the blanks after the last count may be days to come
        blank &= pd.Series(~blank[::-1]).groupby(records.patient[::-1]).cummax().to_numpy()[::-1]
    if blank.sum() <= max(3, FEW_BLANKS * len(blank)) or absent == "missing":
        return counts
    if absent is None:
        raise DataError(
            "{blanks:,} counts are blank, as in row {row}, and none is 0. Give {--absent=zero} if "
            "a blank means no seizures, or {--absent=missing} if nobody kept count.",
            code="blank-counts",
            blanks=int(blank.sum()),
            row=int(records.table.rows[records.index[blank.argmax()]]),
        )
    records.table.notes.append(f"{counted(blank.sum(), 'blank count')}: read as zero.")
    total = counts.total.copy()
    total[records.index[blank]] = 0
    return replace(counts, total=total)


def _refuse_repeats(records: Records, roles: Roles, days: IntArray) -> None:
    """Only rows of different types may share a period."""
    repeats = records.repeats(days)
    if roles.type is not None:
        kinds = labels(records.table, roles.type)[0][records.index]
        order = np.lexsort((kinds, days, records.patient))
        records = records.take(order)
        repeats &= records.repeats(kinds[order])
    if repeats.any():
        first = int(repeats.argmax())
        pair = records.table.take(records.index[first : first + 2])
        apart = [n for n in pair.names if n not in roles.taken and len(labels(pair, n)[1]) > 1]
        apart = [name for name in apart if not mentions(name, TIME)]
        apart.sort(key=lambda name: pair.holds(name) != "text")
        who = Message("; give {option} if they are two patients'", option=Option.among("id", apart))
        what = Message(
            "; give {option} with {--types=all} if they are two types of seizure",
            option=Option.among("type_column", apart),
        )
        raise DataError(
            "{pair} are for the same period. Remove one{who}{what}; or give {--layout=events} if "
            "this is a log whose rows add up.",
            code="same-period",
            pair=records.name_pair(first),
            who=who if apart and not roles.id else "",
            what=what if apart else "",
        )


def _unlisted_zeros(tally: Tally, absent: str | None, lists_zeros: bool) -> IntArray | int:
    """How many of the rows that each period lacks stand for a count of zero."""
    if tally.place is None:
        return 0
    room = tally.kept if tally.periods.pooled else np.minimum(tally.kept, 1)
    unlisted = room - np.bincount(tally.place, minlength=len(tally))
    if not unlisted.any():
        return 0
    unit = "day" if tally.periods.pooled else tally.periods.clock.period
    amount = counted(unlisted.sum(), unit)
    if absent is None and not lists_zeros:
        raise DataError(
            "The table has no row for {amount} and no count of zero anywhere, so it may list only "
            "the bad ones. Give {--absent=zero} if there were no seizures then, or "
            "{--absent=missing} if nobody kept count.",
            code="absent-periods",
            amount=amount,
        )
    gaps = tally.records.gaps(tally.records.days)
    if absent is None and unit == "day" and len(gaps) > 3 and gaps.min() > 1:
        raise DataError(
            "The rows are days apart, in no steady rhythm. If each count is for its one day, give "
            "{--absent=missing} or {--absent=zero}. Counts since the last visit need a row for "
            "each week or month, or `read` with an exposure column.",
            code="no-rhythm",
        )
    tally.records.table.notes.append(f"{amount} with no row: read as {absent or 'missing'}.")
    return unlisted if absent == "zero" else 0


def _add_up(
    tally: Tally, counts: FloatArray, hours: FloatArray | None, zeros: IntArray | int
) -> tuple[FloatArray, FloatArray]:
    """Each period's count and exposure. One that nobody watched gets the typical exposure."""
    seen = ~np.isnan(counts)
    if hours is None:
        share = (1 if tally.periods.pooled else tally.kept) / tally.periods.standard
        exposure, typical = (tally.total(seen) + zeros) * share, 1.0
    else:
        exposure = tally.total(hours * seen) + zeros * np.median(hours)
        typical = float(np.median(exposure[exposure > 0])) if exposure.any() else 1.0
    values, unwatched = tally.total(np.fmax(counts, 0)), exposure == 0
    values[unwatched], exposure[unwatched] = np.nan, typical
    return values, exposure


def _covariates(table: Table, roles: Roles, missing: list[str]) -> dict[str, Any]:
    """The other columns of a table of counts, but for names, places and notes."""
    found = {}
    for name in table.names:
        if name in roles.taken or name in table.unnamed or mentions(name, PERSONAL):
            continue
        try:
            found[name] = columns.covariate(table, name, missing)
        except DataError:
            table.notes.append(f"Column {shown(name)} mixes numbers and text, and was left out.")
    return found
