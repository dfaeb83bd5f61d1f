"""The scores of risks, their rival, and the command that reports them."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import sojourn as sj
from sojourn.analysis.prediction import cox
from sojourn.analysis.prediction.risk_scores import Outcome
from sojourn.cli import main
from studies import event_cohorts


def test_cox_maximises_the_partial_likelihood_with_ties():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))
    time, failed = np.ceil(4 * rng.exponential(np.exp(-x[:, 0]))), rng.random(60) < 0.7

    def loss(effects):
        at_risk = (time >= time[:, None]) @ np.exp(x @ effects)
        return cox.RIDGE * effects @ effects / 2 - (x @ effects - np.log(at_risk))[failed].sum()

    assert cox.cox(x, time, failed)[0] == pytest.approx(optimize.minimize(loss, [0, 0]).x, abs=1e-4)


def test_scores_under_censoring_are_those_without():
    rng = np.random.default_rng(1)
    rate = rng.lognormal(-1, 1, 40_000)
    times = rng.exponential([1 / rate, np.full(len(rate), 4.0), np.full(len(rate), 2.0)])
    risk, case = rate / (rate + 1), (times[0] < times[1]) & (times[0] < 2)
    outcome = Outcome.of(times.min(axis=0), np.array([0, 1, -1])[times.argmin(axis=0)], 2)
    pairs = risk[case][:3000, None] > risk[~case][:3000]
    assert outcome.auc(risk, 0) == pytest.approx(pairs.mean(), abs=0.015)
    assert outcome.brier(risk, 0) == pytest.approx(np.mean((case - risk) ** 2), abs=0.004)
    assert outcome.share(0)[0] == pytest.approx(case.mean(), abs=0.01)
    found = cox.cox_incidence(
        np.log(rate[:4000, None]),
        np.minimum(times.min(axis=0), 2)[:4000],
        outcome.cause[:4000],
        2,
        np.zeros((1, 1)),
    )
    assert found[0] == pytest.approx(np.array([0.8, 0.2]) * -np.expm1(-2.5), abs=0.03)


def test_replicates_allow_for_who_left():
    visits, events = event_cohorts.staged(150, 2)
    data = sj.read(visits, id="id", time="year", events=events)
    fit = sj.HMM(3, sj.Gaussian(), sj.ContinuousTime()).fit(data, starts=1, intervals="none")
    assert not fit.check()["fails"].any()
    assert fit.check(sj.read(visits, id="id", time="year"))["fails"].any()


def run(line):
    with pytest.raises(SystemExit, match="0"):
        main(line.split())


def test_the_command_reports_risks_and_predicts_them_again(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    visits, events = event_cohorts.smooth(150, 3, selection=2)
    visits.to_csv("visits.csv", index=False)
    events.to_csv("events.csv", index=False)
    options = "--id id --time year --events events.csv --states 1 --within 3 --jobs 1"
    run(f"fit visits.csv {options}")
    assert "chance of left within 3 years" in " ".join(capsys.readouterr().out.split())
    risks = pd.read_csv("visits-report/risks.csv").query("within == 3")
    assert set(risks["id"]) == set(events["id"][events["event"].isna()])
    found = json.loads((tmp_path / "visits-report/results.json").read_text())["risks"]
    scores = pd.DataFrame(found["record"]["scores"]).query("event == 'left'")
    assert (scores["auc"] > 0.6).all()
    assert (scores["brier"] < scores["cox_brier"] + 0.02).all()
    assert "Risks of events" in (tmp_path / "visits-report/report.html").read_text("utf-8")
    one = str(risks["id"].iloc[0])
    again = f"predict visits-report/model.nc visits.csv --patient {one} --within 3 --out one"
    run(again)
    own = pd.read_csv("one/risks.csv").query("within == 3")
    assert own["probability"].to_numpy() == pytest.approx(risks["probability"].head(2), rel=1e-4)
    run("predict visits-report/model.nc visits.csv --out all --jobs 1")
    said = " ".join(capsys.readouterr().out.split())
    assert "150 patients, if none has had an event" in said
    assert "too few events" not in said
