"""State probabilities by node and row, given the whole record or the past alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray, IntArray
from sojourn.inference.integrate.nodes.integrand import Copies, Integrand
from sojourn.inference.integrate.nodes.nodes import Nodes, integrate
from sojourn.model.prepared import Prepared
from sojourn.parameters import Params

# Nodes placed for an earlier row serve until the posterior has moved this far from theirs, in
# Kullback-Leibler divergence, or the record has doubled. So they lie closer than usual.
MAX_DIVERGENCE = 0.15
FINENESS = 1.25


class Cells(NamedTuple):
    """Cells of a node and a row. `inner` is the joint probability of the node and each state."""

    scores: FloatArray
    node: IntArray
    rank: IntArray
    row: IntArray
    inner: FloatArray


def _owner(copies: Copies) -> IntArray:
    return np.arange(copies.which.start, copies.which.stop).repeat(copies.lengths)


def smoothed(integrand: Integrand, nodes: Nodes) -> Cells:
    """Given each patient's whole record."""
    cells = [
        (_owner(copies), copies.source, copies.block.smooth(integrand.params, copies.table)[1])
        for copies in integrand.copies(nodes.patient, nodes.scores)
    ]
    node, row, inner = map(np.concatenate, zip(*cells, strict=True))
    return Cells(nodes.scores, node, nodes.rank[node], row, inner * nodes.share[node, None])


def _filters(
    integrand: Integrand, nodes: Nodes
) -> Iterator[tuple[IntArray, IntArray, FloatArray, FloatArray, FloatArray]]:
    """By cell: its node, row, log-likelihood so far, and predicted and filtered states."""
    for copies in integrand.copies(nodes.patient, nodes.scores):
        log_predictive, predicted, after = copies.block.filter(integrand.params, copies.table)
        # Summed within each copy alone, or one of no likelihood would spoil those after it.
        owner = _owner(copies)
        so_far = pd.Series(np.fmax(log_predictive, -1e200)).groupby(owner).cumsum()
        yield (
            owner,
            copies.source,
            np.asarray(so_far),
            np.nan_to_num(predicted),
            np.nan_to_num(after),
        )


def _normalised(log_weight: FloatArray, row: IntArray, rows: int) -> FloatArray:
    """Log weights that sum to 1 over each row's cells."""
    highest = np.full(rows, -np.inf)
    np.maximum.at(highest, row, log_weight)
    shifted = log_weight - highest[row]
    return np.asarray(shifted - np.log(np.bincount(row, np.exp(shifted))[row]))


def filtered(prepared: Prepared, params: Params, before: bool) -> Iterator[Cells]:
    """Given each row and those before it, or those `before` it alone.

    Each round places nodes by the first `seen` rows of each record and carries them forward for as
    long as they serve. No later row has any say, even in where the nodes are.
    """
    data = prepared.data
    seen, position = np.full(data.patients, 0 if before else 1), data.position
    while len(going := np.flatnonzero(seen + before <= data.lengths)):
        reach = np.minimum(2 * seen + 8, data.lengths)
        nodes = integrate(Integrand(prepared, params, seen), going, FINENESS)
        cells = zip(*_filters(Integrand(prepared, params, reach), nodes), strict=True)
        node, row, so_far, predicted, after = map(np.concatenate, cells)
        if before:
            so_far = np.where(position[row] > 0, np.roll(so_far, 1), 0.0)
        log_share = _normalised(nodes.log_mass[node] + so_far, row, len(data))
        share, used = np.exp(log_share), position + 1 - before
        divergence = share * (log_share - np.log(np.maximum(nodes.share[node], 1e-300)))
        stale = (np.bincount(row, divergence, len(data)) > MAX_DIVERGENCE) & (
            used > seen[data.patient]
        )
        until = np.minimum.reduceat(np.where(stale, used, len(data) + 1), data.starts)
        until = np.minimum(until, reach + 1 - before)
        served = ((used >= seen[data.patient]) & (used < until[data.patient]))[row]
        inner = (predicted if before else after)[served] * share[served, None]
        yield Cells(nodes.scores, node[served], nodes.rank[node[served]], row[served], inner)
        seen[going] = until[going]
