"""What holds within a task, wherever it runs: it keeps to one core, and it can be stopped."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")

# Seconds between looks for Ctrl-C, which does not wake a waiting thread on every system.
POLL = 0.1

# Set inside one of several tasks, whose own maps then run in its thread.
in_task: ContextVar[bool] = ContextVar("in task", default=False)
# One for each map around this task.
stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())


@contextmanager
def setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    """Give the variable this value within the block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def checkpoint() -> None:
    """End this task if the map that it belongs to was interrupted. Long tasks call it often."""
    for stop in stops.get():
        if stop.is_set():
            raise CancelledError


def checked(function: Callable[[Any], Value], item: Any) -> Value:
    """`function` of the item, unless this task has been stopped."""
    checkpoint()
    return function(item)


def awaited(future: Future[Value]) -> Value:
    """The future's result, unless this task is stopped first."""
    while not (future.done() or wait([future], POLL).done):
        checkpoint()
    return future.result()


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


one_blas_thread = _OneBlasThread()


@contextmanager
def as_task() -> Iterator[None]:
    """Keep what runs within to one thread, as a task in another process must."""
    with setting(in_task, True), one_blas_thread:
        yield
