"""Ordinal and categorical emissions as users ask for them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.errors import DataError, ModelError
from sojourn.model.families.base import Emission, RegressionOptions
from sojourn.model.families.items.categorical import CategoricalEmission
from sojourn.model.families.items.emission import ItemEmission
from sojourn.model.families.items.ordinal import OrdinalEmission
from sojourn.model.families.items.scale import Scale, checked_categories
from sojourn.model.predictor import Predictor
from sojourn.wording import listed


@dataclass(frozen=True, kw_only=True)
class ItemOptions(RegressionOptions):
    """What ordinal and categorical items have in common.

    Attributes:
        categories: Every possible category in order: one list for all items, or a dict of column
            to list. By default, those that each item has in the data.
    """

    emission: ClassVar[type[ItemEmission]]
    categories: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.categories, Mapping):
            each = {name: checked_categories(own) for name, own in self.categories.items()}
            object.__setattr__(self, "categories", each)
        elif self.categories is not None:
            object.__setattr__(self, "categories", checked_categories(self.categories))

    def _declared(self, name: str) -> Sequence[Any] | None:
        if isinstance(self.categories, Mapping):
            return self.categories.get(name)
        return self.categories

    def covering(self, data: Cohort) -> Self:
        pairs = zip(data.outcomes, self._scales(data), strict=True)
        return replace(self, categories={name: scale.categories for name, scale in pairs})

    def bind(self, data: Cohort, states: int) -> Emission[Any]:
        return self._emission(states, data.outcomes, self._scales(data), data)

    def _scales(self, data: Cohort) -> tuple[Scale, ...]:
        named = self.categories if isinstance(self.categories, Mapping) else ()
        if unknown := [name for name in named if name not in data.outcomes]:
            raise ModelError(
                f"`categories` names `{unknown[0]}`, which is not one of the outcomes."
            )
        return tuple(
            Scale.learn(data, column, self._declared(name))
            for column, name in enumerate(data.outcomes)
        )

    def assume(self, given: dict[str, Any], states: int) -> Emission[Any]:
        if isinstance(self.categories, Mapping):
            scales = tuple(Scale(tuple(own)) for own in self.categories.values())
            return self._emission(states, tuple(self.categories), scales, None)
        items, categories = self._implied(given, states)
        scale = Scale(checked_categories(self.categories or range(categories)))
        names = tuple(f"y{item + 1}" for item in range(items))
        return self._emission(states, names, (scale,) * items, None)

    @abstractmethod
    def _implied(self, given: dict[str, Any], states: int) -> tuple[int, int]:
        """The numbers of items and of categories that the given values are for."""

    def _emission(
        self, states: int, outcomes: tuple[str, ...], scales: tuple[Scale, ...], data: Cohort | None
    ) -> Emission[Any]:
        predictor = Predictor.of(self.shared, self.by_state, data)
        return self.emission(states=states, outcomes=outcomes, scales=scales, predictor=predictor)


def _shape(given: dict[str, Any], name: str, axes: str) -> tuple[int, ...]:
    try:
        shape = np.shape(given.get(name, []))
    except ValueError:
        raise ModelError(
            f"`{name}` has rows of different lengths. Name each item's categories, as in "
            f"categories={{'a': [0, 1], 'b': [0, 1, 2]}}, and give the items end to end."
        ) from None
    if 0 in shape:
        raise ModelError(f"Give `{name}` too, with axes {axes}.")
    return shape or (1,)


@dataclass(frozen=True, kw_only=True)
class Categorical(ItemOptions):
    """Unordered categories, with a `probability` for each in each state."""

    emission = CategoricalEmission

    def _implied(self, given: dict[str, Any], states: int) -> tuple[int, int]:
        shape = _shape(given, "probability", "(state, outcome, category)")
        return max(1, int(np.prod(shape[:-1])) // states), shape[-1]


@dataclass(frozen=True, kw_only=True)
class Ordinal(ItemOptions):
    """Ordered categories: Pr(item <= c) = expit(cuts[c] - location[state] - terms)."""

    emission = OrdinalEmission

    def _scales(self, data: Cohort) -> tuple[Scale, ...]:
        for name, levels in data.levels.items():
            numbered = all(level[:1].isdigit() for level in levels)
            evident = name in data.ordered or numbered or len(levels) < 3
            if name in data.outcomes and not evident and self._declared(name) is None:
                raise DataError(
                    f"Column `{name}` holds text ({listed(levels)}), whose order is not known. "
                    "List it from low to high, as in Ordinal(categories=[...])."
                )
        return super()._scales(data)

    def _implied(self, given: dict[str, Any], states: int) -> tuple[int, int]:
        items = max(1, int(np.prod(_shape(given, "location", "(state, outcome)"))) // states)
        return items, int(np.prod(_shape(given, "cuts", "(outcome, between)"))) // items + 1
