"""The rate in a diary's last 13 weeks against that in the year before them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from sojourn.analysis.one_diary import in_weeks, period_days, periods_in
from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.families.counts.mass import CountMarginal

Trend: TypeAlias = Literal["worse", "better", ""]

RECENT_DAYS, USUAL_DAYS = 91, 364
# With fewer recorded periods than this on either side, their own variation cannot be seen.
FEWEST_PERIODS = 3
# Lattices of the log rate about the diary's mean, and of the negative binomial's log size.
RUNGS, LOG_SIZES = np.arange(-6, 4, 0.1), np.arange(-3, 4.1, 0.5)
# Without a clinic, a week's size is taken to be near 1.2. Patients' log sizes have this sd.
SIZE, SIZE_SD = 1.2, 0.6
# The log ratio's prior. Mostly a rate has only wandered, but now and then it has risen or fallen
# about threefold: the weight, mean and sd of each.
WEIGHTS, MEANS, SDS = np.array([[0.88, 0.1, 0.02], [0.0, 1.1, -1.5], [0.25, 0.3, 0.8]])
# Missing a rise costs more than a second look does, and a false "better" has no use.
WORSE, BETTER = 0.4, 0.7


@dataclass(frozen=True, kw_only=True)
class Recent:
    """The last `periods` recorded ones against `usual_periods` before them.

    Attributes:
        count: Their total, as is `usual_count`.
        rate: Their plain average per unit of exposure, as is `usual_rate`.
        probability_worse: That the rate has risen beyond its usual wandering, as is
            `probability_better`. Both are NaN where too little was recorded.
    """

    periods: int
    usual_periods: int
    count: int
    usual_count: int
    rate: float
    usual_rate: float
    probability_worse: float
    probability_better: float

    @property
    def flag(self) -> Trend:
        """Whether it is probably worse or better, and otherwise blank."""
        if self.probability_worse > WORSE:
            return "worse"
        return "better" if self.probability_better > BETTER else ""


def recent(diary: Cohort, size: float | None = None) -> Recent:
    """`size` is that of a clinic's counts, by week or by their longer periods."""
    late, early = _sides(diary)
    counts = [int(diary.values[rows].sum()) for rows in (late, early)]
    rates = [
        n / (diary.exposure[r].sum() or np.nan) for n, r in zip(counts, (late, early), strict=True)
    ]
    worse, better = _probabilities(in_weeks(diary), size) if diary.end_known else (np.nan, np.nan)
    return Recent(
        periods=len(late),
        usual_periods=len(early),
        count=counts[0],
        usual_count=counts[1],
        rate=float(rates[0]),
        usual_rate=float(rates[1]),
        probability_worse=worse,
        probability_better=better,
    )


def _sides(diary: Cohort) -> tuple[IntArray, IntArray]:
    """The recorded rows that are recent, and usual. A short diary is cut in half."""
    rows = np.flatnonzero(diary.observed)
    cut = max(len(diary) - periods_in(RECENT_DAYS, diary.clock), len(diary) // 2)
    return rows[rows >= cut], rows[
        (rows < cut) & (rows >= cut - periods_in(USUAL_DAYS, diary.clock))
    ]


def _probabilities(diary: Cohort, size: float | None) -> tuple[float, float]:
    sides = _sides(diary)
    if min(map(len, sides)) < FEWEST_PERIODS:
        return np.nan, np.nan
    both = np.concatenate(sides)
    mean = max(diary.values[both].sum(), 0.5) / diary.exposure[both].sum()
    late, early = (log_likelihoods(diary, rows, mean * np.exp(RUNGS)) for rows in sides)
    centre = np.log(size or SIZE * period_days(diary.clock) / 7)
    early += -(((LOG_SIZES[:, None] - centre) / SIZE_SD) ** 2) / 2 - (RUNGS / 2) ** 2 / 2
    joint = special.softmax(early[:, :, None] + late[:, None, :]).sum(axis=0)
    ratios = (RUNGS - RUNGS[:, None])[..., None]
    densities = WEIGHTS * np.exp(-(((ratios - MEANS) / SDS) ** 2) / 2) / SDS
    # The fall's is the widest, so its far tail would otherwise claim any rise beyond twentyfold.
    densities[..., 2] *= ratios[..., 0] < 0
    evidence = np.tensordot(joint, densities, 2)
    return float(evidence[1] / evidence.sum()), float(evidence[2] / evidence.sum())


def log_likelihoods(diary: Cohort, rows: IntArray, rates: FloatArray) -> FloatArray:
    """(sizes, rates). Periods that are alike share their work."""
    pairs = np.column_stack([diary.values[rows, 0], diary.exposure[rows]])
    distinct, times = np.unique(pairs, axis=0, return_counts=True)
    means, sizes = rates[:, None] * distinct[:, 1], np.exp(LOG_SIZES)[:, None, None]
    return np.asarray(CountMarginal(means, sizes, np.zeros(1)).log_density(distinct[:, 0]) @ times)
