"""The `shared` and `by_state` terms of an emission with a linear predictor for each state."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.terms.design import Terms, distance


@dataclass(frozen=True, eq=False)
class Predictors:
    """Its coefficients are each state's intercept, the shared effects, then each state's own.

    They act on standardised terms, so the intercepts are those at the terms' means.
    """

    shared: Terms = field(default_factory=Terms)
    by_state: Terms = field(default_factory=Terms)

    def __post_init__(self) -> None:
        if both := sorted(set(self.shared.names) & set(self.by_state.names)):
            raise ModelError(f"`{both[0]}` is in both `shared` and `by_state`. Keep it in one.")

    @classmethod
    def of(cls, shared: str | None, by_state: str | None, data: Cohort | None) -> Self:
        """The terms of two formulas, learned from the data if there are any."""
        return cls(
            *(
                Terms.assume(text, role=role)
                if data is None
                else Terms.learn(text, data, role=role)
                for role, text in (("shared", shared), ("by_state", by_state))
            )
        )

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that the terms use."""
        return self.shared.variables + self.by_state.variables

    @property
    def width(self) -> int:
        """The number of columns in `design`."""
        return 1 + len(self.shared.names) + len(self.by_state.names)

    def notes(self, intercept: str) -> tuple[str, ...]:
        """A sentence for each term at whose mean, not at 0, the `intercept` is reported."""
        return tuple(
            f"`{intercept}` is at the mean of `{name}` ({centre:g}), as 0 lies far outside "
            "its range."
            for terms in (self.shared, self.by_state)
            for name, centre, away in zip(terms.names, terms.centre, distance(terms), strict=True)
            if away != centre
        )

    def design(self, data: Cohort) -> FloatArray:
        """A column of ones, then the standardised terms."""
        parts = ((t.matrix(data) - t.centre) / t.scale for t in (self.shared, self.by_state))
        return np.hstack([np.ones((len(data), 1)), *parts])

    def places(self, states: int) -> IntArray:
        """(states, width): which coefficient each column of `design` meets in each state."""
        shared, own = len(self.shared.names), len(self.by_state.names)
        return np.column_stack(
            [
                np.arange(states),
                np.tile(states + np.arange(shared), (states, 1)),
                states + shared + np.arange(states * own).reshape(states, own),
            ]
        )

    def _centring(self, shared: FloatArray, by_state: FloatArray) -> FloatArray:
        return (shared @ distance(self.shared))[..., None] + by_state @ distance(self.by_state)

    def join(self, intercept: FloatArray, shared: FloatArray, by_state: FloatArray) -> FloatArray:
        """From (..., states), (..., terms) and (..., states, terms), in the user's units."""
        own = (by_state * self.by_state.scale).reshape(*intercept.shape[:-1], -1)
        centred = intercept + self._centring(shared, by_state)
        return np.concatenate([centred, shared * self.shared.scale, own], axis=-1)

    def part(
        self, coefficients: FloatArray, states: int
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The inverse of `join`."""
        centred, shared, own = np.split(coefficients, [states, states + len(self.shared.names)], -1)
        shared = shared / self.shared.scale
        by_state = own.reshape(*centred.shape, len(self.by_state.names)) / self.by_state.scale
        return centred - self._centring(shared, by_state), shared, by_state
