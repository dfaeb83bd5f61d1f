import math
import os
import threading
from functools import partial

import numpy as np
import pytest

import sojourn as sj
from sojourn import parallel
from sojourn.parallel import parallel_map, workers
from sojourn.parallel.sidecar import Sidecar


@pytest.fixture
def sidecars(monkeypatch):
    """The second thread moves at once, and the first starts nothing until that one has answered."""
    made, answered = [], threading.Event()

    class Watched(Sidecar):
        def __call__(self, value):
            made.append(self)
            try:
                result = super().__call__(value)
            except ChildProcessError:
                answered.set()
                raise
            if len(made) > 1:
                answered.set()
            return result

    def prepare(lane, original=parallel._Lane.prepare):
        if lane.movable or lane.sidecar:
            original(lane)
        elif parallel._in_task.get() and eager:
            assert answered.wait(120)

    def mapped(*arguments, original=parallel._on_threads):
        eager[:] = [lane for lane in arguments[0] if lane.movable]
        return original(*arguments)

    eager = []
    monkeypatch.setattr(parallel, "PATIENCE", -1)
    monkeypatch.setattr(parallel, "Sidecar", Watched)
    monkeypatch.setattr(parallel, "_on_threads", mapped)
    monkeypatch.setattr(parallel._Lane, "prepare", prepare)
    return made


def test_refits_in_another_process_are_the_same_and_it_ends_with_them(sidecars):
    data = sj.read(sj.example_cohort(), id="patient", time="month", covariates=["dose"])
    fit = partial(sj.HMM(2, sj.Gaussian()).fit, data, starts=1, bootstrap=6)
    one, two = fit(jobs=1), fit(jobs=2)
    assert len(sidecars) > 1
    assert sidecars[0].process.returncode is not None
    for name in one.draws:
        np.testing.assert_array_equal(one.draws[name], two.draws[name])


def test_a_task_that_fails_there_raises_its_own_error_here(sidecars):
    with workers(2), pytest.raises(ValueError, match=r"domain|nonnegative"):
        parallel_map(math.sqrt, [-1, 4, 9], "Work", whole_fits=True)
    assert sidecars


def test_a_function_that_cannot_be_sent_runs_here(sidecars):
    with workers(2):
        assert (
            parallel_map(lambda _: os.getpid(), "ab", "Work", whole_fits=True) == [os.getpid()] * 2
        )
    assert sidecars
