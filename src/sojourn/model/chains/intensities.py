"""A Markov chain in continuous time, seen at visits."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.deaths import after
from sojourn.errors import DataError, ModelError
from sojourn.model.chains.advancing import cut
from sojourn.model.chains.base import Chain
from sojourn.model.chains.effects import distinct
from sojourn.model.chains.exact import ExactMoves, simulated_jumps
from sojourn.model.chains.intervals import (
    STAY,
    VISIT,
    Intervals,
    elapsed,
    expected_paths,
    row_matrices,
)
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


def usual_intensity(data: Cohort) -> float:
    """A rate of leaving that lies between one move in a record and one in five intervals."""
    times = data.clock.numbers(data.times)
    followed = (times[data.ends - 1] - times[data.starts]).sum()
    return float(np.sqrt(data.patients * max(len(data) - data.patients, 1) / 5) / (followed or 1))


@dataclass(frozen=True, eq=False, kw_only=True)
class ContinuousChain(Regression[Intervals]):
    """Parameters `intensity`, per unit of the `clock`'s times, `by` and `initial`.

    `by` holds log hazard ratios. Dates count in days. `usual` centres the intensities' prior.
    With `advance`, terms in time move on within an interval, and are not held at its start.
    """

    clock: Clock | None = None
    usual: float = 1.0
    exact: ExactMoves | None = None
    advance: bool = False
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
        return (self.clock or Clock()).period_length

    @property
    def notes(self) -> tuple[str, ...]:
        if self.clock is None or (self.period == 1 and not self.clock.dated):
            return super().notes
        unit = "day" if self.clock.dated else f"unit of `{self.clock.name}`"
        note = f"`intensity` is per {unit}. Stays and steps count periods of {self.period:g}."
        return (*super().notes, note)

    def _pace(self, clock: Clock) -> float:
        """The model's units of time in one of the data's."""
        new, fitted = clock.unit_days, (self.clock or Clock()).unit_days
        if new is not None and fitted is not None:
            return new / fitted
        if self.clock is not None and self.clock.dated != clock.dated and clock.dated:
            raise DataError(
                f"These times are dates, but the model was fitted on `{self.clock.name}`, in an "
                "unknown unit. Give the times as numbers in that unit."
            )
        return 1.0

    def _lengths(self, data: Cohort) -> FloatArray:
        length = np.diff(data.clock.numbers(data.times), prepend=0) * self._pace(data.clock)
        length[data.starts] = 0
        return length

    def prepare(self, data: Cohort) -> Intervals:
        ending = np.full(len(data), VISIT)
        if self.deaths:
            data = self.deaths.marked(data)
            cause = self.deaths.states(data)
            fatal = (cause != UNKNOWN) & ~after(data, cause != UNKNOWN)  # not merely repeated
            ending[fatal] = cause[fatal]
        if self.exact:
            ending = self.exact.endings(data, ending)
        return self._intervals(data, ending)

    def _intervals(self, data: Cohort, ending: IntArray) -> Intervals:
        values, length, spans = self.effects.design(data), self._lengths(data), None
        if self.advance and self.terms.population and self.terms.population.pace:
            timed = (ending != VISIT) & (ending != STAY)
            row, share, values = cut(self.terms, data, length / self.period, timed)
            spans, last = np.bincount(row), np.diff(row, append=len(data)) > 0
            before = np.where(ending < VISIT, STAY, VISIT)
            length, ending = length[row] * share, np.where(last, ending[row], before[row])
        table, pieces = distinct(np.column_stack([values, length, ending]))
        values, group = distinct(table[:, :-2])
        design, ends = self.effects.standardised(values), np.cumsum(np.bincount(group))
        length, ending = table[:, -2].copy(), table[:, -1].astype(np.int64)
        return Intervals(values, design, ends, group, length, ending, pieces, spans)

    def shifted(self, rows: Intervals, index: IntArray, offset: FloatArray) -> Intervals:
        return rows.take(index, offset)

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
        return Chain(self.initial(params), row_matrices(intensity, rows), rows.moves)

    def unforeseen(self, rows: Intervals) -> Intervals | None:
        timed = self.deaths or self.exact
        return rows._replace(ending=np.full_like(rows.ending, VISIT)) if timed else None

    def staying(self, params: Params, rows: Intervals) -> Chain:
        return self.chain(params, rows._replace(ending=np.full_like(rows.ending, STAY)))

    def _moments(
        self, params: Params, rows: Intervals, counts: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """(groups, moves): the score and the information of each log intensity."""
        intensity = self.intensities(params, rows.values, rows.offset)
        jumps, dwell = expected_paths(intensity, rows, counts)
        sources, targets = self.effects.moves
        expected = intensity[:, sources, targets] * dwell[:, sources]
        return jumps[:, sources, targets] - expected, expected

    def offset_moments(self, params: Params, rows: Intervals, counts: FloatArray) -> OffsetMoments:
        score, expected = self._moments(params, rows, counts)
        if rows.spans is not None:
            firsts = np.cumsum(rows.spans) - rows.spans
            score, expected = np.add.reduceat(score, firsts), np.add.reduceat(expected, firsts)
        return OffsetMoments.diagonal(score, expected)

    def statistics(
        self, params: Params, rows: Intervals, first: FloatArray, counts: FloatArray
    ) -> Statistics:
        score, expected = self._moments(params, rows, counts)
        slopes = score.T @ rows.design
        curves = (expected.T[:, None] * rows.design.T) @ rows.design
        selection = self.effects.selection
        flat = selection.reshape(slopes.size, self.effects.size)
        information = flat.T @ (curves @ selection).reshape(flat.shape)
        return {"first": first, "score": slopes.ravel() @ flat, "information": information}

    @property
    def times_moves(self) -> bool:
        return self.exact is not None

    def recorded(
        self,
        params: Params,
        data: Cohort,
        path: IntArray,
        visits: BoolArray,
        offset: FloatArray | None,
        rng: Generator,
    ) -> Cohort:
        if self.exact is None:
            return super().recorded(params, data, path, visits, offset, rng)
        rows = self._intervals(data, np.full(len(data), VISIT)).take(np.arange(len(data)), offset)
        intensity = self.intensities(params, rows.values, rows.offset)
        pace = self.terms.population.pace if self.advance and self.terms.population else {}
        gains = {name: gain * self._lengths(data) / self.period for name, gain in pace.items()}
        states, jumps = simulated_jumps(intensity, rows, data, path[data.starts], rng)
        return self.exact.recorded(data, states, jumps, visits, int(self.living.sum()), gains)

    def timed(
        self,
        params: Params,
        data: Cohort,
        path: IntArray,
        dying: IntArray,
        offset: FloatArray | None,
        rng: Generator,
    ) -> Cohort:
        if not len(dying):
            return replace(data, clock=replace(data.clock, step=None))
        rows = self._intervals(data, np.full(len(data), VISIT))
        rows = rows.take(dying, None if offset is None else offset[dying])
        intensity = self.intensities(params, rows.values, rows.offset)
        share = _time_of_entry(intensity, rows, path[dying - 1], path[dying], rng)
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


def _time_of_entry(
    intensity: FloatArray, rows: Intervals, source: IntArray, death: IntArray, rng: Generator
) -> FloatArray:
    """When each death came, as a share of its interval: bisection on its distribution function."""
    each, (before, whole) = np.arange(len(source)), elapsed(rows)

    def dead_by(share: FloatArray) -> FloatArray:
        length = np.clip(np.repeat(share, rows.sizes) * whole - before, 0, rows.length)
        return row_matrices(intensity, rows._replace(length=length))[each, source, death]

    share = np.ones(len(source))
    level = rng.random(len(source)) * dead_by(share)
    for halving in range(1, 21):
        earlier = share - 0.5**halving
        share = np.where(dead_by(earlier) >= level, earlier, share)
    return share
