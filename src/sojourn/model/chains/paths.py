"""The paths of subtypes, as users state them: the states that each passes through, in order."""

import re
from itertools import pairwise
from numbers import Integral
from string import ascii_uppercase
from typing import Any, TypeAlias

import numpy as np

from sojourn.arrays import BoolArray
from sojourn.errors import ModelError

# States count from 0 in a `Path`, and from 1 in text such as "1-2-4, 1-3-4".
Path: TypeAlias = tuple[int, ...]
# More than any cohort of a few thousand patients can tell apart.
MOST_SUBTYPES = 8


def stated_subtypes(value: Any) -> int | str:
    """The user's number of subtypes or their paths, checked and in a form that is immutable."""
    if isinstance(value, list | tuple) and all(isinstance(part, str) for part in value):
        value = ", ".join(value)
    path = r"\s*\d{1,4}\s*(-\s*\d{1,4}\s*)+"
    if isinstance(value, str) and re.fullmatch(f"{path}(,{path}){{,{MOST_SUBTYPES - 1}}}", value):
        return written(parsed(value))
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if whole and 1 <= int(value) <= MOST_SUBTYPES:
        return int(value)
    raise ModelError(
        f"`subtypes` must be a whole number from 1 to {MOST_SUBTYPES}, or that many paths such as "
        f'"1-2-4, 1-3-4", not {value!r}. To compare several numbers, use select(subtypes=).'
    )


def parsed(text: str) -> tuple[Path, ...]:
    """The paths that the text states."""
    return tuple(tuple(int(state) - 1 for state in path.split("-")) for path in text.split(","))


def written(paths: tuple[Path, ...]) -> str:
    """The inverse of `parsed`."""
    return ", ".join("-".join(str(state + 1) for state in path) for path in paths)


def letters(count: int) -> list[str]:
    """Subtypes have letters, since states have numbers."""
    return list(ascii_uppercase[:count])


def steps_of(paths: tuple[Path, ...], states: int, living: int) -> BoolArray:
    """(subtypes, states, states): staying, each step along a path, and any death from it."""
    steps = np.tile(np.eye(states, dtype=bool), (len(paths), 1, 1))
    for own, path in zip(steps, paths, strict=True):
        own[path[:-1], path[1:]] = own[path, living:] = True
    return steps


def require_paths(paths: tuple[Path, ...], allowed: BoolArray, living: int) -> None:
    """Refuse paths that do not suit these states and moves."""
    for path in paths:
        if len(set(path)) < len(path) or not set(path) <= set(range(living)):
            raise ModelError(
                f"The path {written((path,))} must keep to states 1 to {living}, and pass through "
                "none twice. Leave out any death, which every path leads to."
            )
        if barred := [step for step in pairwise(path) if not allowed[step]]:
            raise ModelError(
                f"The path {written((path,))} has the move {written((barred[0],))}, which "
                "`allowed` or `progressive` rules out. Allow it, or give more subtypes."
            )
    if len(set(paths)) < len(paths):
        raise ModelError("Two subtypes have the same path. Give each path once.")
    if missed := sorted(set(range(living)).difference(*paths)):
        raise ModelError(f"State {missed[0] + 1} is on no path. Add it, or use fewer states.")
