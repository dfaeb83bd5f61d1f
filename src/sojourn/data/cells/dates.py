"""Columns of dates, however they were typed. A time stays as the clock on the wall showed it."""

import datetime as dt
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from sojourn.arrays import BoolArray, IntArray
from sojourn.data.cells.appearance import MISSING, as_text, kind, month_named
from sojourn.data.cells.table import Table
from sojourn.data.clock import Times
from sojourn.data.options import counted, numbered_rows, words
from sojourn.errors import DataError
from sojourn.wording import Message, Option

SECONDS = "datetime64[s]"
YEAR_MONTH = r"(19|20)\d\d(0[1-9]|1[0-2])"
NOT_A_DATE = "which is not a full date. Write it like 2026-03-14, or remove the row."
OTHER_EPOCH = (
    "which counts days from 1960 if SAS or Stata wrote it, and from 1900 if a spreadsheet did. "
    "Export the dates like 2026-03-14."
)
ADAM_DATE = re.compile("[A-Z]+DT")  # which SAS writes
SAS_LATER = np.datetime64("1960-01-01") - np.datetime64("1899-12-30")
UNIX = r"[12]\d{9}(\d{3}|\.\d+)?"  # seconds or milliseconds since 1970, from 2001 on
MONTH_YY = re.compile(r"[A-Za-z]{3,9}[-/ ']+\d\d|\d\d[-/ ][A-Za-z]{3,9}")
PARTIAL = re.compile(r"\d{4}[-/]W?\d\d?|(\d\d?[-/]|[A-Za-z]+[-/ ]?)\d{4}")
THREE_NUMBERS = re.compile(r"(?:[A-Za-z]+[.,]? +)?(\d{1,4})[-/.] ?(\d{1,2})[-/.] ?(\d{1,4})(\D.*)?")


def dates(table: Table, name: str, by_month: bool = False) -> Times:
    """A column as dates and times, NaT where it is blank. Any other cell is an error.

    Unless only their months matter (`by_month`), all must give the day if any does.
    """
    column = table.frame[name]
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype.kind == "M":
        return np.asarray(pd.DatetimeIndex(column).tz_localize(None).to_numpy().astype(SECONDS))
    if isinstance(column.dtype, pd.StringDtype) and (quick := _cast_iso(column)) is not None:
        return quick
    codes, distinct = table.distinct(name)
    cells = [*map(as_text, distinct.tolist()), ""]
    cells = _with_centuries(name, cells)
    options = _readings(cells, table.date_order)
    filled = np.array([cell not in MISSING for cell in cells])
    fewest = min(np.isnat(option).sum() for option in options.values())
    best = {order: option for order, option in options.items() if np.isnat(option).sum() == fewest}
    chosen, *rivals = best.values()
    table.refuse(name, (np.isnat(chosen) & filled)[codes], NOT_A_DATE)
    early = np.array([bool(re.fullmatch(r"[12]\d{4}(\.\d+)?", cell)) for cell in cells])
    if ADAM_DATE.fullmatch(name) and early.any():
        return np.asarray((chosen + early * SAS_LATER)[codes])
    table.refuse(name, early[codes], OTHER_EPOCH, "day-number")
    for rival in rivals:
        one, other, *_ = (Option("date_order", order, tuple(best)) for order in best)
        problem: str = Message(
            "and no other row shows which number is the day. Give {one} or {other}.",
            one=one,
            other=other,
        )
        table.refuse(name, ((rival != chosen) & filled)[codes], problem, "date-order")
    if not by_month:
        whole = np.array([not PARTIAL.fullmatch(cell) for cell in cells])
        _refuse_partial(table, name, chosen[codes], whole[codes])
    if column.dtype == object:
        converted = np.array([*(isinstance(cell, dt.date) for cell in distinct), False])
        if _is_half_converted(cells, converted, chosen):
            return _in_sequence(table, name, chosen[codes], converted[codes])
    return np.asarray(chosen[codes])


def _refuse_partial(table: Table, name: str, times: Times, whole: BoolArray) -> None:
    """Refuse a month or a week among full dates: put on its first day, it would make a cluster."""
    days = pd.DatetimeIndex(times[~np.isnat(times)]) if not whole.all() else None
    if days is not None and (days.day != 1).any() and (days.day_of_week != 0).any():
        problem = Message(
            "which gives no day, though other rows do. Complete or remove such dates ({rows}), "
            "or go by whole months: {--period=month} for a diary, {--step=month} for visits.",
            rows=numbered_rows(table.rows[~whole]),
        )
        table.refuse(name, ~whole, problem, "partial-date")


def parse_date(value: object, option: str, order: str | None = None) -> np.datetime64:
    """The day that an option gives."""
    found = {each[0] for each in _readings([as_text(value)], order).values() if ~np.isnat(each[0])}
    if len(found) != 1:
        problem = "could be read in two ways" if found else "is not a date"
        raise DataError(
            "{option}: {value:shown} {problem}. Write it like 2026-03-14.",
            code="bad-date-option",
            option=Option(option),
            value=value,
            problem=problem,
        )
    return np.datetime64(str(found.pop())[:10], "s")


def _with_centuries(name: str, cells: list[str]) -> list[str]:
    """Jan-22 as January 2022, where the column's name or its sequence shows that it is no day."""
    filled = [cell for cell in cells if cell not in MISSING]
    if not filled or not all(map(MONTH_YY.fullmatch, filled)):
        return cells
    months = {}
    for cell in filled:
        (month,), (year,) = re.findall("[A-Za-z]+", cell), re.findall(r"\d+", cell)
        months[cell] = (
            (int(year) + (2000 if int(year) < 69 else 1900)) * 12
            + (month_named(month) or np.nan)
            - 1
        )
    steps = np.abs(np.diff(list(months.values())))
    in_sequence = len(steps) > 1 and np.mean(steps <= 3) > 0.75
    if np.isnan(list(months.values())).any() or not (in_sequence or "month" in words(name)):
        return cells
    return [f"{months[c] // 12}-{months[c] % 12 + 1:02}" if c in months else c for c in cells]


def _is_half_converted(cells: list[str], converted: BoolArray, times: Times) -> bool:
    """Whether just those cells are real dates whose day could be a month.

    A spreadsheet that expects the month first takes 03/04 as 4 March, and leaves 13/04 as text.
    """
    typed = ~converted & ~np.isnat(times)
    if not converted.any() or not typed.any():
        return False
    day = np.asarray(pd.DatetimeIndex(times).day)
    year_last = all(0 < _numbers_in(cells[at])[3] < 4 for at in np.flatnonzero(typed))
    return bool(year_last and (day[converted] <= 12).all() and (day[typed] > 12).all())


def _in_sequence(table: Table, name: str, times: Times, converted: BoolArray) -> Times:
    """The times with or without day and month exchanged, whichever puts the rows in order."""
    exchanged = times.copy()
    exchanged[converted] = [t.replace(month=t.day, day=t.month) for t in times[converted].tolist()]
    as_saved, as_typed = _turns(times), _turns(exchanged)
    if as_saved == 0 or as_saved < as_typed:
        return times
    changed = converted & (exchanged != times)
    if as_typed:
        problem = (
            "but the spreadsheet may have exchanged its day and month: it left the dates after "
            "the 12th as text. Check the column, and write its dates like 2026-03-14."
        )
        table.refuse(name, changed, problem)
    elif changed.any():
        table.notes.append(
            f"The spreadsheet had exchanged day and month in {counted(changed.sum(), 'date')}, as "
            f"in row {table.rows[changed.argmax()]}. They were changed back, which puts the rows "
            "in order."
        )
    return exchanged


def _turns(times: Times) -> int:
    """How many steps go against the direction of the rest."""
    steps = np.diff(times[~np.isnat(times)].astype(np.int64))
    return int(min((steps > 0).sum(), (steps < 0).sum()))


def _cast_iso(column: "pd.Series[Any]") -> Times | None:
    cells = pa.array(column)
    try:
        pc.cast(cells[:100], pa.timestamp("s"))  # failing is slow, so fail on a few
        return np.asarray(pc.cast(cells, pa.timestamp("s")).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def _readings(cells: list[str], order: str | None) -> dict[str, Times]:
    """The cells as dates, in each order of day, month and year that they might be in."""
    parts = np.array([_numbers_in(cell) for cell in cells])
    fixed = np.full(len(cells), "NaT", dtype=SECONDS)
    for at in np.flatnonzero(parts[:, 0] < 0):
        fixed[at] = _spelt_out(cells[at])
    options = {
        each: np.where(parts[:, 0] < 0, fixed, _in_order(parts, each))
        for each in ([order] if order else ["dmy", "mdy", "ymd"])
    }
    # 24/01/05 is rarely year first, unless the other orders scatter the rows over the years.
    if order is None and _span(options["ymd"]) >= min(_span(options["dmy"]), _span(options["mdy"])):
        del options["ymd"]
    return options


def _span(times: Times) -> float:
    known = times[~np.isnat(times)].astype(np.int64)
    return float(np.ptp(known)) if len(known) else np.inf


def _numbers_in(text: str) -> tuple[int, ...]:
    """A date's three numbers, the digits in the first and last, and its time in seconds."""
    parts = THREE_NUMBERS.fullmatch(text)
    if parts is None:
        return (-1,) * 6
    try:
        time = _time_of_day(parts[4]) if parts[4] else dt.time()
    except (ValueError, OverflowError):
        return (0,) * 6
    seconds = (time.hour * 60 + time.minute) * 60 + time.second
    return int(parts[1]), int(parts[2]), int(parts[3]), len(parts[1]), len(parts[3]), seconds


def _in_order(parts: IntArray, order: str) -> Times:
    """The dates that these numbers make, NaT where there is no such day."""
    year_first = (parts[:, 3] == 4) | (order == "ymd")
    year, month, day = np.where(year_first, parts.T[:3], parts.T[[order.index(c) for c in "ymd"]])
    digits = np.where(year_first, parts[:, 3], parts[:, 4])
    year = year + np.where(digits == 2, np.where(year < 69, 2000, 1900), 0)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    real = (
        np.isin(digits, (2, 4))
        & (month >= 1)
        & (month <= 12)
        & (days.astype(months.dtype) == months)
    )
    return np.where(real, days.astype(SECONDS) + parts[:, 5], np.datetime64("NaT", "s"))


def _time_of_day(text: str) -> dt.time:
    clock = text.strip(" ,T")
    try:
        return dt.time.fromisoformat(clock if clock[1:2] != ":" else "0" + clock).replace(
            tzinfo=None
        )
    except ValueError:
        if not re.search(r":|[ap]m", clock, re.IGNORECASE):
            raise
        return parser.parse(clock, ignoretz=True).time()


def _spelt_out(text: str) -> dt.datetime | None:
    """A date with a month's name, a month alone, an ISO week, or a number of days or seconds."""
    try:
        if re.fullmatch(UNIX, text):
            return dt.datetime(1970, 1, 1) + dt.timedelta(seconds=int(text[:10]))
        if re.fullmatch(r"[1-7]\d{4}(\.\d+)?", text):
            return dt.datetime(1899, 12, 30) + dt.timedelta(seconds=round(float(text) * 86400))
        if re.fullmatch(r"\d{8}|\d{4}-?W\d\d", text):
            return dt.datetime.fromisoformat(text)
        if re.fullmatch(YEAR_MONTH, text):
            return dt.datetime(int(text[:4]), int(text[4:]), 1)
        if kind(text) != "date":
            return None
        one, other = (
            parser.parse(text, default=dt.datetime(year, 1, 1), ignoretz=True)
            for year in (2000, 2004)
        )
    except (ValueError, OverflowError):
        return None
    return one if one == other else None  # they differ when the text has no year
