"""Every analysis and the report run on every model, also with one visit a patient."""

import numpy as np
import pytest

import sojourn as sj
from sojourn.analysis.checks.check import check
from sojourn.report.cohort import cohort_page
from tests.catalogue import CASES, simulated
from tests.report.records import Page, describe


def run_everything(fit, data):
    states = fit.estimate.model.states
    for table in (fit.occupancy([1, 3]), fit.reached(states, [2]), fit.remaining(data, 2)):
        assert table.filter(regex="^(estimate|probability)$").stack().between(0, 1 + 1e-9).all()
    assert (fit.time_to(states)["estimate"] > 0).all()
    assert np.isfinite(fit.residuals(data)["residual"]).any()
    assert check(fit.estimate, fit.estimate.model.conform(data), copies=5)["p_value"].notna().all()
    page = Page(cohort_page(describe(fit.estimate, data, steps=2, new=True)))
    assert "nan" not in page.text.lower().split()


@pytest.mark.parametrize("visits", [1, 4])
@pytest.mark.parametrize("name", CASES)
def test_a_given_model(name, visits):
    case = CASES[name]
    run_everything(case.given, case.read(simulated(name, 10, 4)).head(visits))


@pytest.mark.filterwarnings("ignore::sojourn.FitWarning")
@pytest.mark.parametrize(
    "model",
    [
        sj.HMM(2, {"y1": sj.Poisson(shared="x", personal="x"), "y3": sj.Gaussian()}),
        sj.HMM(2, {"y1": sj.Poisson(personal="1"), "y3": sj.Gaussian(by_state="x")}),
        sj.HMM(1, {"y1": sj.Poisson(), "y3": sj.Gaussian()}, sj.ContinuousTime(progressive=True)),
    ],
    ids=["personal slope", "personal level", "one state"],
)
def test_a_fit_to_mixed_outcomes(model, tmp_path):
    data = sj.read(simulated("mixed", 10, 4), id="id", time="time", outcomes=["y1", "y3"])
    fit = model.fit(data, starts=1, max_iter=3, tol=0, jobs=1)
    assert fit.occupancy([1])["estimate"].sum() == pytest.approx(model.states)
    fit.report(tmp_path / "report.html")


def test_one_observed_state_in_continuous_time():
    data = sj.Cohort.of(np.ones(6), [3, 3])
    fit = sj.HMM(1, sj.Observed(), sj.ContinuousTime(progressive=True)).fit(data)
    assert fit.occupancy([1, 2])["estimate"].tolist() == [1, 1]
    assert fit.durations()["estimate"].tolist() == [np.inf]
