"""The terms that a model uses, whichever of its pieces hold them."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass

from sojourn.terms.design import Terms


def terms_in(piece: object) -> Iterator[Terms]:
    """Every set of terms in a model, or in a piece of one."""
    if isinstance(piece, Terms):
        yield piece
    elif isinstance(piece, tuple):
        for part in piece:
            yield from terms_in(part)
    elif is_dataclass(piece):
        yield from terms_in(tuple(getattr(piece, field.name) for field in fields(piece)))


def categories_in(piece: object) -> dict[str, tuple[str, ...]]:
    """The levels of each column that is taken as categories, its reference first."""
    factors = (factor for terms in terms_in(piece) for factor in terms.factors if factor.levels)
    return {name: factor.levels for factor in factors for name in factor.plain_column}


def paces_in(piece: object) -> dict[str, float]:
    """What each covariate that keeps time, such as an age, gains in a period."""
    populations = (terms.population for terms in terms_in(piece) if terms.population)
    return {name: gain for each in populations for name, gain in each.pace.items()}
