import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sojourn as sj
from sojourn.inference.uncertainty.information import BOUNDARY, NO_MAXIMUM
from sojourn.report import picker
from sojourn.report.cohort import cohort_page
from sojourn.report.words import number
from sojourn.storage.netcdf import load, save
from sojourn.workflows.cohort.result import HeldOut
from tests.report.records import MARKUP, PRICE, Page, describe, weekly


def held_in(page):
    return json.loads(page.scripts[1])


def test_names_stay_text_in_the_page_and_its_data(cohort):
    page = Page(cohort_page(cohort))
    assert held_in(page)["ids"] == list(cohort.data.ids)
    assert MARKUP in page.text
    assert PRICE in page.text


def test_a_cohort_too_large_for_the_picker_keeps_its_outliers_and_says_so(cohort, monkeypatch):
    monkeypatch.setattr(picker, "MOST_NUMBERS", 400)
    patients = cohort.patients.assign(outlying=np.arange(10) == 7)
    page = Page(cohort_page(replace(cohort, patients=patients)))
    held = held_in(page)["ids"]
    assert cohort.data.ids[7] in held
    assert f"it holds {len(held)} of the 10 patients" in page.text


def test_held_out_scores_and_the_selection_are_drawn(cohort):
    scores = pd.DataFrame({"plain": [-9.0, -8, -7], "personalized": [-5.0, -6, -np.inf]})
    summary = pd.DataFrame(
        {"model": list(scores), "mean": -8.0, "gain": 2.0, "error": 1.0, "better": 0.6}
    )
    selection = pd.DataFrame(
        {"states": [1, 2], "score": [-9, -8], "error": 0.5, "chosen": [False, True]}
    )
    result = replace(cohort, held_out=HeldOut(scores=scores, summary=summary), selection=selection)
    labels = " ".join(a.get("aria-label", "") for _, a in Page(cohort_page(result)).elements)
    assert "higher than the plain one for 2 of 3 patients" in labels
    assert "Chosen: 2." in labels


def test_every_outcome_of_a_wide_cohort_is_shown_in_a_small_file(wide_cohort):
    html = cohort_page(wide_cohort)
    assert set(wide_cohort.data.outcomes) <= set(Page(html).text.split())
    assert len(html) < 400_000


def visits(values, irregular=False):
    rng = np.random.default_rng(0)
    time = rng.uniform(0.5, 1.5, 60).cumsum() if irregular else np.arange(60)
    frame = pd.DataFrame({"id": np.repeat(range(6), 10), "year": time, "y": rng.choice(values, 60)})
    return sj.read(frame, id="id", time="year", outcomes=["y"])


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (sj.HMM(1, sj.Poisson()), lambda: weekly([1, 4, 2, 0, 7])),
        (sj.HMM(2, sj.Poisson(), sj.SemiMarkov()), lambda: visits([0, 1, 9])),
        (sj.HMM(2, sj.Ordinal()), lambda: visits([0, 1, 2])),
        (sj.HMM(2, sj.Categorical()), lambda: visits(["well", "ill"])),
        (sj.HMM(2, sj.Observed(), sj.ContinuousTime()), lambda: visits([1, 2], irregular=True)),
    ],
    ids=["one patient", "semi-Markov", "ordinal", "text", "continuous time"],
)
def test_any_fit_has_a_report(model, data, tmp_path):
    fit = model.fit(data(), starts=1, max_iter=5, tol=0)
    fit.report(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert all(parameter in page.text for parameter in fit.summary()["parameter"])
    assert len(held_in(page)["ids"]) == fit.data.patients
    assert "nan" not in page.text.lower().split()


def test_deaths_and_hazard_ratios_are_shown():
    paths = [[1, 1, 2, 3], [1, 2, 2, 2], [1, 1, 1, 2], [1, 2, 1, 1], [1, 1, 2, 3], [1, 2, 1, 2]]
    frame = pd.DataFrame({"id": np.repeat(range(6), 4), "year": [0, 0.7, 2, 3.1] * 6})
    frame = frame.assign(y=np.ravel(paths), drug=frame["id"] % 2)
    data = sj.read(frame, id="id", time="year", outcomes=["y"])
    moves = sj.ContinuousTime(allowed="1-2,2-1,2-3", death=3, by="drug", only={"drug": ["1-2"]})
    fit = sj.HMM(3, sj.Observed(), moves).fit(data, starts=1)
    page = Page(cohort_page(describe(fit.estimate, data)))
    assert (
        f"'drug' at 1 rather than 0 1 to 2 {number(fit.ratios()['estimate'].iloc[0])}" in page.text
    )
    coming = held_in(page)["coming"]
    after, *states = coming["columns"]
    assert coming["counts"][:2] == [0, 4]  # the first patient has died
    assert after["levels"] == ["1 year", "2 years", "3 years", "4 years"]
    risks = fit.forecast(data.take(1))["p_dead"]
    assert states[2]["values"][:4] == pytest.approx(100 * risks, abs=0.06)
    assert np.sum([each["values"] for each in states], axis=0) == pytest.approx(100, abs=0.2)
    assert held_in(page)["forecast"] is None  # a state has no mean


def test_the_page_keeps_to_years_and_gives_no_stay_beyond_the_follow_up():
    days = np.tile(np.arange(5) * 365.25, 30)
    frame = {"id": np.repeat(np.arange(30), 5), "day": days, "chol": 0.0, "bili": 0.0}
    like = sj.read(frame, id="id", time="day", step="year")
    fit = sj.HMM(2, sj.Gaussian(covariance="diagonal")).given(
        mean=[[318, 4.14], [1718, 11.4]],
        covariance=np.ones((2, 2)),
        transition=[[0.5, 0.5], [1 / 777, 776 / 777]],
        initial=[0.5, 0.5],
    )
    like = replace(like, outcomes=fit.estimate.model.emission.outcomes)
    page = Page(cohort_page(describe(fit.estimate, fit.simulate(like=like))))
    assert all(text in page.text for text in ("too long to tell", "1,718", "4.14", "11.4"))
    assert "777" not in page.text
    assert "Years since entry" in page.text
    assert "Days since entry" not in page.text
    held = held_in(page)
    assert (held["clock"], held["index"]["last"]["values"][0]) == ("year ", 4)
    assert held["forecast"]["time"][0]["values"][:4] == [5, 6, 7, 8]


@pytest.mark.parametrize(
    ("gap", "unit", "stay", "rate"),
    [(365, "year", "2.0", "0.50"), (60, "month", "24", "0.042"), (5, "day", "730", "0.0014")],
)
def test_irregular_visits_in_days_are_told_in_the_unit_of_their_gaps(gap, unit, stay, rate):
    rng = np.random.default_rng(0)
    days = rng.integers(0.8 * gap, 1.2 * gap + 1, (30, 6)).cumsum(axis=1).ravel()
    frame = pd.DataFrame({"id": np.repeat(range(30), 6), "day": days, "y": rng.normal(size=180)})
    data = sj.read(frame.assign(y=frame["y"] + 5 * (frame["id"] % 2)), id="id", time="day")
    fit = sj.HMM(2, sj.Gaussian(), sj.ContinuousTime()).fit(data, starts=1, intervals="none")
    rates = np.sign(fit.estimate.point["intensity"]) / 730.4
    found = describe(replace(fit.estimate, point=fit.estimate.point | {"intensity": rates}), data)
    assert (found.stay_unit, found.states["stay"][0]) == ("day", pytest.approx(730.4))
    found = replace(found, states=found.states.assign(outlasts=False))
    text = Page(cohort_page(found)).text
    assert f"A stay lasts {stay} {unit}s on average" in text
    assert f"The rate of each move per {unit}." in text
    assert f"{rate}\N{RIGHTWARDS ARROW}" in text
    assert f"{unit.title()}s since entry" in text


def test_a_saved_models_cautions_name_the_commands_options(tmp_path):
    data = weekly([1, 0, 2, 7, 9, 6, 1, 0])
    fit = sj.HMM(1, sj.Poisson()).fit(data, intervals="none")
    save(replace(fit.estimate, notes=(BOUNDARY, NO_MAXIMUM)), tmp_path / "model.nc")
    text = Page(cohort_page(describe(load(tmp_path / "model.nc"), data))).text
    assert "Use --bootstrap to allow for them. That means fitting the model again." in text
    assert "bootstrap=" not in text


def test_a_status_of_died_is_a_risk_of_death():
    rng = np.random.default_rng(0)
    visits = {"id": np.repeat(range(30), 3), "year": [0, 1, 2] * 30, "y": rng.normal(size=90)}
    events = {"id": range(30), "year": rng.uniform(2.1, 6, 30), "event": ["Died", None] * 15}
    data = sj.read(pd.DataFrame(visits), id="id", time="year", events=pd.DataFrame(events))
    fit = sj.HMM(1, sj.Gaussian()).fit(data, starts=1, intervals="none")
    assert "the chance of death within" in describe(fit.estimate, data).answers[0]
