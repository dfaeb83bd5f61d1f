"""Reading a trial's table, and telling a diary of counts from visits with measurements."""

from collections.abc import Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from sojourn.data.cells.names import mentions
from sojourn.data.cells.table import Table
from sojourn.data.cohort import Cohort
from sojourn.data.diary.discover import EVENT, find_count, find_id, find_time
from sojourn.data.diary.read import read_diary
from sojourn.data.formats.sources import Source, load
from sojourn.data.options import Names, several
from sojourn.data.visits import columns
from sojourn.data.visits.read import read
from sojourn.data.visits.wide import find_timeline
from sojourn.errors import DataError
from sojourn.wording import Message, Option
from sojourn.workflows.cohort.outcomes import COUNTS, QUALITIES, inferred_kind, measured
from sojourn.workflows.trial.log import from_log
from sojourn.workflows.trial.protocol import Protocol

READING = frozenset(signature(read).parameters) | frozenset(signature(read_diary).parameters)
# Names that a count or a score may have. From one period to the next, counts vary at least as a
# Poisson's do, and a score that varies under half as much is none.
VAGUE, LEAST_DISPERSION = ("y", "n"), 0.5


def read_trial(source: Source, protocol: Protocol, **options: Any) -> Cohort:
    """The table, by the reader that suits it, with the protocol's columns kept aside."""
    options = {name: value for name, value in options.items() if value is not None}
    if unknown := sorted(set(options) - READING):
        raise TypeError(f"trial() got an unexpected keyword argument {unknown[0]!r}")
    if options.keys() >= {"count", "outcomes"}:
        raise DataError("Give {--count} for a diary or {--outcomes}, not both.", code="two-kinds")
    if isinstance(source, Cohort):
        if late := sorted(set(options) - {"count", "outcomes", "id", "time"}):
            raise DataError(f"The data are already read, so give `{late[0]}` to the reader.")
        return source
    table = load(source, **_taken_by(load, options))
    table.optional(protocol.arm, "arm")  # so that a wrong name gets the file's own columns
    aside = [name for role in protocol.roles for name in table.matches(role)]
    taken = [*aside, table.optional(options.get("exposure"), "exposure")]
    id = table.optional(options.get("id"), "id") or find_id(table, taken)
    time = options.get("time") or find_time(table, taken, id)
    if id is None:
        raise DataError(
            "Name the column of patients with {option}.",
            code="no-id",
            option=Option("id", choices=tuple(table.names)),
        )
    options |= {"id": id, "time": time}
    log = _is_log(table, protocol, options, [*taken, id])
    stated = diary = log or "count" in options
    if not stated and "outcomes" not in options:
        diary, count = _counts_in(table, time, [*taken, id])
        options |= {"count": count} if count else {}
    reader = read_diary if diary else read
    if spare := sorted(set(options) - set(_taken_by(reader, options))):
        raise DataError(
            "{option} does not apply to {kind}.",
            code="spare-option",
            option=Option(spare[0]),
            kind="a diary" if diary else "a table of visits",
        )
    if log:
        return from_log(table, protocol, options)
    if reader is read:
        options["covariates"] = [*aside, *several(options.get("covariates"))]
        return read(source, **options)
    found = _with_columns(read_diary(source, **options), table, id, aside)
    return replace(found, is_diary=stated)


def _is_log(
    table: Table, protocol: Protocol, options: dict[str, Any], taken: list[str | None]
) -> bool:
    """Whether each row is a seizure: no number could be an outcome, or none is a diary's."""
    if "layout" in options or options.keys() & {"count", "outcomes"}:
        return options.get("layout") == "events"
    if not (time := table.matches(options["time"])):
        return False
    taken = [*taken, *time]
    if protocol.baseline_length is not None and table.matches(protocol.end):
        return find_count(table, taken, named_only=False)[0] is None
    return all(name in taken or table.holds(name) != "number" for name in table.names)


def _counts_in(table: Table, time: str | None, taken: list[str | None]) -> tuple[bool, str | None]:
    """Whether the table's names say that it holds counts, and their column if they have one."""
    if not table.matches(time) and (timeline := find_timeline(table)):
        last = timeline.names[-1]
        return _names_counts(last.rstrip("0123456789_ ")) and not _fractional(table, last), None
    taken = [*taken, *table.matches(time)]
    count, plain = find_count(table, taken, named_only=True)
    if count and plain and not _fractional(table, count):
        return True, count
    return False, None


def _taken_by(function: Any, options: dict[str, Any]) -> dict[str, Any]:
    return {name: own for name, own in options.items() if name in signature(function).parameters}


def _fractional(table: Table, name: str) -> bool:
    """Whether a column called y, say, holds measurements. A few odd counts are errors of entry."""
    values = pd.to_numeric(
        pd.Series(table.sample(name)).astype("str").str.replace(",", "."), "coerce"
    )
    return bool(((values % 1 > 0) | (values < 0)).mean() > 0.2)


def _with_columns(diary: Cohort, table: Table, id: str, names: list[str]) -> Cohort:
    """A diary's reader drops columns that sound personal, such as "arm name" or "city"."""
    covariates, table = diary.covariates.copy(), table.without_empty_rows()
    for name in set(names) - set(covariates):
        patient, ids = columns.patients(table, id)
        cells = pd.Series(columns.covariate(table, name)).groupby(ids[patient])
        if cells.nunique().max() <= 1:
            covariates[name] = cells.first().reindex(diary.ids[diary.patient]).to_numpy()
    return replace(diary, covariates=covariates)


def named(data: Cohort, name: object) -> str | None:
    """The covariate or outcome of this name, in any case."""
    names = pd.DataFrame(columns=[*data.covariates, *data.outcomes])
    return next(iter(Table(names, np.empty(0, np.int64)).matches(name)), None)


def chosen_outcomes(
    data: Cohort, roles: Sequence[str], count: Names | None, outcomes: Names | None
) -> tuple[list[str], bool, list[str]]:
    """The outcomes to analyse, whether they are a diary's one count, and notes on the choice."""
    free = [name for name in data.outcomes if name not in [named(data, role) for role in roles]]
    if count is not None and len(data.outcomes) == 1:
        return list(data.outcomes), True, []
    if (asked := count or outcomes) is not None:
        wanted = [asked] if isinstance(asked, str) and named(data, asked) else several(asked)
        found = [named(data, name) or name for name in wanted]
        if set(found) - set(free) or not found or (count and len(found) > 1):
            raise DataError(
                "{option} must be among the outcomes that were read: {names:and}.",
                code="no-such-outcome",
                option=Option("count" if count else "outcomes", choices=tuple(free)),
                names=free,
            )
        return found, count is not None, []
    notes: list[str] = []
    if len(free) > 1 or (free and not _names_counts(free[0]) and not data.is_diary):
        try:
            free, notes = measured(data.select(tuple(free)))
        except DataError:
            free = []
    if not free:
        changes = data.covariates.groupby(data.patient).nunique().max() > 1
        raise DataError(
            "No column of numbers changes as an outcome would. Name the outcome with {option}.",
            code="no-outcome",
            option=Option.among("outcomes", [*changes.index[changes]] or data.outcomes),
        )
    counts = [name for name in free if _is_count(data, name)]
    if len(counts) == 1 and (len(free) == 1 or _names_counts(counts[0])):
        note = Message(
            "{name:shown} is analysed as counts of events. If it is a score, give {option}.",
            name=counts[0],
            option=Option("outcomes", counts[0]),
        )
        return counts, True, [] if data.is_diary else [note]
    if len(free) == 1 and _whole(data, free[0]):
        note = Message(
            "{name:shown} is analysed as a score. If it counts events, give {option}.",
            name=free[0],
            option=Option("count", free[0]),
        )
        notes.append(note)
    return free, False, notes


def with_outcomes(data: Cohort, names: list[str]) -> Cohort:
    """These outcomes alone. The others become covariates, as the arm may be among them."""
    if data.weights_name is not None:
        raise DataError("A trial takes no sampling weights. Read the table without them.")
    for name in filter(data.codes.get, names):
        row = np.isin(data.values[:, data.outcomes.index(name)], data.codes[name]).argmax()
        raise DataError(
            "Column {column:shown} holds what looks like a code at {place}. Give {option} if it "
            "stands for no measurement, or {--missing=NA} if it is a real value.",
            code="missing-code",
            column=name,
            place=data.locate(int(row)),
            option=Option("missing", ",".join(map(str, data.codes[name]))),
        )
    others = [name for name in data.outcomes if name not in names]
    covariates = data.covariates.join(data.to_frame()[others]) if others else data.covariates
    return replace(data.select(tuple(names)), covariates=covariates, codes={})


def _names_counts(name: str) -> bool:
    return name.lower() in VAGUE or (
        mentions(name, COUNTS | EVENT) and not mentions(name, QUALITIES)
    )


def _whole(data: Cohort, name: str) -> bool:
    values = data.values[:, data.outcomes.index(name)]
    return name not in data.levels and not ((values % 1 > 0) | (values < 0)).any()


def _is_count(data: Cohort, name: str) -> bool:
    if not _whole(data, name):
        return False
    if name.lower() in VAGUE and not data.is_diary:
        values = data.values[:, data.outcomes.index(name)]
        steps = pd.Series(values).groupby(data.patient).diff()
        return bool((steps**2).mean() / 2 > LEAST_DISPERSION * np.nanmean(values))
    stated = data.is_diary or data.exposure_name is not None or _names_counts(name)
    return stated or inferred_kind(data, name) == "negative-binomial"
