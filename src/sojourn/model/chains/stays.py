"""Stays that last one period plus a negative binomial number more.

`odds` is one over that number's mean. With a `size` of 1 it is the odds of leaving in any period.
"""

import numpy as np
from scipy import special

from sojourn.arrays import FloatArray

TINY = 1e-250


def ageing(odds: FloatArray, size: FloatArray, memory: int) -> FloatArray:
    """(..., memory): the odds of leaving after 1..memory periods, as a multiple of `odds`."""
    odds, size = np.clip(odds, 1e-60, 1e60)[..., None], size[..., None]
    extra, going_on = np.arange(memory), 1 / (1 + odds * size)
    ratio = (size + extra) / (extra + 1) * going_on  # of each mass to the one before
    mass = np.exp(np.cumsum(np.log(ratio), axis=-1) - size * np.log1p(1 / (odds * size))) / ratio
    beyond = special.betainc(extra + 1, size, going_on)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Where the masses underflow, they fall about geometrically.
        far = np.maximum(1 / ratio - 1, TINY)
        return np.where(beyond > TINY, np.maximum(mass / beyond, TINY), far) / odds


def spent(leaving: FloatArray) -> FloatArray:
    """The mean periods that a stay spends at each age, given the odds of leaving at each.

    The last age stands for all later ones. A state that is never left has infinitely many there.
    """
    periods = np.cumprod(1 / (1 + leaving), axis=-1) * (1 + leaving)
    with np.errstate(divide="ignore"):
        periods[..., -1] *= 1 + 1 / leaving[..., -1]
    return np.asarray(periods)


def ages(odds: FloatArray, size: FloatArray, memory: int) -> FloatArray:
    """(..., memory): how long a stay has lasted so far, when it is met at an arbitrary time."""
    periods = spent(np.maximum(odds[..., None] * ageing(odds, size, memory), TINY))
    # The age of a stay that never ends does not matter.
    periods = np.where(odds[..., None] > 0, periods, np.arange(memory) == memory - 1)
    return np.asarray(periods / periods.sum(axis=-1, keepdims=True))
