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
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing
from functools import cache, partial
from typing import Any

from sojourn.errors import DataError
from sojourn.parallel.task import as_task, awaited, checked
from sojourn.parallel.threads import Item, Result, on_threads
from sojourn.wording import Message

# About twice what a process takes to import the libraries and load the kernels. With less work
# left than this, it would not repay its start.
WORTH_SECONDS = 3.0
# A worker's next task comes at once, so one that waits this long has lost its parent, and ends.
ORPHAN_SECONDS = 10
# A trip to a worker costs about as much as a small refit, so tasks go in batches. With this many
# for each core, the last leaves the others idle for at most 2% of the time.
BATCHES_PER_CORE = 50


def on_processes(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    advance: Callable[[], None],
    cores: int,
    spare_cores: int,
) -> list[Result]:
    """`function` of each item, in order, in this process and `cores` - 1 others."""
    size = max(len(items) // (cores * BATCHES_PER_CORE), 1)
    batches = [items[first : first + size] for first in range(0, len(items), size)]
    with closing(Processes(partial(_each, function), len(batches), cores - 1)) as processes:

        def run(thread: int, batch: Sequence[Item]) -> list[Result]:
            results: list[Result] = processes.run(thread, batch)
            for _ in results:
                advance()
            return results

        runners = [partial(run, thread) for thread in range(cores)]
        done = on_threads(runners, batches, lambda: None, spare_cores)
    return [result for results in done for result in results]


def _each(function: Callable[[Item], Result], batch: Sequence[Item]) -> list[Result]:
    return [checked(function, item) for item in batch]


class Processes:
    """Runs a map's tasks. They stay on their threads until processes are due and have started."""

    def __init__(self, function: Callable[[Any], Any], tasks: int, processes: int) -> None:
        self.function, self.tasks, self.processes = function, tasks, processes
        self.lock = threading.Lock()
        self.finished: list[float] = []
        self.workers: list[tuple[Any, Future[None]]] = []
        self.may_start = True

    def run(self, thread: int, item: Any) -> Any:
        """One task. Each thread but the last has a process, and the last works in this one."""
        if thread < len(self.workers) and self.workers[thread][1].done():
            executor, ready = self.workers[thread]
            try:
                ready.result()
                return awaited(executor.submit(_run, item))
            except BrokenExecutor as error:
                raise DataError(
                    Message(
                        "A worker process died, which usually means that it ran out of memory. "
                        "Use fewer cores, with {--jobs}."
                    )
                ) from error
        result = self.function(item)
        with self.lock:
            self.finished.append(time.monotonic())
            if self.may_start and self._seconds_left() > WORTH_SECONDS:
                self.may_start = False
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
        import cloudpickle
        from joblib.externals.loky import ProcessPoolExecutor

        function = cloudpickle.dumps(self.function)
        for _ in range(self.processes):
            executor = ProcessPoolExecutor(
                max_workers=1,
                timeout=ORPHAN_SECONDS,
                initializer=_initialise,
                initargs=(function,),
                env={"PYTHONSAFEPATH": "1"},  # a user's random.py must not stand in for Python's
            )
            self.workers.append((executor, executor.submit(_import)))

    def close(self) -> None:
        """End the processes, whatever they are doing."""
        with self.lock:
            self.may_start = False
            for executor, _ in self.workers:
                executor.shutdown(kill_workers=True)


# The rest runs in a worker.
_pickled = b""


def _initialise(function: bytes) -> None:
    global _pickled
    _pickled = function
    # The parent answers Ctrl-C and draws the progress bar.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    gc.set_threshold(200_000)  # imports make a million lasting objects, and no garbage


@cache
def _function() -> Any:
    return pickle.loads(_pickled)


def _import() -> None:
    with as_task():
        _function()


def _run(item: Any) -> Any:
    with as_task():
        return _function()(item)
