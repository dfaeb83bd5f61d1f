"""The general samplers against the Gibbs sampler, JAGS and numerical integration."""

import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import sojourn as sj
from sojourn.inference.sample import nuts
from sojourn.inference.sample.importance import importance_posterior
from sojourn.inference.sample.joint import JointPosterior
from tests.catalogue import CASES, simulated
from tests.inference.test_gibbs import PAPER, draws_of, quantile, with_error
from tests.oracles import ORACLES, oracle
from tests.test_contract import differences

pytestmark = pytest.mark.filterwarnings("ignore::sojourn.FitWarning")


@pytest.mark.slow
def test_it_agrees_with_jags_and_the_gibbs_sampler():
    diary = sj.read_diary(ORACLES / "case1.csv")
    model = sj.HMM(2, sj.Poisson(prior=PAPER))
    ours = sj.Fit(nuts.sample(model.bind(diary), diary, nuts.PLAN))
    gibbs = model.sample(diary, chains=4, thin=5)
    for label, jags in oracle("jags")["case1/A"]["parameters"].items():
        for name, level in {"q25": 0.25, "q50": 0.5, "q75": 0.75}.items():
            found, error = with_error(quantile(level), draws_of(ours, label))
            others = (
                (jags[name], jags["mcse_quantiles"][name]),
                with_error(quantile(level), draws_of(gibbs, label)),
            )
            for theirs, their_error in others:
                assert abs(found - theirs) < 4 * np.hypot(error, their_error), label


@pytest.mark.parametrize(
    ("emission", "patients"),
    [
        (sj.NegativeBinomial(drift="ar1", zero_inflated=True), 1),
        (sj.Poisson(drift="car", drift_every=2, prior=sj.GammaRates()), 1),
        (sj.Poisson(drift="car", personal="1", personal_mean="w", personal_states=[0, 1]), 4),
        (sj.Gaussian(personal="1 + x", personal_sd="common", mean_sd=2), 4),
        (sj.Poisson(shared="x", effect_sd={"x": sj.Cauchy(0.3)}), 4),
    ],
)
def test_the_joint_gradient_with_drift_traits_and_stated_priors(emission, patients):
    frame = simulated("several counts", 6, 9).query(f"id <= {patients}")
    data = sj.read(frame, id="id", time="time", outcomes=["y1", "y2"], step=1)
    joint = JointPosterior(sj.HMM(2, emission).bind(data), data)
    vector = np.random.default_rng(0).normal(0, 0.5, joint.size)
    expected = differences(lambda x: joint(x)[0], vector, 1e-5)
    np.testing.assert_allclose(joint(vector)[1], expected, rtol=1e-5, atol=3e-5)


def test_states_of_equal_level_keep_their_labels_in_every_draw_and_chain():
    model = sj.HMM(2, sj.Gaussian(covariance="diagonal"))
    chain = {"transition": [[0.8, 0.2], [0.2, 0.8]], "initial": [0.5, 0.5]}
    data = model.given(mean=[[2, -2], [-2, 2]], covariance=1, **chain).simulate(20, 6)
    first = model.sample(data, chains=2, draws=40, thin=1, warmup=60).estimate.draws["mean"][
        ..., 0, 0
    ]
    assert np.abs(np.abs(first) - 2).max() < 0.7
    assert len(np.unique(np.sign(first))) == 1


def test_an_interrupt_raises_and_returns_no_partial_draws(interruptible):
    case = CASES["gaussian"]
    data = case.read(simulated("gaussian", 20, 6))
    case.model.sample(data, chains=1, draws=5, thin=1, warmup=5)
    threading.Timer(1.0, os.kill, [os.getpid(), signal.SIGINT]).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        case.model.sample(data, chains=1, draws=10**6, thin=1)
    assert time.monotonic() - began < 30  # a million draws would take an hour


def test_the_evidence_equals_numerical_integration():
    counts = np.array([3, 0, 5, 2, 9, 1, 4, 4])
    data = sj.read(pd.DataFrame({"y": counts}), outcomes=["y"])
    model = sj.HMM(1, sj.NegativeBinomial(prior=sj.LogNormalRates(1, median=2))).bind(data)
    log_rate, variation = (
        np.linspace(-3, 5, 400)[:, None, None],
        np.linspace(1e-3, 5, 1000)[:, None],
    )
    size = variation**-2
    joint = stats.nbinom.logpmf(counts, size, size / (size + np.exp(log_rate))).sum(
        axis=2, keepdims=True
    )
    joint += stats.norm.logpdf(log_rate, np.log(2)) + stats.expon.logpdf(variation, scale=0.5)
    exact = special.logsumexp(joint) + np.log(8 / 399 * 5 / 999)
    assert importance_posterior(model, data).extras["log_evidence"] == pytest.approx(
        exact, abs=0.04
    )
