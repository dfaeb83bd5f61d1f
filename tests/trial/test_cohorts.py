"""Trials with visits, from the table to the words."""

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.analysis.trial.progression import control_course, pilot_error
from sojourn.analysis.trial.visits import course_basis
from sojourn.workflows.trial.sizing import Sizing
from tests import trials

NUMBERS = ["estimate", "lower", "upper", "p_value"]


def analysed(data, **options):
    usual = {"id": "id", "time": "month", "arm": "arm", "control": "placebo", "start": 3}
    return sj.trial(data, **usual | options)


def holds(result, estimand, truth):
    row = result.effect.set_index("estimand").loc[estimand]
    return row["lower"] < truth < row["upper"]


@pytest.mark.parametrize("kind", ["smooth", "staged"])
def test_relief_of_symptoms_is_a_shift_and_no_divergence(kind):
    found = analysed(trials.visits(0, kind, patients=600, shift=3, dropout=0.25))
    assert found.effect["estimand"][0] == "divergence"
    assert holds(found, "divergence", 0)
    assert holds(found, "shift at start", -3)
    assert not holds(found, "difference at last visit", 0)
    assert "drug lowered score" in str(found)
    assert "diverge" not in str(found)


@pytest.mark.parametrize("kind", ["smooth", "curved", "staged"])
def test_a_slower_course_is_time_gained_whatever_its_shape(kind):
    found = analysed(trials.visits(1, kind, patients=2000, shift=2, pace=0.7))
    share = found.effect.set_index("estimand")["estimate"]["share of time gained"]
    assert share == pytest.approx(0.3, abs=0.04)
    assert holds(found, "time gained", 0.3 * 18)
    assert holds(found, "shift at start", -2)
    assert "drug and placebo diverge" in str(found)
    assert "slows" not in str(found)


def test_no_time_is_gained_on_a_course_that_stands_still():
    table = trials.visits(2, shift=3)
    found = analysed(table.assign(score=table["score"] - 5 * table["month"] / 12))
    assert np.isnan(found.effect.set_index("estimand")["estimate"]["time gained"])


@pytest.mark.parametrize("second", ["washout", "delayed_start"])
@pytest.mark.parametrize(
    ("design", "slows"),
    [({"pace": 0.6}, True), ({"kind": "building"}, False), ({"pace": 1.4}, False)],
)
def test_only_a_second_period_tells_slowing_from_relief_that_builds(second, design, slows):
    table = trials.visits(3, patients=400, shift=3, second=second, **design)
    found = analysed(table, **{second: 21})
    assert list(found.verdicts.loc[0, ["diverge", "slows"]]) == [True, slows]
    assert ("slows progression" in str(found)) == slows


def test_relief_that_has_not_yet_built_up_after_a_delayed_start_is_no_slowing():
    table = trials.visits(0, "building", patients=400, shift=6, second="delayed_start")
    assert list(analysed(table, delayed_start=21).verdicts.loc[0, ["diverge", "slows"]]) == [
        True,
        False,
    ]


@pytest.mark.parametrize(("kind", "power"), [("smooth", 1), ("curved", 1.5)])
def test_the_pilot_s_error_covers_the_true_course(kind, power):
    years = np.arange(1, 7) / 4
    truth = np.polyfit(years, 5 * (0.7**power - 1) * years**power, 1)[0]
    errors = []
    for seed in range(15):
        pilot = analysed(trials.visits(seed, kind)).findings.first
        basis = course_basis(pilot.times, 0.7 * pilot.times) - course_basis(
            pilot.times, pilot.times
        )
        found = np.polyfit(years, basis @ control_course(pilot) @ pilot.fit.means[0], 1)[0]
        errors.append((truth / found - 1) / pilot_error(pilot, 0.7, 18))
    assert 0.4 < np.sqrt(np.mean(np.square(errors))) < 1.4


def test_forms_of_one_table_agree():
    table = trials.visits(4, pace=0.7, dropout=0.2)
    table = table[table.groupby("id")["month"].transform("max") > 0]
    effect = analysed(table).effect[NUMBERS]
    read = sj.read(table.assign(arm=(table["arm"] == "drug") * 1, age=60), id="id", time="month")
    assert np.allclose(analysed(read, control=0).effect[NUMBERS], effect)
    first = table["id"].map(table[table["month"] == 0].set_index("id")["score"])
    column = table.assign(before=first)[table["month"] > 0]
    assert np.allclose(analysed(column, baseline="before", start=None).effect[NUMBERS], effect)
    # A scale that falls as patients worsen turns the differences, and not the time gained.
    turned = analysed(table.assign(score=100 - table["score"])).effect["estimate"]
    assert np.allclose(turned, effect["estimate"] * [-1, -1, 1, 1, -1], atol=1e-6)


def test_dated_visits_off_their_schedule_fall_into_windows():
    table, rng = trials.visits(5, patients=200, pace=0.7), np.random.default_rng(0)
    days = 30 * table["month"] + rng.integers(-9, 10, len(table)) * (table["month"] > 0)
    date = pd.Timestamp("2020-01-01") + pd.to_timedelta(days + 2 * table["id"], "D")
    found = analysed(table.drop(columns="month").assign(date=date), time="date", start=2)
    assert np.allclose(found.findings.first.times, 90 * np.arange(1, 7), atol=2)
    assert found.effect["p_value"][0] == pytest.approx(
        analysed(table).effect["p_value"][0], rel=0.2
    )


def test_an_early_first_visit_is_no_baseline_and_a_late_last_one_counts():
    table = trials.visits(3, shift=3)
    off = np.random.default_rng(0).uniform(-0.5, 0.5, len(table)) * (table["month"] > 0)
    found = analysed(table.assign(month=table["month"] + off), end=15)
    assert np.array_equal(
        found.findings.first.values, analysed(table, end=15).findings.first.values
    )


def test_rows_are_not_counted_past_missed_visits():
    table, rng = trials.visits(3, second="washout"), np.random.default_rng(0)
    days = pd.to_timedelta(30 * table["month"] + rng.integers(0, 19, len(table)), "D")
    table = table.drop(columns="month").assign(date=pd.Timestamp("2020-01-01") + days)
    assert analysed(table, time="date", start=2, washout=8).findings.first.parallel == 6
    with pytest.raises(sj.DataError, match="some missed one"):
        analysed(table.sample(frac=0.9, random_state=0), time="date", start=2, washout=8)


def test_a_column_that_never_changes_shows_no_effect():
    table = trials.visits(0)
    table = table.assign(
        score=np.where(table["score"] > 28, "poor", "good"), age=20 + table["id"] % 47
    )
    with pytest.raises(sj.DataError, match="outcomes='score'"):
        analysed(table)
    assert analysed(table, outcomes="age").effect["p_value"].isna().all()


def test_a_whole_score_called_y_is_no_count():
    table = trials.visits(0).round().rename(columns={"score": "y"})
    assert analysed(table).effect["estimand"][0] == "divergence"


def test_a_real_trial_with_uneven_visits_and_many_deaths(shared):
    """D-penicillamine did nothing for primary biliary cirrhosis."""
    file, columns = shared / "data/cohorts/pbcseq.csv", {"time": "day", "arm": "trt"}
    found = analysed(file, **columns, control=0, start=1, outcomes="albumin")
    assert holds(found, "divergence", 0)
    assert "Many left early" in str(found)


def test_one_visit_gives_the_difference_alone(tmp_path):
    found = analysed(trials.visits(6, shift=3), end=3)
    assert list(found.effect["estimand"]) == ["difference at last visit"]
    assert "cannot show" in found.estimand["Summary"]
    found.report(tmp_path / "report.html")


def test_several_outcomes_share_one_five_percent():
    table = trials.visits(7).assign(gait=trials.visits(8, pace=0.6)["score"])
    primary = analysed(table).effect[:2]
    assert np.allclose(primary["p_adjusted"], primary["p_value"] * [1, 2])
    assert list(analysed(table, outcomes="gait").effect["outcome"].unique()) == ["gait"]


def test_a_code_is_not_taken_for_a_score():
    table = trials.visits(9)
    coded = table.assign(score=table["score"].mask(table.index % 50 == 3, 999))
    with pytest.raises(sj.DataError, match="looks like a code") as raised:
        analysed(coded)
    assert holds(analysed(coded, missing=raised.value.options[0].value), "divergence", 0)


@pytest.mark.slow
def test_power_is_that_of_fresh_trials_and_longer_ones_have_more():
    pilot = analysed(trials.visits(10, patients=200))
    fresh = [analysed(trials.visits(seed, patients=40, pace=0.7)).effect for seed in range(80)]
    truth = np.mean([each["p_value"][0] < 0.05 for each in fresh])
    same, longer = (pilot.power(40, 0.7, length=own, trials=400, jobs=1) for own in (None, 36))
    assert same["estimand"][0] == "divergence"
    assert same["power"][0] == pytest.approx(truth, abs=0.15)
    assert longer["power"][0] > same["power"][0] + 0.1


@pytest.mark.slow
def test_an_entry_criterion_brings_regression_to_the_mean():
    pilot, everyone = analysed(trials.visits(11, patients=300)), trials.visits(12, patients=5000)
    wide = everyone.pivot(index="id", columns="month", values="score")
    truth = (wide[3] - wide[0])[wide[0] >= 30].mean()
    pool = pilot.findings.next_trial(Sizing(entry=30))[0].pools[0]
    assert truth < (wide[3] - wide[0]).mean() - 1
    assert (pool[:, 1] - pool[:, 0]).mean() == pytest.approx(truth, abs=0.4)
