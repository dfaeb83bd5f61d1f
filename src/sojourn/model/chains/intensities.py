"""A Markov chain in continuous time, seen at visits."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.clock import DAYS, Clock
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.deaths import after
from sojourn.errors import DataError, ModelError
from sojourn.kernels.exponential import exponential_gradients, exponentials
from sojourn.model.chains.base import Chain
from sojourn.model.chains.effects import distinct
from sojourn.model.chains.regression import Regression
from sojourn.model.constraints import NON_NEGATIVE, Tied
from sojourn.model.parameter import Axes, Parameter
from sojourn.model.piece import OffsetMoments
from sojourn.model.priors import Normal
from sojourn.parameters import Params, Statistics

# For `sample`: intensities within a factor of 20 of what the visits could show.
LOG_INTENSITY_SD = 1.5
# Any interval is then over many times, and the matrix exponential still ends quickly.
MAX_INTENSITY = 1e80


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
    offset: FloatArray | None = None  # (groups, moves)


def usual_intensity(data: Cohort) -> float:
    """A rate of leaving that lies between one move in a record and one in five intervals."""
    times = data.clock.numbers(data.times)
    followed = (times[data.ends - 1] - times[data.starts]).sum()
    return float(np.sqrt(data.patients * max(len(data) - data.patients, 1) / 5) / (followed or 1))


def unit_days(clock: Clock | None) -> float | None:
    """The length in days of what a difference of 1 in the times stands for, if that is known."""
    if clock is not None and clock.dated:
        return 1.0
    return None if clock is None or clock.unit is None else DAYS[clock.unit]


@dataclass(frozen=True, eq=False, kw_only=True)
class ContinuousChain(Regression[Intervals]):
    """Parameters `intensity`, per unit of the `clock`'s times, `by` and `initial`.

    `by` holds log hazard ratios. Dates count in days. `usual` centres the intensities' prior.
    """

    clock: Clock | None = None
    usual: float = 1.0
    matrix: ClassVar[str] = "intensity"
    continuous: ClassVar[bool] = True

    def declare_matrix(self, axes: Axes) -> Parameter:
        moves = self.effects.by_cell(np.ones(len(self.effects.slots), bool))
        prior = Normal(float(np.log(self.usual)), LOG_INTENSITY_SD)
        return Parameter(self.matrix, axes, Tied.masked(NON_NEGATIVE, moves), prior)

    def completed(self, weights: FloatArray) -> FloatArray:
        return _with_diagonal(weights)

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
        if self.deaths:
            data = self.deaths.marked(data)
            cause = self.deaths.states(data)
            cause[after(data, cause != UNKNOWN)] = UNKNOWN  # a death that is merely repeated
        length = np.diff(data.clock.numbers(data.times), prepend=0) * self._pace(data.clock)
        length[data.starts] = 0
        table, moves = distinct(np.column_stack([self.effects.design(data), length, cause]))
        values, group = distinct(table[:, :-2])
        fatal = np.flatnonzero(table[:, -1] != UNKNOWN)
        design, ends = self.effects.standardised(values), np.cumsum(np.bincount(group))
        causes = table[fatal, -1].astype(np.int64)
        return Intervals(values, design, ends, group, table[:, -2].copy(), fatal, causes, moves)

    def shifted(self, rows: Intervals, index: IntArray, offset: FloatArray) -> Intervals:
        own, each = rows.moves[index], np.arange(len(index))
        cause = np.full(len(rows.length), UNKNOWN)
        cause[rows.fatal] = rows.cause
        group, fatal = rows.group[own], np.flatnonzero(cause[own] != UNKNOWN)
        terms, dying = (rows.values[group], rows.design[group]), (fatal, cause[own[fatal]])
        return Intervals(*terms, each + 1, each, rows.length[own], *dying, each, offset)

    def start(self, data: Cohort, rng: Generator, attempt: int) -> Params:
        moves = self.effects.allowed & ~np.eye(self.states, dtype=bool)
        rates = usual_intensity(data) * moves / np.maximum(moves.sum(axis=1, keepdims=True), 1)
        if attempt:
            rates *= np.exp(rng.normal(0, 0.7) + rng.normal(0, 0.5, rates.shape))
        return self.starting(_with_diagonal(rates))

    def intensities(
        self, params: Params, values: FloatArray, offset: FloatArray | None = None
    ) -> FloatArray:
        """The intensity matrix at these values of the terms. Either may be a stack."""
        factors = self.effects.factors(self.by(params), values) * self.effects.shift(offset)
        return _with_diagonal(np.minimum(params["intensity"] * factors, MAX_INTENSITY))

    def chain(self, params: Params, rows: Intervals) -> Chain:
        intensity = self.intensities(params, rows.values, rows.offset)
        matrices = exponentials(intensity, rows.ends, rows.length)
        if len(rows.fatal):
            # Alive in any state until that moment, then the rate of dying from it.
            rates = intensity[rows.group[rows.fatal], :, rows.cause]
            density = np.einsum("fij,fj->fi", matrices[rows.fatal], rates)
            matrices[rows.fatal, :, rows.cause] = density
        return Chain(self.initial(params), matrices, rows.moves)

    def unforeseen(self, rows: Intervals) -> Intervals | None:
        return rows._replace(fatal=rows.fatal[:0], cause=rows.cause[:0]) if self.deaths else None

    def staying(self, params: Params, rows: Intervals) -> Chain:
        intensity = self.intensities(params, rows.values, rows.offset)[rows.group]
        diagonal = np.eye(self.states)
        matrices = np.exp(intensity * diagonal * rows.length[:, None, None]) * diagonal
        return Chain(self.initial(params), matrices, rows.moves)

    def offset_moments(self, params: Params, rows: Intervals, counts: FloatArray) -> OffsetMoments:
        """By group, which in shifted rows is by row."""
        intensity = self.intensities(params, rows.values, rows.offset)
        jumps, dwell = _expected_paths(intensity, rows, counts)
        sources, targets = self.effects.moves
        expected = intensity[:, sources, targets] * dwell[:, sources]
        return OffsetMoments.diagonal(jumps[:, sources, targets] - expected, expected)

    def statistics(
        self, params: Params, rows: Intervals, first: FloatArray, counts: FloatArray
    ) -> Statistics:
        score, expected, _, _ = self.offset_moments(params, rows, counts)
        slopes = score.T @ rows.design
        curves = (expected.T[:, None] * rows.design.T) @ rows.design
        selection = self.effects.selection
        flat = selection.reshape(slopes.size, self.effects.size)
        information = flat.T @ (curves @ selection).reshape(flat.shape)
        return {"first": first, "score": slopes.ravel() @ flat, "information": information}

    def timed(
        self,
        params: Params,
        data: Cohort,
        path: IntArray,
        dying: IntArray,
        offset: FloatArray | None,
        rng: Generator,
    ) -> Cohort:
        rows = self.prepare(replace(data, known_state=None))
        intervals = rows.moves[dying]
        values = rows.values[rows.group[intervals]]
        intensity = self.intensities(params, values, None if offset is None else offset[dying])
        share = _time_of_entry(intensity, rows.length[intervals], path[dying - 1], path[dying], rng)
        times = data.times.astype("datetime64[s]" if data.clock.dated else float)
        times[dying] -= (times[dying] - times[dying - 1]) * (1 - share)
        # Without a grid, a period is one unit of time.
        return replace(data, times=times, clock=replace(data.clock, step=None))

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
        intensity = params["intensity"]
        super().validate(params | {"intensity": intensity * (1 - np.eye(self.states))})
        if intensity[~self.effects.allowed].any():
            raise ModelError("`intensity` must be 0 for a move that is not allowed.")
        if not np.allclose(intensity, _with_diagonal(intensity), rtol=1e-4, atol=0):
            raise ModelError("Each row of `intensity` must sum to 0: the diagonal is negative.")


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
