import numpy as np
import pytest

import sojourn as sj
from sojourn.inference.optimise.em import em
from sojourn.inference.optimise.quasi_newton import QuasiNewton

Z = 1.959964


def limits(fit, parameter):
    return fit.summary().set_index("parameter").loc[parameter].tolist()


def test_one_normal_state_has_the_textbook_intervals():
    values = np.random.default_rng(0).normal(5000, 30, 200)
    fit = sj.HMM(1, sj.Gaussian()).fit(sj.Cohort.of(values), intervals="information")
    sides = Z * np.array([0, -1, 1]) / np.sqrt(200)
    assert limits(fit, "mean[1,y1]") == pytest.approx(values.mean() + sides * values.std())
    variance = values.var() * np.exp(sides * np.sqrt(2))
    assert limits(fit, "covariance[1,y1,y1]") == pytest.approx(variance, rel=1e-4)


def test_a_move_never_seen_has_no_interval_and_a_barred_one_is_fixed():
    data = sj.Cohort.of(np.tile([1, 1, 1, 2, 2, 3], 20), [6] * 20)
    model = sj.HMM(3, sj.Observed(), sj.Markov(progressive=True))
    with pytest.warns(sj.FitWarning, match="boundary"):
        fit = model.fit(data, intervals="information")
    assert np.isnan(limits(fit, "transition[1,3]")[1:]).all()
    assert limits(fit, "transition[2,1]") == [0, 0, 0]
    odds = np.exp(Z * np.array([0, -1, 1]) * np.sqrt(1 / 20 + 1 / 40)) / 2
    assert limits(fit, "transition[1,2]") == pytest.approx(odds / (1 + odds), rel=1e-4)


def test_parameters_that_only_their_product_determines_have_no_interval():
    # A single visit each shows the share that reads as 2, but not why.
    data = sj.Cohort.of([1] * 70 + [2] * 30, [1] * 100)
    model = sj.HMM(2, sj.Observed(misclassified="2-1"))
    with pytest.warns(sj.FitWarning, match="not determined"):
        fit = model.fit(data, intervals="information")
    assert np.isnan(limits(fit, "initial[2]")[1:] + limits(fit, "misclassification[2,1]")[1:]).all()


def test_a_point_that_is_no_peak_gets_no_intervals():
    data = sj.Cohort.of(np.repeat([1, 20], 30))
    model = sj.HMM(2, sj.Poisson())
    saddle = model.given(rate=[10.5, 10.5], transition=[[0.9, 0.1], [0.1, 0.9]], initial=[0.5, 0.5])
    with pytest.warns(sj.FitWarning, match="not at a peak"):
        fit = model.fit(data, start=saddle, intervals="information")
    assert fit.summary()["lower"].isna().all()


def test_two_sources_of_intervals_are_refused():
    with pytest.raises(sj.ModelError, match="not both"):
        sj.HMM(1, sj.Poisson()).fit(sj.Cohort.of([1, 2]), intervals="information", bootstrap=10)


def test_the_quasi_newton_finish_ends_higher_than_em_in_fewer_iterations():
    model = sj.HMM(2, sj.Gaussian())
    chain = {"transition": [[0.8, 0.2], [0.3, 0.7]], "initial": [0.5, 0.5]}
    truth = model.given(mean=[0, 1.3], covariance=[1, 1], **chain)
    data = truth.simulate(50, 20, seed=0)
    problem, start = QuasiNewton(model.bind(data), data), truth.estimate.point
    plain, fast = em(problem, start, 2000, 1e-6), problem.ascend(2000, 1e-6, start)
    assert fast.converged
    assert fast.objective >= plain.objective
    assert fast.iterations < plain.iterations / 3


@pytest.mark.filterwarnings("ignore:State 2 is unsupported")
def test_draws_of_a_rare_rate_stay_where_the_likelihood_allows():
    fixed = sj.ContinuousTime(progressive=True, first_state=1)
    data = sj.Cohort.of(np.r_[np.ones(399), 2], [4] * 100)
    fit = sj.HMM(2, sj.Observed(), fixed).fit(data)
    draws = fit.draws["intensity"].values[0, :, 0, 1]
    assert np.quantile(draws, 0.975) < 5.6 / 300  # the exact upper limit for one Poisson event
