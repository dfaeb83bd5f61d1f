"""The options for moves that can happen at any time."""

from dataclasses import dataclass

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.errors import ModelError
from sojourn.model.chains.intensities import ContinuousChain, usual_intensity
from sojourn.model.chains.personal import PersonalMoveOptions


@dataclass(frozen=True, kw_only=True)
class ContinuousTime(PersonalMoveOptions):
    """Moves happen at any time, at a rate for each, so visits need no grid. Deaths are exact.

    Attributes:
        first_state: The state in which every record starts. By default that is estimated.
    """

    first_state: int | None = None

    def bind(self, data: Cohort | None, states: int) -> ContinuousChain:
        learned, entry = self.learned(data, states), None
        if self.first_state is not None:
            living = states - len(self.death or ())
            if self.first_state not in range(1, living + 1):
                raise ModelError(
                    f"`first_state` must be from 1 to {living}, not {self.first_state!r}."
                )
            entry = np.asarray(np.arange(1, states + 1) == self.first_state, dtype=float)
        if data is None:
            return ContinuousChain(**learned, entry=entry)
        return ContinuousChain(
            **learned, entry=entry, clock=data.clock, usual=usual_intensity(data)
        )
