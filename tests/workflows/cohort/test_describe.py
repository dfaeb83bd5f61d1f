from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import sojourn as sj
from sojourn.report.cohort import cohort_page
from sojourn.wording import for_command
from sojourn.workflows.cohort.outcomes import inferred_kind, measured
from tests.report.records import describe

CHAIN = {"transition": [[0.8, 0.2], [0, 1]], "initial": [0.7, 0.3]}
PATIENTS, VISITS = 60, 6


def visits(outcomes, dose):
    rows = PATIENTS * VISITS
    covariates = pd.DataFrame({"dose": np.resize(dose, rows).astype(float)})
    return sj.Cohort.of(np.zeros((rows, outcomes)), [VISITS] * PATIENTS, covariates=covariates)


@pytest.fixture(scope="module")
def known():
    emission = sj.Gaussian(covariance="diagonal", by_state="dose")
    fit = sj.HMM(2, emission, sj.Markov(progressive=True)).given(
        mean=[[0, 100], [12, 300]],
        covariance=[[1, 100], [1, 100]],
        by_state=[[-0.01, -0.02], [-0.02, -0.02]],
        **CHAIN,
    )
    return fit, fit.simulate(like=visits(2, np.random.default_rng(0).integers(5, size=99) * 100))


def test_the_tables_equal_the_known_truth(known):
    fit, data = known
    result, late = describe(fit.estimate, data), data.covariates["true_state"].to_numpy() == 2
    np.testing.assert_allclose(result.profiles["mean"], [0, 100, 12, 300], atol=1e-9)
    np.testing.assert_allclose(result.states["share"][1], late.mean())
    np.testing.assert_allclose(result.states["stay"], [5, np.inf])
    np.testing.assert_allclose(result.occupancy["p_2"], late.reshape(-1, VISITS).mean(axis=0))
    assert result.moves[["state", "to"]].to_numpy().tolist() == [[1, 1], [1, 2], [2, 2]]
    ranked = result.associations
    assert ranked["outcome"].tolist() == ["y1", "y2"]  # by size against each outcome's own spread
    np.testing.assert_allclose(ranked["per"], 100)
    np.testing.assert_allclose(ranked["estimate"], [-1 - late.mean(), -2])
    assert not result.patients["outlying"].any()
    assert "not a cause" in " ".join(result.answers)


def test_paired_examinations_give_the_true_effect_in_any_order(known):
    fit, data = known
    noise = np.random.default_rng(1).normal(0, 1, data.values.shape)
    off = replace(
        data, values=data.values + noise + data.covariates[["dose"]].to_numpy() * [0.03, 0]
    )
    table = describe(fit.estimate, data, paired=off.take(range(50, 5, -1))).associations
    assert ((table["paired_lower"] < [-3, 0]) & (table["paired_upper"] > [-3, 0])).all()
    assert (table["paired_upper"] - table["paired_lower"] < 0.15).all()


def test_only_some_outcomes_need_a_paired_examination(known):
    fit, data = known
    table = describe(fit.estimate, data, paired=data.select(("y2",))).associations
    np.testing.assert_array_equal(table["paired"], [np.nan, 0])


def test_an_association_with_counts_is_in_counts():
    fit = sj.HMM(1, sj.Poisson(shared="dose")).given(rate=[8], shared=[np.log(0.5)])
    result = describe(fit.estimate, fit.simulate(like=visits(1, [0, 1])))
    assert result.associations["estimate"].item() == pytest.approx(-4)
    assert result.profiles["mean"].item() == pytest.approx(8)


def test_a_wild_value_is_pointed_at_and_its_patient_is_outlying(known):
    fit, data = known
    values = data.values.copy()
    values[20, 1] = 99_999
    result = describe(fit.estimate, replace(data, values=values))
    screened = describe(fit.estimate, replace(data, values=values), new=True)
    assert result.patients.index[result.patients["outlying"]].tolist() == [4]
    for text in (result.patients["reason"][4], screened.cautions[0]):
        assert "'y2' is 99999 at patient 4, time 3" in text


def test_a_log_without_an_end_has_no_forecast_and_says_why(known):
    result = describe(known[0].estimate, replace(known[1], end_known=False))
    assert result.forecast is None
    assert "--end" in for_command(result.forecast_notes[0])


def test_fixed_columns_and_counters_are_no_outcomes():
    rng = np.random.default_rng(0)
    who, when = np.repeat(np.arange(12), 4), np.tile(np.arange(4), 12)
    frame = pd.DataFrame(
        {"id": who, "t": when, "score": rng.random(48), "arm": who % 2, "age": 50 + who + when}
        | {"height": np.where(when == 0, 150 + who, np.nan), "event": (when > who % 4) * 1}
    )
    outcomes, notes = measured(sj.read(frame.assign(dose_mg=rng.random(48)), id="id", time="t"))
    assert outcomes == ["score", "event"]
    assert "'arm' and 'height'" in notes[0]
    assert "'age'" in notes[1]
    assert "'dose_mg'" in notes[2]


def test_a_stay_longer_than_the_follow_up_is_not_stated():
    fit = sj.HMM(2, sj.Gaussian()).given(
        mean=[0, 9], covariance=[1, 1], transition=[[0.5, 0.5], [0.02, 0.98]], initial=[0.5, 0.5]
    )
    brief, long, *_ = describe(fit.estimate, fit.simulate(PATIENTS, VISITS)).answers
    assert "A stay lasts 2.0 " in brief
    assert "These 5 periods of follow-up are too few" in long


def test_a_death_is_no_visit():
    frame = {"id": np.repeat(np.arange(30), 4), "t": [0, 1, 2, 2.5] * 30, "y": [0, 0, 9, 99] * 30}
    data = sj.read(frame, id="id", time="t")
    moves = sj.ContinuousTime(death=3, death_code=99)
    noisy = replace(
        data, values=data.values + (data.values < 99) * np.sin(np.arange(len(data)))[:, None]
    )
    fit = sj.HMM(3, sj.Gaussian(), moves).fit(noisy, starts=1, max_iter=10, tol=0)
    states = describe(fit.estimate, noisy).states
    np.testing.assert_allclose(states["share"], [2 / 3, 1 / 3, 0], atol=1e-6)
    assert states["last"][2] == pytest.approx(1)


KINDS = {
    "coin": ("binary", lambda rng, z: rng.integers(2, size=len(z))),
    "grade": ("ordinal", lambda rng, z: np.digitize(z, [0, 0.8, 1.6, 2.4])),
    "code": ("categorical", lambda rng, z: np.take([3, 1, 4, 2], np.digitize(z, [-1, 0, 1]))),
    "y": ("negative-binomial", lambda rng, z: rng.poisson(np.exp(0.5 + 0.7 * z))),
    "falls": ("negative-binomial", lambda rng, z: rng.poisson(0.4, len(z))),
    "memory": ("ordinal", lambda rng, z: np.minimum(np.rint(26 + 4 * z), 30)),
    "total": ("gaussian", lambda rng, z: np.maximum(np.rint(7 + 3 * z), 0)),
    "pulse": ("gaussian", lambda rng, z: np.rint(70 + 9 * z)),
    "enzyme": ("gaussian", lambda rng, z: np.rint(np.exp(6 + z))),
}


@pytest.mark.parametrize("name", KINDS)
def test_kinds_are_inferred_from_evidence_and_not_from_integers_alone(name):
    rng, (kind, draw) = np.random.default_rng(0), KINDS[name]
    level = np.repeat(rng.normal(size=80), 6) + 0.6 * rng.normal(size=480)
    assert inferred_kind(sj.Cohort.of(draw(rng, level), [6] * 80, [name]), name) == kind


def test_codes_that_merely_persist_are_not_ordered():
    chain = {"transition": 0.7 * np.eye(4) + 0.3 * np.array([0.1, 0.4, 0.4, 0.1])}
    codes = sj.HMM(4, sj.Observed()).given(**chain, initial=[0.25] * 4).simulate(2000, 6)
    assert inferred_kind(codes, "observed") == "categorical"


DYING = sj.HMM(3, sj.Observed(), sj.ContinuousTime(death=3))
RATES = [[-0.3, 0.2, 0.1], [0.1, -0.4, 0.3], [0, 0, 0]]


@pytest.mark.parametrize("source", ["given", "on a grid", "irregular"])
def test_a_patients_results_do_not_depend_on_who_else_is_in_the_file(source):
    fit = DYING.given(intensity=RATES)
    if source != "given":
        times = np.tile([0, 2, 4] if source == "on a grid" else [0, 1.3, 2.01], 2)
        frame = {"id": [1, 1, 1, 2, 2, 2], "years": times, "state": [1, 2, 3, 2, 1, 1]}
        fit = DYING.given(sj.read(frame, id="id", time="years"), intensity=RATES)
    frame = pd.DataFrame(
        {"id": list("AABBB"), "years": [0, 0.25, 0, 1.13, 1.9], "state": [1, 1, 1, 1, 2]}
    )
    alone, both = (
        sj.read(rows, id="id", time="years", outcomes=["state"]) for rows in (frame[:2], frame)
    )
    period = 2 if source == "on a grid" else 1
    risk = linalg.expm(4 * period * np.array(RATES))[0, 2]
    for data in (alone, both):
        last = fit.forecast(data, steps=4).iloc[3]
        assert (last["years"], last["p_dead"]) == pytest.approx((0.25 + 4 * period, risk))
        assert fit.remaining(data, 1)["probability"][1] == pytest.approx(np.exp(-0.3 * period))
    first, second = (describe(fit.estimate, data) for data in (alone, both))
    pd.testing.assert_frame_equal(first.profiles, second.profiles)
    pd.testing.assert_frame_equal(first.patients, second.patients[:1])


def test_a_column_in_other_units_is_refused_and_a_wild_value_left_out(known):
    fit, data = known
    patient = data.take(3)
    with pytest.raises(sj.DataError, match=r"'y2' is typically .* units"):
        fit.forecast(replace(patient, values=patient.values * [1, 10]))
    slip, blank = patient.values.copy(), patient.values.copy()
    slip[-1, 0], blank[-1, 0] = -20, np.nan
    with pytest.warns(sj.FitWarning, match="'y1' is -20 at patient 4, time 6.* left out"):
        found = fit.forecast(replace(patient, values=slip))
    np.testing.assert_allclose(found["mean"], fit.forecast(replace(patient, values=blank))["mean"])


def test_a_patients_own_high_level_is_not_wild():
    model = sj.HMM(2, sj.Gaussian(personal="1"))
    fit = model.given(mean=[0, 3], covariance=[1, 1], personal_sd=20, **CHAIN)
    result = describe(fit.estimate, sj.Cohort.of([50.0, 51, 49, 50]), new=True)
    assert result.cautions == ()
    assert result.forecast["mean"][0] == pytest.approx(50, abs=2)


def test_a_forecast_states_its_dose_and_a_death_is_called_one(known):
    result = describe(known[0].estimate, known[1].take(0), future={"dose": 900})
    assert "It assumes that `dose` is 900." in result.forecast_notes
    assert "is 900" in cohort_page(result)
    frame = {"id": list("AABB"), "year": [0, 1.5, 0, 1.2], "state": [1, 3, 1, 2]}
    fit = DYING.given(intensity=RATES)
    result = describe(fit.estimate, sj.read(frame, id="id", time="year", outcomes=["state"]))
    assert result.answers[0].startswith("Patient 'A' has died (year 1.5")
    assert result.patients["state"].tolist() == [3, 2]


@pytest.mark.parametrize("code", [99, 0])
def test_a_censored_state_is_no_value(code):
    model = sj.HMM(3, sj.Observed(censored={code: [1, 2]}))
    transition = [[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.05, 0.15, 0.8]]
    fit = model.given(transition=transition, initial=[0.6, 0.3, 0.1])
    data = fit.simulate(200, 6)
    hidden = (data.values < 3) & (np.random.default_rng(1).random(data.values.shape) < 0.3)
    data = replace(data, values=np.where(hidden, code, data.values))
    assert not fit.check(data)["fails"].any()
    residuals = fit.residuals(data)["residual"]
    assert (residuals.mean(), residuals.std()) == pytest.approx((0, 1), abs=0.08)
    assert not describe(fit.estimate, data).patients["outlying"].any()


def test_a_rare_move_is_outlying_only_if_the_model_all_but_rules_it_out():
    transition = [[0.97, 0.03 - 1e-7, 1e-7], [0, 1, 0], [0, 0, 1]]
    fit = sj.HMM(3, sj.Observed()).given(transition=transition, initial=[1, 0, 0])
    paths = [[1, 1, 1]] * 30 + [[1, 1, 2]] * 10 + [[1, 3, 3]]
    patients = describe(fit.estimate, sj.Cohort.of(np.ravel(paths), [3] * 41)).patients
    assert patients.index[patients["outlying"]].tolist() == [41]
    assert "is 3 at patient 41, time 2" in patients["reason"][41]
