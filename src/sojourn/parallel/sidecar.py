"""A second Python process that runs one function for one thread, over a pair of pipes.

Fits of small cohorts spend much of their time in Python, where threads only take turns.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

# The collector would only slow the imports down.
SERVE = f"import gc; gc.set_threshold(200_000); from {__name__} import serve; serve()"


class Sidecar:
    """Whatever goes wrong there is a `ChildProcessError` here, and the caller runs the task itself.

    That also raises a task's own errors with their real traceback.
    """

    def __init__(self) -> None:
        # In a session of its own it does not hear Ctrl-C. Its parent does, and closes it.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", SERVE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
        )

    def __call__(self, value: Any) -> Any:
        """The first call hands over the function. Each later one gives its result for `value`."""
        assert self.process.stdin
        assert self.process.stdout
        try:
            pickle.dump(value, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.PickleError, AttributeError, TypeError) as error:
            raise ChildProcessError from error

    def close(self) -> None:
        """End the process, and free its pipes."""
        with suppress(OSError), self.process:
            self.process.kill()


def serve() -> None:
    """The other process's whole life."""
    asked, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    function: Callable[[Any], Any] = pickle.load(asked)
    result = None
    while True:
        pickle.dump(result, answers)
        answers.flush()
        result = function(pickle.load(asked))
