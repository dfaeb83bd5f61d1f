"""The time that a chain with constant rates spends in each state."""

import numpy as np
from scipy.sparse.csgraph import floyd_warshall

from sojourn.arrays import FloatArray

# With rates times the step under a half, this many terms of the series leave an error of 1e-13.
TERMS = 12


def stay_integrals(
    rates: FloatArray, lengths: FloatArray, continuous: bool
) -> tuple[FloatArray, FloatArray]:
    """For each generator and length: the transition matrix, and its integral or sum up to then."""
    identity = np.broadcast_to(np.eye(rates.shape[-1]), rates.shape)
    if not continuous:
        # The corner of a power of [[P, I], [0, I]] is the sum of P's lower powers.
        powers = np.block([[rates + identity, identity], [0 * identity, identity]])
        for length in np.unique(lengths[lengths != 1]):
            powers[lengths == length] = np.linalg.matrix_power(
                powers[lengths == length], int(length)
            )
        step, stay = np.split(powers[:, : rates.shape[-1]], 2, axis=2)
        return step, stay
    fastest = np.abs(rates).max(axis=(1, 2), initial=0) * lengths
    halvings = np.ceil(np.log2(np.maximum(4 * fastest, 1)))
    short = (lengths / 2**halvings)[:, None, None]
    scaled, stay = rates * short, identity
    for term in range(TERMS, 1, -1):
        stay = identity + scaled @ stay / term
    step, stay = identity + scaled @ stay, stay * short
    for doubling in range(int(halvings.max(initial=0))):
        own = np.flatnonzero(halvings > doubling)
        stay[own] += step[own] @ stay[own]
        squared = step[own] @ step[own]
        step[own] = squared / squared.sum(axis=2, keepdims=True)  # or rounding would double too
    return step, stay


def lasting_time(rates: FloatArray, now: FloatArray) -> FloatArray:
    """(groups, from, states): all the time to come, infinite in states that are kept for good."""
    moves = rates * (1 - np.eye(rates.shape[-1]))
    leads = np.isfinite(floyd_warshall(np.sign(moves.max(axis=0)), unweighted=True))
    passing = (leads & ~leads.T).any(axis=1)
    # Summing the rates anew keeps a small chance of leaving that 1 - P would round away.
    leaving = np.maximum(moves[:, passing].sum(axis=2, keepdims=True), np.finfo(float).tiny)
    system = leaving * (1 + 1e-14) * np.eye(passing.sum()) - moves[:, passing][..., passing]
    spent = np.where((now > 0) @ leads, np.inf, 0.0)
    spent[..., passing] = np.linalg.solve(system.mT, now[..., passing].mT).mT
    return spent
