"""Which rows record a death."""

from dataclasses import dataclass, replace

import numpy as np

from sojourn.arrays import BoolArray, IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.errors import DataError

# In place of a known state: some living one.
ALIVE = -2


@dataclass(frozen=True)
class Deaths:
    """The states after the first `living` are deaths, each with its code if there are `codes`.

    A row records a death if that is its known state, or if any outcome holds the code. One
    that holds the `alive_code` says that the patient was alive, and no more.
    """

    living: int
    codes: tuple[float, ...] = ()
    alive_code: float | None = None

    def marked(self, data: Cohort) -> Cohort:
        """The same rows with each code turned into a known state, and no outcome."""
        known = np.full(len(data), UNKNOWN) if data.known_state is None else data.known_state.copy()
        for state, code in enumerate(self.codes, start=self.living):
            coded = (data.values == code).any(axis=1)
            if (clash := np.flatnonzero(coded & (known != UNKNOWN) & (known != state))).size:
                raise DataError(
                    f"The outcome at {data.locate(clash[0])} is {code:g}, which marks death, but "
                    f"its known state is {known[clash[0]] + 1}. Correct one of them."
                )
            known[coded] = state
        dead = known >= self.living
        contact = (
            (data.values == self.alive_code).any(axis=1) if self.alive_code is not None else False
        )
        known[contact & (known == UNKNOWN)] = ALIVE
        if not (blank := dead | contact).any():
            return data
        alive = ~dead & (data.observed | (known != UNKNOWN))
        if (risen := np.flatnonzero(alive & after(data, dead))).size:
            raise DataError(
                f"There is a visit at {data.locate(risen[0])}, after that patient's death. "
                "Correct the time or the death."
            )
        if (unborn := np.flatnonzero(dead[data.starts])).size:
            raise DataError(
                f"The record that starts at {data.locate(data.starts[unborn[0]])} starts with a "
                "death. Add the visit at which follow-up began, or remove the patient."
            )
        return replace(
            data, values=np.where(blank[:, None], np.nan, data.values), known_state=known
        )

    def states(self, marked: Cohort) -> IntArray:
        """Each row's state where it records a death, and otherwise -1."""
        known = marked.known_state
        if known is None:
            return np.full(len(marked), UNKNOWN)
        return np.where(known >= self.living, known, UNKNOWN)

    def alive(self, marked: Cohort) -> BoolArray:
        """Whether each row shows that the patient was alive, known states aside."""
        return np.asarray(marked.observed | (marked.known_state == ALIVE))

    def among_living(self, marked: Cohort) -> Cohort:
        """The rows as a model of the living states sees them: a death is a blank."""
        known = marked.known_state
        if known is None:
            return marked
        known = np.where((known >= 0) & (known < self.living), known, UNKNOWN)
        return replace(marked, known_state=known if (known != UNKNOWN).any() else None)

    def survivors(self, data: Cohort) -> IntArray:
        """The positions of the patients with no death on record."""
        dead = self.states(self.marked(data)) != UNKNOWN
        return np.flatnonzero(~np.logical_or.reduceat(dead, data.starts))


def after(data: Cohort, event: BoolArray) -> BoolArray:
    """Whether each row comes after one of its own patient's with the event."""
    before: IntArray = np.cumsum(event) - event
    return np.asarray(before > before[data.starts][data.patient])
