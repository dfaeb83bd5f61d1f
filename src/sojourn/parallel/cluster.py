"""All that Sojourn asks of Dask. Dask is imported only when a cluster is named."""

import importlib.metadata
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from sojourn.errors import DataError
from sojourn.parallel.task import POLL, as_task, checkpoint
from sojourn.version import __version__

CONNECT_SECONDS = 10
# How long a cluster that had workers may have none. Dask restarts one in a few seconds.
RESTART_SECONDS = 15
# Enough that uneven tasks even out, and few enough that Dask's cost for each does not tell.
TASKS_PER_THREAD = 8
DISCONNECTED = "The connection to the Dask scheduler was lost. Run this again."


class Cluster:
    """A connection. A value that it holds is remade from its inputs if its worker is lost."""

    def __init__(self, client: Any) -> None:
        try:
            import distributed
        except ImportError:
            raise DataError(
                'A cluster needs Dask, which is an extra: pip install "sojourn[dask]".'
            ) from None
        self.owned = isinstance(client, str) and bool(client.strip())
        if not (self.owned or isinstance(client, distributed.Client)):
            raise DataError(
                "A cluster is named by its scheduler's address, such as tcp://127.0.0.1:8786, or "
                f"in Python by a distributed.Client, not by {client!r}."
            )
        self.named, self.client = client, _connect(client) if self.owned else client
        try:
            self._require_workers()
        except BaseException:
            self.close()
            raise

    def _require_workers(self) -> None:
        if self.client.status != "running":
            raise DataError("The Dask client is not connected. Make a new one.")
        found = self.client.run(importlib.metadata.version, "sojourn", on_error="return")
        for worker, version in found.items():
            if version != __version__ and not isinstance(version, OSError):
                has = f"version {version}" if isinstance(version, str) else "none"
                raise DataError(
                    f"Every worker needs Sojourn {__version__}, and {worker} has {has}. "
                    "Install it there, and restart the worker."
                )
        self.had_workers = bool(found)
        if not found:
            warnings.warn("The cluster has no workers yet. Waiting for one.", stacklevel=2)

    def close(self) -> None:
        """Disconnect, unless the client is the user's own."""
        if self.owned:
            self.client.close()

    def map(self, function: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
        """A future for `function` of each input, which is plain text or futures."""
        run = partial(_run, _pickled(function))
        with _reporting():
            return list(self.client.map(run, inputs, key=_name(function), pure=False))

    def fetch(self, future: Any) -> Any:
        """A future's value."""
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        looked = staffed = time.monotonic()
        while not (done.wait(POLL) or future.done()):
            checkpoint()
            if time.monotonic() - looked > 1:  # each look is a call to the scheduler
                looked = time.monotonic()
                if self._threads() or not self.had_workers:
                    staffed = looked
                elif looked - staffed > RESTART_SECONDS:
                    raise DataError(
                        f"Every Dask worker was lost, and none came back in {RESTART_SECONDS} "
                        "seconds. Their logs say why. Start them, and run this again."
                    )
        with _reporting():
            value = future.result()
        self.had_workers = True
        if isinstance(value, DataError):
            raise value
        return value

    def _threads(self) -> int:
        try:
            threads = int(sum(self.client.nthreads().values()))
        except (OSError, RuntimeError):
            raise DataError(DISCONNECTED) from None
        self.had_workers |= threads > 0
        return threads

    def tasks(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """`function` of each item, in order. The function, with its data, is sent once."""
        client, futures = self.client, []
        try:
            with _reporting(), warnings.catch_warnings():
                # Scattering is what Dask advises, but scattered data die with their worker.
                warnings.filterwarnings("ignore", "Sending large graph")
                size = -(-len(items) // (TASKS_PER_THREAD * (self._threads() or 1)))
                batches = [_pickled(items[at : at + size]) for at in range(0, len(items), size)]
                shared = client.submit(bytes, _pickled(function), pure=False)
                futures = client.map(
                    _run_batch, batches, function=shared, key=_name(function), pure=False
                )
            for future in futures:
                yield from pickle.loads(self.fetch(future))
        finally:
            for future in futures:
                future.release()


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise DataError(
            f"No Dask scheduler answers at {address} ({error}). Check the address, and that "
            "`dask scheduler` is running there."
        ) from None


@contextmanager
def _reporting() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError, FutureCancelledError
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise DataError(
            "Several workers died on the same task, which usually means that they ran out of "
            "memory. Give them more, or use smaller partitions."
        ) from None
    except (ClosedClientError, CommClosedError, FutureCancelledError):
        raise DataError(DISCONNECTED) from None


def _name(function: Callable[..., Any]) -> str:
    """Dask learns how long tasks take by their name."""
    while isinstance(function, partial):
        function = next(filter(callable, function.args), function.func)
    return f"sojourn_{getattr(function, '__name__', 'task').strip('_<>')}"


def _pickled(value: object) -> bytes:
    """As bytes, Dask does not search it for tasks, and each task gets a copy of its own."""
    import cloudpickle

    return bytes(cloudpickle.dumps(value))


def _run(function: bytes, value: Any) -> Any:
    """A DataError travels as a value: Dask garbles one that is raised while remaking a result."""
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, DataError):
            return each
    try:
        with as_task():
            return pickle.loads(function)(value)
    except DataError as error:
        return error


def _run_batch(batch: bytes, function: bytes) -> bytes:
    with as_task():
        return _pickled(list(map(pickle.loads(function), pickle.loads(batch))))
