"""Fixed blocks of patients, whose statistics are summed in a fixed order."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from sojourn.data.cohort import Cohort
from sojourn.inference.held import Held
from sojourn.inference.partitions import Patients
from sojourn.model.model import Model
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map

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


class Blocked:
    """A model and its patients in blocks, which are here or on a cluster's workers."""

    # Blocks of another type hold state, of which `copy` must give each copy its own.
    block: type[Prepared] = Prepared
    held: Held | None = None

    def __init__(
        self, model: Model, data: Patients, divide: Callable[[Model, Cohort], list[Cohort]]
    ) -> None:
        self.model, prepare = model, partial(_prepare, self.block, divide, model)
        self.blocks: list[Prepared] = []
        if isinstance(data, Cohort):
            self.blocks = prepare(data)
        else:
            self.held = Held(data, prepare, stateful=self.block is not Prepared)

    def each(self, function: Callable[[Prepared], Result]) -> list[Result]:
        """Terms that add up to the sum of `function` over the blocks. Workers return just one."""
        return [self.held.total(function)] if self.held else parallel_map(function, self.blocks)


def _prepare(
    block: type[Prepared],
    divide: Callable[[Model, Cohort], list[Cohort]],
    model: Model,
    data: Cohort,
) -> list[Prepared]:
    return parallel_map(partial(block, model), divide(model, model.followed(data)))
