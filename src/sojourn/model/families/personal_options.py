"""The options that give counts and ordinal items personal effects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.data.limits import within
from sojourn.errors import ModelError
from sojourn.model.families.base import Emission
from sojourn.model.families.integrable import Shiftable
from sojourn.model.families.offsets import Offsets
from sojourn.terms.design import Terms

MOST_EFFECTS = 128


@dataclass(frozen=True, kw_only=True)
class PersonalOptions:
    """Normal effects for each patient and outcome, on the scale of the other terms.

    Attributes:
        personal: A formula for terms whose effect differs by patient. `1` is a personal offset.
        personal_states: A 0 or 1 for each state: whether the personal offset applies in it.
    """

    personal: str | None = None
    personal_states: Any = None

    def __post_init__(self) -> None:
        if self.personal_states is not None:
            object.__setattr__(self, "personal_states", checked_mask(self.personal_states))

    def personalised(self, base: Emission[Any], data: Cohort | None) -> Emission[Any]:
        """`base` with the personal terms, if there are any, learned from the data if given."""
        if data is None:
            terms = Terms.assume(self.personal, role="personal", intercept=True)
        else:
            terms = Terms.learn(self.personal, data, role="personal", intercept=True)
        mask = offset_states(self.personal_states, terms, base.states)
        if not terms.names:
            return base
        assert isinstance(base, Shiftable)
        count, remedy = len(base.outcomes) * len(terms.names), "Use fewer items, or Gaussian()."
        within(count, MOST_EFFECTS, "personal effects for each patient", remedy)
        return Offsets(
            states=base.states, outcomes=base.outcomes, base=base, terms=terms, mask=mask
        )


def checked_mask(personal_states: Any) -> tuple[int, ...]:
    """The user's `personal_states` as zeros and ones."""
    mask = np.asarray(personal_states, dtype=object)
    if mask.ndim != 1 or not np.isin(mask, (0, 1)).all() or not mask.any():
        raise ModelError("`personal_states` must hold a 0 or 1 for each state, and one 1.")
    return tuple(map(int, mask))


def offset_states(mask: tuple[int, ...] | None, personal: Terms, states: int) -> tuple[int, ...]:
    """Whether the personal offset applies in each state."""
    if mask and len(mask) != states:
        raise ModelError(f"`personal_states` needs a 0 or 1 for each of the {states} states.")
    if mask and "1" not in personal.names:
        raise ModelError('`personal_states` masks the personal offset. Add personal="1".')
    return mask or (1,) * states
