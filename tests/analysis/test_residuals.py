import numpy as np
import pytest
from scipy import stats

import sojourn as sj
from sojourn.analysis.checks.residuals import autocorrelation, quantile_pairs
from tests.diaries import diary

TRUTH = sj.HMM(2, sj.Poisson()).given(
    rate=[0.5, 6], transition=[[0.9, 0.1], [0.2, 0.8]], initial=[0.7, 0.3]
)
COHORT = TRUTH.simulate(patients=100, steps=20, seed=1)


def test_residuals_are_white_and_normal_under_the_true_model_alone():
    right = TRUTH.residuals(COHORT)
    wrong = sj.HMM(1, sj.Poisson()).fit(COHORT).residuals()
    assert stats.kstest(right.pit, "uniform").pvalue > 0.01
    assert stats.kstest(wrong.pit, "uniform").pvalue < 1e-6
    assert abs(autocorrelation(right, COHORT, 1).correlation[0]) < 0.06
    assert autocorrelation(wrong, COHORT, 1).correlation[0] > 0.4
    pairs = quantile_pairs(right)
    assert (pairs.residual - pairs.theoretical).abs().mean() < 0.06


def test_each_patient_starts_from_the_initial_distribution():
    expected = TRUTH.residuals(COHORT).expected.to_numpy()[COHORT.starts]
    assert expected == pytest.approx(0.7 * 0.5 + 0.3 * 6)


def test_no_lag_crosses_patients():
    table = TRUTH.residuals(COHORT).assign(residual=np.repeat(np.resize([1.0, -1.0], 100), 20))
    assert autocorrelation(table, COHORT, 3).correlation.to_numpy() == pytest.approx(1)


def test_a_wild_value_is_finite_and_changes_nothing_before_it():
    plain, wild = (TRUTH.residuals(diary([1, np.nan, 4, last])) for last in (2, 5000))
    assert plain[:3].equals(wild[:3])
    assert np.isnan(wild.residual[1])
    assert 7 < wild.residual[3] < np.inf


def test_a_gaussian_residual_is_the_z_score():
    fit = sj.HMM(1, sj.Gaussian()).given(mean=[1.0], covariance=[4.0])
    assert fit.residuals(sj.Cohort.of([0.0, 4.0])).residual.tolist() == pytest.approx([-0.5, 1.5])
