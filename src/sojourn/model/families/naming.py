"""What the parameters of several emissions are called once they share a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sojourn.model.families.base import Emission
from sojourn.parameters import Layout, Params


class Alias(NamedTuple):
    """A part's parameter is the model's `name`, or else one of its `outcomes` along an `axis`."""

    name: str
    outcomes: int | None = None
    axis: int = -1


def prefix(outcomes: Sequence[str]) -> str:
    """What comes before the name of a parameter that other parts have too."""
    return f"{outcomes[0]}_"


class Naming:
    """A name that one part alone uses is kept.

    One that several use for an outcome each, in the same shape, gains an axis of outcomes: so
    counts have `rate` (state, outcome). Otherwise each is prefixed by its part's first outcome.
    """

    def __init__(self, parts: Sequence[Emission[Any]]) -> None:
        self.layout: Layout = {}
        self.aliases: list[dict[str, Alias]] = [{} for _ in parts]
        for name in dict.fromkeys(name for part in parts for name in part.layout):
            users = {at: part for at, part in enumerate(parts) if name in part.layout}
            first, *others = (part.layout[name] for part in users.values())
            single = all(len(part.outcomes) == 1 for part in users.values())
            alike = single and "outcome" not in first and all(each == first for each in others)
            if others and alike:
                self._join(name, users, first)
                continue
            for at, part in users.items():
                alias = self.aliases[at][name] = Alias(
                    (prefix(part.outcomes) if others else "") + name
                )
                self.layout[alias.name] = part.layout[name]

    def _join(
        self, name: str, users: dict[int, Emission[Any]], own: dict[str, Sequence[Any]]
    ) -> None:
        outcomes = tuple(part.outcomes[0] for part in users.values())
        states = {axis: own[axis] for axis in own if axis == "state"}
        axes = states | {"outcome": outcomes} | own
        for place, at in enumerate(users):
            self.aliases[at][name] = Alias(name, place, len(states) - len(axes))
        self.layout[name] = axes

    def split(self, params: Params) -> list[Params]:
        """Each part's parameters under its own names. Also takes a stack."""
        return [
            {
                own: params[name] if index is None else np.asarray(params[name].take(index, axis))
                for own, (name, index, axis) in aliases.items()
            }
            for aliases in self.aliases
        ]

    def join(self, parts: Sequence[Params]) -> Params:
        """The inverse of `split`."""
        joined: Params = {}
        for params, aliases in zip(parts, self.aliases, strict=True):
            for own, (name, index, axis) in aliases.items():
                value = params[own] if index is None else np.expand_dims(params[own], axis)
                joined[name] = (
                    np.concatenate([joined[name], value], axis) if name in joined else value
                )
        return joined
