"""A parameter's declaration. Packing, validation, priors and interval scales follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, TypeAlias

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.errors import ModelError
from sojourn.model.constraints import Constraint
from sojourn.model.priors import Penalty, Prior

Axes: TypeAlias = dict[str, Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Parameter:
    """A named array in the user's units.

    Attributes:
        axes: The labels along each axis.
        prior: On the free coordinates. `sample` uses it, and `fit` does if there is a `penalty`.
        unit: What 1 stands for in the user's units, before the constraint applies. Each free
            coordinate is then of a size near 1, whatever the data's units.
        penalty: The prior, where `fit` applies it too.
        statement: That penalty in words.
        effect: Whether it holds the effects of terms, under such a penalty.
        intercept: Whether that penalty is on the value at the terms' means.
        random: Whether it is a draw of a latent process, which information criteria do not count.
    """

    name: str
    axes: Axes
    constraint: Constraint
    prior: Prior
    unit: FloatArray | float = 1.0
    penalty: Penalty | None = None
    statement: str = ""
    effect: bool = False
    intercept: bool = False
    random: bool = False

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(len(labels) for labels in self.axes.values())

    @cached_property
    def cells(self) -> IntArray:
        """The cell of the flat array that each free coordinate stands for."""
        return self.constraint.cells(prod(self.shape))

    @cached_property
    def _plain(self) -> bool:
        return bool(np.all(np.equal(self.unit, 1)))

    def _flat(self, value: FloatArray) -> FloatArray:
        lead = value.shape[: value.ndim - len(self.shape)]
        return (value if self._plain else np.asarray(value / self.unit)).reshape(
            *lead, prod(self.shape)
        )

    def pack(self, value: FloatArray) -> FloatArray:
        """The free coordinates, also for a stack."""
        return self.constraint.free(self._flat(value))

    def unpack(self, free: FloatArray) -> FloatArray:
        """The inverse of `pack`."""
        value = self.constraint.constrained(free).reshape(free.shape[:-1] + self.shape)
        return (
            np.array(value, order="C") if self._plain else np.asarray(value * self.unit, order="C")
        )

    def validate(self, value: FloatArray) -> None:
        """Refuse values outside the range."""
        if requirement := self.constraint.violation(self._flat(value)):
            raise ModelError(f"`{self.name}` must {requirement}.")
