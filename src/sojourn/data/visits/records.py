"""A table's rows, sorted by patient and time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cells.calendar import unwrapped
from sojourn.data.cells.table import Table
from sojourn.data.cells.times import read_times, refuse_strays
from sojourn.data.clock import DAYS, Clock, Times
from sojourn.data.visits.columns import patients
from sojourn.wording import shown


@dataclass(frozen=True, eq=False)
class Records:
    """Who and when each row is about.

    Attributes:
        index: Each row's position in the table.
        patient: Each row's position in `ids`.
    """

    table: Table
    index: IntArray
    patient: IntArray
    times: Times
    ids: NDArray[Any]
    id_name: str | None
    clock: Clock

    @classmethod
    def of(cls, table: Table, id: str | None, time: str | None, by_month: bool = False) -> Self:
        """The table's rows as they come. With no time column, each patient's count from 1."""
        patient, ids = patients(table, id)
        if time is None:
            times = pd.Series(patient).groupby(patient).cumcount().to_numpy() + 1
            clock = Clock(next(name for name in ("time", "row", "row_") if name not in table.names))
        else:
            times, clock = read_times(table, time, by_month)
            times = unwrapped(table, clock, times, patient)
        return cls(table, np.arange(len(table)), patient, times, ids, id, clock)

    def __len__(self) -> int:
        return len(self.index)

    def take(self, chosen: IntArray | BoolArray | slice) -> Self:
        """These rows."""
        return replace(
            self, index=self.index[chosen], patient=self.patient[chosen], times=self.times[chosen]
        )

    def refuse_strays(self, years: float) -> None:
        """Refuse a few rows that lie `years` away from the rest."""
        if not len(self) or self.clock.unit is None:
            return
        ends = self.clock.numbers(self.times[[self.ticks.argmin(), self.ticks.argmax()]])
        if np.ptp(ends) * DAYS[self.clock.unit] > years * DAYS["year"]:
            rows = self.table if len(self) == len(self.table) else self.table.take(self.index)
            refuse_strays(rows, self.clock, self.numbers * DAYS[self.clock.unit], years)

    def sorted(self) -> Self:
        """The rows by patient, then time, then place in the table."""
        earlier = self.follows & (self.ticks[1:] < self.ticks[:-1])
        if not earlier.any() and (self.patient[1:] >= self.patient[:-1]).all():
            return self
        rank = self.ticks - self.ticks.min()
        if rank.dtype.kind == "f" or rank.max() > len(self):
            rank = pd.factorize(self.ticks, sort=True)[0]
        key, bits = self.patient * (rank.max() + 1) + rank, len(self).bit_length()
        if int(key.max()).bit_length() + bits < 63:  # sorting plain values beats argsort
            return self.take(np.sort(key << bits | np.arange(len(self))) & ((1 << bits) - 1))
        return self.take(np.argsort(key, kind="stable"))

    @property
    def ticks(self) -> NDArray[Any]:
        """The times as numbers that need no converting, for comparing them."""
        return self.times.view(np.int64) if self.clock.dated else self.times

    @cached_property
    def numbers(self) -> FloatArray:
        """The times as numbers, dates being days since 1970."""
        return self.clock.numbers(self.times)

    @cached_property
    def days(self) -> IntArray:
        """Each row's day since 1970, or its number rounded down."""
        whole = self.ticks // 86400 if self.clock.dated else np.floor(self.times)
        return np.asarray(whole, dtype=np.int64)

    @cached_property
    def follows(self) -> BoolArray:
        """For each row but the first, whether the row before is the same patient's."""
        return np.asarray(self.patient[1:] == self.patient[:-1])

    @cached_property
    def firsts(self) -> IntArray:
        """Each patient's first row."""
        return np.flatnonzero(np.append(True, ~self.follows))

    @property
    def lasts(self) -> IntArray:
        """Each patient's last row."""
        return np.append(self.firsts[1:] - 1, len(self) - 1)

    def gaps(self, values: NDArray[Any]) -> NDArray[Any]:
        """The changes in `values` from each row to the same patient's next, where there is one."""
        change = np.diff(values)[self.follows]
        return np.asarray(change if change.all() else change[change != 0])

    def repeats(self, slots: NDArray[Any]) -> BoolArray:
        """For each row but the first, whether it has the patient and slot of the row before."""
        return np.asarray(self.follows & (slots[1:] == slots[:-1]))

    def in_rhythm(self) -> bool:
        """Whether most rows come at one spacing, as a table's do and a log's do not."""
        gaps = np.diff(self.days)[self.follows]
        usual = np.median(gaps) if len(gaps) else 1
        return bool(not len(gaps) or (usual > 0 and np.mean(abs(gaps - usual) <= usual / 7) > 0.6))

    def name_pair(self, first: int) -> str:
        """A row and the next in the user's terms, for a message."""
        rows = self.table.rows[self.index[first : first + 2]]
        times = dict.fromkeys(spoken(time) for time in self.times[first : first + 2])
        who = f"{self.id_name} {shown(self.ids[self.patient[first]])}, " if self.id_name else ""
        return f"Rows {rows[0]} and {rows[1]} ({who}{self.clock.name} {' and '.join(times)})"


def spoken(time: Any) -> str:
    """A time as a message gives it."""
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, "s")).removesuffix("T00:00:00").replace("T", " ")
    return f"{time:.10g}"


def spread(cells: Any, source: IntArray | None, blank: Any = np.nan) -> Any:
    """The cells at the positions `source`, `blank` at -1. With no `source`, the cells as given."""
    if source is None:
        return cells
    if isinstance(cells, np.ndarray):
        taken = cells.take(source, axis=0)
        taken[np.flatnonzero(source < 0)] = blank
        return taken
    return cells.take(source, allow_fill=True)
