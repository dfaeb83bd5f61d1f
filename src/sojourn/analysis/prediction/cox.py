"""The usual rival for risks: cause-specific Cox models of the last values at a landmark."""

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.newton import newton_step
from sojourn.terms.design import Terms

# A prior sd of 3 for each standard deviation, which only keeps a rare cause's estimates finite.
RIDGE, ITERATIONS = 1 / 9, 50


def last_values(data: Cohort, terms: Terms) -> FloatArray:
    """(patients, columns), standardised: each outcome's last value, and the terms at the last row.

    An outcome is logged if that makes it less skewed, and one never recorded is at the median.
    The time of the first visit follows, as it may be the age, which the hazards' trend knows.
    """
    entered = data.clock.numbers(data.times)[data.starts][data.patient] * (not data.clock.dated)
    values = pd.DataFrame(np.column_stack([data.values, terms.matrix(data), entered]))
    last = values.groupby(data.patient).last()
    table = np.nan_to_num(last.fillna(last.median()).to_numpy(float))
    for column in table.T[: len(data.outcomes)]:
        if column.min() > 0 and np.ptp(column) and _skew(np.log(column)) < _skew(column):
            column[:] = np.log(column)
    spread = table.std(axis=0)
    return np.asarray((table - table.mean(axis=0)) / np.where(spread > 0, spread, 1))


def _skew(values: FloatArray) -> float:
    return float(abs((((values - values.mean()) / values.std()) ** 3).mean()))


def cox(design: FloatArray, time: FloatArray, failed: BoolArray) -> tuple[FloatArray, FloatArray]:
    """The log hazard ratios under Breslow's ties, and each patient's step in the baseline."""
    order = np.argsort(-time, kind="stable")
    x, failed = design[order], failed[order]
    # Everyone up to the last of a patient's ties is at risk with them.
    tied = np.searchsorted(-time[order], -time[order], side="right") - 1
    effects, steps = np.zeros(x.shape[1]), np.zeros(len(x))
    for _ in range(ITERATIONS):
        weights = np.exp(x @ effects)
        at_risk = np.cumsum(weights)[tied]
        means = (np.cumsum(weights[:, None] * x, axis=0)[tied] / at_risk[:, None])[failed]
        steps[order] = failed / at_risk
        baseline = np.cumsum(np.bincount(tied, failed / at_risk, len(x))[::-1])[::-1]
        information = (x.T * weights * baseline) @ x - means.T @ means
        score = (x[failed] - means).sum(axis=0) - RIDGE * effects
        if np.abs(score).max(initial=0) < 1e-8:
            break
        effects = effects + newton_step(score, information, RIDGE + 0 * score)
    return effects, steps


def cox_incidence(
    design: FloatArray, time: FloatArray, cause: IntArray, causes: int, new: FloatArray
) -> FloatArray:
    """(new patients, causes): the chance of each by the end of the follow-up in `time`."""
    moments, place = np.unique(time, return_inverse=True)
    fits = [cox(design, time, cause == each) for each in range(causes)]
    ratios = np.exp(np.column_stack([new @ effects for effects, _ in fits]))
    steps = np.column_stack([np.bincount(place, own, len(moments)) for _, own in fits])
    found, free = np.zeros(ratios.shape), np.ones((len(new), 1))
    for step in steps[steps.any(axis=1)]:
        total = (hazards := ratios * step).sum(axis=1, keepdims=True)
        found += free * -np.expm1(-total) * hazards / total
        free = free * np.exp(-total)
    return found
