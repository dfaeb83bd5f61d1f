"""The time column: numbers or dates, and what they count."""

import re

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cells.appearance import MISSING, as_text, month_named
from sojourn.data.cells.dates import ADAM_DATE, UNIX, YEAR_MONTH, dates
from sojourn.data.cells.numerals import numbers
from sojourn.data.cells.table import Table, labels
from sojourn.data.clock import DAYS, Clock, Times, Unit
from sojourn.data.options import words
from sojourn.wording import shown

UNITS: dict[str, Unit] = {
    **{unit: unit for unit in DAYS},
    "wk": "week",
    "yr": "year",
    "mo": "month",
}
CLOCKED = {"date", "datetime", "time", "timestamp", "epoch", "unix", "utc", "when"}
# A trial's first visit, before any that is numbered.
BASELINE = {"baseline", "base", "bl", "pre"}
NO_TIME = "but every row needs a time. Fill it in, or remove the row if it is a total or a note."
LIFETIME = 75 * DAYS["year"]


def unit_in(name: str) -> Unit | None:
    """The unit of time that a name mentions, if it mentions just one."""
    found = {UNITS.get(word.removesuffix("s")) for word in words(name)} - {None}
    return found.pop() if len(found) == 1 else None


def is_dated(table: Table, name: str) -> bool:
    """Whether a column holds dates, be they written as 20260314 or a spreadsheet's 46095."""
    holds = table.holds(name)
    if holds != "number":
        return holds == "date"
    if CLOCKED & set(words(name)) and _all_match(table, name, UNIX):
        return True
    if "date" in words(name) or ADAM_DATE.fullmatch(name):
        spelling = r"\d{5}.*"
    elif unit_in(name) == "day":
        spelling = YEAR_MONTH + r"\d\d"
    elif unit_in(name) is not None:
        spelling = rf"[3-5]\d{{4}}|{YEAR_MONTH}(\d\d)?"
    else:
        return False
    return _all_match(table, name, spelling)


def read_times(table: Table, name: str, by_month: bool = False) -> tuple[Times, Clock]:
    """A column as times, and their clock, whose step is not yet known.

    Unless they are to be counted `by_month`, dates must be full if any is.
    """
    column = table.frame[name]
    if column.dtype.kind == "m":
        values, unit = (
            np.asarray(pd.TimedeltaIndex(column).total_seconds()) / 86400,
            UNITS.get("day"),
        )
    elif unit_in(name) == "week" and _all_match(table, name, r"(19|20)\d\d[0-5]\d"):
        raise table.fault(name, 0, "a year and a week run together. Write it like 2026-W05.")
    elif is_dated(table, name):
        times = dates(table, name, by_month)
        table.refuse(name, np.isnat(times), NO_TIME)
        if _all_match(table, name, UNIX):
            table.notes.append(f"{shown(name)} counts from 1970, and was read as times in UTC.")
        return times, Clock(name, None, "day", dated=True)
    elif table.holds(name) == "text":
        values, unit = _numbered_labels(table, name)
    else:
        values, unit = numbers(table, name), unit_in(name)
    if not np.abs(values).max() < 1e15:
        table.refuse(name, np.isnan(values), NO_TIME)
        table.refuse(name, np.abs(values) >= 1e15, "which is too large to be a time. Correct it.")
    whole = values.astype(np.int64)
    return whole if (whole == values).all() else values, Clock(name, None, unit)


def refuse_strays(table: Table, clock: Clock, days: FloatArray, years: float) -> None:
    """Refuse a few rows that lie `years` away from the rest, as a mistyped year does."""
    distinct = np.sort(pd.unique(days))
    widest = np.diff(distinct).argmax()
    gap = distinct[widest + 1] - distinct[widest]
    later = days > distinct[widest]
    strays = later if 2 * later.sum() <= len(days) else ~later
    few = strays.sum() <= max(1, len(days) // 20) and len(days) > 3
    beyond = gap > max(years * DAYS["year"], np.ptp(days[~strays]))
    if (few and beyond) or (gap > LIFETIME and (few or clock.dated)):
        problem = f"which is {gap / DAYS['year']:,.0f} years from the other rows. "
        table.refuse(clock.name, strays, problem + "Correct it, or remove the row.")


def month_number(days: FloatArray | IntArray) -> IntArray:
    """Months since January 1970, from days since then."""
    return _through_calendar(np.floor(days).astype(np.int64), "datetime64[D]", "datetime64[M]")


def month_start(months: IntArray) -> IntArray:
    """The first day of each month, both counted from 1970."""
    return _through_calendar(months, "datetime64[M]", "datetime64[D]")


def _through_calendar(values: IntArray, given: str, wanted: str) -> IntArray:
    """The calendar is slow, so a long column consults it once for each distinct value."""
    if len(values) and np.ptp(values) < len(values):
        first = values.min()
        every = np.arange(first, values.max() + 1).astype(given).astype(wanted).astype(np.int64)
        return np.asarray(every[values - first])
    return values.astype(given).astype(wanted).astype(np.int64)


def _all_match(table: Table, name: str, spelling: str) -> bool:
    cells = table.sample(name)
    return bool(cells) and all(re.fullmatch(spelling, as_text(cell)) for cell in cells)


def label_time(text: str) -> tuple[float, str] | None:
    """The number in a label such as "Week 4", "month_3_arm_1" or "Baseline", and what it counts."""
    plain = re.sub(r"_arm_\d+\w?$| ?\(Arm \d+:.*", "", text).replace("_", " ")
    said = [word for word in words(plain) if word not in ("follow", "up", "followup", "fu")]
    if month := month_named(plain):
        return month, "month"
    if BASELINE & set(said) and not any(map(str.isdecimal, said)):
        return 0, ""
    numbers = re.findall(r"(?<!\w)-\d{1,9}(?:\.\d+)?|\d{1,9}(?:\.\d+)?", plain)
    stem = unit_in(plain) or " ".join(word for word in said if not word.isdecimal())
    return (
        (float(numbers[0]), stem) if len(numbers) == 1 and (stem or said != words(plain)) else None
    )


def _numbered_labels(table: Table, name: str) -> tuple[FloatArray, Unit | None]:
    """Labels as their numbers, in the shortest of their units."""
    codes, texts = labels(table, name, MISSING)
    found = [label_time(text) for text in texts]
    stems = [each[1] for each in found if each and each[1]]
    unit = next((unit for unit in DAYS if unit in stems), None)
    scale = {"": 1.0, next(iter(stems), ""): 1.0}
    if unit is not None:
        scale = {"": 1.0} | {str(own): days / DAYS[unit] for own, days in DAYS.items()}
    values = [each[0] * scale[each[1]] if each and each[1] in scale else np.inf for each in found]
    numbered = np.array([*values, np.nan])[codes].round(9)
    problem = (
        "which is neither a number nor a full date such as 2026-03-14. Correct it, or take the "
        "times from another column."
    )
    table.refuse(name, np.isinf(numbered), problem)
    return numbered, unit or unit_in(name)
