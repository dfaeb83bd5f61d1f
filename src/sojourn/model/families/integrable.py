"""The protocol for emissions whose personal effects are integrated out numerically."""

from abc import abstractmethod

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.model.families.base import Emission, Rows
from sojourn.model.families.personal import BY_ROW
from sojourn.parameters import Params

# (rows, effects): each row's patient's effects, in prior standard deviations.
EFFECTS = f"{BY_ROW}standard_effects"

NUDGE = 1e-3


class Shiftable(Emission[Rows]):
    """An emission in which each outcome has a linear predictor that an offset can move."""

    @abstractmethod
    def moved(self, rows: Rows, index: IntArray, offset: FloatArray) -> Rows:
        """The rows at `index`, each on a line of its own, moved by a (rows, outcomes) `offset`."""

    @abstractmethod
    def by_outcome(self, params: Params, rows: Rows, weights: FloatArray, by: float) -> FloatArray:
        """(lines, outcomes): the weighted log-density of moved rows, once moved further `by`."""

    def offset_moments(
        self, params: Params, rows: Rows, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The slope of `by_outcome` in the offset, and its curvature where that is downward."""
        below, at, above = (self.by_outcome(params, rows, weights, by) for by in (-NUDGE, 0, NUDGE))
        with np.errstate(invalid="ignore"):
            slope, bend = (above - below) / (2 * NUDGE), (2 * at - above - below) / NUDGE**2
        return np.where(np.isfinite(slope), slope, 0.0), np.fmax(bend, 0.0)


class Integrable(Emission[Rows]):
    """An emission whose densities can be had at any values of a patient's effects."""

    @property
    @abstractmethod
    def effect_names(self) -> tuple[tuple[str, str], ...]:
        """The outcome and the term of each effect."""

    @property
    def personal(self) -> bool:
        return bool(self.effect_names)

    @abstractmethod
    def prior_sd(self, params: Params) -> FloatArray:
        """Each effect's, in the user's units."""

    @abstractmethod
    def spread(self, params: Params, rows: Rows) -> FloatArray:
        """(rows, effects): how far one prior sd of each effect moves its linear predictor."""

    @abstractmethod
    def placed(self, params: Params, rows: Rows, index: IntArray, effects: FloatArray) -> Rows:
        """The rows at `index`, each on a line of its own, at these (rows, effects) values."""

    @abstractmethod
    def shape(
        self, params: Params, rows: Rows, weights: FloatArray, starts: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """For each run of placed rows: the weighted log-density's gradient and curvature."""
