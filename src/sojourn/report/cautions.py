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
        yield "Most of this diary's variation is slow drift, not switching between states."
    if not found.headline.reliable:
        yield "The sampler did not converge for the model of spells, so its figures are left out."
    checks = found.headline.checks
    if failed := list(checks.loc[checks["fails"], "test"]):
        yield f"The headline model fails these checks against the diary: {', '.join(failed)}."
