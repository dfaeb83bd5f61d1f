"""How each patient's follow-up ended."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray

CENSORED = -1


@dataclass(frozen=True, eq=False, kw_only=True)
class Events:
    """One entry for each patient. Times are the visits' own, as numbers: see `Clock.numbers`.

    Attributes:
        name: The column that held the causes.
        causes: Their labels.
        entry: When the patient came at risk.
        time: When the event came, or the last time at which it was known not to have.
        cause: The event's place among the `causes`, or CENSORED.
        last_visit: The time of the last row that was recorded before the event, or infinity.
        last_row: The same, but counting one recorded at the very time of the event.
    """

    name: str
    causes: tuple[str, ...]
    entry: FloatArray
    time: FloatArray
    cause: IntArray
    last_visit: FloatArray
    last_row: FloatArray

    def of(self, patients: IntArray | slice) -> Self:
        """Those of some patients."""
        return replace(
            self,
            entry=self.entry[patients],
            time=self.time[patients],
            cause=self.cause[patients],
            last_visit=self.last_visit[patients],
            last_row=self.last_row[patients],
        )

    @property
    def incident(self) -> BoolArray:
        """Whether each patient had an event while at risk. One found at entry was there before."""
        return np.asarray((self.cause != CENSORED) & (self.time > self.entry))

    def until(self, limit: FloatArray) -> Self:
        """As they were known at these times."""
        later = self.time > limit
        return replace(
            self,
            time=np.minimum(self.time, limit),
            cause=np.where(later, CENSORED, self.cause),
            last_visit=np.where(later, np.inf, self.last_visit),
            last_row=np.where(later, np.inf, self.last_row),
        )

    @property
    def counts(self) -> IntArray:
        """How many such events each cause has."""
        return np.bincount(self.cause[self.incident], minlength=len(self.causes))

    @property
    def at_risk(self) -> FloatArray:
        """For how long each patient was at risk."""
        return np.asarray(np.maximum(self.time - self.entry, 0))
