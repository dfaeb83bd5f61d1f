"""What runs in the page's other processes: one analysis, or the compiling that comes before."""

import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from importlib import import_module
from itertools import count
from typing import Any, NamedTuple

import psutil

from sojourn import progress
from sojourn.errors import DataError
from sojourn.wording import ON_PAGE

# More often than the page asks, and seldom enough to cost nothing.
TELL_SECONDS = 0.3
if sys.platform == "win32":
    LOWEST_PRIORITY = psutil.IDLE_PRIORITY_CLASS
else:
    LOWEST_PRIORITY = 19


class Task(NamedTuple):
    """A line of progress. `total` is None where steps cannot be counted."""

    label: str
    done: int
    total: float | None


class Tasks:
    """A `progress.Display` that only remembers."""

    def __init__(self) -> None:
        self.open: dict[int, Task] = {}
        self.numbers, self.lock = count(), threading.Lock()

    def add_task(self, description: str, *, total: float | None) -> int:
        with self.lock:
            self.open[number := next(self.numbers)] = Task(description, 0, total)
        return number

    def advance(self, task_id: int) -> None:
        with self.lock:
            if task := self.open.get(task_id):
                self.open[task_id] = task._replace(done=task.done + 1)

    def remove_task(self, task_id: int) -> None:
        with self.lock:
            del self.open[task_id]

    def tell(self, pipe: Any, finished: threading.Event) -> None:
        """Send the open tasks until the work is finished."""
        while not finished.wait(TELL_SECONDS):
            with self.lock:
                tasks = list(self.open.values())
            pipe.send(tasks)


def analyse(pipe: Any) -> None:
    """Wait for one order. Send lists of tasks, and then its files or its error."""
    _settle()
    for command in ("diary", "fit", "trial"):  # this takes seconds, so it precedes the order
        import_module(f"sojourn.cli.{command}")

    order, tasks, finished = pipe.recv(), Tasks(), threading.Event()
    os.environ[ON_PAGE] = order.command
    teller = threading.Thread(target=tasks.tell, args=(pipe, finished))
    teller.start()
    try:
        with progress.shown_on(tasks):
            outcome = order.run()
    except DataError as error:
        outcome = error
    except Exception as error:
        outcome = unforeseen(error)
    finally:
        finished.set()
        teller.join()
    pipe.send(outcome)


def unforeseen(error: Exception) -> DataError:
    """A fault of Sojourn's own. It goes to the page and to no log, as it may quote the data."""
    return DataError(
        "Sojourn met a fault of its own with this file and these choices ({fault}). "
        "Please report it.",
        code="unforeseen",
        fault=f"{type(error).__name__}: {error}",
    )


def compile_ahead() -> None:
    """Run the examples, once for each installation, so that their compiled code is cached."""
    _settle()
    psutil.Process().nice(LOWEST_PRIORITY)
    from sojourn.app.examples import EXAMPLES, example
    from sojourn.kernels import cache

    for name in EXAMPLES:
        if not (done := cache.folder() / f"ran-{name}").exists():
            example(name).choosing({"jobs": ("1",)}).run()
            done.touch()


def end(process: psutil.Process) -> None:
    """End a process and its own workers, whatever they are doing."""
    with suppress(psutil.NoSuchProcess):
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                each.terminate()


def _settle() -> None:
    """Print nothing, since the commands print findings, and never outlive the server."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(nowhere, stream)
    sys.stdout = sys.stderr = os.fdopen(nowhere, "w", encoding="utf-8")
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    end(psutil.Process())
