"""What every benchmark shares: the clock, one core, and the table."""

import os
import time
from pathlib import Path

import pandas as pd

SHARED = Path(__file__).parents[2] / "shared"


def pin_to_one_core():
    """Call before importing a peer, so that its thread pools see a single core."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"


def least_seconds(function, repeats=3):
    """The least CPU time of several calls, after one that compiles and warms caches."""
    function()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def iteration_ms(prepare, extra, repeats):
    """The cost of `extra` more iterations, so that start-up and compilation cancel."""
    short, long = (least_seconds(prepare(count), repeats) for count in (2, 2 + extra))
    return (long - short) / extra * 1e3


def show(rows):
    """Print a list of dicts as a table."""
    print(pd.DataFrame(rows).to_string(index=False, na_rep="", float_format="{:.4g}".format), "\n")
