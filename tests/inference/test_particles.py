from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import sojourn as sj
from sojourn.inference.integrate.particles import update
from sojourn.model.prepared import Prepared
from tests.diaries import diary, draw

CHAIN = {"transition": [[0.8, 0.2], [0.3, 0.7]], "initial": [0.4, 0.6]}


@given(st.lists(st.sampled_from([0, 1, 3, 20, 5000, np.nan]), min_size=2, max_size=12), st.data())
def test_one_set_of_parameters_gives_the_forward_pass(counts, data):
    fitted, place = data.draw(st.integers(0, len(counts) - 1)), np.arange(len(counts))
    terms = pd.DataFrame({"a": np.sin(place), "b": place % 2.0})
    cohort = diary(counts, covariates=terms, exposure=1.0 + place % 3)
    emission = sj.NegativeBinomial(shared="a", by_state="b", zero_inflated=True)
    values = {"rate": [1, 6], "shared": [0.3], "by_state": [0.2, -0.4], "size": 5, "zero": 0.1}
    estimate = sj.HMM(2, emission).given(**values, **CHAIN).estimate
    exact = Prepared(estimate.model, cohort).filter(estimate.point).log_predictive
    assert update(estimate, cohort, fitted, 0).log_score == pytest.approx(exact[fitted:], abs=1e-8)


def test_reweighing_gives_the_conjugate_posterior_predictive():
    estimate = sj.HMM(1, sj.Poisson()).given(rate=[1.0]).estimate
    rates = stats.gamma.ppf((np.arange(400) + 0.5) / 400, 6, scale=1 / 2)
    draws = {name: np.ones((1, 400, *value.shape)) for name, value in estimate.point.items()}
    estimate = replace(estimate, draws=draws | {"rate": rates[None, :, None]})
    counts = np.array([4, 6, 2, 5, 3, 4.0])
    shape, rate = 6 + np.cumsum(counts) - counts, 2 + np.arange(6)
    followed = update(estimate, diary(counts), 0, 0)
    exact = stats.nbinom.logpmf(counts, shape, rate / (rate + 1))
    assert followed.log_score == pytest.approx(exact, abs=0.005)
    assert followed.predicted.moments()[0] == pytest.approx(shape / rate, rel=0.02)


@pytest.mark.parametrize(("kind", "rho"), [("car", 1.0), ("ar1", 0.9)])
def test_drift_is_followed_as_a_filter_on_a_grid_follows_it(kind, rho):
    counts = draw(4 * np.exp(np.linspace(0, 1.2, 44)))
    values = {"rate": [4.0], "drift_sd": 0.15, "drift": np.zeros(4)}
    values |= {"drift_rho": rho} if kind == "ar1" else {}
    fit = sj.HMM(1, sj.Poisson(drift=kind)).given(diary(counts[:4]), **values)
    grid = np.linspace(-3, 3, 301)
    moves = special.softmax(stats.norm.logpdf(grid, rho * grid[:, None], 0.15), axis=1)
    belief, exact = np.eye(301)[150], []
    for count in counts[4:]:
        belief = belief @ moves * stats.poisson.pmf(count, 4 * np.exp(grid))
        exact.append(np.log(belief.sum()))
        belief /= belief.sum()
    assert np.abs(update(fit.estimate, diary(counts), 4, 0).log_score - exact).mean() < 0.04
