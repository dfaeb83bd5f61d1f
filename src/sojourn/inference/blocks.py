"""EM on fixed blocks of patients, whose statistics are summed in a fixed order."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.data.cohort import Cohort
from sojourn.inference.climb import Summit, climb
from sojourn.inference.held import Held
from sojourn.inference.partitions import Patients
from sojourn.kernels.compile import uncompiled
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map
from sojourn.parameters import Params, Statistics, blend, total

Result = TypeVar("Result")

# Large enough to hide Python's overhead, small enough for a block's tables to stay in cache.
BLOCK_CELLS = 250_000


def split(data: Cohort, cells_per_row: int) -> list[Cohort]:
    """Blocks of whole patients, of about equal size."""
    count = -(-len(data) * cells_per_row // BLOCK_CELLS)
    if count < 2 or data.patients == 1:
        return [data]
    count += count % 2  # so that two cores finish together
    edges = np.unique(np.searchsorted(data.ends, np.arange(1, count) * len(data) / count) + 1)
    bounds = pairwise([0, *edges.tolist(), data.patients])
    return [data.span(first, last) for first, last in bounds if first < last]


def expected(params: Params, block: Prepared) -> tuple[Statistics, Statistics, Statistics]:
    """One block's share of the likelihood, and of the emission's and transition's statistics."""
    log_likelihood, weights, first, counts = block.expect(params)
    return (
        {"log_likelihood": np.asarray(log_likelihood.sum())},
        block.model.emission.statistics(params, block.rows, weights),
        block.model.transition.statistics(params, block.moves, first, counts),
    )


def occupancy(params: Params, block: Prepared) -> FloatArray:
    """The expected number of a block's observed rows in each state."""
    seen = np.zeros(block.rows.codes.max() + 1)
    seen[block.rows.codes] = block.data.observed
    return seen @ block.expect(params).weights


class Blocked:
    """A model and its patients in blocks, which are here or on a cluster's workers."""

    # Whether calls leave state in the blocks. If so, `copy` of a block must give it its own.
    stateful = False
    held: Held | None = None

    def __init__(self, model: Model, data: Patients) -> None:
        self.model, prepare = model, partial(self.prepare, model)
        self.blocks: list[Prepared] = []
        if isinstance(data, Cohort):
            self.blocks = prepare(data)
        else:
            self.held = Held(data, prepare, stateful=self.stateful)

    @staticmethod
    def prepare(model: Model, data: Cohort) -> list[Prepared]:
        """The blocks of a cohort, or of one partition."""
        return parallel_map(partial(Prepared, model), split(data, model.cells_per_row))

    def each(self, function: Callable[[Prepared], Result]) -> list[Result]:
        """Terms that add up to the sum of `function` over the blocks. Workers return just one."""
        return [self.held.total(function)] if self.held else parallel_map(function, self.blocks)


class Blocks(Blocked):
    """The EM problem for any model without personal effects."""

    def step(self, point: Params) -> tuple[float, Params]:
        """The penalised log-likelihood at `point`, and the M-step from there."""
        parts = zip(*self.each(partial(expected, point)), strict=True)
        fit, emitted, moved = (total(part) for part in parts)
        emission, transition = self.model.emission, self.model.transition
        objective = float(fit["log_likelihood"]) + emission.log_prior(point)
        if not np.isfinite(objective):
            return -np.inf, point
        return objective, emission.update(point, emitted) | transition.update(point, moved)

    def halfway(self, first: Params, second: Params) -> Params:
        """A point between two others."""
        return blend(first, second)

    def climb(
        self, starts: Sequence[Params], max_iter: int, tolerance: float
    ) -> list[Summit[Params]]:
        """EM from each start."""
        return parallel_map(partial(self.climb_from, max_iter, tolerance), starts, "Fitting")

    def climb_from(self, max_iter: int, tolerance: float, start: Params) -> Summit[Params]:
        """EM from one start."""
        return Summit(*uncompiled(climb)(self, start, max_iter, tolerance))

    def occupancy(self, params: Params) -> FloatArray:
        """The expected number of observed rows in each state."""
        return np.asarray(np.sum(self.each(partial(occupancy, params)), axis=0))

    def require_possible(self, params: Params) -> None:
        """Name the first row that these parameters give no chance at all."""
        self.each(partial(Prepared.require_possible, params=params))
