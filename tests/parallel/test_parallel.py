import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from sojourn.parallel import checkpoint, parallel_map, workers

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")


def test_results_come_in_order_and_the_first_failure_is_raised():
    later_failed = threading.Event()

    def fail(item):
        if item == 0:
            assert later_failed.wait(30)
        later_failed.set()
        raise IndexError(item)

    with workers(3):
        assert parallel_map(abs, range(0, -50, -1), "Work") == list(range(50))
        assert parallel_map(abs, [], "Work") == []
        with pytest.raises(IndexError, match="0"):
            parallel_map(fail, [0, 1])


def test_a_lone_task_passes_the_cores_to_its_own_map():
    both = threading.Barrier(2, timeout=30)
    with workers(2):
        (places,) = parallel_map(lambda _: parallel_map(lambda _: both.wait(), "ab"), [0], "Work")
    assert sorted(places) == [0, 1]


def test_a_straggler_borrows_the_idle_cores_and_no_others():
    release, both = threading.Event(), threading.Barrier(2, timeout=30)

    def threads_used():
        return set(parallel_map(lambda _: time.sleep(0.002) or threading.get_ident(), range(6)))

    def task(straggles):
        if not straggles:
            return release.wait(30)
        assert threads_used() == {threading.get_ident()}
        release.set()
        assert any(len(threads_used()) == 2 for _ in range(1000))
        return sorted(parallel_map(lambda _: both.wait(), "ab"))

    with workers(2):
        assert parallel_map(task, [True, False]) == [[0, 1], True]


def test_blas_has_one_thread_within_and_its_own_number_after():
    def blas(_=None):
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    parallel_map(blas, [0])
    with threadpool_limits(2), workers(2):
        before = blas()
        assert parallel_map(blas, [0, 1]) == [{1}, {1}]
        assert blas() == before


@posix
@pytest.mark.parametrize(("jobs", "outer", "inner"), [(1, 1, 1), (2, 5, 2), (2, 1, 5)])
@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_stops_running_tasks_and_starts_no_more(jobs, outer, inner):
    started, stopped, once = [], threading.Semaphore(0), threading.Lock()

    def endless(item):
        started.append(item)
        if once.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)  # on this thread, so it wakes no other by itself
        try:
            for _ in range(3000):
                checkpoint()
                threading.Event().wait(0.01)
        except CancelledError:
            stopped.release()
            raise

    with workers(jobs), pytest.raises(KeyboardInterrupt):
        parallel_map(lambda _: parallel_map(endless, range(inner)), range(outer), "Work")
    assert 1 <= len(started) <= jobs
    assert all(stopped.acquire(timeout=20) for _ in started)


@posix
def test_ctrl_c_ends_the_process_during_a_call_that_never_looks():
    program = """
import hashlib, os, signal
from sojourn.parallel import parallel_map
def hours_without_the_gil(_):
    os.kill(os.getpid(), signal.SIGINT)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, 640)
signal.signal(signal.SIGINT, signal.default_int_handler)
parallel_map(hours_without_the_gil, [0], "Work")
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert run.returncode == -signal.SIGINT
    assert b"KeyboardInterrupt" in run.stderr
