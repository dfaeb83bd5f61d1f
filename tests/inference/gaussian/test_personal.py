from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import sojourn as sj
from sojourn.inference import blocks
from sojourn.inference.integrate.gaussian.bounds import RUN
from sojourn.inference.optimise.variational import Variational
from studies.synthetic import simulate
from tests.gaussians import enumerated, exact_scores, example, given_path, simulated, with_values

KINDS = ["full", "diagonal", "tied"]
EVERYTHING = {"by_state": "dose", "personal": "1 + dose", "personal_mean": "age"}
STICKY = {"transition": [[0.9, 0.1], [0.1, 0.9]], "initial": [0.5, 0.5]}


def probabilities(table):
    return table.filter(like="p_").to_numpy()


def offset_model(sd=2.0):
    model = sj.HMM(2, sj.Gaussian(personal="1"))
    return model.given(mean=[0, 2], covariance=[0.3, 0.3], personal_sd=sd, **STICKY)


def on_a_grid(values, sd=2.0):
    """For `offset_model`: offsets, and the joint density of each with the values and last state."""
    offsets = np.linspace(-12, 12, 4801)
    mass = np.outer(stats.norm.pdf(offsets, 0, sd) * 0.005, STICKY["initial"])
    for value in values:
        density = stats.norm.pdf(value, offsets[:, None] + [0, 2], 0.3**0.5)
        mass = mass @ STICKY["transition"] * density
    return offsets, mass


@settings(max_examples=12)
@given(st.sampled_from(KINDS), st.integers(1, 3), st.floats(0, 0.6), st.integers(0, 999))
def test_every_answer_equals_enumeration(kind, outcomes, missing, seed):
    options = sj.Gaussian(covariance=kind, personal_states=[seed % 2, 1], **EVERYTHING)
    truth, record = example(options, 2, outcomes, [5], seed, missing)
    if seed % 3 == 0:
        record = replace(record, known_state=np.array([-1, -1, 1, -1, -1]))
    paths, logs = enumerated(truth, record)
    score, decoded = truth.score(record), truth.decode(record)
    assert score.item() == pytest.approx(
        special.logsumexp(logs), abs=4 * score.attrs["error"] + 1e-4
    )
    smoothed = special.softmax(logs) @ paths
    np.testing.assert_allclose(decoded["p_2"], smoothed, atol=0.06)
    np.testing.assert_array_equal(decoded["state"] - 1, paths[logs.argmax()])
    assert truth.decode(record, "filtered")["p_2"].iloc[-1] == pytest.approx(smoothed[-1], abs=2e-3)
    seen, effects = ~np.isnan(record.values.ravel()), 0.0
    for path, weight in zip(paths, special.softmax(logs), strict=True):
        mean, covariance, cross = given_path(truth, record, path)
        residual = (record.values.ravel() - mean)[seen]
        effects += weight * np.linalg.solve(covariance[np.ix_(seen, seen)], residual) @ cross[seen]
    effects += truth.estimate.point["personal_mean"].ravel() * record.covariates["age"][0]
    np.testing.assert_allclose(truth.personal(record)["estimate"], effects, atol=5e-3)


def test_scores_are_accurate_with_118_effects():
    options = sj.Gaussian(by_state="dose", personal="1 + dose")
    point = dict(example(options, 2, 59, [1])[0].estimate.point)
    # States so alike that many paths count.
    point["covariance"] = point["covariance"][[0, 0]] / 15
    point["mean"], point["by_state"] = point["mean"] / 60, point["by_state"] / 60
    truth = sj.HMM(2, options).given(**point)
    record = simulated(truth, [5], np.random.default_rng(0), missing=0.1)
    logs = enumerated(truth, record)[1]
    assert special.softmax(logs).max() < 0.7
    assert truth.score(record).item() == pytest.approx(special.logsumexp(logs), abs=0.02)


def test_scores_match_numerical_integration_and_their_error_is_honest():
    truth = offset_model()
    data = truth.simulate(40, 20, seed=1)
    states = data.covariates["true_state"].to_numpy().reshape(40, 20)
    assert (np.ptp(states, axis=1) == 0).sum() >= 3
    exact = [np.log(on_a_grid(values)[1].sum()) for values in data.values.reshape(40, 20)]
    scores = truth.score(data)
    np.testing.assert_allclose(scores, exact, atol=0.01)
    assert abs(scores.sum() - sum(exact)) < 4 * scores.attrs["error"] + 1e-3
    np.testing.assert_array_equal(truth.score(data), scores)
    np.testing.assert_allclose(truth.score(data.take([7, 3])), scores.iloc[[7, 3]], atol=1e-9)


def test_a_patient_who_never_changes_state_has_two_modes():
    values = np.random.default_rng(0).normal(1.3, 0.5, 30)
    truth, record = offset_model(), sj.Cohort.of(values)
    offsets, mass = on_a_grid(values)
    mass /= mass.sum()
    assert 0.3 < mass[:, 1].sum() < 0.7
    assert truth.decode(record)["p_2"].iloc[-1] == pytest.approx(mass[:, 1].sum(), abs=0.01)
    interval = np.interp([0.025, 0.975], mass.sum(axis=1).cumsum(), offsets)
    np.testing.assert_allclose(
        truth.personal(record)[["lower", "upper"]].iloc[0], interval, atol=0.01
    )
    coming, forecast = mass @ STICKY["transition"], truth.forecast(record, steps=1).iloc[0]
    for name, level in (("q05", 0.05), ("q25", 0.25), ("q95", 0.95)):
        below = stats.norm.cdf(forecast[name], offsets[:, None] + [0, 2], 0.3**0.5)
        assert (coming * below).sum() == pytest.approx(level, abs=2e-3)


def test_filtering_a_long_series_matches_integration_and_uses_the_past_alone():
    truth = offset_model()
    record = truth.simulate(1, 150, seed=2)
    filtered = truth.decode(record, "filtered")["p_2"]
    for end in (1, 4, 20, 60, 150):
        mass = on_a_grid(record.values[:end, 0])[1].sum(axis=0)
        assert filtered[end - 1] == pytest.approx(mass[1] / mass.sum(), abs=0.01)
    changed = with_values(record, np.where(np.arange(150) < 50, record.values[:, 0], 9.0))
    for kind, same in (("filtered", 50), ("predicted", 51)):
        before, after = (probabilities(truth.decode(each, kind)) for each in (record, changed))
        np.testing.assert_array_equal(before[:same], after[:same])
        assert (before[same] != after[same]).all()


@pytest.mark.parametrize("kind", ["full", "diagonal"])
def test_one_state_is_the_exact_linear_mixed_model(kind):
    options = sj.Gaussian(covariance=kind, shared="dose", personal="1 + dose", effect_sd=1e6)
    _, data = example(options, 1, 2, [6, 1, 4] * 10, seed=3, missing=0.2)
    fit = sj.HMM(1, options).fit(data, tol=1e-12, priors=False)
    assert fit.log_likelihood == pytest.approx(exact_scores(fit, data).sum(), abs=1e-8)
    assert fit.score().sum() == pytest.approx(fit.log_likelihood, abs=1e-8)
    model = fit.estimate.model
    vector = model.pack(fit.estimate.point)
    for step in 1e-3 * np.vstack([np.eye(len(vector)), -np.eye(len(vector))]):
        nearby = sj.HMM(1, options).given(data, **model.unpack(vector + step))
        assert nearby.log_likelihood < fit.log_likelihood


@pytest.mark.parametrize("kind", KINDS)
def test_the_factorised_bound_rises_and_the_structured_one_is_tighter(kind, monkeypatch):
    monkeypatch.setattr("sojourn.inference.optimise.bound_gap.SOME_OVERLAP", 1)
    options = sj.Gaussian(covariance=kind, personal_states=[0, 1], **EVERYTHING)
    truth, data = example(options, 2, 2, [8] * 40, seed=4, missing=0.2)
    model = sj.HMM(2, options).bind(data)
    problem, bounds = Variational(model, data), []
    point = problem.maximise([truth.estimate.point], 0, 0.0)[0].point
    for _ in range(25):
        bound, point = problem.step(point)
        bounds.append(bound)
    assert (np.diff(bounds) > 0).all()
    fit = sj.HMM(2, options).fit(data, start=truth)
    assert RUN not in fit.estimate.point
    assert bounds[-1] - model.penalty(point) < fit.log_likelihood < fit.score().sum()


@pytest.mark.parametrize(("spread", "least"), [(0, 0.995), (1, 0.985), (5, 0.97)])
def test_the_synthetic_study_is_decoded(spread, least):
    data, path = simulate(spread, "none", seed=0)
    fit = sj.HMM(2, sj.Gaussian(personal="1")).fit(data)
    assert (fit.decode()["state"] == path).mean() >= least
    assert fit.params["personal_sd"].item() == pytest.approx(spread / 3**0.5, rel=0.15, abs=0.04)


def test_effects_follow_traits_and_their_intervals_cover():
    rng = np.random.default_rng(0)
    age = rng.normal(60, 10, 300)
    offset = 0.2 * (age - age.mean()) + rng.normal(0, 0.5, 300)
    path = (rng.random((300, 8)) < 0.3).cumsum(axis=1) % 2
    values = rng.normal(4 * path + offset[:, None], 1)
    covariates = pd.DataFrame({"age": age.repeat(8)})
    data = sj.Cohort.of(values.ravel(), [8] * 300, covariates=covariates)
    fit = sj.HMM(2, sj.Gaussian(personal="1", personal_mean="age")).fit(data)
    assert fit.params["personal_mean"].item() == pytest.approx(0.2, abs=0.012)
    assert fit.params["personal_sd"].item() == pytest.approx(0.5, abs=0.08)
    effects = fit.personal()
    assert list(effects) == ["patient", "outcome", "term", "estimate", "lower", "upper"]
    assert 0.9 < ((effects["lower"] < offset) & (offset < effects["upper"])).mean() < 0.99


def test_the_sd_may_be_fixed_or_common():
    _, data = example(sj.Gaussian(personal="1"), 2, 3, [6] * 30)
    fits = [
        sj.HMM(2, sj.Gaussian(personal="1", personal_sd=sd)).fit(data, starts=1)
        for sd in (0.7, "common", "outcome")
    ]
    fixed, common, own = (fit.estimate.point["personal_sd"] for fit in fits)
    np.testing.assert_allclose(fixed, 0.7)
    np.testing.assert_allclose(common, common[0, 0])
    assert own.min() < common[0, 0] < own.max()
    sizes = [fit.estimate.model.free_parameters for fit in fits]
    assert list(np.diff(sizes)) == [1, 2]


def test_no_spread_is_the_plain_model_and_a_blank_tail_changes_nothing():
    given = {"mean": [0, 2], "covariance": [0.3, 0.3]} | STICKY
    plain = sj.HMM(2, sj.Gaussian()).given(**given)
    data = plain.simulate(3, 10)
    np.testing.assert_allclose(offset_model(0).score(data), plain.score(data), atol=1e-6)
    cut = with_values(data, np.where(data.position < 6, data.values[:, 0], np.nan))
    np.testing.assert_allclose(
        offset_model().score(cut), offset_model().score(data.head(6)), atol=1e-4
    )
    with pytest.raises(sj.ModelError, match="no personal effects"):
        plain.personal(data)


def test_blocks_and_workers_change_nothing(monkeypatch):
    options = sj.Gaussian(by_state="dose", personal="1 + dose")
    _, data = example(options, 2, 2, [7] * 20 + [2], seed=5, missing=0.1)
    data.values[-2:] = np.nan
    whole = sj.HMM(2, options).fit(data, starts=2, jobs=1)
    scores = whole.score()
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 150)
    parted = sj.HMM(2, options).fit(data, starts=2, jobs=2)
    assert parted.log_likelihood == pytest.approx(whole.log_likelihood, abs=1e-7)
    np.testing.assert_allclose(parted.score(), scores, atol=1e-6)
