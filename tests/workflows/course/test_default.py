"""What a statistician gets from a cohort of measurements with no options."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.cli import main
from tests.courses import cohort, dosed

INPUTS = Path(__file__).parents[2] / "faults" / "inputs"


def read(table, **options):
    return sj.read(table, id="id", time="time", **options)


def run(arguments):
    with pytest.raises(SystemExit, match="0"):
        main(arguments)


def test_straight_lines_have_no_stages(tmp_path):
    options = ["fit", str(INPUTS / "smooth.csv"), "--id", "id", "--time", "year", "--jobs", "1"]
    run([*options, "--out", str(tmp_path / "out")])
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert (results["headline"]["stages"], results["headline"]["states"]) == (False, 1)
    assert "no clear sign of stages" in (tmp_path / "out" / "report.html").read_text("utf-8")
    run(
        [*options, "--plain", "--states", "3", "--bootstrap", "0", "--out", str(tmp_path / "plain")]
    )
    assert "covariance" in sj.load(tmp_path / "plain" / "model.nc").params


@pytest.mark.parametrize(("kind", "apart"), [("steps", "level"), ("two paces", "pace")])
def test_stages_are_found_with_what_tells_them_apart(kind, apart):
    study = sj.study(data=read(cohort(kind, 0, 80), outcomes=["a"]), states=[1, 2], jobs=1)
    found = study.findings.structure
    assert found.stages
    assert found.differences[apart] == ("a",)
    assert (found.record["crps"] < found.record["mixed_crps"]).all()


def test_steady_and_noisy_patients_are_not_stages():
    found = sj.study(data=read(cohort("unequal noise", 0, 80)), states=[1, 2], jobs=1).findings
    assert (len(found.states), found.structure.stages) == (2, False)
    assert not any(answer.startswith("State 1") for answer in found.answers)


def test_states_without_a_course_keep_the_plain_model():
    moves = np.full((3, 3), 0.1) + 0.7 * np.eye(3)
    truth = sj.HMM(3, sj.Gaussian()).given(
        mean=[-4, 0, 4], covariance=[1, 1, 1], transition=moves, initial=np.ones(3) / 3
    )
    study = sj.study(data=truth.simulate(40, 8), states=[1, 3], bootstrap=0, jobs=1)
    assert study.findings.structure.stages
    plain = sj.HMM(3, sj.Gaussian()).fit(study.fit.data)
    np.testing.assert_allclose(
        study.fit.params["covariance"], plain.params["covariance"], rtol=0.01
    )


def test_a_dose_that_follows_the_score_keeps_its_effect():
    study = sj.study(data=read(dosed(0), outcomes=["score"]), states=[1], dose="dose", jobs=1)
    row = study.findings.associations.iloc[0]
    assert -0.65 < row["lower"] / row["per"] < -0.5 < row["upper"] / row["per"] < -0.35
    assert any("unrecorded" in answer for answer in study.findings.answers)
    assert any("randomised" in x for x in study.fit.forecast(future={"dose": 2}).attrs["notes"])


def test_irregular_visits_are_forecast_at_stated_times_as_an_age_advances():
    table, rng = cohort("lines", 0, 40), np.random.default_rng(0)
    table["time"] += rng.uniform(0, 0.8, len(table))
    table["age"] = 60 + table["id"] / 4 + table["time"]
    data = read(table, outcomes=["a"])
    assert sj.study(data=data, states=[1], jobs=1).fit.estimate.model.transition.continuous
    line = sj.Course(parts=(), transform=False, shared="age")
    fit = sj.HMM(1, line, sj.ContinuousTime()).given(
        data, mean=0, noise=1, df=5, pace=2, shared=0.5, intensity=0
    )
    ahead, ends = fit.forecast(times=[0.5, 2]), table.groupby("id").agg(["first", "last"])
    since = np.add.outer((ends["time", "last"] - ends["time", "first"]).to_numpy(), [0.5, 2])
    age = np.add.outer(ends["age", "last"].to_numpy(), [0.5, 2])
    np.testing.assert_allclose(ahead["q50"], (2 * since + 0.5 * age).ravel(), atol=1e-4)


def test_times_on_a_grid_agree_with_steps():
    fit = sj.HMM(2, sj.Course()).fit(read(cohort("steps", 0, 30), outcomes=["a"]), tol=1e-3)
    stated, steps = fit.forecast(times=[0.5, 1, 3]), fit.forecast(steps=3)
    np.testing.assert_allclose(stated["q95"][2::3], steps["q95"][2::3])
    assert stated["time"][:3].tolist() == [7.5, 8, 10]
    with pytest.raises(sj.DataError, match="positive"):
        fit.forecast(times=[0])


def test_a_backtest_scores_what_a_forecast_from_earlier_visits_gives():
    table = cohort("lines", 0, 60, 5)
    fit = sj.HMM(1, sj.Course()).fit(read(table[table["id"] <= 40]), tol=1e-4)
    new = table[table["id"] > 40]
    scored = sj.backtest(fit, read(new), refit=False, horizons=(1, 2))
    ahead = fit.forecast(read(new[new["time"] <= 2]), steps=2).query("step == 2")
    both = pd.merge(scored.query("horizon == 2"), ahead, on=["id", "time", "outcome"])
    assert len(both) == 40
    np.testing.assert_allclose(both["q95_x"], both["q95_y"], atol=1e-4)
    np.testing.assert_allclose(both.query("outcome == 'a'")["last"], new.query("time == 2")["a"])
    assert 0.8 < sj.backtest(fit, read(table), folds=2).attrs["scores"]["coverage"] < 0.97
