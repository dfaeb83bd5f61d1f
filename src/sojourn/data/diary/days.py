"""A diary day by day, whatever periods it is shown in."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cells.names import mentions
from sojourn.data.cohort import Cohort
from sojourn.data.daily import MENSES, RESCUE, SEIZURE, UNCOUNTED, Daily
from sojourn.data.diary import entries
from sojourn.data.diary.counts import Counts
from sojourn.data.diary.span import Span
from sojourn.data.visits.records import Records


class Days(NamedTuple):
    """One patient's counts from day `first` on, NaN where none was recorded.

    `every` includes the types that are not counted.
    """

    first: int
    counts: FloatArray
    every: FloatArray


def daily(
    records: Records, counts: Counts, type_column: str | None, span: Span, unlisted: float
) -> Daily | None:
    """The entries of rows that each lie within a day, or None if their times are not days."""
    if not records.clock.dated and records.clock.unit != "day":
        return None
    kinds = {SEIZURE: counts.total, **entries.care(records.table, type_column)}
    if counts.left_out:
        kinds[UNCOUNTED] = np.nansum(list(counts.left_out.values()), axis=0)
    hours = 24 * (records.numbers - records.days)
    when = pd.DataFrame({"patient": records.ids[records.patient], "day": records.days})
    when["hour"] = np.where(hours > 0, hours, np.nan)  # midnight is how a bare date is held
    parts = []
    for kind, by_row in kinds.items():
        count = by_row[records.index].astype(float)
        kept = slice(None) if kind == SEIZURE else count > 0
        parts.append(when.assign(count=count, kind=kind)[kept])
    return Daily(pd.concat(parts, ignore_index=True), unlisted, span.breaks)


def span_of(diary: Cohort) -> tuple[int, int]:
    """One diary's first and last day as numbers, or those of its numbered periods."""
    first, last = diary.clock.numbers(np.append(diary.first_days, diary.last_days))
    return int(first), int(last)


def of_every_type(diary: Cohort) -> FloatArray:
    """Each period's seizures, counted or not. With a type left blank, none is no known zero."""
    if (others := diary.types_left_out) is None:
        return diary.values[:, 0]
    every = diary.values[:, 0] + np.nansum(others, axis=1)
    return np.where((every == 0) & others.isna().any(axis=1), np.nan, every)


def by_day(diary: Cohort) -> Days | None:
    """One diary's days, or None if it was kept in longer periods."""
    (first, last), counts = span_of(diary), diary.values[:, 0]
    if diary.clock.days == 1:
        return Days(first, counts, of_every_type(diary))
    if diary.daily is None:
        return None
    sums = {}
    for kind in (SEIZURE, UNCOUNTED):
        own = listed(diary, kind)
        sums[kind] = np.full(last - first + 1, diary.daily.unlisted if kind == SEIZURE else 0.0)
        sums[kind][own["day"] - first] = 0.0
        np.add.at(sums[kind], own["day"] - first, own["count"])
    for low, high in diary.daily.breaks:
        sums[SEIZURE][max(low - first, 0) : max(high - first, 0)] = np.nan
    if np.nansum(sums[SEIZURE]) != np.nansum(counts):  # as for one type, or a simulated copy
        return None
    return Days(first, sums[SEIZURE], sums[SEIZURE] + sums[UNCOUNTED])


def listed(diary: Cohort, kind: str) -> pd.DataFrame:
    """One diary's entries of a kind, within its span."""
    if diary.daily is None:
        return pd.DataFrame({"day": np.empty(0, np.int64), "hour": [], "count": []})
    table = diary.daily.of(diary.ids[0]).entries
    return table[(table["kind"] == kind) & table["day"].between(*span_of(diary))]


def marked(diary: Cohort, kind: str) -> IntArray:
    """The day of each rescue dose or of menstruation: from entries, or a daily table's column."""
    days = [listed(diary, kind)["day"].to_numpy(np.int64)]
    wording = {RESCUE: entries.RESCUE_WORDS, MENSES: entries.MENSES_WORDS - {"period", "periods"}}
    for name, column in diary.covariates.items() if diary.clock.days == 1 else ():
        if mentions(str(name), wording[kind]):
            said = column.astype("str").str.lower().isin(["y", "yes", "true", "x"])
            days.append(
                span_of(diary)[0]
                + np.flatnonzero(said | (pd.to_numeric(column.astype(object), errors="coerce") > 0))
            )
    return np.sort(np.concatenate(days))
