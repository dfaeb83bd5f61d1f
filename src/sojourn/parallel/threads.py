"""A map on threads, for work that is done in kernels, which release the GIL.

An E-step of a few milliseconds is such a map. joblib's threads look for results only every 10 ms,
and Python waits at exit for those of a ThreadPoolExecutor, which Ctrl-C must not.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import TypeVar

from sojourn.parallel.task import POLL, awaited, checked, stops

Item = TypeVar("Item")
Result = TypeVar("Result")

# Seconds that interrupted threads get to stop. One in a long compiled call is left to end alone.
GRACE = 0.7

# The cores for which the map around this task has no work left.
_idle: ContextVar[threading.Semaphore | None] = ContextVar("idle", default=None)


@contextmanager
def borrowed_cores(most: int) -> Iterator[int]:
    """How many idle cores this task may use beside its own, until it gives them back."""
    idle, taken = _idle.get(), 0
    while idle and taken < most and idle.acquire(blocking=False):
        taken += 1
    try:
        yield taken
    finally:
        if idle and taken:
            idle.release(taken)


def on_threads(
    functions: Sequence[Callable[[Item], Result]],
    items: Sequence[Item],
    advance: Callable[[], None],
    spare_cores: int = 0,
) -> list[Result]:
    """Each function gets a thread, which takes the next item whenever it is free."""
    stop, idle = threading.Event(), threading.Semaphore(spare_cores)
    futures: list[Future[Result]] = [Future() for _ in items]
    waiting = deque(zip(futures, items, strict=True))

    def work(function: Callable[[Item], Result]) -> None:
        stops.set((*stops.get(), stop))
        _idle.set(idle)
        with suppress(IndexError):
            while not stop.is_set():
                future, item = waiting.popleft()
                try:
                    result = checked(function, item)
                    advance()
                    future.set_result(result)
                except BaseException as error:
                    future.set_exception(error)
        idle.release()

    pool = [
        threading.Thread(target=copy_context().run, args=[work, function], daemon=True)
        for function in functions
    ]
    try:
        for thread in pool:
            thread.start()
        wait(futures, POLL, FIRST_EXCEPTION)  # waking for each quick task would hold the others up
        return [awaited(future) for future in futures]
    finally:
        stop.set()
        deadline = time.monotonic() + GRACE
        for thread in filter(threading.Thread.is_alive, pool):
            thread.join(deadline - time.monotonic())
