"""Five fits against those of R's msm, run to a tight tolerance."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import sojourn as sj
from benchmarks.msm import cases

pytestmark = pytest.mark.filterwarnings("ignore:Some estimates lie on a boundary")

NAMES = ["cav", "cav_sex", "cav_misclassified", "psor", "fev"]
LIMITS = ["estimate", "lower", "upper"]


@pytest.fixture(scope="module")
def models(shared):
    return cases(shared / "data" / "cohorts")


@pytest.fixture(scope="module")
def both(shared, models):
    answers = json.loads((shared / "oracles" / "msm.json").read_text())
    return cache(
        lambda name: (models[name][0].fit(models[name][1], priors=False), answers[name]["tight"])
    )


def table(fit, name):
    summary = fit.summary()
    return summary.loc[summary["parameter"].str.startswith(f"{name}["), LIMITS].to_numpy().T


def limits(answer):
    return np.array([np.ravel(answer[key]) for key in LIMITS], dtype=float)


def close(expected):
    return pytest.approx(expected, rel=0.01, abs=0)


@pytest.mark.parametrize("name", NAMES)
def test_likelihood_intensities_and_stays(both, name):
    fit, answer = both(name)
    assert fit.converged
    assert -2 * fit.log_likelihood == pytest.approx(answer["minus2loglik"], abs=0.001)
    assert fit.score().sum() == pytest.approx(fit.log_likelihood)
    assert fit.aic == pytest.approx(answer["minus2loglik"] + 2 * answer["free_parameters"])
    at_zero = answer["at_zero_covariates"]
    assert table(fit, "intensity") == close(limits(at_zero["intensity"]))
    zero = dict.fromkeys(answer.get("covariate_means", ()), 0) or None
    assert close(limits(at_zero["sojourn"])) == fit.durations(at=zero)[LIMITS][:-1].to_numpy().T


def test_stays_at_the_mean_covariates(both):
    fit, answer = both("psor")
    expected = limits(answer["at_mean_covariates"]["sojourn"])
    assert close(expected) == fit.durations(at=answer["covariate_means"])[LIMITS][:-1].to_numpy().T


@pytest.mark.parametrize("name", ["cav_sex", "psor"])
def test_hazard_ratios(both, name):
    fit, answer = both(name)
    for term, ratios in fit.ratios().groupby("term"):
        expected, found = limits(answer["hazard_ratio"][term]), ratios[LIMITS].to_numpy().T
        bounded = np.isfinite(expected[2])
        assert found[:, bounded] == close(expected[:, bounded])
        assert np.isnan(found[1:, ~bounded]).all()
    assert any("boundary" in note for note in fit.notes) == (name == "cav_sex")


def test_misclassification(both):
    fit, answer = both("cav_misclassified")
    expected = limits(answer["misclassification"]).reshape(3, 4, 4)[:, :3, :3]
    # For the row with two errors, msm prints limits that its own covariance matrix does not give.
    # These are the delta method on the logit scale, applied to that matrix.
    expected[1:, 1] = [[0.11194, 0.68400, 0.03695], [0.26273, 0.82530, 0.10651]]
    assert table(fit, "misclassification") == close(expected.reshape(3, 9))


def test_lung_function(both, models):
    expected = both("fev")[1]["emission"]
    model, data = models["fev"]
    centred = sj.Gaussian(shared=f"I(acute - {expected['covariate_mean']})")
    fit = replace(model, emission=centred).fit(data, priors=False)
    mean, sd, acute = table(fit, "mean"), table(fit, "covariance") ** 0.5, table(fit, "shared")
    found = np.column_stack([mean[:, 0], sd[:, 0], mean[:, 1], sd[:, 1], acute])
    assert found == close(limits(expected))


def test_lung_function_at_the_fixed_values_of_a_published_test(models):
    moves = sj.ContinuousTime(progressive=True, death=3, death_code=999, first_state=1)
    often, seldom = np.exp(-6), np.exp(-9)
    fit = sj.HMM(3, sj.Gaussian(), moves).given(
        mean=[100, 54],
        covariance=[16**2, 18**2],
        intensity=[[-often - seldom, often, seldom], [0, -often, often], [0, 0, 0]],
    )
    assert -2 * fit.score(models["fev"][1]).sum() == pytest.approx(52388.7381942858, abs=1e-6)


def test_known_states_serve_as_exact_rows(both, models):
    model, data = models["cav_misclassified"]
    frame = data.to_frame().assign(true=lambda rows: rows["state"].where(rows["firstobs"] == 1))
    known = sj.read(frame, id="PTNUM", time="years", outcomes=["state"], known_state="true")
    errors = [[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    fit = replace(model, emission=sj.Observed(misclassified=errors)).fit(known, intervals="none")
    assert fit.log_likelihood == pytest.approx(both("cav_misclassified")[0].log_likelihood)
    assert fit.estimate.draws is None
