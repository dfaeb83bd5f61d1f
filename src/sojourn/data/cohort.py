"""The one form that data takes inside Sojourn."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.clock import Clock, Times
from sojourn.data.daily import Daily
from sojourn.data.events import Events

UNKNOWN = -1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cohort:
    """Every patient's rows, end to end, in time order. A diary is a cohort of one.

    Attributes:
        values: (rows, outcomes), C-ordered, NaN where missing. A text outcome holds positions in
            its `levels`.
        outcomes: The outcomes' names.
        ends: One past each patient's last row.
        ids: Each patient's identifier.
        times: Each row's time: a number, or the date on which its period starts.
        exposure: The time observed in each row, always positive: in the units of the column
            `exposure_name`, or else as a share of a standard period.
        covariates: Every other column, a row for each row, blank in rows that fill a gap.
        known_state: Each row's state counted from 0, or -1 where it is not known.
        levels: The categories of each text outcome.
        ordered: The text outcomes whose categories came in a stated order.
        id_name: The identifier column, or None for a lone patient without one.
        end_known: False for an event log whose end was not given, so "now" is not known.
        notes: What the reader understood, changed or doubted, as sentences.
        source_rows: Each row's number in the user's file, or -1 where it has none.
        codes: Each outcome's values, such as 999, that look like codes and that nothing has
            explained yet. A model refuses those that it does not take for deaths or censoring.
        covered: (rows, 2), for a diary: the first and the last day of each period that lie within
            the diary. None where that is all of every period. See `first_days` and `last_days`.
        types: For a diary that tells types apart, each type's count in each row, NaN where the
            row is missing. Its columns are the types that were counted, and they add up to
            `values`. Wording that might be personal is pooled as "other".
        types_left_out: The same for the types of seizure that the file has and that were not
            counted. None if there are none.
        daily: For a diary that was kept by day or as a log, what it says of single days. Choosing
            rows leaves it whole, so read it through `diary.days`.
        is_diary: Whether it was read as a diary, so that its one outcome is a count of events.
        exact_moves: Whether the table had a row for each move, whose times are then exact.
        weights_name: The covariate that holds each patient's sampling weight, if any does.
        events: How each patient's follow-up ended, if that was given.
        spells: (rows, 1 + causes), in data that have been laid out for hazards: each row's time at
            risk, then its count of each cause.
    """

    values: FloatArray
    outcomes: tuple[str, ...]
    ends: IntArray
    ids: NDArray[Any]
    times: Times
    exposure: FloatArray
    covariates: pd.DataFrame
    clock: Clock = field(default_factory=Clock)
    known_state: IntArray | None = None
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    ordered: tuple[str, ...] = ()
    id_name: str | None = None
    exposure_name: str | None = None
    known_state_name: str | None = None
    end_known: bool = True
    notes: tuple[str, ...] = ()
    source_rows: IntArray | None = None
    codes: dict[str, list[int]] = field(default_factory=dict)
    covered: Times | None = None
    types: pd.DataFrame | None = None
    types_left_out: pd.DataFrame | None = None
    daily: Daily | None = None
    is_diary: bool = False
    exact_moves: bool = False
    weights_name: str | None = None
    events: Events | None = None
    spells: FloatArray | None = None

    def __post_init__(self) -> None:
        # Numba would compile afresh for each layout, and for pandas' read-only views.
        for name, kind in (("values", np.float64), ("exposure", np.float64), ("ends", np.int64)):
            object.__setattr__(self, name, np.require(getattr(self, name), kind, ["C", "W"]))

    @classmethod
    def of(cls, values: Any, lengths: Any = None, outcomes: Any = None, **fields: Any) -> Self:
        """A cohort from trusted arrays, with patients and periods numbered from 1."""
        table = np.ascontiguousarray(values, dtype=float).reshape(len(values), -1)
        rows, width = table.shape
        sizes = np.asarray([rows] if lengths is None else lengths, dtype=np.int64)
        ends = np.cumsum(sizes)
        defaults: dict[str, Any] = {
            "ids": np.arange(1, len(sizes) + 1),
            "id_name": "patient" if len(sizes) > 1 else None,
            "times": np.arange(1, rows + 1) - np.repeat(ends - sizes, sizes),
            "exposure": np.ones(rows),
            "covariates": pd.DataFrame(index=pd.RangeIndex(rows)),
        }
        names = tuple(outcomes or (f"y{column + 1}" for column in range(width)))
        return cls(values=table, outcomes=names, ends=ends, **(defaults | fields))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def patients(self) -> int:
        """How many patients there are."""
        return len(self.ends)

    @cached_property
    def lengths(self) -> IntArray:
        """Each patient's number of rows."""
        return np.diff(self.ends, prepend=0)

    @property
    def starts(self) -> IntArray:
        """Each patient's first row."""
        return self.ends - self.lengths

    @cached_property
    def patient(self) -> IntArray:
        """Each row's patient, counted from 0."""
        return np.repeat(np.arange(self.patients), self.lengths)

    @property
    def position(self) -> IntArray:
        """Each row's place in its patient's record, counted from 0."""
        return np.arange(len(self)) - self.starts[self.patient]

    @cached_property
    def observed(self) -> BoolArray:
        """Whether each row has at least one outcome."""
        blank = np.isnan(self.values)
        return np.asarray(~blank.all(axis=1)) if blank.any() else np.ones(len(self), bool)

    @property
    def observations(self) -> int:
        """How many rows have an outcome."""
        return int(self.observed.sum())

    @cached_property
    def weights(self) -> FloatArray:
        """Each patient's sampling weight, which is 1 where there are none."""
        if self.weights_name is None:
            return np.ones(self.patients)
        return np.fmax.reduceat(self.covariates[self.weights_name].to_numpy(float), self.starts)

    @property
    def first_days(self) -> Times:
        """The day on which each patient's diary starts, or the number of its first period."""
        return (self.times if self.covered is None else self.covered[:, 0])[self.starts]

    @property
    def last_days(self) -> Times:
        """The day on which each patient's diary ends, which may be part-way through a period."""
        if self.covered is not None:
            return self.covered[:, 1][self.ends - 1]
        return self.clock.last_days(self.times[self.ends - 1])

    def rows(self, index: IntArray | slice, lengths: IntArray, patients: IntArray | slice) -> Self:
        """The rows at `index`, as records of these `lengths` that belong to these `patients`."""
        return replace(
            self,
            values=self.values[index],
            ends=np.cumsum(lengths),
            ids=self.ids[patients],
            times=self.times[index],
            exposure=self.exposure[index],
            covariates=_rows_of(self.covariates, index),
            known_state=_rows_of(self.known_state, index),
            source_rows=_rows_of(self.source_rows, index),
            covered=_rows_of(self.covered, index),
            types=_rows_of(self.types, index),
            types_left_out=_rows_of(self.types_left_out, index),
            events=self.events and self.events.of(patients),
            spells=_rows_of(self.spells, index),
        )

    def take(self, patients: Any, lengths: Any = None) -> Self:
        """These patients, by position, cut to their first `lengths` rows if given.

        A position given twice makes two patients.
        """
        chosen = np.atleast_1d(np.asarray(patients, dtype=np.int64))
        sizes = self.lengths[chosen]
        if lengths is not None:
            sizes = np.minimum(sizes, lengths)
        shift = self.starts[chosen] - (np.cumsum(sizes) - sizes)
        return self.rows(np.arange(sizes.sum()) + np.repeat(shift, sizes), sizes, chosen)

    def sample(self, count: int, seed: int) -> Self:
        """At most `count` patients, drawn without replacement and kept in order."""
        if count >= self.patients:
            return self
        return self.take(
            np.sort(np.random.default_rng([seed, 2]).permutation(self.patients)[:count])
        )

    def span(self, first: int, last: int) -> Self:
        """The patients from `first` up to `last`, sharing their arrays with this cohort."""
        chosen = slice(first, last)
        rows = slice(self.ends[first] - self.lengths[first], self.ends[last - 1])
        return self.rows(rows, self.lengths[chosen], chosen)

    def select(self, outcomes: tuple[str, ...]) -> Self:
        """These outcomes alone."""
        return replace(
            self,
            values=self.values[:, [self.outcomes.index(name) for name in outcomes]],
            outcomes=outcomes,
            levels={name: self.levels[name] for name in outcomes if name in self.levels},
        )

    def head(self, periods: int) -> Self:
        """Each patient's first `periods` rows."""
        return self.take(np.arange(self.patients), periods)

    def keys(self, columns: dict[str, Any] | None = None) -> pd.DataFrame:
        """The identifier and time columns, with which every table by row begins, then `columns`."""
        own = {} if self.id_name is None else {self.id_name: np.repeat(self.ids, self.lengths)}
        named = [*(own | {self.clock.name: self.times.copy()}).items(), *(columns or {}).items()]
        # By position, since the user's time column may be called "state" too.
        frame = pd.DataFrame(dict(enumerate(column for _, column in named)), copy=False)
        frame.columns = pd.Index([name for name, _ in named])
        return frame

    def locate(self, row: int) -> str:
        """A row in the user's terms, for a message."""
        time = self.times[row]
        place = (
            f"{self.clock.name} {np.datetime_as_string(time, 'D') if self.clock.dated else time}"
        )
        if self.id_name is not None:
            place = f"{self.id_name} {self.ids[self.patient[row]]}, {place}"
        if self.source_rows is not None and self.source_rows[row] >= 0:
            return f"row {self.source_rows[row]} ({place})"
        return place

    def to_frame(self) -> pd.DataFrame:
        """Exactly what was understood, one row per period."""
        columns: dict[str, Any] = {}
        for name, column in zip(self.outcomes, self.values.T, strict=True):
            columns[name] = column
            if name in self.levels:
                codes = np.nan_to_num(column, nan=-1).astype(np.int64)
                columns[name] = pd.Categorical.from_codes(codes, pd.Index(self.levels[name]))
        if self.exposure_name is not None or (self.exposure != 1).any():
            columns[self.exposure_name or "exposure"] = self.exposure
        if self.known_state is not None:
            known = np.where(self.known_state <= UNKNOWN, np.nan, self.known_state + 1)
            columns[self.known_state_name or "known_state"] = known
        return pd.concat([self.keys(), pd.DataFrame(columns), self.covariates], axis=1)

    def __repr__(self) -> str:
        return (
            f"Cohort({self.patients} patient{'s' * (self.patients != 1)}, {len(self)} rows, "
            f"{len(self) - self.observed.sum()} missing, outcomes: {', '.join(self.outcomes)})"
        )

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=10, max_cols=20, index=False, show_dimensions=True)


def _rows_of(table: Any, index: IntArray | slice) -> Any:
    if isinstance(table, pd.DataFrame):
        return table.iloc[index].reset_index(drop=True)
    return None if table is None else table[index]
