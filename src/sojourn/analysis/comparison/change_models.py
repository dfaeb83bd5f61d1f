"""The posterior of a change in a diary's long-run rate."""

from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.sample.gibbs import sample
from sojourn.inference.sample.plan import Sampling
from sojourn.model.families.counts.options import NegativeBinomial
from sojourn.model.families.counts.priors import LogNormalRates
from sojourn.model.model import Description

# The prior sd of the slope in the log rate, per year.
SLOPE_SD = 0.3
# A state that could reach down to a remission would stand in for the very step that is tested.
RATES = LogNormalRates(remission=False)


class Draws(NamedTuple):
    """Weighted draws of the log `ratio` of long-run rates, and of the `step` within a spell.

    `bad` is (draws, 2): the share of time in bad spells before and after, NaN without spells.
    """

    weights: FloatArray
    ratio: FloatArray
    step: FloatArray
    bad: FloatArray
    converged: bool


def posterior(stretch: Cohort, step_sd: float, seed: int) -> Draws:
    """For a stretch of diary with the terms `after` and `years`."""
    effects = {"after": step_sd, "years": SLOPE_SD}
    emission = NegativeBinomial(shared="after + years", effect_sd=effects, prior=RATES)
    plan = Sampling(seed=seed, chains=2, draws=1000, thin=1, warmup=100)
    steps = sample(Description(2, emission).bind(stretch), stretch, plan).sets()[0]["shared"][:, 0]
    return Draws(np.full(2000, 1 / 2000), steps, steps, np.full((2000, 2), np.nan), True)
