"""Worker processes for whole fits, which spend much of their time in Python, holding the GIL.

They come from joblib's executor, loky, which needs no `__main__` guard and writes no data to disk.
"""

import gc
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from operator import call
from typing import Any

from sojourn.errors import DataError
from sojourn.parallel.task import as_task, awaited, checked
from sojourn.parallel.threads import Item, Result, on_threads
from sojourn.wording import Message

# About twice what a process takes to import the libraries and load the kernels. With less work
# left than this, it would not repay its start.
WORTH_SECONDS = 3.0
# Maps that share a pool are taken to go on for this many times as long as they have so far: a
# search over numbers of states does its smallest models first.
GOING_ON = 4
# A worker's next task comes soon, so one that waits this long has lost its parent, and ends.
ORPHAN_SECONDS = 10
# A trip to a worker costs about as much as a small refit, so tasks go in batches. With this many
# for each core, the last leaves the others idle for at most 2% of the time.
BATCHES_PER_CORE = 50


class Pool:
    """Processes that one map after another may use. `seconds` is how long those have taken."""

    def __init__(self) -> None:
        self.lock, self.seconds, self.closed = threading.Lock(), 0.0, False
        self.workers: list[tuple[Any, Future[None]]] = []

    def grow(self, processes: int, function: bytes) -> None:
        """Start so many in all, which get ready by importing what a pickled `function` needs."""
        from joblib.externals.loky import ProcessPoolExecutor

        with self.lock:
            while len(self.workers) < processes and not self.closed:
                executor = ProcessPoolExecutor(
                    max_workers=1,
                    timeout=ORPHAN_SECONDS,
                    initializer=_initialise,
                    env={
                        "PYTHONSAFEPATH": "1"
                    },  # a user's random.py must not stand in for Python's
                )
                self.workers.append((executor, executor.submit(_import, function)))

    def close(self) -> None:
        """End the processes, whatever they are doing."""
        with self.lock:
            self.closed = True
            for executor, _ in self.workers:
                executor.shutdown(kill_workers=True)


def on_processes(
    pool: Pool,
    function: Callable[[Item], Result],
    items: Sequence[Item],
    advance: Callable[[], None],
    cores: int,
    spare_cores: int,
) -> list[Result]:
    """`function` of each item, in order, in this process and `cores` - 1 others."""
    size = max(len(items) // (cores * BATCHES_PER_CORE), 1)
    batches = [items[first : first + size] for first in range(0, len(items), size)]
    processes = Processes(pool, partial(_each, function), len(batches), cores - 1)

    def run(thread: int, batch: Sequence[Item]) -> list[Result]:
        results: list[Result] = processes.run(thread, batch)
        for _ in results:
            advance()
        return results

    runners = [partial(run, thread) for thread in range(cores)]
    done = on_threads(runners, batches, lambda: None, spare_cores)
    if processes.finished:  # the first task may have waited for the compiler
        pool.seconds += time.monotonic() - processes.finished[0]
    return [result for results in done for result in results]


def beside(here: Callable[[], None], elsewhere: Callable[[], None]) -> None:
    """Call one function in this process, and at once the other in a new one."""
    with closing(Pool()) as pool:
        pool.grow(1, caller := _pickled(call))
        future = pool.workers[0][0].submit(_run, caller, elsewhere)
        here()
        with _alive():
            awaited(future)


@contextmanager
def _alive() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        raise DataError(
            Message(
                "A worker process died, which usually means that it ran out of memory. "
                "Use fewer cores, with {--jobs}."
            )
        ) from error


def _each(function: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    return [checked(function, item) for item in batch]


class Processes:
    """Runs a map's tasks. They stay on their threads until processes are due and have started."""

    def __init__(
        self, pool: Pool, function: Callable[[Any], Any], tasks: int, processes: int
    ) -> None:
        self.pool, self.function, self.tasks, self.processes = pool, function, tasks, processes
        self.lock = threading.Lock()
        self.finished: list[float] = []
        self.pickled = _pickled(function) if pool.workers else b""

    def run(self, thread: int, item: Any) -> Any:
        """One task. Each thread but the last may have a process, and the last works in this one."""
        workers = self.pool.workers[: self.processes]
        if thread < len(workers) and workers[thread][1].done():
            executor, ready = workers[thread]
            with _alive():
                ready.result()
                return awaited(executor.submit(_run, self.pickled, item))
        result = self.function(item)
        with self.lock:
            self.finished.append(time.monotonic())
            expected = self._seconds_left() + (0 if workers else GOING_ON * self.pool.seconds)
            if len(self.pool.workers) < self.processes and expected > WORTH_SECONDS:
                self._start()
        return result

    def _seconds_left(self) -> float:
        """At the pace since each thread's first task, which may have waited for the compiler."""
        threads, done = self.processes + 1, len(self.finished)
        if done < 2 * threads:
            return 0.0
        pace = (self.finished[-1] - self.finished[threads - 1]) / (done - threads)
        return pace * (self.tasks - done - threads)

    def _start(self) -> None:
        self.pickled = self.pickled or _pickled(self.function)
        self.pool.grow(self.processes, self.pickled)


def _pickled(function: Callable[[Any], Any]) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(function))


# The rest runs in a worker.


def _initialise() -> None:
    # The parent answers Ctrl-C and draws the progress bar.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    gc.set_threshold(200_000)  # imports make a million lasting objects, and no garbage


@lru_cache(maxsize=1)
def _loaded(function: bytes) -> Any:
    return pickle.loads(function)


def _import(function: bytes) -> None:
    with as_task():
        _loaded(function)


def _run(function: bytes, item: Any) -> Any:
    with as_task():
        return _loaded(function)(item)
