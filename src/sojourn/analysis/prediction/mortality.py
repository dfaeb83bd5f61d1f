"""What deaths mean for forecasts and replicates."""

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.ahead import Ahead
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.beliefs import mean_belief
from sojourn.model.estimate import Estimate
from sojourn.model.families.marginals import Mixture
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared


def survivors(model: Model, data: Cohort) -> IntArray:
    """The positions of the patients with no death on record."""
    deaths = model.transition.deaths
    return np.arange(data.patients) if deaths is None else deaths.survivors(data)


def still_living(model: Model, data: Cohort) -> Cohort:
    """Those patients."""
    if not len(alive := survivors(model, data)):
        raise DataError("Every patient in these data has died, so there is nothing to forecast.")
    return data if len(alive) == data.patients else data.take(alive)


def among_living(model: Model, mixture: Mixture) -> Mixture:
    """A mixture over draws and states, given that the patient is alive."""
    if model.transition.deaths is None:
        return mixture
    alive = np.arange(mixture.weights.shape[1]) % model.states < model.living
    weights = np.maximum(mixture.weights, 1e-300) * alive
    return Mixture(weights / weights.sum(axis=1, keepdims=True), mixture.parts)


def death_risk(estimate: Estimate, ahead: Ahead, draws: int) -> FloatArray:
    """The chance of having died by each of the periods ahead."""
    states = mean_belief(estimate, Prepared(estimate.model, ahead.data), "filtered", draws)
    dead = states[ahead.coming.ravel(), estimate.model.living :].sum(axis=1)
    return np.asarray(np.minimum(dead, 1.0))
