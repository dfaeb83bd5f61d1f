"""One patient's drugs, types, freedom from seizures, cycles and recent course."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sojourn.analysis.clinic.drugs import ALL, Drugs, drug_effects
from sojourn.analysis.clinic.freedom import Freedom, freedom
from sojourn.analysis.clinic.population import Population
from sojourn.analysis.clinic.recent import Recent, recent
from sojourn.analysis.clinic.rhythm import Rhythm
from sojourn.analysis.clinic.timing import Clusters, clusters, cycles, onsets
from sojourn.analysis.clinic.types import SeizureType, seizure_types
from sojourn.analysis.one_diary import periods_in
from sojourn.analysis.prediction.outlook import Outlook
from sojourn.arrays import IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.daily import MENSES
from sojourn.data.diary.days import marked, span_of
from sojourn.data.diary.medication import Medication, doses
from sojourn.terms.syntax import LONGEST_FACTOR

# A dose that rises again within this many days is still being built up.
TITRATION_DAYS = 42
# More levels than these steps give would each rest on a few periods.
MOST_STEPS = 4
# What each of one drug's switches adds to the term that pools them, beside the time column's name.
SWITCH_LETTERS = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Background:
    """What comes with a diary: its medication, the days of menstruation, its clinic's model."""

    medication: Medication | None = None
    menses: tuple[int, ...] = ()
    population: Population | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Care:
    """The clinic's questions, answered for one diary.

    Attributes:
        drugs: None without doses, or without an end date.
        types: Empty unless the diary tells several apart.
        recent: The last 13 weeks against the year before.
        cycles: Those established: `period` in days, `probability`, `kind`, `peak`, `peak_ratio`.
        periods: How many menstrual periods fall within the diary.
        clusters: None unless the diary was kept by day or as a log.
        population: The clinic's model, if the forecast borrows from one.
    """

    drugs: Drugs | None
    types: tuple[SeizureType, ...]
    recent: Recent
    freedom: Freedom
    cycles: pd.DataFrame
    periods: int
    clusters: Clusters | None
    population: Population | None


def drugs_of(diary: Cohort, given: Background, seed: int) -> Drugs | None:
    """The comparison of any drugs in the list, or in the diary's own columns."""
    taken = doses(diary, given.medication)
    wanted = taken.table.size if given.medication else (taken.table.nunique() > 1).any()
    if not (diary.end_known and wanted):
        return None
    return drug_effects(diary, taken, seed)


def drug_steps(drugs: Drugs | None, diary: Cohort) -> tuple[tuple[int, ...], bool]:
    """The rows at which drugs that go with a change in the total were started or stopped.

    Also whether those are one drug's, so that its periods can be pooled.
    """
    if drugs is None:
        return (), False
    told = drugs.table[(drugs.table["type"] == ALL) & (drugs.table["verdict"] != "unclear")]
    middle = drugs.contrasts[["low", "high"]].mean(axis=1)
    on = (drugs.doses.ffill().bfill() >= middle)[told["drug"]].to_numpy(bool)
    rows = np.flatnonzero((on[1:] != on[:-1]).any(axis=1)) + 1
    if len(told) == 1:
        if len(rows) * (len(diary.clock.name) + SWITCH_LETTERS) > LONGEST_FACTOR:
            return (), False  # so much switching is itself the treatment that is assumed to go on
        return tuple(rows.tolist()), len(rows) > 1
    latest = rows[-MOST_STEPS:]
    return tuple(latest.tolist()) if all(
        map(np.any, np.split(diary.observed, latest))
    ) else (), False


def care(
    diary: Cohort,
    given: Background,
    drugs: Drugs | None,
    rhythm: Rhythm | None,
    outlook: Outlook | None,
    changes: tuple[int, ...],
) -> Care:
    """`changes` are the rows at which the user says that treatment changed."""
    menses = onsets(np.append(marked(diary, MENSES), given.menses).astype(np.int64))
    first, last = span_of(diary)
    return Care(
        drugs=drugs,
        types=seizure_types(diary, outlook),
        recent=recent(diary, given.population.size_for(diary) if given.population else None),
        freedom=freedom(diary, sorted({*changes, *_added(drugs, diary).tolist()})),
        cycles=cycles(diary, rhythm, menses),
        periods=int(((menses >= first) & (menses <= last)).sum()),
        clusters=clusters(diary, rhythm),
        population=given.population,
    )


def _added(drugs: Drugs | None, diary: Cohort) -> IntArray:
    """The rows at which a drug was started, or its dose began to be raised beyond any before."""
    if drugs is None:
        return np.empty(0, np.int64)
    rows = np.flatnonzero((drugs.doses.ffill().cummax().diff() > 0).any(axis=1))
    return rows[np.diff(rows, prepend=-np.inf) > periods_in(TITRATION_DAYS, diary.clock)]
