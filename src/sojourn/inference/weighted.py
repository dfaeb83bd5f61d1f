"""Sampling weights: the weighted E-step, and the variance of the weighted score."""

from collections.abc import Callable

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.integrate.base import Integrator, Sums
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params, Statistics


def by_weight(
    divide: Callable[[Model, Cohort], list[Cohort]], model: Model, data: Cohort
) -> list[Cohort]:
    """Blocks of patients of one weight, whose sums can then be weighed whole."""
    groups = (np.flatnonzero(data.weights == weight) for weight in np.unique(data.weights))
    return [block for group in groups for block in divide(model, data.take(group))]


def weighted_sums(method: Integrator, params: Params, block: Prepared) -> Sums:
    """The E-step of a block from `by_weight`."""
    weight, (totals, statistics) = block.shares[0], method.sums(params, block)
    totals = {name: value * weight ** (1 + (name == "variance")) for name, value in totals.items()}
    return totals, {name: weight * value for name, value in statistics.items()}


def score_moments(method: Integrator, points: list[Params], block: Prepared) -> Statistics:
    """Sums over patients of their weighted differences between the halves of the `points`."""
    above, below = np.split(np.array([method.log_likelihood(block, x)[0] for x in points]), 2)
    scores = (above - below) * block.shares
    return {
        "sum": scores.sum(axis=1),
        "squares": scores @ scores.T,
        "count": np.array(len(scores.T)),
    }


def score_variance(moments: Statistics, distance: float) -> FloatArray:
    """Of the total score, for patients drawn with replacement, from points so far apart."""
    count, total = float(moments["count"]), moments["sum"]
    centred = moments["squares"] - np.outer(total, total) / count
    return np.asarray(centred * count / max(count - 1, 1) / distance**2)
