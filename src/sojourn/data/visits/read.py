"""Reads a table of visits."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from sojourn import progress
from sojourn.arrays import FloatArray
from sojourn.data.ages import with_age_note
from sojourn.data.cells.calendar import with_dates
from sojourn.data.cells.codes import likely_codes
from sojourn.data.cells.names import mentions, names_patients, names_people
from sojourn.data.cells.table import Table
from sojourn.data.cells.times import unit_in
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.formats.sources import Source, load
from sojourn.data.limits import MAX_CELLS, MAX_OUTCOMES, within
from sojourn.data.options import Names, choice, counted, several
from sojourn.data.visits import cdisc, columns, redcap
from sojourn.data.visits.events import EventColumns, beside_visits, dropouts, from_table
from sojourn.data.visits.grid import Grid, duration, lay_out
from sojourn.data.visits.moves import move_columns, one_row_a_time
from sojourn.data.visits.pooling import pooled, possible_deaths
from sojourn.data.visits.records import Records, spread
from sojourn.data.visits.weights import weighted
from sojourn.data.visits.wide import find_timeline, lengthen, with_patients
from sojourn.errors import DataError
from sojourn.wording import Message, Option, listed, shown

STRAY_YEARS = 25


@progress.task("Reading")
def read(
    source: Source,
    *,
    id: str | None = None,
    time: str | None = None,
    outcomes: Names | None = None,
    step: float | str | None = None,
    exposure: str | None = None,
    known_state: str | None = None,
    weights: str | None = None,
    collisions: str | None = None,
    death_code: float | Sequence[float] | None = None,
    events: Source | None = None,
    event: str | None = None,
    event_time: str | None = None,
    entry: str | None = None,
    censored: object = None,
    dropout: float | str | None = None,
    patient: object = None,
    covariates: Names | None = None,
    carry_forward: Names | None = None,
    missing: object = None,
    layout: str | None = None,
    sheet: str | int | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Cohort:
    """Read visits from a file or a data frame. `Cohort.notes` says what was understood.

    Args:
        source: A CSV, TSV, Excel, Parquet, SPSS, Stata or SAS file, or a pandas or Polars frame.
        id: The column of patients. Without it, all rows are one patient's.
        time: The column of times, as numbers or dates. Without it, rows are in time order.
        outcomes: The columns to model; by default the numeric ones with no other role. All the
            other columns come along as covariates.
        step: The spacing of a grid to which visits are snapped, in the units of `time` (days for
            dates) or as text such as "3 months". By default, the spacing that the times show.
        exposure: The column of time observed for each count.
        known_state: The column of states, counted from 1, that are known for some rows.
        weights: The column of each patient's sampling weight.
        collisions: "first" or "last": which of two visits in one step to keep; or their "mean".
        death_code: The outcome that marks a death, whose row `collisions` then always keeps.
        events: A file or frame with a row for each patient: the identifier, a time, and the event
            that came then, which is blank or 0 if none had.
        event: The column that says what happened, among the `events` or else beside the visits.
        event_time: The column that says when. Beside the visits, by default the row's own time.
        entry: The column of the times from which patients were at risk, if after the first visit.
        censored: The values of `event` that stand for no event, if not 0, "no" or "alive". In
            a table of moves, those of `to` that stand for no move.
        dropout: The planned length of follow-up. To stop coming sooner is then the event.
        patient: The one patient to read.
        covariates: Columns to leave out of the default outcomes.
        carry_forward: Covariates whose blanks take the patient's last value.
        missing: Codes that stand for a missing outcome or covariate, such as 999. "NA" says
            that values which look like such codes are real.
        layout: "long"; "wide" for a column for each visit; or "moves" for a row for each move,
            in the columns from, to, start and stop.
        sheet: The sheet of a workbook, by name or counted from 1.
        date_order: "dmy", "mdy" or "ymd", for dates that do not show it.
        decimal: "." or ",", for numbers that do not show it.
        encoding: The encoding of a text file, if the one detected is wrong.

    Raises:
        DataError: The input is wrong or ambiguous. The message gives the row and the remedy.
    """
    if isinstance(source, Cohort):
        return source
    collisions = choice("collisions", collisions, ("first", "last", "mean"))
    table = load(source, sheet=sheet, encoding=encoding, date_order=date_order, decimal=decimal)
    layout, codes = choice("layout", layout, ("long", "wide", "moves")), several(missing)
    unnamed = layout is None and not any(map(table.matches, [*several(time), *several(outcomes)]))
    if moves := layout == "moves" or (unnamed and move_columns(table) is not None):
        id = table.optional(id, "id")
        table, time, outcomes = one_row_a_time(table, id, codes, censored)
    else:
        table, id, time, outcomes = _long_form(table, layout, id, time, outcomes, codes, collisions)
    if (weights := table.optional(weights, "weights")) is not None:
        table = table.with_column(weights, columns.measurements(table, weights, codes))
    exposure = table.optional(exposure, "exposure")
    known_state = table.optional(known_state, "known_state")
    if id or time:  # otherwise an empty row is a missed visit
        table = table.without_empty_rows()
    table = columns.one_patient(table, id, patient)

    carried = table.find_all(carry_forward, "carry_forward")
    names = table.find_all(outcomes, "outcomes")
    roles = {"id": id, "time": time, "exposure": exposure, "known_state": known_state}
    named = EventColumns(event, event_time, entry, censored)
    if events is None:
        beside = {"event": event, "event_time": event_time, "entry": entry}
        roles |= {role: table.optional(name, role) for role, name in beside.items()}
        named = EventColumns(roles["event"], roles["event_time"], roles["entry"], censored)
    taken = columns.distinct_roles(**roles, outcomes=names, carry_forward=carried, weights=weights)

    if id is None and (likely := [n for n in table.names if names_patients(n) or names_people(n)]):
        table.notes.append(
            Message(
                "All rows were read as one patient's, for want of {option}.",
                option=Option("id", likely[0]),
            )
        )

    records = Records.of(table, id, time, by_month=unit_in(str(step)) in ("month", "year"))
    records.refuse_strays(STRAY_YEARS)
    if step is None and records.clock.unit is None and mentions(records.clock.name, ["age"]):
        table.notes.append(
            f"The unit of {shown(records.clock.name)} is not known, so lengths of time are in "
            "time units. To have it named, give it in the heading, as in 'age_years'."
        )
    grid = lay_out(ordered := records.sorted(), step, collisions, irregular=moves)
    within(len(grid.source) * len(table.names), MAX_CELLS, "cells", "Give a longer step.")
    ended = None
    if dropout is not None:
        if events is not None or event or event_time or entry:
            raise DataError(
                "With other events or late entry, list each drop-out among the events, not by "
                "{--dropout}."
            )
        ended = dropouts(records, grid, duration(dropout, grid.clock, "dropout"))
    elif events is not None:
        try:
            listing = load(events, encoding=encoding, date_order=date_order, decimal=decimal)
            ended, used = from_table(listing, records, grid, named)
        except DataError as error:
            raise error.within(events if isinstance(events, str | PathLike) else "events") from None
        # Copies of them beside the visits would give the future away.
        taken += [copy for name in used for copy in table.matches(name)]
    elif event or event_time or entry:
        ended = beside_visits(records, grid, named)
    names = names or _numeric(table, [*taken, *table.find_all(covariates, "covariates")], codes)
    within(len(names), MAX_OUTCOMES, "outcomes", Message("Choose some with {--outcomes}."))
    others = [name for name in table.names if name not in {*roles.values(), *names}]
    in_place = len(grid.source) == len(table) and (grid.source == records.index).all()
    source_of = None if in_place else grid.source
    values, levels, suspects = _outcomes(table, names, codes)
    if id is None and time is None and len(names) == 1 and not levels:
        columns.refuse_total(table, names[0], values[:, 0])
    watched = np.ones(len(grid.source))
    if exposure is not None:
        watched, seen = columns.exposures(table, exposure, values)
        values[~seen] = np.nan
        watched = spread(watched, source_of, np.median(watched))
    states = columns.known_states(table, known_state) if known_state else None
    if grid.pooled is not None:
        if collisions == "mean" and exposure is not None:
            raise DataError(
                "Counts over different exposures cannot be averaged. Add up the counts and the "
                "exposures of the rows that share a time, or keep the first or the last of them."
            )
        stated = np.ravel([] if death_code is None else death_code).tolist()
        deaths = possible_deaths(values, states, ordered, stated)
        for name, column in zip(names, values.T, strict=True):
            deaths |= np.isin(column, suspects.get(name, []))
        if (shared := deaths & (np.bincount(grid.pooled)[grid.pooled] > 1)).any():
            table.notes.append(
                f"Where one of those may record a death, as row {table.rows[shared.argmax()]} "
                "does, its outcomes and state were kept in place of the others'."
            )
        numeric = np.array([collisions == "mean" and name not in levels for name in names])
        values, states = pooled(values, states, grid.pooled, ordered.index, deaths, numeric)
    extra = {name: spread(columns.covariate(table, name, codes), source_of) for name in others}
    cohort = Cohort(
        values=spread(values, source_of),
        outcomes=tuple(names),
        ends=grid.ends,
        ids=records.ids,
        times=np.array(grid.times),
        exposure=watched,
        covariates=_covariates(table, grid, extra, carried),
        clock=grid.clock,
        known_state=None if states is None else spread(states, source_of, UNKNOWN),
        levels=levels,
        ordered=tuple(n for n in levels if getattr(table.frame[n].dtype, "ordered", False)),
        id_name=id,
        exposure_name=exposure,
        known_state_name=known_state,
        codes=suspects,
        events=ended,
        notes=(_summary(records, grid, names), *table.notes),
        source_rows=spread(table.rows, source_of, -1),
        exact_moves=moves,
    )
    return with_age_note(cohort if weights is None else weighted(cohort, weights))


def _long_form(
    table: Table,
    layout: str | None,
    id: str | None,
    time: str | None,
    outcomes: Names | None,
    codes: list[str],
    collisions: str | None,
) -> tuple[Table, str | None, str | None, Names]:
    """The table with a row for each visit, and the names of its patients, times and outcomes."""
    table, id = cdisc.recognised(*redcap.recognised(table, table.optional(id, "id")))
    wanted = (
        [outcomes] if isinstance(outcomes, str) and table.matches(outcomes) else several(outcomes)
    )
    if layout == "wide" or (layout is None and _looks_wide(table, id, time, wanted)):
        value = wanted[0] if len(wanted) == 1 else "value"
        table, time, measured = lengthen(table.without_empty_rows(), time, value, baseline=True)
        if id is None:
            table, id = with_patients(table, [time, *measured], layout == "wide")
        return table, id, time, wanted or measured
    if time is not None:
        table, time = with_dates(table, time, id)
    elif cdisc.is_standard(table):
        time = cdisc.column(table, cdisc.VISIT)
    else:
        time = redcap.own_time(table)
    time = table.optional(time, "time")
    table = redcap.one_row_a_time(
        table, id, time, [n for each in wanted for n in table.matches(each)]
    )
    table, wanted = cdisc.one_row_a_visit(table, id, time, wanted, codes, collisions)
    return table, id, time, wanted


def _looks_wide(table: Table, id: str | None, time: str | None, outcomes: list[str]) -> bool:
    if any(table.matches(name) for name in filter(None, [time, *outcomes])):
        return False
    timeline = find_timeline(table)
    if timeline is None:
        return False
    row_each = id is not None and table.frame[id].dropna().is_unique
    hinted = time is not None and (timeline.likely or row_each)
    return timeline.evident or hinted or (timeline.staged and row_each)


def _numeric(table: Table, taken: list[str], codes: list[str]) -> list[str]:
    free = [name for name in table.names if name not in {*taken, *table.unnamed, *table.aside}]
    kinds = {name: table.holds(name, codes) for name in free}
    names = [name for name in free if kinds[name] == "number"]
    if blank := [name for name in free if kinds[name] == "blank"]:
        table.notes.append(f"There is no value in {listed(blank)}, which is not modelled.")
    if not names:
        raise DataError(
            "No column of numbers is left to model among {columns:and}. Name the outcomes with "
            "{--outcomes}.",
            code="no-outcome",
            columns=table.names,
        )
    return names


def _outcomes(
    table: Table, names: list[str], codes: list[str]
) -> tuple[FloatArray, dict[str, tuple[str, ...]], dict[str, list[int]]]:
    """The values, the categories of those that are text, and the numbers that look like codes."""
    by_column = np.empty((len(names), len(table)))
    levels, suspects = {}, {}
    for place, name in enumerate(names):
        by_column[place], categories = columns.outcome(table, name, codes)
        if categories is not None:
            levels[name] = categories
        elif found := likely_codes(by_column[place], codes):
            suspects[name] = found
    if np.isnan(by_column).all():
        raise DataError(f"There is no value at all in {listed(names)}. Check the export.")
    return np.ascontiguousarray(by_column.T), levels, suspects


def _covariates(
    table: Table, grid: Grid, cells: dict[str, Any], carried: list[str]
) -> pd.DataFrame:
    frame = pd.DataFrame(cells, index=pd.RangeIndex(len(grid.source)))
    for name in carried:
        patient = np.repeat(np.arange(len(grid.ends)), np.diff(grid.ends, prepend=0))
        filled = frame[name].groupby(patient).ffill()
        gained = counted(filled.count() - frame[name].count(), "blank")
        table.notes.append(f"The last value of {shown(name)} was carried forward into {gained}.")
        frame[name] = filled
    return frame


def _summary(records: Records, grid: Grid, names: list[str]) -> str:
    clock = grid.clock
    spacing = "at irregular times" if clock.step is None else f"by {clock.period}"
    if clock.period == "period" and clock.step is not None:
        spacing = f"at steps of {clock.step:g} in {shown(clock.name)}"
    if clock.name not in records.table.names:
        spacing = "in the order given"
    return (
        f"Read {counted(len(records), 'row')} of {counted(len(records.ids), 'patient')}, "
        f"{spacing}, with the outcome{'s' * (len(names) > 1)} {listed(names)}."
    )
