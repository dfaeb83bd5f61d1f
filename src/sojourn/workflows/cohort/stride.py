"""How long a step of the report's forecast is, where visits have no grid.

Such a model's period is one unit of its times. Visits that are months apart and counted in days
would get a forecast for the next four days, so a step is instead the usual gap between visits.
"""

from dataclasses import replace

import numpy as np

from sojourn.data.clock import DAYS
from sojourn.data.cohort import Cohort
from sojourn.model.estimate import Estimate

FACT = "stride"
# The gaps at which people plan visits, in days.
PLANNED = np.array([1, 7, 14, *(DAYS["month"] * np.array([1, 2, 3, 4, 6, 12, 24, 60]))])
# Visits that are fewer periods apart than this are well served by the period itself.
FEWEST_PERIODS = 2


def with_stride(estimate: Estimate, fitted: Cohort) -> Estimate:
    """The fit with its patients' usual gap, which is saved with it and serves new patients too."""
    model, clock = estimate.model, fitted.clock
    gridless = model.transition.continuous and model.clock and model.clock.step is None
    if not gridless or FACT in estimate.facts:
        return estimate
    gaps = np.diff(clock.numbers(fitted.times))[fitted.position[1:] > 0]
    if not gaps.size or (gap := float(np.median(gaps))) < FEWEST_PERIODS:
        return estimate
    if unit := "day" if clock.dated else clock.unit:
        gap = float(PLANNED[np.abs(np.log(PLANNED / DAYS[unit] / gap)).argmin()]) / DAYS[unit]
    whole = round(gap) if unit else round(float(f"{gap:.1g}"))
    return replace(estimate, facts={**estimate.facts, FACT: max(whole, 1)})


def stride_of(estimate: Estimate) -> float:
    """How many of the model's periods make a step."""
    return float(estimate.facts.get(FACT, 1))
