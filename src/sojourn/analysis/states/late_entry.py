"""New patients who are first seen in a state in which no fitted patient started.

The likeliest chance of starting there is 0, which no evidence could overcome: a patient who joins
at a late stage would be put, with all confidence, in an early one.
"""

from dataclasses import replace

import numpy as np

from sojourn.analysis.comparison.score import score
from sojourn.data.cohort import Cohort
from sojourn.model.estimate import Estimate
from sojourn.parameters import Params


def admitting(estimate: Estimate, data: Cohort) -> Estimate:
    """The fit with a small chance of each first state, if that makes any record twice as likely.

    The chance is half of one fitted row. At a maximum of the likelihood that cannot double a fitted
    patient's, so their results are never changed.
    """
    model, point = estimate.model, estimate.point
    estimated = model.priors and model.transition.estimates_initial and not model.description.fixed
    if not (estimated and estimate.observations) or estimate.method in ("given", "MCMC"):
        return estimate
    floor = (np.arange(model.states) < model.living) / (2 * estimate.observations)
    if (point["initial"] >= floor).all():
        return estimate

    def lifted(params: Params) -> Params:
        initial = np.maximum(params["initial"], floor)
        return params | {"initial": initial / initial.sum(axis=-1, keepdims=True)}

    eased = replace(estimate, point=lifted(point), draws=estimate.draws and lifted(estimate.draws))
    visits = replace(data, events=None)
    after, before = (score(each, visits)["log_likelihood"] for each in (eased, estimate))
    return eased if (after - before > np.log(2)).any() else estimate
