"""Each analysis has a process of its own, so that cancelling it is immediate and leaves nothing."""

import multiprocessing
import threading
import time
from collections.abc import Callable
from typing import Any

import psutil

from sojourn.app import worker
from sojourn.app.order import Order
from sojourn.cli.held import Files
from sojourn.errors import DataError

DIED = (
    "The analysis stopped without an answer, which usually means that memory ran out. Close other "
    "programs, or choose fewer {--jobs}."
)
_spawn = multiprocessing.get_context("spawn")


def _started(target: Callable[..., None], *arguments: Any) -> psutil.Process:
    process = _spawn.Process(target=target, args=arguments)
    process.start()
    return psutil.Process(process.pid)


class Run:
    """A process that waits for an order, and what it has sent back."""

    def __init__(self) -> None:
        self.pipe, theirs = _spawn.Pipe()
        self.process = _started(worker.analyse, theirs)
        theirs.close()
        self.tasks: list[worker.Task] = []
        self.outcome: Files | DataError | None = None
        self.began = time.monotonic()

    def begin(self, order: Order) -> None:
        """Hand over the order, and listen in the background."""
        self.began = time.monotonic()
        threading.Thread(target=self._listen, args=(order,), daemon=True).start()

    def _listen(self, order: Order) -> None:
        try:
            self.pipe.send(order)
            while isinstance(news := self.pipe.recv(), list):
                self.tasks = news
            self.outcome = news
        except (EOFError, OSError):
            self.outcome = DataError(DIED, code="died")
        self.pipe.close()
        self.stop()

    def stop(self) -> None:
        """End the process."""
        worker.end(self.process)


class Runner:
    """Compiles from the start, and keeps one process ready for the next order."""

    def __init__(self) -> None:
        self.compiler = _started(worker.compile_ahead)
        self.ready = Run()

    def run(self, order: Order) -> Run:
        """Begin this order."""
        run, self.ready = self.ready, Run()
        run.begin(order)
        return run

    def close(self) -> None:
        """End the processes that have no order."""
        worker.end(self.compiler)
        self.ready.stop()
