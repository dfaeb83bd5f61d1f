"""A real `sojourn app`, and plain requests to it."""

import http.client
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil

from sojourn.kernels import cache

# Seconds for a page, and for an analysis, which compiles if it is the first on a machine.
MOMENT, PATIENCE = 60, 300
# Left alone, the server would fit every example beside the tests.
NO_COMPILING_AHEAD = "from sojourn.app import worker; worker.compile_ahead = int"


@contextmanager
def launched(folder, setup=""):
    """The command, with `folder` as its home, its working folder and its temporary one."""
    own = dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME"), str(folder))
    compiled = {"NUMBA_CACHE_DIR": str(cache.folder().parents[2])}
    process = subprocess.Popen(
        [
            sys.executable,
            "-c",
            f"{NO_COMPILING_AHEAD}\n{setup}\nfrom sojourn.cli import main; main()",
            "app",
            "--no-browser",
        ],
        cwd=folder,
        env=os.environ | own | compiled,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    with process:
        try:
            printed = process.stdout.readline()
            address = re.search(r"http://\S+", printed)
            assert address, printed + process.stdout.read()
            yield SimpleNamespace(address=address[0], process=process, folder=folder)
        finally:
            process.kill()  # its workers end with it


def request(server, path="", body=None, headers=None, method=None):
    """A path that starts with a slash is whole. Any other follows the printed address."""
    own = urlsplit(server.address)
    connection = http.client.HTTPConnection(own.hostname, own.port, timeout=MOMENT)
    method = method or ("GET" if body is None else "POST")
    connection.request(method, path if path[:1] == "/" else own.path + path, body, headers or {})
    with connection.getresponse() as reply:
        text = reply.read().decode()
    connection.close()
    return SimpleNamespace(status=reply.status, headers=reply.headers, text=text)


def waiting(server):
    """The process that will take the next order."""
    children = alive(psutil.Process(server.process.pid).children())
    return max(children, key=lambda own: (own.create_time(), own.pid))


@contextmanager
def paused(server):
    """The next analysis stands still, so that it cannot finish before it is cancelled."""
    (worker := waiting(server)).suspend()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            worker.resume()


def alive(processes):
    return [own for own in processes if own.is_running() and own.status() != psutil.STATUS_ZOMBIE]


def until(condition, seconds=MOMENT):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found
