import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.cli.output import FILES


def results(folder):
    return json.loads(Path(folder, "results.json").read_bytes(), parse_constant=int)


def test_a_diary_then_its_event_log(sojourn):
    dates = pd.date_range("2026-01-05", periods=6, freq="7D")
    pd.DataFrame({"week of": dates, "fits": [3, 0, None, 5, 2, 4]}).to_csv("d.csv", index=False)
    run = sojourn("diary d.csv")
    assert run.status == 0
    assert "d-report" in run.out
    assert all(Path("d-report", name).is_file() for name in FILES)
    read = results("d-report")["data"]
    assert [read[key] for key in ("patients", "periods", "missing", "total")] == [1, 6, 1, 14]

    Path("log.csv").write_text("date\n2026-03-02\n2026-03-04\n2026-03-04\n2026-03-17\n")
    assert sojourn("predict d-report/model.nc log.csv --end 2026-03-29 --steps 1").status == 0
    assert results("log-prediction")["data"]["total"] == 4
    assert pd.read_csv("log-prediction/forecast.csv")["date"].tolist() == ["2026-03-30"]


def test_many_diaries_get_a_folder_each_whatever_their_names(sojourn):
    names = ["../up", "A", "a", "<b>x"]
    rows = [(who, week, (week + at) % 3) for at, who in enumerate(names) for week in range(1, 5)]
    pd.DataFrame(rows, columns=["patient", "week", "seizures"]).to_csv("all.csv", index=False)
    assert sojourn("diary all.csv --out out").status == 0
    folders = [each for each in Path("out").iterdir() if each.is_dir()]
    index = Path("out/index.html").read_text()
    assert sorted(results(each)["data"]["total"] for each in folders) == [3, 4, 4, 5]
    assert all(f'href="./{each.name}/report.html"' in index for each in folders)
    assert "<b>x" not in index
    assert sorted(each.name for each in Path().iterdir()) == ["all.csv", "out"]


def test_one_patient_s_report_never_names_another(sojourn):
    days = pd.date_range("2026-01-01", periods=50)
    rows = [("Gappy", day) for day in days[[0, 1, 2, 3, 4, 49]]] + [("Steady", days[45])]
    pd.DataFrame(rows, columns=["patient", "date"]).to_csv("all.csv", index=False)
    assert "no entry for 'Gappy'" in sojourn("diary all.csv --period month --out out").out
    gappy, steady = sorted(Path("out").glob("*/report.html"))
    assert "no entry for" in gappy.read_text()
    assert not any(b"Gappy" in file.read_bytes() for file in steady.parent.iterdir())


@pytest.fixture
def visits(sojourn):
    rng = np.random.default_rng(0)
    who, visit = np.repeat(np.arange(15), 6), np.tile(np.arange(6), 15)
    dose = rng.integers(4, size=90) * 10
    frame = pd.DataFrame(
        {"Who": [f"=P{each}" for each in who], "month": 3 * visit + rng.uniform(-0.4, 0.4, 90)}
        | {"arm": who % 2, "Dose (mg)": dose}
        | {"falls": rng.poisson(np.where(visit > who % 6, 30, 4) * np.exp(-0.01 * dose))}
    )
    frame.to_csv("v.csv", index=False)
    options = "--id who --time month --step 3 --kind poisson --states 1-2 --progressive"
    run = sojourn(f"fit v.csv {options} --bootstrap 10 --dose", "dose (MG)")
    assert run.status == 0, run.err
    return frame


def test_fit_predict_and_simulate(sojourn, visits):
    found = results("v-report")
    assert (found["headline"]["states"], found["data"]["outcomes"]) == (2, ["falls"])
    assert found["headline"]["rates"] == pytest.approx([4, 30], rel=0.3)
    assert pd.read_csv("v-report/states.csv")["Who"][0] == "'=P0"

    # Every other visit of two patients, which on their own would show another step.
    visits.iloc[:12:2, ::-1].to_csv("new.csv", index=False)
    run = sojourn("predict v-report/model.nc new.csv --future", "Dose (mg)=0")
    assert "Patient '=P1' was last seen in state 2" in run.out
    assert "With 10 refits the intervals are too narrow" in run.out
    assert results("new-prediction")["associations"] is None
    assert len(pd.read_csv("new-prediction/states.csv")) == 10
    forecast = pd.read_csv("new-prediction/forecast.csv")
    assert forecast["mean"].tolist() == pytest.approx([found["headline"]["rates"][1]] * 8, rel=0.1)
    assert sojourn("predict v-report/model.nc new.csv --out v-report").status == 2

    run = sojourn("simulate v-report/model.nc --patients 3 --steps 4")
    simulated = pd.read_csv(io.StringIO(run.out))
    assert simulated["month"].tolist() == [3, 6, 9, 12] * 3
    assert simulated["Dose (mg)"].to_numpy() == pytest.approx(visits["Dose (mg)"].mean())
    assert "fitted mean" in run.err
    assert sojourn("simulate v-report/model.nc --like v.csv --out s.csv").status == 0
    assert pd.read_csv("s.csv")["Dose (mg)"].tolist() == visits["Dose (mg)"].tolist()
    assert sojourn("simulate v-report/model.nc --steps 2 --out v.csv").status == 2


def test_continuous_time_with_deaths_matches_the_published_fit(sojourn, shared):
    options = "--id PTNUM --time years --outcomes state --kind observed --continuous --death 4"
    moves = "--allowed 1-2,1-4,2-1,2-3,2-4,3-2,3-4"
    assert sojourn(f"fit {options} {moves}", shared / "data/cohorts/cav.csv").status == 0
    fit = sj.load("cav-report/model.nc")
    assert -2 * fit.log_likelihood == pytest.approx(3968.798, abs=0.01)
    assert results("cav-report")["states"][3]["last"] == pytest.approx(251 / 622)


def test_a_clinician_reads_no_python(sojourn):
    counts = [3, 999, 5, 2, 4, 1, 999, 6, 2, 3, 0, 4, 5, 2, 3, 1, 4, 2, None, None]
    pd.DataFrame({"week": range(20), "seizures": counts}).to_csv("d.csv", index=False)
    refused = sojourn("diary d.csv")
    assert "Give --missing 999 if" in refused.err
    run = sojourn("diary d.csv --missing 999")
    assert results("d-report")["data"]["total"] == 47
    for text in (run.out, Path("d-report/report.html").read_text()):
        assert "so far with --end." in text
        assert "in Python" not in text
