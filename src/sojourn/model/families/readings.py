"""The chance of each reading in each state, for an outcome that is the state itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.errors import DataError
from sojourn.model.chains.effects import Effects
from sojourn.model.chains.regression import EFFECT_SD
from sojourn.model.constraints import Simplex
from sojourn.model.families.base import Emission
from sojourn.model.families.choice import Choice
from sojourn.model.families.lines import distinct_rows
from sojourn.model.families.marginals import Marginal
from sojourn.model.logit import shares
from sojourn.model.newton import newton_step
from sojourn.model.parameter import Parameter
from sojourn.model.predictor import EffectScale
from sojourn.model.priors import Dirichlet
from sojourn.parameters import Params, Statistics, numbered
from sojourn.terms.design import Terms
from sojourn.terms.values import Covariates, label


class ObservedRows(NamedTuple):
    """By line."""

    codes: IntArray
    possible: BoolArray  # (lines, states): the true states that the row leaves open
    reading: FloatArray  # (lines, states): 1 at the state seen, where it may have been misread
    exact: BoolArray
    entering: IntArray  # the state of a first row where it is certain, and otherwise -1
    values: FloatArray  # (lines, terms)


@dataclass(frozen=True, eq=False, kw_only=True)
class ObservedStates(Emission[ObservedRows]):
    """Parameter `misclassification`, if the `support` allows any.

    With `terms`, `misclassification_by` holds log odds ratios against being read rightly. `codes`
    are the outcome's values for the states, and `categories` the text that values stand for.

    With `entry`, the chain's fixed distribution of first states, each certain first row cancels
    its own term, which makes the likelihood conditional on it.
    """

    support: BoolArray
    exact: str | None = None
    censored: tuple[tuple[float, tuple[int, ...]], ...] = ()
    entry: FloatArray | None = None
    terms: Terms = field(default_factory=Terms)
    labels: tuple[str, ...] = ()
    codes: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()

    @cached_property
    def _values(self) -> FloatArray:
        return np.array(self.codes or numbered(self.states), float)

    @cached_property
    def _effects(self) -> Effects:
        return Effects.on(self.support, self.terms)

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        return {self.outcomes[0]: self.categories} if self.categories else {}

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.terms.variables

    @property
    def state_labels(self) -> tuple[str, ...]:
        return () if self.labels == tuple(map(str, numbered(len(self.labels)))) else self.labels

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.state_labels:
            return ()
        pairs = ", ".join(f"{state} is `{text}`" for state, text in enumerate(self.labels, 1))
        return (f"States are counted from 1: {pairs}.",)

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
        scale = EffectScale("on the log-odds", EFFECT_SD, self.priors)
        return [
            Parameter("misclassification", {**axes}, self._simplex, prior),
            scale.declare("misclassification_by", {**axes}, self.terms, self._effects.constraint),
        ][: 2 * self.hidden]

    def _moved(self, params: Params, direction: int) -> Params:
        if not self.terms.names:
            return params
        factors = self._effects.factors(params["misclassification_by"], self.terms.centre)
        return params | {"misclassification": shares(self._matrix(params) * factors**direction)}

    def centred(self, params: Params) -> Params:
        return self._moved(params, 1)

    def uncentred(self, params: Params) -> Params:
        return self._moved(params, -1)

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
        seen = (values == self._values) | np.isnan(values)
        for code, among in self.censored:
            seen[values[:, 0] == code] = np.isin(numbered(self.states), among)
        if (bad := np.flatnonzero(~seen.any(axis=1))).size:
            found = values[bad[0], 0]
            wanted = f"a whole number from 1 to {self.states}"
            if self.state_labels:
                wanted = f"one of {', '.join(self.labels[: self.states])}"
            raise DataError(
                f"Column `{data.outcomes[0]}` has "
                f"{self.categories[int(found)] if self.categories else label(found)} at "
                f"{data.locate(bad[0])}, but a visit's state is {wanted}. Correct it, use more "
                "states, or say what it stands for with `labels` or `censored`."
            )
        return np.asarray(seen)

    def _exact(self, data: Cohort) -> BoolArray:
        """The rows whose value the `exact` column vouches for."""
        if self.exact is None or not data.observed.any():
            return np.zeros(len(data), bool)
        return Covariates(data, "exact").flags(self.exact) & data.observed

    def prepare(self, data: Cohort) -> ObservedRows:
        seen, exact = self._seen(data), self._exact(data) | (not self.hidden)
        first, values = data.position == 0, self.terms.matrix(data)
        codes, chosen = distinct_rows(data, [data.values[:, 0], exact, first, *values.T])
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
        exact |= known != UNKNOWN
        return ObservedRows(codes, possible, reading, exact, entering, values[chosen])

    def first_states(self, data: Cohort) -> IntArray:
        """Each patient's first state where it is certain, and otherwise -1."""
        rows = self.prepare(data)
        return rows.entering[rows.codes[data.starts]]

    def start(self, data: Cohort, rng: Generator, attempt: int, progressive: bool) -> Params:
        if not self.hidden:
            return {}
        error = rng.uniform(0.02, 0.5, (self.states, 1)) if attempt else 0.2
        spread = self.support / self.support.sum(axis=1, keepdims=True)
        start = {
            "misclassification": (1 - error) * np.eye(self.states) + error * spread,
            "misclassification_by": np.zeros((*spread.shape, len(self.terms.names))),
        }
        return {name: start[name] for name in self.layout}

    def _matrix(self, params: Params) -> FloatArray:
        return params["misclassification"] if self.hidden else np.eye(self.states)

    def _matrices(self, params: Params, rows: ObservedRows) -> FloatArray:
        """(lines, states, readings)."""
        if not self.terms.names:
            return np.broadcast_to(self._matrix(params), (len(rows.exact), *self.support.shape))
        factors = self._effects.factors(params["misclassification_by"], rows.values)
        return shares(self._matrix(params) * factors)

    def log_density(self, params: Params, rows: ObservedRows) -> FloatArray:
        chance = rows.possible.astype(float)
        if self.hidden:
            misread = rows.reading.any(axis=1)
            chance[misread] = np.einsum("lsr,lr->ls", self._matrices(params, rows), rows.reading)[
                misread
            ]
        if self.entry is not None:
            chance /= np.where(rows.entering == UNKNOWN, 1.0, self.entry[rows.entering])[:, None]
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(chance))

    def statistics(self, params: Params, rows: ObservedRows, weights: FloatArray) -> Statistics:
        if not self.terms.names:
            return {"readings": weights.T @ rows.reading}
        design, counts = (
            self._effects.standardised(rows.values),
            weights[..., None] * rows.reading[:, None],
        )
        moments = self._effects.logit_moments(design, self._matrices(params, rows), counts)
        return {"score": moments[0], "information": moments[1]}

    def update(self, params: Params, statistics: Statistics) -> Params:
        if not self.hidden:
            return {}
        if self.terms.names:
            gradient, precision = self.penalty_moments(params)
            step = newton_step(statistics["score"] + gradient, statistics["information"], precision)
            return self.unpack(self.pack(params) + step)
        readings = statistics["readings"]
        totals = readings.sum(axis=1, keepdims=True)
        matrix = np.divide(readings, totals, out=self._matrix(params).copy(), where=totals > 1e-100)
        return {"misclassification": np.where(matrix > 1e-60, matrix, 0.0)}

    def level(self, params: Params) -> FloatArray:
        lead = next(iter(params.values())).shape[:-2]  # of the chain's matrix, or of this one
        return np.broadcast_to(np.arange(1.0, self.states + 1), (*lead, self.states))

    def marginals(self, params: Params, rows: ObservedRows) -> list[Marginal]:
        chance = np.where(
            rows.exact[:, None, None], np.eye(self.states), self._matrices(params, rows)
        )
        return [Choice(chance, np.broadcast_to(self._values, chance.shape))]

    def score(self, params: Params, statistics: Statistics) -> FloatArray:
        if self.terms.names:
            return statistics["score"]
        return self._simplex.score(self._matrix(params), statistics["readings"])
