"""Numbers and words of the default that could be confidently wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.cli import main
from sojourn.model.families.warped.transform import inferred_limits
from sojourn.report.cohort_notes import worded_check
from sojourn.workflows.cohort.associations import associations
from sojourn.workflows.cohort.checks import checks
from sojourn.workflows.cohort.states import profiles, with_profiles
from tests.courses import cohort


def read(table, **options):
    return sj.read(table, id="id", time="time", **options)


def skewed(patients):
    rng, time = np.random.default_rng(0), np.tile(np.arange(6), patients)
    dose = rng.integers(0, 2, len(time))
    log = np.repeat(rng.normal(0, 0.5, patients), 6) + 0.4 * time + rng.normal(0, 0.2, len(time))
    table = pd.DataFrame({"id": np.repeat(np.arange(patients), 6), "time": time, "dose": dose})
    return read(table.assign(y=np.exp(log - dose / 2)), outcomes=["y"]), np.exp(log).mean()


def test_effects_in_own_units_do_not_shrink_as_the_cohort_grows():
    fit = sj.HMM(1, sj.Course(shared="dose")).fit(skewed(400)[0], tol=1e-4)
    estimate, (data, level) = replace(fit.estimate, draws=None), skewed(2000)
    found = associations(estimate, data, np.ones((len(data), 1)), {})
    assert found["estimate"].item() == pytest.approx(level * np.expm1(-0.5), rel=0.15)
    assert profiles(estimate, data)["mean"].item() == pytest.approx(level, rel=0.15)


@pytest.mark.parametrize("rank", [1, 2])
def test_the_averaged_course_has_the_moments_of_drawn_ones(rank):
    model = sj.HMM(2, sj.Course(rank=rank)).bind(data := read(cohort("lines", 0, 20, 4)))
    course, rng = model.course, np.random.default_rng(0)
    params = model.unpack(rng.normal(0, 0.5, model.size))
    many = data.take(np.zeros(20_000, int))
    drawn = course.drawn(params, course.prepare(many), rng, True)[course.key] / course.units
    drawn, found = drawn.reshape(-1, 4, 2, 2), course.averaged(params, np.arange(4.0))
    np.testing.assert_allclose(drawn.mean(axis=0), found[course.key] / course.units, atol=0.1)
    np.testing.assert_allclose(drawn.var(axis=0), found[course.variance_key], rtol=0.05)


def test_one_state_by_request_is_no_finding_and_the_baselines_lack_terms():
    found = sj.study(data=skewed(20)[0], states=[1], dose="dose", jobs=1).findings
    assert "not tested" in found.answers[0]
    assert any("were given 'dose'" in answer for answer in found.answers)


def test_rounding_seldom_makes_a_ceiling():
    samples = np.random.default_rng(0).normal(20, 3, (300, 200)).round()
    assert np.mean([inferred_limits(x)[1] < np.inf for x in samples]) < 0.06
    assert all(inferred_limits(x.clip(None, 24))[1] == 24 for x in samples)


def test_a_forecast_tells_of_a_ceiling_and_of_values_beyond_it():
    table = cohort("lines", 0, 20, 4)[["id", "time", "a"]]
    top = table["a"].quantile(0.8)
    fit = sj.HMM(1, sj.Course()).fit(read(table.assign(a=table["a"].clip(upper=top))), tol=1e-3)
    assert any("ceiling" in note for note in fit.forecast().attrs["notes"])
    assert any("Yet it is" in note for note in fit.forecast(read(table)).attrs["notes"])


@pytest.mark.parametrize("collisions", ["first", "last", "mean"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("values", "state", "code"),
    [
        ([50, 48, 999], None, None),
        ([500, 480, 999], None, None),
        ([5, 99, 999], None, None),
        ([1, 2, 4], None, 4),
        ([50, 48, 10], 3, None),
    ],
)
def test_any_death_outlasts_a_collision(collisions, order, values, state, code):
    table = pd.DataFrame({"id": 1, "time": [0, 1, 1.2], "y": values, "s": [1, None, state]})
    options = {"step": 1, "collisions": collisions, "known_state": "s", "death_code": code}
    data = read(table[::order], **options)
    assert data.values[-1, 0] == values[-1]
    assert data.known_state[-1] == (state or 0) - 1
    assert any("death" in note for note in data.notes)


def test_counts_with_exposures_are_not_averaged():
    table = pd.DataFrame({"id": 1, "time": [0, 1, 1.2], "y": [2, 1, 3], "e": [1, 1, 0.2]})
    with pytest.raises(sj.DataError, match="exposures"):
        read(table, step=1, collisions="mean", exposure="e")


def test_the_page_gives_the_scale_of_a_slope(tmp_path):
    cohort("lines", 0, 20, 4)[["id", "time", "a"]].to_csv(tmp_path / "a.csv", index=False)
    options = ["--id", "id", "--time", "time", "--states", "1", "--jobs", "1"]
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(tmp_path / "a.csv"), *options, "--out", str(tmp_path / "out")])
    assert "transformed scale" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_without_stages_leaving_is_tested_against_the_outcomes():
    frame = cohort("lines", 0, patients=100, visits=6)
    rng = np.random.default_rng(0)
    for chance, fires in ((np.where(frame["a"] > 1.5, 0.5, 0.03), True), (0.15, False)):
        leaves = frame.assign(last=rng.random(len(frame)) < chance).groupby("id")["last"]
        kept = frame[leaves.transform(lambda own: own.cumsum() - own) == 0]
        data = sj.read(kept, id="id", time="time")
        estimate = sj.HMM(1, sj.Course()).fit(data, max_iter=2, intervals="none").estimate
        (check,) = map(worded_check, checks(estimate, data, None, np.zeros(len(data), bool)))
        assert check.fired == fires
        assert ("in its highest third" in check.text) == fires


def test_a_state_that_sets_a_pace_is_described_by_the_visits_in_it():
    course = sj.Course(parts=("offset",), differ="pace", transform=False, heavy_tails=False)
    chain = {"transition": [[0.9, 0.1], [0.5, 0.5]], "initial": [1, 0]}
    like = sj.Cohort.of(np.random.default_rng(0).normal(size=1200), [12] * 100)
    truth = sj.HMM(2, course).given(like, mean=0, noise=0.3, pace=[0, 2], offset_sd=1, **chain)
    data = truth.simulate()
    means = data.to_frame().groupby("true_state")[data.outcomes[0]].mean()
    assert profiles(truth.estimate, data)["mean"].to_numpy() == pytest.approx(means, abs=0.3)
    kept = with_profiles(truth.estimate, data)
    assert profiles(kept, data.take(0))["mean"].to_numpy() == pytest.approx(means, abs=0.3)
