"""The command on pbcseq and paquid, with a yearly step and Gaussian outcomes."""

import argparse
import json
import tempfile
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import pandas as pd

from sojourn.cli.commands import app

DATA = Path(__file__).parents[2] / "shared" / "data" / "cohorts"
COLUMNS = {"pbcseq": ("id", "day"), "paquid": ("ID", "age")}


def run(name, extra):
    patient, clock = COLUMNS[name]
    options = f"--id {patient} --time {clock} --step year --collisions last --kind gaussian"
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        arguments = ["fit", str(DATA / f"{name}.csv"), *options.split(), *extra, "--out", folder]
        app(arguments, standalone_mode=False)
        return json.loads(Path(folder, "results.json").read_bytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--personal", action="store_true")
    extra = ["--personal"] * parser.parse_args().personal
    for name in COLUMNS:
        began = time.perf_counter()
        results = run(name, extra)
        print(f"\n{name}: {results['headline']['states']} states", end=", ")
        print(f"{time.perf_counter() - began:.0f} s, {results['data']['outcomes']}")
        print(pd.DataFrame(results["held_out"]["summary"]).round(2).to_string(index=False))
        print("Stability:", [round(state["stability"], 2) for state in results["states"]])
        print(*results["cautions"], *results["methods"], sep="\n")


if __name__ == "__main__":
    main()
