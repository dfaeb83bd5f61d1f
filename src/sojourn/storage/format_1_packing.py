"""Format 1's information intervals were directions in its own packed vector. This maps them.

Each of today's coordinates is one of the old, less another where log-odds changed their reference.
They are listed as (plus, minus) columns of old places, in which -1 stands for 0.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sojourn.arrays import IntArray

Fields: TypeAlias = dict[str, Any]


def record(value: Fields) -> tuple[str, Any]:
    """A JSON object's one key, and what it holds."""
    ((kind, inner),) = value.items()
    return kind, inner


def content(value: Fields) -> Any:
    """What a JSON object holds under its one key."""
    return record(value)[1]


def array(values: NDArray[Any]) -> Fields:
    """An array as JSON."""
    return {"array": [values.dtype.kind, list(values.shape), values.ravel().tolist()]}


def _read(value: Fields) -> NDArray[Any]:
    return np.reshape(content(value)[2], content(value)[1])


def _same(*places: IntArray) -> IntArray:
    plus = np.concatenate([np.ravel(each) for each in places]).astype(np.int64)
    return np.stack([plus, np.full(len(plus), -1)])


def _against_diagonal(allowed: NDArray[Any], first: int) -> IntArray:
    """Log-odds that were against each row's first allowed cell, and began at `first`."""
    free = allowed & (np.cumsum(allowed, axis=1) > 1)
    old = np.where(free, first + np.cumsum(free).reshape(free.shape) - 1, -1)
    row, column = np.nonzero(allowed & ~np.eye(len(allowed), dtype=bool))
    return np.stack([old[row, column], old[row, row]])


def _emission(value: Fields, first: int) -> IntArray:
    kind, own = record(value)
    states, outcomes = own["states"], len(own["outcomes"])
    if kind == "observed states":
        return _against_diagonal(_read(own["support"]), first)
    terms = content(own["predictor"])
    shared, by_state = (len(content(terms[name])["names"]) for name in ("shared", "by_state"))
    size = states * (1 + by_state) + shared
    if kind == "count emission":
        size += 2 * bool(own["trend"]) + own["dispersed"] + own["inflated"]
        return _same(first + np.arange(size))
    if kind == "gaussian emission":
        table = first + np.arange(size * outcomes).reshape(size, outcomes)
        each = table[: size - shared].reshape(states, -1, outcomes)
        cells = outcomes if own["covariance"] == "diagonal" else outcomes * (outcomes + 1) // 2
        noise = (
            first + table.size + np.arange(cells * (1 if own["covariance"] == "tied" else states))
        )
        return _same(each[:, 0], noise, each[:, 1:].mT, table[size - shared :].T)
    later = np.array([len(content(scale)["categories"]) - 1 for scale in own["scales"]])
    gaps = later[later > 0] - 1 if kind == "ordinal emission" else np.zeros(later.sum(), np.int64)
    table = (first + np.cumsum(size + gaps) - size - gaps)[:, None] + np.arange(size)
    cuts = np.setdiff1d(first + np.arange((size + gaps).sum()), table)
    effects = table[:, states + shared :].reshape(len(table), states, by_state).swapaxes(0, 1)
    return _same(table[:, :states].T, cuts, table[:, states : states + shared], effects)


def repacked(directions: Fields, model: Fields) -> Fields:
    """Rows in the old packed vector, as rows in today's. The `model` has been migrated."""
    rows, emission, (kind, chain) = (
        _read(directions),
        model["emission"],
        record(model["transition"]),
    )
    effects = [content(each) for each in model["latents"]]
    found, spreads, first = [], [], 0
    for part in content(emission).get("parts", [emission]):
        found.append(_emission(part, first))
        first += found[-1].shape[1]
        for each in effects:  # the personal sds came straight after their own outcomes' part
            moved = set(each["predictors"]) & set(content(part)["outcomes"])
            spreads.append(
                _same(first + np.arange(len(moved) * len(content(each["terms"])["names"])))
            )
            first += spreads[-1].shape[1]
    rest, starts = np.arange(first, rows.shape[1]), chain["states"] - 1
    moves = [_same(rest)]
    if kind == "markov chain":
        moves = [_against_diagonal(_read(chain["allowed"]), first + starts), _same(rest[:starts])]
    if kind == "semi-markov chain":
        ending = int((_read(content(chain["effects"])["allowed"]).sum(axis=1) > 1).sum())
        others, sizes, initial = np.split(rest, len(rest) - starts - np.array([ending, 0]))
        moves = [_same(others, initial, sizes)]
    plus, minus = np.hstack([*found, *spreads, *moves])
    padded = np.pad(rows.astype(float), ((0, 0), (0, 1)))
    return array(padded[:, plus] - padded[:, minus])
