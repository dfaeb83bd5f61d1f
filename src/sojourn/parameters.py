"""Parameters: named arrays in the user's units, and what can be done to any such set."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.errors import ModelError

Params: TypeAlias = dict[str, FloatArray]

# Sums over patients. Their size never depends on how many there are.
Statistics: TypeAlias = dict[str, FloatArray]

# For each parameter, its axes in order and the labels along each.
Layout: TypeAlias = dict[str, dict[str, Sequence[Any]]]

# Axes with these names run over states, and are permuted when states are relabelled.
STATE_AXES = ("state", "to")


def numbered(count: int) -> range:
    """Labels from 1."""
    return range(1, count + 1)


def total(parts: Iterable[Statistics]) -> Statistics:
    """The sum of statistics, taken in the order given."""
    result: Statistics = {}
    for part in parts:
        result = {name: result.get(name, 0.0) + value for name, value in part.items()}
    return result


def blend(first: Params, second: Params, share: float = 0.5) -> Params:
    """The point `share` of the way from `first` to `second`. Every constraint is convex."""
    return first | {name: (1 - share) * first[name] + share * second[name] for name in second}


def stack(sets: Sequence[Params]) -> Params:
    """Sets of parameters along a new leading axis."""
    return {name: np.stack([params[name] for params in sets]) for name in sets[0]}


def unstack(sets: Params, count: int) -> list[Params]:
    """The inverse of `stack`."""
    return [picked(sets, at) for at in range(count)]


def picked(sets: Params, picks: Any) -> Params:
    """Those of a stack that an index picks."""
    return {name: value[picks, ...] for name, value in sets.items()}


def systematic(weights: FloatArray, count: int, phase: float = 0.5) -> IntArray:
    """`count` evenly spaced picks, in proportion to the weights. Equal ones are just thinned."""
    running = np.cumsum(weights)
    return np.asarray(np.searchsorted(running, (np.arange(count) + phase) / count * running[-1]))


def relabel(params: Params, layout: Layout, order: IntArray) -> Params:
    """Parameters whose state `k` is the old state `order[..., k]`, for one set or a stack."""
    result = dict(params)
    for name, axes in layout.items():
        for place, axis in enumerate(axes):
            if axis in STATE_AXES:
                shape = [-1 if other == place else 1 for other in range(len(axes))]
                # An emission has no deaths, which come last.
                index = order[..., : len(axes[axis])].reshape(*order.shape[:-1], *shape)
                result[name] = np.take_along_axis(result[name], index, place - len(axes))
    return result


def shaped(given: dict[str, Any], layout: Layout) -> Params:
    """The user's values for every parameter in `layout`. Axes of length 1 may be left out."""
    if unknown := sorted(set(given) - set(layout)):
        raise ModelError(f"This model has no `{unknown[0]}`. It takes: {', '.join(layout)}.")
    params = {}
    for name, axes in layout.items():
        shape = tuple(len(labels) for labels in axes.values())
        if name not in given:
            raise ModelError(f"Give `{name}` too, with shape {shape} for {tuple(axes)}.")
        value = np.array(given[name], dtype=float, order="C")
        if value.squeeze().shape != tuple(size for size in shape if size != 1):
            raise ModelError(f"`{name}` needs shape {shape} for {tuple(axes)}, not {value.shape}.")
        if not np.isfinite(value).all():
            raise ModelError(f"`{name}` must hold finite numbers.")
        params[name] = value.reshape(shape)
    return params


def labels(layout: Layout) -> list[str]:
    """A name like `transition[1,2]` for each cell of the parameters."""
    return [
        f"{name}[{','.join(map(str, cell))}]" if axes else name
        for name, axes in layout.items()
        for cell in product(*axes.values())
    ]
