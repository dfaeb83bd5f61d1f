"""Puts visits on a regular grid of times, where they have one."""

import re
from dataclasses import dataclass, replace

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cells.names import names_patients, names_people
from sojourn.data.cells.table import labels
from sojourn.data.cells.times import UNITS, month_number, month_start
from sojourn.data.clock import DAYS, Clock, Times, Unit
from sojourn.data.limits import MAX_ADDED_PERIODS
from sojourn.data.options import counted, words
from sojourn.data.visits.records import Records
from sojourn.errors import DataError
from sojourn.wording import Message, Option

CLOSE = 1e-3  # of a step: a time this near the grid was only rounded when it was written
SPARSEST = 5  # steps a visit, beyond which whole-numbered times are taken as irregular


@dataclass(frozen=True, eq=False)
class Grid:
    """Each period's time and its position in the table (-1 for none), and each patient's end.

    `pooled` gives each of the table's rows the position of the one that stands for it, if
    any share a step.
    """

    source: IntArray
    times: Times
    ends: IntArray
    clock: Clock
    pooled: IntArray | None = None


def lay_out(
    records: Records, step: float | str | None, collisions: str | None, irregular: bool = False
) -> Grid:
    """Sorted visits on the grid of this step, or of the step that their times show."""
    clock = _shown_clock(records) if step is None else _given_clock(records.clock, step)
    if irregular:
        if step is not None:
            raise DataError("The times of moves are exact. Leave out {--step}.", code="moves-step")
        clock = replace(records.clock, step=None)
    if clock.step is None:
        kept = _resolve(records, records.numbers, collisions)
        pooled = _pooled(records, kept, collisions)
        records = records if kept is None else records.take(kept)
        records.table.notes.append("The times are irregular, and were kept as they are.")
        return Grid(records.index, records.times, records.lasts + 1, clock, pooled)
    origins, exact = _steps_from_origin(records, clock, rounded=step is None)
    slots = np.floor(exact + 0.5)
    kept = _resolve(records, slots, collisions)
    pooled = _pooled(records, kept, collisions)
    if kept is not None:
        records, slots, exact = records.take(kept), slots[kept], exact[kept]
    lengths = slots[records.lasts] + 1
    check_length(records, lengths)
    moved = _report_moves(records, clock, np.abs(exact - slots))
    return replace(_fill(records, clock, origins, slots.astype(np.int64), moved), pooled=pooled)


def _pooled(records: Records, kept: BoolArray | None, collisions: str | None) -> IntArray | None:
    if kept is None:
        return None
    pooled = np.arange(len(records.table))
    pooled[records.index] = records.index[kept][
        np.cumsum(kept) - (1 if collisions == "first" else kept)
    ]
    return pooled


def check_length(records: Records, lengths: FloatArray | IntArray) -> None:
    """Refuse a grid that would be nearly all gaps, naming the row most to blame."""
    total = lengths.sum(dtype=float)
    most = max(MAX_ADDED_PERIODS, len(records))
    if total - len(records) <= most:
        return
    own = np.flatnonzero(records.patient == records.patient[records.firsts[lengths.argmax()]])
    far = own[np.abs(records.numbers[own] - np.median(records.numbers[own])).argmax()]
    raise DataError(
        f"The times span {total:,.0f} periods, and at most {most:,} may lack a row. "
        f"Check the time in row {records.table.rows[records.index[far]]} and any start or end "
        "that you gave, or use longer periods."
    )


def monthly_step(records: Records) -> int | None:
    """Months between dates that keep to one day of the month, or to its last."""
    opening = records.take(slice(1000))
    if len(opening) < len(records) and opening.follows.any() and _months_apart(opening) is None:
        return None
    return _months_apart(records)


def _months_apart(records: Records) -> int | None:
    days = np.floor(records.numbers)
    if not len(gaps := records.gaps(records.numbers)) or gaps.min() < 27:
        return None
    months = month_number(days)
    day = days - month_start(months)
    usual = np.maximum.reduceat(day, records.firsts)[records.patient]
    on_day = (day == usual) | (days + 1 == month_start(months + 1))
    steps = records.gaps(months)
    four_weekly = (gaps == 28).all() and day.any()
    return int(np.gcd.reduce(steps)) if on_day.all() and len(steps) and not four_weekly else None


def in_days(clock: Clock, days: float) -> Clock:
    """A dated clock with this step, in weeks if it is a whole number of them."""
    if days % 7 == 0:
        return replace(clock, step=days / 7, unit="week")
    return replace(clock, step=days, unit="day")


def _shown_clock(records: Records) -> Clock:
    clock = records.clock
    if clock.dated and (months := monthly_step(records)):
        return replace(clock, step=float(months), unit="month")
    gaps = records.gaps(records.numbers)
    if not len(gaps):
        return replace(clock, step=1.0)
    least = gaps.min()
    usual = gaps < least * (1 + 2 * CLOSE)
    step = float(f"{gaps @ usual / np.count_nonzero(usual):.10g}")
    multiples = gaps[~usual] / step
    regular = (np.abs(multiples - np.rint(multiples)) < CLOSE).all()
    if not regular or (gaps.mean() > SPARSEST * step and usual.mean() < 0.5):
        return replace(clock, step=None)
    return in_days(clock, step) if clock.dated else replace(clock, step=step)


def duration(length: float | str, clock: Clock, option: str) -> float:
    """A length of time in the clock's numbers. For dates, a bare number counts the step's unit."""
    size, unit = _length(length, option)
    if clock.dated:
        return size * DAYS[unit or clock.unit or "day"]
    if unit is None or clock.unit is None:
        if unit not in (None, "year" if "age" in words(clock.name) else None):
            raise DataError(
                "The unit of {column:shown} is not known. Give {option} as a number in that unit.",
                code="no-unit",
                column=clock.name,
                option=Option(option),
            )
        return size
    return size * DAYS[unit] / DAYS[clock.unit]


def _length(step: float | str, option: str) -> tuple[float, Unit | None]:
    parts = re.fullmatch(r"(\d*\.?\d+(?:e[+-]?\d+)?)?[ -]*([a-z]*?)s?", str(step).strip().lower())
    size = float(parts[1] or 1) if parts and any(parts.groups()) else 0.0
    if not parts or not 1e-9 < size < 1e9 or (parts[2] and parts[2] not in UNITS):
        raise DataError(
            "{option} must be a positive number, or a length such as '3 months', not {step:shown}.",
            code="bad-step",
            option=Option(option),
            step=step,
        )
    return size, UNITS.get(parts[2])


def _given_clock(clock: Clock, step: float | str) -> Clock:
    size, unit = _length(step, "step")
    if clock.dated:
        months = size * (12 if unit == "year" else 1)
        if unit in ("month", "year") and months.is_integer():
            return replace(clock, step=months, unit="month")
        return in_days(clock, size * DAYS[unit or "day"])
    if unit is None or clock.unit is None:
        return replace(clock, step=size, unit=clock.unit or unit)
    return replace(clock, step=size * DAYS[unit] / DAYS[clock.unit])


def _steps_from_origin(records: Records, clock: Clock, rounded: bool) -> tuple[Times, FloatArray]:
    """Each patient's first time on the grid, and each row's distance from it in steps."""
    assert clock.step is not None
    places, step = records.numbers, clock.step
    if clock.dated and clock.unit == "month":
        months = month_number(places)
        within = 0.0 if rounded else (places - month_start(months)) / DAYS["month"]
        places = months.astype(float) + within
    elif clock.dated:
        step *= DAYS[clock.unit or "day"]
    first = places[records.firsts]
    exact = (places - first[records.patient]) / step
    if not rounded and not clock.dated:
        # First visits at months 0, 0.1 and 2.9 belong to the schedule 0, 3, 6 that others keep.
        planned = np.rint(first / step) * step
        if 0 < np.abs(planned - first).max() <= step / 4:
            shared = (places - planned[records.patient]) / step
            if np.abs(shared - np.rint(shared)).sum() < 1.5 * np.abs(exact - np.rint(exact)).sum():
                return planned, shared
    return records.times[records.firsts], exact


def _resolve(records: Records, slots: FloatArray, collisions: str | None) -> BoolArray | None:
    """Which rows to keep, if some share a slot."""
    repeats = records.repeats(slots)
    if not repeats.any():
        return None
    if collisions is None:
        raise _collision(records, int(repeats.argmax()))
    fate = f" and gave way to the {collisions} one."
    if collisions == "mean":
        fate = ". Their numeric outcomes were averaged, and other columns come from the last one."
    records.table.notes.append(f"{counted(repeats.sum(), 'row')} shared a time with another{fate}")
    return np.append(True, ~repeats) if collisions == "first" else np.append(~repeats, True)


def _collision(records: Records, first: int) -> DataError:
    pair, keep = records.name_pair(first), Option.among("collisions", ("last", "first"))
    if records.numbers[first] != records.numbers[first + 1]:
        return DataError(
            "{pair} fall in the same step. Give a shorter {--step}, leave it out and model the "
            "visits in continuous time, keep one of each such pair with {keep}, or average "
            "them with {mean}.",
            code="same-step",
            mean=Option("collisions", "mean"),
            pair=pair,
            keep=keep,
        )
    rows = records.table.take(records.index[first : first + 2])
    texts = [name for name in rows.names if records.table.holds(name) == "text"]
    apart = [name for name in rows.names if len(labels(rows, name)[1]) > 1]
    people = [name for name in apart if names_patients(name) or names_people(name)]
    if people and not records.id_name:
        option = Option.among("id", people)
        return DataError(
            "{pair} have the same time, and seem to be two patients'. Give {option}.",
            code="several-people",
            pair=pair,
            option=option,
        )
    share = np.mean(records.repeats(records.ticks))
    if share >= 0.5 and (tests := [name for name in apart if name in texts]) and records.id_name:
        return DataError(
            "{pair} have the same time, as most rows do, and differ in {columns:or}. If that names "
            "what was measured, head it 'test' and the results 'value'. If it does not, keep only "
            "the rows of one of its values.",
            code="row-a-test",
            pair=pair,
            columns=tests,
        )
    who = "" if records.id_name else Message(" If they are two patients', give {--id}.")
    return DataError(
        "{pair} have the same time. Remove one, or keep one of each such pair with {keep}.{who}",
        code="same-time",
        pair=pair,
        keep=keep,
        who=who,
    )


def _report_moves(records: Records, clock: Clock, distance: FloatArray) -> bool:
    moved = np.count_nonzero(distance > CLOSE)
    if moved:
        row = records.table.rows[records.index[distance.argmax()]]
        records.table.notes.append(
            f"{counted(moved, 'visit')} lay off the grid and snapped to the nearest step; the "
            f"furthest, in row {row}, by {distance.max():.0%} of a {clock.period}."
        )
    return bool(moved)


def _fill(records: Records, clock: Clock, origins: Times, slots: IntArray, moved: bool) -> Grid:
    lengths = slots[records.lasts] + 1
    ends = np.cumsum(lengths)
    if ends[-1] == len(records) and not moved:
        return Grid(records.index, records.times, ends, clock)
    starts = ends - lengths
    places = starts[records.patient] + slots
    source = np.full(ends[-1], -1)
    source[places] = records.index
    times = clock.advance(
        np.repeat(origins, lengths), np.arange(ends[-1]) - np.repeat(starts, lengths)
    )
    if not moved:
        times[places] = records.times
    if times.dtype.kind == "f" and (times == np.rint(times)).all():
        times = times.astype(np.int64)
    if added := ends[-1] - len(records):
        records.table.notes.append(f"{counted(added, clock.period)} with no row: read as missing.")
    return Grid(source, times, ends, clock)
