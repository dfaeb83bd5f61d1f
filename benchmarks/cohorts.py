"""The default `sojourn fit`, by the clock and on every core: `python -m benchmarks.cohorts`.

Each job is a new process, with its kernels compiled beforehand. A real cohort also runs on any
other checkout, with the outcomes that the command picks (which get states alone) and with three
measurements (which get a course). A simulated cohort runs beside a tenth of itself.
"""

import argparse
import os
import secrets
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.timing import SHARED, show
from benchmarks.waits import HERE, compared, python, written
from tests import courses

REAL = {
    "pbcseq": ("--id id --time day", "bili,albumin,protime"),
    "paquid": ("--id ID --time age", "MMSE,IST,BVRT"),
}


def fit(path, options, environment):
    out = f"report-{secrets.token_hex(4)}"
    return python(["-m", "sojourn", "fit", str(path), *options.split(), "--out", out], environment)


def real_jobs():
    """The name, file and options of each."""
    for name, (columns, three) in REAL.items():
        path, options = (
            SHARED / f"data/cohorts/{name}.csv",
            f"{columns} --step year --collisions last",
        )
        yield f"{name}, course", path, f"{options} --outcomes {three}"
        yield f"{name}, states", path, options


def warmed(path, options, sides):
    """A quick run of the same kind on each side, so that none is timed on compiling."""
    table = pd.read_csv(path)
    few = written(table[table.iloc[:, 0] <= 40])
    for side in sides:
        fit(few, f"{options} --states 2 --bootstrap 2", side)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="the other checkout")
    parser.add_argument("--only", nargs="+", default=[""], help="jobs whose names contain these")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    given = parser.parse_args()
    print(f"--seed {given.seed}", flush=True)
    folders, rows = [HERE, *([given.against.resolve()] if given.against else [])], []
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": scratch}
        sides = [os.environ | bytecode | {"PYTHONPATH": str(each / "src")} for each in folders]
        for name, path, options in real_jobs():
            if any(word in name for word in given.only):
                warmed(path, options, sides)
                rows.append(compared(name, *map(partial(fit, path, options), sides)))
        if any(word in "5,000 patients" for word in given.only):
            table, options = courses.cohort("steps", given.seed, 5000), "--id id --time time"
            paths = written(table[table["id"] <= 500]), written(table)
            warmed(paths[0], options, sides[:1])
            costs = (fit(path, options, sides[0]) for path in paths)
            rows.append(compared("500 against 5,000 patients", *costs))
    show(rows)


if __name__ == "__main__":
    main()
