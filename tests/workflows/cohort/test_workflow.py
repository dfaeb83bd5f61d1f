import json

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.workflows.cohort import budget
from sojourn.workflows.cohort.fitting import fit_within_budget
from sojourn.workflows.cohort.variants import variants
from tests.report.records import describe

TRUTH = sj.HMM(2, sj.Poisson()).given(
    rate=[2, 15], transition=[[0.9, 0.1], [0.2, 0.8]], initial=[0.5, 0.5]
)


def test_the_paper_s_three_models_are_ranked_and_the_effects_recovered():
    data = sj.read(sj.example_cohort(), id="patient", time="month", outcomes="slowness,gait,memory")
    emission = sj.Gaussian(covariance="diagonal", by_state="dose", personal="1 + dose")
    found = sj.study(sj.HMM(4, emission, sj.Markov(progressive=True)), data, bootstrap=0)
    summary, top = found.findings.held_out.summary, found.findings.associations.iloc[0]
    assert summary["model"].tolist() == ["plain", "input-output", "personalized"]
    assert summary["mean"].is_monotonic_increasing
    assert (top["outcome"], top["per"]) == ("slowness", 100)
    assert top["estimate"] == pytest.approx(-0.7, abs=0.15)
    assert top["spread"] == pytest.approx(0.26, abs=0.1)
    assert [check.fired for check in found.findings.checks] == [False, True]
    assert json.loads(json.dumps(found.results(), allow_nan=False))["data"]["patients"] == 120


def test_a_large_cohort_is_sampled_and_the_result_says_so(monkeypatch):
    for name in ("COMPARING", "SEARCHING", "RESAMPLING", "FORECASTING"):
        monkeypatch.setattr(budget, name, 1e-6)
    monkeypatch.setattr(budget, "FEWEST_PATIENTS", 40)
    data = TRUTH.simulate(patients=200, steps=8)
    found = sj.study(sj.HMM(1, sj.Poisson()), data, range(1, 9))
    everyone = sj.HMM(2, sj.Poisson()).fit(data)
    assert found.fit.log_likelihood == pytest.approx(everyone.log_likelihood, abs=0.05)
    told = " ".join(found.findings.methods + found.findings.forecast_notes)
    for words in ("1 of 5 folds of 40", "used 40", "drew 40", "39 draws", "stopped", "as exact"):
        assert words in told
    assert len(found.findings.patients) == 200


def test_too_few_patients_to_hold_out_are_compared_by_bic():
    data = TRUTH.simulate(patients=2, steps=40)
    found = sj.study(sj.HMM(1, sj.Poisson()), data, range(1, 4), bootstrap=20).findings
    assert (found.estimate.model.states, found.held_out) == (2, None)
    assert found.estimate.uncertainty == "parametric bootstrap"
    assert "too few patients" in " ".join(found.cautions)


def test_variants_drop_terms_from_every_part_of_a_mixed_model():
    model = sj.HMM(2, {"a": sj.Poisson(by_state="dose"), "b": sj.Gaussian(shared="age")})
    plain = sj.HMM(2, {"a": sj.Poisson(), "b": sj.Gaussian()})
    covariates = pd.DataFrame({"dose": [0, 1, 2, 3], "age": [5, 3, 4, 9]})
    data = sj.Cohort.of([[1, 2], [3, 1], [0, 4], [2, 2]], None, ["a", "b"], covariates=covariates)
    assert variants(model, data, "dose") == {"plain": plain, "input-output": model}


def test_drop_out_fires_on_pbcseq(shared):
    options = {"id": "id", "time": "day", "step": "year", "collisions": "last"}
    data = sj.read(shared / "data/cohorts/pbcseq.csv", outcomes="bili,albumin,protime", **options)
    fit = sj.HMM(3, sj.Gaussian()).fit(data, starts=2, tol=1e-5)
    (check,) = describe(fit.estimate, data).checks
    assert check.fired
    assert np.argmax(check.table["ratio"]) == np.argmax(fit.params["mean"].values[:, 0])


def test_refits_leave_no_trace_of_the_intervals_that_they_replace():
    data = TRUTH.simulate(30, 5)
    model = sj.HMM(2, sj.Poisson(), sj.ContinuousTime())
    estimate, *_ = fit_within_budget(model, data, 2, 0)
    assert estimate.uncertainty == "patient bootstrap"
    assert "spread" not in estimate.extras
    assert "bootstrap=" not in str(estimate.notes)


@pytest.mark.parametrize("wild", [5000.0, 19.0])
def test_one_wild_value_is_no_state_of_the_model(wild):
    model = sj.HMM(2, sj.Gaussian())
    chain = {"transition": [[0.9, 0.1], [0.1, 0.9]], "initial": [0.5, 0.5]}
    data = model.given(mean=[0, 4], covariance=[1, 1], **chain).simulate(30, 5)
    data.values[7] = wild
    found = sj.study(sj.HMM(3, sj.Gaussian()), data, bootstrap=0, jobs=1)
    assert found.fit.params["mean"].max() < 7
    assert f"is {wild:g} at patient 2, time 3" in " ".join(found.findings.cautions)
