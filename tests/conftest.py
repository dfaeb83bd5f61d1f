"""Settings and fixtures for every test."""

import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from sojourn.parallel import mapping
from sojourn.parallel.task import setting

ROOT = Path(__file__).parent.parent


os.environ.setdefault("MPLBACKEND", "Agg")
# The suite itself runs on every core, where BLAS's idle threads would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# As in the command: imports make a million lasting objects, which are slow to search for garbage.
gc.set_threshold(200_000)

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def one_core():
    """A test gets more cores only by asking, with `jobs` or `workers`."""
    with setting(mapping._jobs, 1):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the project."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return folder


@pytest.fixture
def interruptible():
    """A process started in the background inherits an ignored SIGINT, and under nohup SIGHUP."""
    numbers = {signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT)}
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)
