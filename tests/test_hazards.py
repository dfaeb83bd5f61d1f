"""Ways in which hidden Markov models go wrong, each tried on every model that it can reach."""

import copy
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sojourn as sj
from tests.catalogue import CASES, DEATH, simulated

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::sojourn.FitWarning")


def cases(suits=lambda case: True):
    return pytest.mark.parametrize("name", [name for name, case in CASES.items() if suits(case)])


def uses_x(case):
    model = case.given.estimate.model
    return "x" in model.covariates


def unbounded(case):
    return "rate" in case.truth or "mean" in case.truth


def table(name, patients=10, longest=8):
    return simulated(name, patients, longest).copy()


def truth_for(name, data):
    return CASES[name].model.given(data, **CASES[name].truth)


def chances(decoded):
    return decoded.filter(like="p_").to_numpy()


def assert_sound(fit):
    assert np.isfinite(fit.log_likelihood)
    assert all(np.isfinite(value).all() for value in fit.params.values())
    np.testing.assert_allclose(chances(fit.decode()).sum(axis=1), 1)
    if "transition" in fit.params:
        np.testing.assert_allclose(fit.params["transition"].sum("to"), 1)


# Numerics


@cases(lambda case: case.model.states == 2)
def test_a_state_that_is_never_visited_is_called_unsupported(name):
    case, frame = CASES[name], table(name).assign(state=1)
    data = case.read(frame, known_state="state")
    with pytest.warns(sj.FitWarning) as caught:
        fit = case.model.fit(data, starts=1, max_iter=20, tol=1e-4)
    assert any("State 2 is unsupported" in str(each.message) for each in caught)
    assert_sound(fit)


@cases(lambda case: case.chain is not CASES["semi-markov"].chain and case.model.states == 2)
def test_zero_probabilities_stay_zero(name):
    case, frame = CASES[name], table(name)
    model = replace(case.model, transitions=replace(case.model.transitions, progressive=True))
    moves = "intensity" if case.continuous else "transition"
    fit = model.fit(case.read(frame), starts=1, max_iter=4, tol=0)
    assert fit.params[moves][1, 0] == 0
    certain = case.model.given(**case.truth | {"initial": [1, 0]})
    assert (certain.decode(case.read(frame)).groupby("id")["p_2"].first() == 0).all()


@pytest.mark.parametrize("value", [11.0, 63.0, 1e6])
def test_there_is_no_floor_under_a_probability(value):
    model = sj.HMM(2, sj.Gaussian(), sj.Markov(progressive=True))
    fit = model.given(mean=[0, value], covariance=[1, 1], transition=np.eye(2), initial=[1, 0])
    expected = 2 * stats.norm.logpdf(value)
    assert fit.score(sj.Cohort.of([value, value])).item() == pytest.approx(expected, rel=1e-12)


@cases(unbounded)
def test_one_wild_value_is_survived_and_stays_in_its_own_record(name):
    case, frame = CASES[name], table(name)
    usual = case.given.score(case.read(frame))
    frame.loc[0, "y1"] = 5000 if "rate" in case.truth else 1e6
    data = case.read(frame)
    wild = case.given.score(data)
    assert -np.inf < wild.iloc[0] < usual.iloc[0] - 20
    np.testing.assert_allclose(wild[1:], usual[1:], atol=1e-9)
    np.testing.assert_allclose(chances(case.given.decode(data, "filtered")).sum(axis=1), 1)
    assert_sound(case.model.fit(data, starts=1, max_iter=10, tol=1e-4))


@cases(lambda case: "misclassification" not in case.truth)
@pytest.mark.parametrize("value", [0, 700])
def test_a_constant_outcome_is_fitted_and_forecast_as_it_is(name, value):
    case, frame = CASES[name], table(name)
    frame["y1"] = frame["y1"].where(frame["y1"].isna() | (frame["y1"] == DEATH), value)
    fit = case.model.fit(case.read(frame), starts=1, max_iter=60, tol=1e-5)
    assert_sound(fit)
    forecast = fit.forecast(steps=1).query("outcome == 'y1'")
    np.testing.assert_allclose(forecast["mean"], value, atol=0.1, rtol=0.01)


@cases(lambda case: len(case.outcomes) > 1)
def test_duplicated_columns_and_items_constant_within_a_state_do_not_collapse(name):
    case, frame = CASES[name], table(name)
    for outcome in case.outcomes:
        frame[outcome] = 2.0 * (frame["time"] > 3)
    fit = case.model.fit(case.read(frame), starts=1, max_iter=30, tol=1e-5)
    assert_sound(fit)
    assert fit.log_likelihood < len(frame) * len(case.outcomes) * stats.norm.logpdf(0, 0, 12**-0.5)


@pytest.mark.parametrize("covariance", ["full", "diagonal", "tied"])
def test_more_outcomes_than_rows(covariance):
    data = sj.Cohort.of(np.random.default_rng(0).normal(size=(8, 12)))
    assert_sound(sj.HMM(2, sj.Gaussian(covariance=covariance)).fit(data, starts=2))


@cases(uses_x)
def test_a_covariate_in_other_units_gives_the_same_fit(name):
    case, frame = CASES[name], table(name, 25)
    options = {"starts": 1, "max_iter": 8, "tol": 0}
    usual = case.model.fit(case.read(frame), **options)
    # A personal slope's origin is part of the model, so only its unit may change.
    moved = frame.assign(x=frame["x"] * 1000 + (0 if case.personal else 2e6))
    other = case.model.fit(case.read(moved), **options)
    assert other.log_likelihood == pytest.approx(usual.log_likelihood, abs=1e-4)
    for effect in {"by", "by_state", "shared", "personal_sd"} & set(usual.params):
        if "x" in usual.params[effect]["term"]:
            ours, theirs = (fit.params[effect].sel(term="x") for fit in (usual, other))
            np.testing.assert_allclose(theirs * 1000, ours, atol=1e-3)


@cases(lambda case: "mean" in case.truth)
def test_an_outcome_in_other_units_gives_the_same_states(name):
    case, frame = CASES[name], table(name, 25)
    last, options = case.outcomes[-1], {"starts": 1, "max_iter": 8, "tol": 0}
    usual = case.model.fit(case.read(frame), **options)
    other = case.model.fit(case.read(frame.assign(**{last: frame[last] * 1e4 + 1e7})), **options)
    np.testing.assert_allclose(chances(other.decode()), chances(usual.decode()), atol=1e-4)
    ours, theirs = (fit.params["mean"].to_numpy().reshape(2, -1)[:, -1] for fit in (usual, other))
    np.testing.assert_allclose((theirs - 1e7) / 1e4, ours, atol=1e-4)


@cases()
def test_a_given_start_is_used_and_kept_and_stopping_early_is_told(name):
    case, data = CASES[name], CASES[name].read(table(name, 25))
    start = truth_for(name, data)
    before = copy.deepcopy(start.estimate.point)
    unmoved = case.model.fit(data, start=start, max_iter=0, tol=0)
    with pytest.warns(sj.FitWarning, match="did not converge"):
        assert not case.model.fit(data, start=start, max_iter=1).converged
    for parameter, value in before.items():
        np.testing.assert_array_equal(start.estimate.point[parameter], value)
        np.testing.assert_allclose(unmoved.params[parameter], value, atol=1e-9)


@cases()
def test_any_seed_finds_the_optimum_that_the_truth_leads_to(name):
    case, data = CASES[name], CASES[name].read(table(name, 30, 10))
    options = {"tol": 1e-6, "intervals": "none"}
    best = case.model.fit(data, start=truth_for(name, data), **options)
    for seed in (1, 2, 3):
        found = case.model.fit(data, seed=seed, starts=2 if case.personal else 4, **options)
        assert found.log_likelihood > best.log_likelihood - 0.1, seed


@cases(lambda case: not case.given.estimate.model.labels_fixed)
def test_labels_are_aligned_in_fits_and_refits(name):
    case, data = CASES[name], CASES[name].read(table(name, 25))
    start = truth_for(name, data)
    order = {"state": [1, 0, 2], "to": [1, 0, 2]}
    swapped = {
        parameter: value.isel(
            {axis: order[axis][: value.sizes[axis]] for axis in order if axis in value.dims}
        )
        for parameter, value in start.params.items()
    }
    start = case.model.given(data, **swapped)
    fit = case.model.fit(data, start=start, bootstrap=2, max_iter=3, tol=0)
    level = fit.estimate.model.emission.level
    assert (np.diff(level(fit.estimate.point)) > 0).all()
    assert (np.diff(level(fit.estimate.sets()[0])) > 0).all()
    agreement = fit.decode()["state"] == case.given.decode(data)["state"]
    assert agreement.mean() > 0.7


@pytest.mark.parametrize("name", ["poisson", "gaussian", "ordinal", "categorical", "mixed"])
def test_a_million_steps_neither_underflow_nor_fill_memory(name):
    fit, steps = CASES[name].given, 1_000_000
    short = fit.simulate(steps=10_000)
    long = sj.Cohort.of(np.tile(short.values, (steps // len(short), 1)), outcomes=short.outcomes)
    expected = fit.score(short).item() * steps / len(short)
    tracemalloc.start()
    found = fit.score(long).item()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx(expected, rel=1e-3)
    assert peak < 300 * steps


# Statistics


@cases()
def test_patients_are_independent_and_their_order_changes_nothing(name):
    case, frame = CASES[name], table(name, 4)
    data = case.read(frame)
    together, decoded = case.given.score(data), case.given.decode(data)
    alone = [case.given.score(data.take(patient)).item() for patient in range(4)]
    np.testing.assert_allclose(together, alone, atol=1e-9 + 3 * together.attrs["error"])
    assert together.iloc[1] < 0  # the patient with one visit counts
    backwards = case.given.decode(case.read(frame.assign(id=5 - frame["id"])))
    backwards = backwards.sort_values(["id", "time"], ascending=[False, True])
    np.testing.assert_allclose(chances(backwards), chances(decoded), atol=1e-9)
    twice = case.given.score(data.take([0, 0]))
    np.testing.assert_allclose(twice, [alone[0]] * 2, atol=1e-9)


@cases()
def test_a_missing_tail_changes_nothing(name):
    case, frame = CASES[name], table(name)
    tail = frame.groupby("id").tail(1).query("died == 0")
    blanks = dict.fromkeys(case.outcomes, np.nan)
    longer = pd.concat([frame, tail.assign(time=tail["time"] + 3, **blanks)])
    data = case.read(longer)
    assert len(data) > len(frame)
    np.testing.assert_allclose(
        case.given.score(data), case.given.score(case.read(frame)), atol=1e-5
    )


@cases(uses_x)
def test_a_missing_covariate_at_a_visit_is_an_error(name):
    case, frame = CASES[name], table(name)
    frame.loc[0, "x"] = np.nan
    for use in (case.model.fit, case.given.score):
        with pytest.raises(sj.DataError, match=r"`x`.*row 1\b"):
            use(case.read(frame))


@cases()
def test_a_later_value_changes_nothing_earlier(name):
    case, frame = CASES[name], table(name, 4)
    later = (frame["time"] > 4) & (frame["died"] == 0)
    changed = frame.copy()
    changed.loc[later, [*case.outcomes, "x"]] = 1 if name == "personal categorical" else 2
    usual, other = case.read(frame), case.read(changed)
    for kind in ("filtered", "predicted"):
        ours, theirs = (chances(case.given.decode(data, kind)) for data in (usual, other))
        np.testing.assert_allclose(ours[frame["time"] <= 4], theirs[frame["time"] <= 4], atol=1e-12)
        assert not np.allclose(ours, theirs)


@cases()
def test_new_data_are_matched_by_name_and_the_saved_file_holds_no_patient(name, tmp_path):
    case, frame = CASES[name], table(name, 25)
    frame["id"] = "secret" + frame["id"].astype(str)
    fit = case.model.fit(case.read(frame), starts=1, max_iter=1, tol=0)
    reordered = replace(case, outcomes=("w", *case.outcomes[::-1])).read(frame.iloc[:, ::-1])
    pd.testing.assert_series_equal(fit.score(reordered), fit.score())
    fit.save(tmp_path / "model.nc")
    assert b"secret" not in (tmp_path / "model.nc").read_bytes()
    estimate = sj.load(tmp_path / "model.nc").estimate
    assert estimate.point.keys() == case.truth.keys()
    assert not any({25, len(frame)} & set(value.shape) for value in estimate.extras.values())


@cases(lambda case: case.model.states == 2)
def test_without_a_death_state_a_forecast_says_what_it_assumes(name):
    forecast = CASES[name].given.forecast(CASES[name].read(table(name, 4)), steps=1)
    assert any("still followed" in note for note in forecast.attrs["notes"])


def test_overdispersion_alone_does_not_make_states():
    data = sj.HMM(1, sj.NegativeBinomial()).given(rate=6, size=1.5).simulate(steps=200)
    spread = sj.HMM(1, sj.NegativeBinomial()).fit(data)
    assert all(spread.bic < sj.HMM(states, sj.Poisson()).fit(data).bic for states in (1, 2, 3))


@pytest.mark.parametrize("prior", [sj.GammaRates(), sj.LogNormalRates(precision=0.01)])
def test_an_empty_state_under_a_vague_prior_does_not_reach_the_forecast(prior):
    data = sj.HMM(1, sj.Poisson()).given(rate=4).simulate(steps=50)
    for seed in (0, 1):
        fit = sj.HMM(3, sj.Poisson(prior=prior)).sample(data, seed=seed, draws=200, thin=2)
        assert fit.forecast(steps=1)["mean"].item() == pytest.approx(data.values.mean(), rel=0.2)
