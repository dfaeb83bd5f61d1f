"""One diary of counts under many draws at once.

On a short record each draw's call costs more than its arithmetic. So the draws go to the kernels
as records that lie end to end. The tests hold the results equal to those of `beliefs`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.inference.integrate.base import Kind
from sojourn.inference.integrate.particles import can_filter, count_marginals, count_tables
from sojourn.kernels.forward import forward
from sojourn.kernels.paths import simulate_paths
from sojourn.kernels.smooth import smooth
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.mass import CountMarginal
from sojourn.model.families.marginals import Mixture
from sojourn.model.prepared import Prepared
from sojourn.parallel import checkpoint
from sojourn.parameters import Params, picked

# Rows times draws in a batch, whose tables then stay in the processor's cache.
BATCH_ROWS = 30_000


class Stack(NamedTuple):
    """Some draws with their weights, and (draws, rows, states) probabilities under each."""

    sets: Params
    weights: FloatArray
    states: FloatArray

    def mixture(self, prepared: Prepared, rows: IntArray) -> Mixture:
        """The count's distribution in some rows, with a component for each draw and state."""
        joint = self.weights[:, None, None] * self.states[:, rows]
        cells = np.broadcast_arrays(joint, *count_marginals(prepared, self.sets, rows))
        weights, *parts = (each.swapaxes(0, 1).reshape(len(rows), -1) for each in cells)
        return Mixture(weights, CountMarginal(*parts))


def can_stack(estimate: Estimate, data: Cohort) -> bool:
    """Whether these are posterior draws for one patient's counts under a plain Markov chain."""
    return estimate.uncertainty == "posterior" and can_filter(estimate.model, data)


def stacks(estimate: Estimate, prepared: Prepared, kind: Kind, draws: int) -> Iterator[Stack]:
    """`beliefs`, a batch of draws at a time."""
    model, rows = estimate.model, len(prepared.data)
    sets, weights = estimate.sets(draws)
    sets, size = model.capped(sets), max(BATCH_ROWS // rows, 1)
    if drift := model.random_drift:
        sets = drift.drawn(sets, prepared.designs[drift], np.random.default_rng(0), False)
    for first in range(0, len(weights), size):
        checkpoint()
        batch = slice(first, first + size)
        own = picked(sets, batch)
        yield Stack(own, weights[batch], _states(prepared, own, kind))


def _chains(sets: Params, rows: int) -> tuple[FloatArray, FloatArray, IntArray, IntArray]:
    """Each record has a blank row first, from which it moves to its own initial distribution."""
    count, states = sets["initial"].shape
    starting = np.repeat(sets["initial"][:, None], states, axis=1)
    moves = np.repeat(np.arange(count)[:, None], rows + 1, axis=1)
    moves[:, 1] += count
    ends, matrices = np.arange(1, count + 1) * (rows + 1), np.vstack([sets["transition"], starting])
    return np.full(states, 1 / states), np.ascontiguousarray(matrices), moves.ravel(), ends


def _states(prepared: Prepared, sets: Params, kind: Kind) -> FloatArray:
    (count, states), rows = sets["initial"].shape, len(prepared.data)
    if states == 1:
        return np.ones((count, rows, 1))
    tables, own = count_tables(prepared, sets, np.arange(rows))
    table = np.ascontiguousarray(np.vstack([np.zeros(states), tables.reshape(-1, states)]))
    codes = np.zeros((count, rows + 1), np.int64)
    codes[:, 1:] = 1 + own + tables.shape[1] * np.arange(count)[:, None]
    inputs = table, codes.ravel(), *_chains(sets, rows)
    if kind == "smoothed":
        logs, found = smooth(*inputs, np.arange(codes.size), codes.size)[:2]
    else:
        logs, predicted, filtered = forward(*inputs)
        found = filtered if kind == "filtered" else predicted
    for impossible in np.flatnonzero(~np.isfinite(logs.reshape(count, -1).sum(axis=1))):
        prepared.require_possible(picked(sets, impossible))
    return found.reshape(count, -1, states)[:, 1:]


def simulate(prepared: Prepared, sets: Params, rng: Generator) -> FloatArray:
    """(sets, rows): new counts, each series on a path and a drift of its own."""
    count, rows = len(sets["initial"]), np.arange(len(prepared.data))
    if drift := prepared.model.random_drift:
        sets = sets | {"drift": drift.afresh(sets, prepared.designs[drift], rng)}
    chains = _chains(sets, len(rows))
    paths = simulate_paths(*chains, rng.random(chains[2].size)).reshape(count, -1, 1)[:, 1:]
    mean, size, zero = count_marginals(prepared, sets, rows)
    cells = np.broadcast_arrays(np.take_along_axis(mean, paths, 2), size, zero)
    return CountMarginal(*cells).draw(rng)[..., 0]
