"""The default command on pbcseq and paquid: with the outcomes that it picks, and with three."""

import argparse
import json
import tempfile
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import pandas as pd

from benchmarks.cohorts import real_jobs
from sojourn.cli.commands import app


def run(path, options):
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        app(["fit", str(path), *options, "--out", folder], standalone_mode=False)
        return json.loads(Path(folder, "results.json").read_bytes())


def tell(results):
    print(results["data"]["outcomes"], results["fit"], sep="\n")
    structure = results["structure"] or {}
    for table in (results["selection"], structure.get("candidates"), structure.get("record")):
        if table:
            print(pd.DataFrame(table).round(3).to_string(index=False))
    print("Stability:", [state["stability"] for state in results["states"]])
    print(*results["cautions"], *results["answers"], *results["methods"][1:3], sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the command.")
    parser.add_argument("--only", default="", help="runs whose names contain this")
    given, passed = parser.parse_known_args()
    for name, path, options in (job for job in real_jobs() if given.only in job[0]):
        began, results = time.process_time(), run(path, [*options.split(), *passed])
        print(f"\n{name}: {time.process_time() - began:.1f} s of this process")
        tell(results)


if __name__ == "__main__":
    main()
