"""What every chain in discrete time shares."""

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.wording import Option


def require_grid(data: Cohort) -> None:
    """Refuse irregular times, which a discrete-time model would misread as equal steps."""
    if data.clock.step is None:
        raise DataError(
            "The times in `{column}` are irregular. Put them on a grid with {--step}, or use "
            "{continuous}.",
            code="irregular-times",
            column=data.clock.name,
            continuous=Option("continuous", python="ContinuousTime"),
        )


def starting_matrix(allowed: BoolArray, rng: Generator, attempt: int) -> FloatArray:
    """A sticky matrix for attempt 0, and more or less so for later ones."""
    leaving = rng.random() ** 2 if attempt else 0.2
    spread = allowed / allowed.sum(axis=1, keepdims=True)
    return np.asarray((1 - leaving) * np.eye(len(allowed)) + leaving * spread)


def geometric_survivor(transition: FloatArray, steps: int) -> FloatArray:
    """Probability that a visit to each state lasts more than 1..steps periods."""
    return np.diagonal(transition, axis1=-2, axis2=-1)[..., None] ** np.arange(1, steps + 1)


def geometric_stay(transition: FloatArray) -> FloatArray:
    """The mean length of a visit to each state."""
    with np.errstate(divide="ignore"):
        return 1 / (1 - np.diagonal(transition, axis1=-2, axis2=-1))
