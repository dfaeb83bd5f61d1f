"""What a diary's user waits for, beside another checkout: `python -m benchmarks.waits`.

Each job is a new process, as a user's is. Both sides keep Python's bytecode, as an installed
package does, and have their kernels compiled unless the job is the first run.
"""

import argparse
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd

from benchmarks.timing import SHARED, show
from studies.realistic import realistic

HERE = Path(__file__).parents[1]
ASSESS = "import sys, sojourn as sj; print(sj.assess(sj.read_diary(sys.argv[1])))"


class Cost(NamedTuple):
    seconds: float
    processor: float = np.nan
    megabytes: float = np.nan


class Job(NamedTuple):
    """Each side's run takes its environment. The other's is the same unless it is given.

    A run comes after an untimed one, or after a shorter `rehearsal`.
    """

    ours: Callable[[dict], Cost]
    theirs: Callable[[dict], Cost] | None = None
    rehearsal: Callable[[dict], Cost] | None = None


def python(words, environment):
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *words], env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(words)}")
    seconds = time.perf_counter() - began
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def command(*words):
    def run(environment):
        out = f"report-{secrets.token_hex(4)}"
        return python(["-m", "sojourn", "diary", *map(str, words), "--out", out], environment)

    return run


def page(path, environment):
    """From the start of `sojourn app` to the finished report."""
    began, ask = time.perf_counter(), build_opener(ProxyHandler({})).open
    line = [sys.executable, "-m", "sojourn", "app", "--no-browser"]
    with subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            home = re.search(r"http://\S+", server.stdout.readline())[0]
            step = ask(Request(f"{home}file", path.read_bytes(), {"X-File-Name": path.name})).url
            ask(f"{step}choose", b"run=")
            while json.load(ask(f"{step}status"))["running"]:
                time.sleep(0.05)
            ask(f"{step}results/report.html").read()
            return Cost(time.perf_counter() - began)
        finally:
            server.terminate()


def days(rng, count, **options):
    counts, _ = realistic(int(rng.integers(2**32)), count, **options)
    dates = pd.date_range(end="2025-12-28", periods=count)
    return pd.DataFrame({"date": dates, "seizures": pd.array(counts, "Int64")})


def weeks(rng, count, **options):
    by_week = days(rng, 7 * count, **options).groupby(np.arange(7 * count) // 7)
    return by_week.first().assign(seizures=by_week["seizures"].sum(min_count=7))


def written(table):
    table.to_csv(path := Path(f"{secrets.token_hex(4)}.csv"), index=False)
    return path


def clinic(rng, size):
    tables = [weeks(rng, 52).assign(id=k) for k in range(size)]
    few = [weeks(rng, 52, monthly=12).assign(id=size), *(each.tail(8) for each in tables[:10])]
    return Job(command(written(pd.concat(tables))), rehearsal=command(written(pd.concat(few))))


def twenty_years(rng):
    table = days(rng, 7305, monthly=8)
    return Job(command(written(table)), rehearsal=command(written(table.tail(200))))


def with_drugs(rng):
    """Two years of days with a cycle of 26 days and two drugs, against the same without either."""
    day = np.arange(728)
    effect = np.where(day < 250, 1, 0.5) * np.exp(np.cos(2 * np.pi * day / 26)) / np.i0(1)
    plain = {"monthly": 12, "cycles": False}
    diary = days(rng, len(day), effect=effect, **plain)
    drugs = pd.DataFrame({"drug": ["A", "B"], "dose": 100, "start": diary["date"][[250, 500]]})
    ours = command(written(diary), "--medication", written(drugs.assign(stop="")))
    return Job(ours, command(written(days(rng, len(day), **plain))))


def first_run(rng):
    run = command(written(weeks(rng, 52, monthly=12)))

    def cold(environment):
        return run(environment | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=Path.cwd())})

    return Job(cold, rehearsal=run)


def any_shape(rng):
    length, monthly = int(np.exp(rng.uniform(np.log(30), np.log(1500)))), rng.lognormal(2, 1)
    return Job(command(written([days, weeks][rng.integers(2)](rng, length, monthly=monthly))))


def through_the_page(rng):
    path = written(weeks(rng, 52, monthly=12))
    return Job(partial(page, path), command(path))


def jobs(diaries):
    real = SHARED / "data" / "counts"
    return {
        f"clinic of {diaries}": partial(clinic, size=diaries),
        "drugs and cycles, against neither": with_drugs,
        "first run": first_run,
        "twenty years of days": twenty_years,
        "a year of weeks, by the command": lambda rng: Job(command(written(weeks(rng, 52)))),
        "a year of weeks, by the library": lambda rng: Job(
            partial(python, ["-c", ASSESS, str(written(weeks(rng, 52)))])
        ),
        "a year of weeks, by the page against the command": through_the_page,
        **{f"random shape {number}": any_shape for number in (1, 2)},
        **{
            f"real: {path.stem}": lambda _, path=path: Job(command(path))
            for path in real.glob("seizures_daily*.csv")
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="the other checkout")
    parser.add_argument("--only", nargs="+", default=[""], help="jobs whose names contain these")
    parser.add_argument("--diaries", type=int, default=200, help="the size of the clinic")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    given = parser.parse_args()
    print(f"--seed {given.seed}", flush=True)
    folders, rows = [HERE, *([given.against.resolve()] if given.against else [])], []
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": scratch}
        sides = [os.environ | bytecode | {"PYTHONPATH": str(each / "src")} for each in folders]
        for place, (name, make) in enumerate(jobs(given.diaries).items()):
            if any(word in name for word in given.only):
                job = make(np.random.default_rng([given.seed, place]))
                rows.append(compared(name, *costs(job, sides)))
    show(rows)


def costs(job, sides):
    for run, side in zip((job.ours, job.theirs or job.ours), sides, strict=False):
        (job.rehearsal or run)(side)
        yield run(side)


def compared(name, ours, theirs=None):
    row = {"job": name, "s": ours.seconds, "CPU s": ours.processor, "MB": ours.megabytes}
    if theirs:
        row |= dict(zip(("other's s", "its CPU s", "its MB"), theirs, strict=True))
        row |= {"times faster": theirs.seconds / ours.seconds}
        row |= {"in CPU": theirs.processor / ours.processor}
    return row


if __name__ == "__main__":
    main()
