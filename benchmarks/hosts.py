"""The command on a cluster of separate hosts with no shared disk, beside a local run.

`python -m benchmarks.hosts [JOB ...]`, as root on Linux. The user's desk, the scheduler and two
workers each get a network namespace, joined to one another alone, and an empty disk of their own.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

import sojourn as sj
from benchmarks.loopback import ALLOCATOR
from sojourn.cli.commands import app
from sojourn.kernels import cache
from studies import subtypes

HOSTS = {"scheduler": "10.77.0.1", "desk": "10.77.0.2", "one": "10.77.0.3", "two": "10.77.0.4"}
ADDRESS = f"tcp://{HOSTS['scheduler']}:8786"
VISITS = "fit visits.csv --id id --time years"
TRIAL = "trial trial.csv --id patient --time week --arm arm --control placebo --start 9"
JOBS = {
    "clinic": "diary clinic.csv",
    "subtypes": f"{VISITS} --states 4 --subtypes 1-3 --no-personal --bootstrap 39",
    "course": f"{VISITS} --states 1-2",
    "power": f"{TRIAL} --patients 20,40 --trials 200",
}


def write_inputs():
    rng = np.random.default_rng(0)
    diaries = [sj.example_diary(seed).assign(patient=seed) for seed in range(4)]
    pd.concat(diaries).to_csv("clinic.csv", index=False)
    visits = subtypes.cohort(1, *subtypes.SCENARIOS["stages, two orders"], patients=100)[0]
    visits.to_csv("visits.csv", index=False)
    patient, week = np.repeat(np.arange(60), 20), np.tile(np.arange(1, 21), 60)
    seizures = rng.poisson(rng.gamma(2, rng.lognormal(0, 0.8, 60)[patient]))
    arm = np.where(patient % 2, "drug", "placebo")
    table = pd.DataFrame({"patient": patient, "week": week, "arm": arm, "seizures": seizures})
    table.to_csv("trial.csv", index=False)


def at_the_desk(jobs):
    """Run each job here and on the cluster, and compare the results byte for byte."""
    from distributed import Client

    write_inputs()
    with Client(ADDRESS, timeout=300, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=300)
        seen = client.run(os.path.exists, str(Path("visits.csv").resolve()))
        print("Workers, and whether they see the desk's files:", seen, file=sys.stderr)
        failed = any(seen.values())
        for job in jobs:
            before = tasks_done(client)
            for where, option in (("here", ["--jobs", "1"]), ("there", ["--scheduler", ADDRESS])):
                app([*JOBS[job].split(), *option, "--out", f"{job}/{where}"], standalone_mode=False)
            here, there = (results(Path(job, where)) for where in ("here", "there"))
            unlike = [name for name in here | there if here.get(name) != there.get(name)]
            tasks = (tasks_done(client) - before).tolist()
            print(f"{job}: {tasks} tasks, {len(here)} files, unlike: {unlike}", file=sys.stderr)
            failed |= bool(unlike) or not any(tasks)
    sys.exit(failed)


def tasks_done(client):
    counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    return np.array([counts[worker] for worker in sorted(counts)])


def results(folder):
    files = [*folder.rglob("*.csv"), *folder.rglob("results.json")]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


def connect(stack):
    """Each host's namespace, with a cable to a switch in the scheduler's."""
    spaces = {host: f"sojourn-{os.getpid()}-{host}" for host in HOSTS}
    for host, space in spaces.items():
        ip(f"netns add {space}")
        stack.callback(ip, f"netns delete {space}")
        if host == "scheduler":
            ip(f"-n {space} link add eth0 type bridge")
        else:
            ip(f"-n {space} link add eth0 type veth peer name {host} netns {spaces['scheduler']}")
            ip(f"-n {spaces['scheduler']} link set dev {host} master eth0 up")
        ip(f"-n {space} address add {HOSTS[host]}/24 dev eth0")
        for device in ("lo", "eth0"):
            ip(f"-n {space} link set dev {device} up")
    return spaces


def start(stack, space, disk, words, **options):
    """A Python module on a host. A copy of the compiled code stands for an earlier first run."""
    compiled = shlex.quote(str(cache.folder()))
    script = (
        f"mount -t tmpfs none {shlex.quote(disk)} && cd {shlex.quote(disk)} && "
        f"mkdir -p sojourn/compiled && cp -r {compiled} sojourn/compiled && "
        f"exec {shlex.join([sys.executable, '-m', *words.split()])}"
    )
    own = dict.fromkeys(("HOME", "TMPDIR", "NUMBA_CACHE_DIR"), disk)
    root = Path(__file__).parents[1]
    own["PYTHONPATH"] = os.pathsep.join([str(root / "src"), str(root)])
    # `ip netns exec` gives the process its own mounts too, so no other host sees that disk.
    command = ["ip", "netns", "exec", space, "sh", "-c", script]
    process = subprocess.Popen(command, env=os.environ | ALLOCATOR | own, **options)
    stack.callback(process.wait)
    stack.callback(process.terminate)
    return process


def main(jobs):
    with tempfile.TemporaryDirectory() as disk, ExitStack() as stack:
        spaces, quiet = connect(stack), {"stderr": subprocess.DEVNULL}
        listening = "--no-dashboard --dashboard-address 127.0.0.1:0 --host"
        words = f"dask scheduler {listening} {HOSTS['scheduler']}"
        start(stack, spaces["scheduler"], disk, words, **quiet)
        for host in ("one", "two"):
            words = f"dask worker {ADDRESS} --no-nanny --nthreads 1 {listening} {HOSTS[host]}"
            start(stack, spaces[host], disk, words, **quiet)
        words = f"benchmarks.hosts desk {' '.join(jobs)}"
        sys.exit(start(stack, spaces["desk"], disk, words, stdout=subprocess.DEVNULL).wait())


if __name__ == "__main__":
    at_the_desk(sys.argv[2:]) if sys.argv[1:2] == ["desk"] else main(sys.argv[1:] or list(JOBS))
