"""An outcome that is the state itself, perhaps misread."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.data.pairs import pair_matrix, stated_pairs
from sojourn.errors import DataError, ModelError
from sojourn.model.families.base import EmissionOptions
from sojourn.model.families.readings import ObservedStates
from sojourn.model.families.state_labels import Coding, coding, found_labels, stated_labels
from sojourn.model.predictor import learned
from sojourn.parameters import numbered


@dataclass(frozen=True, kw_only=True)
class Observed(EmissionOptions):
    """The outcome is the state: its number from 1 or from 0, or its name.

    Attributes:
        misclassified: How a true state (the row) may be misread (the column), as a 0/1 matrix or
            as text such as "1-2, 2-1". A row with a known state is not misread.
        exact: A column that is 1 in the rows that are not misread, in place of known states.
        censored: Codes that stand for one of several states, as in `{99: [1, 2, 3]}`.
        by: A formula for covariates on the odds of each misreading, taken from its own row.
        labels: The outcome's value for each state in order, deaths included, such as
            `["well", "ill", "dead"]`. Other options and all results count those from 1.
    """

    misclassified: Any = None
    exact: str | None = None
    censored: Any = None
    by: str | None = None
    labels: Any = None

    def __post_init__(self) -> None:
        if self.labels is not None:
            object.__setattr__(self, "labels", stated_labels(self.labels))
        if self.by and self.misclassified is None:
            raise ModelError("`by` in Observed() acts on misreadings. Give `misclassified` too.")
        if self.misclassified is not None:
            pairs = stated_pairs(self.misclassified, "misclassified")
            object.__setattr__(self, "misclassified", pairs)
        if self.censored is not None:
            stated = dict(self.censored) if isinstance(self.censored, dict | tuple) else {None: 0}
            if not all(isinstance(code, Real | str) for code in stated):
                raise ModelError("`censored` must be a dict such as {99: [1, 2, 3]}.")
            codes = tuple((code, tuple(np.ravel(among).tolist())) for code, among in stated.items())
            object.__setattr__(self, "censored", codes)

    def labelled(self, data: Cohort, states: int, others: Sequence[float], ordered: bool) -> Self:
        """With the labels that the data show, if none were stated. See `found_labels`."""
        if self.labels is not None or len(data.outcomes) != 1:
            return self
        others = [*others, *(code for code, _ in self.censored or ())]
        ordered = ordered or self.misclassified is not None or self.censored is not None
        return replace(self, labels=found_labels(data, states, others, ordered))

    def coded(self, data: Cohort | None, states: int) -> tuple[Coding, tuple[float, ...]]:
        """The outcome's values for the states, and those for the censored codes."""
        labels = self.labels or numbered(states)
        codes, levels = coding([*labels, *(code for code, _ in self.censored or ())], data)
        return Coding(codes[: len(labels)], levels), codes[len(labels) :]

    def bind(self, data: Cohort, states: int) -> ObservedStates:
        if len(data.outcomes) != 1:
            raise DataError(
                "Observed() needs one outcome, which holds the states. Name it with {--outcomes}.",
                code="one-outcome",
            )
        return self.labelled(data, states, (), False)._emission(data, states)

    def assume(self, given: dict[str, Any], states: int) -> ObservedStates:
        return self._emission(None, states)

    def _emission(self, data: Cohort | None, states: int) -> ObservedStates:
        (codes, levels), vague = self.coded(data, states)
        if len(codes) < states:
            raise ModelError(
                f"The model has {states} living states, but only these are named: "
                f"{', '.join(self.labels)}. Use fewer states, or name them all in `labels`."
            )
        support, pairs = np.eye(states, dtype=bool), self.misclassified
        if pairs is not None:
            # The matrix may have rows and columns for deaths, which are never misread.
            size = states if isinstance(pairs, str) else max(len(pairs), states)
            stated = pair_matrix(pairs, size, "misclassified") & ~np.eye(size, dtype=bool)
            if stated.sum() > stated[:states, :states].sum():
                raise ModelError(f"`misclassified` must keep to the living states, 1 to {states}.")
            support |= stated[:states, :states]
        censored = tuple(zip(vague, (among for _, among in self.censored or ()), strict=True))
        for (code, among), value in zip(self.censored or (), vague, strict=True):
            if value in codes[:states] or not among or not set(among) <= set(numbered(states)):
                raise ModelError(
                    f"`censored` must take a code that is no state to living states from 1 to "
                    f"{states}, not {code} to {list(among)}."
                )
        return ObservedStates(
            states=states,
            outcomes=("observed",) if data is None else data.outcomes,
            support=support,
            exact=self.exact,
            censored=censored,
            terms=learned(self.by, data, "misclassified by"),
            labels=self.labels or (),
            codes=codes[:states],
            categories=levels,
        )
