"""The parts of a partitioned fit, and a projection from them: `python -m benchmarks.cluster`."""

import tempfile
import time
from pathlib import Path

import numpy as np

import sojourn as sj
from benchmarks import records
from benchmarks.feature_rows import PERSONAL, PLAIN, cohort
from benchmarks.loopback import loopback, per_iteration, traffic
from benchmarks.measure import options
from benchmarks.timing import show
from sojourn.parallel import workers

VISITS, FILES, MANY_FILES, ITERATIONS = 20, 2, 32, 10
WORKERS, PROJECTED_PATIENTS = 100, (1_000_000, 10_000_000)
OPTIONS = {"id": "patient", "time": "visit", "outcomes": records.SCORES}


def measure(model, start, folder, client):
    """One iteration: on one core here, and on the cluster, with its traffic."""

    def typical(meter, data):
        return np.median([per_iteration(meter, model, data, start, ITERATIONS) for _ in range(3)])

    here, there = (sj.read_partitions(folder, client=site, **OPTIONS) for site in (None, client))
    fits = [model.fit(data, start=start, max_iter=2, tol=0).estimate for data in (here, there)]
    with workers(1):
        alone = typical(time.process_time, here)
    shared = typical(time.perf_counter, there)
    sent = per_iteration(lambda: traffic(client), model, there, start, ITERATIONS)
    gaps = [np.abs(value - fits[1].point[name]).max() for name, value in fits[0].point.items()]
    return {
        "patients": here.patients,
        "files": len(here.parts),
        "one core s": alone,
        "two workers s": shared,
        "kB sent": sent / 1e3,
        "largest difference": max(gaps),
    }


def project(few, many, large):
    """The E-step divides among the workers. What Dask spends on each file does not."""
    each_file = (many["two workers s"] - few["two workers s"]) / (MANY_FILES - FILES)
    overhead = few["two workers s"] + max(each_file, 0) * (WORKERS - FILES)
    each_patient = large["one core s"] / large["patients"]
    on_a_worker = FILES * (large["two workers s"] - few["two workers s"]) / large["patients"]
    print(
        f"Measured: {1 / each_patient:,.0f} patients a second on a core and "
        f"{1 / on_a_worker:,.0f} on a worker, "
        f"{few['two workers s'] * 1e3:.0f} ms an iteration and {each_file * 1e3:.1f} ms a file."
    )
    print(f"PROJECTION, not a measurement: {WORKERS} one-core workers with a file each.")
    rows = []
    for patients in PROJECTED_PATIENTS:
        alone = patients * each_patient
        shared = patients * on_a_worker / WORKERS + overhead
        megabytes = many["kB sent"] / MANY_FILES * WORKERS / 1e3
        times = {"one core s": alone, "cluster s": shared, "gain": alone / shared}
        rows.append({"patients": patients} | times | {"MB sent": megabytes})
    show(rows)


def main():
    given = options(__doc__)
    rng = np.random.default_rng(given.seed)
    shapes = [(64, FILES), (64, MANY_FILES), *((given.size(n, 64), FILES) for n in (5000, 50_000))]
    with tempfile.TemporaryDirectory() as root, loopback() as client:
        folders = [
            records.write_partitions(
                records.visits(rng, patients, VISITS, personal=0.5), Path(root, str(at)), files
            )
            for at, (patients, files) in enumerate(shapes)
        ]
        for name, model in {"plain": PLAIN, "personal": PERSONAL}.items():
            if given.wants(name):
                start = model.fit(cohort(rng, 50), starts=1, max_iter=2, tol=0)
                rows = [measure(model, start, folder, client) for folder in folders]
                print(f"One iteration, {name} Gaussian, {VISITS} visits, 10 outcomes, 3 states:")
                show(rows)
                project(rows[0], rows[1], rows[-1])


if __name__ == "__main__":
    main()
