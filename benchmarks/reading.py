"""Times `read` and `read_diary` against `pandas.read_csv` on the same files.

python -m benchmarks.reading [--rows 1000000 10000000]
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from sojourn.data.diary.read import read_diary
from sojourn.data.visits.read import read

VISITS = 20
DAYS = 1000


def visits(rows, random):
    row = np.arange(rows)
    outcomes = {name: random.normal(20, 5, rows).round(2) for name in ("tremor", "gait", "mood")}
    dose = random.integers(0, 9, rows) * 100
    return pd.DataFrame({"id": row // VISITS, "month": row % VISITS * 3, "dose": dose} | outcomes)


def with_text_ids(frame):
    return frame.assign(id="P-" + frame["id"].astype(str))


def days_as_text(days, spelling="%Y-%m-%d"):
    return pd.date_range("2015-01-05", periods=days.max() + 1).strftime(spelling).take(days)


def dated_visits(rows, random):
    frame = with_text_ids(visits(rows, random))
    entry = random.integers(0, 1000, rows // VISITS + 1).repeat(VISITS)[:rows]
    days = entry + frame.pop("month").to_numpy() // 3 * 91
    return frame.assign(date=days_as_text(days))


def counts(rows, random):
    row = np.arange(rows)
    return pd.DataFrame({"id": row // DAYS, "day": row % DAYS, "seizures": random.poisson(2, rows)})


def dated_counts(rows, random, spelling="%Y-%m-%d"):
    frame = with_text_ids(counts(rows, random))
    return frame.assign(date=days_as_text(frame.pop("day").to_numpy(), spelling))


def event_log(rows, random):
    seconds = np.sort(random.integers(0, DAYS * 86400, (rows // DAYS, DAYS))).ravel()
    frame = with_text_ids(pd.DataFrame({"id": np.arange(len(seconds)) // DAYS}))
    kinds = random.choice(["Tonic", "Absence", "Myoclonic"], len(frame))
    return frame.assign(time=np.datetime64("2015-01-05T00:00:00") + seconds, type=kinds)


by_month = partial(read, id="id", time="month")
CASES = {
    "visits, numeric": (visits, by_month),
    "visits, text ids and dates": (dated_visits, partial(read, id="id", time="date")),
    "visits, a third missed": (
        lambda rows, random: (
            visits(rows * 3 // 2, random).sample(rows, random_state=0).sort_index()
        ),
        by_month,
    ),
    "visits, shuffled": (lambda *given: visits(*given).sample(frac=1, random_state=0), by_month),
    "counts, numeric": (counts, read_diary),
    "counts, text ids and dates": (dated_counts, read_diary),
    "counts, day-first dates": (partial(dated_counts, spelling="%d/%m/%Y"), read_diary),
    "event log": (event_log, read_diary),
}


def save(frame, path):
    plain = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path, plain)


def best_seconds(readers, path, repeats):
    """Each reader's least clock and processor time, in turns so that a busy spell hits both."""
    seconds = np.empty((repeats, len(readers), 2))
    for repeat, which in np.ndindex(seconds.shape[:2]):
        began = time.perf_counter(), time.process_time()
        readers[which](path)
        seconds[repeat, which] = np.subtract((time.perf_counter(), time.process_time()), began)
    return seconds.min(axis=0)


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--only", default="", help="run the cases whose names contain this")
    given = options.parse_args()
    print(f"{'file':28}{'rows':>12}{'pandas s':>10}{'sojourn s':>11}{'ratio':>7}{'in CPU':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, (make, reader) in CASES.items():
            for rows in given.rows if given.only in name else []:
                save(make(rows, np.random.default_rng(0)), path)
                theirs, ours = best_seconds([pd.read_csv, reader], path, given.repeats)
                clock, cpu = ours / theirs
                print(f"{name:28}{rows:12,}{theirs[0]:10.3f}{ours[0]:11.3f}{clock:7.2f}{cpu:8.2f}")


if __name__ == "__main__":
    main()
