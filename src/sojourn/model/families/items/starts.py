"""Rough groupings of rows from which to start fitting items."""

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray

# The share of each row that is lent to the other groups, so that no start rules anything out.
BLUR = 0.2


def starting_counts(
    answers: IntArray,
    possible: BoolArray,
    time: IntArray | None,
    states: int,
    rng: Generator,
    attempt: int,
) -> FloatArray:
    """(items, states, categories) counts of (rows, items) `answers`, grouped into states.

    Groups are bands along the main axis of variation, or clusters around random rows. If `time`
    is given they are put in its order.
    """
    shown = answers[:, :, None] == np.arange(possible.shape[1])
    features = _standardised(answers)
    if attempt % 2:
        group = _clusters(features + 0.3 * rng.standard_normal(features.shape), states, rng)
    else:
        group = _bands(features, states, rng, attempt)
    member = np.eye(states)[group]
    if time is not None:
        member = member[:, np.argsort(time @ member / np.maximum(member.sum(axis=0), 1))]
    counts = np.tensordot((1 - BLUR) * member + BLUR / states, shown, (0, 0)).swapaxes(0, 1)
    if attempt and len(possible) < 4:  # a row of few items says little about its state
        counts = counts * rng.gamma(2.0, 0.5, counts.shape)
    return counts


def _standardised(answers: IntArray) -> FloatArray:
    seen = answers >= 0
    count = np.maximum(seen.sum(axis=0), 1)
    centred = seen * (answers - (answers * seen).sum(axis=0) / count)
    return np.asarray(centred / np.sqrt((centred**2).sum(axis=0) / count + 1e-12))


def _bands(features: FloatArray, states: int, rng: Generator, attempt: int) -> IntArray:
    axis = np.linalg.eigh(features.T @ features)[1][:, -1]
    rank = np.argsort(np.argsort(features @ axis * np.copysign(1, axis.sum()), kind="stable"))
    edges = np.sort(rng.random(states - 1)) if attempt else np.arange(1, states) / states
    return np.searchsorted(edges, (rank + 0.5) / len(rank))


def _clusters(features: FloatArray, states: int, rng: Generator) -> IntArray:
    """A few rounds of k-means."""
    centres = features[rng.integers(len(features), size=states)]
    for _ in range(8):
        group = (features @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        member = np.eye(states)[group]
        centres = member.T @ features / np.maximum(member.sum(axis=0), 1)[:, None]
    return np.asarray(group)
