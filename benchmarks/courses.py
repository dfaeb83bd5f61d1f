"""Fitting half of a cohort and forecasting the rest's last visits, beside leaspy on one core.

Sojourn fits `HMM(1, Course())`, and leaspy its logistic model, with outcomes scaled to rise from 0
to 1. Neither is timed on starting or compiling. leaspy needs NumPy 1, and so a Python of its own.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import sojourn as sj
from benchmarks.timing import SHARED, least_seconds, show


def tables():
    """By name: `ID`, `TIME` in years since entry, and three outcomes in which higher is worse."""
    liver, elderly = (pd.read_csv(SHARED / f"data/cohorts/{x}.csv") for x in ("pbcseq", "paquid"))
    signs = {
        "bili": np.log(liver.bili),
        "albumin": -liver.albumin,
        "protime": np.log(liver.protime),
    }
    yield "pbcseq", pd.DataFrame({"ID": liver.id, "TIME": liver.day / 365.25} | signs)
    years = elderly.age - elderly.groupby("ID").age.transform("min")
    yield "paquid", (-elderly[["MMSE", "IST", "BVRT"]]).assign(ID=elderly.ID, TIME=years)


def parts(table):
    """The fitted patients, and the others' earlier and last visits, on a yearly grid."""
    table = table.assign(TIME=table.TIME.round()).drop_duplicates(["ID", "TIME"], keep="last")
    table = table.set_index(["ID", "TIME"]).dropna(how="all").sort_index()
    table = ((table - table.min()) / (table.max() - table.min())).reset_index()
    new = table.ID.isin(np.random.default_rng(0).permutation(table.ID.unique())[::2])
    held = table[new & table.duplicated("ID", keep=False)]
    earlier = held.duplicated("ID", keep="last")
    return table[~new], held[earlier], held[~earlier].set_index(["ID", "TIME"])


def ours(fitted, earlier, last):
    """Every year's forecast up to the longest gap, of which those at the `last` visits are kept."""
    fitted, new = (sj.read(x, id="ID", time="TIME", step=1) for x in (fitted, earlier))
    steps = (last.reset_index("TIME").TIME - earlier.groupby("ID").TIME.max()).max()
    table = sj.HMM(1, sj.Course()).fit(fitted, jobs=1).forecast(new, int(steps))
    table = table.assign(ID=table.ID.astype(int))
    return table.pivot_table("mean", ["ID", "TIME"], "outcome").loc[last.index]


def theirs(python, iterations, fitted, earlier, last):
    """leaspy's seconds and forecasts."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.csv") for name in ("fitted", "earlier", "last")]
        for table, path in zip((fitted, earlier, last.reset_index()), paths, strict=True):
            table.to_csv(path, index=False)
        command = [
            python,
            "-P",
            Path(__file__).with_name("courses_peer.py"),
            *paths,
            str(iterations),
        ]
        seconds = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        return seconds, pd.read_csv(paths[-1]).set_index(["ID", "TIME"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leaspy", required=True, metavar="PYTHON", help="one that has leaspy")
    parser.add_argument("--iterations", type=int, default=3000, help="its own default is 10,000")
    parser.add_argument("--only", default="", help="cohorts whose names contain this")
    given, rows = parser.parse_args(), []
    for name, table in (pair for pair in tables() if given.only in pair[0]):
        *_, last = split = parts(table)
        seconds, found = least_seconds(partial(ours, *split), 1), ours(*split)
        peer, other = theirs(given.leaspy, given.iterations, *split)
        errors = ((found - last).abs().mean() / (other - last).abs().mean()).mean()
        rows.append(
            {"cohort": name, "new patients": len(last), "CPU s": seconds, "leaspy's s": peer}
            | {"times faster": peer / seconds, "absolute error over leaspy's": errors}
        )
    show(rows)


if __name__ == "__main__":
    main()
