"""Which moves between states a model allows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sojourn.arrays import BoolArray
from sojourn.data.cohort import Cohort
from sojourn.data.pairs import pair_matrix, stated_pairs
from sojourn.errors import ModelError
from sojourn.model.chains.base import TransitionOptions
from sojourn.model.chains.effects import Effects, Restrictions


@dataclass(frozen=True, kw_only=True)
class MoveOptions(TransitionOptions):
    """The options that every kind of transition takes.

    Attributes:
        progressive: Allow moves to later states only.
        allowed: The moves that can happen, as a 0/1 matrix or as text such as "1-2, 2-3". Staying
            is always allowed.
        by: A formula for covariates on the moves. A move takes them from the row that it leaves.
        equal: For a term of `by`, the moves that share one effect: "all", or a group such as
            "1-2, 2-3", or several groups such as "1-2, 2-3; 2-1, 3-2".
        only: For a term of `by`, the only moves on which it acts, such as "1-2, 2-3".
    """

    progressive: bool = False
    allowed: Any = None
    by: str | None = None
    equal: Any = None
    only: Any = None

    def __post_init__(self) -> None:
        if self.allowed is not None:
            object.__setattr__(self, "allowed", stated_pairs(self.allowed, "allowed"))
        for option in ("equal", "only"):
            if (value := getattr(self, option)) is not None:
                object.__setattr__(self, option, _by_term(value, option))

    def allowed_moves(self, states: int) -> BoolArray:
        """(states, states), with a true diagonal."""
        allowed = np.ones((states, states), bool)
        if self.allowed is not None:
            allowed = pair_matrix(self.allowed, states, "allowed") | np.eye(states, dtype=bool)
        return np.triu(allowed) if self.progressive else allowed

    def effects(self, data: Cohort | None, allowed: BoolArray) -> Effects:
        """The terms of `by` on these moves, learned from the data if there are any."""
        return Effects.of(allowed, self.by, data, self.equal or (), self.only or ())


def _by_term(value: Any, option: str) -> Restrictions:
    """A dict of term to moves as pairs of the term and one group of moves in text."""
    if not isinstance(value, dict | tuple):
        raise ModelError(f'`{option}` must be a dict such as {{"dose": "1-2, 2-3"}}.')
    groups = []
    for term, moves in value.items() if isinstance(value, dict) else value:
        for group in moves.split(";") if isinstance(moves, str) else [moves]:
            every = isinstance(group, str) and group == "all"
            groups.append((term, group if every else stated_pairs(group, option)))
    return tuple(groups)
