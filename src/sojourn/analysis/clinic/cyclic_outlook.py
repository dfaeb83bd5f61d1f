"""The forecast of a diary with a cycle: spells and drift give its level, and days its timing."""

from dataclasses import replace

import numpy as np

from sojourn.analysis.clinic.freedom import freedom
from sojourn.analysis.clinic.rhythm import Rhythm
from sojourn.analysis.one_diary import period_days
from sojourn.analysis.prediction.forecast import LEVELS
from sojourn.analysis.prediction.outlook import MOST_CELLS, Outlook
from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort

# Enough to hold a chance to within 0.01.
PATHS = 4000


def cycle_weight(diary: Cohort, rhythm: Rhythm | None) -> float:
    """The daily model's share of the forecast, which grows once a cycle is likelier than not.

    A diary that says nothing of cycles thus keeps its forecast. So does one in remission, to which
    the cycle that it once had no longer applies.
    """
    if rhythm is None:
        return 0.0
    weight = max(2 * max(rhythm.cyclic, rhythm.weekly.probability) - 1, 0)
    return weight and weight * (1 - freedom(diary).remission)


def with_cycle(
    plain: Outlook, month: Outlook, diary: Cohort, rhythm: Rhythm, weight: float, seed: int
) -> Outlook:
    """The weighted mean of the `plain` figures and the daily model's, at the `month`'s level."""
    length, steps = period_days(diary.clock), len(plain.seizure_free)
    starts = np.rint(np.arange(steps + 1) * length).astype(np.int64)
    rate, paths = (
        month.total["mean"] / (month.periods * length),
        min(PATHS, MOST_CELLS // starts[-1]),
    )
    days = rhythm.simulate(rate, starts[-1], paths, np.random.default_rng([seed, 13]))
    counts, levels = np.add.reduceat(days, starts[:-1]), list(LEVELS.values())

    def mixed(figures: FloatArray, draws: FloatArray) -> FloatArray:
        """The mean and the quantiles, which stay whole."""
        own = np.array(
            [draws.mean(axis=-1), *np.quantile(draws, levels, -1, method="inverted_cdf")]
        )
        both = figures + weight * (own - figures)
        both[1:] = np.rint(both[1:])
        return np.asarray(both)

    columns, table = ["mean", *LEVELS], plain.forecast.copy()
    table[columns] = mixed(table[columns].to_numpy(float).T, counts[: len(table)]).T
    total = mixed(np.array([plain.total[name] for name in columns]), counts[: plain.periods].sum(0))
    free, before = (counts.cumsum(axis=0) == 0).mean(axis=1), plain.seizure_free["probability"]
    return replace(
        plain,
        forecast=table,
        total=dict(zip(columns, total.tolist(), strict=True)),
        seizure_free=plain.seizure_free.assign(probability=before + weight * (free - before)),
        cycle_weight=weight,
    )
