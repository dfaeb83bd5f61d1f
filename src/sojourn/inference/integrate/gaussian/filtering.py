"""A forward pass that learns the effects as it goes, from the past alone.

Given the rows so far, the effects and the state have a mixture distribution with a component for
each path. The pass keeps a few for each state, and merges the rest into their nearest by moments.
It is exact until it first merges, and draws no random numbers.
"""

import math
from typing import NamedTuple

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.inference.integrate.gaussian.mixing import Pool, make_pool, observe, reduce_into
from sojourn.inference.integrate.gaussian.records import Records
from sojourn.kernels.compile import allocating, compiled, internal
from sojourn.kernels.dense import ONE, ZERO, add, clear

LAST, PREDICTED, FILTERED = 0, 1, 2
# A component this far below the best, in logs, is dropped.
HOPELESS = 25.0


class Track(NamedTuple):
    """The chain and the rows that it runs along."""

    initial: FloatArray
    matrices: FloatArray
    moves: IntArray
    predicting: FloatArray  # the matrices and moves as they stood before each row was seen
    predicting_moves: IntArray
    ends: IntArray
    owners: IntArray
    covers: BoolArray  # whether one state can move wherever another can
    visit: IntArray  # each row's, or -1
    possible: FloatArray  # 0 for each inner state that a row rules out


class Components(NamedTuple):
    """Mixture components, each row's together. Each one's `inner` sums to its weight."""

    row: IntArray
    inner: FloatArray
    mean: FloatArray
    covariance: FloatArray  # of all effects at last rows, or else (terms, terms, outcomes)


@internal
def _normalise(pool: Pool, count: int) -> float:
    """Move each component's mass to its log weight, and return the log of the total."""
    top, total = -math.inf, 0.0
    for slot in range(count):
        mass = 0.0
        for value in pool.inner[slot]:
            mass += value
        for state in range(pool.inner.shape[1] if mass else 0):
            pool.inner[slot, state] /= mass
        pool.log_weight[slot] += math.log(mass)
        top = max(top, pool.log_weight[slot])
    if top == -math.inf:
        return top
    for slot in range(count):
        total += math.exp(pool.log_weight[slot] - top)
    for slot in range(count):
        pool.log_weight[slot] -= top + math.log(total)
    return top + math.log(total)


@internal
def _advance(before: FloatArray, matrix: FloatArray, after: FloatArray) -> None:
    for slot in range(len(before)):
        clear(after[slot])
        for source, mass in enumerate(before[slot]):
            if mass:
                add(after[slot], mass, matrix[source])


@internal
def _record(pool: Pool, count: int, row: int, whole: bool, out: Components, used: int) -> int:
    _, groups, width = pool.mean.shape
    terms = out.covariance.shape[1]
    size = width // terms
    for slot in range(count):
        weight = math.exp(pool.log_weight[slot])
        if weight < 1e-9:
            continue
        out.row[used] = row
        clear(out.inner[used])
        clear(out.mean[used])
        clear(out.covariance[used])
        add(out.inner[used], weight, pool.inner[slot])
        for group in range(groups):
            add(out.mean[used, group], 1.0, pool.mean[slot, group])
            own = pool.covariance[slot, group]
            for place in range(width):
                if whole:
                    add(out.covariance[used, group, place], 1.0, own[place])
                    continue
                q, item = divmod(place, size)
                for r in range(terms):
                    out.covariance[used, q, r, group * size + item] = own[place, r * size + item]
        used += 1
    return used


class Pools(NamedTuple):
    """Working space for one visit."""

    children: Pool
    scores: FloatArray  # (parents, states): log joint weights
    work: FloatArray
    spare: FloatArray
    items: IntArray


@internal
def _branch(
    records: Records, track: Track, visit: int, pool: Pool, count: int, after: Pool, room: Pools
) -> int:
    """Fill `after` with the mixture given this visit too, and count its components."""
    states, scores, children = len(records.gates), room.scores, room.children
    top, leader, kept = -math.inf, 0, ZERO
    for state in range(states):
        likeliest = -math.inf
        for slot in range(count):
            mass = 0.0
            for inner, owner in enumerate(track.owners):
                mass += pool.inner[slot, inner] * (owner == state)
            scores[slot, state] = pool.log_weight[slot] + math.log(mass)
            likeliest = max(likeliest, scores[slot, state])
        for slot in range(count):
            if scores[slot, state] > likeliest - HOPELESS:
                scores[slot, state] += observe(
                    records,
                    visit,
                    state,
                    pool,
                    slot,
                    children,
                    -ONE,
                    room.work,
                    room.spare,
                    room.items,
                )
            else:
                scores[slot, state] = -math.inf
            if scores[slot, state] > top:
                top, leader = scores[slot, state], state
    for state in range(states):
        best, born = -math.inf, ZERO
        for slot in range(count):
            best = max(best, scores[slot, state])
        # A state's best is kept however unlikely if it leads where the likeliest state cannot.
        least = top - HOPELESS if track.covers[leader, state] else min(best, top - HOPELESS)
        for slot in range(count if best > -math.inf else 0):
            if scores[slot, state] < least:
                continue
            observe(
                records, visit, state, pool, slot, children, born, room.work, room.spare, room.items
            )
            children.log_weight[born], mass = scores[slot, state], 0.0
            for inner, owner in enumerate(track.owners):
                children.inner[born, inner] = pool.inner[slot, inner] * (owner == state)
                mass += children.inner[born, inner]
            for inner in range(len(track.owners)):
                children.inner[born, inner] /= mass
            born += 1
        if born:
            kept = reduce_into(children, born, top, after, kept, len(scores) // states)
    return kept


@allocating
def _make_components(records: Records, track: Track, slots: int, kind: int) -> Components:
    (patients, groups, width), terms = records.prior_mean.shape, records.terms.shape[1]
    most = slots * (patients if kind == LAST else len(track.moves))
    outcomes = records.values.shape[1]
    shape = (most, groups, width, width) if kind == LAST else (most, terms, terms, outcomes)
    inner, mean = np.empty((most, len(track.owners))), np.empty((most, groups, width))
    return Components(np.empty(most, np.int64), inner, mean, np.empty(shape))


@compiled
def run_filter(
    records: Records, track: Track, per_state: int, kind: int
) -> tuple[FloatArray, Components, int]:
    """Each patient's log-likelihood less the visits' constants, and how many components follow."""
    (patients, groups, width), inner = records.prior_mean.shape, len(track.owners)
    states, size = len(records.gates), records.precision.shape[2]
    slots = states * per_state
    pool, after = make_pool(slots, inner, groups, width), make_pool(slots, inner, groups, width)
    work, spare = np.empty((size + width, size + width + 1)), np.empty(size + width)
    children, items = make_pool(slots, inner, groups, width), np.empty(size, np.int64)
    room, past = (
        Pools(children, np.empty((slots, states)), work, spare, items),
        np.empty((slots, inner)),
    )
    out, used, total = _make_components(records, track, slots, kind), ZERO, np.zeros(patients)
    for patient, end in enumerate(track.ends):
        start, count = track.ends[patient - 1] if patient else 0, ONE
        pool.log_weight[0] = 0.0
        clear(pool.inner[0])
        add(pool.inner[0], 1.0, track.initial)
        clear(pool.covariance[0])
        for group in range(groups):
            for place in range(width):
                pool.mean[0, group, place] = records.prior_mean[patient, group, place]
                pool.covariance[0, group, place, place] = records.prior_variance[group, place]
        for row in range(start, end):
            for slot in range(count):
                for state in range(inner):
                    past[slot, state] = pool.inner[slot, state]
            moving = past[: count if row > start else 0]
            if kind == PREDICTED:
                _advance(moving, track.predicting[track.predicting_moves[row]], pool.inner)
                used = _record(pool, count, row, kind == LAST, out, used)
            _advance(moving, track.matrices[track.moves[row]], pool.inner)
            for slot in range(count):
                for state in range(inner):
                    pool.inner[slot, state] *= track.possible[row, state]
            if track.visit[row] >= 0:
                count = _branch(records, track, track.visit[row], pool, count, after, room)
                pool, after = after, pool
            total[patient] += _normalise(pool, count)
            if kind == FILTERED or (kind == LAST and row == end - 1):
                used = _record(pool, count, row, kind == LAST, out, used)
    return total, out, used
