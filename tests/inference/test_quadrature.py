"""Personal effects for counts and ordinal items, against plain numerical integration."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import sojourn as sj

GRID = np.linspace(-8, 8, 3201)
LOG_PRIOR = stats.norm.logpdf(GRID) + np.log(GRID[1] - GRID[0])
STICKY = {"transition": [[0.97, 0.03], [0.03, 0.97]], "initial": [0.5, 0.5]}


def mixed_model(counts, patient, design, vector):
    """The log-likelihood of a Poisson regression with a normal intercept for each patient."""
    log_mean = (design @ vector[:-1])[:, None] + np.exp(vector[-1]) * GRID[::4]
    terms = counts[:, None] * log_mean - np.exp(log_mean) - special.gammaln(counts + 1)[:, None]
    by_patient = pd.DataFrame(terms).groupby(patient).sum()
    return special.logsumexp(by_patient + LOG_PRIOR[::4] + np.log(4), axis=1).sum()


def on_grid(counts, rate, sd, transition, initial):
    """(rows, grid, states): the log joint density of the effect, the state and the rows so far."""
    log_mass = stats.poisson.logpmf(
        np.asarray(counts)[:, None, None], np.exp(sd * GRID)[:, None] * rate
    )
    forward = [LOG_PRIOR[:, None] + np.log(initial) + log_mass[0]]
    for row in log_mass[1:]:
        moved = forward[-1][:, :, None] + np.log(transition)
        forward.append(np.logaddexp.reduce(moved, axis=1) + row)
    return np.array(forward)


def records(*patients):
    return sj.Cohort.of(np.concatenate(patients), [len(each) for each in patients])


@pytest.mark.parametrize(
    ("file", "patient", "time", "outcome", "terms"),
    [
        ("epil_thall_vail.csv", "subject", "period", "y", ["lbase", "trt", "lage", "V4"]),
        ("ms_lesions.csv", "patient", "month", "lesions", []),
    ],
)
def test_one_state_is_the_poisson_mixed_model(shared, file, patient, time, outcome, terms):
    path = shared / "data" / "counts" / file
    data, frame = sj.read(path, id=patient, time=time, outcomes=[outcome]), pd.read_csv(path)
    emission = sj.Poisson(shared=" + ".join(terms), personal="1")
    fit = sj.HMM(1, emission).fit(data, priors=False)

    design = pd.get_dummies(frame.assign(one=1)[["one", *terms]], drop_first=True)
    design = design.rename(columns={"trt_progabide": "trt"})[["one", *terms]].to_numpy(float)
    arguments = frame[outcome].to_numpy(), frame[patient].to_numpy(), design
    best = optimize.minimize(lambda v: -mixed_model(*arguments, v), np.zeros(len(terms) + 2) - 0.5)
    found = [
        np.log(fit.params["rate"]),
        fit.params.get("shared", []),
        np.log(fit.params["personal_sd"]),
    ]
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-4)
    np.testing.assert_allclose(np.concatenate([*map(np.ravel, found)]), best.x, atol=2e-3)

    two = sj.HMM(2, emission).fit(data, starts=2)
    assert two.converged
    assert two.log_likelihood > fit.log_likelihood + 3


@settings(max_examples=25)
@given(
    counts=st.lists(st.integers(0, 40), min_size=1, max_size=12),
    low=st.floats(0.5, 5),
    ratio=st.floats(1.2, 10),
    sd=st.floats(0.05, 2),
)
def test_the_likelihood_equals_a_fine_grid(counts, low, ratio, sd):
    rate = [low, low * ratio]
    forward = on_grid(counts, rate, sd, **STICKY)[-1]
    if forward.max(axis=1)[[0, -1]].max() < forward.max() - 20:  # the grid holds all the mass
        fit = sj.HMM(2, sj.Poisson(personal="1")).given(rate=rate, personal_sd=sd, **STICKY)
        assert fit.score(records(counts)).item() == pytest.approx(
            special.logsumexp(forward), abs=1e-4
        )


def test_a_patient_who_never_changes_is_not_put_in_one_state():
    fit = sj.HMM(2, sj.Poisson(personal="1")).given(rate=[10, 90], personal_sd=1, **STICKY)
    data = records([30] * 40)
    np.testing.assert_allclose(fit.decode(data)["p_1"], 0.5, atol=0.01)
    effect = fit.personal(data).iloc[0]
    assert effect["lower"] < -np.log(3) < np.log(3) < effect["upper"]


def test_effects_and_filtering_equal_a_fine_grid():
    counts = np.random.default_rng(0).poisson(np.repeat([6, 6, 2, 18, 6, 18], 12))
    counts[30] = 90
    fit = sj.HMM(2, sj.Poisson(personal="1")).given(rate=[2, 6], personal_sd=0.8, **STICKY)
    data = records(counts, counts[:5])
    forward = special.softmax(on_grid(counts, [2, 6], 0.8, **STICKY), axis=(1, 2))
    filtered = forward.sum(axis=1)
    predicted = np.vstack([STICKY["initial"], filtered[:-1] @ STICKY["transition"]])
    for kind, expected in (("filtered", filtered), ("predicted", predicted)):
        found = fit.decode(data, kind=kind)[["p_1", "p_2"]]
        np.testing.assert_allclose(found, np.vstack([expected, expected[:5]]), atol=1e-3)
    posterior, effect = forward[-1].sum(axis=1), fit.personal(data).iloc[0]
    bounds = np.interp([0.025, 0.975], np.cumsum(posterior) - posterior / 2, 0.8 * GRID)
    assert effect["estimate"] == pytest.approx(0.8 * GRID @ posterior, abs=1e-5)
    np.testing.assert_allclose(effect[["lower", "upper"]].astype(float), bounds, atol=2e-3)


@pytest.mark.parametrize("items", [3, 12])
def test_with_one_state_many_items_are_each_their_own_integral(items):
    truth = {"location": np.zeros(items), "cuts": [[-1.0, 0.0, 1.5]] * items}
    model = sj.HMM(1, sj.Ordinal(personal="1"))
    fit = model.given(personal_sd=np.ones(items), **truth)
    data = fit.simulate(10, 8, seed=1)
    chance = np.diff(special.expit(np.array([-np.inf, -1, 0, 1.5, np.inf])[:, None] - GRID), axis=0)
    terms = np.log(chance)[data.values.astype(int)].reshape(10, 8, items, -1).sum(axis=1)
    exact, score = special.logsumexp(terms + LOG_PRIOR, axis=2).sum(), fit.score(data)
    assert (score.attrs["error"] > 0) == (items > 3)
    assert score.attrs["error"] < 0.1
    assert score.sum() == pytest.approx(exact, abs=0.005 + 3 * score.attrs["error"])


def test_sampled_effects_weigh_the_states_as_enumeration_does():
    cuts, location = np.array([-np.inf, -1, 1, np.inf]), np.array([-0.7, 0.7])
    truth = {"location": np.tile(location, (6, 1)).T, "cuts": [cuts[1:3]] * 6}
    fit = sj.HMM(2, sj.Ordinal(personal="1")).given(personal_sd=np.ones(6), **truth, **STICKY)
    data, paths = fit.simulate(12, 5, seed=3), np.array(list(product(range(2), repeat=5)))
    chance = np.diff(special.expit(cuts[:, None, None] - location[:, None] - GRID[::40]), axis=0)
    # On a known path each item is its own integral.
    answers = data.values.astype(int).reshape(12, 1, 5, 6)
    integrals = chance[answers, paths[..., None]].prod(axis=2) @ (40 * np.exp(LOG_PRIOR[::40]))
    moves = np.array(STICKY["transition"])[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    joint = 0.5 * moves * integrals.prod(axis=2)
    score = fit.score(data)
    assert np.linalg.norm(score - np.log(joint.sum(axis=1))) < 2 * score.attrs["error"] < 0.6
    expected = joint @ paths / joint.sum(axis=1, keepdims=True)
    assert np.abs(fit.decode(data)["p_2"] - expected.ravel()).mean() < 0.02


def test_many_items_are_fitted_by_sampling():
    model = sj.HMM(2, sj.Ordinal(personal="1"))
    truth = {"location": [[-1.5] * 4, [1.5] * 4], "cuts": [[-1.0, 1.0]] * 4}
    chain = {"transition": [[0.7, 0.3], [0.3, 0.7]], "initial": [0.5, 0.5]}
    data = model.given(personal_sd=np.ones(4), **truth, **chain).simulate(30, 10, seed=2)
    fit = model.fit(data, starts=1, tol=1e-4)
    assert fit.converged
    assert fit.params["personal_sd"].mean() == pytest.approx(1, abs=0.25)
    assert fit.params["location"][1].mean() == pytest.approx(1.5, abs=0.25)


def test_no_spread_between_patients_is_the_plain_model():
    plain = sj.HMM(2, sj.NegativeBinomial()).given(rate=[2, 9], size=4, **STICKY)
    model = sj.HMM(2, sj.NegativeBinomial(personal="1"))
    data = plain.simulate(5, 20)
    same = model.given(rate=[2, 9], size=4, personal_sd=0, **STICKY)
    np.testing.assert_allclose(same.score(data), plain.score(data), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"personal": "1", "personal_states": [1]}, "each of the 2 states"),
        ({"personal": "1", "personal_states": [0, 2]}, "0 or 1"),
        ({"personal_states": [0, 1]}, 'Add personal="1"'),
        ({"personal": "1"}, "one patient"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, message):
    with pytest.raises(sj.DataError, match=message):
        sj.HMM(2, sj.Poisson(**options)).fit(records([1, 2, 3, 4, 5]))


def test_standard_errors_are_those_of_the_mixed_model():
    frame = pd.DataFrame({"id": np.arange(160) // 4, "y": 0, "x": np.arange(160) // 80})
    model = sj.HMM(1, sj.Poisson(shared="x", personal="1"))
    like = sj.read(frame, id="id", outcomes=["y"])
    data = model.given(rate=5, shared=-0.5, personal_sd=0.7).simulate(like=like)
    fit = model.fit(data, intervals="information")
    point = {name: value.item() for name, value in fit.params.items()}
    centre = np.array([np.log(point["rate"]), point["shared"], np.log(point["personal_sd"])])
    arguments = data.values[:, 0], data.patient, np.column_stack([np.ones(160), frame["x"]])

    def bend(one, other):
        corners = [(a * b, centre + a * one + b * other) for a in (1, -1) for b in (1, -1)]
        return -sum(sign * mixed_model(*arguments, at) for sign, at in corners) / 4e-4

    information = [[bend(one, other) for one in np.eye(3) / 100] for other in np.eye(3) / 100]
    row = fit.summary().set_index("parameter").loc["shared[x]"]
    error = np.linalg.inv(information)[1, 1] ** 0.5
    assert row["upper"] - row["lower"] == pytest.approx(2 * 1.96 * error, rel=0.01)
