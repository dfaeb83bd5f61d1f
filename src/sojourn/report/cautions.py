"""What the reader of a diary's answers must be told first."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sojourn.data.options import counted
from sojourn.report.change_words import noted
from sojourn.report.diary_words import counted_events
from sojourn.report.words import joined, period_at
from sojourn.wording import Message
from sojourn.workflows.diary.findings import Findings

MOST_NAMED = 5
# What each check of the model looks at.
FEATURES = {
    "maximum": "the diary's highest count",
    "periods at the maximum": "the diary's highest count",
    "periods at the minimum": "how many {period}s had the lowest count",
    "curvature": "how the middle of the diary differs from its ends",
    "middle against ends": "how the middle of the diary differs from its ends",
    "dispersion": "how much the counts vary",
    "autocorrelation": "how much each {period} is like the one before",
    "longest run of zeros": "the longest stretch with none",
}


def worded(found: Findings) -> Findings:
    """The findings with their cautions, the weightiest first, and their notes on each change."""
    cautions = (*on_episodes(found), *_on_the_diary(found), *_on_the_fit(found))
    changes = tuple(noted(change, found.diary) for change in found.changes)
    return replace(found, cautions=cautions, changes=changes)


def on_episodes(found: Findings) -> list[str]:
    """A sentence on the counts that stand far above the rest, if any do."""
    diary, rows = found.diary, found.unusual.index.to_numpy()
    if not len(rows):
        return []
    latest = rows[-MOST_NAMED:]
    each = [
        f"{diary.values[r, 0]:,.0f} in {period_at(diary.clock, diary.times[r])}" for r in latest
    ]
    which = ", the latest being" if len(rows) > len(latest) else ":"
    return [
        f"{counted(len(rows), diary.clock.period)} had far more {counted_events(diary)} than any "
        f"other{which} {joined(each)}. Every answer includes them, so check that they are right."
    ]


def _on_the_diary(found: Findings) -> Iterator[str]:
    diary, period = found.diary, found.diary.clock.period
    recorded = counted(diary.observed.sum(), f"recorded {period}")
    if found.support == "short":
        yield f"This diary is too short to show spells ({recorded})."
    if found.support == "sparse":
        total, active = np.nansum(diary.values), (diary.values > 0).sum()
        yield (
            f"This diary is too sparse to show spells (a total of {total:,.0f}, with any at all in "
            f"{active} of {recorded})."
        )
    if not diary.end_known:
        yield Message(
            "This event log has no end date, so there is no current state, forecast or verdict on "
            "a change or a drug. Add the last day that the diary was kept with {--end}."
        )
    blank = len(diary) - 1 - np.flatnonzero(diary.observed)[-1]
    if blank > 1 and diary.end_known:
        yield f"The last {counted(blank, period)} are blank, so the present is uncertain."


def _on_the_fit(found: Findings) -> Iterator[str]:
    if (asked := found.asked_states or 1) > 1 and not found.established:
        yield f"You asked for {asked} states, but the diary does not establish distinct spells."
    if found.drift and found.drift.wins and found.established:
        yield "Most of this diary's ups and downs are a slow drift in the rate, and not spells."
    if not found.headline.reliable:
        yield "The calculation of the spells did not converge, so their figures are left out."
    checks = found.headline.checks
    if failed := list(checks.loc[checks["fails"], "test"]):
        features = dict.fromkeys(FEATURES[test] for test in failed)
        missed = joined(list(features)).format(period=found.diary.clock.period)
        yield f"The model does not account for {missed}, so take its figures as rough."
