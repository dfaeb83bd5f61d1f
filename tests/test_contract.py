"""What every emission and every transition must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.inference.objective import Objective
from sojourn.inference.sample.joint import JointPosterior
from sojourn.model.chains.base import TransitionOptions
from sojourn.model.families.base import EmissionOptions
from tests import reference
from tests.catalogue import CASES, simulated

every_case = pytest.mark.parametrize("name", CASES)

# About four standard errors at the simulated size: absolute, and as a share of the true value.
TOLERANCE = {
    "transition": (0.06, 0),
    "initial": (0.12, 0),
    "share": (0.12, 0),
    "probability": (0.06, 0),
    "misclassification": (0.05, 0),
    "zero": (0.04, 0),
    "rate": (0.05, 0.12),
    "intensity": (0.02, 0.22),
    "personal_sd": (0.02, 0.25),
    "move_sd": (0.02, 0.35),
    "size": (0, 0.3),
    "df": (0, 0.25),
    "scale": (0, 0.12),
    "stay_size": (0, 0.45),
}


def cohort(name, patients=300, longest=14):
    return CASES[name].read(simulated(name, patients, longest))


def missed(fit, truth):
    """The parameters that are not within sampling error of the truth."""
    found = {name: np.ravel(fit.params[name]) for name in truth}
    return {
        name: found[name]
        for name, value in truth.items()
        if not np.allclose(found[name], np.ravel(value), *TOLERANCE.get(name, (0.25, 0.05))[::-1])
    }


@cache
def poor_start(name):
    """The truth, moved in every free parameter until each named one is missed."""
    case, rng = CASES[name], np.random.default_rng(0)
    given = case.model.given(cohort(name), **case.truth)
    model = given.estimate.model
    vector = model.pack(given.estimate.point)
    for _ in range(200):
        point = model.unpack(vector + rng.choice([-1, 1], len(vector)) * rng.uniform(0.5, 0.8))
        start = sj.Fit(replace(given.estimate, point=point))
        if missed(start, case.truth).keys() == case.truth.keys():
            return start
    raise AssertionError("No start fails the check in every parameter.")


@cache
def fitted(name):
    data = cohort(name, 150 if name == "personal slopes" else 300)  # the dearest by far
    return CASES[name].model.fit(data, start=poor_start(name), tol=1e-5, intervals="none")


def test_the_catalogue_has_every_public_emission_and_transition():
    public = [getattr(sj, name) for name in dir(sj)]
    pieces = {
        each
        for each in public
        if isinstance(each, type) and issubclass(each, EmissionOptions | TransitionOptions)
    }
    models = [case.model for case in CASES.values()]
    assert len(pieces) >= 9
    # A course's filter is approximate, so `test_course` measures it against enumeration instead.
    assert pieces - {sj.Course} <= {
        type(piece) for m in models for piece in (m.emission, m.transitions)
    }


@every_case
def test_likelihood_and_state_probabilities_equal_enumeration(name):
    case, frame = CASES[name], simulated(name, 6, 5)
    data, states = case.read(frame), range(case.model.states)
    scores, smoothed, best = [], [], []
    for _, own in frame.groupby("id", sort=False):
        paths, joint = reference.joint(case, own)
        scores.append(np.log(joint.sum()))
        smoothed.append(np.column_stack([joint @ (paths == k) for k in states]) / joint.sum())
        best.append(paths[joint.argmax()] + 1)
    score, decoded = case.given.score(data), case.given.decode(data)
    sampled = score.attrs["error"] > 0
    tolerance = 0.02 if sampled else 1e-4 if case.personal else 1e-9
    np.testing.assert_allclose(score, scores, rtol=0, atol=tolerance)
    np.testing.assert_allclose(decoded.filter(like="p_"), np.vstack(smoothed), atol=tolerance)
    # The others' best paths include effects, ages or subtypes.
    if not case.personal and case.given.estimate.model.transition.owners is None:
        assert decoded["state"].tolist() == np.concatenate(best).tolist()


@every_case
def test_the_objective_never_falls(name):
    """Under the M-step as it is proposed: the optimiser would halve a bad one out of sight."""
    start = poor_start(name).estimate
    objective = Objective(start.model, start.model.conform(cohort(name, 40, 8)))
    point, values = start.point, []
    for _ in range(6):
        value, point = objective.step(point)
        values.append(value)
    assert (np.diff(values) >= -objective.integrator.resolution - 1e-8).all()
    assert values[-1] > values[0] + 1


@every_case
def test_the_m_step_stays_where_the_gradient_is_0(name):
    estimate = fitted(name).estimate
    model, objective = estimate.model, Objective(estimate.model, fitted(name).data)
    at = objective.evaluate(estimate.point)
    step = model.pack(objective.proposal(at)) - model.pack(estimate.point)
    if estimate.method != "variational":  # which maximises a bound instead
        assert np.abs(objective.gradient(at)).max() < 0.002 * estimate.observations
    assert np.abs(step).max() < 0.03


@every_case
def test_known_parameters_are_recovered_from_a_start_that_fails(name):
    assert missed(poor_start(name), CASES[name].truth)
    assert missed(fitted(name), CASES[name].truth) == {}
    assert fitted(name).converged


def differences(function, vector, step):
    moved = step * np.eye(len(vector))
    return np.array([function(vector + row) - function(vector - row) for row in moved]) / (2 * step)


@every_case
def test_the_marginal_gradient_equals_finite_differences(name):
    model, point = poor_start(name).estimate.model, poor_start(name).estimate.point
    objective, vector = Objective(model, model.conform(cohort(name, 6, 5))), model.pack(point)
    for own, value in model.unpack(vector).items():
        np.testing.assert_allclose(value, point[own], atol=1e-10)
    step = 1e-3 if CASES[name].personal else 1e-5
    expected = differences(lambda x: objective.evaluate(model.unpack(x)).value, vector, step)
    sampled = name == "personal gaussian"  # its gradient rests on 32 draws for each patient
    found = objective.gradient(objective.evaluate(point))
    np.testing.assert_allclose(found, expected, rtol=step, atol=0.5 if sampled else 3 * step)


@every_case
def test_the_joint_gradient_equals_finite_differences(name):
    model, point = poor_start(name).estimate.model, poor_start(name).estimate.point
    joint = JointPosterior(model, model.conform(cohort(name, 6, 5)))
    scores = np.random.default_rng(0).standard_normal(joint.size - model.size)
    vector = np.append(model.pack(point), scores)
    expected = differences(lambda x: joint(x)[0], vector, 1e-5)
    np.testing.assert_allclose(joint(vector)[1], expected, rtol=1e-5, atol=3e-5)


@every_case
def test_save_then_load_is_identical(name, tmp_path):
    fit, data = fitted(name), cohort(name, 6, 5)
    fit.save(tmp_path / "model.nc")
    loaded = sj.load(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary(), check_exact=True)
    pd.testing.assert_frame_equal(loaded.decode(data), fit.decode(data), check_exact=True)
    pd.testing.assert_series_equal(loaded.score(data), fit.score(data), check_exact=True)
    again, first = (each.simulate(like=data, seed=1).values for each in (loaded, fit))
    np.testing.assert_array_equal(again, first)


@every_case
def test_a_forecast_is_the_mean_of_the_next_value_by_enumeration(name):
    case = CASES[name]
    frame = simulated(name, 6, 5).query("id == 2")
    ahead = frame.assign(time=frame["time"] + 1, died=0, **dict.fromkeys(case.outcomes, np.nan))
    forecast = case.given.forecast(case.read(frame), steps=1).set_index("outcome").loc["y1"]
    values = np.arange(-8.0, 12, 0.5) if "mean" in case.truth and "rate" not in case.truth else None
    if values is None:
        values = [
            float(label[2:])
            for label in forecast.dropna().index
            if label[:2] == "p_" and label != "p_dead"
        ]
        values = np.array(values or range(int(3 * forecast["q95"]) + 20))
    mass = np.array(
        [reference.joint(case, pd.concat([frame, ahead.assign(y1=y)]))[1].sum() for y in values]
    )
    assert forecast["mean"] == pytest.approx(mass @ values / mass.sum(), abs=0.02, rel=0.01)
    assert forecast["q05"] <= forecast["q50"] <= forecast["q95"]


@every_case
def test_the_other_analyses_run(name):
    fit = replace(fitted(name), data=cohort(name, 25, 8))
    for kind in ("filtered", "predicted"):
        np.testing.assert_allclose(fit.decode(kind=kind).filter(like="p_").sum(axis=1), 1)
    # One cohort's tests go together, and can all lie in a tail even at the true parameters.
    other = replace(fit, data=CASES[name].read(simulated(name, 25, 8, seed=1)))
    p_values = pd.concat([fit.check(), other.check()])["p_value"].dropna()
    assert p_values.between(0, 1).all()
    assert 0.1 < p_values.median() < 0.9
    assert abs(fit.residuals()["residual"].std() - 1) < 0.25
    assert fit.sojourn(3)["mean"].between(0, 1).all()
    if CASES[name].personal:
        effects = fit.personal().dropna()
        assert effects["estimate"].between(effects["lower"], effects["upper"]).all()
        assert effects["id"].nunique() == 25
