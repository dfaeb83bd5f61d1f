"""What a cohort's times mean."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sojourn.arrays import FloatArray, IntArray

Unit: TypeAlias = Literal["day", "week", "month", "year"]
Times: TypeAlias = NDArray[Any]  # numbers, or datetime64

DAYS: dict[Unit, float] = {"day": 1.0, "week": 7.0, "month": 365.25 / 12, "year": 365.25}


@dataclass(frozen=True)
class Clock:
    """The time column's name, and the spacing of its rows.

    `step` is the length of a period in `unit`s, or None where times are irregular. For numeric
    times `unit` is what the number 1 stands for, if that is known. Dated times always have one.
    """

    name: str = "time"
    step: float | None = 1.0
    unit: Unit | None = None
    dated: bool = False

    @property
    def days(self) -> float | None:
        """The length of a period in days, where it is known."""
        return None if self.unit is None or self.step is None else self.step * DAYS[self.unit]

    @property
    def unit_days(self) -> float | None:
        """The length in days of a difference of 1 in the `numbers`, where it is known."""
        return 1.0 if self.dated else None if self.unit is None else DAYS[self.unit]

    @property
    def period_length(self) -> float:
        """One period in the `numbers`. Without a grid, one unit."""
        return (self.step or 1.0) * (DAYS[self.unit or "day"] if self.dated else 1.0)

    @property
    def period(self) -> str:
        """One period, as a noun that takes a plural s: "week", "3-month period" or "period"."""
        if self.days is None:
            return "period"
        for unit, days in DAYS.items():
            if np.isclose(self.days, days, rtol=2e-3):
                return unit
        return f"{self.step:g}-{self.unit} period"

    def numbers(self, times: Times) -> FloatArray:
        """Times as numbers: dates become days since 1970."""
        if self.dated:
            return np.asarray((times - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
        return np.asarray(times, dtype=float)

    @property
    def tick(self) -> Any:
        """What a diary's times count in: a day, or the number 1."""
        return np.timedelta64(1, "D") if self.dated else 1

    def last_days(self, times: Times) -> Times:
        """The last day of each of a diary's periods, or the last of the numbers that it spans."""
        return np.asarray(self.advance(times, np.ones(len(times), np.int64)) - self.tick)

    def advance(self, times: Times, periods: IntArray) -> Times:
        """Each time moved on by its number of periods. Irregular times move by whole units."""
        distance = periods * (self.step or 1.0)
        if not self.dated:
            whole = times.dtype.kind == "i" and float(self.step or 1).is_integer()
            return np.asarray(times + (distance.astype(np.int64) if whole else distance))
        if self.unit in ("month", "year"):
            months = np.rint(distance * (12 if self.unit == "year" else 1)).astype(np.int64)
            moved = times.copy()
            for count in np.unique(months):
                chosen = months == count
                moved[chosen] = pd.DatetimeIndex(times[chosen]) + pd.DateOffset(months=int(count))
            return moved
        seconds = np.rint(distance * DAYS[self.unit or "day"] * 86400)
        return np.asarray(times + seconds.astype("timedelta64[s]"))
