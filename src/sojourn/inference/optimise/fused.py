"""EM wholly inside compiled code, for series so short that Python's overhead would dominate."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from sojourn.arrays import FloatArray, IntArray
from sojourn.data.cohort import Cohort
from sojourn.inference.objective import Objective
from sojourn.inference.optimise.em import HALVINGS, Optimum, iterate
from sojourn.kernels.compile import compiled, compiled_methods, internal
from sojourn.kernels.recursions import Trellis, make_trellis, refresh
from sojourn.kernels.smooth import add_smoothed
from sojourn.model.chains.markov import MarkovChain, normalise
from sojourn.model.families.counts.rows import CountRows, fill_moments, newton_step, subset
from sojourn.model.model import Model
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, stack

# Rows times states in one compiled call, which keeps each call to about a second at most.
FUSED_CELLS = 20_000


def can_fuse(model: Model, data: Cohort) -> bool:
    """Whether the model has compiled forms of both its pieces, and the data are small."""
    return "fused" in model.offers and len(data) * model.states <= FUSED_CELLS


@internal
def _between(ring: FloatArray, used: IntArray, first: int, second: int) -> int:
    used[0] = (used[0] + 1) % len(ring)
    for place in range(ring.shape[1]):
        ring[used[0], place] = (ring[first, place] + ring[second, place]) / 2
    return int(used[0])


@compiled_methods
class FusedProblem(NamedTuple):
    """Its points are rows of `ring`: the emission's packed vector, then the chain's table."""

    rows: CountRows
    precision: FloatArray  # of the normal penalty on each of the emission's coordinates
    ends: IntArray
    trellis: Trellis
    table: FloatArray
    tallies: FloatArray
    counts: FloatArray  # the rows of tallies after the first, as a stack of one matrix
    weights: FloatArray
    score: FloatArray
    information: FloatArray
    ring: FloatArray
    used: IntArray

    def step(self, slot: int) -> tuple[float, int]:
        point = self.ring[slot]
        rows, table, tallies, weights = self.rows, self.table, self.tallies, self.weights
        size, states = len(self.score), table.shape[1]
        for row in range(states + 1):
            for column in range(states):
                table[row, column], tallies[row, column] = point[size + row * states + column], 0.0
        for line in range(len(weights)):
            for state in range(states):
                weights[line, state] = 0.0
        rows.fill_log_density(point, self.trellis.log_density)
        refresh(self.trellis)
        first, counts = tallies[0], self.counts
        total = 0.0
        for series in range(len(self.ends)):
            start, end = self.ends[series - 1] if series else 0, self.ends[series]
            total += add_smoothed(self.trellis, start, end, 1.0, rows.codes, weights, first, counts)
        slot = _between(self.ring, self.used, slot, slot)
        proposal = self.ring[slot]
        if total > -math.inf:
            score, information = self.score, self.information
            fill_moments(rows, proposal, weights, score, information)
            for place in range(states, size):
                total -= self.precision[place] * point[place] ** 2 / 2
                score[place] -= self.precision[place] * point[place]
                information[place, place] += self.precision[place]
            newton_step(proposal, score, information, states, rows.dispersed, rows.inflated)
            normalise(tallies, table)
            for row in range(states + 1):
                for column in range(states):
                    proposal[size + row * states + column] = table[row, column]
        return total, slot

    def halfway(self, first: int, second: int) -> int:
        return _between(self.ring, self.used, first, second)


@compiled
def _iterate_each(
    stacked: CountRows,
    precision: FloatArray,
    ends: IntArray,
    offsets: IntArray,
    points: FloatArray,
    max_iter: int,
    tolerance: float,
) -> FloatArray:
    """EM from each of `points`, in place, on the data set that starts at its offset."""
    states, length = stacked.states, ends[-1]
    size = points.shape[1] - states * (states + 1)
    moves, outcome = np.zeros(length, np.int64), np.empty((len(points), 3))
    # More points than one iteration can make, so that none is overwritten while it is needed.
    ring, used = np.empty((2 * HALVINGS + 8, points.shape[1])), np.zeros(1, np.int64)
    tallies = np.empty((states + 1, states))
    for run in range(len(offsets)):
        rows = subset(stacked, offsets[run], offsets[run] + length)
        lines, table = len(rows.lines), np.empty((states + 1, states))
        matrices = table[1:].reshape(1, states, states)
        problem = FusedProblem(
            rows,
            precision,
            ends,
            make_trellis(np.empty((lines, states)), rows.codes, table[0], matrices, moves, ends),
            table,
            tallies,
            tallies[1:].reshape(1, states, states),
            np.empty((lines, states)),
            np.empty(size),
            np.empty((size, size)),
            ring,
            used,
        )
        for place in range(points.shape[1]):
            ring[used[0], place] = points[run, place]
        slot, objective, iterations, converged = iterate(problem, int(used[0]), max_iter, tolerance)
        for place in range(points.shape[1]):
            points[run, place] = ring[slot, place]
        outcome[run, 0], outcome[run, 1], outcome[run, 2] = objective, iterations, converged
    return outcome


def maximise_stacked(
    model: Model,
    rows: CountRows,
    ends: IntArray,
    offsets: IntArray,
    starts: Params,
    max_iter: int,
    tolerance: float,
) -> tuple[Params, FloatArray]:
    """EM on data sets of one shape that lie end to end in `rows`, from a stack of starts.

    Gives the stack of optima, and a row of (objective, iterations, converged) for each.
    """
    emission, transition = model.counts, cast(MarkovChain, model.transition)
    vectors, runs = emission.pack(starts), len(offsets)
    points = np.hstack([vectors, starts["initial"], starts["transition"].reshape(runs, -1)])
    points = np.ascontiguousarray(points)
    precision = emission.penalty_moments(emission.unpack(vectors[0]))[1]
    outcome = _iterate_each(rows, precision, ends, offsets, points, int(max_iter), float(tolerance))
    size = vectors.shape[1]
    tables = points[:, size:].reshape(runs, -1, model.states)
    return emission.unpack(points[:, :size]) | transition.from_table(tables), outcome


class Fused(Objective):
    """The objective, maximised without returning to Python."""

    def maximise(self, starts: Sequence[Params], max_iter: int, tolerance: float) -> list[Optimum]:
        """The optimum that each start leads to."""
        (block,) = self.blocks

        def run(batch: Sequence[Params]) -> list[Optimum]:
            offsets = np.zeros(len(batch), np.int64)
            points, outcome = maximise_stacked(
                self.model, block.rows, block.data.ends, offsets, stack(batch), max_iter, tolerance
            )
            return [
                Optimum({name: value[at] for name, value in points.items()}, top, int(n), bool(ok))
                for at, (top, n, ok) in enumerate(outcome.tolist())
            ]

        size = max(FUSED_CELLS // (len(block.data) * self.model.states), 1)
        batches = [starts[at : at + size] for at in range(0, len(starts), size)]
        return [best for part in parallel_map(run, batches, "Fitting") for best in part]
