"""A particle filter for one record.

A particle is a set of parameters with a path of any drift. Its states are summed over exactly, its
drift walks on at random, and each count reweighs it. Started from a posterior's draws, the filter
updates them with newer rows. Started from one set, it gives the likelihood with the drift
integrated out. The first needs counts under a plain Markov chain, which take many sets at once.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy import special

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.estimate import Estimate
from sojourn.model.families.counts.mass import CountMarginal
from sojourn.model.families.marginals import Mixture
from sojourn.model.latents.drift import FRESH, Drift
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import checkpoint
from sojourn.parameters import Params, picked, systematic

# Enough to hold a period's log score to about 0.03.
PARTICLES = 400
# A predictive distribution is kept as this many equal components, which place its 5% tails.
COMPONENTS = 80
# The state at the end of the fitted rows is filtered from this far back. Older rows have already
# had their say in the draws.
MEMORY = 400
# Rows filtered at once, which bounds the memory used.
BLOCK = 128
# A likelihood comes from independent filters, whose spread is its Monte Carlo error.
FILTERS, FILTER_PARTICLES = 8, 1000

# For some rows: (rows, states, sets) log-densities, and (rows, states, states, sets), the matrices
# that lead on from each row. With the sets last, each step is a few operations on long rows.
Batch: TypeAlias = tuple[FloatArray, FloatArray]


class Block(NamedTuple):
    """Some rows' results, with axes (sets, rows) and then states, and the states after them."""

    rows: IntArray
    log_predictive: FloatArray
    predicted: FloatArray
    next_states: FloatArray


class Updated(NamedTuple):
    """Each newer row's log mass and distribution given the past, and the draws after them all."""

    log_score: FloatArray
    predicted: Mixture
    estimate: Estimate


def can_filter(model: Model, data: Cohort) -> bool:
    """Whether these are one patient's counts under a plain Markov chain."""
    return "gibbs" in model.offers and data.patients == 1


def update(estimate: Estimate, data: Cohort, fitted: int, seed: int) -> Updated:
    """Go through one patient's `data`, of which the estimate has seen the first `fitted` rows."""
    sets, weights = estimate.sets()
    sets = picked(sets, systematic(weights, PARTICLES))
    if estimate.uncertainty == "posterior":
        sets = estimate.model.emission.capped(sets)
    drift = estimate.model.random_drift
    particles = _Particles(Prepared(estimate.model, data), sets, np.random.default_rng(seed))
    known = min(fitted, drift.periods) if drift else fitted
    for rows in in_blocks(np.arange(max(known - MEMORY * (estimate.model.states > 1), 0), known)):
        particles.states = forward_each(particles.prepared, sets, particles.states, rows)[-1]
    scores, mixtures = [], []
    for block, log_weights, log_score in particles.run(np.arange(known, len(data))):
        joint = np.exp(log_weights)[..., None] * block.predicted
        marginal = count_marginals(particles.prepared, particles.sets, block.rows)
        parts = CountMarginal(*map(_by_row, np.broadcast_arrays(*marginal)))
        mixtures.append(condensed(Mixture(_by_row(joint), parts), COMPONENTS))
        scores.append(log_score)
    updated = replace(
        estimate,
        draws={name: value[None] for name, value in particles.sets.items()},
        weights=np.exp(particles.log_weights)[None],
    )
    predicted = end_to_end(mixtures, fitted - known)
    return Updated(np.concatenate(scores)[fitted - known :], predicted, updated)


def log_likelihood(prepared: Prepared, params: Params) -> tuple[FloatArray, FloatArray]:
    """Each patient's, with a drift of their own integrated out, and its Monte Carlo error."""
    sets = {name: np.repeat(value[None], FILTER_PARTICLES, 0) for name, value in params.items()}
    sets["drift"] = sets["drift"][:, :0]
    data, runs = prepared.data, np.zeros((prepared.data.patients, FILTERS))
    for patient, run in np.ndindex(runs.shape):
        particles = _Particles(prepared, sets, np.random.default_rng(run), alike=True)
        rows = np.flatnonzero(data.patient == patient)
        runs[patient, run] = sum(log_score.sum() for _, _, log_score in particles.run(rows))
    with np.errstate(invalid="ignore"):
        error = np.nan_to_num(runs.std(axis=1, ddof=1)) / np.sqrt(FILTERS)
    return special.logsumexp(runs, axis=1) - np.log(FILTERS), error


def log_likelihoods(prepared: Prepared, sets: Params) -> FloatArray:
    """One patient's log-likelihood under each of a stack of parameters, drift paths included."""
    states, total = sets["initial"], np.zeros(len(sets["initial"]))
    for rows in in_blocks(np.arange(len(prepared.data))):
        _, log_predictive, _, states = forward_each(prepared, sets, states, rows)
        total += log_predictive.sum(axis=1)
    return total


class _Particles:
    """Weighted sets of parameters, each with its probabilities of the next row's state."""

    def __init__(
        self, prepared: Prepared, sets: Params, rng: Generator, alike: bool = False
    ) -> None:
        self.prepared, self.sets, self.rng, self.alike = prepared, sets, rng, alike
        self.states = sets.get("initial", np.empty(0))
        if alike:
            self.states = np.tile(prepared.chain(_first(sets)).initial, (len(sets["drift"]), 1))
        self.log_weights = np.full(len(self.states), -np.log(len(self.states)))

    def run(self, rows: IntArray) -> Iterator[tuple[Block, FloatArray, FloatArray]]:
        """Block by block: the log weights before each row, and its log mass given the past."""
        drift, nodes = self.prepared.model.random_drift, _nodes(self.prepared)
        for same_node in np.split(rows, np.flatnonzero(np.diff(nodes[rows])) + 1):
            while drift and self.sets["drift"].shape[1] <= nodes[same_node[0]]:
                self._walk(drift)
            for part in in_blocks(same_node):
                block = forward_each(self.prepared, self.sets, self.states, part, self.alike)
                running = np.vstack([self.log_weights, block.log_predictive.T])
                for row in range(len(part)):
                    running[row + 1] += running[row]
                peak = running.max(axis=1, keepdims=True)
                if peak[-1] == -np.inf:  # no particle allows these rows, so none is favoured
                    running = running[:1] + np.zeros_like(running)
                    log_score = np.full(len(part), -np.inf)
                else:
                    totals = peak + np.log(np.exp(running - peak).sum(axis=1, keepdims=True))
                    running, log_score = running - totals, totals[1:, 0] - totals[:-1, 0]
                self.states, self.log_weights = block.next_states, running[-1]
                yield block, running[:-1].T, log_score

    def _walk(self, drift: Drift) -> None:
        """Add a node to each path, after resampling if the effective size is under a half."""
        weights, count = np.exp(self.log_weights), len(self.log_weights)
        if count * (weights @ weights) > 2:
            kept = systematic(weights, count, self.rng.random())
            self.sets, self.states = picked(self.sets, kept), self.states[kept]
            self.log_weights = np.full(count, -np.log(count))
        level = self.rng.normal(*drift.next_node(self.sets))
        self.sets = self.sets | {"drift": np.vstack([self.sets["drift"].T, level]).T}


def forward_each(
    prepared: Prepared, sets: Params, start: FloatArray, rows: IntArray, alike: bool = False
) -> Block:
    """The forward algorithm for each set, from its own probabilities `start` of the first row.

    Sets that are `alike` differ in their drift alone.
    """
    checkpoint()
    table, matrices = (_one_set if alike else _each_set)(prepared, sets, rows)
    table, mass = np.ascontiguousarray(table), np.ascontiguousarray(start.T)
    if len(mass) == 1:
        return Block(
            rows, np.fmax(table[:, 0].T, -np.inf), np.ones(table.shape).transpose(2, 0, 1), start
        )
    predicted, log_predictive = np.empty(table.shape), np.empty((len(rows), len(start)))
    with np.errstate(divide="ignore"):
        for row, matrix in enumerate(matrices):
            predicted[row], logs = mass, table[row] + np.log(mass)
            peak = np.fmax(logs.max(axis=0), -1e300)
            joint = np.exp(logs - peak)
            total = joint.sum(axis=0)
            log_predictive[row] = peak + np.log(total)
            mass = np.einsum("is,ijs->js", joint / np.fmax(total, 1.0), matrix)
    return Block(rows, np.fmax(log_predictive.T, -np.inf), predicted.transpose(2, 0, 1), mass.T)


def _nodes(prepared: Prepared) -> IntArray:
    drift = prepared.model.random_drift
    return prepared.designs[drift].node if drift else np.zeros(len(prepared.data), np.int64)


def _first(sets: Params) -> Params:
    return {name: value[0, ...] for name, value in sets.items()}


def _one_set(prepared: Prepared, sets: Params, rows: IntArray) -> Batch:
    """For any model, where the sets differ in their drift alone."""
    count, levels = len(sets["drift"]), sets["drift"][:, _nodes(prepared)[rows]]
    params = _first(sets) | {FRESH: levels.ravel()}
    copies = prepared.shifted(params, np.tile(rows, count), rows)
    _, matrices, moves = prepared.chain(params)
    table = copies.inner_table(copies.log_density(params)).reshape(count, len(rows), -1)
    onward = matrices[moves.take(rows + 1, mode="clip"), ..., None]
    return table.transpose(1, 2, 0), onward


def _log_means(prepared: Prepared, sets: Params, rows: IntArray) -> FloatArray:
    emission, lines = prepared.model.counts, prepared.rows.lines[prepared.codes[rows]]
    log_means = emission.log_means(emission.pack(sets), lines)
    if prepared.model.random_drift:
        # A blank tail lies past the last node.
        log_means += np.take(sets["drift"], _nodes(prepared)[rows], axis=1, mode="clip")[..., None]
    return log_means


def count_marginals(prepared: Prepared, sets: Params, rows: IntArray) -> CountMarginal:
    """Arrays that broadcast to (sets, rows, states)."""
    size, zero = (
        np.reshape(sets.get(name, absent), (-1, 1, 1))
        for name, absent in (("size", np.inf), ("zero", 0.0))
    )
    return CountMarginal(np.exp(_log_means(prepared, sets, rows)), size, zero)


def count_tables(prepared: Prepared, sets: Params, rows: IntArray) -> tuple[FloatArray, IntArray]:
    """(sets, lines, states) log masses, and each row's line. Rows that are alike share one."""
    key = prepared.codes[rows] + len(prepared.rows.lines) * _nodes(prepared)[rows]
    _, chosen, codes = np.unique(key, return_index=True, return_inverse=True)
    used, log_means = prepared.codes[rows[chosen]], _log_means(prepared, sets, rows[chosen])
    table = prepared.model.counts.log_masses(sets, prepared.rows.lines[used], log_means)
    return table if prepared.pins is None else table + prepared.pins[used], codes


def _each_set(prepared: Prepared, sets: Params, rows: IntArray) -> Batch:
    """For counts under a plain Markov chain."""
    table, codes = count_tables(prepared, sets, rows)
    matrices = np.ascontiguousarray(sets["transition"].transpose(1, 2, 0))
    onward = np.broadcast_to(matrices, (len(rows), *matrices.shape))
    return table.transpose(1, 2, 0)[codes], onward


def condensed(mixture: Mixture, count: int) -> Mixture:
    """Nearly the same mixtures in `count` equal components, taken evenly in order of mean."""
    order = np.argsort(mixture.parts.moments()[0], axis=1)
    weights = np.take_along_axis(mixture.weights, order, 1)
    picks = np.array([row[systematic(own, count)] for row, own in zip(order, weights, strict=True)])
    parts = (np.take_along_axis(field, picks, 1) for field in mixture.parts)
    return Mixture(np.full(picks.shape, 1 / count), type(mixture.parts)(*parts))


def end_to_end(mixtures: list[Mixture], skipped: int = 0) -> Mixture:
    """The rows of `condensed` mixtures of counts, but for the first few."""
    fields = zip(*(mixture.parts for mixture in mixtures), strict=True)
    parts = CountMarginal(*(np.concatenate(field)[skipped:] for field in fields))
    return Mixture(np.broadcast_to(1 / COMPONENTS, parts.mean.shape), parts)


def in_blocks(rows: IntArray) -> list[IntArray]:
    """Runs of so few rows that their work needs little memory."""
    return [rows[start:end] for start, end in pairwise([*range(0, len(rows), BLOCK), len(rows)])]


def _by_row(values: FloatArray) -> FloatArray:
    """(sets, rows, states) as (rows, components)."""
    return values.swapaxes(0, 1).reshape(values.shape[1], -1)
