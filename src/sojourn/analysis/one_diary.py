"""What the analyses of a single diary ask of their data."""

from dataclasses import replace

import numpy as np

from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.model.chains.discrete import require_grid
from sojourn.model.families.counts.emission import checked_counts


def require_diary(data: Cohort) -> None:
    """Refuse anything but one patient's counts on a regular grid."""
    if data.patients > 1:
        raise DataError(
            "This takes one diary, and the data hold {patients} patients. Choose one with "
            "{--patient}.",
            code="several-diaries",
            patients=data.patients,
        )
    if len(data.outcomes) > 1:
        raise DataError(
            "A diary has one column of counts, and the data have {outcomes} outcomes. Read them "
            "with read_diary, and name the column with {--count}.",
            code="several-outcomes",
            outcomes=len(data.outcomes),
        )
    if not data.observed.any():
        raise DataError("Every count is missing, so there is nothing to assess.")
    require_grid(data)
    checked_counts(data)


def by_type(diary: Cohort) -> dict[str, Cohort]:
    """A diary for each type of seizure, counted or not, if the file tells several apart."""
    tables = [table for table in (diary.types, diary.types_left_out) if table is not None]
    counts = {name: table[name].to_numpy(float) for table in tables for name in table.columns}
    if len(counts) < 2:
        return {}
    # A column that was not counted may have blanks of its own.
    kept = {name: own for name, own in counts.items() if not np.isnan(own).all()}
    return {name: replace(diary, values=own[:, None]) for name, own in kept.items()}


def period_days(clock: Clock) -> float:
    """The days in a period. One of unknown length is treated as a week."""
    return clock.days or 7.0


def periods_in(days: float, clock: Clock) -> int:
    """The whole number of periods, at least one, nearest to this many days."""
    return max(round(days / period_days(clock)), 1)


def in_weeks(diary: Cohort) -> Cohort:
    """A diary of days as numbered weeks that end with it, with each covariate's mean."""
    if diary.clock.days != 1:
        return diary
    week = (np.arange(len(diary)) + -len(diary) % 7) // 7
    usual = np.median(diary.exposure) if diary.exposure_name else 1.0
    watched = np.bincount(week, diary.exposure * diary.observed)
    counts = np.where(watched > 0, np.bincount(week, np.nan_to_num(diary.values[:, 0])), np.nan)
    return Cohort.of(
        counts,
        outcomes=diary.outcomes,
        clock=Clock("week", 1.0, "week"),
        exposure=np.where(watched > 0, watched / (7 * usual), 1.0),
        covariates=diary.covariates.select_dtypes("number").groupby(week).mean(),
    )
