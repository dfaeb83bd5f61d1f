"""What a new process does: compile once, write only where it may, and keep off the network."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sojourn as sj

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

ONE_KERNEL = """
import numpy as np
from sojourn.model.chains.markov import normalise
normalise(np.ones((2, 2)), shares := np.zeros((2, 2)))
assert (shares == 0.5).all()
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


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache is found by XDG_CACHE_HOME")
def test_an_install_that_cannot_be_written_to_caches_in_the_user_s_folder(tmp_path):
    package = tmp_path / "site" / "sojourn"
    shutil.copytree(Path(sj.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()  # a file in its place stops even root
    cache = tmp_path / "cache"
    settings = {"PYTHONPATH": str(package.parent), "XDG_CACHE_HOME": str(cache)}
    first, second = (watched(ONE_KERNEL, NUMBA_CACHE_DIR="", **settings) for _ in range(2))
    assert "normalise" in first["compiled"]
    assert list(cache.rglob("*normalise*.nbc"))
    assert second["compiled"] == []
