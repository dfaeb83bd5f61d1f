"""msm's further features, against the answers that oracles/make_msm.R got from it."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sojourn as sj

pytestmark = pytest.mark.filterwarnings("ignore:Some estimates lie on a boundary")

ANSWERS = json.loads((Path(__file__).parent / "oracles" / "msm.json").read_text())
LIMITS = ["estimate", "lower", "upper"]
CAV = {"allowed": "1-2, 1-4, 2-1, 2-3, 2-4, 3-2, 3-4", "death": 4}
FORWARD = {"allowed": "1-2, 1-4, 2-3, 2-4, 3-4", "death": 4}
BOS = {"allowed": "1-2, 1-5, 2-3, 2-5, 3-4, 3-5, 4-5", "death": 5}
MISREAD = {"misclassified": "1-2, 2-1, 2-3, 3-2"}
DONOR, AGE = "I(dage / 10)", "I(age / 10)"
PSOR = sj.ContinuousTime(allowed="1-2, 2-3, 3-4")


def seen(states, **moves):
    return sj.HMM(states, sj.Observed(), sj.ContinuousTime(**moves))


MODELS = {
    "exact": ("bos", seen(5, exact=True, **BOS)),
    "exact_by_row": ("bos", seen(5, exact="obstype == 2", **BOS)),
    "cav": ("cav", seen(4, **CAV)),
    "piecewise": ("cav", seen(4, by="I(years >= 5)", **CAV)),
    "age_held": ("cav", seen(4, by=AGE, only={AGE: "1-4"}, advance=False, **CAV)),
    "psor": ("psor", sj.HMM(4, sj.Observed(), PSOR)),
    "equal": ("psor", sj.HMM(4, sj.Observed(), PSOR, equal="intensity[2,3] = intensity[3,4]")),
    "fixed": ("psor", sj.HMM(4, sj.Observed(), PSOR, fixed={"intensity[2,3]": 0.1})),
    "misread_fixed": (
        "cav",
        sj.HMM(
            4,
            sj.Observed(exact="firstobs", **MISREAD),
            sj.ContinuousTime(**FORWARD),
            fixed={"misclassification[1,2]": 0.027},
        ),
    ),
    "misread_by": (
        "cav",
        sj.HMM(4, sj.Observed(exact="firstobs", by=DONOR, **MISREAD), sj.ContinuousTime(**FORWARD)),
    ),
    "first_by": (
        "later",
        sj.HMM(4, sj.Observed(**MISREAD), sj.ContinuousTime(first_by=DONOR, **FORWARD)),
    ),
}


@pytest.fixture(scope="module")
def fitted(shared):
    bos, cav, psor = (
        pd.read_csv(shared / "data" / "cohorts" / f"{name}.csv") for name in ("bos", "cav", "psor")
    )
    bos["obstype"] = np.where(bos["ptnum"] % 2, 1, 2)
    later = cav[cav["firstobs"] == 0].groupby("PTNUM").filter(lambda rows: len(rows) > 1)
    tables = {
        "bos": sj.read(bos, id="ptnum", time="time", outcomes="state"),
        "cav": sj.read(cav, id="PTNUM", time="years", outcomes="state"),
        "later": sj.read(later, id="PTNUM", time="years", outcomes="state"),
        "psor": sj.read(psor, id="ptnum", time="months", outcomes="state"),
    }
    options = {"priors": False, "starts": 1, "tol": 1e-12, "jobs": 1}
    return cache(lambda name: MODELS[name][1].fit(tables[MODELS[name][0]], **options))


def close(expected, rel=1e-3):
    return pytest.approx(np.asarray(expected, dtype=float), rel=rel, abs=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_likelihood_and_intensities(fitted, name):
    fit, answer = fitted(name), ANSWERS[name]
    assert fit.converged
    assert -2 * fit.log_likelihood == pytest.approx(answer["minus2loglik"], abs=1e-3)
    assert fit.estimate.model.free_parameters == answer["free_parameters"]
    assert fit.params["intensity"].to_numpy() == close(answer["intensity"]["estimate"])


@pytest.mark.parametrize(
    "name", ["exact", "exact_by_row", "piecewise", "age_held", "equal", "fixed", "misread_fixed"]
)
def test_intervals(fitted, name):
    rows = fitted(name).summary().query("parameter.str.startswith('intensity')")
    expected = [np.ravel(ANSWERS[name]["intensity"][key]) for key in LIMITS]
    assert close(expected, rel=0.01) == rows[LIMITS].to_numpy().T


def test_stays_with_exact_times(fitted):
    stays = fitted("exact").durations()[LIMITS][:-1].to_numpy()
    assert stays == close(ANSWERS["exact"]["sojourn"])
    assert round(stays[0, 0], 1) == 50.0


def test_hazard_ratios_of_a_period(fitted):
    found = fitted("piecewise").ratios()["estimate"].to_numpy()
    assert found == close(np.array(ANSWERS["piecewise"]["hazard_ratio"], float)[:, 0])


def test_covariates_on_misreadings_and_on_the_first_state(fitted):
    params, answer = fitted("misread_by").params, ANSWERS["misread_by"]
    odds = np.exp(params["misclassification_by"].to_numpy()[[0, 1, 1, 2], [1, 0, 2, 1], 0])
    assert odds == close(np.array(answer["odds_ratio"], float)[:, 0])
    matrix = np.array(answer["misclassification"])[:3, :3]
    assert params["misclassification"].to_numpy() == close(matrix)
    effects = fitted("first_by").params["first_by"].to_numpy()[1:3, 0]
    assert effects == close(np.array(ANSWERS["first_by"]["first_by"], float)[:2, 0])


def test_total_time_and_life_expectancy(fitted):
    fit, answer = fitted("cav"), ANSWERS["cav"]
    assert fit.time_in()["estimate"][:4].tolist() == close([*answer["total"], np.inf])
    assert fit.time_in(10)["estimate"][:4].tolist() == close(answer["total_in_10"])
    assert fit.life_expectancy()["estimate"][0] == pytest.approx(sum(answer["total"]), rel=1e-3)
    stepped = fitted("piecewise").time_in(10)["estimate"][:4].tolist()
    assert stepped == close(ANSWERS["piecewise"]["total_in_10"])


def test_the_likelihood_ratio(fitted):
    test = fitted("cav").likelihood_ratio(fitted("piecewise")).iloc[0]
    assert test.tolist() == pytest.approx(ANSWERS["piecewise"]["test"], rel=1e-3)
    test = fitted("psor").likelihood_ratio(fitted("equal")).iloc[0]
    expected = ANSWERS["equal"]["minus2loglik"] - ANSWERS["psor"]["minus2loglik"]
    assert test[:2].tolist() == close([expected, 1])


def test_prevalence(fitted):
    answer = ANSWERS["cav"]["prevalence"]
    found, counts = fitted("cav").prevalence(times=answer["times"]), np.array(answer["counts"])
    assert found["count"].tolist() == close(counts[:, :-1].ravel())
    assert found["patients"][::4].tolist() == counts[:, -1].tolist()
    assert found["expected"].tolist() == close(np.ravel(answer["expected"]))
