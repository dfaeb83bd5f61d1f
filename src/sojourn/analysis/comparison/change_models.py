"""The posterior of a change in a diary's long-run rate, averaged over what the diary may be like.

Three switches each have prior probability one half: two states or one, a step in the odds of
leaving each state as well as in the rate, and a slope.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.sample.importance import importance_posterior
from sojourn.model.chains.markov import Markov
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.options import NegativeBinomial
from sojourn.model.families.counts.priors import LogNormalRates
from sojourn.model.model import Description
from sojourn.model.priors import Cauchy

# On the step in the log rate, and in the log-odds of leaving: a twentyfold change is at the edge.
STEP_SD = 1.5
# On the slope in the log rate, per year. Its heavy tail lets a steep trend be taken for one.
SLOPE = Cauchy(0.6)
# A state that could reach down to a remission would stand in for the very step that is tested.
RATES = LogNormalRates(remission=False)


class Draws(NamedTuple):
    """Weighted draws of the log `ratio` of long-run rates, and of the `step` within a spell.

    `average` is that of the mean rates over the two sides, so it includes the slope.
    `bad` is (draws, 2): the share of time in bad spells before and after, NaN without spells.
    """

    weights: FloatArray
    ratio: FloatArray
    step: FloatArray
    average: FloatArray
    bad: FloatArray
    converged: bool


def posterior(stretch: Cohort, step_sd: float, seed: int) -> Draws:
    """For a stretch of diary with the terms `after` and `years`."""
    priors: dict[str, float | Cauchy] = {"after": step_sd, "years": SLOPE}
    counts = NegativeBinomial(shared="after + years", effect_sd=priors, prior=RATES)
    spells = Description(2, counts, Markov(by="after", effect_sd={"after": STEP_SD}))
    slope, moves = ("shared", "years"), ("by", "after")
    one = importance_posterior(Description(1, counts).bind(stretch), stretch, seed, [slope])
    two = importance_posterior(spells.bind(stretch), stretch, seed, [slope, moves])
    shares = special.softmax([each.extras["log_evidence"] for each in (one, two)])
    (first, level), (second, switching) = one.sets(), two.sets()
    ratio, bad = _long_run(two, stretch)
    ratio = np.append(first["shared"][:, 0], ratio)
    step, trend = np.vstack([first["shared"], second["shared"]]).T
    before, after = stretch.covariates[stretch.observed].groupby("after")["years"].mean()
    return Draws(
        np.append(shares[0] * level, shares[1] * switching),
        ratio,
        step,
        ratio + trend * (after - before),
        np.vstack([np.full((len(level), 2), np.nan), bad]),
        # A model with under a thousandth of the weight cannot move the interval.
        bool(shares @ [not one.converged, not two.converged] < 1e-3),
    )


def _long_run(estimate: Estimate, stretch: Cohort) -> tuple[FloatArray, FloatArray]:
    """The log ratio of stationary mean rates, and the stationary share of the bad state."""
    (sets, _), model = estimate.sets(), estimate.model
    _, matrices, moves = model.transition.chains(
        sets, model.transition.prepare(stretch), len(sets["rate"])
    )
    sides = matrices[:, moves[[1, -1]]]
    bad = sides[..., 0, 1] / (sides[..., 0, 1] + sides[..., 1, 0])
    # Episodes that are seen on one side alone must not imply far worse ones on the other.
    steps = np.exp(sets["shared"][:, :1] * [0, 1])
    rates = np.minimum(steps[..., None] * sets["rate"][:, None], model.counts.ceiling)
    means = (1 - bad) * rates[..., 0] + bad * rates[..., 1]
    return np.log(means[:, 1] / means[:, 0]), bad
