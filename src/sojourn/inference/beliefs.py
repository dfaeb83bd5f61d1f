"""What an estimate believes about some patients' states. Every analysis starts from here."""

from collections.abc import Iterator

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.inference.integrate import particles
from sojourn.inference.integrator import Belief, Kind, integrator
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

# With personal effects each set of parameters is a mixture of its own, and costs as much.
PERSONAL_DRAWS = 25


def parameter_sets(estimate: Estimate, draws: int) -> Iterator[tuple[Params, float]]:
    """Up to `draws` of the estimate's draws with their weights, or its point if `draws` is 0."""
    if not draws or estimate.draws is None:
        yield estimate.point, 1.0
        return
    sets, weights = estimate.sets(draws)
    if estimate.uncertainty == "posterior":
        sets = estimate.model.emission.tamed(sets)
    for index, weight in enumerate(weights.tolist()):
        checkpoint()
        yield {name: value[index, ...] for name, value in sets.items()}, weight


def beliefs(estimate: Estimate, prepared: Prepared, kind: Kind, draws: int) -> Iterator[Belief]:
    """State probabilities given the whole record, the rows so far, or the rows before."""
    if estimate.model.emission.personal:
        yield from _personal_beliefs(estimate, prepared, kind, min(draws, PERSONAL_DRAWS))
        return
    rng = np.random.default_rng(0)
    for fitted, weight in parameter_sets(estimate, draws):
        params = estimate.model.emission.with_latent(fitted, prepared.rows, rng, fresh=False)
        inner = _probabilities(prepared, params, kind)
        if inner is None:
            # A refit may rule out what the real data did, such as a seizure in its quiet state.
            params = _point(estimate, prepared)
            prepared.require_possible(params)
            inner = _probabilities(prepared, params, kind)
        assert inner is not None
        yield Belief(params, weight * inner)


def _personal_beliefs(
    estimate: Estimate, prepared: Prepared, kind: Kind, draws: int
) -> Iterator[Belief]:
    engine = integrator(estimate.model.emission)
    for fitted, weight in parameter_sets(estimate, draws):
        possible = prepared.log_likelihood(fitted).sum() > -np.inf
        for params, inner in engine.beliefs(prepared, fitted if possible else estimate.point, kind):
            yield Belief(params, weight * inner)


def _probabilities(prepared: Prepared, params: Params, kind: Kind) -> FloatArray | None:
    if kind == "smoothed":
        log_likelihood, inner = prepared.smooth(params)
    else:
        log_likelihood, predicted, filtered = prepared.filter(params)
        inner = filtered if kind == "filtered" else predicted
    return inner if log_likelihood.sum() > -np.inf else None


def _point(estimate: Estimate, prepared: Prepared) -> Params:
    rng = np.random.default_rng(0)
    return estimate.model.emission.with_latent(estimate.point, prepared.rows, rng, fresh=False)


def marginal_log_likelihood(
    estimate: Estimate, prepared: Prepared
) -> tuple[FloatArray, FloatArray]:
    """Each patient's log-likelihood at the point estimate, and its Monte Carlo error."""
    if estimate.model.emission.personal:
        return integrator(estimate.model.emission).log_likelihood(prepared, estimate.point)
    if particles.random_drift(estimate.model):
        return particles.log_likelihood(prepared, estimate.point)
    return prepared.log_likelihood(estimate.point), np.zeros(prepared.data.patients)


def mean_belief(estimate: Estimate, prepared: Prepared, kind: Kind, draws: int) -> FloatArray:
    """(rows, states): the probabilities of the states, with all else summed out."""
    inner = sum(belief.inner for belief in beliefs(estimate, prepared, kind, draws))
    return prepared.by_state(np.asarray(inner))


def decoded(estimate: Estimate, prepared: Prepared, draws: int) -> tuple[IntArray, FloatArray]:
    """The most probable path at the point estimate, and the smoothed probabilities."""
    emission = estimate.model.emission
    if emission.personal:
        path = integrator(emission).best_path(prepared, estimate.point)
        return path, mean_belief(estimate, prepared, "smoothed", draws)
    params = _point(estimate, prepared)
    table = emission.log_density(params, prepared.rows)
    log_joint, path = prepared.viterbi(params, table)
    if not log_joint.sum() > -np.inf:
        prepared.require_possible(params)
    if draws:
        return path, mean_belief(estimate, prepared, "smoothed", draws)
    return path, prepared.by_state(prepared.smooth(params, table)[1])
