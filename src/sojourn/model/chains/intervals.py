"""The time between rows, cut into pieces of constant intensities, and what passes within them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.kernels.exponential import exponential_gradients, exponentials

# How a piece ends: at a visit, with no move at all, or with one move or none at that very moment.
# From 0 up, it ends in that state of death.
VISIT, STAY, MOVE = -1, -2, -3


class Intervals(NamedTuple):
    """The distinct pieces of time, grouped by the values of the terms in force.

    Each row is reached through one piece, unless `spans` gives each row's number of them.
    """

    values: FloatArray  # (groups, terms)
    design: FloatArray  # the same, standardised
    ends: IntArray  # one past each group's last piece
    group: IntArray  # by piece
    length: FloatArray
    ending: IntArray
    pieces: IntArray  # those that lead into each row, in order
    spans: IntArray | None = None
    offset: FloatArray | None = None  # (groups, moves)

    @property
    def moves(self) -> IntArray:
        """Each row's place among `row_matrices`."""
        return self.pieces if self.spans is None else np.arange(len(self.spans))

    @property
    def sizes(self) -> IntArray:
        """Each row's number of pieces."""
        return np.ones(len(self.pieces), np.int64) if self.spans is None else self.spans

    def take(self, index: IntArray, offset: FloatArray | None) -> "Intervals":
        """These rows with (rows, moves) offsets, in order, each piece a group of its own."""
        own, spans = self.pieces[index], None
        if self.spans is not None:
            spans = self.spans[index]
            shift = (np.cumsum(self.spans) - self.spans)[index] - (np.cumsum(spans) - spans)
            own = self.pieces[np.arange(spans.sum()) + np.repeat(shift, spans)]
            offset = None if offset is None else np.repeat(offset, spans, axis=0)
        each, group = np.arange(len(own)), self.group[own]
        terms, pieces = (
            (self.values[group], self.design[group]),
            (self.length[own], self.ending[own]),
        )
        return Intervals(*terms, each + 1, each, *pieces, each, spans, offset)


def _piece_matrices(intensity: FloatArray, rows: Intervals, panel: FloatArray) -> FloatArray:
    """From the `panel` matrices, which are those of pieces that end at a visit."""
    if (rows.ending == VISIT).all():
        return panel
    matrices = panel.copy()
    fatal, exact = np.flatnonzero(rows.ending >= 0), np.flatnonzero(rows.ending < VISIT)
    # Alive in any state until that moment, then the rate of dying from it.
    rates = intensity[rows.group[fatal], :, rows.ending[fatal]]
    matrices[fatal, :, rows.ending[fatal]] = np.einsum("fij,fj->fi", panel[fatal], rates)
    if len(exact):
        own, same = intensity[rows.group[exact]], np.eye(intensity.shape[-1], dtype=bool)
        stayed = np.exp(own[:, same] * rows.length[exact, None])
        moving = (rows.ending[exact] == MOVE)[:, None, None]
        matrices[exact] = stayed[..., None] * np.where(same, 1.0, own * moving)
    return matrices


def _ranks(spans: IntArray) -> Iterator[tuple[IntArray, IntArray]]:
    """For the second piece of a row, the third and so on: the rows that have one, and its place."""
    firsts = np.cumsum(spans) - spans
    for rank in range(1, spans.max(initial=0)):
        rows = np.flatnonzero(spans > rank)
        yield rows, firsts[rows] + rank


def _running_products(factors: FloatArray, spans: IntArray) -> FloatArray:
    products = factors.copy()
    for _, place in _ranks(spans):
        products[place] = products[place - 1] @ factors[place]
    return products


def row_matrices(intensity: FloatArray, rows: Intervals) -> FloatArray:
    """The chance of each state given the last, or its density where a move is timed."""
    matrices = _piece_matrices(intensity, rows, exponentials(intensity, rows.ends, rows.length))
    if rows.spans is None:
        return matrices
    return np.asarray(
        _running_products(matrices[rows.pieces], rows.spans)[np.cumsum(rows.spans) - 1]
    )


def _piece_counts(matrices: FloatArray, rows: Intervals, counts: FloatArray) -> FloatArray:
    """The expected pairs of states at the ends of each piece, from those at the rows."""
    if rows.spans is None:
        return counts
    factors, lasts = matrices[rows.pieces], np.cumsum(rows.spans) - 1
    products = _running_products(factors, rows.spans)
    later, seeds = counts / np.maximum(products[lasts], 1e-300), np.empty(factors.shape)
    for own, place in reversed(list(_ranks(rows.spans))):
        seeds[place] = products[place - 1].mT @ later[own]
        later[own] = later[own] @ factors[place].mT
    seeds[lasts + 1 - rows.spans] = later
    found = np.zeros(matrices.shape)
    np.add.at(found, rows.pieces, seeds * factors)
    return found


def expected_paths(
    intensity: FloatArray, rows: Intervals, counts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """For each group, the expected number of each move, and the expected time in each state.

    Both are read off the gradient of sum(counts * log(matrices)) with respect to the intensities.
    """
    panel = exponentials(intensity, rows.ends, rows.length)
    matrices = _piece_matrices(intensity, rows, panel)
    counts = _piece_counts(matrices, rows, counts)
    seeds, deaths = counts / np.maximum(matrices, 1e-300), np.zeros(intensity.shape)
    fatal, exact = np.flatnonzero(rows.ending >= 0), np.flatnonzero(rows.ending < VISIT)
    if len(fatal):
        groups, cause = rows.group[fatal], rows.ending[fatal]
        share = seeds[fatal, :, cause]
        seeds[fatal] = share[:, :, None] * intensity[groups, :, cause][:, None]
        np.add.at(deaths.mT, (groups, cause), np.einsum("fi,fij->fj", share, panel[fatal]))
    seeds[exact] = 0.0
    slopes = exponential_gradients(intensity, rows.ends, rows.length, seeds)
    jumps, dwell = intensity * (slopes + deaths), np.diagonal(slopes, axis1=1, axis2=2).copy()
    np.add.at(jumps, rows.group[exact], counts[exact])
    np.add.at(dwell, rows.group[exact], counts[exact].sum(axis=2) * rows.length[exact, None])
    return jumps, dwell


def elapsed(rows: Intervals) -> tuple[FloatArray, FloatArray]:
    """By piece of rows from `take`: its row's time before it, and its row's whole time."""
    firsts, before = np.cumsum(rows.sizes) - rows.sizes, np.cumsum(rows.length) - rows.length
    whole = np.add.reduceat(rows.length, firsts)
    return before - np.repeat(before[firsts], rows.sizes), np.repeat(whole, rows.sizes)
