"""The options for moves that can happen at any time."""

from dataclasses import dataclass

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.model.chains.exact import ExactMoves
from sojourn.model.chains.intensities import ContinuousChain, usual_intensity
from sojourn.model.chains.personal import PersonalMoveOptions


@dataclass(frozen=True, kw_only=True)
class ContinuousTime(PersonalMoveOptions):
    """Moves happen at any time, at a rate for each, so visits need no grid. Deaths are exact.

    Attributes:
        first_state: The state in which every record starts. By default that is estimated.
        exact: True if every move has a row at its own time, so that the state held from each row
            until the next. Or a 0/1 column, or a condition such as "obstype == 2", that marks
            such rows among visits. By default True for a table that has a row for each move.
        advance: Whether the time, and a covariate of `by` that keeps time such as an age, move
            on between rows. False holds them at the earlier row, like other covariates.
    """

    first_state: int | None = None
    exact: bool | str | None = None
    advance: bool = True

    @property
    def tells_states_apart(self) -> bool:
        return super().tells_states_apart or self.first_state is not None

    def bind(self, data: Cohort | None, states: int) -> ContinuousChain:
        learned, entry = self.learned(data, states), None
        if self.first_state is not None:
            living = states - len(self.death or ())
            if self.first_state not in range(1, living + 1):
                raise ModelError(
                    f"`first_state` must be from 1 to {living}, not {self.first_state!r}."
                )
            entry = np.asarray(np.arange(1, states + 1) == self.first_state, dtype=float)
            if self.first_by:
                raise ModelError("Give `first_state` or `first_by`, not both.")
        if not isinstance(self.exact, bool | str | None):
            raise ModelError(f"`exact` must be True or the name of a column, not {self.exact!r}.")
        exact = data is not None and data.exact_moves if self.exact is None else self.exact
        if exact:
            learned["exact"] = ExactMoves(None if exact is True else exact)
        if data is not None:
            learned |= {"clock": data.clock, "usual": usual_intensity(data)}
        return ContinuousChain(**learned, entry=entry, advance=self.advance)
