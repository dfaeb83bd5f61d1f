"""Pieces in combination, against closed forms, quadrature and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import sojourn as sj

pytestmark = pytest.mark.filterwarnings("ignore::sojourn.FitWarning")


def visits(patients, steps):
    return pd.DataFrame(
        {"id": np.arange(patients).repeat(steps), "t": np.tile(range(steps), patients)}
    )


def read(frame, outcomes=("y",), **options):
    return sj.read(frame, id="id", time="t", outcomes=list(outcomes), **options)


def test_geometric_stays_give_a_markov_chain_s_risk_of_death():
    truth = {
        "rate": [1, 6],
        "transition": [[0.88, 0.1, 0.02], [0.2, 0.7, 0.1], [0, 0, 1]],
        "initial": [0.5, 0.5, 0],
    }
    data, dying = read(visits(1, 4).assign(y=[0, 1, 1, 0])), {"death": 3, "death_code": 999}
    plain = sj.HMM(3, sj.Poisson(), sj.Markov(**dying)).given(**truth)
    aged = sj.HMM(3, sj.Poisson(), sj.SemiMarkov(**dying)).given(**truth, stay_size=[1, 1, 1])
    np.testing.assert_allclose(*(x.forecast(data, steps=3)["p_dead"] for x in (aged, plain)), 1e-6)


def test_an_outlook_follows_the_patient_s_own_pace():
    fit = sj.HMM(2, sj.Poisson(), sj.Markov(personal="1")).given(
        rate=[0.001, 12],
        transition=[[0.95, 0.05], [0.5, 0.5]],
        initial=[0.5, 0.5],
        move_sd=[[0, 1.5], [0, 0]],
    )
    data = read(visits(1, 59).assign(y=([12, 0, 0] * 20)[:59]))
    free = fit.outlook(data, periods=4).seizure_free["probability"][3]
    assert free == pytest.approx(fit.remaining(data, steps=4)["probability"][4], abs=0.01)
    assert free < 0.2


def test_an_age_advances_through_an_outlook_as_through_a_forecast():
    rng, frame = np.random.default_rng(0), visits(20, 12)
    frame["age"] = rng.uniform(50, 70, 20)[frame["id"]] + frame["t"]
    frame["y"] = rng.poisson(np.where(frame["age"] + rng.normal(size=20)[frame["id"]] > 66, 8, 0.3))
    model = sj.HMM(2, sj.Poisson(), sj.Markov(by="age", progressive=True))
    fit, one = model.fit(read(frame)), read(visits(1, 5).assign(age=np.arange(56.0, 61), y=0))
    means = fit.outlook(one, periods=8).forecast["mean"], fit.forecast(one, steps=8)["mean"]
    np.testing.assert_allclose(*means, rtol=1e-6)


def frail(intensity):
    return sj.HMM(2, sj.Poisson(), sj.ContinuousTime(death=2, death_code=999, personal="1")).given(
        rate=[2],
        intensity=[[-intensity, intensity], [0, 0]],
        initial=[1, 0],
        move_sd=[[0, 2], [0, 0]],
    )


def test_risks_and_stays_are_averages_over_patients_who_differ_in_pace():
    risk = stats.norm.expect(lambda z: -np.expm1(-5 * 0.02 * np.exp(2 * z)), lb=-9, ub=9)
    assert frail(0.02).reached(2, [5])["estimate"][0] == pytest.approx(risk, abs=0.003)
    assert frail(0.02).durations()["estimate"][0] == pytest.approx(np.exp(2) / 0.02, rel=1e-3)


def test_several_personal_moves_give_the_simulated_occupancy():
    moves = np.array([[0, 0.1, 0.05], [0.1, 0, 0.1], [0.05, 0.2, 0]])
    fit = sj.HMM(3, sj.Poisson(), sj.Markov(personal="1")).given(
        rate=[1, 4, 9],
        transition=moves + np.diag(1 - moves.sum(axis=1)),
        initial=[1, 0, 0],
        move_sd=1.5 * (moves > 0),
    )
    states = fit.simulate(patients=10_000, steps=4).covariates["true_state"].to_numpy()[3::4]
    shares = np.bincount(states)[1:] / len(states)
    np.testing.assert_allclose(fit.occupancy([3])["estimate"][:3], shares, atol=0.02)


def test_simulated_times_of_death_follow_the_patient_s_own_hazard():
    rows = frail(0.3).simulate(patients=6000, steps=2).to_frame()
    rng = np.random.default_rng(0)
    exact = rng.exponential(np.exp(2 * rng.normal(size=20_000)) / 0.3)
    assert (
        stats.ks_2samp(rows.query("true_state == 2")["time"] - 1, exact[exact < 1]).pvalue > 0.001
    )


def test_a_default_fit_withholds_an_effect_that_the_prior_decides():
    rng, frame = np.random.default_rng(0), visits(30, 8)
    frame["g"] = frame["id"] % 2
    frame["y"] = np.where(frame["g"], 1, rng.integers(1, 3, len(frame)))
    assert (
        sj.HMM(2, sj.Observed(), sj.Markov(by="g"))
        .fit(read(frame))
        .ratios()["estimate"]
        .isna()
        .all()
    )


@pytest.mark.parametrize("unit", [1, 365 * 24])
def test_a_move_that_was_never_seen_is_withheld_in_any_unit_of_time(unit):
    frame = visits(30, 5)
    frame["y"] = np.random.default_rng(0).normal(12 * ((frame["t"] == 4) & (frame["id"] < 15)))
    fit = sj.HMM(2, sj.Gaussian(), sj.ContinuousTime()).fit(read(frame.assign(t=frame["t"] * unit)))
    assert fit.summary().set_index("parameter").loc["intensity[2,1]"].isna().all()


def test_a_categorical_item_s_personal_effects_treat_every_category_alike():
    rng, frame = np.random.default_rng(0), visits(6, 10)
    codes, sd, chances = (
        rng.integers(3, size=60),
        np.array([1.2, 0.4, 0.7]),
        np.array([0.5, 0.3, 0.2]),
    )
    points, weights = special.roots_hermitenorm(20)
    grid = np.indices([20] * 3).reshape(3, -1).T
    logs = special.log_softmax(np.log(chances) + sd * points[grid], axis=1)
    counts = np.eye(3)[codes].reshape(6, 10, 3).sum(axis=1)
    exact = np.log(np.exp(counts @ logs.T) @ (weights / weights.sum())[grid].prod(axis=1))
    for names in (np.array(["a", "b", "c"]), np.array(["z", "b", "c"])):
        data, order = read(frame.assign(y=names[codes])), np.argsort(names)
        model = sj.HMM(1, sj.Categorical(personal="1"))
        fit = model.given(
            data, probability=[chances[order]], personal_sd=sd[order], transition=[[1]], initial=[1]
        )
        np.testing.assert_allclose(fit.score(data), exact, atol=0.03)


@pytest.mark.parametrize("emission", [sj.Poisson(personal="1"), sj.Gaussian(personal="1")])
def test_a_few_similar_patients_do_not_get_effects_of_exactly_nothing(emission):
    data = read(visits(8, 6).assign(y=np.tile([2, 5, 3, 4, 1, 6], 8)))
    effects = sj.HMM(1, emission).fit(data).personal()
    assert (effects["upper"] - effects["lower"]).min() > 0.1


def test_simulated_refits_keep_apart_states_of_equal_level():
    rng, frame = np.random.default_rng(1), visits(6, 40)
    state = (frame["t"] // 10 + frame["id"]) % 2
    data = read(frame.assign(a=rng.normal(5 * state), b=rng.normal(5 - 5 * state)), "ab")
    means = sj.HMM(2, sj.Gaussian()).fit(data, bootstrap=40, resample="parametric").summary()[:4]
    assert (means["upper"] - means["lower"]).max() < 0.6


def test_a_cohort_s_common_drift_gives_no_flattering_likelihood():
    data = read(visits(3, 12).assign(y=np.random.default_rng(0).poisson(5, 36)))
    fit = sj.HMM(1, sj.Poisson(drift="ar1")).sample(data, chains=1, draws=20, warmup=20, thin=1)
    assert np.isnan([fit.log_likelihood, fit.aic, fit.bic]).all()
