"""What a new process does: compile once, and keep off the network."""

import json
import os
import subprocess
import sys

WATCHED = """
import json, sys
sockets = []
opening = ("socket.bind", "socket.connect")
sys.addaudithook(lambda event, _: event in opening and sockets.append(event))
from numba.core import event
with event.install_recorder("numba:compile") as compiles:
    exec(sys.argv[1])
compiled = sorted({each.data["dispatcher"].py_func.__name__ for _, each in compiles.buffer})
dask = [name for name in ("dask", "distributed") if name in sys.modules]
print(json.dumps({"compiled": compiled, "sockets": sockets, "dask": dask}))
"""

ANALYSES = """
import numpy as np, sojourn as sj
model = sj.HMM(2, sj.Poisson())
truth = model.given(rate=[1, 6], transition=[[0.9, 0.1], [0.2, 0.8]], initial=[0.5, 0.5])
fit = model.fit(truth.simulate(3, STEPS), bootstrap=4)
fit.decode(), fit.forecast(), fit.score()
"""


def watched(code, **environment):
    settings = {name: value for name, value in (os.environ | environment).items() if value}
    command = [sys.executable, "-c", WATCHED, code]
    run = subprocess.run(command, capture_output=True, text=True, env=settings)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def test_a_second_run_compiles_nothing_and_opens_no_socket():
    exec(ANALYSES, {"STEPS": 40})
    assert watched(ANALYSES.replace("STEPS", "57")) == {"compiled": [], "sockets": [], "dask": []}


RACE = """
import sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from sojourn.terms import syntax

entered = threading.Event()

class Slow:
    def find_spec(self, name, *_):
        if name == "formulaic.formula":  # the package has begun to run
            entered.set()
            time.sleep(0.2)

sys.meta_path.insert(0, Slow())
with ThreadPoolExecutor() as pool:
    first = pool.submit(syntax.parse, "a:b", "by")
    assert entered.wait(60)
    syntax._refuse_arithmetic("a + b")
    assert first.result() == (("a", "b"),)
"""


def test_threads_may_need_a_deferred_import_at_once():
    watched(RACE)


def test_the_slow_parts_of_scipy_are_not_imported_unasked():
    watched(
        "import sojourn; sojourn.HMM; assert not {'scipy.stats', 'scipy.optimize'} & {*sys.modules}"
    )
