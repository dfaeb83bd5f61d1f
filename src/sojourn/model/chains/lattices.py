"""Chains whose states are points of a lattice, so that the kernels sum out a continuous process."""

import numpy as np
from scipy import special

from sojourn.arrays import FloatArray

PHASES = 12
ANGLES = 2 * np.pi * np.arange(PHASES) / PHASES


def ring(variance: float) -> FloatArray:
    """The moves of a phase that slips by this variance a step, in squared radians."""
    side, stay = variance / ANGLES[1] ** 2 / 2, np.eye(PHASES)
    moves = np.roll(stay, 1, axis=0) + np.roll(stay, -1, axis=0)
    return np.asarray((1 - 2 * side) * stay + side * moves)


def waves(angles: FloatArray, strength: FloatArray | float) -> FloatArray:
    """(..., phases): a cycle's factor on the rate, which averages 1, at each slip from `angles`."""
    cosines = np.cos(angles)[..., None] * np.cos(ANGLES) - np.sin(angles)[..., None] * np.sin(
        ANGLES
    )
    return np.asarray(np.exp(strength * cosines) / special.i0(strength))


def ladder(rungs: FloatArray, variance: float, jump: float, reach: float) -> FloatArray:
    """The moves of a random walk on even `rungs`, which may also `jump` with an sd of `reach`."""
    side = variance / (rungs[1] - rungs[0]) ** 2 / 2
    walk = side * (np.eye(len(rungs), k=1) + np.eye(len(rungs), k=-1))
    walk += np.diag(1 - walk.sum(axis=1))
    jumps = special.softmax(-(((rungs[:, None] - rungs) / reach) ** 2) / 2, axis=1)
    return np.asarray((1 - jump) * walk + jump * jumps)
