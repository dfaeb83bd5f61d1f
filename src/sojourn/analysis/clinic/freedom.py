"""How long a patient has been free of seizures of every type, and the chance of staying so."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from sojourn.analysis.one_diary import in_weeks
from sojourn.arrays import FloatArray
from sojourn.data.clock import DAYS
from sojourn.data.cohort import Cohort
from sojourn.data.diary.days import by_day, of_every_type
from sojourn.kernels.forward import forward
from sojourn.model.chains.lattices import ladder

MONTHS, YEAR = (3, 6, 12), 365
# The ILAE's rule: a year, or this many times the longest gap before treatment changed.
GAPS = 3
# The prior: the chances that a remission begins in a year, that one begins with a change of
# treatment, and that one ends in a year. These are assumptions, which the report states.
REMITS, REMITS_ON_CHANGE, RELAPSES = 0.05, 0.1, 0.25
# A chance is withheld if a third of the first two, or three times them, moves it by more than this.
MOST_SHIFT = 0.1
# The log of the weekly hazard of a seizure, from one in four years to one on most days, with a
# prior that is centred near two bad days a month.
RUNGS = np.arange(-5.25, 1.8, 0.25)
FIRST = special.softmax(-(((RUNGS + 0.9) / 1.2) ** 2) / 2)
# In a year the log hazard wanders by this sd, and has this chance of a jump with an sd of 1.5.
WANDER, JUMPS, REACH = 0.35, 0.1, 1.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Freedom:
    """The run without a seizure of any type, counted or not, with which a diary ends.

    Attributes:
        days: The recorded days since the last seizure. None if the diary's end is not known, or
            the length of its periods. Everything else is then blank too.
        unrecorded: The other days since then.
        exact: False if the run may be longer: the diary is kept in longer periods than days, or
            has no seizure.
        longest_gap: The days between seizures, at most, in the year before treatment changed or,
            without `after_change`, before the last seizure. None if no gap was recorded.
        required: The days that the ILAE's rule asks for, or at least a year if that gap is unknown.
        met: Whether `days` reaches them. None if only the unknown gap could say.
        chances: The `probability` of no seizure in the next `months`, NaN where it is withheld, and
            the same if remission is a third as common (`if_rarer`) or thrice (`if_commoner`).
        remission: The probability of being in one now.
    """

    days: int | None = None
    unrecorded: int = 0
    exact: bool = False
    longest_gap: int | None = None
    after_change: bool = False
    required: int = YEAR
    met: bool | None = None
    chances: pd.DataFrame | None = None
    remission: float = 0.0


def freedom(diary: Cohort, changes: Sequence[int] = ()) -> Freedom:
    """`changes` are the rows at which treatment changed."""
    if not diary.end_known or (length := diary.clock.days) is None:
        return Freedom()
    every = replace(diary, values=of_every_type(diary)[:, None])
    starts: FloatArray = np.arange(len(diary), dtype=float) * length
    if days := by_day(diary):
        counts, spans, kept = days.every, np.ones(len(days.every)), ~np.isnan(days.every)
        starts = diary.clock.numbers(diary.times) - days.first
    else:
        counts, share = every.values[:, 0], 1.0 if diary.exposure_name else diary.exposure
        spans = np.full(len(diary), length)
        kept = spans * share * every.observed
    ends, seizures = np.cumsum(spans), np.flatnonzero(counts > 0)
    since = seizures[-1] + 1 if len(seizures) else 0
    free = round(kept[since:].sum())
    gap, after_change = _longest_gap(ends[seizures], starts[list(changes)])
    required = max(YEAR, GAPS * (gap or 0))
    chances, remission = _chances(every, changes)
    return Freedom(
        days=free,
        unrecorded=round(spans[since:][np.isnan(counts[since:])].sum()),
        exact=bool(days and since),
        longest_gap=gap,
        after_change=after_change,
        required=required,
        met=None if gap is None and free >= YEAR else free >= required,
        chances=chances,
        remission=remission,
    )


def _longest_gap(seizures: FloatArray, changes: FloatArray) -> tuple[int | None, bool]:
    """Before the first change since the last seizure, or else the latest, or that seizure."""
    if len(seizures) < 2:
        return None, bool(len(changes))
    later = changes[changes >= seizures[-1]]
    anchor = later.min() if len(later) else changes.max() if len(changes) else seizures[-1]
    # A gap that a seizure ended after the change counts as far as the change.
    gaps = np.minimum(seizures[1:], anchor) - seizures[:-1]
    ended = (seizures[1:] > anchor - YEAR) & (seizures[1:] <= anchor)
    gaps = gaps[ended | ((gaps > 0) & (seizures[1:] > anchor) & ended.any())]
    return round(gaps.max()) if len(gaps) else None, bool(len(changes))


def _chances(diary: Cohort, changes: Sequence[int]) -> tuple[pd.DataFrame, float]:
    """From whether each period had any seizure, which clusters and miscounts hardly disturb."""
    marks = pd.DataFrame({"changed": np.isin(np.arange(len(diary)), changes).astype(float)})
    data = in_weeks(replace(diary, covariates=marks))
    years = (data.clock.days or 7) / DAYS["year"]
    share = data.exposure / (np.median(data.exposure) if data.exposure_name else 1)
    hazards = np.append(np.exp(RUNGS), 0) * DAYS["year"] / 7
    expected, counts = years * share[:, None] * hazards, data.values
    with np.errstate(divide="ignore"):
        table = np.where(counts > 0, np.log(-np.expm1(-expected)), -expected * (counts == 0))
    rows, moves = np.arange(len(data)), (data.covariates["changed"].to_numpy() > 0).astype(np.int64)
    columns, remission = {}, []
    for name, times in {"probability": 1, "if_rarer": 1 / 3, "if_commoner": 3}.items():
        matrices = np.array([_moves(years, times, on) for on in (0, REMITS_ON_CHANGE)])
        first = np.append(FIRST * (1 - times * REMITS), times * REMITS)
        now = forward(table, rows, first, matrices, moves, np.array([len(rows)]))[2][-1]
        free_month = _moves(1 / 12, times, 0) * np.exp(-hazards / 12)
        columns[name] = [(now @ np.linalg.matrix_power(free_month, n)).sum() for n in MONTHS]
        remission.append(float(now[-1]))
    chances = pd.DataFrame(columns)
    shift = chances.sub(chances["probability"], axis=0).abs().max(axis=1)
    chances["probability"] = chances["probability"].where(shift <= MOST_SHIFT)
    chances.insert(0, "months", MONTHS)
    return chances, remission[0]


def _moves(years: float, times: float, on_change: float) -> FloatArray:
    """Over so many years, among the rungs and then remission, so many `times` as common."""
    steps = int(np.ceil(12 * years))  # the walk moves by one rung at most
    active = ladder(RUNGS, WANDER**2 * years / steps, JUMPS * years / steps, REACH)
    remits = 1 - (1 - times * REMITS) ** years * (1 - times * on_change)
    stays = (1 - RELAPSES) ** years
    return np.block(
        [
            [
                (1 - remits) * np.linalg.matrix_power(active, steps),
                np.full((len(RUNGS), 1), remits),
            ],
            [(1 - stays) * FIRST, stays],
        ]
    )
