"""Default priors, what the data leave undetermined, and the search among optima."""

from operator import itemgetter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import sojourn as sj
from sojourn.inference.uncertainty.determined import determined
from sojourn.model import priors
from sojourn.model.constraints import Covariance, Simplex
from sojourn.model.families.counts.log_rates import on_log_rates
from tests.catalogue import CASES
from tests.data.files import INPUTS
from tests.test_contract import differences

pytestmark = pytest.mark.filterwarnings("ignore::sojourn.FitWarning")

SCALAR = [
    priors.Normal(1.0, 2.0),
    priors.Normal(0.0, 0.4, True),
    priors.HalfNormal(0.7),
    priors.Exponential(0.5, -0.5),
    priors.Uniform(2.0),
    priors.Dirichlet(Simplex.rows(np.ones(2, bool)), first=4.0),
    priors.Separation(Covariance(1), priors.Normal(-0.7, 1.0), np.array([1e-30])),
    on_log_rates(sj.LogNormalRates(0.5, lower=0.5, upper=8)),
]


@pytest.mark.parametrize("prior", SCALAR)
def test_a_prior_is_a_density_with_its_gradient(prior):
    def density(free):
        return np.exp(prior.log_density(np.array([free])))

    parts = [(-3e3, -30), (-30, np.log(0.5)), (np.log(0.5), np.log(8)), (np.log(8), 30), (30, 300)]
    with np.errstate(all="ignore"):
        total = sum(integrate.quad(lambda x: np.nan_to_num(density(x)), *part)[0] for part in parts)
    assert total == pytest.approx(1, abs=1e-3)
    at = np.array([0.3])
    assert prior.gradient(at) == pytest.approx(differences(prior.log_density, at, 1e-6), abs=1e-6)


def test_the_gamma_prior_on_a_log_rate_matches_draws_from_its_hierarchy():
    rng = np.random.default_rng(0)
    rates = rng.gamma(rng.exponential(size=200_000)) / rng.gamma(0.1, size=200_000)
    prior = on_log_rates(sj.GammaRates())
    mass = integrate.quad(lambda x: np.exp(prior.log_density(np.array([x]))), -1, 2)[0]
    assert mass == pytest.approx(((np.exp(-1) < rates) & (rates < np.exp(2))).mean(), abs=0.004)


@given(st.sampled_from(sorted(CASES)), st.integers(0, 1000))
def test_every_packed_vector_is_a_valid_model_that_packs_to_itself(name, seed):
    model = CASES[name].given.estimate.model
    vectors = np.random.default_rng(seed).normal(0, 1.5, (3, model.size))
    sets = model.unpack(vectors)
    model.validate({key: value[0] for key, value in sets.items()})
    np.testing.assert_allclose(model.pack(sets), vectors, atol=1e-8)


def two_visits(moved, arms):
    """Patients who start in state 1, of whom those marked go on to state 2."""
    states = np.column_stack([np.ones(len(moved)), 1 + np.array(moved)]).ravel()
    frame = pd.DataFrame(
        {"id": np.arange(len(moved)).repeat(2), "arm": np.repeat(arms, 2), "state": states}
    )
    return sj.read(frame, id="id", outcomes=["state"])


ONWARD = sj.HMM(2, sj.Observed(), sj.Markov(progressive=True, by="arm"))


def test_the_estimate_is_the_penalised_maximum_and_the_likelihood_leaves_the_prior_out():
    moved, arms = np.array([1] * 6 + [0] * 34), np.array([0] * 20 + [1] * 20)

    def log_likelihood(vector):
        return stats.bernoulli.logpmf(moved, special.expit(vector[0] + vector[1] * arms)).sum()

    best = optimize.minimize(lambda v: (v[1] * arms.std()) ** 2 / 2 - log_likelihood(v), [0, 0]).x
    fit = ONWARD.fit(two_visits(moved, arms))
    assert fit.estimate.point["by"][0, 1, 0] == pytest.approx(best[1], abs=1e-3)
    assert fit.log_likelihood == pytest.approx(log_likelihood(best), abs=1e-3)
    assert "sd 1" in fit.estimate.model.stated_priors["by"]
    plain = ONWARD.fit(two_visits(moved, arms), priors=False).estimate
    assert plain.point["by"][0, 1, 0] < -8
    assert plain.model.stated_priors == {}


@pytest.mark.parametrize("how", [{"intervals": "information"}, {"bootstrap": 19}])
@pytest.mark.parametrize(
    ("moved", "arms", "decided"),
    [
        ([1] * 6 + [0] * 34, [0] * 20 + [1] * 20, False),  # no treated patient moves
        ([1, 0] * 20, [0] * 39 + [1], False),  # one patient is treated
        ([1, 0] * 20 + [1, 0, 0, 0] * 10, [0] * 40 + [1] * 40, True),
        ([1, 1, 1, 0] * 50 + [1] * 5 + [0] * 195, [0] * 200 + [1] * 200, True),  # a huge effect
    ],
)
def test_an_effect_that_the_prior_decides_is_not_determined(moved, arms, decided, how):
    estimate = ONWARD.fit(two_visits(moved, arms), **how).estimate
    assert determined(estimate, itemgetter("by"))[0, 1, 0] == decided


@pytest.mark.parametrize("moves", [sj.Markov(), sj.SemiMarkov(memory=5), sj.ContinuousTime()])
def test_a_state_that_nothing_follows_has_no_determined_stay(moves):
    states = [1, 1, 2, 1, 2, 2, 3] * 6 + [1, 2, 1, 1, 1, 2, 3] * 6
    data = sj.read(
        pd.DataFrame({"id": np.arange(12).repeat(7), "s": states}), id="id", outcomes=["s"]
    )
    estimate = sj.HMM(3, sj.Observed(), moves).fit(data, intervals="none").estimate
    assert determined(estimate, estimate.model.transition.mean_stay).tolist() == [True, True, False]


@pytest.mark.parametrize(("seed", "order"), [(0, 1), (1, 1), (2, 1), (0, -1), (1, -1)])
def test_any_seed_and_order_of_columns_finds_one_optimum(seed, order):
    frame = sj.example_cohort()
    frame = frame[frame["patient"].isin(frame["patient"].unique()[:80])]
    model, outcomes = sj.HMM(3, sj.Gaussian(by_state="dose")), ["tremor", "slowness", "gait"]

    def best(outcomes, **search):
        data = sj.read(frame, id="patient", time="month", outcomes=outcomes, covariates=["dose"])
        return model.fit(data, tol=1e-7, jobs=1, **search).log_likelihood

    assert best(outcomes[::order], seed=seed) == pytest.approx(
        best(outcomes, seed=3, starts=12), abs=0.05
    )


def test_sparse_ordinal_data_with_many_terms_reach_an_optimum():
    data = sj.read(INPUTS / "ordinal_personal_slow.csv", id="id", time="t", outcomes=["o"])
    scores = sj.Ordinal(personal="1", shared="log1p(dose)*sex")
    fit = sj.HMM(2, scores, sj.Markov(by="dose")).fit(data, starts=2, max_iter=400)
    assert fit.converged
    assert abs(fit.params["shared"]).max() < 10
