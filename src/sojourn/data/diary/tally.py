"""Adds a diary's rows up into periods, each with the time for which it was kept."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.diary import doubts
from sojourn.data.diary.counts import Counts
from sojourn.data.diary.periods import Periods
from sojourn.data.diary.roles import Roles
from sojourn.data.diary.span import Span
from sojourn.data.options import counted
from sojourn.data.visits.grid import check_length
from sojourn.data.visits.records import Records, spread
from sojourn.errors import DataError


@dataclass(frozen=True, eq=False)
class Tally:
    """Every period of every patient's diary, and the rows that fall in each.

    Attributes:
        records: The rows that lie within the diary.
        place: Each row's period, or None where the rows are the periods.
        begins: Each period's first day.
        kept: For how many of each period's days the diary was kept.
        covered: As in `Cohort`, but in days.
    """

    records: Records
    periods: Periods
    place: IntArray | None
    ends: IntArray
    begins: IntArray
    kept: IntArray
    covered: IntArray | None = None

    @classmethod
    def of(cls, records: Records, days: IntArray, periods: Periods, span: Span) -> Self:
        """Lay out the periods from each patient's start to their end."""
        everyone, whole = np.arange(len(records.ids)), span == Span(None, None, ())
        if not periods.pooled:
            span = _whole_rows_at_cuts(span, periods, records, days)
        low, high = days[records.firsts], _row_ends(periods, everyone, days[records.lasts])
        low = low if span.start is None else np.full_like(low, span.start)
        high = high if span.stop is None else np.full_like(high, span.stop)
        first = periods.slot(everyone, low)
        lengths = np.where(high > low, periods.slot(everyone, high - 1) - first + 1, 0)
        check_length(records, lengths)
        ends = np.cumsum(lengths)
        if whole and not periods.pooled and _one_row_each(records, days, ends):
            kept = _row_ends(periods, records.patient, days) - days
            return cls(records, periods, None, ends, days, kept)
        if not whole:
            inside = span.kept(days, _row_ends(periods, records.patient, days)) > 0
            _report_outside(records, inside, lengths)
            records, days = records.take(inside), days[inside]

        shift = ends - lengths - first
        patient = np.repeat(everyone, lengths)
        slots = np.arange(ends[-1]) - shift[patient]
        begins = periods.begin(patient, slots)
        stops = periods.begin(patient, slots + 1) if periods.monthly else begins + periods.size
        lows, lasts = begins.copy(), ends[lengths > 0] - 1
        cut = (stops[lasts] != high[lengths > 0]).any()
        lows[(ends - lengths)[lengths > 0]], stops[lasts] = low[lengths > 0], high[lengths > 0]
        place = periods.slot(records.patient, days) + shift[records.patient]
        covered = np.column_stack([lows, stops - 1]) if cut or (lows != begins).any() else None
        return cls(records, periods, place, ends, begins, span.kept(lows, stops), covered)

    def __len__(self) -> int:
        return len(self.begins)

    @cached_property
    def source(self) -> IntArray:
        """The position in the table of a row of each period, or -1."""
        if self.place is None:
            return self.records.index
        source = np.full(len(self), -1)
        source[self.place] = self.records.index
        return source

    def total(self, by_row: FloatArray | BoolArray) -> FloatArray:
        """A column of the table, summed over each period."""
        cells = by_row[self.records.index]
        sums = cells if self.place is None else np.bincount(self.place, cells, len(self))
        return np.asarray(sums, dtype=float)

    def typical(self, cells: Any) -> Any:
        """A column's value in each period: the mean of its numbers, or its commonest text."""
        if not self.periods.pooled or self.place is None:
            return spread(cells, self.source)
        rows, periods = pd.Series(cells[self.records.index]), pd.RangeIndex(len(self))
        if rows.dtype.kind == "f":
            groups = rows.groupby(self.place)
            # Clipped, so that rounding cannot make a steady dose seem to change.
            return groups.mean().clip(groups.min(), groups.max()).reindex(periods).to_numpy()
        codes = pd.factorize(rows)[0]
        known = pd.DataFrame({"period": self.place, "code": codes})[codes >= 0]
        votes = known.groupby(["period", "code"])["code"].transform("size")
        winners = votes[::-1].groupby(known["period"]).idxmax()  # of equals, the later one
        return spread(rows.array, winners.reindex(periods, fill_value=-1).to_numpy(np.int64))

    def diary(
        self,
        roles: Roles,
        counts: Counts,
        values: FloatArray,
        exposure: FloatArray,
        covariates: dict[str, Any],
        notes: list[str],
    ) -> Cohort:
        """These periods as a cohort, whose notes open with what was read."""
        records, periods = self.records, self.periods
        if np.isnan(values).all():
            raise DataError("No period of the diary has a count. Check the span that you gave.")
        present = np.diff(self.ends, prepend=0) > 0
        counted_types = {name: np.nan_to_num(own) for name, own in counts.types.items()}
        name = roles.counts[0] if len(roles.counts) == 1 else "seizures"
        diary = Cohort(
            values=values[:, None],
            outcomes=("count" if name in (roles.id, roles.time, *covariates) else name,),
            ends=self.ends[present],
            ids=records.ids[present],
            times=periods.times(self.begins),
            exposure=exposure,
            covariates=pd.DataFrame(covariates, index=pd.RangeIndex(len(self))),
            clock=periods.clock,
            is_diary=True,
            id_name=records.id_name,
            exposure_name=roles.exposure,
            source_rows=None if periods.pooled else spread(records.table.rows, self.source, -1),
            covered=None if self.covered is None else periods.times(self.covered),
            types=self._by_type(counted_types, counts.total, values),
            types_left_out=self._by_type(counts.left_out, counts.total, values),
        )
        opening = doubts.summary(diary, roles.log, roles.counts)
        told = (opening, *records.table.notes, *doubts.partial_periods(diary), *notes)
        return replace(diary, notes=told)

    def _by_type(
        self, parts: dict[str, FloatArray], total: FloatArray, values: FloatArray
    ) -> pd.DataFrame | None:
        if not parts:
            return None
        if (blank := np.isnan(total)).any():
            parts = {name: np.where(blank, 0, own) for name, own in parts.items()}
        sums = pd.DataFrame({name: self.total(own) for name, own in parts.items()})
        sums[np.isnan(values)] = np.nan
        return sums


def _row_ends(periods: Periods, patient: IntArray, days: IntArray) -> IntArray:
    """The day after the last that each row covers."""
    if periods.monthly and not periods.pooled:
        return periods.begin(patient, periods.slot(patient, days) + 1)
    return days + (1 if periods.pooled else periods.size)


def _one_row_each(records: Records, days: IntArray, ends: IntArray) -> bool:
    return bool(ends[-1] == len(records) and not records.repeats(days).any())


def _whole_rows_at_cuts(span: Span, periods: Periods, records: Records, days: IntArray) -> Span:
    """A start or end that cuts through the table cannot split a row's count, so it takes it all."""
    start, stop = span.start, span.stop
    if start is None and stop is None:
        return span
    ends = _row_ends(periods, records.patient, days)
    if start is not None and (ends <= start).any():
        start = int(days[(days < start) & (start < ends)].min(initial=start))
    if stop is not None and (days >= stop).any():
        stop = int(ends[(days < stop) & (stop < ends)].max(initial=stop))
    return replace(span, start=start, stop=stop)


def _report_outside(records: Records, inside: BoolArray, lengths: IntArray) -> None:
    if not lengths.any():
        raise DataError(
            "Every row lies outside the diary's span. Check {--start} and {--end}.",
            code="outside-span",
        )
    if not inside.all():
        row = records.table.rows[records.index[inside.argmin()]]
        records.table.notes.append(
            f"Left out {counted((~inside).sum(), 'row')} (such as row {row}) from outside the "
            "diary's span, or from when it was not kept."
        )
    if not lengths.all():
        absent = counted((lengths == 0).sum(), "patient")
        records.table.notes.append(f"Left out {absent} with no time inside that span.")
