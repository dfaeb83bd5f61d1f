"""Priors on the states' rates. Only sampling uses them."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sojourn.arrays import FloatArray
from sojourn.errors import ModelError


def prior_sd(usual: ArrayLike, highest: ArrayLike, lull: ArrayLike) -> FloatArray:
    """The default sd of a log rate: 1, or what puts the data's extremes within two sd.

    Those are the highest rate seen, and half an event in the longest run of zeros.
    """
    reach = np.maximum(np.divide(highest, usual), 2 * np.multiply(usual, lull))
    return np.asarray(np.log(np.maximum(reach, math.exp(2))) / 2)


@dataclass(frozen=True)
class LogNormalRates:
    """The rates are the order statistics of independent log-normal draws.

    Attributes:
        precision: Of each log rate. By default the prior follows the data's scale: it is centred
            on the overall rate, and wide enough to reach the highest count.
        lower: The least rate allowed.
        upper: The greatest rate allowed.
        median: The prior's centre. It is 1, as in the paper, where only `precision` is given.
        remission: Whether the default width also reaches down to a long run of zeros.
    """

    precision: float | None = None
    lower: float = 0.0
    upper: float = math.inf
    median: float | None = None
    remission: bool = True

    def __post_init__(self) -> None:
        if not 0 <= self.lower < self.upper:
            raise ModelError(
                "`lower` and `upper` bound the rate, not its logarithm, so they need "
                f"0 <= lower < upper, not {self.lower} and {self.upper}."
            )
        for name in ("precision", "median"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise ModelError(f"`{name}` must be a positive number, not {value}.")

    def scaled(self, usual: float, highest: float, lull: float) -> Self:
        """The prior with its defaults filled in from the overall rate and the highest one seen.

        `lull` is the exposure of the longest run of zeros.
        """
        if self.precision is not None:
            return replace(self, median=self.median or 1.0)
        spread = float(prior_sd(usual, highest, lull if self.remission else 0.0))
        return replace(self, precision=spread**-2, median=self.median or usual)


@dataclass(frozen=True)
class GammaRates:
    """Each rate is Gamma(shape, beta), with shape ~ Exponential(1) and beta ~ Gamma(0.1, 1)."""
