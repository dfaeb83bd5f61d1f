"""The one parallel map, and the choice of where it runs."""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias

from sojourn import progress
from sojourn.errors import DataError
from sojourn.parallel.cluster import Cluster
from sojourn.parallel.processes import Pool, beside, on_processes
from sojourn.parallel.task import checked, in_task, one_blas_thread, setting, stops
from sojourn.parallel.threads import Item, Result, borrowed_cores, on_threads

Client: TypeAlias = Any  # a distributed.Client, a scheduler's address, or None

# Fits of more rows than this spend their time in kernels, so threads serve them as well as
# processes would, without a copy of the data for each.
LARGE_ROWS = 100_000

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
_pool: ContextVar[Pool | None] = ContextVar("pool", default=None)


@contextmanager
def workers(jobs: int | None, client: Client = None) -> Iterator[None]:
    """Use this many cores, or -1 for all, and this cluster. None changes nothing."""
    if jobs is not None and jobs < 1 and jobs != -1:
        raise DataError(f"`jobs` must be 1 or more, or -1 for every core, not {jobs}.")
    with ExitStack() as stack:
        stack.enter_context(setting(_jobs, jobs or _jobs.get()))
        stack.enter_context(progress.overall())
        if client is not None:
            cluster = stack.enter_context(closing(Cluster(client)))
            stack.enter_context(setting(_cluster, cluster))
        yield


@contextmanager
def shared_processes(rows: int) -> Iterator[None]:
    """For many short maps on data of so many rows, none of which would repay a process alone.

    Processes last until the block ends, and take any labelled map once they have started.
    """
    with closing(Pool()) as pool, setting(_pool, pool if rows <= LARGE_ROWS else None):
        yield


def _cores() -> int:
    jobs = _jobs.get()
    if jobs is not None and jobs > 0:
        return jobs
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    label: str | None = None,
    *,
    whole_fits: bool = False,
    rows: int = 0,
) -> list[Result]:
    """`function` of each item, in order, with BLAS held to one thread.

    The outermost map with more than one item gets the cores, and lends those that it cannot use
    to maps within it.

    Args:
        function: With a `label` or `whole_fits` it must return all that it does, as it may run on
            a copy elsewhere.
        items: The tasks.
        label: Marks long work. It shows progress, stays off the main thread so that Ctrl-C is
            heard, and goes to the cluster if there is one.
        whole_fits: Use processes, once the map proves long enough to repay their start.
        rows: How many rows of data each whole fit has, if they may be many.
    """
    with progress.task(label, len(items)) as advance:
        here = map(partial(checked, function), items)
        if in_task.get():
            with borrowed_cores(len(items) - 1) as more:
                if more:
                    return on_threads([function] * (1 + more), items, advance)
            return _counted(here, advance)
        if label and len(items) > 1 and (cluster := _cluster.get()):
            return _counted(cluster.tasks(function, items), advance)
        threads = min(_cores(), len(items))
        spare = _cores() - threads
        with one_blas_thread, setting(in_task, len(items) > 1):
            shared = _pool.get()
            suited = whole_fits or (label and shared and shared.workers)
            if suited and threads > 1 and rows <= LARGE_ROWS and _may_spawn():
                with closing(Pool()) as own:
                    return on_processes(shared or own, function, items, advance, threads, spare)
            if threads > 1 or (label and not stops.get()):
                return on_threads([function] * threads, items, advance, spare)
            return _counted(here, advance)


def warm_up(here: Callable[[], None], elsewhere: Callable[[], None]) -> None:
    """Run two jobs that only fill a cache, in two processes. Without a spare core, run neither."""
    if _cores() > 1 and not in_task.get() and _may_spawn():
        beside(here, elsewhere)


def _may_spawn() -> bool:
    """A worker of the user's own multiprocessing.Pool may have no children."""
    return not multiprocessing.current_process().daemon


def _counted(results: Iterable[Result], advance: Callable[[], None]) -> list[Result]:
    gathered = []
    for result in results:
        gathered.append(result)
        advance()
    return gathered
