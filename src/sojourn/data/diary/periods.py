"""The days, weeks or months into which a diary is divided."""

from dataclasses import dataclass, replace

import numpy as np

from sojourn.arrays import IntArray
from sojourn.data.cells.times import UNITS, month_number, month_start
from sojourn.data.clock import DAYS, Clock, Times
from sojourn.data.options import counted, words
from sojourn.data.visits.grid import in_days, monthly_step
from sojourn.data.visits.records import Records
from sojourn.errors import DataError
from sojourn.wording import shown

MONDAY = 4  # 5 January 1970


@dataclass(frozen=True, eq=False)
class Periods:
    """Periods of `size` days, months or numbers, which for each patient count from an `origin`.

    `pooled` is true when a row is one day or one entry of a period, not the whole of it.
    """

    clock: Clock
    size: int
    origin: IntArray
    pooled: bool

    @property
    def monthly(self) -> bool:
        """Whether these are calendar months, whose lengths differ."""
        return self.clock.dated and self.clock.unit == "month"

    @property
    def standard(self) -> float:
        """The length of a period whose exposure is 1."""
        return self.size * (DAYS["month"] if self.monthly else 1)

    def slot(self, patient: IntArray, days: IntArray) -> IntArray:
        """The period in which each day falls."""
        places = (month_number(days) if self.monthly else days) - self.origin[patient]
        return places if self.size == 1 else places // self.size

    def begin(self, patient: IntArray, slots: IntArray) -> IntArray:
        """The first day of each period."""
        places = self.origin[patient] + slots * self.size
        return month_start(places) if self.monthly else places

    def times(self, days: IntArray) -> Times:
        """Days as the cohort holds them."""
        return (days * 86400).view("datetime64[s]") if self.clock.dated else days


def for_log(records: Records, period: str | None, start: int | None) -> Periods:
    """Calendar weeks from Monday, unless other periods are asked for."""
    clock = records.clock
    if clock.dated:
        unit = UNITS[period or "week"]
        origin = np.full(len(records.ids), MONDAY if unit == "week" else 0)
        return Periods(
            replace(clock, step=1.0, unit=unit), 7 if unit == "week" else 1, origin, True
        )
    origin = records.days[records.firsts] if start is None else np.full(len(records.ids), start)
    if clock.unit == "day" and period in (None, "week"):
        return Periods(replace(clock, step=7.0), 7, origin, True)
    if period is not None and clock.unit not in (None, period):
        raise _cannot_regroup(clock.unit, period)
    return Periods(
        replace(clock, step=1.0, unit=UNITS.get(period or "", clock.unit)), 1, origin, True
    )


def for_counts(records: Records, period: str | None, start: int | None) -> tuple[Periods, IntArray]:
    """The table's own periods, or its days pooled into longer ones; and each row's first day."""
    days = records.days
    own = _own_periods(records, days, period)
    if period is not None and own.clock.period != period:
        if own.clock.days != 1:
            raise _cannot_regroup(own.clock.period, period)
        return for_log(records, period, start), days
    if own.size == 1 and not own.monthly:
        return own, days
    if own.monthly:
        return own, own.begin(records.patient, own.slot(records.patient, days))
    snapped = own.begin(records.patient, own.slot(records.patient, days + own.size // 2))
    if moved := np.count_nonzero(snapped != days):
        records.table.notes.append(
            f"{counted(moved, 'row')} lay off the usual day and snapped to the nearest "
            f"{own.clock.period}."
        )
    if own.clock.dated and {"ending", "end", "ended"} & set(words(own.clock.name)):
        records.table.notes.append(f"{shown(own.clock.name)} gives each period's last day.")
        return replace(own, origin=own.origin - own.size + 1), snapped - own.size + 1
    return own, snapped


def _own_periods(records: Records, days: IntArray, period: str | None) -> Periods:
    clock, gaps, first = records.clock, records.gaps(days), days[records.firsts]
    size = _spacing(gaps, of_days=clock.unit == "day")
    if not clock.dated:
        if clock.unit is None and period is not None:
            if size > 1:
                raise DataError(
                    "Column {column:shown} goes up by {size}, in no stated unit. Name it 'day', "
                    "'week' or 'month', or leave out {--period}.",
                    code="no-unit",
                    column=clock.name,
                    size=size,
                )
            clock = replace(clock, unit=UNITS[period])
        return Periods(replace(clock, step=float(size)), size, first, False)
    if not len(gaps) and period is not None:
        size = 7 if period == "week" else 1
    months = monthly_step(records) or _about_monthly(records, days, gaps, size)
    if months or (not len(gaps) and period == "month"):
        monthly = replace(clock, step=float(months or 1), unit="month")
        return Periods(monthly, months or 1, month_number(first), False)
    if size > 1 and (gaps % size).any():  # a patient's usual weekday, which the first may not be
        votes = np.bincount(records.patient * size + days % size, minlength=len(first) * size)
        first = votes.reshape(-1, size).argmax(axis=1)
    return Periods(in_days(clock, float(size)), size, first, False)


def _spacing(gaps: IntArray, of_days: bool) -> int:
    """The table's rhythm. A list of odd days or weeks has none, though a short one may seem to."""
    if not len(gaps) or gaps.min() == 1:
        return 1

    def is_usual(gap: int, give: int = 0) -> bool:
        return bool(np.count_nonzero(abs(gaps - gap) <= give) >= max(4, len(gaps) / 2))

    common = int(np.gcd.reduce(gaps))
    if is_usual(common):
        return common
    if not of_days:
        return 1
    nearly = (size for size in (7, 14, 28) if gaps.min() > size / 2 and is_usual(size, 2))
    return next(nearly, 7 if common % 7 == 0 else 1)


def _about_monthly(records: Records, days: IntArray, gaps: IntArray, size: int) -> int | None:
    """1 for a row in each month, written on no fixed day of it."""
    if size > 1 or len(gaps) < 4 or gaps.min() < 20 or not 28 <= np.median(gaps) <= 33:
        return None
    return 1 if len(records.gaps(month_number(days))) == len(gaps) else None


def _cannot_regroup(own: str | None, period: str) -> DataError:
    return DataError(
        "The diary counts by {own}, with nothing to show which {period} each count falls in. Leave "
        "out {--period} to keep its own periods.",
        code="cannot-regroup",
        own=own,
        period=period,
    )
