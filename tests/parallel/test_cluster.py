"""Against a real scheduler and two worker processes on the loopback interface."""

import os
import socket
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import sojourn as sj
from benchmarks import records
from benchmarks.loopback import loopback, per_iteration, traffic
from sojourn.cli import main
from sojourn.inference.held import Held
from sojourn.parallel import cluster, parallel_map, workers
from tests import trials
from tests.catalogue import CASES
from tests.inference import test_orders as orders
from tests.partitioned import assert_same, partitioned

slow = pytest.mark.slow
FEW = {"starts": 2, "max_iter": 6, "tol": 0}


@pytest.fixture(scope="module")
def client():
    with loopback() as running:
        yield running
        running.wait_for_workers(2)  # Dask cannot close while it is replacing a worker


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(sj.DataError, match=r"sojourn\[dask\]"), workers(None, "anywhere"):
        pass


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(sj.DataError, match=f"answers at {address}"), workers(None, address):
            pass


@pytest.mark.parametrize("wrong", ["", 4, True])
def test_only_an_address_or_a_client_names_a_cluster(wrong):
    with pytest.raises(sj.DataError, match="scheduler's address"), workers(None, wrong):
        pass


@slow
def test_tasks_run_on_the_workers_and_their_errors_come_back(client):
    def refuse(item):
        raise sj.DataError(f"item {item}")

    with workers(None, client):
        found = parallel_map(lambda item: (item, os.getpid()), range(50), "Work")
        with pytest.raises(sj.DataError, match="item 0"):
            parallel_map(refuse, range(3), "Work")
    items, processes = zip(*found, strict=True)
    assert items == tuple(range(50))
    assert set(processes) <= set(client.run(os.getpid).values())
    for process in (os.getpid(), *set(processes)):
        assert {each.laddr.ip for each in psutil.Process(process).net_connections()} == {
            "127.0.0.1"
        }


@slow
def test_a_worker_with_another_version_is_refused(client, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99")
    with pytest.raises(sj.DataError, match="needs Sojourn 99"), workers(None, client):
        pass


@slow
@pytest.mark.parametrize("name", ["poisson", "gaussian", "personal gaussian", "continuous"])
def test_starts_and_refits_equal_the_local_ones(client, name, tmp_path):
    model, frame, _, options = partitioned(name, tmp_path)
    data = sj.read(frame, **options)
    assert_same(*(model.fit(data, bootstrap=3, client=site) for site in (client, None)))


@slow
def test_chains_and_folds_equal_the_local_ones(client, tmp_path):
    model, frame, _, options = partitioned("poisson", tmp_path)
    data, sites = sj.read(frame, **options), (client.scheduler.address, None)
    plan = {"draws": 50, "thin": 1, "warmup": 50}
    assert_same(*(model.sample(data.take(0), client=site, **plan) for site in sites))
    assert sj.select(model, data, [1, 2], client=client).equals(sj.select(model, data, [1, 2]))


@slow
def test_simulated_trials_equal_the_local_ones(client):
    pilot = sj.trial(trials.diaries(0, patients=20), arm="arm", control="placebo", start=9)
    there, here = (pilot.power([10, 20], trials=30, client=site) for site in (client, None))
    assert there.equals(here)


@slow
def test_the_command_writes_each_patient_s_files_as_it_would_alone(client, tmp_path):
    rows = [(who, week, week * who % 5) for who in (1, 2) for week in range(1, 7)]
    pd.DataFrame(rows, columns=["patient", "week", "seizures"]).to_csv(
        tmp_path / "d.csv", index=False
    )
    written = []
    for out, more in (("here", []), ("there", ["--scheduler", client.scheduler.address])):
        with pytest.raises(SystemExit) as ended:
            main(["diary", str(tmp_path / "d.csv"), "--out", str(tmp_path / out), *more])
        assert ended.value.code == 0
        paths = sorted((tmp_path / out).glob("*/*.*"))
        written.append([path.read_bytes() for path in paths if path.suffix in (".json", ".csv")])
    assert len(written[0]) == 8
    assert written[0] == written[1]


@slow
@pytest.mark.parametrize("name", ["mixed", "continuous death", "semi-markov", "personal counts"])
def test_partitions_on_workers_give_the_fit_of_the_whole_table(client, name, tmp_path):
    model, frame, folder, options = partitioned(name, tmp_path)
    there = model.fit(sj.read_partitions(folder, client=client, **options), **FEW)
    assert_same(there, model.fit(sj.read(frame, **options), **FEW))


@slow
@pytest.mark.parametrize("name", ["gaussian", "personal gaussian"])
def test_traffic_does_not_grow_with_the_patients(client, name, tmp_path):
    case, sent = CASES[name], []
    for patients in (100, 5000):
        frame = records.visits(np.random.default_rng(0), patients)
        folder = records.write_partitions(frame, Path(tmp_path, str(patients)), 2)
        options = {"id": "patient", "time": "visit", "outcomes": case.outcomes}
        data = sj.read_partitions(folder, client=client, **options)
        case.model.fit(data, start=case.given, max_iter=1, tol=0)
        # Now and then Dask moves a file to an idle worker, which is no cost of each iteration.
        meter = partial(traffic, client)
        fits = [per_iteration(meter, case.model, data, case.given, 5) for _ in range(5)]
        sent.append(np.median(fits))
    assert 1000 < sent[1] < 1.2 * sent[0]


@slow
def test_a_fault_in_a_partition_is_named_from_the_worker(client, tmp_path):
    _, frame, folder, options = partitioned("gaussian", tmp_path)
    data = sj.read_partitions(folder, client=client, **options)
    with pytest.raises(sj.DataError, match="y1"):
        sj.HMM(2, sj.Poisson()).fit(data)
    frame[:1].assign(time=99).to_parquet(folder / "again.parquet")
    with pytest.raises(sj.DataError, match="split across partitions"):
        sj.read_partitions(folder, client=client, **options)
    (folder / "again.parquet").write_text("not Parquet")
    with pytest.raises(sj.DataError, match=r"In again\.parquet: .* damaged"):
        sj.read_partitions(folder, client=client, **options)


def kill_at(monkeypatch, client, call, everywhere=False):
    """Kill a worker that holds blocks, or all, just as that E-step begins. Gives those killed."""
    total, calls, killed = Held.total, count(1), []

    def fatal(held, function):
        if next(calls) == call:
            part = held.parts[0]
            assert part.exception() is None  # waits, as another start may be remaking it
            holders = None if everywhere else list(client.who_has([part])[part.key][:1])
            killed.extend(client.run(os.getpid, workers=holders).values())
            for process in killed:
                psutil.Process(process).kill()
        return total(held, function)

    monkeypatch.setattr(Held, "total", fatal)
    return killed


@slow
@pytest.mark.parametrize("name", ["gaussian", "personal gaussian"])
def test_a_worker_killed_in_mid_fit_changes_nothing(client, name, tmp_path, monkeypatch):
    client.wait_for_workers(2)
    model, _, folder, options = partitioned(name, tmp_path, files=4)
    here = model.fit(sj.read_partitions(folder, **options), starts=2)
    data = sj.read_partitions(folder, client=client, **options)
    killed = kill_at(monkeypatch, client, 8)
    assert_same(model.fit(data, starts=2), here, tolerance=0)
    assert killed[0] not in client.run(os.getpid).values()


@slow
def test_a_file_that_changed_is_not_taken_for_the_lost_one(client, tmp_path, monkeypatch):
    client.wait_for_workers(2)
    model, _, folder, options = partitioned("gaussian", tmp_path)
    data = sj.read_partitions(folder, client=client, **options)
    for path in folder.iterdir():
        pd.read_parquet(path)[1:].to_parquet(path)
    kill_at(monkeypatch, client, 3, everywhere=True)  # or a copy might survive on the other
    with pytest.raises(sj.DataError, match="has changed"):
        model.fit(data, **FEW)


@slow
def test_the_loss_of_every_worker_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "RESTART_SECONDS", 1, raising=False)
    model, _, folder, options = partitioned("gaussian", tmp_path)
    with loopback(1) as own:
        data = sj.read_partitions(folder, client=own, **options)
        with workers(None, own):
            own.cluster.scale(0)
            while own.nthreads():
                time.sleep(0.05)
            with pytest.raises(sj.DataError, match="Every Dask worker was lost"):
                parallel_map(abs, range(4), "Work")
        with pytest.raises(sj.DataError, match="Every Dask worker was lost"):
            model.fit(data, **FEW)


@slow
def test_subtypes_are_chosen_and_fitted_alike(client):
    scenario, options = "stages, two orders", {"starts": 3, "tol": 1e-5, "intervals": "none"}
    data, model, found = orders.read(scenario)[0], orders.model(subtypes=2), []
    for where in ({"jobs": 1}, {"client": client}):
        fit = model.fit(data, **options, **where)
        found.append([orders.selected(scenario, **where), fit.subtypes()])
    for here, there in zip(*found, strict=True):
        pd.testing.assert_frame_equal(here, there, check_exact=True)
