"""Multi-state records through the command."""

import json

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.cli.commands import app
from tests.report.records import Page

NAMES = ["well", "ill", "dead"]
ILLNESS = [[-0.25, 0.2, 0.05], [0, -0.3, 0.3], [0, 0, 0]]


def run(tmp_path, frame, *words):
    frame.to_csv(tmp_path / "rows.csv", index=False)
    out = tmp_path / words[0]
    app(
        [*words, str(tmp_path / "rows.csv"), "--out", str(out), "--jobs", "1"],
        standalone_mode=False,
    )
    return json.loads((out / "results.json").read_bytes()), Page(
        (out / "report.html").read_text("utf-8")
    ).text


def simulated(exact):
    moves = sj.ContinuousTime(progressive=True, death=3, first_state=1, exact=exact)
    return (
        sj.HMM(3, sj.Observed(labels=NAMES), moves)
        .given(intensity=ILLNESS)
        .simulate(60, 6)
        .to_frame()
    )


def test_a_table_of_moves_is_fitted_and_predicted(tmp_path):
    rows = simulated(True).rename(columns={"observed": "from", "time": "start"})
    rows[["to", "stop"]] = rows.groupby("patient")[["from", "start"]].shift(-1)
    rows = rows.dropna().drop(columns="true_state")
    options = ["--id", "patient", "--labels", ",".join(NAMES), "--death", "3", "--progressive"]
    results, text = run(tmp_path, rows, "fit", *options)
    ill = rows[rows["from"] == "ill"]
    stay = (ill["stop"] - ill["start"]).sum() / (ill["to"] == "dead").sum()
    lived = pd.DataFrame(results["prognosis"]["life_expectancy"])
    assert lived["estimate"][1] == pytest.approx(stay, rel=1e-3)
    assert "recorded as 'ill'" in text
    assert "Time in each state" in text
    again, _ = run(tmp_path, rows, "predict", str(tmp_path / "fit" / "model.nc"))
    scores = pd.DataFrame(again["patients"])["log_likelihood"]
    assert scores.sum() == pytest.approx(results["fit"]["log_likelihood"], rel=1e-4)
    # One stay is two rows, which fall on a grid of their own.
    stayed = rows[(rows["from"] == "well") & (rows["to"] == "well")].head(1).assign(stop=37.5)
    (tmp_path / "one").mkdir()
    _, text = run(tmp_path / "one", stayed, "predict", str(tmp_path / "fit" / "model.nc"))
    assert "after 1 " in text


def test_a_cohort_with_deaths_is_forecast_by_its_usual_gap(tmp_path):
    rows = simulated(False).drop(columns="true_state")
    rows["day"] = rows.pop("time") * 365
    options = ["--id", "patient", "--time", "day", "--labels", ",".join(NAMES), "--death", "3"]
    run(tmp_path, rows, "fit", *options, "--outcomes", "observed", "--progressive")
    ahead = pd.read_csv(tmp_path / "fit" / "forecast.csv")
    assert ahead["day"][1] - ahead["day"][0] == pytest.approx(365)


def test_an_event_is_named_and_its_rate_is_for_patient_years(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"id": np.arange(40).repeat(3), "day": np.tile([0, 100, 200], 40)})
    rows["state"] = rng.integers(1, 3, 120)
    rows["futime"], rows["status"] = rng.uniform(210, 900, 40).repeat(3), rows["id"] % 3
    options = ["--id", "id", "--time", "day", "--kind", "observed", "--event", "status"]
    _, text = run(tmp_path, rows, "fit", *options, "--event-time", "futime")
    last = rows["day"] == 200
    years = np.where(last, rows["futime"] - 200, 100) / 365.25
    rate = (
        100
        * ((last & (rows["status"] == 1)) @ (own := rows["state"] == 1).astype(int))
        / (years @ own)
    )
    assert "rate of status 1 per 100 patient-years" in text
    assert f"{rate:.0f} (" in text


def test_weights_restrictions_and_other_outcomes(tmp_path):
    rows = simulated(False).assign(
        state=lambda x: x["true_state"] - 1, w=lambda x: 1 + x["patient"] % 3
    )
    rows["fell"] = (np.random.default_rng(0).random(len(rows)) < 0.1 + 0.4 * rows["state"]) * 1
    options = [
        "--id",
        "patient",
        "--time",
        "time",
        "--kind",
        "observed",
        "--death",
        "3",
        "--progressive",
    ]
    options += ["--weights", "w", "--other-outcomes", "fell", "--fixed", "intensity[1,3]=0.05"]
    options += ["--equal", "intensity[1,2]=intensity[2,3]"]
    results, text = run(tmp_path, rows.drop(columns=["observed", "true_state"]), "fit", *options)
    rates = pd.DataFrame(results["parameters"])["estimate"]
    assert [rates[2], rates[5]] == pytest.approx([0.05, rates[1]])
    ill = rows[rows["state"] == 1]
    shares = pd.DataFrame(results["prognosis"]["by_state"])["estimate"]
    assert shares[1] == pytest.approx(np.average(ill["fell"], weights=ill["w"]), rel=1e-4)
    assert "share of visits with 'fell'" in text
    assert "Patients count for their weights" in text
