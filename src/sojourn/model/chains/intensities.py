"""A Markov chain in continuous time, seen at visits."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.clock import DAYS, Clock
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.deaths import Deaths, after
from sojourn.errors import DataError, ModelError
from sojourn.kernels.exponential import exponential_gradients, exponentials
from sojourn.model.chains.base import Chain
from sojourn.model.chains.effects import distinct
from sojourn.model.chains.regression import Regression
from sojourn.parameters import Params, Statistics


class Intervals(NamedTuple):
    """The distinct intervals between rows, grouped by the values of the terms in force."""

    values: FloatArray  # (groups, terms)
    design: FloatArray  # the same, standardised
    ends: IntArray  # one past each group's last interval
    group: IntArray  # by interval
    length: FloatArray
    fatal: IntArray  # the intervals that end in a death
    cause: IntArray  # the state of each of those deaths
    moves: IntArray  # the interval that leads into each row


def unit_days(clock: Clock | None) -> float | None:
    """The length in days of what a difference of 1 in the times stands for, if that is known."""
    if clock is not None and clock.dated:
        return 1.0
    return None if clock is None or clock.unit is None else DAYS[clock.unit]


@dataclass(frozen=True, eq=False, kw_only=True)
class ContinuousChain(Regression[Intervals]):
    """Parameters `intensity`, per unit of the `clock`'s times, `by` and `initial`.

    `by` holds log hazard ratios. Dates count in days.
    """

    dying: Deaths | None = None
    clock: Clock | None = None
    matrix: ClassVar[str] = "intensity"
    continuous: ClassVar[bool] = True

    @property
    def deaths(self) -> Deaths | None:
        return self.dying

    @property
    def one_start(self) -> bool:
        # The two states are "at first" and "later", which is how the best guess splits the rows.
        begins = self.entry is not None and bool(self.entry[0] == 1)
        return begins and self.progressive and int(self.living.sum()) == 2

    @property
    def cells_per_row(self) -> int:
        return self.states**2

    @property
    def period(self) -> float:
        """One period in units of time: the step of the fitted data, or else their unit."""
        clock = self.clock or Clock()
        return (clock.step or 1.0) * (DAYS[clock.unit or "day"] if clock.dated else 1.0)

    @property
    def notes(self) -> tuple[str, ...]:
        if self.clock is None or (self.period == 1 and not self.clock.dated):
            return super().notes
        unit = "day" if self.clock.dated else f"unit of `{self.clock.name}`"
        note = f"`intensity` is per {unit}. Stays and steps count periods of {self.period:g}."
        return (*super().notes, note)

    def _pace(self, clock: Clock) -> float:
        """The model's units of time in one of the data's."""
        new, fitted = unit_days(clock), unit_days(self.clock)
        if new is not None and fitted is not None:
            return new / fitted
        if self.clock is not None and self.clock.dated != clock.dated and clock.dated:
            raise DataError(
                f"These times are dates, but the model was fitted on `{self.clock.name}`, in an "
                "unknown unit. Give the times as numbers in that unit."
            )
        return 1.0

    def prepare(self, data: Cohort) -> Intervals:
        cause = np.full(len(data), UNKNOWN)
        if self.dying:
            data = self.dying.marked(data)
            cause = self.dying.states(data)
            cause[after(data, cause != UNKNOWN)] = UNKNOWN  # a death that is merely repeated
        length = np.diff(data.clock.numbers(data.times), prepend=0) * self._pace(data.clock)
        length[data.starts] = 0
        table, moves = distinct(np.column_stack([self.effects.design(data), length, cause]))
        values, group = distinct(table[:, :-2])
        fatal = np.flatnonzero(table[:, -1] != UNKNOWN)
        design, ends = self.effects.standardised(values), np.cumsum(np.bincount(group))
        causes = table[fatal, -1].astype(np.int64)
        return Intervals(values, design, ends, group, table[:, -2].copy(), fatal, causes, moves)

    def start(self, data: Cohort, rng: Generator, attempt: int) -> Params:
        times = data.clock.numbers(data.times)
        followed = (times[data.ends - 1] - times[data.starts]).sum()
        # Between one move in a record and one in five intervals.
        leaving = np.sqrt(data.patients * max(len(data) - data.patients, 1) / 5) / (followed or 1)
        moves = self.effects.allowed & ~np.eye(self.states, dtype=bool)
        rates = leaving * moves / np.maximum(moves.sum(axis=1, keepdims=True), 1)
        if attempt:
            rates *= np.exp(rng.normal(0, 0.7) + rng.normal(0, 0.5, rates.shape))
        return self.starting(_with_diagonal(rates))

    def intensities(self, params: Params, values: FloatArray) -> FloatArray:
        """The intensity matrix at these values of the terms. Either may be a stack."""
        return _with_diagonal(params["intensity"] * self.effects.factors(self.by(params), values))

    def chain(self, params: Params, rows: Intervals) -> Chain:
        intensity = self.intensities(params, rows.values)
        matrices = exponentials(intensity, rows.ends, rows.length)
        if len(rows.fatal):
            # Alive in any state until that moment, then the rate of dying from it.
            rates = intensity[rows.group[rows.fatal], :, rows.cause]
            density = np.einsum("fij,fj->fi", matrices[rows.fatal], rates)
            matrices[rows.fatal, :, rows.cause] = density
        return Chain(self.initial(params), matrices, rows.moves)

    def unforeseen(self, rows: Intervals) -> Intervals | None:
        return rows._replace(fatal=rows.fatal[:0], cause=rows.cause[:0]) if self.dying else None

    def staying(self, params: Params, rows: Intervals) -> Chain:
        intensity = self.intensities(params, rows.values)[rows.group]
        diagonal = np.eye(self.states)
        matrices = np.exp(intensity * diagonal * rows.length[:, None, None]) * diagonal
        return Chain(self.initial(params), matrices, rows.moves)

    def statistics(
        self, params: Params, rows: Intervals, first: FloatArray, counts: FloatArray
    ) -> Statistics:
        intensity = self.intensities(params, rows.values)
        jumps, dwell = _expected_paths(intensity, rows, counts)
        sources, targets = self.effects.moves
        expected = intensity[:, sources, targets] * dwell[:, sources]
        slopes = (jumps[:, sources, targets] - expected).T @ rows.design
        curves = (expected.T[:, None] * rows.design.T) @ rows.design
        selection = self.effects.selection
        flat = selection.reshape(slopes.size, self.effects.size)
        information = flat.T @ (curves @ selection).reshape(flat.shape)
        return {"first": first, "score": slopes.ravel() @ flat, "information": information}

    def recorded(
        self, params: Params, data: Cohort, path: IntArray, visits: BoolArray, rng: Generator
    ) -> Cohort:
        if self.dying is None:
            return data
        seen = np.cumsum(visits)
        followed = seen - visits < seen[data.ends - 1][data.patient]
        dead = (path >= self.dying.living) & followed
        kept = np.flatnonzero(~after(data, dead))
        dying = kept[dead[kept]]
        rows = self.prepare(replace(data, known_state=None))
        intervals = rows.moves[dying]
        intensity = self.intensities(params, rows.values)[rows.group[intervals]]
        share = _time_of_entry(intensity, rows.length[intervals], path[dying - 1], path[dying], rng)
        times = data.times.astype("datetime64[s]" if data.clock.dated else float)
        times[dying] -= (times[dying] - times[dying - 1]) * (1 - share)
        values, known = data.values.copy(), data.known_state
        if self.dying.codes:
            values[dying, 0] = np.take(self.dying.codes, path[dying] - self.dying.living)
        if known is not None or not self.dying.codes:
            known = np.where(dead, path, UNKNOWN if known is None else known)
        # Without a grid, a period is one unit of time.
        clock = replace(data.clock, step=None)
        whole = replace(data, values=values, times=times, known_state=known, clock=clock)
        return whole.rows(kept, np.bincount(data.patient[kept]), np.arange(data.patients))

    def generator(self, params: Params) -> FloatArray:
        return self.intensities(params, self.effects.typical) * self.period

    def _leaving(self, params: Params) -> FloatArray:
        return np.abs(np.diagonal(self.generator(params), axis1=-2, axis2=-1))

    def survivor(self, params: Params, steps: int) -> FloatArray:
        return np.asarray(np.exp(-self._leaving(params)[..., None] * np.arange(1, steps + 1)))

    def mean_stay(self, params: Params) -> FloatArray:
        with np.errstate(divide="ignore"):
            return 1 / self._leaving(params)

    def validate(self, params: Params) -> None:
        super().validate(params)
        intensity = params["intensity"]
        if (intensity[self.effects.moves] < 0).any() or intensity[~self.effects.allowed].any():
            raise ModelError(
                "`intensity` must be 0 or more for a move, and 0 if it is not allowed."
            )
        if not np.allclose(intensity, _with_diagonal(intensity), rtol=1e-4, atol=0):
            raise ModelError("Each row of `intensity` must sum to 0: the diagonal is negative.")
        if self.initial(params)[~self.living].any():
            raise ModelError("`initial` must be 0 for death.")

    def coefficients(self, params: Params) -> FloatArray:
        return self.effects.pack(params["intensity"], self.by(params))

    def from_coefficients(self, vector: FloatArray) -> Params:
        rates, by = self.effects.unpack(vector)
        return {"intensity": _with_diagonal(rates), "by": by}


def _with_diagonal(rates: FloatArray) -> FloatArray:
    diagonal = np.eye(rates.shape[-1])
    rates = rates * (1 - diagonal)
    return np.asarray(rates - diagonal * rates.sum(axis=-1, keepdims=True))


def _expected_paths(
    intensity: FloatArray, rows: Intervals, counts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """For each group, the expected number of each move, and the expected time in each state.

    Both are read off the gradient of sum(counts * log(matrices)) with respect to the intensities.
    """
    matrices = exponentials(intensity, rows.ends, rows.length)
    seeds = counts / np.maximum(matrices, 1e-300)
    fatal, groups = rows.fatal, rows.group[rows.fatal]
    deaths = np.zeros(intensity.shape)
    if len(fatal):
        rates, alive = intensity[groups, :, rows.cause], matrices[fatal]
        density = np.einsum("fij,fj->fi", alive, rates)
        share = counts[fatal, :, rows.cause] / np.maximum(density, 1e-300)
        seeds[fatal] = share[:, :, None] * rates[:, None]
        np.add.at(deaths.mT, (groups, rows.cause), np.einsum("fi,fij->fj", share, alive))
    slopes = exponential_gradients(intensity, rows.ends, rows.length, seeds)
    return intensity * (slopes + deaths), np.diagonal(slopes, axis1=1, axis2=2)


def _time_of_entry(
    intensity: FloatArray, length: FloatArray, source: IntArray, death: IntArray, rng: Generator
) -> FloatArray:
    """When each death came, as a share of its interval: bisection on its distribution function."""
    each = np.arange(len(length))

    def dead_by(share: FloatArray) -> FloatArray:
        return exponentials(intensity, each + 1, length * share)[each, source, death]

    share = np.ones(len(length))
    level = rng.random(len(length)) * dead_by(share)
    for halving in range(1, 21):
        earlier = share - 0.5**halving
        share = np.where(dead_by(earlier) >= level, earlier, share)
    return share
