"""A dict of columns to emissions, as users write it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from sojourn.data.cohort import Cohort
from sojourn.errors import DataError, ModelError
from sojourn.model.families.base import Emission, EmissionOptions
from sojourn.model.families.naming import prefix
from sojourn.model.families.product import Product
from sojourn.model.latents.base import Latent


@dataclass(frozen=True)
class Mixed(EmissionOptions):
    """Groups of columns, each with its own emission. They are independent given the state."""

    groups: tuple[tuple[tuple[str, ...], EmissionOptions], ...]

    @classmethod
    def of(cls, emissions: Mapping[Any, Any]) -> Self:
        """From a dict whose keys are columns, or tuples of columns."""
        groups: list[tuple[tuple[str, ...], EmissionOptions]] = []
        for key, options in emissions.items():
            names = key if isinstance(key, tuple) else (key,)
            if not (names and all(isinstance(name, str) for name in names)):
                raise ModelError(f"{key!r} must be a column's name, or a tuple of names.")
            if not isinstance(options, EmissionOptions):
                raise ModelError(f"`{names[0]}` needs an emission such as Poisson() or Ordinal().")
            apart = [(name,) for name in names] if options.one_outcome else [names]
            groups += [(own, options) for own in apart]
        mixed = cls(tuple(groups))
        if not groups:
            raise ModelError("The dict of emissions is empty. Give each outcome one.")
        if twice := [name for name in mixed.columns if mixed.columns.count(name) > 1]:
            raise ModelError(f"`{twice[0]}` has two emissions. Keep one.")
        return mixed

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that has an emission."""
        return tuple(name for names, _ in self.groups for name in names)

    def covering(self, data: Cohort) -> Self:
        groups = ((names, options.covering(data.select(names))) for names, options in self.groups)
        return replace(self, groups=tuple(groups))

    def bind(self, data: Cohort, states: int) -> Emission[Any]:
        if absent := [name for name in self.columns if name not in data.outcomes]:
            raise DataError(
                "The model has an emission for `{absent}`, which is not an outcome of these data. "
                "Name it in {--outcomes} when you read them.",
                code="absent-outcome",
                absent=absent[0],
            )
        if spare := [name for name in data.outcomes if name not in self.columns]:
            raise ModelError(
                "The outcome `{spare}` has no emission. Give it one, or leave it out of "
                "{--outcomes} when you read the data.",
                code="spare-outcome",
                spare=spare[0],
            )
        if len(self.groups) == 1:
            return self.groups[0][1].bind(data, states)
        parts = []
        for names, options in self.groups:
            own = data.select(names)
            if not own.observed.any():
                raise DataError(f"Column `{names[0]}` is blank in every row. Leave it out.")
            parts.append(options.bind(own, states))
        return self._product(data.outcomes, parts)

    def assume(self, given: dict[str, Any], states: int) -> Emission[Any]:
        parts = [_assumed(names, options, given, states) for names, options in self.groups]
        return parts[0] if len(parts) == 1 else self._product(self.columns, parts)

    def _product(self, outcomes: tuple[str, ...], parts: Sequence[Emission[Any]]) -> Product:
        if any("relevance" in part.offers for part in parts):
            raise ModelError('effect_sd="relevance" needs one Gaussian() for all the outcomes.')
        moved = tuple(at for at, (_, options) in enumerate(self.groups) if options.has_latents)
        return Product(states=parts[0].states, outcomes=outcomes, parts=tuple(parts), moved=moved)

    def latents(self, emission: Emission[Any], data: Cohort | None) -> list[Latent]:
        parts = emission.parts if isinstance(emission, Product) else (emission,)
        found: dict[type, Latent] = {}
        for (names, options), part in zip(self.groups, parts, strict=True):
            for latent in options.latents(part, data and data.select(names)):
                kind = type(latent)
                found[kind] = found[kind].joined(latent) if kind in found else latent
        return list(found.values())


def _assumed(
    names: tuple[str, ...], options: EmissionOptions, given: dict[str, Any], states: int
) -> Emission[Any]:
    start = prefix(names)
    own = given | {key.removeprefix(start): given[key] for key in given if key.startswith(start)}
    part: Any = options.assume({} if options.one_outcome else own, states)
    if len(part.outcomes) != len(names):
        raise ModelError(
            f"The values given for {', '.join(f'`{name}`' for name in names)} are for "
            f"{len(part.outcomes)} outcome(s), not {len(names)}."
        )
    named: Emission[Any] = replace(part, outcomes=names)
    return named
