"""The simulated patients on which the change test and the forecasts are measured."""

import numpy as np

from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from studies.realistic import realistic

WEEKS, PAST = 78, 52


def weekly(counts, **fields):
    return Cohort.of(counts, outcomes=["seizures"], clock=Clock("week", 1.0, "week"), **fields)


def simulate(rng, *, states=True, fold=1.0, step=1.0, weeks=WEEKS):
    """Weekly counts whose rate drifts `fold` times in three years, up or down, and is multiplied
    by `step` after week 52."""
    level, size = rng.lognormal(np.log(3), 0.7), rng.uniform(4, 30)
    factor, stay = rng.uniform(2, 5), rng.uniform(0.75, 0.92, 2)
    state, path = int(rng.random() < (1 - stay[0]) / (2 - stay.sum())), np.empty(weeks)
    for week, chance in enumerate(rng.random(weeks)):
        path[week] = state
        state = state if chance < stay[state] else 1 - state
    week = np.arange(weeks)
    mean = level * fold ** (rng.choice([-1, 1]) * (week - PAST) / 156.5)
    mean = mean * factor ** ((path - 0.5) * states) * np.where(week >= PAST, step, 1.0)
    return rng.negative_binomial(size, size / (size + mean)).astype(float)


def in_weeks(days):
    """Daily counts as weeks, each with the share of its days that were recorded."""
    days = days.reshape(-1, 7)
    kept = np.isfinite(days).mean(axis=1)
    counts = np.where(kept > 0, np.nansum(days, axis=1), np.nan)
    return weekly(counts, exposure=np.where(kept > 0, kept, 1.0))


def lifelike(rng, *, step=1.0, weeks=WEEKS, fewest=24, **options):
    """Daily counts from `realistic`, with at least `fewest` seizures in the first year."""
    effect = np.where(np.arange(7 * weeks) >= 7 * PAST, step, 1.0)
    while True:
        days, _ = realistic(rng.integers(2**63), 7 * weeks, effect=effect, **options)
        if np.nansum(days[: 7 * PAST]) >= fewest:
            return days


def share(hits):
    """A percentage with its standard error."""
    mean = np.mean(hits)
    return f"{100 * mean:.1f}% ± {100 * np.sqrt(mean * (1 - mean) / len(hits)):.1f}"
