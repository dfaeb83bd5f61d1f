import numpy as np
import pytest
from scipy import stats

import sojourn as sj
from sojourn.inference.evidence import log_evidence
from sojourn.inference.sample.gibbs import sample
from sojourn.inference.sample.importance import importance_posterior
from sojourn.inference.sample.plan import Sampling
from sojourn.model.prepared import Prepared
from tests.diaries import diary

COUNTS = np.array([1, 0, 2, 7, np.nan, 5, 8, 1])


def mean_likelihood_under_the_prior(states, drift, step, draws=150_000):
    rng = np.random.default_rng(0)
    rates, size = (
        rng.lognormal(np.log(3), 1, (draws, states)),
        rng.exponential(0.5, (draws, 1)) ** -2,
    )
    table = rng.dirichlet(np.ones(states), (draws, states + 1))
    lasting = rng.gamma(1 + 9 * np.eye(states), size=(draws, states, states))
    lasting /= lasting.sum(axis=2, keepdims=True)
    table[:, 1:] = np.where(rng.random((draws, states, 1)) < 0.5, lasting, table[:, 1:])
    walk = np.abs(rng.normal(0, 0.3, (draws, 1))) * rng.standard_normal((draws, 8)).cumsum(axis=1)
    early = np.arange(8) < 3
    offsets = drift * (walk - walk.mean(axis=1, keepdims=True))
    offsets += step * rng.normal(0, 0.8, (draws, 1)) * (early - early[~np.isnan(COUNTS)].mean())
    mass = table[:, 0]
    for count, offset in zip(COUNTS, offsets.T, strict=True):
        if count >= 0:
            mass = mass * stats.nbinom.pmf(
                count, size, size / (size + rates * np.exp(offset)[:, None])
            )
        mass = np.einsum("di,dij->dj", mass, table[:, 1:])
    return np.log(mass.sum(axis=1).mean())


@pytest.mark.parametrize(("states", "drift", "step"), [(1, 0, 0), (2, 1, 1), (3, 0, 0)])
def test_the_evidence_is_the_mean_likelihood_under_the_prior(states, drift, step):
    terms = {"shared": "I(week < 4)", "effect_sd": {"I(week < 4)": 0.8}} if step else {}
    emission = sj.NegativeBinomial(
        prior=sj.LogNormalRates(precision=1, median=3),
        drift="car" if drift else None,
        drift_scale=0.3,
        **terms,
    )
    data = diary(COUNTS)
    model = sj.HMM(states, emission, sj.Markov(lasting=9)).bind(data)
    estimate = sample(model, data, Sampling(chains=2, draws=1000, thin=3))
    expected = mean_likelihood_under_the_prior(states, drift, step)
    assert log_evidence(estimate, Prepared(model, data), 0) == pytest.approx(expected, abs=0.2)


def test_gibbs_and_importance_sampling_agree_on_lasting_states():
    data = diary([6, 4, 7, 5, 8, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0])
    model = sj.HMM(2, sj.NegativeBinomial(), sj.Markov(lasting=26)).bind(data)
    gibbs = sample(model, data, Sampling(chains=2, draws=2000, thin=2))
    weighted = importance_posterior(model, data)
    means = [np.tensordot(w, sets["transition"], 1) for sets, w in (gibbs.sets(), weighted.sets())]
    np.testing.assert_allclose(*means, atol=0.02)
    bridged = log_evidence(gibbs, Prepared(model, data), 0)
    assert weighted.extras["log_evidence"] == pytest.approx(bridged, abs=0.2)
    vector, steps = model.pack(gibbs.point), 1e-6 * np.eye(model.size)
    slopes = (model.log_prior(vector + steps) - model.log_prior(vector - steps)) / 2e-6
    np.testing.assert_allclose(model.prior_gradient(vector), slopes, atol=1e-5)
