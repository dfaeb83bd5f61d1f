from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from studies import calibration
from tests.oracles import ORACLES, oracle

PAPER = sj.LogNormalRates(0.1, np.exp(-5), np.exp(5))
LEVELS = {"q25": 0.25, "q50": 0.5, "q75": 0.75}
pytestmark = pytest.mark.filterwarnings("ignore::sojourn.errors.FitWarning")


def sampled(series, emission, thin=10):
    diary = sj.read_diary(ORACLES / f"{series}.csv")
    return sj.HMM(3 if series == "case2" else 2, emission).sample(diary, chains=4, thin=thin)


def draws_of(fit, label):
    """(chain, draw) values for a name as the oracles write it."""
    name, _, index = label.rstrip("]").partition("[")
    ours = {"P": "transition", "init": "initial", "log_rate": "rate", "b": "trend"}
    ours |= {"rho": "drift_rho", "sigma": "drift_sd"}
    values = fit.estimate.draws[ours.get(name, name)]
    values = values[(..., *(int(place) - 1 for place in index.split(",") if place))]
    return np.log(values) if name == "log_rate" else values


def with_error(statistic, values):
    """A statistic of all the draws, and its Monte Carlo error by batch means."""
    batches = statistic(values.reshape(40, -1), axis=1)
    return statistic(values, axis=None), batches.std(ddof=1) / np.sqrt(40)


def quantile(level):
    return lambda values, axis: np.quantile(values, level, axis=axis)


@pytest.mark.parametrize(
    "key", ["case1/A", "case2/A", "case3/A", "case1_gaps/A", "case1/C", "case3/C", "case1/D"]
)
def test_posterior_matches_jags(key):
    series, model = key.split("/")
    drift = {"A": None, "C": "quadratic", "D": "ar1"}[model]
    fit = sampled(series, sj.Poisson(prior=PAPER, drift=drift), thin=5 if drift else 10)
    expected = oracle("jags")[key]
    for label, summary in expected["parameters"].items():
        checks = [
            (quantile(p), summary[q], summary["mcse_quantiles"][q]) for q, p in LEVELS.items()
        ]
        if not label.startswith("rate"):  # an empty state gives a rate a heavy tail
            checks.append((np.mean, summary["mean"], summary["mcse"]))
        for statistic, theirs, their_error in checks:
            ours, error = with_error(statistic, draws_of(fit, label))
            assert abs(ours - theirs) < 4.5 * np.hypot(error, their_error), label
    probability = fit.decode().filter(like="p_")
    np.testing.assert_allclose(probability, expected["state_probability"], atol=0.035)
    if model == "D":
        offset = fit.estimate.draws["drift"].mean(axis=(0, 1))
        np.testing.assert_allclose(offset, expected["offset"]["mean"], atol=0.025)


@pytest.mark.parametrize("series", ["case1", "case1_gaps", "case3"])
def test_two_state_posteriors_match_numerical_integration(series):
    fit = sampled(series, sj.Poisson(prior=PAPER))
    for label, exact in oracle("quadrature")[f"{series}/A"]["parameters"].items():
        ours, error = with_error(np.mean, draws_of(fit, label))
        assert abs(ours - exact["mean"]) < 4 * error, label
    fit, expected = sampled(series, sj.Poisson(prior=sj.GammaRates())), oracle("gamma")
    for label in ("rate[1]", "rate[2]", "P[1,1]", "P[2,2]"):
        for name, level in LEVELS.items():
            ours, error = with_error(quantile(level), draws_of(fit, label))
            assert abs(ours - expected[series][label][name]) < 4.5 * error, label


@pytest.mark.parametrize("name", ["log-normal", "Poisson-gamma", "negative binomial CAR"])
def test_ranks_are_uniform(name):
    p_values = calibration.uniformity(calibration.ranks(calibration.MODELS[name], 80, thin=10))
    assert p_values.min() * len(p_values) > 0.005


def test_the_rank_test_catches_a_wrong_prior():
    wrong = replace(calibration.MODELS["log-normal"], prior=sj.LogNormalRates(30, median=3))
    assert calibration.uniformity(calibration.ranks(wrong, 80, thin=5)).min() < 1e-4


def test_an_empty_state_does_not_reach_the_forecast():
    diary = sj.read(pd.DataFrame({"y": np.random.default_rng(0).poisson(4, 53)}))
    model = sj.HMM(3, sj.Poisson(prior=sj.GammaRates()))
    fits = [model.sample(diary, seed=seed, draws=1000, thin=5) for seed in range(3)]
    assert max(float(fit.draws["rate"].max()) for fit in fits) > 1e6
    means = [fit.forecast()["mean"].iloc[-1] for fit in fits]
    np.testing.assert_allclose(means, diary.values.mean(), rtol=0.08)


@pytest.mark.parametrize("drift", [None, "car"])
def test_the_default_prior_follows_the_scale_of_the_counts(drift):
    counts = np.random.default_rng(0).poisson(np.repeat([300, 900, 300, 900], 13))
    fit = sj.HMM(1 if drift else 2, sj.Poisson(drift=drift)).sample(
        sj.read(pd.DataFrame({"y": counts})), draws=500, thin=4
    )
    rate = fit.params["rate"].values
    if drift:
        assert (abs(rate * np.exp(fit.params["drift"].values) - counts) < 2 * counts**0.5).all()
    else:
        np.testing.assert_allclose(rate, [300, 900], rtol=0.03)


def test_the_default_prior_reaches_down_to_a_remission():
    """Under Jeffreys' prior, no events in 26 weeks give a rate of 0.009 (0 to 0.097)."""
    data = sj.read_diary(pd.DataFrame({"week": range(1, 53), "seizures": [20] * 26 + [0] * 26}))
    fit = sj.HMM(2, sj.Poisson()).sample(data, draws=500, thin=2)
    assert fit.params["rate"][0] < 0.04
    assert fit.draws["rate"].sel(state=1).quantile(0.025) < 0.005


def test_a_run_of_zeros_does_not_cross_patients():
    table = pd.DataFrame(
        {"who": np.repeat([1, 2], 8), "week": [*range(8)] * 2, "n": [8] * 4 + [0] * 8 + [8] * 4}
    )
    data = sj.read(table, id="who", time="week", outcomes=["n"])
    # Two sd below the overall rate of 4 is half an event in four weeks, not in eight.
    sd = sj.HMM(2, sj.Poisson()).bind(data).emission.prior.precision ** -0.5
    assert 4 * np.exp(-2 * sd) == pytest.approx(0.5 / 4)


def test_a_forecast_after_no_events_is_not_capped_below_the_posterior():
    data = sj.read_diary(pd.DataFrame({"week": range(1, 7), "seizures": 0}))
    fit = sj.HMM(1, sj.Poisson()).sample(data, draws=1000, thin=2)
    expected = float(fit.draws["rate"].mean())
    assert fit.forecast(steps=1)["mean"][0] == pytest.approx(expected, rel=0.1)


def test_forbidden_moves_and_known_states_hold_in_every_draw():
    frame = pd.DataFrame({"y": [9, 8, 11, 9, 1, 2, 0, 1], "stage": [1] + [None] * 6 + [2]})
    data = sj.read(frame, outcomes=["y"], known_state="stage")
    fit = sj.HMM(2, sj.Poisson(), sj.Markov(progressive=True)).sample(data, draws=500, thin=2)
    assert not fit.draws["transition"][..., 1, 0].any()
    assert fit.decode()["state"].tolist() == [1] * 4 + [2] * 4


def test_chains_do_not_depend_on_the_number_of_cores():
    diary = sj.read(pd.DataFrame({"y": [0, 1, 7, 9, 2, 0, 8]}))
    one, two = (sj.HMM(2, sj.Poisson()).sample(diary, draws=50, thin=1, jobs=n) for n in (1, 2))
    assert one.draws["rate"].equals(two.draws["rate"])
    assert not one.converged
    assert "not converged" in one.notes[0]
