"""Compiling ahead, in two processes."""

import os
from functools import partial

from sojourn.inference.optimise.fused import _iterate_each
from sojourn.inference.sample.gibbs import _sweep
from sojourn.kernels.cache import awaits
from sojourn.parallel import warm_up, workers
from sojourn.workflows.diary import analyses, first_run
from tests.diaries import diary, draw, spells


def test_what_is_compiled_ahead_is_what_a_diary_calls():
    first_run._sample()
    first_run._optimise()
    assert not awaits("_sweep")
    assert awaits("no_such_kernel")
    analyses.paper_analyses(diary(draw(spells())), 2, 4, 0)
    assert len(_sweep.signatures) == len(_iterate_each.signatures) == 1


def test_the_second_job_has_a_process_of_its_own_and_needs_a_spare_core(tmp_path):
    def sign(name):
        (tmp_path / name).write_text(str(os.getpid()))

    jobs = partial(sign, "here"), partial(sign, "elsewhere")
    with workers(1):
        warm_up(*jobs)
    assert not list(tmp_path.iterdir())
    with workers(2):
        warm_up(*jobs)
    signed = {path.name: int(path.read_text()) for path in tmp_path.iterdir()}
    assert signed["here"] == os.getpid() != signed["elsewhere"]
