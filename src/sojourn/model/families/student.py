"""Student's t: heavy-tailed measurements, among which a wild value makes no state of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from sojourn.arrays import FloatArray
from sojourn.model.constraints import above
from sojourn.model.families.family import FIELDS, OPTION_FIELDS, Derivatives, Family, FamilyOptions
from sojourn.model.parameter import Parameter
from sojourn.model.priors import Normal
from sojourn.parameters import Params, numbered
from sojourn.registry import register


class T(NamedTuple):
    """A t distribution in each cell."""

    mean: FloatArray
    scale: FloatArray
    df: FloatArray

    @property
    def discrete(self) -> bool:
        return False

    def moments(self) -> tuple[FloatArray, FloatArray]:
        return self.mean, self.scale**2 * self.df / (self.df - 2)

    def cdf(self, value: FloatArray) -> FloatArray:
        return np.asarray(special.stdtr(self.df, (value - self.mean) / self.scale))

    def log_density(self, value: FloatArray) -> FloatArray:
        constant = special.betaln(self.df / 2, 0.5) + np.log(self.scale * np.sqrt(self.df))
        tail = np.log1p(((value - self.mean) / self.scale) ** 2 / self.df)
        return np.asarray(-constant - (self.df + 1) / 2 * tail)

    def draw(self, rng: Generator) -> FloatArray:
        return self.mean + self.scale * rng.standard_t(self.df)


class StudentFamily(Family):
    """Parameters `mean` and `scale` for each state, and `df`, above 2 for a finite variance."""

    def auxiliary(self) -> Sequence[Parameter]:
        states, least = {"state": numbered(self.states)}, float(np.sqrt(self.scales.floor[0]))
        scale = Parameter("scale", {**states}, above(least), Normal(np.log(1 / 2), 1.0), self.units)
        tails, words = Normal(np.log(6), 1.5), "log-normal above 2, with median 8"
        df = Parameter("df", {}, above(2), tails)
        return scale, replace(df, penalty=tails, statement=words) if self.priors else df

    def guess(self, sd: float) -> dict[str, float]:
        return {"scale": 1.01 * sd, "df": 8.0}  # `sd` may lie on the floor

    def distribution(self, mean: FloatArray, params: Params) -> T:
        return T(mean, params["scale"], params["df"])

    def derivatives(self, distribution: T, value: FloatArray) -> Derivatives:
        mean, scale, df = distribution
        z = (value - mean) / scale
        weight, free = (df + 1) / (df + z**2), 1 - np.sqrt(self.scales.floor) * self.units / scale
        gap = special.digamma((df + 1) / 2) - special.digamma(df / 2) - np.log1p(z**2 / df)
        by_df = (df - 2) * (gap + (weight * z**2 - 1) / df) / 2
        return {
            "mean": (weight * z / scale, weight / scale**2),
            "scale": (free * (weight * z**2 - 1), free**2 * 2 * df / (df + 3)),
            "df": (by_df, by_df**2),
        }


@dataclass(frozen=True, kw_only=True)
class StudentT(FamilyOptions):
    """Measurements with heavy tails: a `mean` and a `scale` for each state, and one `df`."""

    family = StudentFamily


register("student t", StudentT, OPTION_FIELDS)
register("student t emission", StudentFamily, FIELDS)
