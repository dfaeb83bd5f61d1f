"""Running an analysis over a cohort, a block of patients at a time."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from sojourn.data.cohort import Cohort
from sojourn.inference.blocks import split
from sojourn.model.estimate import Estimate
from sojourn.model.prepared import Prepared
from sojourn.parallel import parallel_map

Result = TypeVar("Result")


def by_block(
    function: Callable[[Estimate, Prepared], Result], estimate: Estimate, data: Cohort, label: str
) -> list[Result]:
    """`function` of each block of patients in order. `data` must conform to the model."""
    parts = split(data, estimate.model.cells_per_row)
    return parallel_map(partial(_on_block, function, estimate), parts, label)


def _on_block(
    function: Callable[[Estimate, Prepared], Result], estimate: Estimate, part: Cohort
) -> Result:
    return function(estimate, Prepared(estimate.model, part))
