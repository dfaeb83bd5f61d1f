"""A progress bar for whatever takes over two seconds, when there is a terminal to show it on."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

DELAY = 2.0


class Display(Protocol):
    """Where tasks are shown: rich's `Progress`, or the local page."""

    def add_task(self, description: str, *, total: float | None) -> Any: ...
    def advance(self, task_id: Any) -> None: ...
    def remove_task(self, task_id: Any) -> None: ...


_display: ContextVar[Display | None] = ContextVar("display", default=None)
_counting: ContextVar[bool] = ContextVar("counting", default=False)


def _wanted() -> bool:
    # A running display puts its own stream in the terminal's place.
    on_terminal = _display.get() is not None or bool(sys.stderr and sys.stderr.isatty())
    return on_terminal and not _counting.get()


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    """Show tasks there, and not on the terminal."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def overall() -> Iterator[None]:
    """Count the delay from here, so that a run of short tasks is shown as a long one would be."""
    with task("Working" if _display.get() is None else None):
        yield


@contextmanager
def task(label: str | None, total: int = 1) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of `total` steps.

    The delay runs from the start of the outermost task. Tasks within it get a line each, down to
    the first that counts several steps.
    """
    if label is None or not _wanted():
        yield lambda: None
        return
    with _displayed() as display:
        line = display.add_task(label, total=total if total > 1 else None)
        token = _counting.set(total > 1)
        try:
            yield lambda: display.advance(line)
        finally:
            _counting.reset(token)
            display.remove_task(line)


@contextmanager
def _displayed() -> Iterator[Display]:
    if (outer := _display.get()) is not None:
        yield outer
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    display = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    timer = threading.Timer(DELAY, display.start)
    token = _display.set(display)
    timer.start()
    try:
        yield display
    finally:
        timer.cancel()
        timer.join()
        _display.reset(token)
        if display.live.is_started:
            display.stop()
