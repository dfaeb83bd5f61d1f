"""Compiled code is reused while its source is the same, and never after. Each run is a process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sojourn

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets XDG_CACHE_HOME")

SOURCES = {
    "unit.py": "UNIT = 1\n",
    "pair.py": "from collections import namedtuple\nPair = namedtuple('Pair', 'left right')\n",
    "callee.py": """
from sojourn.kernels.compile import internal
from sojourn.unit import UNIT
@internal
def inner(pair):
    return pair.left + 10 * UNIT
""",
    "caller.py": """
from sojourn.callee import inner
from sojourn.kernels.compile import compiled
@compiled
def outer(pair):
    return inner(pair)
""",
}
PROGRAM = """
import numba
from sojourn.caller import outer
from sojourn.pair import Pair
assert numba.config.CACHE_DIR == ""
print(outer(Pair(left=1, right=2)), "reused" if outer.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    """The package's lowest layers, with two kernels of which one calls the other."""
    ours, copy = Path(sojourn.__file__).parent, tmp_path / "site" / "sojourn"
    shutil.copytree(
        ours / "kernels", copy / "kernels", ignore=shutil.ignore_patterns("__pycache__")
    )
    for path in ours.glob("*.py"):
        shutil.copy(path, copy)
    for name, text in SOURCES.items():
        (copy / name).write_text(text)
    return copy


def run(package, home):
    settings = {"PYTHONPATH": str(package.parent), "XDG_CACHE_HOME": str(home), "HOME": str(home)}
    environment = os.environ | settings | {"NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_caller_never_runs_old_code(package, tmp_path):
    home = tmp_path / "cache"
    assert run(package, home) == "11 compiled"
    edit(package / "callee.py", "10", "1000")
    assert run(package, home) == "1001 compiled"
    edit(package / "unit.py", "1", "2")
    assert run(package, home) == "2001 compiled"
    edit(package / "pair.py", "left right", "right left")
    assert run(package, home) == "2001 compiled"


def test_copies_of_the_same_kernels_share_their_code_and_idle_keys_go(package, tmp_path):
    home = tmp_path / "cache"
    root = home / "sojourn" / "compiled"
    recent = [f"recent-{number}" for number in range(20)]
    for name in ("idle", *recent):
        (root / name).mkdir(parents=True)
    os.utime(root / "idle", (0, 0))
    assert run(package, home) == "11 compiled"
    (own,) = {path.name for path in root.iterdir()}.symmetric_difference(recent)

    os.utime(root / own, (0, 0))
    elsewhere = shutil.copytree(package, tmp_path / "elsewhere" / "sojourn")
    (elsewhere / "words.py").write_text("# no kernel\n")
    assert run(elsewhere, home) == "11 reused"


def test_it_runs_with_nowhere_to_write(package, tmp_path):
    for blocked in (package / "__pycache__", tmp_path / "cache"):
        blocked.touch()  # a file in a folder's place stops even root
    assert run(package, tmp_path / "cache") == "11 compiled"
