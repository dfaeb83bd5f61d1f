"""More inputs of the kinds that once gave wrong answers, through the command."""

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.analysis.clinic.freedom import freedom
from sojourn.report.change_words import change_answers
from sojourn.workflows.cohort.outcomes import inferred_kind

CHANGE = "2024-12-30"  # the 53rd week


def weekly(**counts):
    frame = pd.DataFrame(counts)
    return frame.assign(date=pd.date_range("2024-01-01", periods=len(frame), freq="7D"))


def test_blanks_in_a_type_that_is_not_counted_are_not_zeros():
    rng = np.random.default_rng(0)
    convulsive = np.where(np.arange(78) < 52, rng.poisson(0.8, 78), np.nan)
    diary = sj.read_diary(weekly(focal=rng.poisson(3, 78), tonic_clonic=convulsive), count="focal")
    assert diary.types_left_out["tonic_clonic"].isna().sum() == 26
    assert "tonic_clonic" not in sj.change(diary, CHANGE).types


def test_weeks_in_which_a_type_was_not_recorded_are_not_free(sojourn):
    rng, early = np.random.default_rng(0), np.arange(60) < 40
    convulsive = np.where(early, rng.poisson(0.8, 60), np.nan)
    frame = weekly(focal=rng.poisson(3, 60) * early, tonic_clonic=convulsive)
    assert freedom(sj.read_diary(frame, count="focal")).unrecorded == 140
    frame.to_csv("diary.csv", index=False)
    said = " ".join(sojourn("diary diary.csv --count focal --out out").out.split())
    assert "They have not been recorded lately." in said


def test_no_seizures_since_a_change_do_not_rule_out_their_stopping():
    weeks = np.arange(68)
    diary = sj.read_diary(weekly(seizures=1 * ((weeks % 7 == 3) & (weeks < 52))))
    text = " ".join(map(str, change_answers(sj.change(diary, CHANGE), (), diary)))
    assert "may be zero" in text
    assert "rules out a fall" not in text


def test_a_free_month_is_never_told_as_less_likely_than_three(sojourn):
    counts = np.r_[np.random.default_rng(1).poisson(2, 60), np.zeros(61)]
    counts[80:92] = np.nan
    weekly(seizures=counts).to_csv("diary.csv", index=False)
    said = " ".join(sojourn("diary diary.csv --out out").out.split())
    assert "The chance of staying free is" in said
    assert "and in all 4 weeks" not in said


def test_the_first_seizure_after_a_remission_is_told(sojourn):
    counts = np.r_[np.random.default_rng(1).poisson(2, 39), 1, np.zeros(70, int), 1]
    weekly(seizures=counts).to_csv("diary.csv", index=False)
    said = " ".join(sojourn("diary diary.csv --out out").out.split())
    assert "came back in the week of 9 Feb 2026, after 70 recorded weeks without any" in said


@pytest.mark.parametrize(
    ("name", "counts"), [("seizures", True), ("seizure_type", False), ("fall_risk", False)]
)
def test_a_grade_of_seizures_or_falls_is_no_count(name, counts):
    data = sj.Cohort.of(np.random.default_rng(0).integers(1, 5, 600), [6] * 100, [name])
    assert (inferred_kind(data, name) == "negative-binomial") == counts


def test_arms_coded_as_numbers_are_compared_with_the_stated_reference(sojourn):
    rng, who, visit = np.random.default_rng(0), *np.indices((45, 6)).reshape(2, -1)
    state = (rng.random((45, 6)) < 0.25).cumsum(axis=1).ravel() % 2
    score = rng.normal(12 * state - 4 * (who % 3 == 0) * (visit > 0))
    pd.DataFrame({"id": who, "visit": visit, "arm": who % 3, "score": score}).to_csv(
        "trial.csv", index=False
    )
    line = (
        "fit trial.csv --id id --time visit --states 2 --no-personal --bootstrap 0 --out out --by"
    )
    said = " ".join(sojourn(line, "C(arm, reference=2)").out.split())
    assert "With 'arm' at '0' rather than '2', " in said
    assert float(
        said.split("'0' rather than '2' may go with lower")[1]
        .split("a difference of ")[1]
        .split()[0]
        .replace("\N{MINUS SIGN}", "-")
    ) == pytest.approx(-4, abs=0.6)


@pytest.mark.slow
def test_one_fold_s_poor_optimum_does_not_add_a_stage_to_the_example_s_four(sojourn):
    sj.example_cohort().to_csv("visits.csv", index=False)
    model = "--dose dose --personal --progressive --states 4-5 --bootstrap 0"
    assert "4 accounted best" in sojourn(f"fit visits.csv --id patient --time month {model}").out
