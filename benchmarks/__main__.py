"""Every benchmark, each in a process of its own: `python -m benchmarks [PART ...]`."""

import argparse
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

SCALABLE = ("features", "large", "cluster", "decoding", "states")
WITH_PEERS = ("decoding", "em", "samplers", "states")
BESIDE = ("waits", "cohorts")
PARTS = (*BESIDE, *SCALABLE, "em", "samplers", "reading", "msm", "mixed")


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"--only WORD..., --scale X and --seed N are passed on to {', '.join(SCALABLE)}.",
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument(
        "--peers", default=sys.executable, metavar="PYTHON", help="a Python that has the peers"
    )
    parser.add_argument(
        "--against", type=os.path.abspath, metavar="FOLDER", help="another checkout to run beside"
    )
    given, passed = parser.parse_known_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}")
    cores = len(os.sched_getaffinity(0))
    print(f"{platform.machine()}, {cores} cores, Python {platform.python_version()}")
    failed = []
    for part in given.parts or PARTS:
        print(f"\n== {part} ==", flush=True)
        python, start = given.peers if part in WITH_PEERS else sys.executable, time.monotonic()
        words = passed if part in SCALABLE or given.parts == [part] else ()
        against = ("--against", given.against) if given.against and part in BESIDE else ()
        command = [python, "-m", f"benchmarks.{part}", *words, *against]
        if subprocess.run(command, cwd=Path(__file__).parents[1]).returncode:
            failed.append(part)
        print(f"({time.monotonic() - start:.0f} s)", flush=True)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
