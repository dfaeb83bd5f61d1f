"""Personal effects on the moves: each patient's own log-odds or log hazard of each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.model.chains.allowed import MoveOptions
from sojourn.model.chains.base import Transition
from sojourn.model.chains.effects import design_before, learned_before
from sojourn.model.chains.regression import Regression
from sojourn.model.latents.base import BY_ROW, Latent
from sojourn.model.latents.personal import PersonalEffects
from sojourn.model.parameter import Axes
from sojourn.parameters import numbered


@dataclass(frozen=True, kw_only=True)
class PersonalMoveOptions(MoveOptions):
    """The options of a Markov chain.

    A semi-Markov one has no `personal`: patients who differ in pace look just like stays whose
    chance of ending falls with their age, so that the data could not tell the two apart.

    Attributes:
        personal: A formula for terms whose effect on each move differs by patient. `1` gives each
            patient their own log-odds or log hazard of each move.
    """

    personal: str | None = None

    def latents(self, transition: Transition[Any], data: Cohort | None) -> list[Latent]:
        terms = learned_before(self.personal, data, "personal", intercept=True)
        if not terms.names:
            return []
        moves = cast(Regression[Any], transition).effects.allowed & ~np.eye(
            transition.states, dtype=bool
        )
        labels = tuple(f"{source}-{target}" for source, target in np.argwhere(moves) + 1)
        units, mask = np.ones(len(labels)), np.ones((1, len(labels)), bool)
        effects = MoveEffects(predictors=labels, units=units, terms=terms, mask=mask, moves=moves)
        return [effects] if labels else []


@dataclass(frozen=True, eq=False, kw_only=True)
class MoveEffects(PersonalEffects):
    """Parameter `move_sd`, which is 0 but for the allowed `moves`."""

    moves: BoolArray
    on_moves: ClassVar[bool] = True
    name: ClassVar[str] = "move_sd"
    key: ClassVar[str] = f"{BY_ROW}move_effects"

    @property
    def axes(self) -> Axes:
        return {"state": numbered(len(self.moves)), "to": numbered(len(self.moves))}

    @cached_property
    def rows(self) -> IntArray:
        return np.flatnonzero(self.moves)

    def design(self, data: Cohort) -> FloatArray:
        return design_before(self.terms, data)
