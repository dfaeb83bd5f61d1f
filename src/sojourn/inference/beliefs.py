"""What an estimate believes about some patients' states. Every analysis starts from here."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.errors import DataError
from sojourn.inference.integrate import particles
from sojourn.inference.integrate.base import Belief, Kind
from sojourn.inference.integrate.choice import integrator
from sojourn.inference.stacked import can_stack, stacks
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared
from sojourn.parallel import checkpoint
from sojourn.parameters import Params

__all__ = [
    "Belief",
    "Kind",
    "beliefs",
    "decoded",
    "marginal_log_likelihood",
    "mean_belief",
    "parameter_sets",
]

# With personal effects each set of parameters is a mixture of its own, and costs as much. The
# effects and the noise make most of a forecast's spread, so few sets are needed for the rest.
PERSONAL_DRAWS = 25


def parameter_sets(estimate: Estimate, draws: int) -> Iterator[tuple[Params, float]]:
    """Up to `draws` of the estimate's draws with their weights, or its point if `draws` is 0."""
    if not draws or estimate.draws is None:
        yield estimate.point, 1.0
        return
    sets, weights = estimate.sets(draws)
    if estimate.uncertainty == "posterior":
        sets = estimate.model.capped(sets)
    for index, weight in enumerate(weights.tolist()):
        checkpoint()
        yield {name: value[index, ...] for name, value in sets.items()}, weight


def beliefs(estimate: Estimate, prepared: Prepared, kind: Kind, draws: int) -> Iterator[Belief]:
    """State probabilities given the whole record, the rows so far, or the rows before."""
    method, rng = integrator(estimate.model), np.random.default_rng(0)
    draws = (
        min(draws, PERSONAL_DRAWS) if estimate.model.personal or estimate.model.course else draws
    )
    for fitted, weight in parameter_sets(estimate, draws):
        components = method.beliefs(prepared, _continued(prepared, fitted, rng), kind)
        try:
            first = next(components)
        except DataError:
            # A refit may rule out what the real data did, such as a seizure in its quiet state.
            components = method.beliefs(prepared, _continued(prepared, estimate.point), kind)
            first = next(components)
        for params, inner in chain([first], components):
            yield Belief(params, inner if weight == 1 else weight * inner)


def _continued(prepared: Prepared, params: Params, rng: Generator | None = None) -> Params:
    """`params` with any random drift carried on to the last of these rows."""
    if (drift := prepared.model.random_drift) is None:
        return params
    return drift.drawn(params, prepared.designs[drift], rng or np.random.default_rng(0), False)


def marginal_log_likelihood(
    estimate: Estimate, prepared: Prepared
) -> tuple[FloatArray, FloatArray]:
    """Each patient's log-likelihood at the point estimate, and its Monte Carlo error.

    A drift that a cohort has in common is a parameter like any other.
    """
    if (drift := estimate.model.random_drift) and not drift.common:
        return particles.log_likelihood(prepared, estimate.point)
    return integrator(estimate.model).log_likelihood(prepared, estimate.point)


def mean_belief(estimate: Estimate, prepared: Prepared, kind: Kind, draws: int) -> FloatArray:
    """(rows, states): the probabilities of the states, with all else summed out."""
    if draws and can_stack(estimate, prepared.data):
        batches = stacks(estimate, prepared, kind, draws)
        return np.asarray(sum(np.tensordot(each.weights, each.states, 1) for each in batches))
    inner = sum(belief.inner for belief in beliefs(estimate, prepared, kind, draws))
    return prepared.by_state(np.asarray(inner))


def decoded(estimate: Estimate, prepared: Prepared, draws: int) -> tuple[IntArray, FloatArray]:
    """The most probable path at the point estimate, and the smoothed probabilities."""
    path = integrator(estimate.model).best_path(prepared, _continued(prepared, estimate.point))
    return path, mean_belief(estimate, prepared, "smoothed", draws)
