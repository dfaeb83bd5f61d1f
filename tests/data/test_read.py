"""Tables of visits."""

import numpy as np
import pandas as pd
import pytest

from sojourn.data.visits.read import read
from sojourn.errors import DataError
from tests.data.files import assert_counts, assert_same, days, nan, refusal, says, write


def visits(times, ids=1, **others):
    return pd.DataFrame({"id": ids, "month": times, "y": np.arange(len(times))} | others)


def by_month(source, **options):
    return read(source, id="id", time="month", **options)


def test_gaps_in_regular_times_are_filled():
    cohort = by_month(visits([0, 3, 9, 6, 12], [1, 1, 1, 2, 2], dose=5), outcomes="y")
    assert cohort.times.tolist() == [0, 3, 6, 9, 6, 9, 12]
    assert_counts(cohort, [0, 1, nan, 2, 3, nan, 4])
    np.testing.assert_equal(cohort.covariates["dose"].tolist(), [5, 5, nan, 5, 5, nan, 5])
    assert (cohort.clock.period, cohort.ends.tolist()) == ("3-month period", [4, 7])


@pytest.mark.parametrize("times", [[0, 1.3, 5.9], [0, 1, 35, 71, 140]])
def test_irregular_times_are_kept(times):
    cohort = by_month(visits(times))
    assert (cohort.clock.step, cohort.times.tolist()) == (None, times)


def test_rounded_times_are_still_regular():
    assert len(by_month(visits([0, 0.083333, 0.166667, 0.333333]))) == 5


def test_unsorted_rows_give_the_sorted_result():
    frame = visits([0, 3, 9, 6, 12], [2, 2, 2, 10, 10], site=list("aabbc"))
    assert_same(by_month(frame.iloc[[3, 2, 4, 0, 1]]), by_month(frame))


def test_two_rows_for_one_time_are_named():
    says(refusal(by_month, visits([0, 3, 0], "A")), "Rows 1 and 3", "'A'", "month 0")


def test_visits_off_the_grid_are_snapped_and_reported():
    cohort = by_month(visits([0, 3.2, 8.8, 3.1, 6], [1, 1, 1, 2, 2]), step=3)
    assert cohort.times.tolist() == [0, 3, 6, 9, 3, 6]
    says(cohort.notes, "3 visits", "snapped")


def test_each_patients_grid_starts_at_their_first_age():
    cohort = by_month(visits([70.4, 72.5, 66.9, 67.8], [1, 1, 2, 2]), step=1)
    np.testing.assert_allclose(cohort.times, [70.4, 71.4, 72.4, 66.9, 67.9])


def test_two_visits_in_one_step():
    frame = visits([0, 3.2, 2.9, 6])
    says(refusal(by_month, frame, step=3), "Rows 3 and 2", "continuous time", "--collisions last")
    assert_counts(by_month(frame, step=3, collisions="last"), [0, 1, 3])
    assert_counts(by_month(frame, step=3, collisions="first"), [0, 2, 3])


@pytest.mark.parametrize(
    ("dates", "step", "period", "filled"),
    [
        (["2025-11-30", "2026-02-28", "2026-08-30"], None, "3-month period", "2026-05-30"),
        (["2026-01-10", "2026-04-19", "2026-10-02"], "3 months", "3-month period", "2026-07-10"),
        (["2026-02-01", "2026-03-01", "2026-04-26"], None, "4-week period", "2026-03-29"),
        (["2026-01-01", "2026-01-12", "2026-01-30"], 10, "10-day period", "2026-01-21"),
    ],
)
def test_dated_grids(dates, step, period, filled):
    cohort = by_month(visits(dates), step=step)
    assert (cohort.clock.period, days(cohort)[2]) == (period, filled)
    assert_counts(cohort, [0, 1, nan, 2])


def test_identifiers_in_a_file_stay_text(tmp_path):
    path = write(tmp_path, "id,month,y\n10,0,1\n007,0,2\nNA,0,3\n7,0,4\n 7 ,3,5\n2,0,6\n")
    cohort = by_month(path)
    assert cohort.ids.tolist() == ["2", "007", "7", "10", "NA"]
    assert_counts(cohort, [6, 2, 4, 5, 1, 3])


def test_full_width_digits_name_the_same_patient(tmp_path):
    path = write(tmp_path, "id,month,y\nP\uff11,0,1\nP1,3,2\n")
    assert by_month(path).ids.tolist() == by_month(path, patient="P\uff11").ids.tolist() == ["P1"]


@pytest.mark.parametrize("failure", ["#N/A", "#REF!"])
def test_a_failed_lookup_is_not_a_patient(tmp_path, failure):
    path = write(tmp_path, f"id,month,y\n1,0,1\n{failure},0,2\n{failure},3,3\n")
    with pytest.raises(DataError, match=r"Row 3 of column 'id'.*patient is not known"):
        by_month(path)


def test_an_empty_column_is_said_to_be_left_out():
    cohort = by_month(visits([0, 1, 2], mood=nan))
    assert cohort.outcomes == ("y",)
    assert any("no value in 'mood'" in note for note in cohort.notes)


def test_long_runs_of_an_identifier_that_returns(tmp_path):
    ids = np.repeat(["b", "a", "b"], 500)
    visits(np.arange(1500) % 1000 + 500 * (np.arange(1500) >= 1000), ids).to_csv(tmp_path / "t.csv")
    cohort = by_month(tmp_path / "t.csv")
    assert (cohort.ids.tolist(), cohort.outcomes) == (["a", "b"], ("y",))
    assert_counts(cohort, np.r_[500:1000, 0:500, 1000:1500])


def test_doubts_about_identifiers_are_noted():
    says(by_month(visits([0, 3], ["p1", "P1"])).notes, "'p1' and 'P1'")
    says(read(visits([0, 3], [1, 2])).notes, "--id id")


def test_identifiers_in_a_frame_keep_their_type():
    assert by_month(visits([0, 0], [10, 2])).ids.tolist() == [2, 10]
    says(refusal(by_month, visits([0, 3], ["a", None])), "Row 2", "patient")


def test_markup_and_formulas_stay_text(tmp_path):
    cohort = by_month(write(tmp_path, "id,month,<script>$\n=1+1,0,2\n"))
    assert (cohort.ids.tolist(), cohort.outcomes) == (["=1+1"], ("<script>$",))


def test_with_no_time_an_empty_row_is_a_missed_visit():
    assert_counts(read(pd.DataFrame({"y": [1, nan, 3, nan], "z": nan})), [1, nan, 3, nan])


def test_text_outcomes_have_levels():
    grades = pd.Categorical(["severe", "mild", None], ["none", "mild", "severe"], ordered=True)
    cohort = by_month(visits([0, 1, 2], grade=grades, side=["R", "L", "NA"]), outcomes="grade,side")
    assert cohort.levels == {"grade": ("none", "mild", "severe"), "side": ("L", "R")}
    np.testing.assert_equal(cohort.values, [[2, 1], [1, 0], [nan, nan]])


@pytest.mark.parametrize("outcomes", [None, "y", "dose"])
def test_a_word_among_numbers_is_never_made_a_category(outcomes):
    frame = visits([0, 1, 2], dose=["100", "two", "300"])
    says(refusal(by_month, frame, outcomes=outcomes), "Row 2", "'dose'", "'two'")


def test_a_missing_dose_is_carried_forward_only_on_request_and_within_a_patient():
    frame = visits([0, 3, 9, 0, 3], [1, 1, 1, 2, 2], dose=[5, nan, 7, nan, 2])
    assert by_month(frame, covariates="dose").covariates["dose"].isna().sum() == 3
    carried = by_month(frame, carry_forward="dose").covariates["dose"]
    np.testing.assert_equal(carried.tolist(), [5, 5, 5, 7, nan, 2])


def test_codes_for_missing_values():
    frame = visits([0, 1, 2, 3]).assign(y=["1", "999.0", "UR", "4"])
    assert_counts(by_month(frame, missing=[999, "UR"]), [1, nan, nan, 4])


def test_exposure_and_known_states():
    frame = visits([0, 1, 3], hours=[0, 2, 4], stage=[1, nan, 3])
    cohort = by_month(frame, exposure="hours", known_state="stage")
    assert_counts(cohort, [nan, 1, nan, 2])
    assert cohort.exposure.tolist() == [3, 2, 3, 4]
    assert cohort.known_state.tolist() == [0, -1, -1, 2]
    says(refusal(by_month, frame, known_state="y"), "Row 1", "numbered 1")


def test_the_users_frame_is_neither_changed_nor_shared():
    frame = visits([0.0, 1.5, 4.0], hours=[0.0, 2, 4], dose=1.5)
    before = frame.copy()
    cohort = by_month(frame, exposure="hours", outcomes="y")
    pd.testing.assert_frame_equal(frame, before)
    frame.iloc[:, :] = 9
    assert (cohort.times[0], cohort.covariates["dose"][0]) == (0, 1.5)


@pytest.mark.parametrize(
    ("options", "parts"),
    [
        ({"outcomes": "tremor"}, ["'tremor'", "'id', 'month' and 'y'"]),
        ({"outcomes": "month"}, ["--time", "--outcomes"]),
        ({"step": 0}, ["--step", "positive"]),
        ({"step": "fortnightly"}, ["--step"]),
        ({"collisions": "median"}, ["'first', 'last' or 'mean'"]),
    ],
)
def test_bad_options(options, parts):
    says(refusal(by_month, visits([0, 3]), **options), *parts)


def test_real_cohorts(shared):
    folder = shared / "data" / "cohorts"
    fev = read(folder / "fev.csv", id="ptnum", time="days", outcomes="fev", missing=999)
    assert (fev.patients, len(fev), fev.clock.step, (~fev.observed).sum()) == (203, 5896, None, 96)
    pbc = read(folder / "pbcseq.csv", id="id", time="day", step="year", collisions="last")
    raw = pd.read_csv(folder / "pbcseq.csv")
    last = raw.groupby(["id", np.floor(raw["day"] / 365.25 + 0.5)])["bili"].last()
    np.testing.assert_equal(pbc.to_frame()["bili"].dropna().to_numpy(), last.to_numpy())
