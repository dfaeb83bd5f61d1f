"""The command. It parses options, calls the library and prints."""

import atexit
import gc
import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from sojourn.cli import serve as serve  # which adds its command
from sojourn.cli.commands import app
from sojourn.cli.screen import complain
from sojourn.errors import DataError
from sojourn.wording import Message

BAD_INPUT, INTERRUPTED = 2, 130
# What a process is sent when its terminal closes.
if sys.platform == "win32":
    HANG_UP = signal.SIGBREAK
else:
    HANG_UP = signal.SIGHUP


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command, and exit with its status."""
    with _stoppable(), _seldom_collected():
        try:
            # On Windows Typer would take --types "*seizure*" for a pattern of file names.
            app(arguments, prog_name="sojourn", windows_expand_args=False)
        except DataError as error:
            complain(Message("Error: {error}", error=str(error)))
            sys.exit(BAD_INPUT)


@contextmanager
def _seldom_collected() -> Iterator[None]:
    """Imports make a million lasting objects. Searching them for garbage took a fifth of a run."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000, *usual[1:])
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def _stoppable() -> Iterator[None]:
    """End quietly on Ctrl-C, a kill or a hang-up, even if compiled code garbles the exception."""
    asked = threading.Event()

    def stop(number: int, _: object) -> None:
        if number == HANG_UP:  # it comes twice, and must not cut the clean-up short
            signal.signal(number, signal.SIG_IGN)
        asked.set()
        raise KeyboardInterrupt

    def ask_again(lost: "sys.UnraisableHookArgs") -> None:
        # The compiler calls back into Python, where an exception is printed and forgotten.
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, interrupt_main).start()
        else:
            hook(lost)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(HANG_UP) != signal.SIG_IGN:  # as under nohup
        numbers.append(HANG_UP)
    handlers = {number: signal.signal(number, stop) for number in numbers}
    hook, sys.unraisablehook = sys.unraisablehook, ask_again
    try:
        yield
    except BaseException as error:
        if not asked.is_set() or (isinstance(error, SystemExit) and not error.code):
            raise
        with suppress(OSError):  # the terminal may be gone
            complain("Stopped. Any earlier results are as they were.")
        sys.exit(INTERRUPTED)
    finally:
        sys.unraisablehook = hook
        for number, handler in handlers.items():
            signal.signal(number, handler)
