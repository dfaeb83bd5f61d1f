import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import sojourn as sj
from sojourn.model.prepared import Prepared
from tests.gaussians import exact_scores, example, with_values

KINDS = ["full", "diagonal", "tied"]


def two_states(seed=0, patients=40, outcomes=2):
    rng = np.random.default_rng(seed)
    path = (rng.random((patients, 10)) < 0.2).cumsum(axis=1).ravel() % 2
    values = 4.0 * path[:, None] + rng.normal(size=(len(path), outcomes))
    return sj.Cohort.of(values, [10] * patients), path


def quiet_fit(model, data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sj.FitWarning)
        return model.fit(data, **({"starts": 3} | options))


def test_many_outcomes_and_visits_match_scipy():
    truth, data = example(sj.Gaussian(by_state="dose"), 1, 47, [2100])
    point, dose = truth.estimate.point, data.covariates["dose"].to_numpy()
    residual = data.values - point["mean"] - dose[:, None] * point["by_state"][0].T
    exact = stats.multivariate_normal(cov=point["covariance"][0]).logpdf(residual).sum()
    assert truth.score(data).item() == pytest.approx(exact, rel=1e-11)


@pytest.mark.parametrize("kind", KINDS)
def test_likelihood_and_em_step_match_hmmlearn(kind):
    hmm = pytest.importorskip("hmmlearn.hmm")
    options = sj.Gaussian(covariance=kind, shrinkage=0)
    truth, data = example(options, 3, 4, [30, 1, 70, 99])
    peer = hmm.GaussianHMM(3, kind[:4], n_iter=1, init_params="", covars_prior=0, covars_weight=0)
    point, peer.n_features = truth.estimate.point, 4
    peer.means_, peer.covars_ = point["mean"].copy(), point["covariance"].copy()
    peer.startprob_, peer.transmat_ = point["initial"].copy(), point["transition"].copy()
    assert truth.score(data).sum() == pytest.approx(peer.score(data.values, data.lengths), abs=1e-8)
    peer.fit(data.values, data.lengths)
    stepped = sj.HMM(3, options).fit(data, start=truth, max_iter=1, tol=0)
    assert stepped.log_likelihood == pytest.approx(peer.score(data.values, data.lengths), abs=1e-5)


@given(st.sampled_from(KINDS), st.integers(1, 5), st.floats(0, 0.8), st.integers(0, 999))
def test_absent_items_are_marginalised(kind, outcomes, missing, seed):
    options = sj.Gaussian(covariance=kind, by_state="dose", shared="age")
    truth, data = example(options, 2, outcomes, [3, 1], seed, missing)
    np.testing.assert_allclose(truth.score(data), exact_scores(truth, data), atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_gradient_is_that_of_the_likelihood_and_vanishes_at_the_fit(kind):
    options = sj.Gaussian(
        covariance=kind, by_state="dose", shared="age", shrinkage=0, effect_sd=1e6
    )
    truth, data = example(options, 2, 3, [12] * 25, seed=1, missing=0.2)
    fit = sj.HMM(2, options).fit(data, start=truth, tol=1e-13)
    emission, prepared = fit.estimate.model.emission, Prepared(fit.estimate.model, data)

    def gradient(params):
        return emission.score(
            params, prepared.statistics(params, prepared.expect(params))[emission]
        )

    point = truth.estimate.point
    vector = emission.pack(point)
    direction = np.random.default_rng(0).normal(0, 1e-6, len(vector))
    up, down = (
        prepared.log_likelihood(point | emission.unpack(vector + sign * direction)).sum()
        for sign in (1, -1)
    )
    assert gradient(point) @ direction == pytest.approx((up - down) / 2, rel=1e-5)
    assert np.abs(gradient(point)).max() > 1
    assert np.abs(gradient(fit.estimate.point)).max() < 1e-3


@pytest.mark.parametrize("personal", [None, "1 + dose"])
def test_units_and_the_order_of_patients_change_nothing(personal):
    options = sj.Gaussian(by_state="dose", personal=personal)
    _, data = example(options, 2, 3, [8, 1, 5] * 12, seed=2, missing=0.1)
    factors = np.array([1e6, 1.0, 1e-5])
    other = with_values(data, data.values * factors + [2020, 0, 0])
    other = replace(other, covariates=data.covariates * 1000).take(np.arange(36)[::-1])
    first, second = (quiet_fit(sj.HMM(2, options), each).estimate for each in (data, other))
    jacobian = (~np.isnan(data.values) @ np.log(factors)).sum()
    assert second.log_likelihood + jacobian == pytest.approx(first.log_likelihood, abs=1e-5)
    rescaled = second.point["by_state"] * 1000 / factors[:, None]
    np.testing.assert_allclose(rescaled, first.point["by_state"], atol=1e-5)


@pytest.mark.parametrize("personal", [None, "1"])
@pytest.mark.parametrize("kind", KINDS)
def test_constant_and_duplicated_items_do_not_collapse(kind, personal):
    data, path = two_states()
    score = path * np.random.default_rng(1).integers(1, 5, len(path))
    columns = [data.values, data.values[:, :1], score[:, None], np.full((len(path), 1), 3.0)]
    options = sj.Gaussian(covariance=kind, personal=personal)
    fit = quiet_fit(sj.HMM(2, options), with_values(data, np.hstack(columns)))
    covariance = fit.estimate.point["covariance"]
    variance = covariance if kind == "diagonal" else np.einsum("...ii->...i", covariance)
    assert fit.converged
    assert variance[..., 3:].min() == pytest.approx(1 / 12)
    assert variance[..., :3].min() > 0.5
    assert (fit.decode().state - 1 == path).mean() > 0.99


def test_a_state_with_fewer_rows_than_outcomes_borrows_the_pooled_covariance():
    values = np.random.default_rng(0).normal(size=(200, 20))
    values[50:56] += 10
    fit = quiet_fit(sj.HMM(2, sj.Gaussian()), sj.Cohort.of(values))
    assert fit.estimate.occupancy[1] == pytest.approx(6)
    assert np.linalg.eigvalsh(fit.estimate.point["covariance"][1]).min() > 0.2


def test_states_far_apart_keep_their_own_variance():
    data, path = two_states(outcomes=1)
    fit = quiet_fit(sj.HMM(2, sj.Gaussian()), with_values(data, data.values[:, 0] + 1e4 * path))
    np.testing.assert_allclose(fit.estimate.point["covariance"], 1, atol=0.2)


@pytest.mark.parametrize("personal", [None, "1"])
@pytest.mark.parametrize("kind", ["full", "diagonal"])
def test_a_wild_value_gets_a_state_of_its_own(kind, personal):
    data, path = two_states()
    data.values[123] = 1e6
    fit = quiet_fit(sj.HMM(3, sj.Gaussian(covariance=kind, personal=personal)), data)
    assert fit.converged
    assert fit.score().sum() == pytest.approx(fit.log_likelihood, abs=1)
    assert (fit.decode().state - 1 == path).mean() > 0.98


@pytest.mark.parametrize("personal", [None, "1"])
def test_a_wild_value_in_a_progressive_chain_scores_exactly(personal):
    model = sj.HMM(2, sj.Gaussian(personal=personal), sj.Markov(progressive=True))
    given = {"mean": [0, 100], "covariance": [1, 1], "initial": [1, 0]}
    given |= {"transition": [[0.9, 0.1], [0, 1]]} | ({"personal_sd": 0.1} if personal else {})
    truth, data = model.given(**given), example(sj.Gaussian(), 2, 1, [5, 3])[1]
    data = with_values(data, [0, 100, 0, 0, 0, 1e6, 0, 1])
    np.testing.assert_allclose(truth.score(data), exact_scores(truth, data), rtol=1e-9)


def test_progressive_states_follow_time_and_not_level():
    rng = np.random.default_rng(0)
    path = np.minimum((rng.random((60, 12)) < 0.25).cumsum(axis=1), 3).ravel()
    values = rng.normal(np.array([6.0, 0, 9, 3])[path], 0.5)
    model = sj.HMM(4, sj.Gaussian(), sj.Markov(progressive=True))
    fit = model.fit(sj.Cohort.of(values, [12] * 60), starts=1)
    np.testing.assert_allclose(fit.estimate.point["mean"][:, 0], [6, 0, 9, 3], atol=0.2)


@pytest.mark.parametrize("personal", [None, "1"])
def test_known_states_name_the_states(personal):
    data, path = two_states()
    known = np.where(np.arange(len(path)) % 25 == 0, 1 - path, -1)
    fit = quiet_fit(sj.HMM(2, sj.Gaussian(personal=personal)), replace(data, known_state=known))
    np.testing.assert_allclose(fit.estimate.point["mean"][:, 0], [4, 0], atol=0.3)


def test_priors_give_the_ridge_estimate():
    _, data = example(sj.Gaussian(shared="dose"), 1, 1, [30])
    fit = sj.HMM(1, sj.Gaussian(shared="dose", effect_sd=0.1)).fit(data, tol=1e-14).estimate.point
    dose, values = data.covariates["dose"] - data.covariates["dose"].mean(), data.values[:, 0]
    ridge = dose @ values / (dose @ dose + fit["covariance"].item() / 0.1**2)
    assert fit["shared"].item() == pytest.approx(ridge, rel=1e-5)
    data, _ = two_states()
    held = sj.HMM(2, sj.Gaussian(mean_sd=1e-3)).fit(data, starts=1).estimate.point["mean"]
    np.testing.assert_allclose(held - data.values.mean(axis=0), 0, atol=0.01)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"covariance": "spherical"}, "covariance"),
        ({"personal": "dose", "personal_states": [0, 1]}, "masks the personal offset"),
        ({"personal": "1", "personal_states": [0, 1, 1]}, "each of the 2 states"),
        ({"personal_mean": "age"}, "needs personal effects"),
        ({"personal_sd": -1}, "personal_sd"),
        ({"by_state": "dose", "shared": "dose"}, "both"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(sj.ModelError, match=words):
        sj.HMM(2, sj.Gaussian(**options)).fit(example(sj.Gaussian(), 2, 1, [9])[1])


def test_bad_values_are_named():
    with pytest.raises(sj.ModelError, match="positive definite"):
        sj.HMM(1, sj.Gaussian()).given(mean=[0, 0], covariance=[[1, 2], [2, 1]])
    with pytest.raises(sj.DataError, match="`y2` is blank"):
        sj.HMM(1, sj.Gaussian()).fit(sj.Cohort.of([[1, np.nan], [2, np.nan]]))
    with pytest.raises(sj.DataError, match=r"`y1` has 1e\+200 at time 2"):
        sj.HMM(1, sj.Gaussian()).fit(sj.Cohort.of([1, 1e200]))
