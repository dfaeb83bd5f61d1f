"""The options for moves that can happen at any time."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.deaths import Deaths
from sojourn.errors import DataError, ModelError
from sojourn.model.chains.allowed import MoveOptions
from sojourn.model.chains.intensities import ContinuousChain


@dataclass(frozen=True, kw_only=True)
class ContinuousTime(MoveOptions):
    """Moves happen at any time, at a rate for each, so visits need no grid.

    Attributes:
        death: The last state, if it is death, or the last few for several causes. It is never
            left, has no outcomes, and is entered at the very time of the row that records it.
        death_code: The value of an outcome that marks such a row, or one for each cause. Not
            needed with `Observed`, or where `known_state` gives the deaths.
        alive_code: The value of an outcome that marks a row at which the patient was alive but
            not examined, such as the end of follow-up.
        first_state: The state in which every record starts. By default that is estimated.
    """

    death: Any = None
    death_code: Any = None
    alive_code: float | None = None
    first_state: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for option, kind, cast in (("death", Integral, int), ("death_code", Real, float)):
            if (value := getattr(self, option)) is not None:
                values = np.ravel(value).tolist()
                if not all(isinstance(x, kind) and not isinstance(x, bool) for x in values):
                    raise ModelError(f"`{option}` must be a number, or a list, not {value!r}.")
                object.__setattr__(self, option, tuple(map(cast, values)))
        if self.death_code and len(set(self.death_code)) != len(self.death or ()):
            raise ModelError("`death_code` needs one distinct code for each state in `death`.")
        if self.alive_code is not None and not (
            self.death
            and isinstance(self.alive_code, Real)
            and self.alive_code not in (self.death_code or ())
        ):
            raise ModelError("`alive_code` needs `death`, and a number that does not mark one.")

    def deaths(self, states: int) -> Deaths | None:
        """Which states are deaths."""
        if not self.death:
            return None
        living = states - len(self.death)
        if living < 1 or self.death != tuple(range(living + 1, states + 1)):
            raise ModelError(
                f"`death` must be the last of the {states} states, or the last few in order, "
                "and leave at least one for the living."
            )
        return Deaths(living, self.death_code or (), self.alive_code)

    def bind(self, data: Cohort | None, states: int) -> ContinuousChain:
        allowed, deaths = self.allowed_moves(states), self.deaths(states)
        living = deaths.living if deaths else states
        allowed[living:] = np.eye(states, dtype=bool)[living:]
        if deaths and data is not None:
            data = deaths.marked(data)
            if (deaths.states(data) == UNKNOWN).all():
                raise DataError(
                    "No row records a death. Give the outcome's value that marks one with "
                    "--death-code (death_code= in Python), or mark them in the known states."
                )
        return ContinuousChain(
            states=states,
            effects=self.effects(data, allowed),
            entry=self._entry(states, living),
            dying=deaths,
            clock=None if data is None else data.clock,
        )

    def _entry(self, states: int, living: int) -> FloatArray | None:
        if self.first_state is None:
            return None
        if self.first_state not in range(1, living + 1):
            raise ModelError(f"`first_state` must be from 1 to {living}, not {self.first_state!r}.")
        return np.asarray(np.arange(1, states + 1) == self.first_state, dtype=float)
