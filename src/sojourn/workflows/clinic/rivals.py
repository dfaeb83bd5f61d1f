"""Whether a diary's spells and drift are more than its cycles and clusters."""

from dataclasses import replace

import numpy as np
from scipy import special

from sojourn.analysis.clinic.rhythm import Rhythm
from sojourn.analysis.one_diary import in_weeks
from sojourn.data.cohort import Cohort
from sojourn.data.diary.days import span_of

# Spells too short to show from week to week are told if they beat clusters and cycles this surely.
SHORT_SPELLS = 0.9985
# The daily model's odds against spells count against them, but by no more than this log, since its
# slow level may hide long ones.
MOST_DOUBT = 2.0


def beyond_rhythm(diary: Cohort, rhythm: Rhythm | None) -> Cohort | None:
    """The diary in periods that swallow clusters, with its cycles put into the exposure.

    None where the diary as it is shown would give the same answer.
    """
    by_day = diary.clock.days == 1
    if rhythm is None or rhythm.probabilities[2] > SHORT_SPELLS:
        return None
    if not by_day and rhythm.cyclic < 0.5:
        return None
    first, last = span_of(diary)
    factors, explained = np.ones(last - first + 1), rhythm.factors()
    factors[-len(explained) :] = explained
    row = np.searchsorted(diary.clock.numbers(diary.times), np.arange(first, last + 1), "right") - 1
    exposure = diary.exposure * np.bincount(row, factors) / np.bincount(row)
    return in_weeks(replace(diary, exposure=exposure))


def doubt(rhythm: Rhythm | None) -> float:
    """What comes off the log Bayes factor for spells."""
    if rhythm is None:
        return 0.0
    return float(np.clip(-special.logit(rhythm.probabilities[2]), 0, MOST_DOUBT))


def rows_in(other: Cohort, diary: Cohort, rows: tuple[int, ...]) -> tuple[int, ...]:
    """The diary's rows as those of `beyond_rhythm`, less any with nothing recorded on one side."""
    if len(other) < len(diary):
        rows = tuple(dict.fromkeys(round((row + -len(diary) % 7) / 7) for row in rows))
    return rows if all(map(np.any, np.split(other.observed, rows))) else ()
