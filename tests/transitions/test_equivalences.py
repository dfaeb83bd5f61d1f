"""Different descriptions of one model give one answer."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import sojourn as sj
from sojourn.model.prepared import Prepared

pytestmark = pytest.mark.filterwarnings("ignore::sojourn.FitWarning")

INTENSITY = np.array([[-0.3, 0.2, 0.1], [0.05, -0.15, 0.1], [0.2, 0.1, -0.3]])
MATRIX = linalg.expm(INTENSITY)
COMMON = {"rate": [1.0, 6.0, 15.0], "initial": [0.5, 0.3, 0.2]}
BY = np.array([[0, 0.5, -0.4], [0.3, 0, 0.2], [-0.6, 0.1, 0]])


def given(transitions, **params):
    return sj.HMM(3, sj.Poisson(), transitions).given(**COMMON, **params)


@pytest.fixture(scope="module")
def data():
    drawn = given(sj.Markov(), transition=MATRIX).simulate(30, 12, seed=1)
    rng = np.random.default_rng(1)
    values = np.where(rng.random(drawn.values.shape) < 0.1, np.nan, drawn.values)
    return replace(drawn, values=values, covariates=pd.DataFrame({"x": rng.integers(0, 3, 360)}))


def assert_same(first, second, data, stays=True):
    assert first.score(data).to_numpy() == pytest.approx(second.score(data).to_numpy(), rel=1e-11)
    for ask in [
        lambda fit: fit.decode(data, kind="filtered"),
        lambda fit: fit.forecast(data, steps=2),
        lambda fit: fit.occupancy([0, 1, 7]),
    ] + stays * [
        lambda fit: fit.sojourn(60),
        lambda fit: fit.durations(),
        lambda fit: fit.remaining(data, 3),
        lambda fit: fit.time_to(3),
        lambda fit: fit.reached(3, [4]),
    ]:
        pd.testing.assert_frame_equal(ask(first), ask(second), rtol=1e-9)


@pytest.mark.parametrize("by", [None, "x"])
def test_geometric_stays_are_markov(data, by):
    params = {"transition": MATRIX} | ({"by": BY} if by else {})
    geometric = given(sj.SemiMarkov(by=by), stay_size=[1, 1, 1], **params)
    assert_same(geometric, given(sj.Markov(by=by), **params), data)


@pytest.mark.parametrize("step", [1, 2.5])
def test_continuous_time_on_a_grid_is_its_matrix_exponential(data, step):
    data = replace(data, times=data.times * step, clock=replace(data.clock, step=step))
    continuous = sj.HMM(3, sj.Poisson(), sj.ContinuousTime()).given(
        data, intensity=INTENSITY, **COMMON
    )
    discrete = given(sj.Markov(), transition=linalg.expm(step * INTENSITY))
    assert_same(continuous, discrete, data, stays=False)


def test_blank_rows_change_nothing_in_continuous_time(data):
    frame = data.to_frame().dropna().drop(columns="x")
    first = frame.groupby("patient")["time"].transform("min") == 1
    frame = frame[first].assign(time=lambda rows: rows["time"] ** 1.1)
    padded = pd.concat([frame, frame.assign(time=frame["time"] + 0.123)[::2]])
    padded.iloc[len(frame) :, 2:] = np.nan
    fit = given(sj.ContinuousTime(), intensity=INTENSITY)
    plain, blank = (
        fit.score(sj.read(rows, id="patient", time="time", outcomes=data.outcomes)).to_numpy()
        for rows in (frame, padded)
    )
    assert blank == pytest.approx(plain)


@pytest.mark.parametrize("kind", [sj.Markov, sj.ContinuousTime, sj.SemiMarkov])
def test_an_empty_by_is_plain_transitions(data, kind):
    plain, empty = (
        sj.HMM(2, sj.Poisson(), kind(by=by)).fit(data, starts=1, max_iter=8) for by in (None, "")
    )
    pd.testing.assert_frame_equal(plain.summary(), empty.summary(), check_exact=True)


def test_effects_of_zero_are_plain_transitions(data):
    null = given(sj.Markov(by="x"), transition=MATRIX, by=0 * BY)
    assert_same(null, given(sj.Markov(), transition=MATRIX), data)


@pytest.mark.parametrize("kind", [sj.Markov, sj.ContinuousTime])
def test_a_covariate_on_another_scale_gives_the_same_fit(data, kind):
    model = sj.HMM(2, sj.Poisson(), kind(by="x"))
    shifted = replace(data, covariates=data.covariates * 1e4 + 2e6)
    first, second = (model.fit(each, starts=1, intervals="information") for each in (data, shifted))
    assert first.params["by"].values == pytest.approx(1e4 * second.params["by"].values, rel=1e-4)
    limits = ["estimate", "lower", "upper"]
    pd.testing.assert_frame_equal(first.durations()[limits], second.durations()[limits], rtol=1e-4)


def test_semi_markov_stays_are_negative_binomial():
    size = np.array([0.4, 3.0, 25.0])
    fit = given(sj.SemiMarkov(memory=300), transition=MATRIX, stay_size=size)
    mean = 1 / (1 - np.diag(MATRIX))
    expected = stats.nbinom.sf(np.arange(30)[:, None], size, size / (size + mean - 1))
    assert fit.sojourn(30)["mean"].to_numpy() == pytest.approx(expected.T.ravel(), rel=1e-9, abs=0)
    assert fit.durations()["estimate"].to_numpy() == pytest.approx(mean)


@pytest.mark.parametrize(
    "transitions",
    [
        sj.Markov(by="x", equal={"x": "1-2, 2-3"}),
        sj.SemiMarkov(by="x", progressive=True, memory=6),
        sj.SemiMarkov(memory=20),
        sj.ContinuousTime(by="C(x)", only={"x": "1-2, 3-1"}),
    ],
)
def test_gradients_are_those_of_the_likelihood(data, transitions):
    model, rng = sj.HMM(3, sj.Poisson(), transitions).bind(data), np.random.default_rng(0)
    chain, prepared = model.transition, Prepared(model, data)
    vector = chain.pack(chain.start(data, rng, 0))
    vector += rng.normal(0, 0.5, len(vector))

    def at(packed):
        return {"rate": np.array(COMMON["rate"])} | chain.unpack(packed)

    assert chain.pack(at(vector)) == pytest.approx(vector)
    expected = [
        (prepared.log_likelihood(at(vector + nudge)) - prepared.log_likelihood(at(vector - nudge)))
        for nudge in 1e-5 * np.eye(len(vector))
    ]
    statistics = prepared.statistics(at(vector), prepared.expect(at(vector)))
    found = chain.score(at(vector), statistics[chain])
    assert found == pytest.approx(np.sum(expected, axis=1) / 2e-5, abs=1e-5)
