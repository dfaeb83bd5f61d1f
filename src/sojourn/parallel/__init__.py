"""Running independent tasks on several cores or a cluster. Results never depend on how many."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, cast

from sojourn import progress
from sojourn.errors import DataError
from sojourn.parallel.sidecar import Sidecar

if TYPE_CHECKING:
    from sojourn.parallel.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")
Client: TypeAlias = Any  # a distributed.Client, a scheduler's address, or None

# Seconds between looks for Ctrl-C, which does not wake a waiting thread on every system.
POLL = 0.1
# Seconds that interrupted threads get to stop. One in a long compiled call is left to end alone.
GRACE = 0.7
# Seconds that a thread may lose to the others before it pays for starting a process.
PATIENCE = 0.2

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
# Set inside one of several tasks, whose own maps then run in its thread.
_in_task: ContextVar[bool] = ContextVar("in task", default=False)
# The cores for which the map around this task has no work left.
_idle: ContextVar[threading.Semaphore | None] = ContextVar("idle", default=None)
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())


@contextmanager
def _setting(variable: ContextVar[Item], value: Item) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def workers(jobs: int | None, client: Client = None) -> Iterator[None]:
    """Use this many threads, or -1 for every core, and this cluster. None changes nothing."""
    if jobs is not None and jobs < 1 and jobs != -1:
        raise DataError(f"`jobs` must be 1 or more, or -1 for every core, not {jobs}.")
    with ExitStack() as stack:
        stack.enter_context(_setting(_jobs, jobs or _jobs.get()))
        stack.enter_context(progress.overall())
        if client is not None:
            from sojourn.parallel.cluster import Cluster

            cluster = stack.enter_context(closing(Cluster(client)))
            stack.enter_context(_setting(_cluster, cluster))
        yield


def _threads() -> int:
    jobs = _jobs.get()
    if jobs is not None and jobs > 0:
        return jobs
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _OneBlasThread:
    """The limit is the whole process's, so the first to enter sets it and the last lifts it."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.controller: Any = None

    def __enter__(self) -> None:
        with self.lock:
            if self.controller is None:
                import scipy.linalg  # noqa: F401  The controller sees only loaded libraries.
                from threadpoolctl import ThreadpoolController

                self.controller = ThreadpoolController()
            if not self.users:
                self.limit = self.controller.limit(limits=1)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()


@contextmanager
def as_task() -> Iterator[None]:
    """Keep what runs within to one thread, as a task on a cluster must."""
    with _setting(_in_task, True), _one_blas_thread:
        yield


def checkpoint() -> None:
    """End this task if the map that it belongs to was interrupted. Long tasks call it often."""
    for stop in _stops.get():
        if stop.is_set():
            raise CancelledError


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    label: str | None = None,
    *,
    whole_fits: bool = False,
) -> list[Result]:
    """`function` of each item, in order, with BLAS held to one thread.

    The outermost map with more than one item gets the cores, and lends those that it cannot use
    to maps within it. A `label` marks long work: it shows progress, stays off the main thread so
    that Ctrl-C is heard, and goes to the cluster if there is one. Its function must then return
    all that it does, as it may run on a copy elsewhere.
    With `whole_fits`, threads that only wait on each other hand their tasks to processes.
    """
    with progress.task(label, len(items)) as advance:

        def counted(result: Result) -> Result:
            advance()
            return result

        if _in_task.get():
            with _borrowed(len(items) - 1) as more:
                if more:
                    lanes = [_Lane(function, movable=False) for _ in range(1 + more)]
                    return _on_threads(lanes, items, advance)
            return [counted(_checked(function, item)) for item in items]
        if label and len(items) > 1 and (cluster := _cluster.get()):
            return [counted(result) for result in cluster.tasks(function, items)]
        threads = min(_threads(), len(items))
        with _one_blas_thread, _setting(_in_task, len(items) > 1):
            if threads > 1 or (label and not _stops.get()):
                lanes = [_Lane(function, whole_fits and place > 0) for place in range(threads)]
                return _on_threads(lanes, items, advance, _threads() - threads)
            return [counted(_checked(function, item)) for item in items]


@contextmanager
def _borrowed(most: int) -> Iterator[int]:
    """How many idle cores this task may use beside its own, until it gives them back."""
    idle, taken = _idle.get(), 0
    while idle and taken < most and idle.acquire(blocking=False):
        taken += 1
    try:
        yield taken
    finally:
        if idle and taken:
            idle.release(taken)


def _checked(function: Callable[[Item], Result], item: Item) -> Result:
    checkpoint()
    return function(item)


def _alone(function: Callable[[Item], Result], item: Item) -> Result:
    with as_task():
        return function(item)


class _Lane(Generic[Item, Result]):
    """One thread's way of running tasks: by itself, until waiting has cost it `PATIENCE`."""

    def __init__(self, function: Callable[[Item], Result], movable: bool) -> None:
        self.function, self.movable = function, movable
        self.tasks, self.waited = 0, 0.0
        self.sidecar: Sidecar | None = None

    def prepare(self) -> None:
        """Move to a process if that is due."""
        if self.movable and self.waited > PATIENCE:
            self.movable = False
            try:
                self.sidecar = Sidecar()
                checkpoint()
                self.sidecar(partial(_alone, self.function))
            except (OSError, CancelledError):
                self.close()

    def run(self, item: Item) -> Result:
        if self.sidecar:
            try:
                return cast(Result, self.sidecar(item))
            except ChildProcessError:
                self.close()
        idle = time.monotonic() - time.thread_time()
        result = _checked(self.function, item)
        if self.tasks:  # the first may have waited for the compiler
            self.waited += time.monotonic() - time.thread_time() - idle
        self.tasks += 1
        return result

    def interrupt(self) -> None:
        """End a wait for the process. Any thread may call this."""
        if sidecar := self.sidecar:
            sidecar.process.kill()

    def close(self) -> None:
        if self.sidecar:
            self.sidecar.close()
        self.sidecar = None


def _on_threads(
    lanes: list[_Lane[Item, Result]],
    items: Sequence[Item],
    advance: Callable[[], None],
    spare: int = 0,
) -> list[Result]:
    """Daemon threads, since Python would wait at exit for those of a ThreadPoolExecutor."""
    stop, idle = threading.Event(), threading.Semaphore(spare)
    futures: list[Future[Result]] = [Future() for _ in items]
    waiting = deque(zip(futures, items, strict=True))

    def work(lane: _Lane[Item, Result]) -> None:
        _stops.set((*_stops.get(), stop))
        _idle.set(idle)
        with suppress(IndexError), closing(lane):
            while waiting and not stop.is_set():
                lane.prepare()
                future, item = waiting.popleft()
                try:
                    result = lane.run(item)
                    advance()
                    future.set_result(result)
                except BaseException as error:
                    future.set_exception(error)
        idle.release()

    pool = [
        threading.Thread(target=copy_context().run, args=[work, lane], daemon=True)
        for lane in lanes
    ]
    try:
        for thread in pool:
            thread.start()
        wait(futures, POLL, FIRST_EXCEPTION)  # waking for each quick task would hold the others up
        return [_awaited(future) for future in futures]
    finally:
        stop.set()
        for lane in lanes:
            lane.interrupt()
        deadline = time.monotonic() + GRACE
        for thread in filter(threading.Thread.is_alive, pool):
            thread.join(deadline - time.monotonic())


def _awaited(future: Future[Result]) -> Result:
    while not (future.done() or wait([future], POLL).done):
        checkpoint()
    return future.result()
