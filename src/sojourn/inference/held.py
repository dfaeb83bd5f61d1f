"""The blocks of a partitioned cohort, and sums over them."""

import threading
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from sojourn.data.cohort import Cohort
from sojourn.inference.partitions import Here, Part, Partitions, in_file
from sojourn.parallel import checkpoint, parallel_map
from sojourn.parameters import total

# How many sums one task adds up. It is fixed, so that the workers' number changes no rounding.
FAN_IN = 16


class Held:
    """Each partition's blocks, where the partition is.

    If calls leave state in the blocks, each call on a cluster makes new blocks from the last ones.
    They share their arrays, and Dask can replay the calls to rebuild those of a lost worker.
    """

    def __init__(
        self, data: Partitions, prepare: Callable[[Cohort], list[Any]], *, stateful: bool
    ) -> None:
        self.site, self.lock = data.site, threading.Lock()
        self.evolves = stateful and not isinstance(data.site, Here)
        self.parts = self.site.map(partial(_prepare, prepare), data.parts)

    def total(self, function: Callable[[Any], Any]) -> Any:
        """The sum of `function` over all blocks: of numbers, statistics, or tuples of them."""
        checkpoint()
        if self.evolves:
            with self.lock:
                self.parts = parts = self.site.map(partial(_evolve, function), self.parts)
            sums = self.site.map(_result, parts)
        else:
            sums = self.site.map(partial(_share, function), self.parts)
        while len(sums) > 1:
            groups = [sums[at : at + FAN_IN] for at in range(0, len(sums), FAN_IN)]
            sums = self.site.map(_added, groups)
        if isinstance(result := self.site.fetch(sums[0]), Exception):
            raise result
        return result


def _prepare(prepare: Callable[[Cohort], list[Any]], part: Part) -> Part:
    return replace(part, content=in_file(part.name, prepare, part.content), size=2 * part.size)


def _share(function: Callable[[Any], Any], part: Part) -> Any:
    """A failure is returned as a value, or Dask would fail every later call on these blocks."""
    try:
        return _added(in_file(part.name, parallel_map, function, part.content))
    except Exception as error:
        return error


def _evolve(function: Callable[[Any], Any], part: Part) -> Part:
    fresh = replace(part, content=[copy(block) for block in part.content])
    return replace(fresh, result=_share(function, fresh))


def _result(part: Part) -> Any:
    return part.result


def _added(values: Sequence[Any]) -> Any:
    if failures := [value for value in values if isinstance(value, Exception)]:
        return failures[0]
    if isinstance(values[0], tuple):
        return tuple(map(_added, zip(*values, strict=True)))
    if isinstance(values[0], dict):
        return total(values)
    return None if values[0] is None else sum(values)
