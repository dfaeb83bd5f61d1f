import numpy as np
import pytest
from scipy import optimize, special

import sojourn as sj
from sojourn.inference.fit import optimise
from sojourn.inference.optimise import bound_gap
from sojourn.inference.optimise.search import Search

MODEL = sj.HMM(2, sj.Gaussian(personal="1", shrinkage=0))
CHAIN = {"transition": [[0.85, 0.15], [0.15, 0.85]], "initial": [0.5, 0.5]}
GRID = np.linspace(-5, 5, 61)


def cohort(gap, patients=200):
    truth = MODEL.given(mean=[0, gap], covariance=[1, 1], personal_sd=0.7, **CHAIN)
    return truth.simulate(patients, 8, seed=1)


def fitted(data, **search):
    return optimise(MODEL.bind(data), data, Search(starts=2, **search))


def integrated(vector, values):
    """The log-likelihood, by a forward pass at each point of a grid over the offset."""
    mean, noise, sd = vector[:2], np.exp(vector[2:4]), np.exp(vector[4])
    first, low, high = special.expit(vector[5:])
    belief, moves = np.array([first, 1 - first]), np.array([[low, 1 - low], [1 - high, high]])
    for visit in values.reshape(-1, 8).T:
        z = (visit[:, None, None] - sd * GRID[:, None] - mean) / noise
        belief = (belief * np.exp(-0.5 * z**2) / (noise * np.sqrt(2 * np.pi))) @ moves
    return np.log(belief.sum(axis=2) @ special.softmax(-0.5 * GRID**2)).sum()


@pytest.fixture(scope="module")
def overlapping():
    data = cohort(1.6)
    return data, fitted(data)


def test_overlapping_states_end_at_the_peak_of_the_integrated_likelihood(overlapping):
    data, estimate = overlapping
    truth = np.array([0, 1.6, 0, 0, np.log(0.7), *special.logit([0.5, 0.85, 0.85])])
    peak = optimize.minimize(lambda x: -integrated(x, data.values), truth, method="L-BFGS-B")
    sd, stay = estimate.point["personal_sd"].item(), np.diag(estimate.point["transition"])
    assert estimate.log_likelihood == pytest.approx(-peak.fun, abs=0.3)
    assert sd == pytest.approx(np.exp(peak.x[4]), abs=0.03)
    assert stay == pytest.approx(special.expit(peak.x[6:]), abs=0.02)
    assert sd == pytest.approx(0.7, abs=0.1)
    assert stay == pytest.approx(0.85, abs=0.05)
    assert estimate.converged
    assert not estimate.notes


def test_a_refit_on_partitions_with_a_sampled_trial_stays_there(overlapping, tmp_path, monkeypatch):
    data, estimate = overlapping
    frame = data.to_frame().drop(columns="true_state")
    for name, part in (("a", frame[:800]), ("b", frame[800:])):
        part.to_parquet(tmp_path / f"{name}.parquet")
    parts = sj.read_partitions(tmp_path, id=frame.columns[0], time=frame.columns[1])
    monkeypatch.setattr(bound_gap, "ROWS", 1400)
    refit = optimise(estimate.model, parts, Search(start=estimate.point))
    assert refit.point["personal_sd"] == pytest.approx(estimate.point["personal_sd"], abs=0.03)


@pytest.mark.parametrize(("gap", "search"), [(6, {}), (1.6, {"tol": 0, "max_iter": 20})])
def test_clear_states_and_fixed_iterations_cost_nothing_more(gap, search, monkeypatch):
    monkeypatch.setattr(bound_gap, "QuasiNewton", lambda *_: pytest.fail("It was tried."))
    fitted(cohort(gap, 50), **search)


def test_overlapping_states_are_found_beneath_many_effects():
    """The bound alone merges the two states, and calls their stays endless."""
    model, outcomes = sj.HMM(2, sj.Gaussian(covariance="diagonal", personal="1")), np.ones(28)
    chain = {"transition": [[0.9, 0.1], [0.1, 0.9]], "initial": [0.5, 0.5]}
    truth = model.given(
        mean=np.outer([0, 0.3], outcomes), covariance=1, personal_sd=0.6 * outcomes, **chain
    )
    fit = model.fit(truth.simulate(150, 6, seed=1), starts=2)
    assert np.diff(fit.params["mean"].mean("outcome")) == pytest.approx(0.3, abs=0.08)
    assert np.diag(fit.params["transition"]) == pytest.approx(0.9, abs=0.06)
