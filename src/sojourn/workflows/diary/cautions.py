"""How much a diary can support, and what its reader must be told first."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sojourn.analysis.checks.wild import UNUSUAL, WILD, rows_apart
from sojourn.analysis.one_diary import period_days
from sojourn.arrays import FloatArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.options import counted, flag
from sojourn.workflows.diary.findings import Findings, Support

FEWEST_PERIODS, FEWEST_DAYS = 16, 56
FEWEST_SEIZURES, FEWEST_ACTIVE_PERIODS = 15, 5
# Fewer will do before a remission that has lasted this many times as long as the seizures did.
FEWEST_BEFORE_REMISSION, TIMES_AS_LONG = 10, 3
ONLY_THE_RATE = "so only the overall rate and what follows from it are given."


def support(diary: Cohort) -> Support:
    """Whether there are enough periods, and enough seizures, to look for states."""
    counts = diary.values[diary.observed, 0]
    if len(counts) < FEWEST_PERIODS or len(counts) * period_days(diary.clock) < FEWEST_DAYS:
        return "short"
    if counts.sum() < FEWEST_SEIZURES or np.count_nonzero(counts) < FEWEST_ACTIVE_PERIODS:
        return "enough" if _ends_in_remission(counts) else "sparse"
    return "enough"


def _ends_in_remission(counts: FloatArray) -> bool:
    """Whether a bad stretch is so long past that the overall rate would be no forecast."""
    active = np.flatnonzero(counts)
    if counts.sum() < FEWEST_BEFORE_REMISSION or len(active) < 2:
        return False
    return bool(len(counts) - 1 - active[-1] >= TIMES_AS_LONG * (np.ptp(active) + 1))


def unusual(diary: Cohort) -> pd.DataFrame:
    """The counts that stand far above the rest."""
    wild = rows_apart(diary, WILD)
    rows = np.union1d(rows_apart(diary, UNUSUAL), wild)
    source = np.full(len(rows), UNKNOWN) if diary.source_rows is None else diary.source_rows[rows]
    return pd.DataFrame(
        {
            diary.clock.name: diary.times[rows],
            "row": pd.Series(source, dtype="Int64").mask(source == UNKNOWN),
            "value": diary.values[rows, 0],
            "set_aside": np.isin(rows, wild),
        }
    )


def cautions(found: Findings, wild: tuple[str, ...]) -> tuple[str, ...]:
    """Every caution, the weightiest first. `wild` names the counts that were set aside."""
    return (*_on_the_diary(found, wild), *_on_the_states(found), *_on_the_fit(found))


def _on_the_diary(found: Findings, wild: tuple[str, ...]) -> Iterator[str]:
    diary, period = found.diary, found.diary.clock.period
    recorded = counted(diary.observed.sum(), f"recorded {period}")
    if found.support == "short":
        yield f"This diary is too short to show spells ({recorded}), {ONLY_THE_RATE}"
    if found.support == "sparse":
        total, active = np.nansum(diary.values), (diary.values > 0).sum()
        yield (
            f"This diary is too sparse to show spells (a total of {total:,.0f}, with any at all in "
            f"{active} of {recorded}), {ONLY_THE_RATE}"
        )
    if not diary.end_known:
        yield (
            "This event log has no end date, so there is no current state, forecast or verdict on "
            f"a change. Add the last day that the diary was kept with {flag('end')}."
        )
    yield from wild
    for row in np.setdiff1d(rows_apart(diary, UNUSUAL), rows_apart(diary, WILD)):
        yield (
            f"The count of {diary.values[row, 0]:,.0f} at {diary.locate(row)} stands far above the "
            "rest. It was used as it is: check it."
        )
    blank = len(diary) - 1 - np.flatnonzero(diary.observed)[-1]
    if blank > 1 and diary.end_known:
        yield f"The last {counted(blank, period)} are blank, so the present is uncertain."


def _on_the_states(found: Findings) -> Iterator[str]:
    if (asked := found.asked_states or 1) > 1 and not found.established:
        yield f"You asked for {asked} states, but the diary does not establish distinct spells."
    for state in found.headline.estimate.unsupported:
        yield f"State {state} holds almost none of the diary, so its figures mean little."
    if found.drift and found.drift.wins and found.states > 1:
        yield "Most of this diary's variation is slow drift, not switching between states."
    for change in found.changes:
        if change.verdict != "unclear" and found.states > 1:
            yield (
                f"The rate changed at {change.at}, so the states may partly stand for before and "
                "after, and the forecast allows for a return to the old rate. For spells and a "
                f"forecast from then on alone, start the diary there with {flag('start')}."
            )


def _on_the_fit(found: Findings) -> Iterator[str]:
    if not found.headline.estimate.converged:
        yield "The headline model's sampler did not converge, so treat its figures as rough."
    checks = found.headline.checks
    if failed := list(checks.loc[checks["fails"], "test"]):
        yield f"The headline model fails these checks against the diary: {', '.join(failed)}."
