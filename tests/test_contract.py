"""What every emission and every transition must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.inference.quadrature.marginal import Marginal
from sojourn.inference.surface import Packing
from sojourn.model.chains.base import TransitionOptions
from sojourn.model.families.base import EmissionOptions
from sojourn.model.families.integrable import Integrable
from sojourn.model.prepared import Prepared
from tests import reference
from tests.catalogue import CASES, simulated

every_case = pytest.mark.parametrize("name", CASES)

# About four standard errors at the simulated size: absolute, and as a share of the true value.
TOLERANCE = {
    "transition": (0.06, 0),
    "initial": (0.12, 0),
    "probability": (0.06, 0),
    "misclassification": (0.05, 0),
    "zero": (0.04, 0),
    "rate": (0.05, 0.12),
    "intensity": (0.02, 0.22),
    "personal_sd": (0.02, 0.25),
    "size": (0, 0.3),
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
    packing = Packing(given.estimate.model, given.estimate.point)
    vector = packing.pack(given.estimate.point)
    for _ in range(200):
        point = packing.unpack(vector + rng.choice([-1, 1], len(vector)) * rng.uniform(0.5, 0.8))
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
    assert pieces <= {type(piece) for m in models for piece in (m.emission, m.transitions)}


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
    if not case.personal and name != "semi-markov":  # their best paths include effects or ages
        assert decoded["state"].tolist() == np.concatenate(best).tolist()


@every_case
def test_the_objective_never_falls(name):
    data, heights = cohort(name, 25, 8), []
    for iterations in (0, 1, 2, 3, 5):
        start = poor_start(name)
        estimate = CASES[name].model.fit(data, start=start, max_iter=iterations, tol=0).estimate
        heights.append(estimate.log_likelihood + estimate.model.emission.log_prior(estimate.point))
    assert (np.diff(heights) >= -1e-8).all()
    assert heights[-1] > heights[0] + 1


@every_case
def test_known_parameters_are_recovered_from_a_start_that_fails(name):
    assert missed(poor_start(name), CASES[name].truth)
    assert missed(fitted(name), CASES[name].truth) == {}
    assert fitted(name).converged


def surface(model, data, point):
    """A function that gives the penalised log-likelihood and its gradient."""
    if model.emission.personal and isinstance(model.emission, Integrable):
        return lambda params: Marginal(model, data).slope(params)[::2]
    emission, prepared = model.emission, Prepared(model, data)
    latent = emission.with_latent(point, prepared.rows, np.random.default_rng(0), fresh=True)

    def evaluate(own):
        params = latent | own  # Gaussian personal effects are held at one draw
        scores, weights, first, counts = prepared.expect(params)
        emitted = emission.gradient(params, prepared.rows, weights) + emission.prior_gradient(own)
        moved = model.transition.gradient(params, prepared.moves, first, counts)
        return scores.sum() + emission.log_prior(own), np.concatenate([emitted, moved])

    return evaluate


@every_case
def test_the_gradient_equals_finite_differences(name):
    model, point = poor_start(name).estimate.model, poor_start(name).estimate.point
    evaluate, packing = (
        surface(model, model.conform(cohort(name, 6, 5)), point),
        Packing(model, point),
    )
    vector, step = packing.pack(point), 1e-3 if CASES[name].personal else 1e-5
    for own, value in packing.unpack(vector).items():
        np.testing.assert_allclose(value, point[own], atol=1e-10)
    differences = [
        evaluate(packing.unpack(vector + nudge))[0] - evaluate(packing.unpack(vector - nudge))[0]
        for nudge in step * np.eye(len(vector))
    ]
    expected = np.array(differences) / (2 * step)
    np.testing.assert_allclose(evaluate(point)[1], expected, rtol=step, atol=3 * step)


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
    p_values = fit.check()["p_value"].dropna()
    assert p_values.between(0, 1).all()
    assert 0.1 < p_values.median() < 0.9
    assert abs(fit.residuals()["residual"].std() - 1) < 0.25
    assert fit.sojourn(3)["mean"].between(0, 1).all()
    if CASES[name].personal:
        effects = fit.personal().dropna()
        assert effects["estimate"].between(effects["lower"], effects["upper"]).all()
        assert effects["id"].nunique() == 25
