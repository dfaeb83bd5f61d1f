"""An outcome that is the state itself, perhaps misread."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.pairs import pair_matrix, stated_pairs
from sojourn.errors import DataError, ModelError
from sojourn.model.constraints import Simplex
from sojourn.model.families.base import Emission, EmissionOptions
from sojourn.model.families.choice import Choice
from sojourn.model.families.lines import distinct_rows
from sojourn.model.families.marginals import Marginal
from sojourn.model.parameter import Parameter
from sojourn.model.priors import Dirichlet
from sojourn.parameters import Params, Statistics, numbered
from sojourn.terms.values import Covariates


@dataclass(frozen=True, kw_only=True)
class Observed(EmissionOptions):
    """The outcome is the state's number, from 1.

    Attributes:
        misclassified: How a true state (the row) may be misread (the column), as a 0/1 matrix or
            as text such as "1-2, 2-1". A row with a known state is not misread.
        exact: A column that is 1 in the rows that are not misread, in place of known states.
        censored: Codes that stand for one of several states, as in `{99: [1, 2, 3]}`.
    """

    misclassified: Any = None
    exact: str | None = None
    censored: Any = None

    def __post_init__(self) -> None:
        if self.misclassified is not None:
            pairs = stated_pairs(self.misclassified, "misclassified")
            object.__setattr__(self, "misclassified", pairs)
        if self.censored is not None:
            stated = dict(self.censored) if isinstance(self.censored, dict | tuple) else {None: 0}
            if not all(isinstance(code, Real) for code in stated):
                raise ModelError("`censored` must be a dict such as {99: [1, 2, 3]}.")
            codes = tuple((code, tuple(np.ravel(among).tolist())) for code, among in stated.items())
            object.__setattr__(self, "censored", codes)

    def bind(self, data: Cohort, states: int) -> "ObservedStates":
        if len(data.outcomes) != 1 or data.levels:
            raise DataError(
                "Observed() needs one outcome, which holds the states as numbers from 1. "
                "Name it with {--outcomes}.",
                code="one-outcome",
            )
        return self._emission(data.outcomes, states)

    def assume(self, given: dict[str, Any], states: int) -> "ObservedStates":
        return self._emission(("observed",), states)

    def _emission(self, outcomes: tuple[str, ...], states: int) -> "ObservedStates":
        support, pairs = np.eye(states, dtype=bool), self.misclassified
        if pairs is not None:
            # The matrix may have rows and columns for deaths, which are never misread.
            size = states if isinstance(pairs, str) else max(len(pairs), states)
            stated = pair_matrix(pairs, size, "misclassified") & ~np.eye(size, dtype=bool)
            if stated.sum() > stated[:states, :states].sum():
                raise ModelError(f"`misclassified` must keep to the living states, 1 to {states}.")
            support |= stated[:states, :states]
        for code, among in self.censored or ():
            if code in numbered(states) or not among or not set(among) <= set(numbered(states)):
                raise ModelError(
                    f"`censored` must take a code that is no state to living states from 1 to "
                    f"{states}, not {code} to {list(among)}."
                )
        return ObservedStates(
            states=states,
            outcomes=outcomes,
            support=support,
            exact=self.exact,
            censored=self.censored or (),
        )


class ObservedRows(NamedTuple):
    """By line."""

    codes: IntArray
    possible: BoolArray  # (lines, states): the true states that the row leaves open
    reading: FloatArray  # (lines, states): 1 at the state seen, where it may have been misread
    exact: BoolArray
    entering: IntArray  # the state of a first row where it is certain, and otherwise -1


@dataclass(frozen=True, eq=False, kw_only=True)
class ObservedStates(Emission[ObservedRows]):
    """Parameter `misclassification`, if the `support` allows any.

    With `entry`, the chain's fixed distribution of first states, each certain first row cancels
    its own term, which makes the likelihood conditional on it.
    """

    support: BoolArray
    exact: str | None = None
    censored: tuple[tuple[float, tuple[int, ...]], ...] = ()
    entry: FloatArray | None = None

    @property
    def hidden(self) -> bool:
        """Whether a state can be misread."""
        return bool(self.support.sum() > self.states)

    @cached_property
    def _simplex(self) -> Simplex:
        return Simplex.rows(self.support)

    def declare(self) -> Sequence[Parameter]:
        axes = {"state": numbered(self.states), "to": numbered(self.states)}
        # Readings that are right more often than not are what gives the states their numbers.
        prior = Dirichlet(self._simplex, first=4.0)
        return [Parameter("misclassification", {**axes}, self._simplex, prior)][: self.hidden]

    @property
    def predictors(self) -> tuple[str, ...]:
        return ()

    @property
    def labels_fixed(self) -> bool:
        return True

    @property
    def enough_starts(self) -> int:
        return 3 if self.hidden else 1

    def _seen(self, data: Cohort) -> BoolArray:
        """(rows, states): the states for which each row's value stands."""
        values = data.values[:, :1]
        seen = (values == np.arange(1, self.states + 1)) | np.isnan(values)
        for code, among in self.censored:
            seen[values[:, 0] == code] = np.isin(numbered(self.states), among)
        if (bad := np.flatnonzero(~seen.any(axis=1))).size:
            raise DataError(
                f"Column `{data.outcomes[0]}` has {values[bad[0], 0]:g} at {data.locate(bad[0])}, "
                f"but a visit's state is a whole number from 1 to {self.states}. Correct it, use "
                "more states, or say what it stands for with `censored`."
            )
        return np.asarray(seen)

    def _exact(self, data: Cohort) -> BoolArray:
        """The rows whose value the `exact` column vouches for."""
        if self.exact is None or not data.observed.any():
            return np.zeros(len(data), bool)
        flags = np.nan_to_num(Covariates(data, "exact").numbers(self.exact))
        if (bad := np.flatnonzero((flags != 0) & (flags != 1))).size:
            raise DataError(
                f"Column `{self.exact}` has {flags[bad[0]]:g} at {data.locate(bad[0])}, but "
                "`exact` needs 0 or 1."
            )
        return np.asarray((flags == 1) & data.observed)

    def prepare(self, data: Cohort) -> ObservedRows:
        seen, exact = self._seen(data), self._exact(data) | (not self.hidden)
        first = data.position == 0
        codes, chosen = distinct_rows(data, [data.values[:, 0], exact, first])
        seen, exact = seen[chosen], exact[chosen]
        known = np.full(len(chosen), UNKNOWN)
        if data.known_state is not None:
            known = data.known_state[chosen]
            known = np.where((known >= 0) & (known < self.states), known, UNKNOWN)  # the living
        misread = ~exact & (known == UNKNOWN) & (seen.sum(axis=1) == 1)
        pinned = (known[:, None] == UNKNOWN) | (known[:, None] == np.arange(self.states))
        possible = (seen | (misread | (~exact & (known != UNKNOWN)))[:, None]) & pinned
        certain = first[chosen] & (possible.sum(axis=1) == 1)
        entering = np.where(certain, possible.argmax(axis=1), UNKNOWN)
        reading = np.asarray(seen & misread[:, None], dtype=float)
        return ObservedRows(codes, possible, reading, exact | (known != UNKNOWN), entering)

    def first_states(self, data: Cohort) -> IntArray:
        """Each patient's first state where it is certain, and otherwise -1."""
        rows = self.prepare(data)
        return rows.entering[rows.codes[data.starts]]

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        if not self.hidden:
            return {}
        error = rng.uniform(0.02, 0.5, (self.states, 1)) if attempt else 0.2
        spread = self.support / self.support.sum(axis=1, keepdims=True)
        return {"misclassification": (1 - error) * np.eye(self.states) + error * spread}

    def _matrix(self, params: Params) -> FloatArray:
        return params["misclassification"] if self.hidden else np.eye(self.states)

    def log_density(self, params: Params, rows: ObservedRows) -> FloatArray:
        chance = rows.possible.astype(float)
        if self.hidden:
            misread = rows.reading.any(axis=1)
            chance[misread] = rows.reading[misread] @ params["misclassification"].T
        if self.entry is not None:
            chance /= np.where(rows.entering == UNKNOWN, 1.0, self.entry[rows.entering])[:, None]
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(chance))

    def statistics(self, params: Params, rows: ObservedRows, weights: FloatArray) -> Statistics:
        return {"readings": weights.T @ rows.reading}

    def update(self, params: Params, statistics: Statistics) -> Params:
        if not self.hidden:
            return {}
        readings = statistics["readings"]
        totals = readings.sum(axis=1, keepdims=True)
        matrix = np.divide(readings, totals, out=self._matrix(params).copy(), where=totals > 1e-100)
        return {"misclassification": np.where(matrix > 1e-60, matrix, 0.0)}

    def level(self, params: Params) -> FloatArray:
        lead = next(iter(params.values())).shape[:-2]  # of the chain's matrix, or of this one
        return np.broadcast_to(np.arange(1.0, self.states + 1), (*lead, self.states))

    def marginals(self, params: Params, rows: ObservedRows) -> list[Marginal]:
        chance = np.where(rows.exact[:, None, None], np.eye(self.states), self._matrix(params))
        return [Choice(chance, np.broadcast_to(np.arange(1.0, self.states + 1), chance.shape))]

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        return self._simplex.score(self._matrix(params), statistics["readings"])
