"""An emission for the living states, in a model that also has deaths."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.deaths import Deaths
from sojourn.model.families.base import Emission
from sojourn.model.families.lines import distinct_rows
from sojourn.model.families.marginals import Marginal
from sojourn.parameters import Layout, Params, Statistics


class MortalRows(NamedTuple):
    """The living emission's rows, with a line of their own for deaths."""

    codes: IntArray
    living: Any
    source: IntArray  # each line's line in the living emission's tables
    possible: BoolArray  # (lines, states)
    same_lines: bool


@dataclass(frozen=True, eq=False)
class Mortal(Emission[MortalRows]):
    """The dead have no outcomes, so a row with one is of the living. Its parameters are theirs."""

    states: int
    outcomes: tuple[str, ...]
    living: Emission[Any]
    deaths: Deaths

    @property
    def layout(self) -> Layout:
        return self.living.layout

    @property
    def labels_fixed(self) -> bool:
        return self.living.labels_fixed

    @property
    def personal(self) -> bool:
        return self.living.personal

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.living.covariates

    @property
    def notes(self) -> tuple[str, ...]:
        return self.living.notes

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        return self.living.levels

    @property
    def starts(self) -> int:
        return self.living.starts

    def prepare(self, data: Cohort) -> MortalRows:
        data = self.deaths.marked(data)
        rows = self.living.prepare(self.deaths.among_living(data))
        codes, chosen = distinct_rows(data, [rows.codes, data.observed])
        death, state = self.deaths.states(data)[chosen, None], np.arange(self.states)
        alive = (state < self.deaths.living) | ~self.deaths.alive(data)[chosen, None]
        source = rows.codes[chosen]
        same_lines = bool((source == np.arange(len(source))).all())
        possible = np.where(death < 0, alive, death == state)
        return MortalRows(codes, rows, source, possible, same_lines)

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        living = self.deaths.among_living(self.deaths.marked(data))
        return self.living.start(living, rng, attempt, progressive)

    def log_density(self, params: Params, rows: MortalRows) -> FloatArray:
        table = np.where(rows.possible, 0.0, -np.inf)
        living = self.living.log_density(params, rows.living)
        table[:, : self.deaths.living] += living if rows.same_lines else living[rows.source]
        return table

    def _folded(self, rows: MortalRows, weights: FloatArray) -> FloatArray:
        living = weights[:, : self.deaths.living]
        if rows.same_lines:
            return np.ascontiguousarray(living)
        return np.column_stack([np.bincount(rows.source, column) for column in living.T])

    def statistics(self, params: Params, rows: MortalRows, weights: FloatArray) -> Statistics:
        return self.living.statistics(params, rows.living, self._folded(rows, weights))

    def gradient(self, params: Params, rows: MortalRows, weights: FloatArray) -> FloatArray:
        return self.living.gradient(params, rows.living, self._folded(rows, weights))

    def update(self, params: Params, statistics: Statistics) -> Params:
        return self.living.update(params, statistics)

    def log_prior(self, params: Params) -> float:
        return self.living.log_prior(params)

    def prior_gradient(self, params: Params) -> FloatArray:
        return self.living.prior_gradient(params)

    def level(self, params: Params) -> FloatArray:
        level = self.living.level(params)
        last = np.full((*level.shape[:-1], self.states - self.deaths.living), np.inf)
        return np.concatenate([level, last], axis=-1)

    def marginals(self, params: Params, rows: MortalRows) -> list[Marginal]:
        """A death's column repeats the last living state's, and is to be given no weight."""
        cells = np.ix_(rows.source, np.minimum(np.arange(self.states), self.deaths.living - 1))
        marginals = self.living.marginals(params, rows.living)
        return [type(marginal)(*(array[cells] for array in marginal)) for marginal in marginals]

    def draw(self, params: Params, rows: MortalRows, path: IntArray, rng: Generator) -> FloatArray:
        dead = path >= self.deaths.living
        values = self.living.draw(params, rows.living, np.where(dead, 0, path), rng)
        return np.where(dead[:, None], np.nan, values)

    def with_latent(self, params: Params, rows: MortalRows, rng: Generator, fresh: bool) -> Params:
        return self.living.with_latent(params, rows.living, rng, fresh)

    def stated(self, given: dict[str, Any]) -> dict[str, Any]:
        return self.living.stated(given)

    def validate(self, params: Params) -> None:
        self.living.validate(params)

    def pack(self, params: Params) -> FloatArray:
        return self.living.pack(params)

    def unpack(self, vector: FloatArray) -> Params:
        return self.living.unpack(vector)

    def unpack_all(self, vectors: FloatArray) -> Params:
        return self.living.unpack_all(vectors)
