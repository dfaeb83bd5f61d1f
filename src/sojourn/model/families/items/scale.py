"""The categories of one item, and where a cohort's values fall among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.data.limits import MAX_LEVELS, within
from sojourn.errors import DataError, ModelError
from sojourn.wording import listed, shown

MISSING = -1


def checked_categories(categories: Any) -> tuple[Any, ...]:
    """The user's categories as distinct texts or distinct numbers."""
    given = () if isinstance(categories, str | set) or not np.iterable(categories) else categories
    own = tuple(float(each) if isinstance(each, Real) else each for each in given)
    if all(isinstance(each, str) for each in own):
        # The readers make numbers of a column of numerals, so its categories must be numbers too.
        numbers = pd.to_numeric(pd.Series(own, dtype=object), errors="coerce")
        own = tuple(map(float, numbers)) if numbers.notna().all() else own
    kinds = {float if isinstance(each, float) else isinstance(each, str) for each in own}
    if kinds not in ({float}, {True}) or len(set(own)) < len(own) or pd.isna(list(own)).any():
        raise ModelError(
            "`categories` must be a list of different numbers or different texts, such as "
            f'range(5) or ["none", "mild", "severe"], not {categories!r}.'
        )
    within(len(own), MAX_LEVELS, "categories", "Use Gaussian() for so fine a scale.")
    return tuple(each if isinstance(each, float) else str(each) for each in own)


@dataclass(frozen=True)
class Scale:
    """An item's `categories` in order, all texts or all numbers, and its standard deviation."""

    categories: tuple[Any, ...]
    spread: float = 1.0

    @classmethod
    def learn(cls, data: Cohort, column: int, declared: Sequence[Any] | None) -> Self:
        """The scale of an outcome: the declared categories, or else those that the data have."""
        name, values = data.outcomes[column], data.values[:, column]
        if np.isnan(values).all():
            raise DataError(f"Column `{name}` is blank in every row. Leave it out of the outcomes.")
        if declared is None:
            declared = data.levels.get(name) or np.unique(values[~np.isnan(values)]).tolist()
            remedy = "Use Gaussian() or Poisson() for it."
            within(len(declared), MAX_LEVELS, f"categories in {shown(name)}", remedy)
        unscaled = cls(tuple(declared))
        places = unscaled.places(data, column)
        return cls(unscaled.categories, float(unscaled.scores[places[places >= 0]].std()) or 1.0)

    def __len__(self) -> int:
        return len(self.categories)

    @property
    def text(self) -> bool:
        """Whether the categories are texts."""
        return isinstance(self.categories[0], str)

    @property
    def labels(self) -> tuple[str, ...]:
        """The categories as they are printed."""
        return self.categories if self.text else tuple(f"{each:.15g}" for each in self.categories)

    @property
    def scores(self) -> FloatArray:
        """The categories as numbers. Texts count from 0."""
        return np.array(range(len(self)) if self.text else self.categories, dtype=float)

    def stored(self, data: Cohort, column: int) -> FloatArray:
        """The value that stands for each category in these data."""
        levels = data.levels.get(data.outcomes[column])
        if levels is None:
            return self.scores
        known = list(dict.fromkeys([*levels, *self.labels]))
        return np.array([known.index(label) for label in self.labels], dtype=float)

    def places(self, data: Cohort, column: int) -> IntArray:
        """Each row's category, counted from 0, or MISSING."""
        name, values = data.outcomes[column], data.values[:, column]
        places = pd.Index(self.stored(data, column)).get_indexer(pd.Index(values))
        if self.text and name not in data.levels:
            places[:] = MISSING
        if (unseen := np.flatnonzero((places < 0) & ~np.isnan(values))).size:
            value = values[unseen[0]]
            found = data.levels[name][int(value)] if name in data.levels else f"{value:.15g}"
            raise DataError(
                f"Column `{name}` has {shown(found)} at {data.locate(unseen[0])}, which is not one "
                f"of the model's categories ({listed(self.labels)}). Correct it, or fit with "
                "every possible category listed in categories=."
            )
        return places.astype(np.int64, copy=False)
