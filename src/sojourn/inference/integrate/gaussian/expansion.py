"""An M-step with parameter expansion: the effects' average moves into the coefficients.

That changes no prediction, and saves EM hundreds of iterations.
"""

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.model.model import Model
from sojourn.parameters import Params, Statistics


def _loadings(model: Model) -> FloatArray:
    """(personal terms, states, terms): the coefficients that equal one unit of each effect.

    They are 0 for a personal term that has no counterpart in the design.
    """
    predictor, (personal,) = model.gaussian.predictor, model.personal
    loadings = np.zeros((len(personal.terms.names), model.living, predictor.width))
    for term, name in enumerate(personal.terms.names):
        if name == "1":
            loadings[term, :, 0] = personal.mask[:, 0]
        elif name in predictor.names:
            column = predictor.names.index(name)
            loadings[term, :, 0] = predictor.centre[column]
            loadings[term, :, 1 + column] = predictor.scale[column]
    return loadings / personal.term_scale[:, None, None]


def update(model: Model, params: Params, statistics: Statistics) -> Params:
    """From statistics with those of `Setting.effect_statistics`."""
    emission, (personal,), loadings = model.gaussian, model.personal, _loadings(model)
    emitted, own, moved = model.apart(statistics)
    point = emission.update(params, emitted)
    coefficients, sd = emission.coefficients(point), personal.prior_sd(params) / personal.unit
    gradient = own["scores"] - sd * np.einsum(
        "qkp,kpd->dq", loadings, emission.ridge * coefficients
    )
    precision = own["patients"] + sd**2 * np.einsum("qkp,pd->dq", loadings**2, emission.ridge)
    average = gradient / precision * loadings.any(axis=(1, 2))
    own["squares"] = own["squares"] - average * (2 * own["scores"] - own["patients"] * average)
    own["cross"] = own["cross"] - average[..., None] * own["traits"]
    point |= emission.named(coefficients + np.einsum("qkp,dq->kpd", loadings, average * sd))
    return point | personal.update(params, own) | model.transition.update(params, moved)
