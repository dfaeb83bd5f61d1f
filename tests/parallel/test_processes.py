"""Whole fits in worker processes."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import wait
from functools import partial

import numpy as np
import psutil
import pytest

import sojourn as sj
from sojourn.parallel import parallel_map, processes, shared_processes, workers


@pytest.fixture
def started(monkeypatch):
    """Processes start after the first task, and no other begins until they are ready."""
    made, start, run = [], processes.Processes._start, processes.Processes.run

    def start_and_wait(self):
        start(self)
        made.append(self)
        wait([ready for _, ready in self.pool.workers])

    def slower_here(self, thread, item):
        time.sleep(0.05 if thread else 0)
        return run(self, thread, item)

    monkeypatch.setattr(processes, "WORTH_SECONDS", -1e9)
    monkeypatch.setattr(processes.Processes, "_start", start_and_wait)
    monkeypatch.setattr(processes.Processes, "run", slower_here)
    return made


def whole(function, count=8, **options):
    with workers(2):
        return parallel_map(function, range(count), "Work", whole_fits=True, **options)


def test_refits_in_another_process_are_the_same(started):
    data = sj.read(sj.example_cohort(), id="patient", time="month", covariates=["dose"])
    fit = partial(sj.HMM(2, sj.Gaussian()).fit, data, starts=1, bootstrap=8)
    one, two = fit(jobs=1), fit(jobs=2)
    assert len(started[0].finished) < 8
    for name in one.draws:
        np.testing.assert_array_equal(one.draws[name], two.draws[name])


def test_processes_end_with_their_map_and_large_fits_get_none(started):
    (other,) = set(whole(lambda _: os.getpid())) - {os.getpid()}
    assert not psutil.pid_exists(other)
    assert set(whole(lambda _: os.getpid(), rows=10**6)) == {os.getpid()}


def test_shared_processes_serve_each_labelled_map_until_their_block_ends(started):
    with workers(2), shared_processes(rows=100):
        (other,) = set(whole(lambda _: os.getpid())) - {os.getpid()}
        later = parallel_map(lambda x: (x, os.getpid()), range(8), "Other work")
        assert [x for x, _ in later] == list(range(8))
        assert other in {process for _, process in later}
        assert set(parallel_map(lambda _: os.getpid(), range(8))) == {os.getpid()}
    assert not psutil.pid_exists(other)


def test_a_short_map_starts_no_process(monkeypatch):
    monkeypatch.setattr(processes.Processes, "_start", None)
    assert whole(abs, 12) == list(range(12))


def test_an_error_or_a_death_there_is_raised_here(started):
    parent = os.getpid()
    with pytest.raises(ZeroDivisionError):
        whole(lambda _: 1 / (os.getpid() == parent))
    with pytest.raises(sj.DataError, match="worker process died"):
        whole(lambda _: os.getpid() == parent or os._exit(1))


UNGUARDED = """
import os, signal, time
from sojourn.parallel import parallel_map, workers
signal.signal(signal.SIGINT, signal.default_int_handler)
parent = os.getpid()
print("begun", flush=True)
def task(_):
    if os.getpid() != parent:
        print(os.getpid(), flush=True)
    time.sleep(0.02 if os.getpid() == parent else 600)
with workers(2):
    parallel_map(task, range(1000), "Work", whole_fits=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_script_without_a_guard_and_its_busy_process(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, tmp_path / "script.py"]
    with subprocess.Popen(command, start_new_session=True, **pipes) as script:
        assert script.stdout.readline() == "begun\n"
        worker = int(script.stdout.readline())
        os.killpg(script.pid, signal.SIGINT)
        _, errors = script.communicate(timeout=20)
    assert errors.count("Traceback") == 1
    assert errors.endswith("KeyboardInterrupt\n")
    assert not psutil.pid_exists(worker)
