"""Undoing label switching, by which rows each state holds.

Sorting by level would not do: two states of equal level can differ in which outcomes are high.
"""

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.lazy import IMPORTING
from sojourn.model.model import Model


def matched(model: Model, reference: FloatArray, other: FloatArray) -> tuple[IntArray, FloatArray]:
    """For each state of the `reference`, the `other` one with the same rows, and their overlap.

    Both are (rows, states) memberships or probabilities. The overlap is Jaccard's.
    """
    with IMPORTING:
        from scipy.optimize import linear_sum_assignment

    both, order = reference.T @ other, np.arange(model.states)
    either = both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both
    overlap, living = both / np.maximum(either, 1), model.living
    overlap[order[living:], order[living:]] = 1.0  # deaths are on record, though not as visits
    if not model.labels_fixed:
        # States that hold no rows keep their places.
        gains = overlap[:living, :living] + 1e-9 * np.eye(living)
        order[:living] = linear_sum_assignment(gains, maximize=True)[1]
    return order, overlap[np.arange(model.states), order]
