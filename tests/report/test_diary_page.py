from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.report.answers import diary_answers, one_line
from sojourn.report.change_words import noted
from sojourn.report.diary import diary_charts, diary_page
from sojourn.report.index import Entry, index_page
from tests.report.records import MARKUP, Page, weekly


def by_topic(findings):
    return {answer.topic: answer for answer in diary_answers(findings)}


def test_the_answers_state_the_example_as_it_was_simulated(assessment):
    answers, findings = by_topic(assessment.findings), assessment.findings
    assert answers["Spells"].lead == "The diary shows distinct quiet and bad spells."
    assert answers["Now"].lead.endswith("ends in a quiet spell.")
    assert answers["The change"].lead == "It is unclear whether the rate changed after 1 Jul 2024."
    assert "not its cause" in answers["The change"].detail
    stay = assessment.headline.draws["transition"].sel(state=2, to=2)
    times = round(10 * float((stay**2).mean()))
    assert (
        f"A bad spell lasts more than 2 weeks about {times} times in 10" in answers["How long"].lead
    )
    month = findings.outlook.forecast["mean"].sum()
    assert f"about {month:.0f} seizures in the next 4 weeks" in answers["What to expect"].lead


@pytest.mark.parametrize(("verdict", "said"), [("fewer", "less"), ("more", "more")])
def test_a_verdict_keeps_its_direction(assessment, verdict, said):
    change = replace(assessment.findings.changes[0], verdict=verdict)
    lead = by_topic(replace(assessment.findings, changes=(change,)))["The change"].lead
    assert lead == f"Seizures were {said} frequent after 1 Jul 2024."


def test_the_page_has_the_answers_first_and_then_everything_else(assessment):
    page = Page(diary_page(assessment.findings))
    parts = [
        "1 Jan 2024 to 5 Jan 2025",
        *(str(answer) for answer in diary_answers(assessment.findings)),
        "supports clinical judgement and does not replace it",
        "How long spells last",
        "Calibration",
        "EM Log-normal Poisson-gamma Agree",
        assessment.findings.diary.notes[0],
        "log-normal priors on the rates",
        f"Seed 0. Sojourn {sj.__version__}.",
        "R-hat",
    ]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)
    assert "nan" not in page.text.lower().split()


def test_every_figure_has_a_text_alternative(assessment):
    elements = Page(diary_page(assessment.findings)).elements
    labels = [
        attributes["aria-label"] for _, attributes in elements if attributes.get("role") == "img"
    ]
    assert len(labels) == sum(tag == "svg" for tag, _ in elements) > 10
    assert all(len(label) > 40 for label in labels)


@pytest.mark.parametrize(
    ("counts", "said"), [([3, 0, 5, 2], "too short"), ([0] * 30, "too sparse")]
)
def test_a_slight_diary_says_so_first_and_claims_no_spells(counts, said):
    findings = sj.assess(weekly(counts)).findings
    text = Page(diary_page(findings)).text
    assert text.index(said) < text.index("The underlying rate")
    assert list(by_topic(findings))[:2] == ["The rate", "What to expect"]
    assert said in one_line(findings)


def test_a_log_without_an_end_gets_no_present_or_forecast():
    log = pd.DataFrame({"date": pd.to_datetime(["2024-01-02", "2024-01-20", "2024-02-25"])})
    text = Page(diary_page(sj.assess(sj.read_diary(log)).findings)).text
    assert "no end date" in text
    assert "Expect " not in text


def test_drift_is_not_called_spells(drifting):
    answers = by_topic(drifting.findings)
    assert answers["Spells"].lead == "The diary does not establish distinct spells."
    assert answers["Drift"].lead == "The underlying rate has drifted upwards."
    assert "Now" not in answers


@pytest.fixture(scope="module")
def steady():
    return sj.assess(weekly(np.random.default_rng(0).poisson(4, 20)), paper=False)


def test_one_state_on_request_is_no_evidence_against_spells(steady):
    answers = by_topic(replace(steady.findings, asked_states=1))
    assert "Spells" not in answers
    assert "asked for" in answers["The rate"].detail


def test_a_wild_count_is_shown_without_flattening_the_rest(drifting):
    assert diary_charts(drifting.findings)["diary"].limits()[1][1] < 50
    assert "5,000" in Page(diary_page(drifting.findings)).text


def test_the_track_record_counts_the_periods_inside_the_range(assessment):
    rows = assessment.findings.record.table
    inside = ((rows["q05"] <= rows["observed"]) & (rows["observed"] <= rows["q95"])).mean()
    assert f"held {inside:.0%} of the time" in by_topic(assessment.findings)["Track record"].detail


def test_a_remission_is_one_change_and_gives_no_lengths_of_spells():
    counts = np.append(np.random.default_rng(0).poisson(5, 39), np.zeros(13))
    findings = sj.assess(weekly(counts), paper=False).findings
    answers = by_topic(findings)
    assert answers["Spells"].lead == (
        "The diary shows one change, from a bad spell to a quiet spell, around the week of "
        "30 Sep 2024."
    )
    assert answers["How long"].lead == "The diary does not show how long spells last."
    assert findings.spells["rate"][0] < 1.5 / 13
    assert "Drift" not in answers
    assert "even chance" not in str(answers["What to expect"])


def test_one_terrible_last_week_is_not_called_drift():
    counts = np.append(np.random.default_rng(0).poisson(3, 45), 70)
    assert "Drift" not in by_topic(sj.assess(weekly(counts), paper=False).findings)


def test_a_level_that_fails_its_checks_is_not_said_to_account_for_the_diary(steady):
    headline = steady.findings.headline
    failing = replace(headline, checks=headline.checks.assign(fails=True))
    answer = by_topic(replace(steady.findings, headline=failing, states_weight=0.8))["Spells"]
    assert "well enough" not in answer.detail
    assert "gives that possibility 80% weight" in answer.detail


def test_no_seizures_at_all_give_the_rule_of_three():
    answer = by_topic(sj.assess(weekly([0] * 30)).findings)["The rate"]
    assert answer.detail == "The underlying rate is probably below 0.10 a week."


def test_a_forecast_names_the_hours_that_it_assumes():
    table = pd.DataFrame({"day": range(1, 6), "seizures": 3, "hours": [8, 12, 12, 16, 12]})
    findings = sj.assess(sj.read_diary(table, exposure="hours")).findings
    assert "for 12 hours observed each day" in by_topic(findings)["What to expect"].detail


def test_threads_draw_the_same_page(assessment):
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(diary_page, [assessment.findings] * 3))) == 1


def test_names_stay_text_in_a_report_and_an_index(assessment):
    diary = replace(
        assessment.findings.diary, id_name="patient", ids=pd.Series([MARKUP]).to_numpy()
    )
    report = Page(diary_page(replace(assessment.findings, diary=diary)))
    index = Page(index_page([Entry(MARKUP, "a #1/report.html", "Fine."), Entry("b", None, MARKUP)]))
    assert report.scripts == index.scripts  # the one script, which holds no data
    assert MARKUP in report.text
    assert index.text.count(MARKUP) == 2
    assert [a["href"] for tag, a in index.elements if tag == "a"] == ["./a%20%231/report.html"]


def test_a_page_never_says_both_that_a_fit_did_not_converge_and_that_all_did(assessment):
    change = replace(assessment.findings.changes[0], converged=False)
    text = Page(diary_page(replace(assessment.findings, changes=(change,)))).text
    assert "not every fit converged" in text
    assert "the long-run rate is" not in text


def test_the_three_analyses_are_not_offered_as_support_for_the_answers(assessment):
    assert "agree" not in str(assessment)
    assert "no check on the answers above" in Page(diary_page(assessment.findings)).text


def test_a_step_at_a_drugs_start_is_not_put_at_the_change(steady):
    detail = by_topic(replace(steady.findings, steps=(10,), changes=()))["Spells"].detail
    assert "a step where the medication changed" in detail


def test_more_recording_is_not_said_to_show_a_rise_where_the_counts_fell(assessment):
    change = replace(
        assessment.findings.changes[0],
        **{"rate_before": 4.9, "rate_after": 1.9, "more_periods": 13, "detectable": 2.5},
        **{"rate_ratio": 1.02, "lower": 0.35, "upper": 2.9},
    )
    notes = " ".join(noted(change, assessment.findings.diary).notes)
    assert "even chance of showing a fall of about 60%" in notes
