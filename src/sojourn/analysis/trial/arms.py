"""Who was randomised to what, and the contrasts between arms."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from sojourn.arrays import FloatArray, IntArray

ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class Arms:
    """The arms' `names`, control first, each patient's `arm`, and indicators of their `strata`."""

    names: tuple[str, ...]
    arm: IntArray
    strata: FloatArray

    @classmethod
    def balanced(cls, patients: int) -> Self:
        """Two arms of so many patients each, without strata."""
        return cls(("control", "treated"), np.repeat([0, 1], patients), np.empty((2 * patients, 0)))

    @property
    def active(self) -> range:
        """The arms that are compared with the control."""
        return range(1, len(self.names))

    def design(self, baseline: FloatArray) -> FloatArray:
        """An indicator of each arm, then the centred baseline and strata.

        A missing baseline takes the mean, which randomisation makes harmless.
        """
        known = ~np.isnan(baseline)
        centred = np.where(known, baseline - baseline[known].mean(), 0.0)
        # One that never varies adjusts nothing, and would make the design singular.
        scaled = [centred / centred.std()] if np.ptp(baseline[known]) else []
        indicators = np.eye(len(self.names))[self.arm]
        return np.column_stack([indicators, *scaled, self.strata - self.strata.mean(axis=0)])

    def totals(self, values: Any) -> FloatArray:
        """Each arm's sum of a value of its patients."""
        return np.asarray(np.bincount(self.arm, values, len(self.names)), dtype=float)


class Contrast(NamedTuple):
    """An estimate, its 95% interval, and the two-sided p-value of no difference."""

    estimate: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    p_value: float = np.nan

    @classmethod
    def wald(cls, estimate: float, variance: float, df: float = np.inf) -> Self:
        """From Student's t. With no variance there is no interval."""
        if not variance > 0 or df < 1:
            return cls(estimate)
        error = np.sqrt(variance)
        reach = special.stdtrit(df, 1 - ALPHA / 2) * error
        p_value = 2 * special.stdtr(df, -abs(estimate) / error)
        return cls(float(estimate), estimate - reach, estimate + reach, float(p_value))

    @classmethod
    def lopsided(cls, estimate: float, variance: float, df: float, more: float) -> Self:
        """The same with `more` variance on one side: above if that is positive, or else below."""
        below, above = (cls.wald(estimate, variance + max(own, 0), df) for own in (-more, more))
        return cls(estimate, below.lower, above.upper, (below if estimate > 0 else above).p_value)

    def exp(self) -> "Contrast":
        """A contrast of logs, as a ratio."""
        with np.errstate(over="ignore"):
            estimate, lower, upper = np.exp(self[:3])
        return Contrast(estimate, lower, upper, self.p_value)

    def times(self, factor: float) -> "Contrast":
        """The same in other units."""
        return Contrast(
            self.estimate * factor, self.lower * factor, self.upper * factor, self.p_value
        )


def holm(p_values: Any) -> FloatArray:
    """Holm's adjusted p-values. A test that could not be made still counts among them."""
    raw = np.asarray(p_values, dtype=float)
    order = np.argsort(raw)
    adjusted = np.empty(len(raw))
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1.0)


def effect_table(
    rows: Iterable[tuple[str, Contrast, str, str]], measures: dict[str, str]
) -> pd.DataFrame:
    """Rows of (estimand, contrast, arm, outcome) in the order of `measures`, each a family."""
    order = list(measures)
    ranked = sorted(rows, key=lambda row: order.index(row[0]))
    table = pd.DataFrame(
        [(name, *contrast, arm, outcome) for name, contrast, arm, outcome in ranked],
        columns=["estimand", *Contrast._fields, "arm", "outcome"],
    )
    table.insert(5, "p_adjusted", table.groupby("estimand")["p_value"].transform(holm))
    return table.assign(measure=table["estimand"].map(measures))
