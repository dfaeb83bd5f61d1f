"""Parameters that are fixed, or equal to one another, as equations in the packed vector."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import linalg, special

from sojourn.arrays import FloatArray, IntArray
from sojourn.errors import ModelError
from sojourn.model.constraints import TINY
from sojourn.model.newton import capped
from sojourn.model.piece import Piece
from sojourn.parameters import labels
from sojourn.wording import listed

Fixed: TypeAlias = tuple[tuple[str, tuple[float, ...]], ...]
Equal: TypeAlias = tuple[tuple[str, ...], ...]

# Central differences of these smooth equations are then good to about ten figures.
DIFFERENCE = 1e-5
# In free coordinates: an equation that is met, and one that a rounded value leaves all but met.
MET, NEARLY_MET = 1e-12, 1e-6
# Capped Newton steps cover any distance between a start and a value that floating point can hold.
MOST_STEPS = 100


def stated_fixed(value: Any) -> Fixed:
    """The user's dict, in a form that is immutable."""
    try:
        pairs = tuple((name, tuple(map(float, np.ravel(x)))) for name, x in dict(value).items())
    except (TypeError, ValueError):
        pairs = ((0, ()),)
    if not all(isinstance(name, str) and np.isfinite(x).all() for name, x in pairs):
        raise ModelError(
            f'`fixed` must be a dict such as {{"intensity[1,2]": 0.1}}, not {value!r}.'
        )
    return pairs


def stated_equal(value: Any) -> Equal:
    """The user's groups, each a list of names or one text that joins them with "="."""
    groups = [value] if isinstance(value, str) or not isinstance(value, list | tuple) else value
    if all(isinstance(x, str) and not _names(x)[1:] for x in groups):
        groups = [groups]
    found = tuple(_names(x) if isinstance(x, str) else x for x in groups)
    for group in found:
        listing = isinstance(group, list | tuple) and not isinstance(value, Mapping)
        if not listing or not group or not all(isinstance(name, str) for name in group):
            raise ModelError(
                f'`equal` must be such as "intensity[1,2] = intensity[2,3]", or a list of such '
                f"groups, not {value!r}."
            )
    return tuple(map(tuple, found))


def _names(text: str) -> list[str]:
    # A term's own name, such as I(age >= 60), may hold the sign too.
    return [name.strip() for name in re.split(r"=(?![^\[]*\])", text)]


@dataclass(frozen=True, eq=False)
class Restrictions:
    """Independent equations: each of the `cells` equals one of the `others`, or else its `value`.

    Each is written on the scale of its intervals, log or logit, where it is close to linear.
    """

    piece: Piece
    cells: IntArray
    others: IntArray
    values: FloatArray
    scales: np.ndarray
    norms: FloatArray

    @classmethod
    def of(cls, piece: Piece, fixed: Fixed, equal: Equal) -> Self:
        """Refusing what names no parameter or cannot hold, and dropping what the rest implies."""
        names = labels(piece.layout)
        kinds = [x.constraint.scale for x in piece.parameters.values() for _ in np.ndindex(x.shape)]
        rows: list[tuple[int, int, float]] = []
        for name, values in fixed:
            own = _find(names, name, "fixed")
            if len(values) not in (1, len(own)):
                raise ModelError(f"`fixed` gives `{name}` {len(values)} values, not {len(own)}.")
            rows += zip(own, [-1] * len(own), np.resize(values, len(own)), strict=True)
        for group in equal:
            first, *rest = (cell for name in group for cell in _find(names, name, "equal"))
            if not rest:
                raise ModelError(f"`equal` names `{group[0]}` alone. Say what it is equal to.")
            rows += [(cell, first, 0.0) for cell in rest]
        cells, others, stated = (np.array(column) for column in zip(*rows, strict=True))
        scales = np.array([kinds[a] if b < 0 or kinds[a] == kinds[b] else "" for a, b, _ in rows])
        every = cls(piece, cells, others, stated, scales, np.ones(len(rows)))
        anywhere = 0.3 * np.sin(np.arange(1.0, piece.size + 1))
        jacobian = every.jacobian(anywhere)
        norms = np.linalg.norm(jacobian, axis=1)
        free = norms > 0
        edge = ((scales == "signed") | (scales == "logit")) & (stated == 0)
        edge |= (scales == "logit") & ((stated < 0) | (stated >= 1))
        if (bad := np.flatnonzero(edge & free & (others < 0))).size:
            raise ModelError(
                f"`{names[cells[bad[0]]]}` cannot be fixed at {stated[bad[0]]:g}, on or beyond the "
                "edge of its range. Rule a move out with `allowed`, and give a certain first "
                "state with `first_state`."
            )
        every = replace(every, norms=np.where(free, norms, 1.0))
        triangle, order = linalg.qr(jacobian.T / every.norms, mode="r", pivoting=True)
        kept = np.sort(order[: int((np.abs(np.diag(triangle)) > NEARLY_MET).sum())])
        independent = cls(
            piece, cells[kept], others[kept], stated[kept], scales[kept], every.norms[kept]
        )
        sides = every._sides(independent.nearest(anywhere))
        if (bad := np.flatnonzero(~np.isclose(*sides, rtol=1e-5, atol=1e-12))).size:
            raise ModelError(
                f"`{names[cells[bad[0]]]}` cannot be as `fixed` and `equal` say, within its range "
                "and beside the model's other options. Correct it, or leave it out."
            )
        if len(kept) == piece.size:
            raise ModelError("Every parameter is fixed, so nothing is left to fit. Use given().")
        return independent

    def __len__(self) -> int:
        return len(self.cells)

    def _sides(self, vector: FloatArray) -> tuple[FloatArray, FloatArray]:
        params, lead = self.piece.unpack(vector), vector.shape[:-1]
        flat = np.concatenate([params[name].reshape(*lead, -1) for name in self.piece.layout], -1)
        return flat[..., self.cells], np.where(self.others < 0, self.values, flat[..., self.others])

    def _linked(self, values: FloatArray) -> FloatArray:
        logits = special.logit(values.clip(TINY, 1 - 1e-16))
        plain = np.where(self.scales == "logit", logits, values)
        return np.where(self.scales == "signed", np.log(np.abs(values).clip(TINY)), plain)

    def residual(self, vector: FloatArray) -> FloatArray:
        """(..., equations): 0 where they hold."""
        first, second = self._sides(vector)
        return np.asarray((self._linked(first) - self._linked(second)) / self.norms)

    def jacobian(self, vector: FloatArray, directions: FloatArray | None = None) -> FloatArray:
        """(..., equations, directions): along these rows, or else along each coordinate."""
        steps = DIFFERENCE * (np.eye(self.piece.size) if directions is None else directions)
        above, below = (self.residual(vector[..., None, :] + side * steps) for side in (1, -1))
        return np.asarray((above - below).mT / (2 * DIFFERENCE))

    def nearest(self, vector: FloatArray) -> FloatArray:
        """A nearby vector at which they hold, or one for each of a stack, by Newton's method."""
        for _ in range(MOST_STEPS):
            if np.abs(residual := self.residual(vector)).max(initial=0) < MET:
                break
            # The directions in which the equations change at one vector serve for all.
            across = self.jacobian(vector.reshape(-1, self.piece.size)[0])
            step = np.linalg.pinv(self.jacobian(vector, across)) @ residual[..., None]
            vector = vector - capped(step[..., 0] @ across)
        return vector

    def tangents(self, vector: FloatArray, directions: FloatArray) -> FloatArray:
        """Orthonormal rows within these, along which the equations still hold."""
        _, sizes, axes = np.linalg.svd(self.jacobian(vector, directions))
        return np.asarray(axes[int((sizes > NEARLY_MET).sum()) :] @ directions)


def _find(names: list[str], wanted: str, option: str) -> list[int]:
    """The cell of this name, or all those of a parameter."""
    bare = wanted.replace(" ", "")
    found = [k for k, x in enumerate(names) if bare in (x.replace(" ", ""), x.partition("[")[0])]
    if not found:
        stems = dict.fromkeys(name.partition("[")[0] for name in names)
        like = [name for name in names if name.partition("[")[0] == bare.partition("[")[0]]
        raise ModelError(
            f"`{option}` names `{wanted}`, which is no parameter of this model. They are named as "
            f"in summary(): {listed(like or stems)}."
        )
    return found
