from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.workflows.cohort.describe import describe
from sojourn.workflows.cohort.outcomes import measured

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
    assert result.patients.index[result.patients["outlying"]].tolist() == [4]
    for text in (result.patients["reason"][4], result.cautions[0]):
        assert "'y2' is 99999 at patient 4, time 3" in text


def test_a_log_without_an_end_has_no_forecast_and_says_why(known):
    result = describe(known[0].estimate, replace(known[1], end_known=False))
    assert result.forecast is None
    assert "--end" in result.forecast_notes[0]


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
    assert "A stay lasts 2 " in brief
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
