"""Settles what kind of diary a table is, and what each of its columns is for."""

from dataclasses import dataclass, replace

from sojourn.data.cells.calendar import with_dates
from sojourn.data.cells.table import Table
from sojourn.data.diary.discover import find_count, find_id, find_time, has_own_times
from sojourn.data.options import Names, several
from sojourn.data.visits import cdisc, redcap
from sojourn.data.visits.columns import distinct_roles
from sojourn.data.visits.wide import find_timeline, lengthen, with_patients
from sojourn.errors import DataError
from sojourn.wording import Option


@dataclass(frozen=True)
class Roles:
    """A diary's columns.

    Attributes:
        counts: The columns whose sum is a row's count. With none, each row is one seizure.
        log: Whether a time with no row had no seizure.
        guessed: Whether only the look of the columns says if this is a log.
    """

    id: str | None
    time: str | None
    counts: list[str]
    exposure: str | None
    type: str | None
    log: bool
    guessed: bool

    @property
    def taken(self) -> list[str]:
        """The columns that have a role."""
        return distinct_roles(
            id=self.id,
            time=self.time,
            count=self.counts,
            exposure=self.exposure,
            type_column=self.type,
        )


def assign(
    table: Table,
    layout: str | None,
    id: str | None,
    time: str | None,
    count: Names | None,
    exposure: str | None,
    type_column: str | None,
) -> tuple[Table, Roles]:
    """The table in long form, and its roles: those given, and the rest as found."""
    table, id = cdisc.recognised(*redcap.recognised(table, table.optional(id, "id")))
    if layout == "wide" or (layout is None and _looks_wide(table, time, count)):
        table, id, time, count = _from_wide(table.without_empty_rows(), layout, id, time, count)
    table, time = with_dates(table, time, id)
    time, counts = table.optional(time, "time"), table.find_all(count, "count")
    exposure = table.optional(exposure, "exposure")
    type_column = table.optional(type_column, "type_column")
    if cdisc.is_standard(table):
        time = time or cdisc.column(table, cdisc.DATE) or cdisc.column(table, ("ADY", *cdisc.VISIT))
        type_column = type_column or cdisc.column(table, cdisc.TYPE)
        counts = counts or list(filter(None, [cdisc.column(table, cdisc.VALUE)]))
    if exposure is None and layout != "events":
        exposure = next((n for n in table.matches("exposure") if table.holds(n) == "number"), None)
    given = [id, time, exposure, type_column, *counts]
    id = id or find_id(table, given)
    time = time or find_time(table, [*given, *table.aside], id) or redcap.own_time(table)
    table = redcap.one_row_a_time(table, id, time, counts)
    named = bool(counts)
    if not counts and table.exported is None:
        taken = [id, time, *given, *table.aside]
        found, named = find_count(table, taken, named_only=layout == "events")
        counts = [found] if found else []
    log = layout == "events" or (layout is None and not counts)
    roles = Roles(id, time, counts, exposure, type_column, log, layout is None and not named)
    _check(table, roles)
    if id or time:  # otherwise an empty row is a missing period
        table = table.without_empty_rows()
    return replace(table, private=log), roles


def _check(table: Table, roles: Roles) -> None:
    if not roles.counts and (not roles.log or roles.time is None):
        raise DataError(
            "No column of counts or of seizure dates was found. The columns are {columns:and}. "
            "Name it with {--count} or {--time}.",
            code="no-count",
            columns=table.names,
        )
    if roles.log and roles.time is None:
        raise DataError(
            "An event log needs its times. The columns are {columns:and}. Give {--time}.",
            code="no-time",
            columns=table.names,
        )
    if roles.log and roles.exposure is not None:
        raise DataError(
            "An event log has no exposure column. Name the counts with {--count}, or give the "
            "times when the log was not kept with {--not-kept}.",
            code="exposure-in-log",
        )


def _looks_wide(table: Table, time: str | None, count: Names | None) -> bool:
    timeline = None if time is not None and table.matches(time) else find_timeline(table)
    if timeline is None:
        return False
    others = [name for name in table.names if name not in timeline.names]
    chosen = [name for each in several(count) for name in table.matches(each)]
    if set(chosen) - set(timeline.names) or any(table.holds(name) == "date" for name in others):
        return False
    # Numbered columns such as y1 to y4 are times, if nothing else is.
    untimed = not has_own_times(table, others)
    return untimed or (not chosen and (timeline.evident or timeline.likely))


def _from_wide(
    table: Table, layout: str | None, id: str | None, time: str | None, count: Names | None
) -> tuple[Table, str | None, str, Names]:
    if given := [name for each in several(count) for name in table.matches(each)]:
        raise DataError(
            "The table seems to have a column for each time, of which {columns:and} would be only "
            "a part. Leave out {--count} to read them all, or give {--layout=counts} if each row "
            "is a period.",
            code="count-in-wide",
            columns=given,
        )
    long, time, measured = lengthen(table, time, count if isinstance(count, str) else "seizures")
    id = id or find_id(long, [time, *measured])
    if id is None and not long.matches("year"):  # a wall calendar has a row for each year
        long, id = with_patients(long, [time, *measured], layout == "wide")
    if count is None and len(measured) > 1:
        raise DataError(
            "The counts could be {columns:or}. Choose one, as in {option}.",
            code="which-count",
            columns=measured,
            option=Option.among("count", measured),
        )
    return long, id, time, count or measured
