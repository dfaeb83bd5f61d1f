from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import sojourn as sj
from sojourn.analysis.comparison.select import Folds, Scores, cross_validate, ranking
from sojourn.inference.optimise.search import Search


@pytest.fixture(scope="module")
def cohort():
    moves = 0.85 * np.eye(3) + 0.05
    truth = sj.HMM(3, sj.Poisson()).given(rate=[1, 8, 25], transition=moves, initial=[1 / 3] * 3)
    return truth.simulate(patients=40, steps=12)


def test_the_true_number_of_states_is_chosen_whatever_the_workers(cohort):
    one, two = (sj.select(sj.HMM(1, sj.Poisson()), cohort, range(1, 5), jobs=n) for n in (1, 2))
    assert one["states"][one["chosen"]].tolist() == [3] == [one.attrs["states"]]
    pd.testing.assert_frame_equal(one, two)


def test_scores_equal_a_closed_form_leave_one_out(cohort):
    counts = cohort.values.reshape(40, 12)
    rates = (counts.sum() - counts.sum(axis=1)) / (39 * 12)
    expected = stats.poisson.logpmf(counts, rates[:, None]).sum(axis=1)
    (scores,) = cross_validate([sj.HMM(1, sj.Poisson())], Folds.deal(cohort, 40, 0), Search())
    np.testing.assert_allclose(scores.values, expected, rtol=1e-8)


def test_a_held_out_patient_reaches_neither_knots_nor_priors(cohort):
    dose = np.random.default_rng(0).random(len(cohort))
    data = replace(cohort, covariates=pd.DataFrame({"dose": dose}))
    factor = np.where(data.patient == 0, 50, 1)
    changed = replace(
        data, values=data.values * factor[:, None], covariates=pd.DataFrame({"dose": dose * factor})
    )
    model = sj.HMM(2, sj.Gaussian(shared="bs(dose, df=4)", mean_sd=1.0))
    before, after = (
        cross_validate([model], Folds(each, (np.arange(8),)), Search(starts=1))[0].values
        for each in (data, changed)
    )
    assert after[0] < before[0]
    np.testing.assert_allclose(after[1:], before[1:], rtol=1e-12)


def test_a_move_that_training_never_saw_is_not_impossible():
    known = np.array([0, 0, 0] * 3 + [1, 1, 1] * 3 + [0, 1, 1])
    data = sj.Cohort.of(1 + 9 * known, [3] * 7, known_state=known)
    (scores,) = cross_validate([sj.HMM(2, sj.Poisson())], Folds.deal(data, 7, 0), Search())
    assert np.isfinite(scores.values).all()
    assert scores.values.argmin() == 6


def test_the_smallest_model_within_one_paired_error_is_chosen():
    length = np.linspace(-1000, 0, 100)
    noise = np.resize([1.0, -1.0], 100)
    gains = {1: -2 + noise, 2: -0.05 + noise, 3: 0 * noise}
    table = ranking({states: Scores(length + gain, True) for states, gain in gains.items()})
    assert table["chosen"].tolist() == [False, True, False]
    assert table["error"][1] == pytest.approx(stats.sem(noise))


@given(st.integers(2, 30), st.integers(2, 12), st.integers(0, 99))
def test_every_patient_is_held_out_once(patients, count, seed):
    folds = Folds.deal(sj.Cohort.of(np.ones(patients), [1] * patients), count, seed)
    assert folds.scored.tolist() == list(range(patients))
    assert np.ptp([len(group) for group in folds.groups]) <= 1


def test_what_cannot_be_compared_is_refused(cohort):
    model = sj.HMM(1, sj.Poisson())
    with pytest.raises(sj.DataError, match="at least two"):
        sj.select(model, cohort.take(0))
    with pytest.raises(sj.DataError, match="is empty"):
        sj.select(model, cohort, [])
