"""This checkout beside another, in turns on one core: `python -m benchmarks.against FOLDER`.

Each side runs the feature rows, the EM iterations and the decoding jobs of its own `benchmarks`.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

LIMIT = 1.1
# Each side is timed this often, and more often if that takes under this many seconds.
TURNS, SECONDS = 2, 1.5


def jobs():
    """By name, a function that prepares a job and returns it."""
    import numpy as np

    from benchmarks.feature_rows import ROWS
    from benchmarks.jobs import JOBS, personalized

    def job(name, task):
        data, _, start = JOBS[name].simulate(1)
        given = JOBS[name].model().given(**start)
        if task != "EM":
            return partial(getattr(given, task), data)
        iterations = 1000 if len(data) < 1000 else 20
        return partial(JOBS[name].model().fit, data, start=given, max_iter=iterations, tol=0)

    def personal():
        model, data = personalized(1)
        start = model.fit(data, starts=1, max_iter=2, tol=0)
        return partial(model.fit, data, start=start, max_iter=20, tol=0)

    rows = {name: partial(row[2], np.random.default_rng(1), row[0]) for name, row in ROWS.items()}
    rows |= {
        f"{task} {x}": partial(job, x, task) for task in ("EM", "decode", "score") for x in JOBS
    }
    return rows | {"EM D, personal": personal}


def processor_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def serve():
    """For each name on the standard input, print the seconds of one run."""
    warnings.simplefilter("ignore")
    known, ready = jobs(), {}
    print(*known, sep=";", flush=True)
    for name in map(str.strip, sys.stdin):
        if name not in ready:
            ready = {name: known[name]()}
            if "first run" not in name:
                ready[name]()  # compiles, and imports
        start = processor_seconds()
        ready[name]()
        print(processor_seconds() - start, flush=True)


def side(folder, scratch):
    paths = {"PYTHONPATH": os.pathsep.join(map(str, (folder / "src", folder)))}
    command = [sys.executable, "-c", f"import runpy; runpy.run_path({__file__!r})['serve']()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    return subprocess.Popen(
        command, cwd=tempfile.mkdtemp(dir=scratch), env=os.environ | paths, **pipes
    )


def once(process, name):
    print(name, file=process.stdin)
    return float(process.stdout.readline())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the other checkout")
    parser.add_argument("--only", nargs="+", default=[""], help="rows whose names contain these")
    given = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        sides = [side(x.resolve(), scratch) for x in (given.folder, Path(__file__).parents[1])]
        theirs, ours = (each.stdout.readline().strip().split(";") for each in sides)
        print(f"{'CPU seconds':36}{'other':>10}{'this':>10}{'ratio':>7}")
        for name in (x for x in ours if x in theirs and any(word in x for word in given.only)):
            times = []
            while len(times) < TURNS or (sum(map(sum, times)) < SECONDS and len(times) < 200):
                times.append([once(each, name) for each in sides])
            old, new = map(min, zip(*times, strict=True))
            verdict = "slower" if new > LIMIT * old else ""
            print(f"{name:36}{old:10.4f}{new:10.4f}{new / old:7.2f}  {verdict}", flush=True)
        for each in sides:
            each.communicate()


if __name__ == "__main__":
    main()
