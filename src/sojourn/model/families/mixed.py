"""A dict of columns to emissions, as users write it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.data.options import flag
from sojourn.errors import DataError, ModelError
from sojourn.model.families.base import Emission, EmissionOptions
from sojourn.model.families.integrable import Integrable
from sojourn.model.families.naming import Naming, prefix
from sojourn.model.families.product import Product
from sojourn.parameters import Params, shaped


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
                f"The model has an emission for `{absent[0]}`, which is not an outcome of these "
                f"data. Name it in {flag('outcomes')} when you read them."
            )
        if spare := [name for name in data.outcomes if name not in self.columns]:
            raise ModelError(
                f"The outcome `{spare[0]}` has no emission. Give it one, or leave it out of "
                f"{flag('outcomes')} when you read the data."
            )
        if len(self.groups) == 1:
            return self.groups[0][1].bind(data, states)
        parts, starts = [], []
        for names, options in self.groups:
            own = data.select(names)
            if not own.observed.any():
                raise DataError(f"Column `{names[0]}` is blank in every row. Leave it out.")
            parts.append(options.bind(own, states))
            _require_mixable(parts[-1], options)
            starts.append(parts[-1].start(own, np.random.default_rng(0), 0, False))
        return _product(data.outcomes, parts, starts)

    def assume(self, given: dict[str, Any], states: int) -> Emission[Any]:
        parts = [_assumed(names, options, given, states) for names, options in self.groups]
        if len(parts) == 1:
            return parts[0]
        naming = Naming(parts)
        own = {name: value for name, value in given.items() if name in naming.layout}
        values = naming.split(shaped(own, naming.layout))
        for part, params, (_, options) in zip(parts, values, self.groups, strict=True):
            _require_mixable(part, options)
            part.validate(params)
        return _product(self.columns, parts, values)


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


def _require_mixable(part: Emission[Any], options: EmissionOptions) -> None:
    kind = type(options).__name__
    if "drift" in part.layout:
        raise ModelError(
            f"{kind} with AR(1) or CAR drift cannot share a model with other outcomes. "
            'Use drift="quadratic", or fit that outcome on its own.'
        )
    if part.personal and not isinstance(part, Integrable):
        raise ModelError(
            f"{kind} with personal terms cannot share a model with other kinds of outcome. "
            "Leave out personal=, or fit those outcomes on their own."
        )


def _product(
    outcomes: tuple[str, ...], parts: Sequence[Emission[Any]], values: Sequence[Params]
) -> Product:
    if len({part.layout["personal_sd"]["term"] for part in parts if part.personal}) > 1:
        raise ModelError("The outcomes that have personal terms must all have the same ones.")
    sizes = tuple(len(part.pack(own)) for part, own in zip(parts, values, strict=True))
    return Product(states=parts[0].states, outcomes=outcomes, parts=tuple(parts), sizes=sizes)
