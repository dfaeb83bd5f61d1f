"""The options that all chains take: which moves can happen, what drives them, and deaths."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from sojourn.arrays import BoolArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.deaths import Deaths
from sojourn.data.pairs import pair_matrix, stated_pairs
from sojourn.errors import DataError, ModelError
from sojourn.model.chains.base import TransitionOptions
from sojourn.model.chains.effects import Effects, Restrictions
from sojourn.model.chains.paths import parsed, require_paths, stated_subtypes, steps_of
from sojourn.model.predictor import EffectPriors, learned, require_effect_priors, require_terms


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
        effect_sd: For named terms of `by`, the sd of a normal prior on the effect, or a `Cauchy`
            prior, per unit of the term. Other terms get an sd of 1 per standard deviation.
        first_by: A formula for covariates on the first state, taken from each first row.
        death: The last state, if it is death, or the last few for several causes. It is never
            left, has no outcomes, and is entered at the row that records it.
        death_code: The value of an outcome that marks such a row, or one for each cause. Not
            needed with `Observed`, or where `known_state` gives the deaths.
        alive_code: The value of an outcome that marks a row at which the patient was alive but
            not examined, such as the end of follow-up.
        subtypes: How many orders of the states to look for, or their paths, such as "1-2-4, 1-3-4".
            Each patient keeps to one path, and never goes back along it.
    """

    progressive: bool = False
    allowed: Any = None
    by: str | None = None
    equal: Any = None
    only: Any = None
    effect_sd: EffectPriors = field(default_factory=dict, hash=False)
    first_by: str | None = None
    death: Any = None
    death_code: Any = None
    alive_code: float | None = None
    subtypes: Any = None

    def __post_init__(self) -> None:
        if self.subtypes is not None:
            object.__setattr__(self, "subtypes", stated_subtypes(self.subtypes))
        require_effect_priors(self.effect_sd)
        if self.allowed is not None:
            object.__setattr__(self, "allowed", stated_pairs(self.allowed, "allowed"))
        for option in ("equal", "only"):
            if (value := getattr(self, option)) is not None:
                object.__setattr__(self, option, _by_term(value, option))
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

    @property
    def tells_states_apart(self) -> bool:
        """Whether any option depends on how the states are numbered."""
        restricted = self.progressive or self.allowed or self.equal or self.only
        return bool(restricted or self.death or isinstance(self.subtypes, str))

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

    def allowed_moves(self, states: int) -> BoolArray:
        """(states, states), with a true diagonal, were none of them a death."""
        allowed = np.ones((states, states), bool)
        if self.allowed is not None:
            allowed = pair_matrix(self.allowed, states, "allowed") | np.eye(states, dtype=bool)
        allowed = np.triu(allowed) if self.progressive else allowed
        if isinstance(self.subtypes, str):
            paths, living = parsed(self.subtypes), states - len(self.death or ())
            require_paths(paths, allowed, living)
            allowed &= steps_of(paths, states, living).any(axis=0)
        return allowed

    def learned(self, data: Cohort | None, states: int) -> dict[str, Any]:
        """The fields that every chain on regressions has, learned from any data."""
        allowed, deaths = self.allowed_moves(states), self.deaths(states)
        if deaths:
            allowed[deaths.living :] = np.eye(states, dtype=bool)[deaths.living :]
        if deaths and data is not None:
            data = deaths.marked(data)
            if (deaths.states(data) == UNKNOWN).all():
                raise DataError(
                    "No row records a death. Give the outcome's value that marks one with "
                    "{--death-code}, or mark them in the known states.",
                    code="no-deaths",
                )
        effects = Effects.of(allowed, self.by, data, self.equal or (), self.only or ())
        require_terms(self.effect_sd, effects.terms.names)
        needed = None if data is None else data.position == 0
        return {
            "states": states,
            "effects": effects,
            "deaths": deaths,
            "effect_sd": dict(self.effect_sd),
            "first_terms": learned(self.first_by, data, "first_by", needed=needed),
        }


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
