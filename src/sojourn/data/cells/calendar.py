"""Times that are kept as parts of the calendar: a Year beside a Month, or weeks that wrap round."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cells.appearance import month_named
from sojourn.data.cells.names import SERIAL
from sojourn.data.cells.table import Table, labels
from sojourn.data.cells.times import is_dated, month_start, unit_in
from sojourn.data.clock import DAYS, Clock, Times
from sojourn.data.options import words
from sojourn.wording import listed, shown

PLAIN = SERIAL | {"calendar", "iso", "of", "the", "name", "wk", "yr", *DAYS}
# The fewest and the most that each unit counts to before it starts again at 1.
CYCLES = {"month": [(12, 12)], "week": [(52, 53)], "day": [(28, 31), (365, 366)]}


def with_dates(table: Table, time: str | None, id: str | None) -> tuple[Table, str | None]:
    """The table with its year and month, week or day joined into one column, and the time's name.

    A `time` that is one of those parts is left alone if it orders the rows by itself.
    """
    names: dict[str, str] = {
        unit: name for name in table.names if (unit := unit_in(name)) and set(words(name)) <= PLAIN
    }
    named = table.matches(time) if time else []
    if len(names) < 2 or (
        time and not set(named) & set(names.values()) and (named or time != "date")
    ):
        return table, time
    if not time and any(is_dated(table, name) for name in table.names):
        return table, time
    parts = {
        unit: _numbers(table, name, filled_down=unit == "year") for unit, name in names.items()
    }
    used, times = _joined({unit: own for unit, own in parts.items() if not np.isnan(own).all()})
    if times is None or (named and unit_in(named[0]) not in used):
        return table, time
    ticks = times.astype(float) if times.dtype.kind == "f" else times.astype("M8[D]").astype(float)
    owner = pd.Series(labels(table, id)[0] if id else np.zeros(len(table)))
    if named and _ranks(ticks, owner).equals(_ranks(parts[unit_in(named[0]) or "day"], owner)):
        return table, time
    finest = names[used[-1]]
    problem = "which makes no date with the columns beside it. Correct one of them."
    for part in used:
        table.refuse(names[part], np.isnan(parts[part]), problem)
    steps = np.diff(ticks)[np.diff(owner) == 0]
    if (steps < 0).any() and (steps > 0).any():  # out of order, the year above is no guide
        table.refuse(names["year"], labels(table, names["year"])[0] < 0, problem)
    table.refuse(finest, np.isnan(times), problem)
    name = "date" if times.dtype.kind == "M" and "date" not in table.names else finest
    table.notes.append(
        f"The columns {listed(names[unit] for unit in used)} give the time together."
    )
    rest = replace(table, frame=table.frame.drop(columns=[names[unit] for unit in used]))
    return rest.with_column(name, times), name


def unwrapped(table: Table, clock: Clock, times: Times, patient: IntArray) -> Times:
    """Calendar weeks, months or days that start again at 1, numbered on in the order kept."""
    if times.dtype.kind != "i" or times.min() < 1:
        return times
    cycle = next(
        (each for each in CYCLES.get(clock.unit or "", ()) if times.max() <= each[1]), None
    )
    if cycle is None or not _goes_both_ways(times, patient):
        return times
    series = _series(table, clock.name, times, patient)
    order = np.argsort(series, kind="stable")
    values, follows = times[order], np.diff(series[order]) == 0
    steps = np.diff(values) * follows
    length = np.maximum(np.maximum(values[1:], values[:-1]), cycle[0])
    # Going forwards, a step of over half a cycle backwards is a short one past the cycle's end.
    wraps = np.where(2 * np.abs(steps) > length, -np.sign(steps) * length, 0)
    moves = (steps + wraps)[steps != 0]
    kept_in_order = (moves > 0).all() or (moves < 0).all()
    if (
        not wraps.any()
        or not kept_in_order
        or len(moves) < 3
        or np.median(abs(moves)) > cycle[0] / 6
    ):
        return times
    added = pd.Series(np.append(0, np.cumsum(wraps)))
    added -= added.groupby(series[order]).transform("min")
    numbered = times.copy()
    numbered[order] += added.to_numpy()
    at = order[np.flatnonzero(wraps)[0] + int(moves[0] > 0)]
    table.notes.append(
        f"The numbers in {shown(clock.name)} start again at row {table.rows[at]}. The rows were "
        f"taken in the order kept, so {clock.unit} {times[at]} there is called {numbered[at]}."
    )
    return numbered


def _goes_both_ways(times: Times, patient: IntArray) -> bool:
    steps = np.diff(times)[np.diff(patient) == 0]
    return (
        not len(steps) or bool(steps.min() < 0 < steps.max()) or bool((np.diff(patient) < 0).any())
    )


def _series(table: Table, time: str, times: Times, patient: IntArray) -> IntArray:
    """Each row's patient, split further where blocks of rows, such as types, repeat the times."""
    if pd.Series(patient * 1000 + times).duplicated().any():
        for name in table.names:
            codes = table.distinct(name)[0] + 1
            series = patient * (codes.max() + 1) + codes
            in_blocks = 4 * np.count_nonzero(np.diff(codes)) < len(codes)
            if name != time and in_blocks and pd.Series(series * 1000 + times).is_unique:
                return np.asarray(series)
    return patient


def _numbers(table: Table, name: str, filled_down: bool = False) -> FloatArray:
    """A column's whole numbers or months' names, NaN where it has anything else."""
    codes, texts = labels(table, name)
    if filled_down:  # a year is often written only where it changes
        codes = codes[np.maximum.accumulate(np.arange(len(codes)) * (codes >= 0))]
    found = [float(text) if text.isdecimal() else month_named(text) or np.nan for text in texts]
    return np.asarray(np.array([*found, np.nan])[codes])


def _ranks(values: FloatArray, owner: "pd.Series[int]") -> "pd.Series[float]":
    return pd.Series(values).groupby(owner).rank()


def _joined(parts: dict[str, FloatArray]) -> tuple[list[str], Times | None]:
    """The parts that belong together, and their dates or, in a study's own years, numbers."""

    def fits(unit: str, low: int, high: int) -> bool:
        # A few slips do not stop a column from being a part of the calendar.
        return unit in parts and bool(np.mean((parts[unit] >= low) & (parts[unit] <= high)) > 0.9)

    if fits("month", 1, 12) and fits("day", 1, 31):
        used = ["year", "month", "day"]
    elif fits("month", 1, 12) and fits("week", 1, 5):  # weeks of the month are no dates
        used = ["year", "month"]
    else:
        finer = (("day", 366), ("week", 53), ("month", 12))
        used = ["year", next((unit for unit, most in finer if fits(unit, 1, most)), "")]
    dated = fits("year", 1900, 2199)
    if not used[1] or not (dated or (fits("year", 1, 30) and used[1:] in (["week"], ["month"]))):
        return used, None
    year, part = (np.nan_to_num(parts[unit], nan=1).clip(0, 9999).astype(int) for unit in used[:2])
    if ((np.diff(year) == np.diff(part)) & (np.abs(np.diff(year)) == 1)).any():
        return used, None  # they count on across New Year, and so are a study's own
    if not dated:
        cycle = max(CYCLES[used[1]][0][0], part.max())
        return used, np.asarray((year - 1.0) * cycle + part)
    months = (year - 1970) * 12
    if used[1] == "month":
        day = np.nan_to_num(parts["day"]).clip(0, 99).astype(int) if len(used) == 3 else 1
        days = month_start(months + part - 1) + day - 1
        real = (part >= 1) & (part <= 12) & (day >= 1) & (days < month_start(months + part))
    elif used[1] == "week":
        fourth = month_start(months) + 3  # ISO week 1 holds 4 January, and day 0 is a Thursday
        days, real = fourth - (fourth + 3) % 7 + 7 * (part - 1), (part >= 1) & (part <= 53)
    else:
        days = month_start(months) + part - 1
        real = (part >= 1) & (days < month_start(months + 12))
    return used, np.where(real, (days * 86400).astype("M8[s]"), np.datetime64("NaT", "s"))
