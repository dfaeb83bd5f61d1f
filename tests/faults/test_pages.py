"""What readers of the reports could not find or were told wrongly. The browser's part of this is
in tests/report/test_browser.py."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.analysis.checks.discrepancies import discrepancies
from sojourn.data.clock import Clock
from sojourn.report import cautions
from sojourn.report.chart import Axis, Band, Chart, Dots, level
from sojourn.report.cohort import cohort_page
from sojourn.report.diary import diary_charts, diary_page
from sojourn.report.inline import inline
from sojourn.report.pages import parameter_table
from sojourn.report.patient_words import horizons
from sojourn.report.readings import rounded
from sojourn.report.words import lapse, moment
from tests.cli.conftest import sojourn  # noqa: F401
from tests.report.records import Page, describe, weekly

CHAIN = {"transition": [[0.8, 0.2], [0.1, 0.9]], "initial": [0.5, 0.5]}


@pytest.fixture(scope="module")
def monthly():
    months = pd.date_range("2022-01-01", periods=30, freq="MS")
    counts = np.random.default_rng(0).negative_binomial(2, 0.02, 30)
    frame = pd.DataFrame({"date": months, "seizures": counts, "hours": 240})
    return sj.assess(sj.read_diary(frame, exposure="hours"), paper=False)


def test_a_report_names_its_file_date_and_label_and_leads_back(sojourn):  # noqa: F811
    rows = [(who, week, week % 3) for who in "ab" for week in range(1, 5)]
    Path("private").mkdir()
    pd.DataFrame(rows, columns=["patient", "week", "seizures"]).to_csv("private/w.csv", index=False)
    days = [pd.Timestamp.today()]
    assert sojourn("diary private/w.csv --out out --label", "Ward <7>").status == 0
    days.append(pd.Timestamp.today())
    page = Page(Path("out/patient-a/report.html").read_text(encoding="utf-8"))
    assert "patient a \N{MIDDLE DOT} Ward <7>" in page.text
    assert any(f"Made on {moment(day)} from w.csv" in page.text for day in days)
    links = [own["href"] for tag, own in page.elements if tag == "a"]
    assert Path("out/patient-a", links[0]).samefile("out/index.html")
    assert {link[1:] for link in links[1:]} == {x["id"] for t, x in page.elements if t == "h2"} - {
        "first"
    }


def test_one_month_has_one_range_and_its_assumptions_are_said(monthly):
    first, said = monthly.findings.outlook.forecast.iloc[0], str(monthly)
    assert f"between {first['q05']:.0f} and {first['q95']:.0f}" in said
    assert "It is for 240 hours observed each month." in said
    assert "treatment stays the same" in said


def test_every_failed_check_is_told_in_plain_words(monthly):
    tests = list(discrepancies(weekly([1, 0, 4, 2]), 0, np.zeros((1, 4)), True))
    checks = pd.DataFrame({"test": tests, "fails": True})
    found = replace(monthly.findings, headline=replace(monthly.findings.headline, checks=checks))
    said = cautions.worded(found).cautions[-1]
    assert "how much each month is like the one before" in said
    assert not re.search("curvature|dispersion|autocorrelation", said)


def test_a_rate_of_next_to_nothing_is_not_written_with_an_exponent():
    found = sj.assess(weekly([*np.random.default_rng(0).poisson(5, 25), *[0] * 20])).findings
    assert found.agreement[["estimate", "lower"]].min(axis=None) < 1e-6
    assert not re.search(r"\de[-+\N{MINUS SIGN}]\d", Page(diary_page(found)).text)


@pytest.mark.parametrize("states", [2, 3])
def test_a_bad_spell_is_orange_however_many_kinds_there_are(states):
    counts = np.random.default_rng(0).poisson(np.repeat([1, 8, 30] * 2, 6))
    chart = diary_charts(sj.assess(weekly(counts), states=states, paper=False).findings)["diary"]
    assert [mark.label for mark in chart.marks if mark.colour == "#e69f00"] == ["Bad spell"]


def test_the_sentences_name_the_heat_maps_strongest_cells():
    mean = np.array([[0.0] * 6, [9, 8, 7, 6, -5, 0]])
    fit = sj.HMM(2, sj.Gaussian(covariance="diagonal")).given(
        mean=mean, covariance=np.ones((2, 6)), transition=[[0.9, 0.1], [0.5, 0.5]], initial=[1, 0]
    )
    result = describe(fit.estimate, fit.simulate(30, 6))
    assert "with high 'y1', 'y2', 'y3' and 'y4', and low 'y5'." in result.headed[1].lead
    assert [each.topic for each in result.headed[:3]] == [*["The states"] * 2, "What to expect"]
    assert "Gaussian(" not in " ".join(result.methods)
    assert "as normal (a diagonal covariance)" in result.methods[0]


def test_the_dead_stay_counted_as_kaplan_and_meier_count_them():
    # Of five, one dies at 1, one leaves at 2, one dies at 3, and two are seen to the end.
    records = [[1, 3], [1, 1, 2], [1, 1, 2, 3], [1, 1, 1, 1, 1], [1, 2, 2, 2, 2]]
    rows = [(who, year, x) for who, own in enumerate(records) for year, x in enumerate(own)]
    frame = pd.DataFrame(rows, columns=["id", "year", "state"])
    rates = [[-0.4, 0.3, 0.1], [0, -0.5, 0.5], [0, 0, 0]]
    fit = sj.HMM(3, sj.Observed(), sj.ContinuousTime(death=3)).given(intensity=rates)
    shares = describe(fit.estimate, sj.read(frame, id="id", time="year")).occupancy
    np.testing.assert_allclose(shares["p_3"], [0, 0.2, 0.2, 7 / 15, 7 / 15])
    np.testing.assert_allclose(shares["p_1"], [1, 0.6, 0.2, 4 / 15, 4 / 15])


def test_an_effect_on_a_count_is_a_rate_ratio_and_its_categories_are_named():
    arm = np.repeat(["drug", "placebo"], 100)
    counts = np.random.default_rng(0).poisson(np.where(arm == "drug", 4, 8))
    frame = pd.DataFrame({"id": np.arange(200) // 5, "t": np.arange(200) % 5, "arm": arm})
    data = sj.read(frame.assign(falls=counts), id="id", time="t", outcomes=["falls"])
    result = describe(sj.HMM(1, sj.Poisson(shared="arm")).fit(data).estimate, data)
    ratio = counts[100:].sum() / counts[:100].sum()
    assert result.associations["ratio"].item() == pytest.approx(ratio, rel=0.01)
    page = Page(cohort_page(result)).text
    assert f"a rate ratio of {ratio:.1f}" in page
    assert "'arm' at 'placebo' rather than 'drug'" in page
    assert page.count("arm[placebo]") == 1  # the parameter's own name


def test_a_long_table_of_parameters_still_has_every_kind():
    names = [*(f"mean[{n}]" for n in range(300)), "by_state[1,dose]", "transition[1,2]"]
    frame = pd.DataFrame({"parameter": names, "estimate": 1.0, "lower": 0.0, "upper": 2.0})
    table = parameter_table(frame)
    assert [row[0] for row in table.rows] == [*names[:198], *names[-2:]]
    assert table.left_out == 102


def test_a_prediction_gives_the_last_value_the_states_meaning_and_the_chance_of_moving_on():
    fit = sj.HMM(2, sj.Gaussian()).given(mean=[0, 20], covariance=[1, 1], **CHAIN)
    frame = pd.DataFrame({"id": "A", "month": [0, 6, 12], "gait": [0.1, -0.3, 0.7]})
    result = describe(fit.estimate, sj.read(frame, id="id", time="month"), new=True)
    state, forecast = result.headed
    two_years = np.linalg.matrix_power(CHAIN["transition"], 4)[0]
    np.testing.assert_allclose(result.coming[["p_1", "p_2"]].iloc[-1], two_years)
    assert state.lead.startswith("Patient 'A' was last seen in state 1 (month 12)")
    assert state.detail == (
        "That is the state with low 'gait'. The chance of being in another state is about 2 in 10 "
        "after 6 months, and about 5 in 10 after 2 years."
    )
    assert re.search(r"month 18.*'gait' should be about 4.00 .*last recorded as 0.7", forecast.lead)


@pytest.mark.parametrize("dated", [False, True])
def test_visits_months_apart_are_not_forecast_by_the_day(dated, tmp_path):
    rng = np.random.default_rng(0)
    day = rng.integers(160, 200, (30, 6)).cumsum(axis=1).ravel()
    frame = pd.DataFrame({"id": np.arange(180) // 6, "day": day, "age": 60 + day / 365.25})
    frame["y"] = rng.normal(4 * (day > rng.uniform(0, 1500, 30).repeat(6)) + frame["age"] / 2)
    frame["day"] = pd.to_datetime(day, unit="D") if dated else day
    data = sj.read(frame, id="id", time="day", outcomes="y")
    model = sj.HMM(2, sj.Gaussian(shared="age"), sj.ContinuousTime(progressive=True))
    fit = model.fit(data, starts=1, intervals="none")
    result = describe(fit.estimate, data)
    assert horizons(result) == ["6 months", "1 year", "18 months", "2 years"]
    stated = fit.forecast(times=[183, 366, 549, 732])
    np.testing.assert_allclose(result.forecast["mean"], stated["mean"], rtol=1e-6)
    sj.Fit(result.estimate).save(tmp_path / "model.nc")
    alone = describe(sj.load(tmp_path / "model.nc").estimate, data.take(0), new=True)
    np.testing.assert_allclose(alone.forecast["mean"], result.forecast["mean"][:4], rtol=1e-6)


def test_the_report_holds_no_column_that_the_model_does_not_use():
    frame = pd.DataFrame({"id": 1, "t": [0, 1], "y": [0.5, 9], "name": "Ann Lee", "dose": 50})
    fit = sj.HMM(2, sj.Gaussian()).given(mean=[0, 9], covariance=[1, 1], **CHAIN)
    html = cohort_page(describe(fit.estimate, sj.read(frame, id="id", time="t", outcomes="y")))
    assert "Ann Lee" not in html
    assert [x["name"] for x in json.loads(Page(html).scripts[1])["visits"]["terms"]] == ["Dose"]


@pytest.mark.parametrize(
    ("gap", "clock", "said"),
    [
        (18, Clock("month", 6, "month"), "18 months"),
        (0.5, Clock("year", None, "year"), "6 months"),
        (366, Clock("date", 3, "month", dated=True), "1 year"),
        (28, Clock("date", 1, "week", dated=True), "4 weeks"),
        (10, Clock("visit", 5), "2 periods"),
    ],
)
def test_a_time_ahead_is_a_length_of_time(gap, clock, said):
    assert lapse(gap, clock) == said


def test_a_figure_with_no_table_of_its_own_gives_its_coordinates():
    marks = [level(0.5), Band([1, 2], 0, label="Range", top=[0.3, 0.4]), Dots(2, 0.25, label="Own")]
    chart = Chart("", "", Axis("visit"), Axis("risk", percent=True), marks)
    columns = {x["name"]: x["values"] for x in inline(chart).readings["columns"]}
    assert columns == {
        "Shows": [0, 0, 1],
        "Visit": [1, 2, 2],
        "Risk": [0, 0, 25],
        "Risk, up to": [30, 40, 25],
    }


@pytest.mark.parametrize("scale", [1e-9, 1, 1e7])
def test_a_figures_table_keeps_recorded_values_and_rounds_estimates_at_any_scale(scale):
    values = np.random.default_rng(0).lognormal(size=50)
    np.testing.assert_allclose(rounded(values * scale), values * scale, rtol=0.005)
    np.testing.assert_array_equal(rounded((values * 1e3).round(2)), (values * 1e3).round(2))
