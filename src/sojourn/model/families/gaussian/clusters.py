"""Clustering visits whose items may be absent."""

import numpy as np
from numpy.random import Generator
from scipy import special

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN
from sojourn.kernels.smooth import smooth

ROUNDS = 10


def averages(values: FloatArray, present: BoolArray, labels: IntArray, count: int) -> FloatArray:
    """(count, outcomes): the mean of the present values with each label, or 0."""
    cells = (labels[:, None] * values.shape[1] + np.arange(values.shape[1])).ravel()
    sums, sizes = (
        np.bincount(cells, x.ravel(), count * values.shape[1]) for x in (values * present, present)
    )
    return np.asarray(sums / np.maximum(sizes, 1)).reshape(count, -1)


def cluster(
    values: FloatArray, present: BoolArray, known: IntArray, states: int, rng: Generator
) -> IntArray:
    """K-means over the items that are present, seeded by greedy k-means++."""
    values, (visits, size) = values * present, values.shape
    joined = np.hstack([values, present, np.vecdot(values, values)[:, None]])

    def distances(centres: FloatArray) -> FloatArray:
        """(centres, visits)."""
        found = np.hstack([-2 * centres, centres**2, np.ones((len(centres), 1))]) @ joined.T
        return np.asarray(np.maximum(found, 1e-12, out=found))

    pinned = known != UNKNOWN
    centres = averages(values[pinned], present[pinned], known[pinned], states)
    placed = np.isin(np.arange(states), known)
    nearest = distances(centres[placed]).min(axis=0, initial=1e12)
    for state in np.flatnonzero(~placed):
        tries = values[rng.choice(visits, 4 if placed.any() else 1, p=nearest / nearest.sum())]
        closer = np.minimum(distances(tries), nearest)
        best = closer.sum(axis=1).argmin()
        centres[state], nearest, placed[state] = tries[best], closer[best], True
    labels = known
    for _ in range(ROUNDS):
        # A margin settles the ties of whole-number scores alike in any units.
        apart = distances(centres)
        closest = (apart <= apart.min(axis=0) + 1e-9).argmax(axis=0)
        before, labels = labels, np.where(pinned, known, closest)
        if (labels == before).all():
            break
        sums = (labels == np.arange(states)[:, None]) @ joined
        centres = sums[:, :size] / np.maximum(sums[:, size:-1], 1)
    return labels


def merged(white: FloatArray, labels: IntArray, count: int) -> IntArray:
    """Join clusters of values with unit noise, two at a time, until at most `count` are left.

    The cost is the fall in a mixture's likelihood. K-means alone would rather halve a large
    cluster than keep a small one.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    sizes = np.bincount(labels).astype(float)
    centres = averages(white, np.ones(white.shape, bool), labels, len(sizes))
    while len(sizes) > count:
        joint = sizes[:, None] + sizes
        gaps = ((centres[:, None] - centres) ** 2).sum(axis=-1)
        entropy = special.entr(sizes[:, None] / joint) + special.entr(sizes / joint)
        cost = np.outer(sizes, sizes) / joint * gaps / 2 - joint * entropy
        cost[np.tril_indices(len(sizes))] = np.inf
        kept, gone = divmod(int(cost.argmin()), len(sizes))
        centres[kept] += (centres[gone] - centres[kept]) * sizes[gone] / joint[kept, gone]
        sizes[kept] += sizes[gone]
        labels = np.where(labels == gone, kept, labels - (labels > gone))
        sizes, centres = np.delete(sizes, gone), np.delete(centres, gone, axis=0)
    return labels


def tidied(white: FloatArray, labels: IntArray, ends: IntArray) -> IntArray:
    """Let neighbouring visits vote: EM from these labels, on a chain with unit noise."""
    count, visit = labels.max() + 1, np.arange(len(labels))
    weights, initial = np.eye(count)[labels], np.full(count, 1 / count)
    moves = (weights[:-1].T @ weights[1:])[None]
    for _ in range(ROUNDS):
        centres = weights.T @ white / np.maximum(weights.sum(axis=0), 1e-9)[:, None]
        table = white @ centres.T - 0.5 * (centres**2).sum(axis=1)
        matrix = (moves + 0.1) / (moves + 0.1).sum(axis=-1, keepdims=True)
        _, weights, _, moves = smooth(
            table, visit, initial, matrix, 0 * visit, ends, visit, len(visit)
        )
    return np.asarray(weights.argmax(axis=1))
